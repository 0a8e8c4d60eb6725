"""Write a set of travelled copies: `python -m bench.travel.make OUT FOLDER... --augly PYTHON`.

`OUT/photos.txt` lists the unedited photos. Each line of `OUT/manifest.jsonl` is a `Made`.
"""

import functools
import itertools
import json
import subprocess
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from random import Random

import click
from PIL import Image

from bench.million import photos
from bench.travel import composites

GEOMETRIC = ("rotate", "skew", "perspective", "deep_crop", "gray_crop", "stretch")
SURFACE = ("blur", "pixelate", "shuffle", "noise", "jitter", "edges")
FRAMING = ("emoji", "overlay", "pasted", "text", "stripes", "meme", "screenshot")
SINGLE = (*GEOMETRIC, *SURFACE, *FRAMING)

Drawing = Callable[[composites.Photos, Random], Image.Image]


@dataclass(frozen=True)
class Made:
    """A file of the set."""

    copy: str
    sources: list[
        str
    ]  #: its photos that are in the set; none for a `template` file, which must match nothing
    kind: str
    steps: list[str]  #: a chain's edits, a screenshot's app, or a template's name
    others: list[str]  #: its photos that are not in the set; no two files share one


@dataclass
class _Maker:
    """Hands out each photo once, draws the composites, and collects the jobs for AugLy."""

    folder: Path
    sources: Iterator[str]
    spares: Iterator[str]
    made: list[Made] = field(default_factory=list)
    jobs: list[str] = field(default_factory=list)

    def _record(self, kind: str, steps: Sequence[str], sources: int, ending: str) -> Made:
        name = "-".join(dict.fromkeys([f"{len(self.made):05}", kind, *steps]))
        chosen = [next(self.sources) for _ in range(sources)]
        self.made.append(Made(str(self.folder / f"{name}.{ending}"), chosen, kind, list(steps), []))
        return self.made[-1]

    def _photos_of(self, made: Made) -> Iterator[str]:
        yield from made.sources
        for spare in self.spares:
            made.others.append(spare)
            yield spare

    def edit(self, kind: str, edits: Sequence[str], seed: int, *, sources: int = 1) -> None:
        made = self._record(kind, edits, sources, "jpg")
        paths = self._photos_of(made)
        photo, other = next(paths), next(paths) if {"overlay", "pasted"} & set(edits) else ""
        job = {"photo": photo, "other": other, "edits": edits, "seed": seed, "out": made.copy}
        self.jobs.append(json.dumps(job))

    def draw(self, kind: str, steps: Sequence[str], drawing: Drawing, seed: int, *, sources: int = 1) -> None:
        rng = Random(seed)
        made = self._record(kind, steps, sources, rng.choice(("jpg", "jpg", "png")))
        image = drawing((Image.open(path).convert("RGB") for path in self._photos_of(made)), rng)
        image.save(made.copy, quality=rng.randint(75, 95), compress_level=1)


def _plan(maker: _Maker, rng: Random, *, per_kind: int, chains: int, per_template: int) -> None:
    seed = functools.partial(rng.randrange, 2**31)
    for name in SINGLE * per_kind:
        maker.edit(name, [name], seed())
    for _ in range(chains):
        maker.edit("chain", [rng.choice(names) for names in (GEOMETRIC, SURFACE, FRAMING)], seed())
    for app in itertools.islice(itertools.cycle(composites.APPS), per_kind):
        for kind, gutters in (("collage_gutters", True), ("collage_tight", False)):
            maker.draw(kind, [], functools.partial(composites.collage, gutters=gutters), seed(), sources=4)
        for device, theme in itertools.product(("phone", "desktop"), ("light", "dark")):
            screen = functools.partial(
                composites.screenshot, app=app, phone=device == "phone", dark=theme == "dark"
            )
            maker.draw(f"{device}_{theme}", [app], screen, seed())
    for name in ("screenshot", "emoji", "meme", "text", "stripes"):
        for same in [seed()] * per_template:
            maker.edit("template", [name], same, sources=0)
    templates: dict[str, Drawing] = {"logo": composites.logo, "frame": composites.frame}
    for app, device in itertools.product(composites.APPS, ("phone", "desktop")):
        templates[f"{device}_{app}"] = functools.partial(
            composites.screenshot, app=app, phone=device == "phone", dark=rng.random() < 0.5
        )
    for name, drawing in templates.items():
        for same in [seed()] * per_template:
            maker.draw("template", [name], drawing, same, sources=0)


def _in_turn(folders: Sequence[str], without: Sequence[str]) -> list[str]:
    """The folders' photos, one from each folder in turn, so that a large folder does not crowd out the rest."""
    lists = ([path for path in photos([folder]) if path.parent.name not in without] for folder in folders)
    return [str(path.absolute()) for turn in itertools.zip_longest(*lists) for path in turn if path]


def read(folder: Path) -> tuple[list[str], list[Made]]:
    """A set's unedited photos, and its other files."""
    lines = (folder / "manifest.jsonl").read_text("utf-8").splitlines()
    return (folder / "photos.txt").read_text("utf-8").splitlines(), [
        Made(**json.loads(line)) for line in lines
    ]


@click.command(help=__doc__)
@click.argument("out", type=click.Path(path_type=Path))
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False))
@click.option("--augly", required=True, help="A Python interpreter that has AugLy.")
@click.option("--photos", "count", default=6000, show_default=True, help="Unedited photos in the set.")
@click.option("--per-kind", default=50, show_default=True, help="Copies of each single edit and composite.")
@click.option("--chains", default=250, show_default=True)
@click.option(
    "--per-template", default=20, show_default=True, help="Different photos to put in each template."
)
@click.option("--without", multiple=True, help="Skip the folders of this name.")
@click.option("--also", multiple=True, help="Add 300 photos from this folder, and make no copies of them.")
@click.option("--seed", default=0, show_default=True)
def main(
    out: Path,
    folders: tuple[str, ...],
    augly: str,
    count: int,
    without: tuple[str, ...],
    also: tuple[str, ...],
    seed: int,
    **counts: int,
) -> None:
    every = _in_turn(folders, without)
    maker = _Maker(out.absolute() / "copies", iter(every[:count]), iter(every[count:]))
    maker.folder.mkdir(parents=True, exist_ok=True)
    try:
        _plan(maker, Random(seed), **counts)
    except StopIteration:
        raise click.UsageError(f"{len(every):,} photos, {count:,} of them in the set, are too few") from None
    listed = every[:count] + [path for folder in also for path in _in_turn([folder], without)[:300]]
    (out / "photos.txt").write_text("".join(f"{path}\n" for path in listed), "utf-8")
    (out / "manifest.jsonl").write_text(
        "".join(f"{json.dumps(asdict(made))}\n" for made in maker.made), "utf-8"
    )
    script = Path(__file__).with_name("augly_edits.py")
    subprocess.run([augly, script], input="\n".join(maker.jobs), text=True, check=True)


if __name__ == "__main__":
    main()
