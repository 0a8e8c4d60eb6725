"""The hue histogram with its class boundaries."""

import colorsys
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from huesift.errors import InputError
from huesift.study.equalise import Histogram

SUFFIXES = (".png", ".svg", ".pdf")


def check_plot(path: str | os.PathLike[str]) -> None:
    """Refuse, before any work is done, a plot that could not be drawn."""
    if Path(path).suffix.lower() not in SUFFIXES:
        raise InputError(f"cannot draw {path}; give a name that ends in {', '.join(SUFFIXES)}")
    if not Path(path).absolute().parent.is_dir():
        raise InputError(f"there is no folder for {path}; make it first")
    try:
        import matplotlib  # noqa: F401
    except ImportError:
        raise InputError("plots need matplotlib: pip install 'huesift[plot]'") from None


def plot_hues(histogram: Histogram, starts: Sequence[int], images: int, path: str | os.PathLike[str]) -> None:
    """Draw the hues of that many images, and where each class starts, into a file that `check_plot` accepted."""
    from matplotlib.figure import Figure  # pyplot would choose a backend for the whole process

    figure = Figure(figsize=(10, 4), layout="constrained")
    axes, hues = figure.subplots(), np.arange(256)
    colours = [colorsys.hsv_to_rgb(hue / 256, 0.9, 0.9) for hue in range(256)]
    axes.bar(hues, 100 * histogram / histogram.sum(), 1, align="edge", color=colours)
    for start in starts:
        axes.axvline(start, color="black", linewidth=0.8)
    axes.set_xticks(sorted(starts))
    axes.tick_params(axis="x", labelsize=8)
    axes.set(xlim=(0, 256), xlabel="hue", ylabel="% of coloured pixels")
    axes.set_title(f"{len(starts)} hue classes from {images:,} images")
    try:
        figure.savefig(path, dpi=150)
    except OSError as error:
        raise InputError(f"cannot write {path} ({error.strerror}); choose another path") from None
