"""Large decodes take turns within one memory budget."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from huesift.decode import decode
from huesift.workers import budget
from huesift.workers.budget import DECODING, SHARE, share_budget
from tests.support.encoded import encode, png, scene

BUDGET = 2**31


@pytest.mark.parametrize("shared", [False, True])
def test_threads_stay_within_the_budget(shared, tmp_path, monkeypatch):
    monkeypatch.setattr(budget, "_shared", None)
    if shared:
        share_budget(tmp_path)
    running, peaks = [], []

    def work(size):
        with DECODING.reserved(size):
            running.append(min(size, BUDGET))
            peaks.append(sum(running))
            time.sleep(0.02)
            running.remove(min(size, BUDGET))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, [BUDGET // 3, BUDGET // 2, BUDGET * 5, SHARE] * 4))
    assert len(peaks) == 16 and max(peaks) <= BUDGET


def test_a_large_decode_waits_for_another_process_until_that_is_killed(tmp_path, monkeypatch):
    monkeypatch.setattr(budget, "_shared", None)
    share_budget(tmp_path)
    script = (
        "import sys; from huesift.workers.budget import *; share_budget(sys.argv[1])\n"
        "with DECODING.reserved(2**31): print(flush=True); input()"
    )
    command = [sys.executable, "-c", script, tmp_path]
    with (
        ThreadPoolExecutor(1) as pool,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder,
    ):
        holder.stdout.readline()
        large = pool.submit(decode, png(np.zeros((3000, 3000), np.uint8), 0), side=64)
        assert decode(encode(scene(), "PNG")).width == 256
        with pytest.raises(TimeoutError):
            large.result(0.3)
        holder.kill()
        assert large.result(30).width == 3000


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_starts_with_the_whole_budget():
    with DECODING.reserved(BUDGET):
        child = os.fork()
        if not child:
            threading.Timer(20, os._exit, [1]).start()
            with DECODING.reserved(BUDGET):
                os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
