"""`huesift search` and `huesift compare`."""

import dataclasses
import functools
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

import click

import huesift
from huesift import Copy, Hit, InputError
from huesift.cli.options import (
    filter_options,
    format_option,
    index_option,
    make_workers,
    report_option,
    workers_option,
)
from huesift.cli.output import emit, progress_bars

METHODS_HELP = "default, borda, or one descriptor: rgb, hsv, layout, hue, hsv-bhattacharyya, edges, dominant."


class Method(click.ParamType):  # type: ignore[type-arg]
    """One of `huesift.METHODS`. A `click.Choice` would load NumPy to print the help."""

    name = "name"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return click.Choice(huesift.METHODS).convert(value, param, ctx)


method_option = click.option("--method", type=Method(), default="default", help=METHODS_HELP)


def _weights(ctx: click.Context, param: click.Parameter, texts: Iterable[str]) -> dict[str, float]:
    weights: dict[str, float] = {}
    for text in texts:
        name, equals, weight = text.partition("=")
        weights[name] = weights.get(name, 0) + (click.FLOAT(weight, param, ctx) if equals else 1)
    return weights


@click.command()
@click.argument("images", nargs=-1, metavar="[IMAGE]...")
@index_option
@click.option("-k", type=click.IntRange(min=1), default=10, show_default=True, help="Hits for each query.")
@click.option(
    "--offset", type=click.IntRange(min=0), default=0, metavar="N", help="Pass over the best N hits."
)
@click.option(
    "--key", "keys", multiple=True, metavar="KEY", help="Search from an indexed image. May be repeated."
)
@click.option(
    "--colour",
    "--color",
    "colours",
    multiple=True,
    callback=_weights,
    metavar="NAME[=WEIGHT]",
    help='Search for a colour, such as "dark red" or "#8b0000". May be repeated.',
)
@click.option("--ignore-background", is_flag=True, help="With --colour, leave out a plain background.")
@filter_options
@click.option("--copies", is_flag=True, help="List all its checked copies, not the most similar pictures.")
@method_option
@click.option("--exact", is_flag=True, help="Rank every image, not only the likely ones.")
@click.option("--explain", is_flag=True, help="Show how each descriptor ranks each hit.")
@report_option
@format_option
@workers_option
def search(
    images: tuple[str, ...],
    index_path: Path,
    k: int,
    offset: int,
    keys: tuple[str, ...],
    colours: dict[str, float],
    ignore_background: bool,
    copies: bool,
    method: "huesift.Method",
    exact: bool,
    explain: bool,
    report: Path | None,
    output_format: str,
    workers: int | None,
    **filters: Any,
) -> None:
    """Find similar pictures, copies or colours in an index.

    \b
    Examples:
      huesift search beach.jpg --index photos.huesift -k 20
      huesift search upload.png --index photos.huesift --copies
      huesift search --colour "dark red=0.6" --colour "#ffffff=0.2" --index photos.huesift
      huesift search --key upload-17 --index shop.huesift --where category=shoes
    """
    from huesift.cli.queries import query_batches

    if bool(images or keys) == bool(colours) or (colours and copies):
        raise click.UsageError("give an IMAGE or a --key; or else a --colour, which takes no --copies")
    if ignore_background and not colours:
        raise click.UsageError("--ignore-background needs --colour")
    if (copies or colours) and (exact or explain or method != "default"):
        raise click.UsageError(
            f"{'--copies' if copies else '--colour'} takes no --method, --exact or --explain"
        )
    results: list[tuple[str, Sequence[Hit | Copy]]] = []
    starts: list[tuple[Literal["file", "key", "colours"], dict[str, float]]] = []  # for the report
    with (
        make_workers(workers) as pool,
        huesift.Index.open(index_path, workers=pool) as index,
        progress_bars() as progress,
    ):
        if colours:
            query = ", ".join(f"{name}={weight:g}" for name, weight in colours.items())
            hits = index.search_colours(
                colours, k, offset=offset, ignore_background=ignore_background, **filters
            )
            results.append((query, hits))
            starts.append(("colours", colours))
        stats = index.stats()
        described = query_batches(images, index.classes, pool, quick=stats.without_keypoints == stats.images)
        for names, queries in itertools.chain([(keys, list(map(index.descriptor, keys)))], described):
            found: Iterable[Sequence[Hit | Copy]]
            if copies:
                found = (index.copies_of(query, **filters)[offset:] for query in queries)
            else:
                options: dict[str, Any] = {
                    "offset": offset,
                    "method": method,
                    "exact": exact,
                    "explain": explain,
                }
                found = index.search_many(queries, k, **options | filters)
            if report is not None:
                starts += [("key" if names is keys else "file", query.colours) for query in queries]
            named: Iterable[tuple[str, Sequence[Hit | Copy]]] = zip(names, found, strict=True)
            for result in named:
                results.append(result)
                progress("searching", len(results), None if "-" in images else len(images) + len(keys))
        if report is not None:
            from huesift.report import Query, write_search_report

            shown = [(Query(name, *start), hits) for (name, hits), start in zip(results, starts, strict=True)]
            write_search_report(
                report, shown, snapshot=index.store.snapshot(), workers=pool, progress=progress, offset=offset
            )
    extra = ["kind", "edits"] if copies else ["ranks"] if explain else []
    records: Iterable[dict[str, Any]] = (
        {"query": query, "hits": [_hit_record(hit, extra) for hit in hits]} for query, hits in results
    )
    emit(
        records,
        output_format,
        columns=["query", "score", *extra, "path"],
        rows=lambda record: (
            (record["query"], hit["score"], *(_words(hit[name]) for name in extra), hit["path"])
            for hit in record["hits"]
        ),
    )


def _hit_record(hit: Hit | Copy, extra: Sequence[str]) -> dict[str, Any]:
    names = [*extra, "meta"] if hit.meta else extra
    record = {"path": hit.key, "score": round(hit.score, 6), **{name: getattr(hit, name) for name in names}}
    if isinstance(hit, Copy):
        from huesift.review import placement_record

        record |= placement_record(hit)
    return record


def _words(value: Any) -> str:
    if isinstance(value, dict):
        return " ".join(f"{name}:{rank}" for name, rank in value.items())
    return value if isinstance(value, str) else " ".join(value)


@click.command()
@click.argument("first", metavar="IMAGE")
@click.argument("second", metavar="IMAGE")
@click.option("--evidence", is_flag=True, help="Also show what was measured on the pixels.")
@format_option
@workers_option
def compare(first: str, second: str, evidence: bool, output_format: str, workers: int | None) -> None:
    """Say how two images relate, and why.

    \b
    Example:
      huesift compare original.jpg repost.jpg
    """
    with make_workers(workers) as pool:  # in a process of its own, in case a decoder crashes
        (verdict,) = pool.map_items(functools.partial(huesift.compare, first), [second], heavy=False)
    if isinstance(verdict, huesift.Failed):
        raise InputError(f"cannot compare {first} with {second}: {verdict.reason}")
    record: dict[str, Any] = {"first": first, "second": second}
    record |= {name: getattr(verdict, name) for name in ("kind", "score", "edits", "reason")}
    if verdict.is_copy:
        record["outline"] = _corners(verdict.warp.outline())
    if verdict.kind == "edited":
        record["regions"] = list(map(_corners, verdict.regions))
        record |= {"angle": round(verdict.angle, 1), "other_content": list(verdict.other_content)}
    if verdict.is_copy and verdict.better:
        record |= {"keep": first if verdict.better > 0 else second, "why": verdict.why}
    shown = {**record, "edits": " ".join(verdict.edits)}
    if evidence and verdict.evidence:
        record["evidence"] = measured = dataclasses.asdict(verdict.evidence)
        shown |= {
            name: " ".join(value) if isinstance(value, tuple) else value for name, value in measured.items()
        }
    emit(
        [record],
        output_format,
        columns=["field", "value"],
        rows=lambda _: (item for item in shown.items() if item[1] != ""),
    )


def _corners(polygon: Iterable[tuple[float, float]]) -> list[list[float]]:
    return [[round(x, 3), round(y, 3)] for x, y in polygon]


COMMANDS = [search, compare]
