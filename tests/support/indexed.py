"""Small pictures, and a store to add them to."""

import io
import os
import subprocess
import sys
import tarfile
import zipfile

import numpy as np
from PIL import Image

from huesift.ingest.adding import add
from huesift.opening import open_store
from huesift.workers.pool import Workers


def pixels(seed, size=(48, 32)):
    coarse = np.random.default_rng(seed).integers(0, 256, (4, 4, 3), np.uint8)
    return np.array(Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC))


def jpeg(seed, size=(48, 32)):
    buffer = io.BytesIO()
    Image.fromarray(pixels(seed, size)).save(buffer, "JPEG")
    return buffer.getvalue()


def jpegs(count, first=0):
    return {f"{seed}.jpg": jpeg(seed) for seed in range(first, first + count)}


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def pack(path, files, **options):
    """A tar or a zip, by its name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    members = files.items() if isinstance(files, dict) else files
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", **options) as archive:
            for name, data in members:
                archive.writestr(name, data)
        return path
    with tarfile.open(path, "w:" + path.suffix[1:].removeprefix("tar"), **options) as archive:
        for name, data in members:
            info = tarfile.TarInfo(name)
            info.size, info.mtime = len(data), 1_600_000_000.5
            archive.addfile(info, io.BytesIO(data))
    return path


class Indexed:
    def __init__(self, path, workers=None, **options):
        self.store = open_store(path, create=True, **options)
        self.workers = workers or Workers(2)

    def add(self, items, **options):
        return add(self.store, items, workers=self.workers, **options)

    def keys(self, broken=False):
        snapshot = self.store.snapshot()
        return sorted(snapshot.keys(snapshot.slots(broken=broken)))

    def names(self, root):
        return [key.removeprefix(f"{root}{os.sep}").replace(os.sep, "/") for key in self.keys()]

    def labels(self):
        snapshot = self.store.snapshot()
        labels = (meta.get("label", "") for meta in snapshot.metadata(snapshot.slots()))
        return dict(zip(snapshot.keys(snapshot.slots()), labels, strict=True))

    def row(self, key):
        snapshot = self.store.snapshot()
        return snapshot.batch(snapshot.find_keys([str(key)])).rows[0]

    def contents(self):
        """What was learned of each picture, whatever its key."""
        snapshot = self.store.snapshot()
        rows = snapshot.batch(snapshot.slots()).rows
        for name in ("mtime", "stamp", "place", "origin"):
            rows[name] = 0
        return sorted(row.tobytes() for row in rows)


def counts(summary):
    """The counts that are not zero."""
    names = ("added", "unchanged", "moved", "removed", "other_files", "too_small")
    found = {name: getattr(summary, name) for name in names} | {"skipped": len(summary.skipped)}
    return {name: count for name, count in found.items() if count}


def python(code, *args, **options):
    command = [sys.executable, "-c", code, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, timeout=200, **options)
