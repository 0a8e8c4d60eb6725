"""Filtered and colour searches on the large index. Times are for one query."""

import itertools
from typing import Any

import numpy as np
import pytest
from PIL import Image

import huesift
from bench import million, peers
from bench.conftest import Timed
from bench.inputs import Inputs
from bench.table import OURS
from huesift.describe.colours import parse_colour

_FILTERS: dict[str, Any] = {"0.01%": {"seller": 7}, "1%": {"category": 7}, "50%": {"half": 1}}
_COLOURS = "#8b0000 #ff0000 #ffa500 #ffe000 #228b22 #87ceeb #1e50c8 #800080 #ffc0cb #8b4513 #ffffff #000000"
#: The colours' true shares are counted on every so many pixels of a tile, each way.
_STRIDE = 4


@pytest.mark.parametrize("who", [OURS, "FAISS flat with an IDSelector"])
@pytest.mark.parametrize("share", _FILTERS)
def test_filtered_search(
    timed: Timed, large: huesift.Index, queries: list[huesift.Descriptor], share: str, who: str
) -> None:
    faiss = pytest.importorskip("faiss")

    job, where, some = f"search with a filter that keeps {share}", _FILTERS[share], queries[:200]
    if who != OURS:
        bitmap = np.packbits(np.isin(large.ids(), large.ids(where=where)), bitorder="little")
        options = faiss.SearchParameters(sel=faiss.IDSelectorBitmap(bitmap))
        flat, probes = peers.flat_index(large.vectors("embedding")), [q.embedding[None] for q in some[:50]]
        assert timed(
            job, who, lambda: [flat.search(probe, 10, params=options) for probe in probes], per=len(probes)
        )
        return
    found = timed(job, who, lambda: [large.search(query, where=where) for query in some], per=len(some))
    floors = [hits[-1].score for hits in large.search_many(some, where=where, exact=True)]
    recall = np.mean([hit.score >= floor for hits, floor in zip(found, floors, strict=True) for hit in hits])
    print(f"\n{job} finds {recall:.1%} of the exhaustive top 10")
    assert recall >= 0.95


def test_colour_search(timed: Timed, inputs: Inputs, large: huesift.Index) -> None:
    """Hits are scored on their real pixels, beside the best 20 of all rows."""
    names = _COLOURS.split()
    found = timed(
        "search by colour, k = 20", OURS, lambda: [large.search_colours(c, 20) for c in names], per=len(names)
    )
    files = sorted(inputs.with_copies().iterdir())
    tiles = million.tiles(inputs.folders, len(large) - len(files))
    photos = (np.asarray(Image.open(path).convert("RGB")) for path in files)
    cube = 8 * np.moveaxis(np.indices((32, 32, 32), np.uint8), 0, -1).reshape(-1, 3) + np.uint8(4)
    holds = np.array([parse_colour(name).holds(cube) for name in names]).T
    samples = (pixels[::_STRIDE, ::_STRIDE].reshape(-1, 3) >> 3 for pixels in itertools.chain(tiles, photos))
    shares = np.array([holds[levels @ np.array([1024, 32, 1])].mean(axis=0) for levels in samples])
    keys = [*(f"tile-{number}" for number in range(len(shares) - len(files))), *map(str, files)]
    rows = {key: row for row, key in enumerate(keys)}
    ratios = [
        column[[rows[hit.key] for hit in hits]].sum() / np.sort(column)[-20:].sum()
        for column, hits in zip(shares.T, found, strict=True)
    ]
    print(
        f"\nthe top 20 hold {np.mean(ratios):.1%} as much of a colour as the best 20; at least {min(ratios):.1%}"
    )
    assert np.mean(ratios) >= 0.9
