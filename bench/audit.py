"""Scores and times `huesift audit` beside cleanvision, on photos with planted faults.

python -m bench.audit make SET PHOTOS... [--each 300]
python -m bench.audit score SET [--cleanvision PYTHON]
python -m bench.audit time FOLDER --cleanvision PYTHON
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

from bench import faults

#: Run by the Python of cleanvision's own environment. It is asked for no hashes, and given no broken files, which
#: would stop it.
_CLEANVISION = """
import contextlib, glob, json, sys
from cleanvision import Imagelab
kinds = {"dark": "dark", "blurry": "blurry", "low_information": "blank", "odd_size": "tiny"}
with contextlib.redirect_stdout(sys.stderr):
    paths = [path for path in glob.glob(sys.argv[1] + "/*") if "truncated-" not in path]
    lab = Imagelab(filepaths=paths, verbose=False)
    lab.find_issues({kind: {} for kind in kinds}, verbose=False)
for path, row in lab.issues.iterrows():
    print(json.dumps({"path": path, "faults": [name for kind, name in kinds.items() if row[f"is_{kind}_issue"]]}))
"""
_PLANTED = {edit.__name__: fault for edit, fault in faults.EDITS.items()} | {"truncated": "broken"}


def make(folder: Path, sources: list[Path], each: int) -> None:
    """From each source: `each` photos as they are, and as many edits. A fifth of those are first reduced to 64 px."""
    rng, edits = np.random.default_rng(0), list(faults.EDITS)
    folder.mkdir(parents=True)
    for number, source in enumerate(sources):
        photos = sorted(path for path in source.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))
        photos = [photos[at] for at in rng.permutation(len(photos))[:each]]
        for at, path in enumerate(photos):
            shutil.copy(path, folder / f"plain-{number}-{at}.jpg")
        for at in range(min(each, 4 * len(photos))):
            image, edit = Image.open(photos[at % len(photos)]).convert("RGB"), edits[at % len(edits)]
            if rng.random() < 0.2:
                image.thumbnail((64, 64))
            suffix, data = faults.saved(edit(image, rng), rng)
            (folder / f"{edit.__name__}-{number}-{at}{suffix}").write_bytes(data)
            if at % 20 == 0:
                (folder / f"truncated-{number}-{at}{suffix}").write_bytes(data[: len(data) * 2 // 3])


def run(folder: Path, cleanvision: str | None) -> tuple[dict[str, list[str]], float]:
    """Each file's faults by one tool, and the seconds that its whole process took, from an empty index."""
    with tempfile.TemporaryDirectory() as index:
        command = [sys.executable, "-m", "huesift", "audit", "--format", "jsonl", "--index", index]
        start = time.perf_counter()
        done = subprocess.run(
            [*([cleanvision, "-c", _CLEANVISION] if cleanvision else command), folder],
            capture_output=True,
            check=True,
        )
        seconds = time.perf_counter() - start
    records = map(json.loads, done.stdout.splitlines())
    return {os.path.basename(record["path"]): record["faults"] for record in records}, seconds


def score(folder: Path, found: dict[str, list[str]]) -> None:
    """The share of each planted kind that got its fault, and of each sound kind that got any."""
    flagged = defaultdict(list)
    for name in sorted(os.listdir(folder)):
        kind, source, _ = name.split("-")
        fault, given = _PLANTED.get(kind), found.get(name, [])
        for row in (
            kind,
            "ALL PLANTED" if fault else "ALL SOUND",
            *([f"plain {source}"] if kind == "plain" else []),
        ):
            flagged[row].append(fault in given if fault else bool(given))
    for row, flags in sorted(flagged.items()):
        print(f"  {row:14} {len(flags):5} {np.mean(flags):7.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("step", choices=["make", "score", "time"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("photos", type=Path, nargs="*")
    parser.add_argument("--each", type=int, default=300)
    parser.add_argument("--cleanvision", metavar="PYTHON")
    args = parser.parse_args()
    if args.step == "make":
        make(args.folder, args.photos, args.each)
        return
    for tool in dict.fromkeys([None, args.cleanvision]):
        found, seconds = run(args.folder, tool)
        print("cleanvision" if tool else "huesift", f"{seconds:.2f} s", flush=True)
        if args.step == "score":
            score(args.folder, found)


if __name__ == "__main__":
    main()
