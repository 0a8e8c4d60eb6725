"""`add_if_new` when images cannot be loaded, and while others write."""

import errno
import itertools
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageDraw

import huesift
from bench.lookalikes import encode, member, resave, scene
from huesift.copies.lookup import Lookup
from huesift.copies.reading import IndexView
from huesift.images import read_one
from huesift.sources import content
from huesift.workers.pool import Workers
from tests.support.forking import exit_code, forked, needs_fork

PHOTO = scene(0, (160, 120))
ORIGINAL, CROP = encode(PHOTO), encode(PHOTO.crop((20, 10, 150, 110)))
UNRELATED = encode(scene(5, (160, 120)))


def saved(quality):
    return encode(PHOTO, "JPEG", quality=quality)


@pytest.fixture
def opened(tmp_path):
    """Opens one index with a loader."""
    indexes = []

    def open_index(loader=None):
        indexes.append(huesift.Index.open(tmp_path / "index", create=True, loader=loader, workers=1))
        return indexes[-1]

    yield open_index
    for index in indexes:
        index.close()


def raising(error):
    def loader(key):
        raise error

    return loader


FAULTY = {
    "none": None,
    "timeout": raising(TimeoutError("the bucket is down")),
    "key error": raising(KeyError("first")),
    "not found": raising(FileNotFoundError("first")),
    "bug": raising(RuntimeError()),
    "error page": lambda key: b"<html>503</html>",
    "empty": lambda key: b"",
    "cut short": lambda key: ORIGINAL[:900],
    "false": lambda key: False,
    "words": lambda key: "not found",
    "placeholder": lambda key: UNRELATED,
}


@pytest.mark.parametrize("loader", FAULTY.values(), ids=FAULTY)
def test_a_match_that_cannot_be_checked_raises_and_adds_nothing(opened, loader):
    index = opened(loader)
    assert index.add_if_new("first", ORIGINAL)
    with pytest.raises(
        huesift.UnverifiedError, match=r"'second' was not added.*'first'.*a loader that"
    ) as caught:
        index.add_if_new("second", saved(90))
    assert pickle.loads(pickle.dumps(caught.value)).key == "first"
    assert index.keys() == ["first"]
    assert [copy.kind for copy in index.copies_of(saved(90))] == ["unverified"]
    assert not index.add_if_new("twin", ORIGINAL)
    assert index.add_if_new("other", UNRELATED)


def test_only_a_match_that_could_be_at_the_level_raises(opened):
    index = opened()
    index.add([("first", ORIGINAL)])
    with pytest.raises(huesift.UnverifiedError):
        index.add_if_new("second", saved(90), level="same")
    assert index.add_if_new("crop", CROP, level="same")
    assert index.add_if_new("second", saved(90), level="identical")


def test_descriptors_have_no_pixels_to_check(opened):
    index = opened({"first": ORIGINAL}.get)
    index.add([("first", ORIGINAL)])
    with pytest.raises(huesift.UnverifiedError, match="Pass the image itself"):
        index.add_if_new("second", index.describe(CROP))
    with pytest.raises(huesift.UnverifiedError, match="returned a descriptor"):
        opened(lambda key: index.describe(ORIGINAL)).add_if_new("second", CROP)


@pytest.mark.parametrize("stored", [PHOTO, np.asarray(PHOTO), saved(95), PHOTO.resize((120, 90))], ids=type)
def test_a_loader_may_give_the_picture_in_another_form(opened, stored):
    index = opened(lambda key: stored)
    index.add([("first", ORIGINAL)])
    assert not index.add_if_new("second", CROP)


@pytest.mark.parametrize("as_path", [False, True])
def test_an_image_that_is_gone_keeps_nothing_out(opened, tmp_path, as_path):
    index = opened(lambda key: tmp_path / key if as_path else None)
    index.add([("first", ORIGINAL)])
    admission = index.add_if_new("second", CROP)
    assert admission.added and [copy.kind for copy in admission.copies] == ["unverified"]


def test_twins_that_are_gone_or_unreadable_do_not_hide_one_that_is_there(opened):
    index = opened(lambda key: {"9": ORIGINAL, "broken": b""}.get(key))
    index.add([("broken", saved(80)), *((str(number), ORIGINAL) for number in range(10))])
    assert not index.add_if_new("second", CROP)


def test_one_unreadable_member_of_a_crowd_raises(opened):
    pages = {str(seed): member("invoice", seed) for seed in range(8)}
    index = opened(lambda key: b"" if key == "6" else pages[key])
    index.add(pages.items())
    with pytest.raises(huesift.UnverifiedError, match="'6'"):
        index.add_if_new("upload", resave(pages["6"], np.random.default_rng(0)))


def test_a_crowd_of_any_size_is_read_whole(opened):
    def ticket(number, *options):
        image = Image.new("L", (128, 96), 255)
        draw = ImageDraw.Draw(image)
        draw.rectangle((0, 0, 127, 20), 60)
        draw.ellipse((70, 30, 115, 65), 120)
        draw.text((20, 75), f"No. {number:04}", 0)
        return encode(image, *options)

    tickets, loaded = {str(number): ticket(number, "BMP") for number in range(2100)}, set()
    index = opened(lambda key: loaded.add(key) or tickets[key])
    index.add(tickets.items())
    admission = index.add_if_new("upload", ticket(1777, "PNG"))
    assert (admission.added, admission.copies[0].key, loaded) == (False, "1777", set(tickets))


def test_a_file_that_cannot_be_read_just_now_is_not_gone(opened, tmp_path, monkeypatch):
    (folder := tmp_path / "disk").mkdir()
    (folder / "first.png").write_bytes(ORIGINAL)
    index = opened()
    index.add(folder)
    with monkeypatch.context() as patch:
        patch.setattr(content, "read_start", lambda *_: raising(OSError(errno.EIO, "Input/output error"))(""))
        with pytest.raises(huesift.UnverifiedError, match=r"first\.png.*Input/output error"):
            index.add_if_new("upload", CROP)
    folder.rename(tmp_path / "unmounted")
    with pytest.raises(huesift.UnverifiedError, match="Try again when it can be read"):
        index.add_if_new("upload", CROP)
    (tmp_path / "unmounted").rename(folder)
    (folder / "first.png").write_bytes(UNRELATED)
    assert index.add_if_new("upload", CROP)


def in_another_thread(function, *args):
    """It would time out if the calling thread held the writer's lock."""
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(function, *args).result(20)
    finally:
        pool.shutdown(wait=False)


def test_only_rows_that_arrive_meanwhile_are_loaded_again_and_never_under_the_lock(opened):
    pages, loads = {str(seed): member("invoice", seed) for seed in range(3)}, []
    upload = member("invoice", 50)
    arrivals = {
        "0": ("late", member("invoice", 51)),
        "late": ("copy", resave(upload, np.random.default_rng(0))),
    }

    def loader(key):
        loads.append(key)
        key_and_image = arrivals.get(key, (f"unrelated {key}", UNRELATED))
        pages.update([key_and_image])
        in_another_thread(index.add, [key_and_image])
        return pages[key]

    index = opened(loader)
    index.add(pages.items())
    admission = index.add_if_new("upload", upload)
    assert (admission.added, [copy.key for copy in admission.copies]) == (False, ["copy"])
    assert sorted(loads) == ["0", "1", "2", "copy", "late"]


@pytest.mark.parametrize("rival", [False, True])
def test_an_endless_stream_of_lookalikes_neither_starves_an_upload_nor_hides_a_rival(opened, rival):
    pages, seeds, upload = {"0": member("invoice", 0)}, itertools.count(1), member("invoice", 50)

    def loader(key):
        seed = next(seeds)
        assert seed < 20
        pages[str(seed)] = member("invoice", seed)
        index.add([(str(seed), pages[str(seed)])])
        if rival and seed == 4:
            pages["rival"] = upload
            assert opened(pages.get).add_if_new("rival", upload)
        return pages[key]

    index = opened(loader)
    index.add(pages.items())
    assert index.add_if_new("upload", upload).added != rival


def test_of_simultaneous_copies_in_threads_exactly_one_gets_in(opened):
    files = {str(quality): saved(quality) for quality in range(80, 88)}
    index, barrier = opened(files.get), threading.Barrier(len(files))

    def upload(key):
        barrier.wait()
        return index.add_if_new(key, files[key]).added

    with ThreadPoolExecutor(len(files)) as pool:
        assert sum(pool.map(upload, files)) == len(index) == 1


@needs_fork
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_of_simultaneous_copies_in_processes_exactly_one_gets_in(opened):
    huesift.warmup()
    files = {str(quality): saved(quality) for quality in range(80, 84)}
    index = opened(files.get)
    children = [forked(index.add_if_new, key, data) for key, data in files.items()]
    assert ([exit_code(child) for child in children], len(index)) == ([0] * 4, 1)


def test_a_lookup_among_some_rows_loads_and_returns_no_others(opened):
    files, loads = {str(quality): saved(quality) for quality in range(60, 96)} | {"crop": CROP}, []
    index = opened()
    index.add([*files.items(), ("twin", ORIGINAL)])
    snapshot, (batch, data) = index.store.snapshot(), read_one(ORIGINAL, index._describer)
    view = IndexView(index.store, snapshot, lambda key: loads.append(key) or files[key])
    found = Lookup(batch.rows, data, Workers(1)).find(
        view, among=snapshot.matching(None, None).only(snapshot.find_keys(["crop"]))
    )
    assert [finding.copy.key for finding in found] == loads == ["crop"]


def test_compare_prefers_the_file_that_a_sweep_keeps():
    bare, captioned = saved(90), encode(PHOTO, "JPEG", quality=90, comment="The harbour")
    verdict = huesift.compare(bare, captioned)
    assert (verdict.kind, verdict.better, verdict.why) == ("same", -1, "it has a comment")
    assert huesift.compare(captioned, bare).better == 1
