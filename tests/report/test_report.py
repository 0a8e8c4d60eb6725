"""The list of groups, in a real browser: what it shows, what the keys act on, and how decisions are kept."""

import dataclasses
import json
import os

import pytest
from click.testing import CliRunner
from PIL import ImageOps

from huesift import Index
from huesift.cli import main
from huesift.meta import Meta
from huesift.report import write_gallery, write_search_report
from huesift.results import Hit
from huesift.review.groups_file import group_record
from huesift.workers.pool import Workers
from tests.report.pages import card, decide, decided, download, press, widths, with_sizes, write
from tests.support.listed import copy, group, put, save

HOSTILE = os.fsdecode(b"<img src=x onerror=alert(1)><!--<script>$data &amp; \x1b\xe2\x80\xae caf\xe9.jpg")
CROP = ((0.1, 0.1), (0.8, 0.1), (0.8, 0.9), (0.1, 0.9))
MIRROR = ((1, 0), (0, 0), (0, 1), (1, 1))


@pytest.fixture
def swept(tmp_path, scenes, snapshot_of):
    """Two groups, and the snapshot of an index that holds their files."""
    photos = tmp_path / "photos"
    (photos / "<").mkdir(parents=True)
    lake, hill = scenes
    images = {
        "lake.jpg": lake,
        "twin.jpg": lake,
        "crop.jpg": lake.crop((40, 30, 320, 270)),
        "hill.jpg": hill,
        "small.jpg": hill.reduce(2),
        f"</script>{HOSTILE}": ImageOps.mirror(hill),
    }
    for name, image in images.items():
        image.save(photos / name)
    keep, twin, crop, other, small, mirror = (photos / name for name in images)
    cropped = copy(crop, "edited", edits=("crop",), outline=CROP, meta=Meta(caption="<b>a lake</b>"))
    groups = [
        group(keep, copy(twin, same_as=str(keep)), cropped),
        group(other, copy(small, "same", same_as=str(other)), copy(mirror, "edited", outline=MIRROR)),
    ]
    return list(map(with_sizes, groups)), snapshot_of(photos)


@pytest.fixture
def report(tmp_path, swept):
    return write(tmp_path / "report.html", *swept, swept=["/photos"])


def crowd(folder, original, count):
    """A group of files with equal bytes."""
    keeper, *copies = (
        put(folder / f"{folder.name}-{at}.jpg", original + folder.name.encode()) for at in range(count + 1)
    )
    return group(keeper, *copies)


def test_page_shows_groups_and_keeps_names_as_text(show, report, swept, tmp_path):
    page = show(report)
    assert page.inner_text("#summary") == "2 groups · 4 copies · 4 undecided"
    assert widths(page) == [400, 400, 280, 400, 200, 400]
    kinds = page.locator(".card .kind").all_inner_texts()
    assert kinds == ["keeper", "identical", "edited", "keeper", "same", "edited"]
    assert page.locator(".keeper .fate").first.inner_text() == "the first name"
    assert page.locator(".map .region").get_attribute("points") == "40,30 320,30 320,270 40,270"
    assert page.inner_text(".meta") == "caption <b>a lake</b>"
    assert page.locator(".name").last.inner_text() == (
        r"script><img src=x onerror=alert(1)><!--<script>$data &amp; \x1b\u202e caf\xe9.jpg"
    )
    assert download(page, tmp_path / "d.jsonl") == [group_record(one, ["/photos"]) for one in swept[0]]


def test_counts_and_keys_follow_the_filters(show, report):
    page = show(report)
    page.click("#kinds [data-kind=edited]")
    page.click("#kinds [data-kind=identical]")
    assert page.inner_text("#summary").startswith("1 of 2 groups · 1 copy ·")
    press(page, "Enter")  # the chip has not kept the key
    page.click("#kinds [data-kind=edited]")
    page.click("#kinds [data-kind=identical]")
    assert decided(page) == {"small.jpg": "move"}

    page.fill("#text", "A LAKE")
    assert page.locator("#kinds button:visible").all_inner_texts() == ["edited 1"]
    page.fill("#text", "nowhere")
    assert page.inner_text(".empty") == "Nothing matches these filters."
    page.fill("#text", "")

    page.click("#undecided")
    press(page, "Enter")
    assert page.locator("main h2").all_inner_texts() == ["Group 2"] and not card(page, "small.jpg").count()
    press(page, "Enter")
    assert page.inner_text("#summary").startswith("0 of 2 groups")


def test_keys_decide_only_what_is_seen(show, swept, tmp_path):
    (lake, _), snapshot = swept
    original = (tmp_path / "photos/lake.jpg").read_bytes()
    page = show(write(tmp_path / "r.html", [lake, crowd(tmp_path / "many", original, 30)], snapshot))
    page.focus("#order")
    page.select_option("#order", "space")
    assert (
        page.locator(".heading")
        .first.inner_text()
        .split("\n")[1]
        .startswith(f"30 copies, {30 * (len(original) + 4) / 1000:.1f} kB")
    )

    press(page, "Enter")
    assert 0 < len(decided(page)) < 20  # the rows on the screen
    press(page, "u")
    page.evaluate("scrollTo(0, 1e6)")
    press(page, "m")
    assert not decided(page) and "out of sight" in page.inner_text("#notice")
    card(page, "crop.jpg").locator(".name").focus()
    press(page, "l")
    assert decided(page) == {"crop.jpg": "keep"}

    for _ in range(2):  # the second changes nothing, so it is no step
        page.get_by_text("None of these 30 is a copy").click()
    assert [one["decision"] for one in download(page, tmp_path / "d.jsonl")[1]["copies"]] == [
        "not a copy"
    ] * 30
    page.reload()
    page.click("#undo")
    assert decided(page) == {"crop.jpg": "keep"}


def test_decisions_outlast_tabs_reloads_and_sweeps(show, report, swept, tmp_path):
    (lake, hill), snapshot = swept
    first, second = show(report), show(report)
    decide(first, "crop.jpg", "move")
    decide(second, "small.jpg", "not a copy")
    both = {"crop.jpg": "move", "small.jpg": "not a copy"}
    for page in (first, second):
        page.wait_for_function("() => document.querySelectorAll('[data-decision]').length == 2")
        assert decided(page) == both

    # A later sweep: one more photo, which has become a keeper, a renamed file, and another order.
    renamed = put(tmp_path / "photos/renamed.jpg", (tmp_path / "photos/small.jpg").read_bytes())
    new = put(tmp_path / "photos/new.jpg", (tmp_path / "photos/lake.jpg").read_bytes())
    later = [group(hill.keep, copy(renamed, "same")), group(new, lake.keep, *lake.copies)]
    page = show(write(tmp_path / "later.html", later, snapshot))
    assert decided(page) == {"crop.jpg": "move", "renamed.jpg": "not a copy"}

    decide(first, "twin.jpg", "keeper")
    decide(first, "crop.jpg", "keep")
    lines = download(first, tmp_path / "d.jsonl")
    (tmp_path / "indented.json").write_text(
        "\ufeff" + "\r\n".join(json.dumps(line, indent=1) for line in lines), "utf-8"
    )
    for name in ("d.jsonl", "indented.json"):
        first.evaluate("localStorage.clear()")
        first.reload()
        assert not decided(first)
        first.set_input_files("#file", tmp_path / name)
        first.get_by_text("Loaded 3 decisions.").wait_for()
        assert download(first, tmp_path / "again.jsonl") == lines
    first.set_input_files("#file", report)
    first.get_by_text("Nothing was loaded: report.html is not a groups file").wait_for()


def test_a_confirmation_does_not_pass_to_the_twin_that_was_to_stay(show, swept, tmp_path):
    (lake, _), snapshot = swept
    crop = lake.copies[1]
    twin = dataclasses.replace(
        crop, key=str(put(tmp_path / "crop2.jpg", (tmp_path / "photos/crop.jpg").read_bytes()))
    )
    decide(show(write(tmp_path / "r.html", [group(lake.keep, crop, twin)], snapshot)), "crop2.jpg", "move")
    assert not decided(show(write(tmp_path / "later.html", [group(lake.keep, crop)], snapshot)))


def test_decisions_from_the_first_release_load(show, report, swept, tmp_path):
    lake = swept[0][0]
    twin, crop = lake.copies
    facts = {"width": 400, "height": 300, "origin": "file", "reference": False}
    line = {
        "keep": twin.key,
        "copies": [
            {"path": lake.keep, "kind": "identical", "score": 1, "edits": [], "same_as": twin.key},
            {
                "path": crop.key,
                "kind": "edited",
                "score": 1,
                "edits": [],
                "same_as": None,
                "decision": "move",
            },
        ],
        "reason": "chosen by the reviewer",
        "files": {
            one.key: {"hash": one.hash, "size": one.size, **facts} for one in (lake.keeper, twin, crop)
        },
        "swept": [],
    }
    page = show(report)
    page.set_input_files("#file", save(tmp_path / "d.jsonl", line))
    page.get_by_text("Loaded 2 decisions.").wait_for()
    assert decided(page) == {"crop.jpg": "move"} and page.inner_text(".keeper .name") == "twin.jpg"


def test_fifty_thousand_groups_and_the_place_among_them(show, swept, tmp_path):
    (lake, hill), snapshot = swept

    def unread(member, number):
        return dataclasses.replace(
            member, key=f"{member.key}/{number}", hash=f"{number:032x}", origin="archive", meta=Meta()
        )

    many = [
        dataclasses.replace(
            lake, keeper=unread(lake.keeper, 2 * at), copies=(unread(lake.copies[0], 2 * at + 1),)
        )
        for at in range(49_999)
    ]
    many.append(
        dataclasses.replace(hill, copies=tuple(unread(hill.copies[0], 10**6 + at) for at in range(5000)))
    )
    page = show(write(tmp_path / "r.html", many, snapshot))
    assert page.inner_text("#summary").startswith("50,000 groups")
    page.fill("#page", "2000")
    press(page, "Enter " + "ArrowDown " * 12 + "x")
    assert page.locator("main h2").last.inner_text() == "Group 50,000" and page.locator("*").count() < 2500
    box = page.locator(".current").bounding_box()
    page.reload()
    assert page.locator(".current").bounding_box() == pytest.approx(box, abs=1)
    assert page.get_attribute(".current", "data-decision") == "not a copy"
    lines = download(page, tmp_path / "d.jsonl")
    assert len(lines) == 50_000 and lines[49_987]["copies"][0]["decision"] == "not a copy"


def test_phone(show, report):
    page = show(report, 360, 700)
    fits = "node => node.scrollWidth <= node.clientWidth && node.getBoundingClientRect().right <= innerWidth"
    assert page.locator("html").evaluate(fits)
    listed = card(page, "crop.jpg").locator(".well")
    width = listed.bounding_box()["width"]
    listed.click()
    assert page.locator("#panes .layer").bounding_box()["width"] > 1.5 * width and page.locator(
        "#zoom"
    ).evaluate(fits)
    page.click("#zoom [data-action=keep]")
    page.click("#zoom-close")
    assert decided(page) == {"crop.jpg": "keep"}
    page.click("#help-button")
    assert page.locator("#help").evaluate(fits) and "The same bytes" in page.inner_text("#help")
    page.click("#help button")
    page.click("#download")
    assert page.locator("#plan").evaluate(fits) and "huesift apply decisions.jsonl" in page.inner_text(
        "#plan"
    )


def test_folders_open_the_page_and_filter_by_pair(show, swept, tmp_path):
    original = (tmp_path / "photos/lake.jpg").read_bytes()
    paths = [put(tmp_path / name / f"{name}.jpg", original) for name in ("a", "b", "b2")]
    folder = {
        "folder": str(tmp_path / "b"),
        "files": 61,
        "bytes": 9000,
        "redundant_bytes": 3000,
        "can_delete": False,
    }
    folder |= {
        "also_in": [{"folder": str(tmp_path / "a"), "bytes": 3000}],
        "only_here": ["<i>"] * 60,
        "unchecked": [],
    }
    page = show(write(tmp_path / "r.html", [*swept[0], group(*paths)], swept[1], folders=[folder]))
    assert "3.0 kB of 9.0 kB is redundant" in page.inner_text(
        "#folders"
    ) and "60 files only here" in page.inner_text("#folders")
    page.locator("#folders .link").last.click()
    assert page.locator("main .name").all_inner_texts() == ["a.jpg", "b.jpg"]
    page.click("#folder-filter")
    assert page.locator(".group").count() == 3


def test_reference_from_a_second_index_and_a_lost_file(show, swept, scenes, snapshot_of, tmp_path):
    (lake, _), snapshot = swept
    scenes[1].reduce(4).save(tmp_path / "reference.png")
    groups = [group(lake.keep, copy(tmp_path / "reference.png", "edited", reference=True), lake.copies[1])]
    os.unlink(lake.copies[1].key)
    page = show(write(tmp_path / "r.html", groups, [snapshot, snapshot_of(tmp_path / "reference.png")]))
    assert widths(page) == [400, 100, 32]
    assert page.locator("[data-action=move]").first.is_disabled()
    assert show(write(tmp_path / "e.html", [], snapshot)).inner_text(".empty") == "No copies were found."


def test_search_report_and_gallery(show, swept, tmp_path):
    (lake, hill), snapshot = swept
    hits = [Hit(lake.keep, 1, 0), Hit(hill.keep, 0.5, 1)]
    results = [(lake.keep, hits), (hill.keep, hill.copies[:1]), ("gone.jpg", [])]
    write_search_report(tmp_path / "s.html", results, snapshot=snapshot, workers=Workers(1), offset=10)
    page = show(tmp_path / "s.html")
    press(page, "ArrowRight x Enter Space ArrowRight ArrowRight f Space")
    assert page.inner_text("#summary") == "3 queries · 3 results" and widths(page) == [
        400,
        400,
        400,
        400,
        200,
    ]
    assert page.locator("main .rank").all_inner_texts() == ["#11", "#12", "#11"]
    own = page.locator("main .card", has_text="the query's own file")
    assert own.locator("a").get_attribute("href") == (tmp_path / "photos/lake.jpg").as_uri()
    assert own.locator(".facts").inner_text() == f"400 × 300 · {lake.keeper.size / 1000:.1f} kB"  # noqa: RUF001
    assert not page.is_visible("#download") and not page.locator(".actions").count()

    write_gallery(
        tmp_path / "g.html",
        [("<blurred>", [(hill.keep, "soft"), ("gone", "")])],
        snapshot=snapshot,
        workers=Workers(1),
    )
    page = show(tmp_path / "g.html")
    assert (
        page.inner_text("main h2") == "<blurred>"
        and widths(page) == [400]
        and "soft" in page.inner_text(".card")
    )
    press(page, "Space + ArrowRight +")


def test_queries_by_colour_and_by_key(show, scenes, tmp_path):
    scenes[0].save(tmp_path / "lake.jpg")
    with Index.open(tmp_path / "index", create=True, quick=True, workers=1) as index:
        index.add(tmp_path / "lake.jpg")
        colours = index.descriptor(tmp_path / "lake.jpg").colours

    def search(*arguments):
        options = ["--index", str(tmp_path / "index"), "--report", str(tmp_path / "s.html"), "--workers", "1"]
        assert (
            CliRunner().invoke(main, ["search", *arguments, *options], catch_exceptions=False).exit_code == 0
        )
        return show(tmp_path / "s.html")

    band = search("--colour", "#ffcc00", "--colour", "blue").locator(".bands span").first
    assert band.evaluate("node => node.style.backgroundColor") == "rgb(255, 204, 0)"
    page = search("--key", str(tmp_path / "lake.jpg"))
    assert widths(page) == [400, 400] and next(iter(colours)) in page.inner_text(".swatches")
