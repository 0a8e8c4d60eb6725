"""Which folders are bins, and which of them scans pass over."""

import unicodedata

import pytest

from huesift.sources.bins import bins_around, is_junk_folder


@pytest.mark.parametrize(
    "folder", ["$recycle.bin", ".TRASH-1000/files", ".dropbox.cache", ".sync/archive", "me/files_versions"]
)
def test_a_programs_bin_is_passed_over_in_any_case(folder):
    assert is_junk_folder(folder) and bins_around(f"/photos/{folder}/a.jpg")


@pytest.mark.parametrize(
    "folder",
    [
        "trash",
        "Temp",
        "project/.ipynb_checkpoints",
        "Google Photos/Bin",
        "Google Fotos/PAPIERKORB",
        "корзина",
        unicodedata.normalize("NFD", "ゴミ箱"),
    ],
)
def test_a_word_for_bin_is_scanned_but_not_relied_on(folder):
    assert not is_junk_folder(folder) and bins_around(f"/photos/{folder}/a.jpg")


@pytest.mark.parametrize("key", ["/usr/bin/a.jpg", "/Archive/a.jpg", "/trash pickup/a.jpg", "/a/Trash"])
def test_other_folders_are_no_bins(key):
    assert not bins_around(key)


def test_files_in_one_named_bin_last_as_long_as_each_other():
    assert bins_around("/data/trash/a.jpg") == bins_around("/data/trash/old/b.jpg")
    assert bins_around("/tmp/Trash/a.jpg") > bins_around("/tmp/photos/a.jpg")
    assert bins_around("/me/.Trash/a.jpg") - bins_around("/me/.Trash/b.jpg")
