"""The guards of apply, and undo."""

import json
import os
import shutil
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import ExifTags, Image, ImageOps

from huesift.cli import main
from huesift.copies.dismissals import dismissals_path, dismissed_pairs, pair_of
from huesift.demo import draw_scene
from huesift.errors import InputError
from huesift.review import apply_plan, plan_moves, undo_moves
from huesift.review.journal import JOURNAL, locked
from tests.support.listed import contents, copy, facts, group, put, record, save
from tests.support.platforms import WINDOWS, mirrored, needs_symlinks


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos").mkdir()
    return tmp_path / "photos"


@pytest.fixture
def aside(tmp_path):
    return tmp_path / "aside"


@pytest.fixture
def pair(photos):
    return put(photos / "a.jpg"), put(photos / "old" / "b.jpg")


@pytest.fixture
def clear(tmp_path, aside):
    """Apply records; gives each copy's "action: reason" by file name."""

    def run(*records, **options):
        plan = plan_moves(save(tmp_path / "groups.jsonl", *records), aside, **options)
        return {os.path.basename(step.path): f"{step.action}: {step.reason}" for step in apply_plan(plan)}

    return run


@pytest.fixture(scope="module")
def scene():
    return draw_scene(1)


def saved(image, path, **options):
    image.save(path, **options)
    return path


def huesift(*args):
    return CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)


def test_command_shows_then_moves_then_undoes(tmp_path, photos, aside, pair):
    odd = put(
        photos
        / {"linux": "=caf\udce9\n\x1b[2J.jpg", "win32": "=写真.jpg"}.get(sys.platform, "=\n\x1b[2J.jpg")
    )
    groups, before = save(tmp_path / "g.jsonl", record(*pair, odd)), contents(photos)
    times = pair[1].stat().st_mtime_ns

    shown = huesift("apply", groups, "--move-to", aside)
    assert shown.exit_code == 0 and "would move 2 files (22 B)" in shown.stderr and "\x1b" not in shown.output
    assert contents(photos) == before and not aside.exists()

    done = huesift("apply", groups, "--move-to", aside, "--yes", "--format", "jsonl")
    steps = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(step["action"], step["to"]) for step in steps] == [
        ("moved", str(mirrored(aside, p))) for p in (pair[1], odd)
    ]
    assert list(contents(photos)) == [pair[0]] and (WINDOWS or aside.stat().st_mode & 0o077 == 0)
    assert "2 moved earlier" in huesift("apply", groups, "--move-to", aside, "--yes").stderr

    renamed = aside.rename(tmp_path / "renamed")
    assert "put back 2 files" in huesift("undo", renamed).stderr
    assert contents(photos) == before and pair[1].stat().st_mtime_ns == times and not os.listdir(renamed)
    assert huesift("undo", renamed).exit_code == 0
    assert huesift("undo", photos).exit_code == 1


def test_groups_from_python(aside, pair):
    steps = apply_plan(plan_moves([group(*pair)], aside, workers=1))
    assert [step.action for step in steps] == ["moved"] and not pair[1].exists()


@pytest.mark.parametrize("late", [False, True], ids=["before the plan", "after the plan"])
@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda keep, copy: keep.unlink(), "its keeper is gone"),
        (lambda keep, copy: keep.write_bytes(b"two picture"), "its keeper has changed since the sweep"),
        (lambda keep, copy: copy.write_bytes(b"two picture"), "it has changed since the sweep"),
        pytest.param(
            lambda keep, copy: (keep.unlink(), keep.symlink_to(copy)),
            "it and its keeper are one file",
            marks=needs_symlinks,
        ),
        (lambda keep, copy: (keep.unlink(), os.link(copy, keep)), "it and its keeper are one file"),
        pytest.param(
            lambda keep, copy: (copy.unlink(), copy.symlink_to(keep)), "it is a link", marks=needs_symlinks
        ),
    ],
)
def test_stale_pair_stays(aside, pair, late, damage, reason):
    groups = [group(*pair)]
    plan = plan_moves(groups, aside)
    damage(*pair)
    (step,) = apply_plan(plan if late else plan_moves(groups, aside))
    assert (step.action, step.reason) == ("stay", reason) and pair[1].exists()


def test_group_without_its_keeper_is_left_whole(clear, photos, pair):
    line = record(*pair, put(photos / "c.jpg"))
    pair[0].unlink()
    assert set(clear(line).values()) == {"stay: its keeper is gone"}


@needs_symlinks
def test_keepers_never_move_under_any_spelling(clear, photos, pair):
    keep, other = pair
    (photos / "alias").symlink_to(other.parent)
    alias = photos / "alias" / ".." / "alias" / "b.jpg"
    outcome = clear(record(keep, other), record(alias, keep), record(keep, keep))
    assert all(step.startswith("stay") for step in outcome.values()) and len(contents(photos)) == 2


@needs_symlinks
def test_target_of_a_link_stays(clear, photos, pair):
    (photos / "album" / "best").mkdir(parents=True)
    (photos / "album" / "best" / "link.jpg").symlink_to(pair[1])
    assert "link.jpg leads to it" in clear(record(*pair))["b.jpg"]
    twin = put(photos / "old" / "c.jpg")
    assert "link.jpg leads to it" in clear(record(twin, pair[1], swept=[str(photos)]))["b.jpg"]


def test_reference_stays_when_swapped_by_hand(clear, pair):
    line = record(*pair, reference=True, decisions=["move"])
    line["keep"], line["copies"][0]["path"] = line["copies"][0]["path"], line["keep"]
    assert clear(line) == {"a.jpg": "stay: it is on the --against side"}


def test_only_local_files_with_hashes_move(clear, pair):
    keep, other = pair
    assert "inside an archive" in clear(record(keep, copy(other, origin="archive")))["b.jpg"]
    assert "its keeper is a caller's key" in clear(record(keep, other, origin="caller"))["b.jpg"]
    assert "no hash" in clear({"keep": str(keep), "copies": [{"path": str(other), "kind": "same"}]})["b.jpg"]
    assert "not an absolute path" in clear({**record(keep, other), "keep": "a\0.jpg"})["b.jpg"]


def test_tags_of_a_file_manager_keep_a_file(clear, pair):
    try:
        os.setxattr(pair[1], "user.xdg.tags", b"wedding")
    except (AttributeError, OSError):
        pytest.skip("needs extended attributes")
    assert clear(record(*pair)) == {"b.jpg": "stay: it has a file manager's tags that the keeper lacks"}
    os.setxattr(pair[0], "user.xdg.tags", b"wedding")
    assert clear(record(*pair)) == {"b.jpg": "moved: identical"}


def test_unfit_folders_are_refused(tmp_path, photos, aside, pair):
    with pytest.raises(InputError, match="already holds pictures"):
        plan_moves([group(*pair)], photos)
    with pytest.raises(InputError, match="not a folder"):
        plan_moves([group(*pair)], pair[0])
    (step,) = apply_plan(plan_moves([group(*pair)], aside))
    with pytest.raises(InputError, match="holds the keeper"):
        plan_moves([group(step.to, pair[0])], aside)
    (back,) = plan_moves([group(step.to, pair[0])], tmp_path / "elsewhere").steps
    assert back.reason == "its keeper is in a folder of moved files"


@needs_symlinks
def test_link_inside_the_folder_is_not_followed(clear, tmp_path, aside, pair):
    aside.mkdir()
    (tmp_path / "outside").mkdir()
    (aside / mirrored("", pair[1]).parts[0]).symlink_to(tmp_path / "outside")
    assert clear(record(*pair))["b.jpg"].startswith("failed") and not os.listdir(tmp_path / "outside")


def test_nothing_is_overwritten_in_either_direction(clear, photos, aside, pair):
    clear(record(*pair))
    clear(record(put(photos / "c.jpg", b"second"), put(pair[1], b"second")))
    assert sorted(contents(aside).values()) == [b"one picture", b"second"]

    pair[1].write_bytes(b"third")
    result = huesift("undo", aside)
    assert result.exit_code == 1 and "2 files could not be put back" in result.stderr
    for expected in (b"third", b"second"):
        assert pair[1].read_bytes() == expected and (aside / JOURNAL).exists()
        pair[1].unlink()
        undo_moves(aside)
    assert pair[1].read_bytes() == b"one picture" and not os.listdir(aside)


def test_undo_recreates_folders_and_names_missing_files(clear, photos, aside, pair):
    lost = put(photos / "c.jpg")
    clear(record(*pair, lost))
    pair[1].parent.rmdir()
    mirrored(aside, lost).unlink()
    assert [step.action for step in undo_moves(aside)] == ["restored", "failed"] and pair[1].exists()


def test_edited_journal_cannot_reach_outside(clear, aside, pair):
    clear(record(*pair))
    entry = json.loads((aside / JOURNAL).read_text())
    save(aside / JOURNAL, {**entry, "to": "../photos/a.jpg"})
    with pytest.raises(InputError, match="line 1"):
        undo_moves(aside)


def test_one_run_at_a_time(clear, aside, pair):
    with locked(aside), pytest.raises(InputError, match="another apply or undo"):
        clear(record(*pair))


def test_cost_is_linear(photos, aside, monkeypatch):
    groups = [
        group(put(photos / f"a{n}.jpg", b"%d" % n), put(photos / f"b{n}.jpg", b"%d" % n)) for n in range(1500)
    ]
    calls = []
    for name in ("fsync", "scandir", "listdir"):
        real = getattr(os, name)
        monkeypatch.setattr(os, name, lambda *args, real=real: calls.append(real) or real(*args))
    assert sum(step.action == "moved" for step in apply_plan(plan_moves(groups, aside))) == 1500
    assert sum(step.action == "restored" for step in undo_moves(aside)) == 1500
    assert len(calls) < 15


def test_dismissals_are_kept_by_content(tmp_path, clear, photos, aside, private_home):
    keep, wrong, wrong_small, right = (put(photos / f"{n}.jpg", n.encode()) for n in "abcd")
    copies = copy(wrong, "edited"), copy(wrong_small, "edited", same_as=str(wrong)), copy(right, "edited")
    line = record(keep, *copies, decisions=["not a copy", "keep"])
    plan_moves(save(tmp_path / "g.jsonl", line), aside)
    assert not dismissed_pairs()

    put(dismissals_path(), b"0123456789abcdef")  # a write that was cut short
    clear(line)
    assert dismissed_pairs() == {
        pair_of(facts(wrong)["hash"], facts(other)["hash"]) for other in (keep, right)
    }
    assert dismissals_path().is_relative_to(private_home / "data")


def test_dismissing_an_identical_file_leaves_the_keeper_its_copies(clear, photos):
    keep, twin, other = (
        put(photos / f"{name}.jpg", data) for name, data in zip("abc", (b"a", b"a", b"c"), strict=True)
    )
    clear(record(keep, copy(twin, "identical"), copy(other, "edited"), decisions=["not a copy", "keep"]))
    assert dismissed_pairs() == {(facts(keep)["hash"],) * 2}


def test_dismissed_pair_in_an_older_file_stays(clear, pair):
    clear(record(*pair, decisions=["not a copy"]))
    assert clear(record(*pair)) == {"b.jpg": 'stay: the pair was marked "not a copy"'}


def test_claims_are_checked_against_the_pixels(clear, photos, scene):
    keep = saved(scene, photos / "keep.png")
    small = saved(scene.reduce(2), photos / "small.jpg", quality=90)
    mirror = saved(ImageOps.mirror(scene), photos / "mirror.jpg", quality=90)
    other = saved(draw_scene(5).reduce(2), photos / "other.jpg")
    assert clear(record(keep, copy(small, "same"), copy(mirror, "same"), other)) == {
        "small.jpg": "moved: same",
        "mirror.jpg": "stay: it has pixels of its own that the keeper lacks",
        "other.jpg": "stay: it has pixels of its own that the keeper lacks",
    }
    assert clear(record(keep, copy(mirror, "edited"), copy(other, "edited"), decisions=["move"] * 2)) == {
        "mirror.jpg": "moved: edited, confirmed",
        "other.jpg": "stay: checked again, it is different, not a copy",
    }


def test_edited_copy_stays_and_its_twin_goes(clear, photos, scene):
    keep = saved(scene, photos / "keep.png")
    mirror = saved(ImageOps.mirror(scene), photos / "mirror.png")
    twin = shutil.copy(mirror, photos / "twin.png")
    small = saved(ImageOps.mirror(scene).reduce(2), photos / "small.jpg", quality=90)
    twins = (copy(path, "edited", same_as=str(mirror)) for path in (twin, small))
    line = record(keep, copy(mirror, "edited"), *twins)
    assert clear(line) == {
        "mirror.png": "stay: it is edited, and not confirmed",
        "twin.png": "moved: identical",
        "small.jpg": "moved: same",
    }
    assert clear(line, level="edited")["mirror.png"] == "moved: edited"


def test_richer_copy_needs_a_review(clear, photos, scene):
    gray = scene.convert("L")
    exif = Image.Exif()
    exif.update({ExifTags.Base.Make: "Acme", ExifTags.Base.Model: "One"})
    deep = Image.fromarray(np.asarray(gray).astype(np.uint16) * 257)
    keep, small = saved(gray, photos / "keep.png"), saved(gray.reduce(3), photos / "small.png")
    richer = [
        saved(deep, photos / "deep.png"),
        saved(gray, photos / "camera.png", exif=exif),
        saved(gray, photos / "pages.tif", save_all=True, append_images=[ImageOps.flip(gray)]),
    ]
    large = saved(gray, photos / "large.bmp")
    outcome = clear(
        record(keep, *(copy(path, "same") for path in richer)), record(small, copy(large, "same"))
    )
    assert outcome.pop("pages.tif").startswith("stay")
    assert outcome == {
        "deep.png": "stay: it has samples of its own that the keeper lacks",
        "camera.png": "stay: it has camera details that the keeper lacks",
        "large.bmp": "stay: it has more pixels that the keeper lacks",
    }
    assert clear(record(small, copy(large, "same"), decisions=["move"])) == {
        "large.bmp": "moved: same, confirmed"
    }


def test_a_motion_photo_or_gain_map_needs_a_review(clear, photos, scene):
    keep = saved(scene, photos / "keep.jpg")
    motion = put(photos / "motion.jpg", keep.read_bytes() + b"\0\0\0\x18ftypmp42" + bytes(99))
    hdr = put(photos / "hdr.jpg", keep.read_bytes() + saved(scene.reduce(4), photos / "map.jpg").read_bytes())
    assert clear(record(keep, copy(motion, "same"), copy(hdr, "same"))) == {
        "motion.jpg": "stay: it has a video that the keeper lacks",
        "hdr.jpg": "stay: it has a second picture that the keeper lacks",
    }


def test_a_photos_library_is_neither_scanned_nor_changed(clear, photos, scene):
    keep = saved(scene, photos / "keep.jpg")
    inside = put(photos / "Photos Library.photoslibrary" / "originals" / "a.jpg", keep.read_bytes())
    assert "Photos library" in clear(record(keep, inside, decisions=["move"]))["a.jpg"]
    assert huesift("dedup", photos, "--format", "jsonl").stdout == ""


@pytest.mark.parametrize(
    ("folder", "beside", "whole"),
    [
        ("page_files", "page.html", "page.html"),
        ("Seite-Dateien/bilder", "Seite.htm", "Seite.htm"),
        ("notes.assets", "notes.md", "notes.md"),
        ("Viewer.app/Contents/Resources", "other.txt", "Viewer.app"),
        ("letter/word/media", "letter/[Content_Types].xml", "letter"),
    ],
)
def test_a_part_of_a_page_or_bundle_neither_moves_nor_stands_in(clear, photos, folder, beside, whole):
    loose, part = put(photos / "loose.jpg"), put(photos / folder / "part.jpg")
    put(photos / beside, b"<img>")
    assert clear(record(loose, part)) == {"part.jpg": f"stay: it is a part of {whole}"}
    assert clear(record(part, loose)) == {"loose.jpg": f"stay: its keeper is a part of {whole}"}


def test_a_folder_of_files_with_no_page_is_no_bundle(clear, photos):
    twin = put(photos / "old_files" / "twin.jpg")
    clear(record(put(photos / "keep.jpg"), twin))
    assert not twin.exists()


def sweep(*args):
    result = huesift("dedup", *args, "--format", "jsonl", "--workers", 1)
    assert result.exit_code == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


@needs_symlinks
def test_later_sweeps_honour_moves_links_and_dismissals(clear, photos, aside, scene, private_home):
    (photos / "2020").mkdir()
    (photos / "album").mkdir()
    saved(scene, photos / "2020" / "a.png")
    saved(ImageOps.mirror(scene), mirror := photos / "2020" / "mirror.jpg")
    saved(scene.reduce(2), photos / "2020" / "small.jpg", quality=90)
    (photos / "album" / "link.jpg").symlink_to(saved(scene, photos / "2020" / "linked.jpg", quality=90))
    (line,) = sweep(photos)
    for entry in line["copies"]:
        entry["decision"] = "not a copy" if entry["path"] == str(mirror) else None
    outcome = clear(line)
    assert outcome["small.jpg"] == "moved: same" and "link.jpg leads to it" in outcome["linked.jpg"]

    mirror.rename(photos / "renamed.jpg")
    aside.rename(photos / "aside")
    shutil.rmtree(private_home / "cache")
    (line,) = sweep(photos)
    assert sorted(map(os.path.basename, line["files"])) == ["a.png", "linked.jpg"]


def test_an_edit_goes_only_if_it_holds_nothing_else(clear, photos, scene):
    exif, crop = Image.Exif(), scene.crop((60, 50, 750, 560))
    exif[ExifTags.Base.Artist] = "A. Painter"
    plain, signed = saved(crop, photos / "plain.jpg"), saved(crop, photos / "signed.jpg", exif=exif)
    line = record(saved(scene, photos / "whole.png"), copy(plain, "edited"), copy(signed, "edited"))
    outcome = clear(line, level="edited")
    assert outcome["plain.jpg"] == "moved: edited" and outcome["signed.jpg"].endswith("that the keeper lacks")


def test_original_does_not_go_for_its_crop(clear, photos, scene):
    whole, crop = (
        saved(scene, photos / "whole.png"),
        saved(scene.crop((60, 50, 750, 560)), photos / "crop.png"),
    )
    assert (
        "claim to be the original" in clear(record(crop, copy(whole, "edited")), level="edited")["whole.png"]
    )
