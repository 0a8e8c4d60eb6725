"""Queries on the large index. Times are for one query."""

import functools
import itertools
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from scipy.spatial import cKDTree

import huesift
from bench import million, peers
from bench.conftest import Timed
from bench.inputs import Inputs
from bench.table import OURS


@functools.cache
def _roots(index: huesift.Index) -> Any:
    return np.sqrt(index.vectors("hue")).astype(np.float32)


def _threshold(roots: Any, probes: Any, share: float) -> float:
    """The Bhattacharyya distance that keeps that share of the rows, on average."""
    overlaps = (probes @ roots[:: max(1, len(roots) // 20000)].T).ravel()
    return float(-np.log(np.quantile(overlaps, 1 - share)))


_PREFILTERS = {"keeping 0.05%": 0.0005, "1,000 in one call": 0.0005, "keeping 20%": 0.2}


@pytest.mark.parametrize(
    ("job", "who"), [*itertools.product(_PREFILTERS, [OURS, "FAISS flat"]), ("keeping 0.05%", "cKDTree")]
)
def test_prefilter(
    timed: Timed, large: huesift.Index, queries: list[huesift.Descriptor], job: str, who: str
) -> None:
    together, roots = "call" in job, _roots(large)
    # The few photos of one hue, or gray, would be most of what is kept, and make the others look fast.
    queries = [query for query in queries if query.hue.max() < 0.9]
    queries = (queries * 2)[: 1000 if together else 200]
    probes = np.sqrt([query.hue for query in queries]).astype(np.float32)
    limit = _threshold(roots, probes, _PREFILTERS[job])
    limits: dict[str, Any] = {"hue_min": limit, "hue_max": limit, "qualifier_min": 0.0}
    flat, tree = peers.flat_index(roots), cKDTree(roots if who == "cKDTree" else roots[:1])
    overlap, radius = np.exp(-limit), np.sqrt(2 - 2 * np.exp(-limit))
    runs: dict[tuple[str, bool], Callable[[], int]] = {
        (OURS, False): lambda: sum(len(large.prefilter(query, **limits)) for query in queries),
        (OURS, True): lambda: sum(map(len, large.prefilter_many(queries, **limits))),
        ("FAISS flat", False): lambda: sum(
            len(flat.range_search(probe[None], overlap)[2]) for probe in probes
        ),
        ("FAISS flat", True): lambda: len(flat.range_search(probes, overlap)[2]),
        ("cKDTree", False): lambda: sum(len(tree.query_ball_point(probe, radius)) for probe in probes),
    }
    kept = timed(
        f"prefilter, {job}", who, runs[who, together], rounds=3 if "FAISS" in who else 9, per=len(queries)
    )
    assert kept / len(queries) / len(roots) == pytest.approx(_PREFILTERS[job], rel=0.2)


@pytest.mark.parametrize("who", [OURS, "exact=True", "FAISS flat"])
def test_search(timed: Timed, large: huesift.Index, queries: list[huesift.Descriptor], who: str) -> None:
    some = queries[: 100 if who == "FAISS flat" else 500]
    if who == "FAISS flat":
        flat, probes = (
            peers.flat_index(large.vectors("embedding")),
            [q.row["embedding"].astype("f4") for q in some],
        )
        assert timed(
            "search, k = 10", who, lambda: [flat.search(probe, 10) for probe in probes], per=len(some)
        )
        return
    found = timed(
        "search, k = 10", who, lambda: [large.search(q, exact=who != OURS) for q in some], per=len(some)
    )
    floors = [hits[-1].score for hits in large.search_many(some, exact=True)]
    recall = np.mean([hit.score >= floor for hits, floor in zip(found, floors, strict=True) for hit in hits])
    print(f"\n{who} finds {recall:.1%} of the exhaustive top 10")
    assert recall >= 0.95


@pytest.mark.parametrize("who", [OURS, "1 worker", "FAISS flat"])
def test_search_many(timed: Timed, large: huesift.Index, queries: list[huesift.Descriptor], who: str) -> None:
    with huesift.Index.open(large.path, quick=True, workers=1 if who == "1 worker" else None) as index:
        run: Callable[[], Any] = functools.partial(index.search_many, queries)
        if who == "FAISS flat":
            probes = np.concatenate([query.row["embedding"] for query in queries]).astype("f4")
            run = functools.partial(peers.flat_index(large.vectors("embedding")).search, probes, 10)
        assert (
            len(
                timed(
                    "search, 1,000 in one call",
                    who,
                    run,
                    rounds=3 if "FAISS" in who else 21,
                    per=len(queries),
                )
            )
            > 0
        )


@pytest.mark.parametrize("who", [OURS, "FAISS, 8 PDQ hashes"])
@pytest.mark.parametrize("job", ["a new photo", "a copy"])
def test_copies_of(timed: Timed, inputs: Inputs, large: huesift.Index, job: str, who: str) -> None:
    """Ours starts from the file's bytes and ends with checked copies. The peer is given its hashes."""
    from PIL import Image

    from bench.edits import EDITS

    rng, indexed = np.random.default_rng(1), sorted(inputs.with_copies().glob("*[0-9].jpg"))[:64]
    photos = [Image.open(path).convert("RGB") for path in indexed]
    if job == "a copy":
        files = [edit(photo, rng) for photo, edit in zip(photos, itertools.cycle(EDITS.values()))]
    else:  # halves of two photos make one that the index has not seen
        for photo, other in itertools.pairwise(photos):
            photo.paste(other.resize((photo.width // 2, photo.height)))
        files = [EDITS["jpeg"](photo, rng) for photo in photos[:-1]]
    run: Callable[[bytes], Any] = large.copies_of
    if who != OURS:
        codes = rng.integers(0, 256, (len(large), 32), np.uint8)
        run = functools.partial(lambda peer, _: peer.search(codes[:8], 10), peers.binary_index(codes))
    assert len(timed(f"copies_of {job}", who, lambda: list(map(run, files)), per=len(files))) == len(files)


def test_open(timed: Timed, large: huesift.Index) -> None:
    assert timed("open the large index", OURS, lambda: len(huesift.Index.open(large.path)), rounds=20) == len(
        large
    )


@pytest.fixture(scope="module")
def busy(inputs: Inputs, large: huesift.Index, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The large index after 10,000 single adds."""
    path: Path = shutil.copytree(large.path, tmp_path_factory.mktemp("busy") / "index")
    with huesift.Index.open(path, quick=True) as index:
        for number, tile in enumerate(million.tiles(inputs.folders, 10_000)):
            index.add([(f"single-{number}", tile[::-1, :, ::-1].copy())])
    return path


def test_single_add(timed: Timed, queries: list[huesift.Descriptor], busy: Path) -> None:
    keys = map(str, itertools.count())
    with huesift.Index.open(busy, quick=True) as index:
        summary = timed(
            "add one image with metadata, after 10,000",
            OURS,
            lambda: index.add([(next(keys), queries[0], {"seller": 7})]),
            rounds=200,
        )
    assert summary.added == 1


@pytest.mark.parametrize("who", [OURS, "compacted"])
@pytest.mark.parametrize("query", ["prefilter", "search"])
def test_after_single_adds(
    timed: Timed, large: huesift.Index, queries: list[huesift.Descriptor], busy: Path, query: str, who: str
) -> None:
    with huesift.Index.open(busy if who == OURS else large.path, quick=True) as index:
        run = getattr(index, query)
        assert timed(
            f"{query} after 10,000 single adds", who, lambda: list(map(run, queries)), per=len(queries)
        )
