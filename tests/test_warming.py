import subprocess
import sys

SCRIPT = """
import importlib, pkgutil, huesift, huesift_kernels

huesift.warmup()
for found in pkgutil.walk_packages(huesift_kernels.__path__, "huesift_kernels."):
    for name, value in vars(importlib.import_module(found.name)).items():
        if hasattr(value, "dispatcher") and not value.dispatcher.signatures:
            print(name)
"""


def test_warmup_leaves_no_kernel_for_a_request_to_compile():
    cold = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True).split()
    assert cold == ["add_levels"]  # only `learn` uses it
