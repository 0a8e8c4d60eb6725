"""Indexes written by released formats, which every later release must open. Never make them again."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import huesift

FROZEN = sorted((Path(__file__).parents[1] / "frozen").glob("format-*"))
REMOVED = (3, 21)


def drawn(number):
    """Blocks and stripes from integers alone, so that no library's version changes them. The odd ones are framed."""
    y, x, channel = np.ogrid[:48, :72, :3]
    blocks = (x // (5 + number % 7) * 37 + y // (4 + number % 5) * 91) * (channel + 1 + number) % 160
    pixels = (blocks + (x * number + y * 3 + channel * number * 29) % 96).astype(np.uint8)
    return np.pad(pixels, ((number % 2 * 6,) * 2, (0, 0), (0, 0)))


@pytest.mark.parametrize("frozen", FROZEN, ids=lambda path: path.name)
def test_a_released_index_opens_whole(frozen, tmp_path):
    """It has an arranged shard of 20 images, then a log of 4 more and 2 removals."""
    numbers = [number for number in range(24) if number not in REMOVED]
    with huesift.Index.open(
        shutil.copytree(frozen, tmp_path / "index"), loader=lambda key: drawn(int(key[6:]))
    ) as index:
        assert index.check() == []
        for compacted in (False, True):
            assert dict(zip(index.keys(), index.ids(), strict=True)) == {f"drawn-{n}": n for n in numbers}
            for number in numbers:
                image, key = drawn(number), f"drawn-{number}"
                assert [(hit.key, hit.score) for hit in index.search(image, 1)] == [(key, 1.0)]
                assert number in index.prefilter(image)
                assert index.copies_of(image)[0].kind == "identical"
                snapshot = index.store.snapshot()
                stored = snapshot.batch(snapshot.find_keys([key]))
                row = index.describe(image).row
                for name in filter(snapshot.segments[0].has, row.dtype.names):
                    assert stored.rows[name].tobytes() == row[name].tobytes(), f"the column {name} changed"
                assert stored.notes == [""] and index.meta(key)["label"] == ("even", "odd")[number % 2]
            assert index.copies_of(drawn(4)[:, ::-1])[0].key == "drawn-4"
            if not compacted:
                index.compact()
        assert index.add([("new", drawn(99))]).ids.tolist() == [24]
