"""What all commands share: help, exit statuses, output formats and progress."""

import csv
import io
import json
import logging
import os
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

from huesift.cli import clearing, main, output
from huesift.cli.options import expand_sources
from huesift.cli.output import byte_size, emit, progress_bars, report_summary
from huesift.errors import InputError
from huesift.ingest.adding import Skipped, Summary
from tests.support.listed import put, record, save

HUESIFT = [sys.executable, "-m", "huesift"]
NAMES = ["=1+1", " @SUM(A1)", "-2", "a;=1", "bell\a\x1b[2J\x9b\u202e\n", "caf\udce9", "写真"]


def test_help_loads_nothing_heavy():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *HUESIFT[1:], "--help"], capture_output=True, text=True
    )
    assert result.returncode == 0 and "dedup" in result.stdout
    assert not [name for name in ("numpy", "numba", "PIL", "tqdm") if name in result.stderr]


@pytest.mark.parametrize("name", main.list_commands(click.Context(main)))
def test_every_command_has_help_with_examples(name):
    result = CliRunner().invoke(main, [name, "--help"], catch_exceptions=False)
    assert result.exit_code == 0 and f"  huesift {name}" in result.stdout


def test_version_and_completion():
    assert CliRunner().invoke(main, ["--version"]).stdout.startswith("huesift 0.")
    asked = {"_HUESIFT_COMPLETE": "bash_complete", "COMP_WORDS": "huesift apply --mo", "COMP_CWORD": "2"}
    assert CliRunner().invoke(main, env=asked).stdout == "plain,--move-to\n"


def run_as_undo(monkeypatch, body):
    monkeypatch.setattr(clearing.undo, "callback", lambda **_: body())
    return CliRunner().invoke(main, ["undo", "x"], catch_exceptions=False)


@pytest.mark.parametrize(
    ("error", "status", "line"),
    [
        (InputError("bad\n\x1bname"), 1, r"huesift: error: bad\n\x1bname"),
        (FileNotFoundError(2, "No such file", "a.jpg"), 1, "huesift: error: a.jpg: No such file"),
        (KeyboardInterrupt(), 130, "huesift: interrupted"),
        (EOFError("Ran out of input"), 1, "huesift: error: a file or stream ended early: Ran out of input"),
    ],
    ids=["huesift", "system", "ctrl-c", "eof"],
)
def test_failures_are_one_line(monkeypatch, error, status, line):
    def fail():
        raise error

    result = run_as_undo(monkeypatch, fail)
    assert (result.exit_code, result.stderr) == (status, line + "\n")


def test_wrong_usage():
    result = CliRunner().invoke(main, ["undo", "x", "extra\x1b]0;title\a"])
    assert result.exit_code == 2 and r"extra\x1b]0;title\x07" in result.stderr


def test_compiling_is_announced_once(monkeypatch):
    result = run_as_undo(
        monkeypatch, lambda: [logging.getLogger("huesift.compile").info(name) for name in "ab"]
    )
    assert result.stderr.count("compiling") == 1


@pytest.fixture
def dry_run(tmp_path):
    groups = save(tmp_path / "g.jsonl", record(put(tmp_path / "a.jpg"), put(tmp_path / "b.jpg")))
    return [*HUESIFT, "apply", groups, "--move-to", tmp_path / "aside"]


def test_closed_pipe_is_quiet(dry_run):
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run(dry_run, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_full_disk_is_an_error(dry_run):
    with open("/dev/full", "w") as full:
        result = subprocess.run(dry_run, stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1 and result.stderr.count("\n") == 1 and "No space" in result.stderr


def printed(capsys, output_format):
    records = ({"path": name, "score": -0.5} for name in NAMES)
    emit(records, output_format, columns=["path", "score"], rows=lambda record: [list(record.values())])
    text = capsys.readouterr().out
    assert text.replace("\n", "").isprintable()
    return text


def test_jsonl_keeps_names_exactly(capsys):
    assert [json.loads(line)["path"] for line in printed(capsys, "jsonl").splitlines()] == NAMES


def test_csv_has_no_formulas(capsys):
    text = printed(capsys, "csv")
    rows = list(csv.reader(io.StringIO(text)))
    assert rows[:4] == [["path", "score"], ["'=1+1", "-0.5"], ["' @SUM(A1)", "-0.5"], ["'-2", "-0.5"]]
    assert '"a;=1"' in text and rows[6][0] == r"caf\xe9"


def test_table_is_aligned(capsys):
    lines = printed(capsys, "table").splitlines()
    assert {line.index("-0.500") for line in lines[1:-1]} == {lines[0].index("score")}
    assert lines[-1].index("-0.500") == lines[0].index("score") - 2  # two wide characters


@pytest.mark.parametrize(
    ("data", "names"),
    [
        (b"\xef\xbb\xbfa b.jpg\r\n\r\ncaf\xe9.jpg", ["a b.jpg", "caf\udce9.jpg"]),
        (b"two\nlines.jpg\0b.jpg\0", ["two\nlines.jpg", "b.jpg"]),
    ],
)
def test_sources_on_standard_input(monkeypatch, data, names):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert expand_sources(["first", "-"]) == ["first", *names]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_a_list_in_utf16_is_refused_and_names_no_root(monkeypatch, encoding):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("/photos/a.jpg\n".encode(encoding))))
    with pytest.raises(InputError, match="UTF-16"):
        expand_sources(["-"])


@pytest.mark.parametrize("terminal", [False, True])
def test_bars_only_on_a_terminal(monkeypatch, capsys, terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr(output, "_BAR_DELAY", 0)
    with progress_bars() as progress:
        progress("reading", 1, 10)
    text = capsys.readouterr().err
    assert ("reading" in text and "/10 " in text) if terminal else not text


def test_summary_names_skipped_files(capsys):
    report_summary(Summary(added=1200, unchanged=3, skipped=(Skipped("/a\x1b.jpg", "cut short"),)))
    assert (
        capsys.readouterr().err
        == "skipped /a\\x1b.jpg: cut short\n1,200 images read, 3 unchanged, 1 skipped\n"
    )
    assert [byte_size(size) for size in (812, 999_990, 4_200_000)] == ["812 B", "1.0 MB", "4.2 MB"]
