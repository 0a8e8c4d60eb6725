"""Tar and zip archives as sources."""

import gzip
import io
import os
import random
import shutil
import subprocess
import tarfile
import time
import zipfile
import zlib

import pytest

from huesift.errors import ImageError
from huesift.images import encoded
from huesift.opening import refs
from huesift.sources import containers, fetching, tars, zips
from huesift.sources.content import prepared, read_ref
from huesift.sources.tars import tar_members
from huesift.workers.budget import Budget
from tests.support.indexed import Indexed, counts, jpeg, jpegs, pack, write

FILES = jpegs(5) | {"deep/" * 30 + "é::x.jpg": jpeg(5), "blob": jpeg(6)}
JUNK = {"0.json": b"{}", "__MACOSX/0.jpg": jpeg(8), "._0.jpg": jpeg(9)}
KINDS = ["a.tar", "a.tar.gz", "a.tar.bz2", "a.tar.xz", "a.zip"]


@pytest.fixture
def index(tmp_path):
    return Indexed(tmp_path / "index")


@pytest.fixture
def small_budget(monkeypatch):
    """Files are large from 4,000 bytes, and 40,000 bytes of them may be in memory together."""
    for module in (containers, fetching, tars):
        monkeypatch.setattr(module, "LARGE", 4000)
    for module in (tars, zips):
        monkeypatch.setattr(module, "STEP", 1500)
    monkeypatch.setattr(fetching, "FILES", Budget("test", 40_000, 4000))


@pytest.fixture
def opened(monkeypatch):
    """The key of each archive that is opened."""
    keys, real = [], containers.Container.open
    monkeypatch.setattr(containers.Container, "open", lambda self: keys.append(self.key) or real(self))
    return keys


def all_refs(index):
    snapshot = index.store.snapshot()
    return refs(snapshot, snapshot.slots())


@pytest.mark.parametrize("name", KINDS)
def test_members_are_indexed_like_loose_files_and_read_again(index, tmp_path, name):
    options = {"compression": zipfile.ZIP_DEFLATED} if name == "a.zip" else {}
    path = pack(tmp_path / name, FILES | JUNK, **options)
    assert counts(index.add(path)) == {"added": len(FILES), "other_files": 1}
    assert {ref.key: read_ref(ref) for ref in all_refs(index)} == {
        f"{path}::{n}": d for n, d in FILES.items()
    }
    loose = Indexed(tmp_path / "loose")
    loose.add(write(tmp_path / "p", FILES))
    assert index.contents() == loose.contents()
    assert counts(index.add(path)) == {"unchanged": len(FILES)}


@pytest.mark.parametrize("style", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_headers_are_read_as_tarfile_reads_them(style):
    buffer = io.BytesIO()
    kinds = [tarfile.REGTYPE, tarfile.DIRTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE]
    names = ["a", "é \n", "\udcff", "x" * 100, "y" * 90 + "/" + "z" * 90]
    with tarfile.open(fileobj=buffer, mode="w", format=style, pax_headers={"comment": "global"}) as archive:
        for size in (0, 1, 511, 512, 513):
            for name, kind in [(name, kind) for name in names for kind in kinds]:
                info = tarfile.TarInfo(name)
                info.type, info.size = kind, size * (kind == tarfile.REGTYPE)
                info.mtime = -5 if style == tarfile.GNU_FORMAT else 5
                info.linkname = "t" * (50 if style == tarfile.USTAR_FORMAT else 150)
                archive.addfile(info, io.BytesIO(bytes(size)))
    buffer.seek(0)
    with tarfile.open(fileobj=buffer) as archive:
        expected = [(m.name, m.size, m.mtime, m.offset_data) for m in archive if m.isfile()]
    assert [member[:4] for member in tar_members(buffer)] == expected and len(expected) == 25


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz", "a.zip"])
def test_a_changed_archive_decodes_only_what_is_new(index, tmp_path, name):
    path = pack(tmp_path / "p" / name, jpegs(4))
    index.add(path.parent)
    old = all_refs(index)
    pack(path, jpegs(5, 1))
    with pytest.raises(ImageError):
        read_ref(old[0])
    assert counts(index.add(path)) == {"added": 2, "unchanged": 3, "removed": 1}
    assert counts(index.add(path, exclude="1.jpg")) == {"unchanged": 4}
    path.rename(path.with_name(f"b{name}"))
    assert counts(index.add(path.parent)) == {"moved": 5, "removed": 5}


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("share", [0, 0.3, 0.6])
def test_a_cut_archive_is_reported_on_every_run_and_drops_nothing(index, tmp_path, name, share):
    path = pack(tmp_path / "p" / name, jpegs(20))
    index.add(path.parent)
    os.truncate(path, int(path.stat().st_size * share))
    for _ in range(2):
        (skipped,) = index.add(path.parent).skipped
        assert skipped.key == str(path) and "cut short" in skipped.reason
        assert len(index.keys()) == 20


@pytest.mark.parametrize("filler", [b"", bytes(1024), b"x" * 512])
def test_a_tar_that_breaks_between_members_is_not_taken_for_whole(index, tmp_path, filler):
    path = pack(tmp_path / "a.tar", jpegs(4))
    with tarfile.open(path) as archive:
        at = archive.getmembers()[2].offset
    data = path.read_bytes()
    path.write_bytes(data[:at] + filler + (data[at:] if filler else b""))
    assert counts(index.add(path)) == {"added": 2, "skipped": 1}


def test_a_member_that_is_missing_from_the_index_comes_back(index, tmp_path):
    path = pack(tmp_path / "a.tar", jpegs(4))
    assert index.add(path, exclude="0.*").added == 3
    summary = index.add(path)
    index.store.commit(remove=summary.ids[:1])
    assert counts(index.add(path)) == {"added": 1, "unchanged": 3}
    (index.store.path / "passed.cache").write_bytes(b"torn")
    assert counts(index.add(path)) == {"unchanged": 4}


def test_an_archive_in_a_renamed_folder_is_apart_from_its_old_rows(index, tmp_path):
    index.add(pack(tmp_path / "old/a.tar", jpegs(3)))
    (tmp_path / "old").rename(tmp_path / "new")
    assert counts(index.add(tmp_path / "new")) == {"moved": 3}
    assert counts(index.add(tmp_path / "new")) == {"unchanged": 3}


def test_the_later_of_two_members_with_one_name_counts(index, tmp_path):
    path = pack(tmp_path / "a.tar", [("a.jpg", jpeg(1)), ("a.jpg", jpeg(2))])
    for exclude in ((), ["other"]):
        assert len(index.add(path, exclude=exclude).ids) == 1
        assert [read_ref(ref) for ref in all_refs(index)] == [jpeg(2)]


def test_a_folder_of_compressed_shards_is_read_by_the_workers(index, tmp_path, monkeypatch):
    for n in range(4):
        pack(tmp_path / f"shards/{n}.tar.gz", jpegs(3, 3 * n))
    pack(tmp_path / "shards/cut.tar.gz", jpegs(1)).write_bytes(b"\x1f\x8b")
    monkeypatch.setattr("huesift.ingest.chunks.members", None)  # in this process only
    key = f"{tmp_path / 'shards/1.tar.gz'}::3.jpg"
    assert counts(index.add(tmp_path / "shards", labels={key: "cat"})) == {"added": 12, "skipped": 1}
    index.workers.close()
    monkeypatch.undo()
    assert counts(index.add(tmp_path / "shards")) == {"unchanged": 12, "skipped": 1}
    assert index.labels()[key] == "cat"


def test_compression_is_told_by_content(index, tmp_path):
    path = pack(tmp_path / "A.TAR.tar", {"BZh.jpg": jpeg(1)})
    assert index.add(path).added == 1
    path.write_bytes(gzip.compress(path.read_bytes()))
    assert counts(index.add(path)) == {"unchanged": 1}
    assert read_ref(all_refs(index)[0]) == jpeg(1)


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz", "a.zip"])
def test_oversized_members_are_refused_by_their_size(index, tmp_path, name, monkeypatch, small_budget):
    for module in (containers, fetching):
        monkeypatch.setattr(module, "MAX_BYTES", 5000)
    summary = index.add(pack(tmp_path / name, {"big.jpg": jpeg(1).ljust(6000), "a.jpg": jpeg(1)}))
    assert counts(summary) == {"added": 1, "skipped": 1} and "limit" in summary.skipped[0].reason


def test_zip_members_that_cannot_be_unpacked_are_named(index, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("locked.jpg", jpeg(1))
        archive.writestr("lzma.jpg", jpeg(2), zipfile.ZIP_LZMA)
        archive.writestr("n" * 3000 + ".jpg", jpeg(3), zipfile.ZIP_DEFLATED)
        archive.mkdir("folder.jpg")
    data = bytearray((tmp_path / "a.zip").read_bytes())
    data[6] |= 1
    (tmp_path / "a.zip").write_bytes(data)
    summary = index.add(tmp_path / "a.zip")
    assert summary.added == 1 and len(summary.skipped) == 2
    assert "encrypted" in summary.skipped[0].reason and "method 14" in summary.skipped[1].reason


def test_prepared_passes_over_each_compressed_tar_once(index, tmp_path, opened):
    for n, name in enumerate(["a.tar.gz", "b.tar.xz", "c.tar", "gone.tar.gz"]):
        index.add(pack(tmp_path / name, jpegs(4, 4 * n)))
    (tmp_path / "gone.tar.gz").unlink()
    given = all_refs(index)[::-1] * 2
    opened.clear()
    with prepared(given) as ready:
        for ref, copy in zip(given, ready, strict=True):
            if "gone" in os.path.basename(ref.key):
                with pytest.raises(ImageError):
                    read_ref(copy)
            else:
                assert read_ref(copy) == jpeg(int(ref.key.rpartition("::")[2][:-4]))
    assert sum(not key.endswith(".tar") for key in opened) == 3 and not os.path.exists(
        os.path.dirname(ready[0].key)
    )


@pytest.mark.parametrize("name", ["loose", "a.tar", "a.tar.gz", "a.zip", "stored.zip"])
def test_large_files_share_a_budget_and_only_pictures_are_read(
    index, tmp_path, name, small_budget, monkeypatch
):
    large = {f"{n}.jpg": jpeg(n) + os.urandom(5000) + bytes(25_000) for n in range(4)}
    files = large | {"zeros.jpg": bytes(30_000), "film.mov": bytes(30_000), "small.jpg": jpeg(9)}
    options = {"compression": zipfile.ZIP_DEFLATED} if name == "a.zip" else {}
    source = write(tmp_path / name, files) if name == "loose" else pack(tmp_path / name, files, **options)
    real, reading, most = fetching.Reader.read, set(), []

    def read(self, key, origin, place, count):
        if count > 4000:
            reading.add(key)
            time.sleep(0.02)
            most.append(len(reading))
            reading.remove(key)
        return real(self, key, origin, place, count)

    monkeypatch.setattr("huesift.ingest.chunks._LOCAL_COSTS", (100, 100))
    with monkeypatch.context() as patch:
        patch.setattr(fetching.Reader, "read", read)
        assert counts(index.add(source)) == {"added": 5, "other_files": 1, "skipped": 1}
    assert most == [1] * 4
    with prepared(all_refs(index)) as ready:
        assert sorted(map(read_ref, ready)) == sorted([*large.values(), jpeg(9)])


def test_members_named_as_queries_share_one_listing(tmp_path, opened):
    path = pack(tmp_path / "a.zip", jpegs(5))
    assert [encoded(f"{path}::{n}.jpg") for n in range(5)] == list(jpegs(5).values())
    assert len(opened) == 1 + 5
    pack(path, {"0.jpg": jpeg(7)})
    assert encoded(f"{path}::0.jpg") == jpeg(7)
    with pytest.raises(ImageError, match="no such member"):
        encoded(f"{path}::1.jpg")


def test_members_are_read_in_place_when_there_is_no_room_for_copies(index, tmp_path, caplog):
    index.add(pack(tmp_path / "a.tar.gz", jpegs(3)))
    with prepared(all_refs(index), folder=tmp_path / "missing") as ready:
        assert sorted(map(read_ref, ready)) == sorted(jpegs(3).values())
    assert "free some space" in caplog.text


def has_gnu_tar():
    return shutil.which("tar") and b"GNU" in subprocess.run(["tar", "--version"], capture_output=True).stdout


@pytest.mark.skipif(not has_gnu_tar(), reason="needs GNU tar")
@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz"])
@pytest.mark.parametrize("style", ["gnu", "0.0", "0.1", "1.0"])
def test_sparse_members_and_those_after_them_are_read(index, tmp_path, name, style):
    holes = (bytes(8192) + b"x") * 30  # more than the first header has room to map
    files = {"a.jpg": jpeg(1) + holes, "b.jpg": jpeg(2), "é" * 70 + ".jpg": jpeg(3) + bytes(20_001)}
    files |= {"disk.img": holes, "z.jpg": jpeg(4)}
    (tmp_path / "p").mkdir()
    for member, data in files.items():
        with open(tmp_path / "p" / member, "wb") as file:
            for at in range(0, len(data), 4096):
                if any(block := data[at : at + 4096]):
                    file.seek(at)
                    file.write(block)
            file.truncate(len(data))
    options = ["--format=gnu"] if style == "gnu" else ["--format=pax", f"--sparse-version={style}"]
    subprocess.run(["tar", "-Scaf", f"../{name}", *options, *files], cwd=tmp_path / "p", check=True)
    with tarfile.open(tmp_path / name) as archive:
        if not any(member.issparse() for member in archive):
            pytest.skip("this file system has no holes")
    assert counts(index.add(tmp_path / name)) == {"added": 4, "other_files": 1}
    del files["disk.img"]
    given = all_refs(index)
    assert {ref.key.partition("::")[2]: read_ref(ref) for ref in given} == files
    with prepared(given) as ready:
        assert sorted(map(read_ref, ready)) == sorted(files.values())
    for size in (2000, 1100, 600):
        os.truncate(tmp_path / name, size)
        assert "cut short" in index.add(tmp_path / name).skipped[0].reason


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_unflagged_zip_names(index, tmp_path, encoding):
    name = "Café/Ünï.jpg".encode(encoding)
    path = pack(tmp_path / "a.zip", {"x" * len(name): jpeg(1)})
    path.write_bytes(path.read_bytes().replace(b"x" * len(name), name))
    index.add(path)
    assert list(index.keys()) == [f"{path}::Café/Ünï.jpg"]


class Pipe(io.BytesIO):
    """A zip that is written to a pipe has each CRC after its member, as macOS's have."""

    def seek(self, *args):
        raise OSError


@pytest.mark.parametrize("library", [zips.zlib, zlib], ids=["fastest", "standard"])
@pytest.mark.parametrize("step", [700, 1 << 24])
@pytest.mark.parametrize("sink", [io.BytesIO, Pipe])
@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_zip_member_that_fails_its_crc_is_named(index, tmp_path, monkeypatch, method, sink, step, library):
    monkeypatch.setattr(zips, "STEP", step)
    monkeypatch.setattr(zips, "zlib", library)
    with zipfile.ZipFile(file := sink(), "w", method) as archive:
        archive.writestr("bad.jpg", jpeg(9) + b"sound", compresslevel=0)
        for n in range(8):
            archive.writestr(f"{n}.jpg", jpeg(n) + bytes(999 * n) + random.Random(n).randbytes(500 * n))
    (tmp_path / "a.zip").write_bytes(file.getvalue().replace(b"sound", b"wound"))
    summary = index.add(tmp_path / "a.zip")
    assert counts(summary) == {"added": 8, "skipped": 1} and "CRC" in summary.skipped[0].reason
