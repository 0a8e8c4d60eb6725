"""The reader of DC terms agrees with libjpeg-turbo, or declines."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import simplejpeg

from huesift.decode.jpeg_means import mean_pixels
from tests.decode.jpeg_fuzzing import luminance_gap, random_jpeg


def test_every_plain_file_is_read_as_the_library_reads_it():
    rng = np.random.default_rng(0)
    for _ in range(150):
        data = random_jpeg(rng, quality=int(rng.choice([60, 92])))
        progressive = b"\xff\xc2" in data[: data.index(b"\xff\xda")]
        assert luminance_gap(data, mean_pixels(data)) <= 1 + progressive


def test_full_size_chroma_gives_the_very_same_pixels():
    rng = np.random.default_rng(1)
    for _ in range(40):
        data = random_jpeg(rng, subsampling=0, progressive=False)
        pixels = mean_pixels(data)
        theirs = simplejpeg.decode_jpeg(data, min_height=1, min_width=1, min_factor=8)
        assert theirs.shape != pixels.shape or np.array_equal(pixels, theirs)


def test_camera_files_are_read(images):
    for path in sorted((images / "camera").iterdir()):
        data = path.read_bytes()
        pixels = mean_pixels(data)
        assert luminance_gap(data, pixels) <= 1
        theirs = simplejpeg.decode_jpeg(data, min_height=1, min_width=1, min_factor=8)
        assert abs(pixels.mean(axis=(0, 1)) - theirs.mean(axis=(0, 1))).max() < 0.5


@pytest.mark.parametrize("restarts", [0, 7])
@pytest.mark.parametrize("ending", [b"", b"\xff\xd9", bytes(999), bytes(999) + b"\xff\xd9"])
def test_a_cut_file_is_declined(restarts, ending):
    data = random_jpeg(
        np.random.default_rng(5), progressive=False, restart_marker_blocks=restarts, quality=92
    )
    scan = data.index(b"\xff\xda")
    assert all(mean_pixels(data[:cut] + ending) is None for cut in range(scan, len(data) - 40, 97))


def test_mutated_files_with_bounds_checks_on():
    command = [sys.executable, "-m", "tests.decode.jpeg_fuzzing", "3000"]
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    run = subprocess.run(
        command, env=environment, cwd=Path(__file__).parents[2], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    outcomes = ast.literal_eval(run.stdout)
    assert outcomes["read"] > 100 and outcomes["declined"] > 1000
