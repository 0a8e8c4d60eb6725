"""The other tools, called as their users call them. `python -m bench.peers FOLDER` is a pHash dedup script."""

import os
import sys
import timeit
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

#: imagehash's customary limit for a duplicate, in bits of 64.
PHASH_DISTANCE = 10
CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def on_all_cores(function: Callable[[Path], Any], paths: Sequence[Path]) -> list[Any]:
    with ProcessPoolExecutor(CORES) as pool:
        return list(pool.map(function, paths, chunksize=max(1, min(64, len(paths) // (8 * CORES)))))


def tune_faiss(run: Callable[[], object]) -> None:
    """Leave FAISS on all cores or on one, whichever does `run` faster: threads can slow its single queries."""
    import faiss

    def seconds(threads: int) -> float:
        faiss.omp_set_num_threads(threads)
        return timeit.timeit(run, number=1)

    faiss.omp_set_num_threads(min((1, CORES), key=seconds))


def phash(path: Path) -> bytes:
    import imagehash

    return np.packbits(imagehash.phash(Image.open(path)).hash).tobytes()


def phash_draft(path: Path) -> bytes:
    import imagehash

    image = Image.open(path)
    image.draft("L", (32, 32))
    return np.packbits(imagehash.phash(image).hash).tobytes()


def bare_decode(path: Path) -> int:
    """libjpeg-turbo at 1/8 scale: the least that any tool must do."""
    import simplejpeg

    return len(simplejpeg.decode_jpeg(path.read_bytes(), min_height=1, min_width=1, strict=False))


def decode_heic(path: Path) -> int:
    import pillow_heif

    return len(np.asarray(pillow_heif.open_heif(path)))


def opencv_describe(pixels: NDArray[np.uint8]) -> list[Any]:
    """The two papers' descriptors, with equal-width classes standing in for learned ones."""
    import cv2

    small = cv2.resize(pixels, (64, 64), interpolation=cv2.INTER_AREA)
    hls, hsv = cv2.cvtColor(small, cv2.COLOR_RGB2HLS_FULL), cv2.cvtColor(small, cv2.COLOR_RGB2HSV_FULL)
    found = [
        cv2.calcHist([image], [0, 1, 2], None, bins, [0, 256] * 3)
        for image, bins in ((hls, [9, 3, 3]), (small, [4, 4, 4]), (hsv, [16, 4, 4]))
    ]
    cells = cv2.cvtColor(cv2.resize(small, (8, 8), interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2YCrCb)
    return found + [cv2.dct(plane) for plane in cv2.split(cells.astype(np.float32))]


def binary_index(codes: NDArray[np.uint8]) -> Any:
    """FAISS's exact Hamming search."""
    import faiss

    index = faiss.IndexBinaryFlat(8 * codes.shape[1])
    index.add(codes)
    return index


def flat_index(vectors: NDArray[np.float32]) -> Any:
    """FAISS's exact inner-product search."""
    import faiss

    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    return index


if __name__ == "__main__":
    hashes = np.frombuffer(b"".join(on_all_cores(phash, sorted(Path(sys.argv[1]).iterdir()))), np.uint8)
    found = binary_index(hashes.reshape(-1, 8)).range_search(hashes.reshape(-1, 8), PHASH_DISTANCE + 1)
    print((len(found[2]) - len(hashes) // 8) // 2, "pairs")
