"""The files and indexes that the speed benchmarks run on, made once from the user's photos."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import huesift
from bench import million
from bench.edits import EDITS
from huesift.lazy import lazy

WEB_PIXELS, CAMERA_PIXELS = range(100_000, 500_000), range(7_500_000, 17_000_000)
SWEPT_FILES = 8000
ROLL_PIXELS, ROLL_BYTES = range(4_000_000, 25_000_000), 1_000_000


class Inputs:
    """Everything is kept under `work`, so a second run finds it there."""

    def __init__(self, folders: Sequence[str], work: Path, rows: int) -> None:
        self.folders, self.work, self.rows = folders, work, rows

    @lazy
    def _jpegs(self) -> dict[Path, int]:
        found = {}
        for path in million.photos(self.folders):
            if path.suffix.lower() in (".jpg", ".jpeg"):
                with Image.open(path) as image:
                    if image.format == "JPEG":
                        found[path] = image.width * image.height
        return found

    def _sized(self, pixels: range) -> list[Path]:
        if not (paths := [path for path, size in self._jpegs.items() if size in pixels]):
            pytest.skip(f"the folders hold no JPEG of {pixels.start:,} to {pixels.stop:,} pixels")
        return paths

    def _heics(self) -> list[Path]:
        import pillow_heif

        paths = [path for path in million.photos(self.folders) if path.suffix.lower() == ".heic"]
        if not (paths := [path for path in paths if pillow_heif.open_heif(path).info["thumbnails"]]):
            pytest.skip("the folders hold no HEIC with a thumbnail")
        return paths

    def _made(self, name: str, make: Callable[[Path], object]) -> Path:
        if not (self.work / name).exists():
            shutil.rmtree(draft := self.work / "draft", ignore_errors=True)
            draft.mkdir(parents=True)
            make(draft)
            draft.rename(self.work / name)
        return self.work / name

    def files(self, kind: str) -> Path:
        """A folder of "web" or "camera" JPEGs as they came, or of web photos as "64px", "png" or "webp".

        "heic" is the folders' HEIC files that have a thumbnail, as they came.
        """

        def make(folder: Path) -> None:
            paths = (
                self._heics()
                if kind == "heic"
                else self._sized(CAMERA_PIXELS if kind == "camera" else WEB_PIXELS)
            )
            for number in range({"web": 8000, "camera": 100, "heic": 30, "64px": 40000}.get(kind, 1500)):
                path = paths[number % len(paths)]
                if kind in ("web", "camera", "heic"):
                    shutil.copy(path, folder / f"{number}{path.suffix}")
                elif kind == "64px":
                    image = Image.open(path)
                    image.draft("RGB", (64, 64))
                    image.convert("RGB").resize((64, 64)).save(
                        folder / f"{number}.jpg", quality=75 + number // len(paths) % 20
                    )
                else:
                    Image.open(path).convert("RGB").save(folder / f"{number}.{kind}")

        return self._made(kind, make)

    def with_copies(self) -> Path:
        """Different web JPEGs, a twentieth of which are edited copies of others."""

        def make(folder: Path) -> None:
            paths, rng = self._sized(WEB_PIXELS)[: SWEPT_FILES * 19 // 20], np.random.default_rng(0)
            for number, path in enumerate(paths):
                shutil.copy(path, folder / f"{number}.jpg")
                if number % 19 == 0:
                    name = list(EDITS)[number // 19 % len(EDITS)]
                    (folder / f"{number}-{name}.jpg").write_bytes(
                        EDITS[name](Image.open(path).convert("RGB"), rng)
                    )

        return self._made("copies", make)

    def with_backup(self) -> Path:
        """A tenth of `rows` files, 100 a folder. Most are tiny JPEGs, which a sweep reads fastest.

        One in ten stands for a video, and a quarter of the folders are also in a backup.
        """

        def make(folder: Path) -> None:
            rng = np.random.default_rng(0)
            for number, tile in enumerate(million.tiles(self.folders, self.rows // 10 * 4 // 5)):
                (album := folder / "photos" / str(number // 100)).mkdir(parents=True, exist_ok=True)
                if number % 10:
                    Image.fromarray(tile).save(album / f"{number}.jpg", quality=90)
                else:
                    (album / f"{number}.mov").write_bytes(rng.bytes(int(rng.integers(10_000, 100_000))))
            for album in sorted((folder / "photos").iterdir())[::4]:
                shutil.copytree(album, folder / "backup" / album.name)

        return self._made(f"backup-{self.rows}", make)

    def camera_roll(self) -> Path:
        """Up to 1,000 files: different camera JPEGs, and a fifth that are their messenger copies or re-saves."""

        def make(folder: Path) -> None:
            paths = [path for path in self._sized(ROLL_PIXELS) if path.stat().st_size > ROLL_BYTES][:800]
            for number, path in enumerate(paths):
                shutil.copy(path, folder / f"{number}.jpg")
                if number % 4 == 0:
                    image = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
                    if number % 8 == 0:
                        image = ImageOps.contain(image, (1600, 1600), Image.Resampling.LANCZOS)
                    image.info.clear()
                    image.save(folder / f"{number}-copy.jpg", quality=75, optimize=True)

        return self._made("roll", make)

    def large_index(self) -> Path:
        """Tiles, and the files of `with_copies`, in all `rows` rows, with no keypoints."""
        files = self.with_copies()

        def make(folder: Path) -> None:
            million.build(folder, self.folders, self.rows - len(list(files.iterdir())))
            with huesift.Index.open(folder, quick=True) as index:
                index.add(files)
                index.compact()

        return self._made(f"{self.rows}.huesift", make)

    def mosaic_index(self, rows: int) -> Path:
        """So many mosaics, each with a full load of keypoints."""
        million.build(path := self.work / f"mosaics-{rows}.huesift", self.folders, rows, of_mosaics=True)
        return path
