"""Every processor describes a picture with the same bytes, so that an index can move between machines."""

import os
import subprocess
import sys

import pytest

from tests.support.indexed import jpeg


def test_describe_prints_what_another_python_prints(tmp_path):
    if not (other := os.environ.get("HUESIFT_TEST_OTHER_PYTHON")):
        pytest.skip("`.ci/emulate arm` sets HUESIFT_TEST_OTHER_PYTHON")
    (tmp_path / "a.jpg").write_bytes(jpeg(1, (640, 480)))
    args = ["-m", "huesift", "describe", tmp_path / "a.jpg", "--format", "jsonl"]
    native = os.environ | {"PYTHONPATH": os.pathsep.join(os.environ["PYTHONPATH"].split(os.pathsep)[:2])}
    theirs = subprocess.check_output([other, *args], env=native)
    assert len(theirs) > 500 and subprocess.check_output([sys.executable, *args]) == theirs
