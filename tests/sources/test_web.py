"""HTTP servers on loopback, well behaved and not."""

import contextlib
import http.server
import re
import threading
from collections import Counter

import fsspec
import pytest

from huesift.errors import InputError
from huesift.opening import refs
from huesift.sources import containers, remote, zips
from huesift.sources.content import read_ref
from tests.support.indexed import Indexed, counts, jpeg, jpegs, pack


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        site.asked[self.command] += 1
        site.last_headers = self.headers
        data, headers = site.files.get(self.path), dict(site.headers)
        status = site.refuse(self.command) or (404 if data is None else 200)
        if status != 200:
            data = b""
        elif site.ranges and (found := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))):
            start, end = int(found[1]), min(int(found[2]) + 1, len(data))
            headers["Content-Range"] = f"bytes {start}-{end - 1}/{len(data)}"
            status, data = 206, data[start:end]
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(data)}).items():
            self.send_header(name, value)
        with contextlib.suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(data if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *args):
        pass


class Site(http.server.ThreadingHTTPServer):
    request_queue_size = 64


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setattr(remote, "RETRY_PAUSES", (0, 0, 0))
    with Site(("127.0.0.1", 0), Handler) as site:
        site.url = f"http://127.0.0.1:{site.server_port}"
        site.files, site.asked, site.ranges, site.refuse = (
            {"/a.jpg": jpeg(1)},
            Counter(),
            True,
            lambda _: None,
        )
        site.headers = {"Last-Modified": "Tue, 02 Jan 2024 03:04:05 GMT"}
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        yield site
        site.shutdown()


@pytest.fixture
def index(tmp_path):
    return Indexed(tmp_path / "index")


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tar.gz"])
def test_archives_are_read_whether_or_not_the_server_honours_range(
    index, site, tmp_path, monkeypatch, name, ranges
):
    monkeypatch.setattr(containers, "_REMOTE_BUFFER", 3000)
    monkeypatch.setattr(zips, "_SLACK", 1 << 20)  # so a whole body is no longer than what was asked for
    site.ranges = ranges
    for version, files in enumerate([jpegs(6), jpegs(6, 10)]):
        site.headers["ETag"] = f'"{version}"'
        site.files[f"/{name}"] = pack(tmp_path / name, files).read_bytes()
        summary = index.add(f"{site.url}/{name}")
        assert (summary.added, summary.skipped) == (6, ())
        snapshot = index.store.snapshot()
        assert sorted(map(read_ref, refs(snapshot, snapshot.slots()))) == sorted(files.values())


@pytest.mark.parametrize(
    ("status", "reason", "gets"),
    [(403, "403 Forbidden", 1), (503, "503 Service Unavailable", 4), (404, "no such object", 1)],
)
def test_a_refusal_is_reported_as_what_it_is(index, site, status, reason, gets):
    site.refuse = lambda _: status
    with pytest.raises(InputError, match=reason):
        index.add(f"{site.url}/a.jpg")
    assert site.asked["GET"] == gets
    site.refuse = {"GET": status}.get
    (skipped,) = index.add(f"{site.url}/a.jpg").skipped
    assert reason in skipped.reason


def test_a_busy_server_is_asked_again(index, site):
    statuses = [503, 503, None, 503, 429, None]
    site.refuse = lambda _: statuses.pop(0)
    assert counts(index.add(f"{site.url}/a.jpg")) == {"added": 1}


def test_a_server_that_refuses_head(index, site):
    site.refuse = {"HEAD": 403}.get
    assert counts(index.add(f"{site.url}/a.jpg")) == {"added": 1}


def test_last_modified_alone_tells_a_change(index, site):
    url = f"{site.url}/a.jpg"
    index.add(url)
    assert counts(index.add(url)) == {"unchanged": 1} and site.asked["GET"] == 1
    site.headers["Last-Modified"] = "Wed, 03 Jan 2024 03:04:05 GMT"
    index.add(url)
    assert site.asked["GET"] == 2


@pytest.mark.parametrize(
    ("path", "kind"), [("/p/", "text/html; charset=utf-8"), ("/p", "text/html"), ("/", "application/xml")]
)
def test_a_folder_is_an_error_that_says_what_to_give(index, site, path, kind):
    site.files[path], site.headers["Content-Type"] = b'<a href="a.jpg">a</a>', kind
    with pytest.raises(InputError, match="give the URL of each picture"):
        index.add(site.url + path)
    assert counts(index.add(f"{site.url}/a.jpg")) == {"added": 1}  # whatever type it is served as


def test_the_headers_in_fsspecs_settings_are_sent(index, site, monkeypatch):
    monkeypatch.setitem(fsspec.config.conf, "http", {"headers": {"Authorization": "dummy"}})
    index.add(f"{site.url}/a.jpg")
    assert site.last_headers["Authorization"] == "dummy" and "Range" in site.last_headers


def test_sixteen_requests_to_s3_are_in_flight_together(index, site, monkeypatch):
    keys = {"key": "dummy", "secret": "dummy", "endpoint_url": site.url}
    monkeypatch.setitem(fsspec.config.conf, "s3", keys | {"client_kwargs": {"region_name": "us-east-1"}})
    site.files = {f"/bucket/{name}": data for name, data in jpegs(16).items()}
    together = threading.Barrier(16, timeout=20)
    site.refuse = lambda method: method == "HEAD" and together.wait() < 0
    assert counts(index.add([f"s3:/{path}" for path in site.files])) == {"added": 16}
