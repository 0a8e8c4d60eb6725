"""A photo and its partners move together, or stay together."""

import errno
import os
import shutil

import pytest

from huesift.review import apply_plan, disk, forecast_moves, plan_moves, undo_moves
from tests.support.listed import contents, group, put, record, save

LIVE = {"a.jpg": b"photo", "a.MOV": b"video", "a.jpg.xmp": b"tags"}


@pytest.fixture
def photos(tmp_path):
    return tmp_path / "photos"


@pytest.fixture
def aside(tmp_path):
    return tmp_path / "aside"


def fill(folder, files):
    return [put(folder / name, data) for name, data in files.items()]


def outcome(aside, *records):
    steps = apply_plan(plan_moves(save(aside.with_name("groups.jsonl"), *records), aside, workers=1))
    return {os.path.basename(step.path): f"{step.action}: {step.reason}" for step in steps}


@pytest.mark.parametrize(
    ("name", "partner", "is_sidecar"),
    [
        ("b.jpg", "b.xmp", True),
        ("b.jpg", "b.jpg.xmp", True),
        ("b.jpg", "B.CR2", False),
        ("b.HEIC", "b.MOV", False),
        ("b.jpg", "b.psd", False),
        ("b.jpg", "b.jpg.supplemental-metadata.json", True),
        ("b(1).jpg", "b.jpg(1).json", True),
        ("b.v2.jpg", "b.v2.txt", True),
        ("caf\xe9.jpg", "cafe\u0301.xmp", True),
        ("IMG_4.HEIC", "IMG_4_HEVC.MOV", False),
        ("IMG_4.HEIC", "IMG_O4.AAE", True),
        ("IMG_4.JPG", "IMG_4_01.JPG.xmp", True),
        ("PXL_4.RAW-01.COVER.jpg", "PXL_4.RAW-02.ORIGINAL.dng", False),
        ("b" * 43 + ".jpg", "b" * 43 + ".jp.json", True),
    ],
)
def test_a_partner_that_the_keeper_lacks_keeps_its_photo(photos, aside, name, partner, is_sidecar):
    files = put(photos / "a.jpg"), put(photos / name), put(photos / "b.v3.jpg")
    put(photos / partner, b"edits")
    stays = {name: f"stay: it has the partner {partner} that the keeper lacks"}
    assert outcome(aside, record(*files)) == {**stays, "b.v3.jpg": "moved: identical"}
    goes = {name: "moved: identical, confirmed", partner: f"moved: it belongs to {name}"}
    assert outcome(aside, record(*files[:2], decisions=["move"])) == (goes if is_sidecar else stays)


def test_item_moves_and_returns_whole(photos, aside):
    keep, *_ = fill(photos / "main", {**LIVE, "a.heic": b"second picture", "a.CR2": b"only here"})
    copy, *_ = fill(photos / "backup", {**LIVE, "a.heic": b"second picture"})
    before = contents(photos)
    assert forecast_moves([group(keep, copy)]).freed == plan_moves([group(keep, copy)], aside).freed == 28
    assert len(outcome(aside, record(keep, copy))) == 4 and not contents(photos / "backup")
    assert len(undo_moves(aside)) == 4 and contents(photos) == before


@pytest.mark.parametrize(
    "odd", [{"a.MOV": b"VIDEO"}, {"a.png": b"shares the video"}, {"a.CR2.xmp": b"", "a.CR2": b""}]
)
def test_one_unequal_file_keeps_the_item(photos, aside, odd):
    keep, copy = fill(photos / "main", LIVE)[0], fill(photos / "backup", LIVE | odd)[0]
    (step,) = apply_plan(plan_moves([group(keep, copy)], aside))
    assert step.holds == tuple(f"the partner {name}" for name in sorted(odd)) and not aside.exists()


def test_item_goes_for_another_copy_that_stays(photos, aside):
    files = put(photos / "loose.jpg", b"photo"), fill(photos / "b", LIVE)[0], fill(photos / "c", LIVE)[0]
    apply_plan(plan_moves([group(*files)], aside))
    assert len(contents(photos / "b")) == 3 and not contents(photos / "c")


def test_pictures_that_share_a_partner_stay(photos, aside):
    keep, copy, _ = fill(photos, {"a.jpg": b"photo", "a.jpeg": b"photo", "a.MOV": b"video"})
    assert outcome(aside, record(keep, copy)) == {"a.jpeg": "stay: it and its keeper both belong with a.MOV"}


def test_partner_that_is_marked_keep_holds_the_item(photos, aside):
    main, backup = fill(photos / "main", LIVE), fill(photos / "backup", LIVE)
    lines = record(main[0], backup[0]), record(main[1], backup[1], decisions=["keep"])
    assert outcome(aside, *lines)["a.jpg"] == 'stay: its partner a.MOV stays, as it is marked "keep"'


@pytest.mark.parametrize("decision", [None, "move"])
def test_raw_file_never_leaves_its_jpeg_nor_goes_for_one(photos, aside, decision):
    jpeg, raw, twin, alone = fill(
        photos, {"a.jpg": b"jpeg", "a.dng": b"raw", "b.dng": b"raw", "c.nef": b"other"}
    )
    line = record(twin, raw, decisions=[decision])
    assert outcome(aside, line) == {"a.dng": "stay: it has the partner a.jpg that the keeper lacks"}
    assert "it is a RAW file" in outcome(aside, record(jpeg, alone, decisions=[decision]))["c.nef"]


@pytest.mark.parametrize(
    "late",
    [
        lambda main, backup: put(backup / "a.xmp"),
        lambda main, backup: put(backup / "a.MOV", b"edited"),
        lambda main, backup: (main / "a.MOV").unlink(),
    ],
)
def test_change_after_the_plan_keeps_the_item(photos, aside, late):
    plan = plan_moves([group(fill(photos / "main", LIVE)[0], fill(photos / "backup", LIVE)[0])], aside)
    late(photos / "main", photos / "backup")
    assert {step.action for step in apply_plan(plan)} == {"stay"} and not contents(aside)


@pytest.mark.parametrize("error", [OSError(errno.EACCES, "Permission denied"), KeyboardInterrupt()])
def test_partners_come_back_when_their_photo_cannot_follow(photos, aside, monkeypatch, error):
    keep, copy = fill(photos / "main", LIVE)[0], fill(photos / "backup", LIVE)[0]
    groups, before, move = [group(keep, copy)], contents(photos / "backup"), disk.move

    def refusing(source, *rest):
        if source == str(copy):
            raise error
        move(source, *rest)

    monkeypatch.setattr(disk, "move", refusing)
    try:
        assert {step.action for step in apply_plan(plan_moves(groups, aside))} == {"failed"}
    except KeyboardInterrupt:
        keep.unlink()  # so that the next run moves nothing
        apply_plan(plan_moves(groups, aside))
    assert contents(photos / "backup") == before and not contents(aside)


def test_undo_puts_no_partner_beside_a_stranger(photos, aside):
    keep, copy = fill(photos / "main", LIVE)[0], fill(photos / "backup", LIVE)[0]
    outcome(aside, record(keep, copy))
    put(copy, b"another photo")
    assert [step.action for step in undo_moves(aside)] == ["failed"] * 3
    assert list(contents(photos / "backup")) == [copy]
    copy.unlink()
    assert [step.action for step in undo_moves(aside)] == ["restored"] * 3


def test_item_keeps_one_name_when_its_place_is_taken(photos, aside):
    keep, copy = fill(photos / "main", LIVE)[0], put(photos / "backup" / "a.jpg", b"photo")
    outcome(aside, record(keep, copy))
    shutil.copytree(photos / "main", photos / "backup", dirs_exist_ok=True)
    outcome(aside, record(keep, copy))
    assert {"a~2.jpg", "a~2.MOV"} < {path.name for path in contents(aside)}
