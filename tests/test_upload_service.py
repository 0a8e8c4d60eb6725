"""The example service, under gunicorn with preloaded, forked workers, on loopback."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from PIL import ImageOps

import huesift
from tests.support.pictures_in_memory import jpeg, picture

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="gunicorn needs fork")

LIMIT = 200_000


class Service:
    def __init__(self, folder):
        self.folder = folder
        options = ["--preload", "-w", "3", "-k", "uvicorn_worker.UvicornWorker", "--no-control-socket"]
        # Requests queue on the bound socket until the workers are up.
        with socket.create_server(("127.0.0.1", 0)) as listener:
            options += ["--bind", f"fd://{listener.fileno()}"]
            self.process = subprocess.Popen(
                [sys.executable, "-m", "gunicorn", "examples.upload_service:app", *options],
                cwd=Path(__file__).parent.parent,
                env={**os.environ, "UPLOAD_FOLDER": str(folder), "UPLOAD_MAX_BYTES": str(LIMIT)},
                pass_fds=[listener.fileno()],
                start_new_session=True,
            )
            self.client = httpx.Client(
                base_url=f"http://127.0.0.1:{listener.getsockname()[1]}",
                headers={"Connection": "close"},  # so that requests spread over the workers
                timeout=240,
                trust_env=False,
            )

    def post(self, content):
        return self.client.post("/images", content=content)

    def post_together(self, contents):
        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(self.post, contents))

    def kill(self):
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def close(self):
        self.kill()
        self.client.close()

    def keys(self):
        with huesift.Index.open(self.folder / "index") as index:
            assert index.check() == []
            return set(index.keys())

    def files(self):
        return set(os.listdir(self.folder / "images"))


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with contextlib.closing(Service(tmp_path_factory.mktemp("uploads"))) as service:
        assert service.client.get("/images").json() == {"count": 0}
        yield service


def test_copies_are_rejected_with_the_original_named(service):
    image = picture(1)
    key = service.post(jpeg(image)).json()["key"]
    for kind, copy in {
        "identical": jpeg(image),
        "same": jpeg(image, 70),
        "edited": jpeg(ImageOps.mirror(image)),
    }.items():
        response = service.post(copy)
        assert response.status_code == 409
        assert [(each["key"], each["kind"]) for each in response.json()["copies"]] == [(key, kind)]
    assert service.files() == service.keys()


def test_bad_uploads_are_refused_and_leave_nothing(service):
    before = service.files()
    for content in (b"", b"not a picture", jpeg(picture(2))[:2000]):
        response = service.post(content)
        assert response.status_code == 422 and response.json()["detail"]
    assert service.post(bytes(LIMIT + 1)).status_code == 413
    assert service.post(iter([bytes(LIMIT), b"x"])).status_code == 413  # with no declared length
    assert service.files() == before


def test_concurrent_uploads_all_arrive(service):
    before, contents = service.keys(), [jpeg(picture(seed)) for seed in range(100, 140)]
    responses = service.post_together(contents)
    assert [response.status_code for response in responses] == [201] * 40
    keys = [response.json()["key"] for response in responses]
    assert service.keys() == service.files() == before | set(keys)
    assert [(service.folder / "images" / key).read_bytes() for key in keys] == contents
    assert service.client.get("/images").json() == {"count": len(before) + 40}


@pytest.mark.parametrize("seed", range(200, 204))
def test_simultaneous_uploads_of_one_picture_add_it_once(service, seed):
    before = service.keys()
    responses = service.post_together([jpeg(picture(seed), quality) for quality in (95, 85, 75) * 2])
    assert sorted(response.status_code for response in responses) == [201] + [409] * 5
    assert len(service.keys() - before) == 1 and service.files() == service.keys()


def test_sellers_search_and_deletion(service):
    def post(seed, seller, category):
        return service.client.post(
            "/images", content=jpeg(picture(seed)), params={"seller": seller, "category": category}
        )

    first, again, bag = (
        post(*each).json()["key"] for each in [(300, 7, "shoes"), (300, 7, "shoes"), (301, 9, "bags")]
    )
    assert post(300, 9, "shoes").status_code == 409
    for query in ({"like": first}, {"colour": "dark red"}):
        hits = service.client.get("/search", params={**query, "category": "bags"}).json()
        assert [(hit["key"], hit["seller"]) for hit in hits] == [(bag, 9)]
    assert service.client.get("/search", params={"colour": "redd"}).status_code == 422
    assert service.client.delete("/sellers/7").json() == {"erased": 2}
    assert service.client.delete(f"/images/{bag}").json() == {"erased": 1}
    assert service.client.delete(f"/images/{bag}").status_code == 404
    assert service.keys() == service.files() and not service.keys() & {first, again, bag}
    assert post(300, 9, "shoes").status_code == 201


def test_a_kill_loses_no_acknowledged_upload(tmp_path):
    acknowledged = set()

    def upload(seed):
        with contextlib.suppress(httpx.TransportError):
            acknowledged.add(service.post(jpeg(picture(seed))).json()["key"])

    with contextlib.closing(Service(tmp_path)) as service, ThreadPoolExecutor(6) as pool:
        uploads = [pool.submit(upload, seed) for seed in range(60)]
        uploads[15].result()
        service.kill()
        for each in uploads:
            each.result()
    assert acknowledged and acknowledged <= service.keys() <= service.files()
