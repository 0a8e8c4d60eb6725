"""Indexes written by released formats, which every later release must open. Never make them again."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import huesift
from huesift.describe.columns import DEFAULTS

FROZEN = sorted((Path(__file__).parents[1] / "frozen").glob("format-*"))
REMOVED = (3, 21)


def drawn(number):
    """Blocks and stripes from integers alone, so that no library's version changes them. The odd ones are framed."""
    y, x, channel = np.ogrid[:48, :72, :3]
    blocks = (x // (5 + number % 7) * 37 + y // (4 + number % 5) * 91) * (channel + 1 + number) % 160
    pixels = (blocks + (x * number + y * 3 + channel * number * 29) % 96).astype(np.uint8)
    return np.pad(pixels, ((number % 2 * 6,) * 2, (0, 0), (0, 0)))


def meta_of(number, version):
    more = (
        {"number": (number - 12) * 2**59, "text": "é\0" * (number % 3)} if version > 1 and number % 4 else {}
    )
    return {"label": ("even", "odd")[number % 2], **more}


@pytest.mark.parametrize("frozen", FROZEN, ids=lambda path: path.name)
def test_a_released_index_opens_whole(frozen, tmp_path):
    """It has an arranged shard of 20 images, then a log of 4 more and 2 removals. The last was added as quick."""
    version = int(frozen.name.removeprefix("format-"))
    numbers = [number for number in range(24) if number not in REMOVED]
    with huesift.Index.open(
        shutil.copytree(frozen, tmp_path / "index"), loader=lambda key: drawn(int(key[6:]))
    ) as index:
        assert index.check() == [] and index.stats().format_version == version
        # Keypoints of other weights read as absent, which is no loss of the index.
        usable = index.store.snapshot().segments[0].has("keypoint_count")
        assert index.stats().without_keypoints == (1 if usable else len(numbers))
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
                for name in row.dtype.names:
                    if name not in DEFAULTS or snapshot.has(name, snapshot.find_keys([key])):
                        assert stored.rows[name].tobytes() == row[name].tobytes(), (
                            f"the column {name} changed"
                        )
                assert stored.notes == [""] and index.meta(key) == meta_of(number, version)
            odd = snapshot.take("id", snapshot.matching({"label": "odd"}).slots)
            assert sorted(odd) == [number for number in numbers if number % 2]
            assert index.copies_of(drawn(4)[:, ::-1])[0].key == "drawn-4"
            if not compacted:
                index.compact()
        assert index.add([("new", drawn(99))]).ids.tolist() == [24]


@pytest.mark.parametrize("frozen", FROZEN, ids=lambda path: path.name)
def test_reading_and_backing_up_change_no_byte(frozen, tmp_path):
    def files(folder):
        return {path.name: path.read_bytes() for path in folder.iterdir() if path.stat().st_size}

    with huesift.Index.open(shutil.copytree(frozen, tmp_path / "index"), create=True) as index:
        assert index.search(drawn(22), 1)[0].meta["label"] == "even"
        assert index.copies_of(drawn(5))[0].meta["label"] == "odd"
        assert index.stats().images == index.backup(tmp_path / "copy") == 22 and not index.check()
    assert files(tmp_path / "index") == files(tmp_path / "copy") == files(frozen)
