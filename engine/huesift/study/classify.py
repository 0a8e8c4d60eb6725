"""Labelling an image by its neighbours: each voter ranks the classes, and a Borda count joins the rankings."""

import os
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from huesift.describe.voters import PAPER_VOTERS, borda
from huesift.errors import InputError
from huesift.meta import LABEL
from huesift.results import Hit
from huesift.search.ranking import page, rank
from huesift.sources.entries import CALLER, MEMBER
from huesift.store import Snapshot
from huesift.study.labels import check_spellings

Label = TypeVar("Label", bound=Hashable)

#: Neighbours that vote. The paper gives no number.
NEIGHBOURS = 10
#: How much deeper each further search goes, when too few of the hits have labels.
_DEEPER = 16
_SEPARATORS = re.compile("|".join(map(re.escape, {"/", os.sep, MEMBER})))


@dataclass(frozen=True, slots=True)
class Classification:
    """The winning label and its share of the vote, then every label that got a vote, best first."""

    label: str
    score: float
    ranking: tuple[tuple[str, float], ...]


def voters_of(method: str) -> tuple[str, ...]:
    """The rankings whose neighbours vote under a method."""
    return PAPER_VOTERS if method == "borda" else (method,)


def vote(ballots: Sequence[Sequence[Label]], method: str) -> list[tuple[Label, float]]:
    """Classes with their shares of the vote, best first, from each voter's neighbours' labels, nearest first.

    Under the default method the n-th neighbour has 1/n of a vote; under the paper's, each has one.
    Several voters are joined by Borda points. Ties go to the most votes, then to the nearest neighbour.
    """
    labels = list(dict.fromkeys(label for place in zip(*ballots, strict=True) for label in place))
    votes = [dict.fromkeys(labels, 0.0) for _ in ballots]
    for tally, ballot in zip(votes, ballots, strict=True):
        for place, label in enumerate(ballot, 1):
            tally[label] += 1 / place if method == "default" else 1
    table = np.array([list(tally.values()) for tally in votes])
    totals = table.sum(axis=0)
    # The extra candidate stands for the classes with no vote, which every class with one beats.
    points = borda(table.max() - np.pad(table, ((0, 0), (0, 1))))[:-1] if len(ballots) > 1 else totals
    shares = (points / points.sum()).tolist()
    return [(labels[at], shares[at]) for at in np.lexsort((-totals, -points))]


def classify(
    snapshot: Snapshot,
    queries: NDArray[Any],
    *,
    k: int = NEIGHBOURS,
    method: str = "default",
    workers: int = 1,
) -> list[Classification]:
    """Label each query row. A row's label is its field "label", or else the name of the folder that its file is in."""
    ballots = [_ballots(snapshot, queries, k, voter, workers) for voter in voters_of(method)]
    check_spellings(label for voter in ballots for ballot in voter for label in ballot)
    rankings = (vote(each, method) for each in zip(*ballots, strict=True))
    return [Classification(*ranking[0], tuple(ranking)) for ranking in rankings]


def _ballots(snapshot: Snapshot, queries: NDArray[Any], k: int, voter: str, workers: int) -> list[list[str]]:
    """The labels of each query's k nearest labelled rows."""
    ballots: list[list[str]] = [[] for _ in queries]
    short, depth = list(range(len(queries))), k
    while short:
        found = rank(
            snapshot,
            queries[short],
            page(snapshot, None, depth, 0),
            method=voter,
            exact=False,
            explain=False,
            workers=workers,
        )
        for at, hits in zip(short, found, strict=True):
            ballots[at] = _labels(snapshot, hits)[:k]
        short = [at for at in short if len(ballots[at]) < k and depth < len(snapshot)]
        depth *= _DEEPER
    if not all(ballots):
        raise InputError("no image in the index has a label; index one folder for each class, or give labels")
    return ballots


def _labels(snapshot: Snapshot, hits: list[Hit]) -> list[str]:
    """The labels of the hits that have one. A caller's key is no path, so it names no folder."""
    slots = snapshot.find_ids(np.array([hit.id for hit in hits], np.int64))
    rows = zip(hits, snapshot.take("origin", slots).tolist(), strict=True)
    labels = (
        str(hit.meta.get(LABEL, "")) or (origin != CALLER and _SEPARATORS.split(hit.key)[-2])
        for hit, origin in rows
    )
    return [label for label in labels if label]
