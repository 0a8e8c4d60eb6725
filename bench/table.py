"""The targets, and the table and chart that put a run beside them."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

OURS = "huesift"

#: How many times faster than the contender huesift is to be. Below 1, it is to stay within the inverse.
TARGETS = {
    ("index web JPEGs", "pHash"): 1.5,
    ("index web JPEGs, quick", "pHash"): 2.4,
    ("index web JPEGs, quick", "bare decoding"): 1 / 1.4,
    ("index camera JPEGs", "pHash"): 3,
    ("index camera JPEGs", "pHash with draft()"): 2.5,
    ("index HEIC with a thumbnail", "a full decode"): 20,
    ("dedup and apply, camera JPEGs", "the earlier release"): 2,
    ("index 64 px JPEGs, quick", "pHash"): 2,
    ("index PNG", "pHash"): 1.2,
    ("index WebP", "pHash"): 1.2,
    ("index web JPEGs, quick", "1 worker"): 1.8,
    ("describe an array, quick", "OpenCV"): 2,
    ("prefilter, keeping 0.05%", "FAISS flat"): 100,
    ("prefilter, keeping 0.05%", "cKDTree"): 25,
    ("prefilter, 1,000 in one call", "FAISS flat"): 50,
    ("prefilter, keeping 20%", "FAISS flat"): 2,
    ("search, k = 10", "FAISS flat"): 10,
    ("search, 1,000 in one call", "1 worker"): 1.8,
    ("copies_of a new photo", "FAISS, 8 PDQ hashes"): 2,
    ("copies_of a copy", "FAISS, 8 PDQ hashes"): 2,
    ("first sweep of the large index", "FAISS all PDQ pairs"): 12,
    ("first sweep of the mosaics, with keypoints", "FAISS all PDQ pairs"): 2,
    ("first sweep of the large index", "1 worker"): 1.8,
    ("dedup command, quick, from nothing", "pHash and FAISS"): 2,
    ("folders command, from nothing", "its sweep alone"): 1 / 1.25,
    ("search with a filter that keeps 0.01%", "FAISS flat with an IDSelector"): 1,
    ("search with a filter that keeps 1%", "FAISS flat with an IDSelector"): 10,
    ("search with a filter that keeps 50%", "FAISS flat with an IDSelector"): 10,
}


class Timing(NamedTuple):
    job: str
    who: str
    seconds: float


def _duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:,.{0 if seconds * scale >= 100 else 1}f} {unit}"


def write_results(timings: Sequence[Timing], folder: Path) -> str:
    """Write `speed-table.md` and `speed.png`, and return the table."""
    lines = ["| job | huesift | beside | its time | speed-up | target |", "|---|--:|---|--:|--:|---|"]
    bars = []
    for job, ours in ((each.job, each.seconds) for each in timings if each.who == OURS):
        others = [each for each in timings if each.job == job and each.who != OURS]
        lines += [] if others else [f"| {job} | {_duration(ours)} | | | | |"]
        for number, (_, who, seconds) in enumerate(others):
            ratio, target = seconds / ours, TARGETS.get((job, who))
            goal = "" if target is None else f"{target:.3g}x, {'met' if ratio >= target else '**missed**'}"
            head = "| |" if number else f"| {job} | {_duration(ours)}"
            lines.append(
                f"{head} | {who} | {_duration(seconds)} | {ratio:.{2 if ratio < 10 else 0}f}x | {goal} |"
            )
            bars += [] if target is None else [(f"{job}, beside {who}", ratio, target)]
    folder.mkdir(parents=True, exist_ok=True)
    table = "\n".join(lines) + "\n"
    (folder / "speed-table.md").write_text(table, "utf-8")
    if bars:
        _chart(bars, folder / "speed.png")
    return table


def _chart(bars: Sequence[tuple[str, float, float]], path: Path) -> None:
    from matplotlib.figure import Figure

    names, ratios, targets = zip(*reversed(bars), strict=True)
    figure = Figure((9, 1 + 0.3 * len(bars)), layout="constrained")
    axes = figure.subplots()
    colours = [
        "#2a7f62" if ratio >= target else "#c8772e" for ratio, target in zip(ratios, targets, strict=True)
    ]
    drawn = axes.barh(names, ratios, color=colours, log=True)
    axes.bar_label(drawn, [f"{ratio:.3g}x" for ratio in ratios], padding=3, fontsize=8)
    axes.scatter(targets, names, marker="|", s=200, color="black", zorder=3)
    axes.set(xlabel="times faster (a black mark is the target)", xlim=(0.3, 2 * max(*ratios, *targets)))
    figure.savefig(path, dpi=100)
