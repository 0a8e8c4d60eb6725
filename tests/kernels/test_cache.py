"""The kernel cache, tried on a copy of the package that holds one tiny kernel."""

import errno
import importlib
import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import huesift_kernels
from huesift_kernels import cache

KERNEL = """
from huesift_kernels.jit import kernel
from .steps import (
    shift,
)

@kernel()
def shifted(value: int) -> int:
    return shift(value)
"""
STEPS = """
from huesift_kernels.jit import routine
from huesift_kernels.nested import amounts

@routine
def shift(value):
    return value + amounts.AMOUNT
"""


def install(site, amount=1):
    package = site / "huesift_kernels"
    (package / "nested").mkdir(parents=True, exist_ok=True)
    for name in ("__init__.py", "jit.py", "cache.py", "numba_internals.py"):
        shutil.copy(Path(huesift_kernels.__path__[0], name), package)
    files = {"__init__": "", "tiny": KERNEL, "steps": STEPS, "amounts": f"AMOUNT = {amount}"}
    for name, text in files.items():
        (package / "nested" / f"{name}.py").write_text(text)
    return site


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "huesift"


@pytest.fixture
def run(folder, caplog):
    """Import a copy afresh and call its kernel. Gives the result, and whether it had to be compiled."""

    def run(site, meanwhile=lambda: None):
        with pytest.MonkeyPatch.context() as patch, caplog.at_level(logging.INFO, "huesift.compile"):
            patch.syspath_prepend(site)
            patch.setattr(sys, "dont_write_bytecode", True)
            for name in [name for name in sys.modules if name.startswith("huesift_kernels")]:
                patch.delitem(sys.modules, name)
            try:
                tiny = importlib.import_module("huesift_kernels.nested.tiny")
                meanwhile()
                caplog.clear()
                return tiny.shifted(10), "compiling shifted" in caplog.messages
            finally:
                for name in [name for name in sys.modules if name.startswith("huesift_kernels")]:
                    del sys.modules[name]

    return run


def test_installs_at_other_paths_share_a_kernel(run, tmp_path):
    assert run(install(tmp_path / "a")) == (11, True)
    assert run(install(tmp_path / "b")) == (11, False)


def test_an_edit_two_imports_away_is_noticed_and_both_versions_are_kept(run, tmp_path):
    assert run(install(tmp_path / "a", 1)) == (11, True)
    assert run(install(tmp_path / "a", 2)) == (12, True)
    assert run(install(tmp_path / "a", 1)) == (11, False)


def test_an_edit_to_an_unrelated_module_costs_no_compile(run, tmp_path):
    run(install(tmp_path))
    (tmp_path / "huesift_kernels/other.py").write_text("X = 1")
    assert run(tmp_path) == (11, False)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-100],
        lambda data: data[:999] + bytes([~data[999] & 255]) + data[1000:],
    ],
    ids=["emptied", "cut", "flipped"],
)
def test_a_damaged_file_heals(run, tmp_path, folder, damage):
    run(install(tmp_path))
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [run(tmp_path), run(tmp_path)] == [(11, True), (11, False)]


def test_a_file_under_another_kernels_name_is_refused(folder):
    cache.save("a.kernel", b"code")
    shutil.copy(folder / "a.kernel", folder / "b.kernel")
    assert (cache.load("a.kernel"), cache.load("b.kernel")) == (b"code", None)


def test_a_full_disk_costs_only_a_compile(run, tmp_path, folder):
    def write_half(path, data):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    run(install(tmp_path, 1))
    install(tmp_path, 2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_half)
        assert run(tmp_path) == (12, True)
    assert len(list(folder.iterdir())) == 1
    assert run(tmp_path) == (12, True)


def test_a_user_with_no_home_and_no_writable_folder_only_misses(folder, monkeypatch):
    def no_home(*args, **options):
        raise RuntimeError("could not determine the home directory")

    folder.parent.write_text("a file where the folder should be")
    monkeypatch.setattr("platformdirs.user_cache_path", no_home)
    cache.save("a.kernel", b"code")
    assert cache.load("a.kernel") is None


def test_an_upgrade_under_a_running_process_mixes_nothing_up(run, tmp_path):
    assert run(install(tmp_path, 1), meanwhile=lambda: install(tmp_path, 2)) == (11, True)
    assert run(tmp_path) == (12, True)


def test_racing_processes_each_run_their_own_code(run, tmp_path, folder):
    sites = [install(tmp_path / str(number), amount) for number, amount in enumerate([1, 1, 2])]
    command = [sys.executable, "-c", "from huesift_kernels.nested.tiny import shifted; exit(shifted(10))"]
    racers = [subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(site)}) for site in sites]
    assert [racer.wait() for racer in racers] == [11, 11, 12]
    assert [run(site) for site in sites] == [(11, False), (11, False), (12, False)]


def test_the_least_recently_used_files_are_dropped(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_ENTRIES", 2)
    for second, name in enumerate(["a.kernel", "b.kernel"]):
        cache.save(name, b"code")
        os.utime(folder / name, (second, second))
    cache.load("a.kernel")
    cache.save("c.kernel", b"code")
    assert sorted(os.listdir(folder)) == ["a.kernel", "c.kernel"]
