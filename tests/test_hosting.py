"""An `Index` inside someone else's program: threads, forks, plain scripts and read-only disks."""

import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import huesift
import huesift_kernels
from huesift_kernels import cache
from tests.support.forking import exit_code, forked, needs_fork
from tests.support.pictures_in_memory import jpeg, picture

IMAGES = {f"image-{seed}": jpeg(picture(seed)) for seed in range(64)}
FIRST = dict(list(IMAGES.items())[:16])
LATER = list(IMAGES)[16:]


@pytest.fixture
def index(tmp_path):
    with huesift.Index.open(tmp_path / "index", create=True, loader=IMAGES.get, workers=2) as index:
        index.add(FIRST.items())
        yield index


def use(index, key):
    """Add, find, remove and add again."""
    image = IMAGES[key]
    index.add([(key, image)])
    assert index.search(image, k=1)[0].key == key
    assert index.keys(index.prefilter(image, hue_min=1e-4, hue_max=1e-4)) == [key]
    assert [copy.key for copy in index.copies_of(jpeg(picture(int(key[6:])), 70))] == [key]
    assert index.remove([key]) == 1
    assert index.add_if_new(key, image)
    assert [hits[0].key for hits in index.search_many(list(FIRST.values())[:3], 1)] == list(FIRST)[:3]


def run(script, folder, *, prefix=(), env=None):
    (folder / "script.py").write_text(script)
    command = [*prefix, sys.executable, "-W", "error", "script.py"]
    result = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=300)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_many_threads_share_an_index(index):
    def work(number):
        use(index, LATER[number])
        if number % 8 == 0:
            index.compact()
            assert index.duplicates() == []

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(len(LATER))))
    assert sorted(index.keys()) == sorted(IMAGES) and index.check() == []


@needs_fork
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_children_forked_from_a_busy_parent_use_its_index(index):
    huesift.warmup()
    use(index, LATER[0])
    stop = threading.Event()

    def keep_busy():
        while not stop.is_set():
            use(index, LATER[0])

    def child(key):
        threading.Timer(60, os._exit, [2]).start()  # an inherited lock would hang it
        use(index, key)

    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(keep_busy)
        try:
            codes = [exit_code(forked(child, key)) for key in LATER[1:9]]
        finally:
            stop.set()
        busy.result()
    assert codes == [0] * 8
    assert sorted(index.keys()) == sorted([*FIRST, *LATER[:9]])


UNGUARDED = """
import logging, multiprocessing, os, signal, sys, warnings
import numba, numpy, PIL.Image, PIL.ImageFile

def settings():
    return (
        PIL.Image.MAX_IMAGE_PIXELS, PIL.ImageFile.LOAD_TRUNCATED_IMAGES, numpy.geterr(), dict(os.environ),
        os.getcwd(), multiprocessing.get_start_method(allow_none=True), signal.getsignal(signal.SIGINT),
        logging.root.level, list(logging.root.handlers), numpy.random.get_state()[1].tolist(),
        sys.getswitchinterval(),
    )

sockets = []
sys.addaudithook(lambda event, _: event.startswith(("socket.connect", "socket.get")) and sockets.append(event))
print("started", flush=True)
before = settings()
import huesift
from huesift.workers.pool import Workers

class Eager(Workers):
    def map(self, function, tasks, *, heavy, **options):
        return super().map(function, tasks, heavy=True, **options)  # processes, however small the job

workers = Eager(2)
with huesift.Index.open("index", create=True, workers=workers) as index:
    index.add(["photos"])
    print(len(index), len(index.duplicates()), len(index.search("photos/image-1.jpg", k=3)))
workers.close()
assert settings() == before, [(old, new) for old, new in zip(before, settings()) if old != new]
assert not sockets, sockets
"""


def test_a_script_without_a_main_guard_runs_once_and_keeps_its_settings(tmp_path):
    (tmp_path / "photos").mkdir()
    for key, image in {**FIRST, "copy": jpeg(picture(0), 70)}.items():
        (tmp_path / "photos" / f"{key}.jpg").write_bytes(image)
    assert run(UNGUARDED, tmp_path) == "started\n17 1 3\n"


@pytest.fixture
def lock_down():
    """Gives a function that makes folders read-only, and returns the command prefix under which that binds."""
    if sys.platform == "win32" or (os.geteuid() == 0 and not shutil.which("setpriv")):
        pytest.skip("file permissions do not bind this user")
    paths = []

    def lock(*folders):
        paths.extend(path for folder in folders for path in [folder, *folder.rglob("*")])
        for path in paths:
            path.chmod(0o555)
        return ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []

    yield lock
    for path in paths:
        path.chmod(0o755)


READ_ONLY_INDEX = """
import huesift

with huesift.Index.open("index", create=True) as index:
    print(len(index), index.search("query.jpg", k=1)[0].key, index.copies_of("query.jpg")[0].kind)
    print(len(index.duplicates()), index.check())
    for change in (lambda: index.add(["query.jpg"]), lambda: index.remove(["image-1"]), index.compact):
        try:
            change()
        except huesift.StoreError as error:
            print("cannot write the index" in str(error))
"""


def test_a_read_only_index_can_be_searched_and_swept(index, tmp_path, lock_down):
    for quality in (90, 70):  # a pair whose verdict a sweep would like to remember
        (tmp_path / f"{quality}.jpg").write_bytes(jpeg(picture(99), quality))
        index.add([tmp_path / f"{quality}.jpg"])
    (tmp_path / "query.jpg").write_bytes(IMAGES["image-3"])
    output = run(READ_ONLY_INDEX, tmp_path, prefix=lock_down(index.path))
    assert output == "18 image-3 identical\n1 []\nTrue\nTrue\nTrue\n"


READ_ONLY_INSTALL = """
import logging, os, sys, huesift, huesift_kernels

logging.getLogger("huesift.compile").addHandler(logging.StreamHandler(sys.stdout))
logging.getLogger("huesift.compile").setLevel(logging.INFO)
print([os.access(package.__path__[0], os.W_OK) for package in (huesift, huesift_kernels)])
with huesift.Index.open("new", create=True) as index:
    index.add(["query.jpg"])
    print(len(index.prefilter("query.jpg")))
"""


def test_a_read_only_install_with_no_writable_cache_works(index, tmp_path, lock_down):
    site = tmp_path / "site"
    for package in (huesift, huesift_kernels):
        source = Path(package.__path__[0])
        shutil.copytree(source, site / source.name, ignore=shutil.ignore_patterns("__pycache__"))
    # One kernel has to be compiled, and cannot be saved. The rest, which take a minute, are there to be read.
    for folder in filter(Path.is_dir, cache._folders()):
        shutil.copytree(
            folder, site / "huesift", ignore=shutil.ignore_patterns("prefilter-*"), dirs_exist_ok=True
        )
    (tmp_path / "query.jpg").write_bytes(IMAGES["image-3"])
    env = os.environ | dict.fromkeys(["PYTHONPATH", "HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(site))
    output = run(READ_ONLY_INSTALL, tmp_path, prefix=lock_down(site), env=env)
    writable, *compiled, found = output.splitlines()
    assert (writable, found) == ("[False, False]", "1") and "compiling prefilter" in compiled
