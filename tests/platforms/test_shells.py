"""The command line under cmd and PowerShell, which are simulated on other systems."""

import os
import subprocess
import sys

import pytest

from huesift.cli import shells
from tests.support.indexed import Indexed, jpeg, write

AS_ON_WINDOWS = """
import sys
from huesift.cli import main, shells
shells.IS_WINDOWS = True
for stream in (sys.stdout, sys.stderr):
    stream.reconfigure(encoding="cp1252")
main()
"""


def test_only_names_of_files_are_expanded(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, dict.fromkeys(["a.gif", "b.gif", "[1]/c.gif", "1/d.gif"], b"")))
    kept = ["--exclude", "*.gif", "--exclude=*.gif", "[1]", "s3://b/$HOME", "none*"]
    found = ["a.gif", "b.gif", os.path.join("[1]", "c.gif"), os.path.expanduser("~")]
    assert list(shells.expanded([*kept, "*.gif", os.path.join("[1]", "*"), "~"])) == kept + found


def test_a_pattern_excludes_at_any_depth_and_pipes_carry_utf8(tmp_path):
    files = {
        "a.gif": jpeg(1),
        "b.gif": jpeg(2),
        "sub/c.gif": jpeg(3),
        "sub/d.jpg": jpeg(4),
        "sub/写真.jpg": b"",
    }
    root = write(tmp_path / "p", files)
    command = [sys.executable, "-c", AS_ON_WINDOWS, "index", "*", "--exclude", "*.gif", "--index", "../index"]
    result = subprocess.run(command, cwd=root, capture_output=True, encoding="utf-8")
    assert "写真.jpg" in result.stderr and Indexed(tmp_path / "index").names(root) == ["sub/d.jpg"]


@pytest.mark.parametrize(
    ("path", "printed"),
    [
        (r"D:\copies", r"D:\copies"),
        (r"C:\Ann's copies & more", '"C:\\Ann\'s copies & more"'),
        (r"C:\$(calc)", "DIR, where DIR is the folder named above"),
        (r"C:\%PATH%", "DIR, where DIR is the folder named above"),
    ],
)
def test_a_printed_command_suits_cmd_and_powershell(monkeypatch, path, printed):
    monkeypatch.setattr(shells, "IS_WINDOWS", True)
    assert shells.command_on("huesift undo", path) == f"huesift undo {printed}"
