"""The page's list and total against `apply`'s plan, and what the page protects."""

import os
import random

import pytest
from PIL import Image, ImageOps

from huesift.cli.output import byte_size
from huesift.review import plan_moves
from tests.report.pages import card, decide, decided, download, press, with_sizes, write
from tests.support.listed import copy, group, put

MIRROR = ((1, 0), (0, 0), (0, 1), (1, 1))


@pytest.fixture
def page(tmp_path, scenes, snapshot_of, show):
    """A keeper with every sort of copy, and a second one whose item is copied whole."""
    photos, (lake, hill) = tmp_path / "photos", scenes
    photos.mkdir()
    lake.save(keep := photos / "lake.jpg", quality=95)
    twins = [
        put(photos / f"{name}.jpg", keep.read_bytes())
        for name in ("twin", "live", "tagged", "linked", "half")
    ]
    put(photos / "live.mov", b"video")
    put(photos / "tagged.xmp", b"keywords")
    os.link(photos / "linked.jpg", photos / "link.jpg")
    os.link(photos / "half.jpg", tmp_path / "outside.jpg")
    exif = Image.Exif()
    exif[0x0110] = "a camera"
    edits = {"mirror": {}, "exif": {"exif": exif}, "raw": {}, "collage": {}}
    for quality, (name, options) in enumerate(edits.items(), 80):
        ImageOps.mirror(lake).save(photos / f"{name}.jpg", quality=quality, **options)
    put(photos / "raw.cr2", b"sensor data")
    again = put(photos / "again.jpg", (photos / "mirror.jpg").read_bytes())
    lake_group = group(
        keep,
        *(copy(path, same_as=str(keep)) for path in (*twins, photos / "link.jpg")),
        *(
            copy(photos / f"{name}.jpg", "edited", outline=MIRROR, other_content=name == "collage")
            for name in edits
        ),
        copy(again, "edited", outline=MIRROR, same_as=str(photos / "mirror.jpg")),
    )
    for name in ("hill", "backup"):
        put(photos / f"{name}.mov", b"another video")
        for extension in ("jpg", "png"):
            hill.save(photos / f"{name}.{extension}")
    items = [
        group(photos / f"hill.{extension}", photos / f"backup.{extension}") for extension in ("jpg", "png")
    ]
    groups = list(map(with_sizes, [lake_group, *items]))
    return show(write(tmp_path / "r.html", groups, snapshot_of(photos)), 1900, 1500)


def compare_with_apply(page, tmp_path):
    """The names that the page lists. Apply moves just those, but for any that the page says need a new check."""
    download(page, tmp_path / "d.jsonl")
    plan = plan_moves(tmp_path / "d.jsonl", tmp_path / "aside", workers=1)
    listed = set(page.locator("#plan-files li").all_text_contents())
    unsure = page.locator("main .card:has([data-fate=check]) .name").all_inner_texts()
    moves = [step for step in plan.steps if step.action == "move"]
    assert listed <= {step.path for step in moves}
    assert all(
        step.path in listed or os.path.basename(step.partner_of or step.path) in unsure for step in moves
    )
    if not unsure:
        assert page.inner_text("#total").endswith(f" and frees {byte_size(plan.freed)}")
    return {os.path.basename(path) for path in listed}, set(unsure)


def test_the_list_is_applys_plan(page, tmp_path):
    backup = {"backup.jpg", "backup.png", "backup.mov"}
    unreviewed = {"twin.jpg", "linked.jpg", "link.jpg", "half.jpg", "again.jpg"} | backup
    assert compare_with_apply(page, tmp_path) == (unreviewed, set())
    assert card(page, "again.jpg").locator(".fate").inner_text().startswith("Moves: mirror.jpg stays")

    for name in ("mirror", "again", "raw", "live", "tagged", "exif"):
        decide(page, f"{name}.jpg", "move")
    decide(page, "backup.png", "keep")
    confirmed = unreviewed - backup | {"mirror.jpg", "exif.jpg", "tagged.jpg", "tagged.xmp"}
    assert compare_with_apply(page, tmp_path) == (confirmed, set())
    assert (
        card(page, "raw.jpg").locator(".fate").inner_text()
        == "Stays: it has the partner raw.cr2 that the keeper lacks"
    )

    decide(page, "twin.jpg", "keeper")
    listed, unsure = compare_with_apply(page, tmp_path)
    assert not listed and "lake.jpg" in unsure
    assert "Not in the total" in card(page, "lake.jpg").inner_text()


def test_no_decisions_make_the_page_promise_wrongly(page, tmp_path):
    draw = random.Random(0)
    for _ in range(8):
        for _ in range(3):
            action = draw.choice(["move", "move", "keep", "not a copy"])
            page.locator(f'main [data-action="{action}"]').nth(draw.randrange(13)).dispatch_event("click")
        compare_with_apply(page, tmp_path)


def test_no_action_on_many_files_gives_up_what_one_holds(page):
    holds = {
        "live": "the partner live.mov",
        "tagged": "tagged.xmp",
        "exif": "camera details",
        "collage": "other content",
    }
    for name, words in holds.items():
        assert words in card(page, f"{name}.jpg").locator(".holds").inner_text()
    press(page, "Enter")
    assert set(decided(page)) == {
        f"{name}.jpg" for name in ("twin", "linked", "link", "half", "mirror", "again")
    }
    assert "exif.jpg" in page.inner_text("#notice")

    decide(page, "exif.jpg", "move")
    assert card(page, "exif.jpg").locator(".holds").inner_text() == "You give up camera details"
    decide(page, "mirror.jpg", "keeper")
    press(page, "Enter")
    assert "lake.jpg" in decided(page) and "exif.jpg" not in decided(page)
