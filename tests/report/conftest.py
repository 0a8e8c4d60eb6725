"""One browser for all the tests of the report, and sweeps of small folders whose verdicts are given."""

import contextlib
import shutil

import pytest

from huesift.demo import draw_scene
from huesift.ingest.adding import add
from huesift.opening import open_store
from huesift.workers.pool import Workers

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="package")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("no chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=OFFLINE)


@pytest.fixture
def show(browser):
    """Opens a file in a new tab, and fails the test on any script error, alert or request for something else."""
    context, faults = browser.new_context(offline=True), []

    def show(path, width=1280, height=900):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": height})
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
        page.goto(path.as_uri())
        assert not faults
        return page

    yield show
    context.close()
    assert not faults


@pytest.fixture(scope="package")
def scenes():
    return [draw_scene(seed).reduce(2) for seed in range(2)]


@pytest.fixture
def snapshot_of(tmp_path_factory):
    """Indexes some sources."""
    with contextlib.ExitStack() as stack:

        def snapshot_of(*sources):
            store = open_store(tmp_path_factory.mktemp("index"), create=True)
            add(stack.enter_context(contextlib.closing(store)), list(sources), workers=Workers(1))
            return store.snapshot()

        yield snapshot_of
