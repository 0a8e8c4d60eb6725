import os
import site
import tempfile
from pathlib import Path

import pytest

from huesift.filesystem import cache_folder, data_folder


@pytest.fixture(scope="session")
def images():
    """The folder of real photos named by HUESIFT_TEST_IMAGES (see docs/internals/development.md)."""
    folder = os.environ.get("HUESIFT_TEST_IMAGES")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set HUESIFT_TEST_IMAGES to a folder of real photos")
    return Path(folder).resolve()


def move_home(home, patch):
    """Point the user's folders at `home` on every platform, for this process and those that it starts."""
    patch.setenv("PYTHONUSERBASE", site.getuserbase())  # packages installed with --user stay importable
    folders = {
        home: ["HOME", "USERPROFILE"],
        home / "cache": ["XDG_CACHE_HOME"],
        home / "config": ["XDG_CONFIG_HOME"],
        # On Windows platformdirs asks the system, unless it is given these overrides.
        home / "data": ["XDG_DATA_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA", "WIN_PD_OVERRIDE_APPDATA"],
    }
    for folder, names in folders.items():
        for name in names:
            patch.setenv(name, str(folder))
    for folder in (cache_folder(), data_folder()):
        if not folder.is_relative_to(home):
            pytest.exit(f"the tests would write to {folder}; upgrade platformdirs")


def pytest_configure(config):
    """A home for what runs outside any one test: imports, and fixtures of wider scope."""
    home, patch = (
        tempfile.TemporaryDirectory(prefix="home-", ignore_cleanup_errors=True),
        pytest.MonkeyPatch(),
    )
    config.add_cleanup(home.cleanup)
    config.add_cleanup(patch.undo)
    move_home(Path(home.name), patch)


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    """An empty home for each test, so that none sees another's cached indexes or dismissed pairs."""
    home = tmp_path_factory.mktemp("home")
    move_home(home, monkeypatch)
    return home


@pytest.fixture
def instant_flushes(monkeypatch):
    """Each flush is still a step that is seen and can fail. Only a real power cut would tell that it did nothing."""
    monkeypatch.setattr(os, "fsync", os.fstat)
