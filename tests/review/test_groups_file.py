"""Groups files as editors save them, and plain lists."""

import json
import os

import pytest

from huesift.errors import InputError
from huesift.review.groups_file import read_groups, swept_folders
from huesift.review.lists import write_list
from tests.support.listed import put, record, save


@pytest.fixture
def records(tmp_path):
    files = [put(tmp_path / name) for name in ("a.jpg", "café\u2028.jpg", "c.jpg")]
    return [record(*files, decisions=["move"]), record(*files[1:])]


def lines(records, **options):
    return "\n".join(json.dumps(line, **options) for line in records)


@pytest.mark.parametrize(
    "write",
    [
        lambda records: lines(records, ensure_ascii=False).encode(),
        lambda records: lines(records).replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        lambda records: lines(records).encode("utf-16"),
        lambda records: lines(records, indent=2, sort_keys=True).encode(),
        lambda records: json.dumps(records).encode(),
        lambda records: lines(records).replace('"move"', '" Move"').encode(),
        lambda records: b"".join(lines([line]).encode("utf-8-sig") for line in records),
    ],
    ids=["unescaped", "notepad", "powershell", "jq", "array", "capital", "joined files"],
)
def test_saved_forms_read_alike(tmp_path, records, write):
    groups = read_groups(put(tmp_path / "variant", write(records)))
    assert groups == read_groups(save(tmp_path / "plain", *records))
    assert [entry.decision for entry in groups[0].copies] == ["move", None]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"keep": "/a", "copies": [],}', "line 2, column .*not JSON"),
        ("keep,path,kind", "line 2.*--format jsonl"),
        ('{"query": "/a", "hits": []}', "line 2: expected"),
        ('{"keep": 3, "copies": []}', "line 2.* is 3"),
        ('{"keep": "/a", "keep": "/b", "copies": []}', "line 2: 'keep' is given twice"),
        ('{"keep": "/a", "copies": ["/b"]}', "line 2: a copy is '/b'"),
        ('{"keep": "/a", "copies": [{"path": "/b", "decision": "delete"}]}', "'delete'; use one of 'move'"),
        ('{"keep": "/a", "copies": [{"path": "/b", "Decision": "keep"}]}', 'spell it "decision"'),
        ('{"keep": "/a", "copies": [{"path": "/b", "decison": "keep"}]}', 'spell it "decision"'),
        ('{"keep": "/a", "copies": [], "files": {"/a": {"hash": 5}}}', "hash of /a is 5"),
        ("[" * 100_000, "line 2"),
    ],
    ids=range(11),
)
def test_faults_name_the_line(tmp_path, records, line, message):
    with pytest.raises(InputError, match=message):
        read_groups(put(tmp_path / "g.jsonl", f"{lines(records[:1])}\n{line}\n".encode()))


def test_swept_folders(tmp_path):
    assert swept_folders([str(tmp_path), "s3://bucket/photos"]) == [str(tmp_path)]
    assert swept_folders([f"{tmp_path}/{n}/a.jpg" for n in range(20)]) == [str(tmp_path)]


def test_lists_keep_every_byte_or_refuse(tmp_path, capfdbinary):
    odd = "/café.jpg".encode("utf-8" if os.name == "nt" else "latin-1")  # Windows has no other bytes
    keys = ["/a b.jpg", os.fsdecode(odd)]
    write_list("-", keys, False)
    assert capfdbinary.readouterr().out == b"/a b.jpg\n%s\n" % odd
    write_list(tmp_path / "list", [*keys, "/two\nlines.jpg"], True)
    with pytest.raises(InputError, match="--null"):
        write_list(tmp_path / "list", [*keys, "/two\nlines.jpg"], False)
    assert (tmp_path / "list").read_bytes() == b"/a b.jpg\0%s\0/two\nlines.jpg\0" % odd
