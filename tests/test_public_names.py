"""Every name that a released manual or example gives keeps working, and all that the package exports exists."""

import pkgutil
import subprocess
import sys

import pytest

import huesift

DOCUMENTED_IN_0_1 = {
    "huesift": "Index Admission Classes Copy Descriptor Group Hit Member Summary Verdict compare warmup learn "
    "calibrate evaluate plan_moves apply_plan undo_moves HuesiftError InputError ImageError StoreError",
    "huesift.Index": "open close add add_if_new remove merge compact check ids keys vectors describe prefilter "
    "prefilter_many search search_many classify classify_many copies_of duplicates",
    "huesift.copies.pixels": "judge",
    "huesift.review": "plan_moves apply_plan undo_moves",
    "huesift.store": "replace_file",
    "huesift.study.evaluation": "evaluate",
    "huesift.study.learning": "learn",
    "huesift.study.thresholds": "calibrate",
}


@pytest.mark.parametrize("owner", DOCUMENTED_IN_0_1)
def test_documented_names_can_be_called(owner):
    found = pkgutil.resolve_name(owner)
    assert [
        name for name in DOCUMENTED_IN_0_1[owner].split() if not callable(getattr(found, name, None))
    ] == []


def test_every_export_exists():
    assert [name for name in dir(huesift) if not hasattr(huesift, name)] == []


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, huesift; print(*{'numpy', 'numba', 'PIL'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code]).split() == []
