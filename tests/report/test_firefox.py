"""One review from start to end in the system's Firefox. Playwright cannot drive that, so this speaks WebDriver BiDi."""

import base64
import io
import itertools
import json
import shutil
import subprocess
import time

import numpy as np
import pytest
from PIL import Image, ImageOps

from huesift.review import plan_moves
from tests.report.pages import marked, with_sizes, write
from tests.support.listed import copy, group, put

OFFLINE = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
}
ENTER, ESCAPE, RIGHT = "\ue007", "\ue00c", "\ue014"


def wait_until(condition):
    for _ in range(400):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("it never happened")


class Tab:
    def __init__(self, call, path):
        self._call, self._context = call, call("browsingContext.create", type="tab")["context"]
        self.call("browsingContext.navigate", url=path.as_uri(), wait="complete")

    def call(self, method, **params):
        return self._call(method, context=self._context, **params)

    def value(self, expression):
        source = f"(async () => JSON.stringify(await ({expression}) ?? null))()"
        answer = self._call(
            "script.evaluate", expression=source, target={"context": self._context}, awaitPromise=True
        )
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])

    def texts(self, selector):
        return self.value(f"[...document.querySelectorAll({selector!r})].map(node => node.textContent)")

    def wait_for(self, selector):
        wait_until(lambda: self.texts(selector))

    def press(self, keys):
        self.call("browsingContext.activate")
        strokes = [{"type": stroke, "value": key} for key in keys for stroke in ("keyDown", "keyUp")]
        self.call("input.performActions", actions=[{"type": "key", "id": "keys", "actions": strokes}])

    def shot(self):
        self.value("Promise.all([...document.images].map(image => image.decode()))")
        return Image.open(
            io.BytesIO(base64.b64decode(self.call("browsingContext.captureScreenshot")["data"]))
        )


@pytest.fixture
def firefox(tmp_path):
    """Gives a function that sends one command. Downloads go to `tmp_path`."""
    client = pytest.importorskip("websockets.sync.client")
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        pytest.skip("no firefox on PATH")
    settings = OFFLINE | {"browser.download.dir": str(tmp_path)}
    lines = "".join(
        f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in settings.items()
    )
    profile = put(tmp_path / "profile/user.js", lines.encode()).parent
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(line.split()[-1] for line in process.stderr if "WebDriver BiDi listening" in line)
            with client.connect(f"{address}/session", proxy=None, max_size=None) as socket:
                numbers = itertools.count()

                def call(method, **params):
                    socket.send(json.dumps({"id": next(numbers), "method": method, "params": params}))
                    answer = json.loads(socket.recv(60))
                    assert answer["type"] == "success", answer
                    return answer["result"]

                call("session.new", capabilities={})
                yield call
        finally:
            process.terminate()


def test_a_review(firefox, scenes, snapshot_of, tmp_path):
    photos, lake = tmp_path / "photos", scenes[0].resize((2000, 1500))
    photos.mkdir()
    lake.save(keep := photos / "lake.jpg")
    ImageOps.mirror(marked(lake, (900, 700, 948, 748))).save(edit := photos / "marked.jpg", quality=90)
    live = put(photos / "live.jpg", keep.read_bytes())
    put(photos / "live.mov", b"video")
    groups = [with_sizes(group(keep, copy(edit, "edited", outline=((1, 0), (0, 0), (0, 1), (1, 1))), live))]
    report = write(tmp_path / "r.html", groups, snapshot_of(photos))
    other, tab = Tab(firefox, report), Tab(firefox, report)

    tab.press(" nff")
    shot = np.asarray(tab.shot().convert("L"))
    x, y = tab.value(
        "(({x, y, width, height}) => [x + width / 2, y + height / 2].map(Math.round))(panes.getBoundingClientRect())"
    )
    assert (
        tab.texts("#panes .label") == ["Copy"] and shot[y, x - 15 : x + 15].std() > 50
    )  # the mark's stripes

    tab.press(ESCAPE + ENTER)
    assert tab.texts("[data-decision] .name") == ["marked.jpg"] and "live.mov" in tab.texts("main .holds")[0]
    other.wait_for("[data-decision=move]")
    other.press(RIGHT * 2 + "l")
    tab.wait_for("[data-decision=keep]")

    tab.call("browsingContext.reload", wait="complete")
    tab.press("d")
    tab.wait_for("#plan[open]")
    tab.call("browsingContext.setViewport", viewport={"width": 360, "height": 700})
    assert tab.value(
        "[document.documentElement, byId('plan')].every(node => node.scrollWidth <= node.clientWidth)"
    )
    tab.press(ESCAPE + "u")
    assert tab.texts("[data-decision] .name") == ["live.jpg"]

    wait_until(lambda: any(path.stat().st_size for path in tmp_path.glob("decisions.jsonl")))
    (element,) = tab.call("browsingContext.locateNodes", locator={"type": "css", "value": "#file"})["nodes"]
    tab.call(
        "input.setFiles", element={"sharedId": element["sharedId"]}, files=[str(tmp_path / "decisions.jsonl")]
    )
    tab.wait_for("[data-decision=move]")
    plan = plan_moves(tmp_path / "decisions.jsonl", tmp_path / "aside", workers=1)
    assert (
        tab.texts("#plan-files li")
        == [step.path for step in plan.steps if step.action == "move"]
        == [str(edit)]
    )
