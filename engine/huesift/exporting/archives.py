"""Tars and zips without some of their members. The same input always gives the same bytes."""

import bz2
import contextlib
import copy
import logging
import lzma
import shutil
import tarfile
import zipfile
from collections import Counter, defaultdict
from typing import IO, Any

from huesift import deflate
from huesift.decode import has_image_extension
from huesift.exporting.drops import Claims
from huesift.sources.entries import Entry
from huesift.sources.samples import stem_of
from huesift.sources.tars import Tar, damage_as_os_error, decompressed, tar_members
from huesift.sources.zips import Zip, member_name

_log = logging.getLogger(__name__)

#: Members are copied this many bytes at a time.
_STEP = 1 << 20


def leaving(tar: Entry, claims: Claims) -> set[str]:
    """The members that go: each dropped image with the rest of its WebDataset sample."""
    samples: dict[str, set[str]] = defaultdict(set)
    with Tar(tar.key, tar.size).open() as file, damage_as_os_error(), decompressed(file) as stream:
        for name, *_ in tar_members(stream):
            samples[stem_of(name)].add(name)
    images = {
        stem: {name for name in names if has_image_extension(name) or name in claims.dropped}
        for stem, names in samples.items()
    }
    shapes = {stem: frozenset(name[len(stem) :] for name in names) for stem, names in images.items() if names}
    counts, going, spared = Counter(shapes.values()), set[str](), 0
    for stem, names in images.items():
        if not (dropped := names & claims.dropped.keys()):
            continue
        # `1.jpg` is the sample's picture, and `1.mask.png` only goes with it: blank masks are all copies.
        main = {name for name in names if "." not in name[len(stem) + 1 :]} or names
        is_usual = counts[shapes[stem]] > 1 and 2 * counts[shapes[stem]] > len(shapes)
        has_texts = any("." not in name[len(stem) + 1 :] for name in samples[stem] - names)
        if dropped == names:
            going |= samples[stem]
        elif not is_usual and not has_texts:  # `2019.05.01.jpg` and `2019.05.02.jpg` are no sample
            owners = tuple(name.rpartition(".")[0] + "." for name in dropped)
            going |= dropped | {name for name in samples[stem] - names if name.startswith(owners)}
        elif dropped & main and not (main - dropped) & claims.keepers:
            going |= samples[stem]
        else:
            spared += 1
    if spared:
        _log.warning(
            "%s: samples that stay whole, as their main image is not dropped or is a keeper: %d",
            tar.key,
            spared,
        )
    return going


def write_tar(tar: Entry, going: set[str], target: IO[bytes]) -> None:
    with (
        Tar(tar.key, tar.size).open() as file,
        damage_as_os_error(),
        decompressed(file) as stream,
        _compressed(tar.key.lower(), target) as packed,
        tarfile.open(fileobj=stream, mode="r:", encoding="utf-8") as source,
        tarfile.open(fileobj=packed, mode="w|", encoding="utf-8", bufsize=_STEP) as written,
    ):
        for info in source:
            data = source.extractfile(info) if info.isreg() else None
            if info.issparse():  # it is written with its holes filled
                headers = info.pax_headers
                info = copy.copy(info)
                info.name = headers.get("GNU.sparse.name", info.name)
                info.type, info.pax_headers = tarfile.REGTYPE, {}
            if info.name not in going and not (info.islnk() and info.linkname in going):
                written.addfile(info, data)


def _compressed(name: str, target: IO[bytes]) -> Any:
    if name.endswith("gz"):
        return deflate.gzip.GzipFile("", "wb", fileobj=target, mtime=0)
    if name.endswith("bz2"):
        return bz2.BZ2File(target, "wb")
    return lzma.LZMAFile(target, "wb") if name.endswith("xz") else contextlib.nullcontext(target)


def write_zip(archive: Entry, going: set[str], target: IO[bytes]) -> None:
    try:
        with (
            Zip(archive.key, archive.size).open() as file,
            zipfile.ZipFile(file) as source,
            zipfile.ZipFile(target, "w") as written,
        ):
            written.comment = source.comment
            for info in source.infolist():
                if (name := member_name(info)) not in going:
                    same = copy.copy(info)
                    same.filename = name
                    with source.open(info) as data, written.open(same, "w") as member:
                        shutil.copyfileobj(data, member, _STEP)
    except (zipfile.BadZipFile, RuntimeError, EOFError) as error:
        raise OSError(f"the archive is damaged or encrypted ({error})") from error
