"""Scoring the rankings on labelled images: shuffle, split, rank the training images, and vote."""

import functools
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from huesift.decode import Picture
from huesift.describe.classes import DEFAULT_CLASSES, Classes
from huesift.describe.columns import EMBEDDING_SCALE
from huesift.describe.rows import Describer
from huesift.describe.voters import METHODS, PAPER_VOTERS, VOTERS, borda, sort_keys
from huesift.errors import InputError
from huesift.ingest.pictures import fold_pictures
from huesift.results import Progress, silent
from huesift.search.ranking import checked_count
from huesift.sources.entries import MEMBER, PathKeys, Skipped, archive_of, is_archive, is_url
from huesift.study.classify import NEIGHBOURS, vote, voters_of
from huesift.study.labels import check_spellings, read_labels
from huesift.study.scores import Evaluation, score_method
from huesift.workers.pool import Workers
from huesift.workers.threads import thread_map

#: The split of the Borda paper (see docs/internals/papers.md).
TRAIN_SHARE = 0.7
#: Each method's confusion matrix grows with the square of this.
MAX_CLASSES = 4096


@dataclass(frozen=True, slots=True, eq=False)
class Labelled:
    """Described images and their labels, in the order of their keys."""

    rows: NDArray[Any] = field(repr=False)
    labels: list[str] = field(repr=False)
    skipped: tuple[Skipped, ...] = ()


def _describe(classes: Classes, pictures: Iterator[tuple[str, Picture]]) -> list[tuple[str, bytes]]:
    describe = Describer(classes).describe
    return [(key, describe(picture).row.tobytes()) for key, picture in pictures]


def read_labelled(
    source: str | os.PathLike[str],
    *,
    workers: Workers,
    classes: Classes = DEFAULT_CLASSES,
    exclude: str | Iterable[str] = (),
    min_size: int = 0,
    progress: Progress = silent,
) -> Labelled:
    """Describe a folder or archive with one sub-folder for each class, or the images that a CSV file labels."""
    source, key_of = os.fspath(source), PathKeys()
    skipped: list[Skipped] = []
    given = None
    if os.path.isfile(source) and not is_archive(source):
        given = {name if is_url(name) else key_of(name): label for name, label in read_labels(source).items()}
        items = list(dict.fromkeys(map(archive_of, given)))
        skipped += (
            Skipped(item, "no such file") for item in items if not (is_url(item) or os.path.isfile(item))
        )
        missing = {each.key for each in skipped}
        items = [item for item in items if item not in missing]
    else:
        items = [source if is_url(source) else os.path.realpath(source)]
    task = functools.partial(_describe, classes)
    chunks = fold_pictures(
        task, items, workers=workers, exclude=exclude, min_size=min_size, progress=progress, skipped=skipped
    )
    found = dict(sorted(pair for chunk in chunks for pair in chunk))
    if given is None:
        given = _folder_labels(list(found), items[0])
        skipped += (Skipped(key, "it is in no class's folder") for key in found if key not in given)
    keys = [key for key in found if key in given]
    rows = np.frombuffer(b"".join(found[key] for key in keys), Describer(classes).dtype)
    return Labelled(rows, [given[key] for key in keys], tuple(skipped))


def _folder_labels(keys: list[str], root: str) -> dict[str, str]:
    """The first folder under the root; in an archive, under any one folder that wraps them all."""
    paths = {
        key: key.removeprefix(root).removeprefix(MEMBER).replace(os.sep, "/").lstrip("/").split("/")
        for key in keys
    }
    depth = int(is_archive(root) and len({parts[0] for parts in paths.values()}) == 1)
    return {key: parts[depth] for key, parts in paths.items() if len(parts) > depth + 1}


def evaluate(
    source: str | os.PathLike[str],
    *,
    methods: Sequence[str] = METHODS,
    k: int = NEIGHBOURS,
    seed: int = 0,
    leave_one_out: bool = False,
    classes: Classes | str | os.PathLike[str] = DEFAULT_CLASSES,
    exclude: str | Iterable[str] = (),
    min_size: int = 0,
    workers: int | Workers | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Score each method on a folder of classes or a CSV file of labels.

    After a seeded shuffle, 30% of the images are queries against the other 70%; with `leave_one_out`, each
    is a query against all the others. `k` neighbours vote, and precision is taken over as many.
    """
    if not methods or not set(methods) <= set(METHODS):
        raise InputError(f"methods is {methods!r}; give a list of some of {', '.join(METHODS)}")
    k = checked_count("k", k)
    pool = workers if isinstance(workers, Workers) else Workers(workers)
    labelled = read_labelled(
        source,
        workers=pool,
        classes=Classes.of(classes),
        exclude=exclude,
        min_size=min_size,
        progress=progress,
    )
    return run_experiment(
        labelled,
        methods=methods,
        k=k,
        seed=seed,
        leave_one_out=leave_one_out,
        workers=pool.count,
        progress=progress,
    )


def run_experiment(
    labelled: Labelled,
    *,
    methods: Sequence[str] = METHODS,
    k: int = NEIGHBOURS,
    seed: int = 0,
    leave_one_out: bool = False,
    workers: int = 1,
    progress: Progress = silent,
) -> Evaluation:
    """`evaluate`, for images that are described already."""
    names = sorted(set(labelled.labels))
    check_spellings(names)
    if len(names) < 2 or len(labelled.labels) < 4:
        cause = (
            f" (skipped {labelled.skipped[0].key}: {labelled.skipped[0].reason})" if labelled.skipped else ""
        )
        raise InputError(
            f"found {len(labelled.labels)} labelled images in {len(names)} classes{cause}; give at least 4 in 2, "
            "as one sub-folder for each class or as a CSV file of labels"
        )
    if len(names) > MAX_CLASSES:
        raise InputError(f"the labels name {len(names):,} classes; give at most {MAX_CLASSES:,}")
    order = np.random.default_rng(seed).permutation(len(labelled.labels))
    numbers = {name: number for number, name in enumerate(names)}
    rows, truth = labelled.rows[order], np.array([numbers[label] for label in labelled.labels])[order]
    train = len(rows) if leave_one_out else round(TRAIN_SHARE * len(rows))
    queries = range(0 if leave_one_out else train, len(rows))
    k = min(k, train - leave_one_out)
    scorer = _Scorer(rows, truth, train, list(dict.fromkeys(methods)), k)
    outcomes = []
    for done, outcome in enumerate(thread_map(scorer, queries, workers), 1):
        outcomes.append(outcome)
        progress("ranking", done, len(queries))
    table = np.array(outcomes).swapaxes(0, 1)
    scores = {
        method: score_method(truth[queries.start :], columns, len(names))
        for method, columns in zip(scorer.methods, table, strict=True)
    }
    return Evaluation(
        labels=tuple(names),
        train=train - leave_one_out,
        test=len(queries),
        k=k,
        methods=scores,
        skipped=labelled.skipped,
    )


class _Scorer:
    """Ranks the training rows for one query by every method, with the distances that `search` uses."""

    def __init__(
        self, rows: NDArray[Any], truth: NDArray[np.int64], train: int, methods: list[str], k: int
    ) -> None:
        self.methods, self._rows, self._truth, self._train, self._k = methods, rows, truth, train, k
        self._voters = {voter for method in methods for voter in voters_of(method)}
        self._columns = {
            name: np.ascontiguousarray(rows[voter.column][:train])
            for name, voter in VOTERS.items()
            if name in self._voters
        }
        self._embeddings = rows["embedding"].astype(np.float32)  # whose dot products are exact

    def _distances(self, name: str, query: int) -> NDArray[np.float32]:
        if name == "default":
            distances = EMBEDDING_SCALE**2 - np.vecdot(
                self._embeddings[: self._train], self._embeddings[query]
            )
        else:
            distances = VOTERS[name].distances(self._rows[VOTERS[name].column][query], self._columns[name])
        return np.asarray(np.delete(distances, query) if query < self._train else distances)

    def __call__(self, query: int) -> list[tuple[float, float, float, float]]:
        """For each method: the class it gives, average precision, precision at k, and 1 if the nearest is right."""
        truth = np.delete(self._truth, query) if query < self._train else self._truth[: self._train]
        distances = {name: self._distances(name, query) for name in self._voters}
        if "borda" in self.methods:
            points = borda([distances[name] for name in PAPER_VOTERS])
            distances["borda"] = (points.max() - points).astype(np.float32)
        ranked = {name: truth[sort_keys(each) & 0xFFFFFFFF] for name, each in distances.items()}
        outcomes = []
        for method in self.methods:
            label = vote([ranked[name][: self._k].tolist() for name in voters_of(method)], method)[0][0]
            places = np.flatnonzero(ranked[method] == self._truth[query]) + 1
            average = float((np.arange(1, len(places) + 1) / places).sum()) / max(len(places), 1)
            outcomes.append(
                (float(label), average, float((places <= self._k).sum()) / self._k, float(1 in places[:1]))
            )
        return outcomes
