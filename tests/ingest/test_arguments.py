"""Sources, labels and keys in the forms that programs hand them over."""

import io
from pathlib import Path

import pytest
from PIL import Image

import huesift
from tests.support.indexed import jpeg, pack, write


@pytest.fixture
def index(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "photos", {"a.jpg": jpeg(1), "b.jpg": jpeg(2)})
    with huesift.Index.open("index", create=True) as index:
        yield index


def test_relative_paths_take_labels_and_are_found(index):
    index.add(
        "photos", labels={"photos/a.jpg": "cat", Path("photos/b.jpg"): None}, exclude=None, progress=None
    )
    assert Path("photos/a.jpg") in index and "photos/a.jpg" not in index
    assert index.classify("photos/a.jpg", k=1).label == "cat"


def test_add_if_new_leaves_a_keys_label(index):
    index.add([("key", jpeg(1))], labels={"key": "cat"})
    assert index.add_if_new("key", jpeg(2))
    assert index.classify(jpeg(2)).label == "cat"


def test_what_an_iterable_gave_before_it_failed_is_stored(index):
    def uploads():
        yield from ((str(seed), jpeg(seed)) for seed in range(5))
        raise ConnectionError

    with pytest.raises(ConnectionError):
        index.add(uploads())
    assert len(index) == 5


@pytest.mark.parametrize("name", ["set.zip", "set.tar", "set.tar.gz"])
def test_the_key_of_a_member_is_a_source_and_a_query(index, tmp_path, name):
    pack(tmp_path / name, {"a.jpg": jpeg(1), "b.jpg": jpeg(2)})
    key = f"{tmp_path / name}::b.jpg"
    summary = index.add([key, f"{name}::none.jpg"])
    assert index.keys(summary.ids) == [key]
    assert [skipped.reason for skipped in summary.skipped] == ["no such member"]
    assert [(copy.key, copy.kind) for copy in index.copies_of(key)] == [(key, "identical")]


def test_a_descriptor_finds_its_file_from_another_folder(index, monkeypatch):
    descriptor = index.describe("photos/a.jpg")
    monkeypatch.chdir("photos")
    assert Path(descriptor.source).read_bytes() == jpeg(1)


def closed_image():
    with Image.open(io.BytesIO(jpeg(1))) as image:
        image.close()
    return image


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda index: index.add("photos", labels=["cat"]), "give a dict"),
        (lambda index: index.add("a\0b"), "holds a NUL"),
        (lambda index: index.search("a\0b"), "cannot read"),
        (lambda index: index.search(closed_image()), "open it again"),
        (lambda index: index.search_many(io.BytesIO(jpeg(1))), "give a list"),
        (lambda index: huesift.Index.open("index", loader={}), "give a function"),
        (lambda index: huesift.Index.open("index", classes=9), "give a file"),
    ],
)
def test_mistakes_say_what_to_give(index, call, words):
    with pytest.raises(huesift.InputError, match=words):
        call(index)
