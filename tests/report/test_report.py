"""The HTML report, in a real browser."""

import contextlib
import dataclasses
import json
import os
import shutil

import pytest
from PIL import ImageOps

from huesift.demo import draw_scene
from huesift.ingest.adding import add
from huesift.opening import open_store
from huesift.report.writing import write_dedup_report, write_search_report
from huesift.results import Hit
from huesift.review import Step, apply_plan, plan_moves
from huesift.review.groups_file import group_record
from huesift.workers.pool import Workers
from tests.support.listed import copy, group

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
HOSTILE = os.fsdecode(b"<img src=x onerror=alert(1)><!--<script>$data &amp; \x1b\xe2\x80\xae caf\xe9.jpg")
CROP = ((0.1, 0.1), (0.8, 0.1), (0.8, 0.9), (0.1, 0.9))


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("no chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=OFFLINE)


@pytest.fixture
def show(browser):
    """Opens a file, and fails the test on any script error, alert or request for something else."""
    context = browser.new_context(viewport={"width": 1280, "height": 900}, offline=True)
    page, faults = context.new_page(), []
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
    yield lambda path: (page.goto(path.as_uri()), page)[1]
    context.close()
    assert not faults


@pytest.fixture(scope="module")
def scenes():
    return [draw_scene(seed).reduce(2) for seed in range(2)]


@pytest.fixture
def swept(tmp_path, scenes):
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
    groups = [
        group(keep, copy(twin, same_as=str(keep)), copy(crop, "edited", edits=("crop",), outline=CROP)),
        group(other, copy(small, "same", same_as=str(other)), copy(mirror, "edited", edits=("mirror",))),
    ]
    with contextlib.closing(open_store(tmp_path / "index", create=True)) as store:
        add(store, [photos], workers=Workers(1))
        yield groups, store.snapshot()


@pytest.fixture
def report(tmp_path, swept):
    write_dedup_report(
        tmp_path / "report.html", swept[0], snapshot=swept[1], workers=Workers(1), swept=["/photos"]
    )
    return tmp_path / "report.html"


def download(page, path):
    with page.expect_download() as started:
        page.click("#download")
    started.value.save_as(path)
    return [json.loads(line) for line in path.read_text("ascii").splitlines()]


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def widths(page):
    script = "images => Promise.all(images.map(image => image.decode().then(() => image.naturalWidth)))"
    return page.locator(".well > img").evaluate_all(script)


def test_page_shows_groups_and_keeps_names_as_text(show, report):
    page = show(report)
    assert page.inner_text("#summary").startswith("2 groups · 4 copies · up to ")
    assert widths(page) == [400, 400, 280, 400, 200, 400]
    assert page.locator(".card .kind").all_inner_texts() == [
        "keeper",
        "identical",
        "edited",
        "keeper",
        "same",
        "edited",
    ]
    assert page.locator(".keeper .fate").first.inner_text() == "the first name"
    assert page.locator("polygon").get_attribute("points") == "40,30 320,30 320,270 40,270"
    assert page.locator(".name").last.inner_text() == (
        r"script><img src=x onerror=alert(1)><!--<script>$data &amp; \x1b\u202e caf\xe9.jpg"
    )


def test_untouched_download_is_the_sweep(show, report, swept, tmp_path):
    assert download(show(report), tmp_path / "d.jsonl") == [group_record(g, ["/photos"]) for g in swept[0]]


def test_filters(show, report):
    page = show(report)
    page.click("#kinds [data-kind=edited]")
    assert page.locator(".card").count() == 4
    page.click("#kinds [data-kind=identical]")
    assert page.locator("h2:visible").all_inner_texts() == ["Group 2"]
    press(page, "Enter")  # confirms what is shown, and nothing that is hidden
    page.click("#kinds [data-kind=edited]")
    assert page.locator("[data-decision=move] .name").all_inner_texts() == ["small.jpg"]
    page.fill("#text", "LAKE")
    assert page.locator("h2:visible").all_inner_texts() == ["Group 1"]
    page.fill("#text", "nowhere")
    assert page.inner_text(".empty") == "Nothing matches these filters."


def test_keyboard_decisions_survive_a_reload_and_reach_apply(show, report, swept, tmp_path):
    page = show(report)
    press(page, "ArrowRight k ArrowRight ArrowRight x ArrowDown l ArrowRight m u")
    page.reload()
    first, second = download(page, tmp_path / "d.jsonl")
    (lake, hill), (twin, crop) = swept[0], swept[0][0].copies
    assert first["keep"] == twin.key
    assert [(c["path"], c["kind"], c.get("decision")) for c in first["copies"]] == [
        (lake.keep, "identical", None),
        (crop.key, "edited", "not a copy"),
    ]
    assert [entry.get("decision") for entry in second["copies"]] == ["keep", None]

    plan = plan_moves(tmp_path / "d.jsonl", tmp_path / "aside")
    assert [step.path for step in apply_plan(plan) if step.action == "moved"] == [lake.keep]
    assert plan.dismissed == {tuple(sorted([crop.hash, twin.hash]))}
    assert plan.steps[-1].path == hill.copies[-1].key


def test_mouse_and_larger_view(show, report):
    page = show(report)
    crop = page.locator("main .card", has_text="crop.jpg")
    crop.locator(".well").click()
    assert page.locator("#zoom .name").all_inner_texts() == ["lake.jpg", "crop.jpg"]
    page.click("#zoom [data-action=move]")
    press(page, "Space")
    assert crop.get_attribute("data-decision") == "move"
    crop.locator("[data-action=keeper]").click()
    assert page.locator(".group").first.locator(".kind").all_inner_texts() == ["keeper", "edited", "edited"]


def test_reference_from_a_second_index_and_a_lost_file(show, swept, scenes, tmp_path):
    (lake, _), snapshot = swept
    scenes[1].reduce(4).save(tmp_path / "reference.png")
    groups = [group(lake.keep, copy(tmp_path / "reference.png", "edited", reference=True), lake.copies[1])]
    os.unlink(lake.copies[1].key)
    with contextlib.closing(open_store(tmp_path / "second", create=True)) as store:
        add(store, [tmp_path / "reference.png"], workers=Workers(1))
        write_dedup_report(
            tmp_path / "r.html", groups, snapshot=[snapshot, store.snapshot()], workers=Workers(1)
        )
    page = show(tmp_path / "r.html")
    assert widths(page) == [400, 100, 32]
    assert page.locator("[data-action=move]").first.is_disabled()


def test_fifty_thousand_groups(show, swept, tmp_path):
    (lake, hill), snapshot = swept
    crowd = dataclasses.replace(hill, copies=hill.copies[:1] * 5000)
    many = [dataclasses.replace(lake, copies=lake.copies[:1])] * 49_999 + [crowd]
    write_dedup_report(tmp_path / "r.html", many, snapshot=snapshot, workers=Workers(1))
    page = show(tmp_path / "r.html")
    assert page.inner_text("#summary").startswith("50,000 groups")
    page.fill("#page", "2000")
    press(page, "Enter ArrowRight x")
    assert page.locator("h2:visible").last.inner_text() == "Group 50,000"
    assert page.locator("*").count() < 2500
    lines = download(page, tmp_path / "d.jsonl")
    assert len(lines) == 50_000 and lines[49_975]["copies"][0]["decision"] == "not a copy"


def test_search_report_and_empty_report(show, swept, tmp_path):
    (lake, hill), snapshot = swept
    results = [(lake.keep, [Hit(hill.keep, 0.5, 1)]), (hill.keep, hill.copies[:1]), ("gone.jpg", [])]
    write_search_report(tmp_path / "s.html", results, snapshot=snapshot, workers=Workers(1))
    page = show(tmp_path / "s.html")
    press(page, "ArrowRight x Enter")
    assert page.inner_text("#summary") == "3 queries · 2 results" and widths(page) == [400, 400, 400, 200]
    assert not page.is_visible("#download") and not page.locator(".actions").count()

    write_dedup_report(tmp_path / "e.html", [], snapshot=snapshot, workers=Workers(1))
    assert show(tmp_path / "e.html").inner_text(".empty") == "No copies were found."


def test_cards_give_the_planners_answer(tmp_path, show, swept):
    groups, snapshot = swept
    twin = groups[0].copies[0].key
    steps = [Step(path=twin, action="stay", reason="it has <b>GPS</b> that the keeper lacks", holds=("GPS",))]
    write_dedup_report(tmp_path / "r.html", groups[:1], snapshot=snapshot, workers=Workers(1), steps=steps)
    page = show(tmp_path / "r.html")
    assert page.inner_text('.card[data-at="1"] .fate') == "Stays: it has <b>GPS</b> that the keeper lacks"
    assert "up to 0 B" in page.inner_text("#summary")
