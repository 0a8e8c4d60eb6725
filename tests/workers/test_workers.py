"""Worker processes: crashes, hangs, interrupts and the callers they must not disturb."""

import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from huesift.errors import InputError
from huesift.ingest import adding
from huesift.ingest.reading import read_chunk
from huesift.workers import processes
from huesift.workers.pool import Crashed, Failed, Workers, deadline
from tests.support.forking import needs_fork
from tests.support.indexed import Indexed, counts, jpeg, jpegs, pack, python, write
from tests.support.platforms import WINDOWS

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.fixture
def isolated():
    with contextlib.closing(Workers(2, isolate=True)) as workers:
        yield workers


def obey(order):
    deadline()
    if order == "crash":
        os.kill(os.getpid(), signal.SIGSEGV)
    if order == "hang":
        time.sleep(100)
    if order == "raise":
        raise InputError("no")
    if isinstance(order, os.PathLike) and not order.exists():
        order.touch()
        os._exit(9)
    return order


def pid(_):
    time.sleep(0.02)
    return os.getpid()


def has_ended(process):
    for _ in range(200):
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.05)
                continue
        return True
    return False


def test_a_death_costs_only_its_task(isolated, tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "HANG_SECONDS", 1)
    tasks = [1, "crash", 2, "hang", tmp_path / "dies once", *range(20)]
    results = list(isolated.map(obey, tasks, heavy=False))
    assert [r.task if isinstance(r, Crashed) else r for r in results] == tasks
    crash, hang = (r.reason for r in results if isinstance(r, Crashed))
    assert ("crashed" if WINDOWS else "Segmentation") in crash and "hung" in hang


def test_processes_are_reused_and_replaced_and_closed(isolated):
    first = set(isolated.map(pid, range(8), heavy=False))
    with pytest.raises(InputError, match="no"):
        list(isolated.map(obey, ["raise"], heavy=False))
    assert set(isolated.map(pid, range(8), heavy=False)) == first and len(first - {os.getpid()}) == 2
    for victim in map(psutil.Process, first):
        victim.kill()
        assert has_ended(victim)
    second = set(isolated.map(pid, range(8), heavy=False))
    isolated.close()
    assert not first & second and not any(map(psutil.pid_exists, second))


def test_tasks_are_drawn_lazily_and_end_when_abandoned(isolated):
    tasks = iter([1, *["hang"] * 100])
    results = isolated.map(obey, tasks, heavy=False)
    assert next(results) == 1 and len(list(tasks)) > 90
    results.close()
    assert list(isolated.map(obey, [2, 3], heavy=False)) == [2, 3]


def _in_daemon(pipe):
    pipe.send(set(Workers(2).map(pid, range(4), heavy=True)))


def test_small_jobs_and_daemons_use_threads():
    assert set(Workers(2).map(pid, range(4), heavy=False)) == {os.getpid()}
    near, far = multiprocessing.Pipe()
    daemon = multiprocessing.get_context("spawn" if WINDOWS else "fork").Process(
        target=_in_daemon, args=(far,), daemon=True
    )
    daemon.start()
    assert near.poll(30) and near.recv() == {daemon.pid}


@needs_fork
def test_a_script_without_a_main_guard_that_forks(tmp_path):
    (tmp_path / "script.py").write_text(
        "import os, sys\n"
        "from huesift.workers.pool import Workers\n"
        "print('top', flush=True)\n"
        "workers = Workers(2)\n"
        "def run(): print(*workers.map(os.getenv, ['OPENBLAS_NUM_THREADS'] * 2, heavy=True), flush=True)\n"
        "run()\n"
        "if not os.fork(): run(); sys.exit()\n"
        "os.wait(); run()\n"
    )
    command = [sys.executable, "-W", "ignore::DeprecationWarning", tmp_path / "script.py"]
    (tmp_path / "temp").mkdir()
    env = os.environ | {"OPENBLAS_NUM_THREADS": "2", "TMPDIR": str(tmp_path / "temp")}
    result = subprocess.run(command, capture_output=True, text=True, timeout=100, env=env)
    assert (result.stdout, result.stderr, result.returncode) == ("top\n" + "1 1\n" * 3, "", 0)
    assert not os.listdir(tmp_path / "temp")


def obey_or_divide(item):
    return obey(item) if isinstance(item, str) else 6 // item


def test_an_item_that_crashes_or_raises_fails_alone(isolated):
    results = list(isolated.map_items(obey_or_divide, iter([1, "crash", 2, 0, 3]), heavy=False))
    assert results[::2] == [6, 3, 2] and all(isinstance(result, Failed) for result in results[1::2])
    assert "crashed" in results[1].reason and "ZeroDivisionError" in results[3].reason


@pytest.mark.parametrize("isolate", [False, True])
def test_heavy_items_are_not_drawn_far_ahead(isolate):
    drawn = []
    items = (drawn.append(number) or number for number in range(20))
    with contextlib.closing(Workers(2, isolate=isolate)) as workers:
        for number in workers.map_items(abs, items, heavy=False, weigh=lambda _: 200 << 20):
            assert len(drawn) <= number + 2
    assert number == 19


def read_or_crash(job, chunk):
    if any(entry.key.endswith("crash.jpg") for entry in chunk.listed(job.rules)):
        obey("crash")
    return read_chunk(job, chunk)


def test_a_crashing_decoder_costs_one_file(isolated, tmp_path, monkeypatch):
    root = write(tmp_path / "p", jpegs(10) | {"crash.jpg": jpeg(99)})
    for n in range(4):
        pack(root / f"{n}.tar.gz", jpegs(2) | ({} if n else {"crash.jpg": jpeg(99)}))
    index = Indexed(tmp_path / "index", isolated)
    with monkeypatch.context() as patch:
        patch.setattr(adding, "read_chunk", read_or_crash)
        summary = index.add(root)
    assert [one.key for one in summary.skipped] == [
        str(root / name) for name in ("0.tar.gz::crash.jpg", "crash.jpg")
    ]
    assert len(index.keys()) == 18
    assert not index.add(root).skipped and len(index.keys()) == 20


#: The command line, with a commit after each small chunk, and a decoder that stalls on one picture.
STALLING = """
import signal, sys, time
from huesift.cli import main
from huesift.ingest import chunks, reading, writing
chunks._LOCAL_COSTS, writing.COMMIT_SECONDS = (500, 500), 0
decode = reading.decode
def stall(data, **options):
    picture = decode(data, **options)
    if picture.width == 17:
        print("stalled", flush=True)
        time.sleep(100)
    return picture
reading.decode = stall
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs inherit it as ignored
main(sys.argv[1:])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the workers inherit the stalling decoder by a fork")
@pytest.mark.parametrize("interrupt", [True, False], ids=["Ctrl-C", "kill"])
def test_a_stopped_run_leaves_no_worker_and_carries_on(tmp_path, interrupt):
    root = write(tmp_path / "p", jpegs(60))
    last = write(tmp_path / "q", {"last.jpg": jpeg(99, (17, 17))})
    index = Indexed(tmp_path / "index")
    command = [
        sys.executable,
        "-c",
        STALLING,
        "index",
        root,
        last,
        "--index",
        index.store.path,
        "--workers",
        "2",
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes) as run:
        try:
            assert run.stdout.readline() == "stalled\n"
            children = psutil.Process(run.pid).children()
            if interrupt:
                os.killpg(run.pid, signal.SIGINT)
                assert run.wait(10) == 130 and "Traceback" not in run.stderr.read()
        finally:
            run.kill()
    assert len(children) == 2 and all(map(has_ended, children))
    kept = len(index.keys())
    assert kept > 0 and counts(index.add([root, last])) == {"unchanged": kept, "added": 61 - kept}


def test_a_big_library_job_moves_to_processes(tmp_path):
    code = (
        "import sys, psutil; from tests.support.indexed import Indexed, jpegs; from huesift.ingest import chunks\n"
        "chunks._HEAVY_FILES = chunks._LEAST_HEAVY_FILES = 100; chunks._LOCAL_COSTS = 1000, 1000\n"
        "index = Indexed(sys.argv[1])\n"
        "for count in (50, 200):\n"
        "    print(index.add(jpegs(count)).added, bool(psutil.Process().children()))\n"
    )
    result = python(code, tmp_path / "index", cwd=Path(__file__).parents[2])
    assert (result.stdout, result.stderr) == ("50 False\n200 True\n", "")
