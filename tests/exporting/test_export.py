"""What `export` writes, what it refuses, and that the libraries of the field load the result."""

import os
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from huesift import InputError
from huesift.exporting import export
from huesift.review.lists import write_list
from huesift.review.record import write_record
from tests.support.indexed import Indexed, jpeg, jpegs, pack, python, write
from tests.support.listed import contents
from tests.support.platforms import needs_symlinks
from tests.support.tables import image_cells, save_table, shard

CARD = b"""---
dataset_info:
  features:
  - name: image
    dtype: image
  - name: label
    dtype:
      class_label:
        names:
          '0': cat
          '1': dog
  splits:
  - name: train
    num_bytes: 9000
    num_examples: 6
  download_size: 9000
  dataset_size: 9000
configs:
- config_name: default
  data_files:
  - split: train
    path: data/train-*
---
# Pets
"""


@pytest.fixture
def run(tmp_path):
    """Indexes the sources and writes a drop list with its record; returns the call that exports them."""

    def listed(sources, dropped, keepers=(), record=True):
        path, index = tmp_path / "drop.txt", Indexed(tmp_path / "index")
        dropped, keepers = (
            [os.path.join(tmp_path, *key.split("/", 1)) for key in keys] for keys in (dropped, keepers)
        )
        write_list(path, dropped)
        if record:
            index.add(sources, keypoints=False)
            write_record(path, index, dropped, index.keys(), keepers)
        return lambda **options: export(sources, **{"drop_list": path, "out": tmp_path / "out", **options})

    return listed


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    datasets = pytest.importorskip("datasets")
    return lambda *args, **options: datasets.load_dataset(
        *map(str, args), split="train", cache_dir=str(tmp_path / "hf"), **options
    ).cast_column("jpg" if options else "image", datasets.Image(decode=False))


def tree(folder):
    return {path.relative_to(folder).as_posix(): data for path, data in contents(folder).items()}


def names_in(path):
    with tarfile.open(path) as archive:
        return archive.getnames()


def test_a_hugging_face_folder_loads_with_exactly_the_other_rows(tmp_path, run, load):
    source = write(tmp_path / "pets", {"README.md": CARD, ".git/HEAD": b"ref"})
    for number, seeds in enumerate(([0], [1, 2, 3], [4, 5])):
        shard(source / f"data/train-{number}.parquet", list(map(jpeg, seeds)), [seed % 2 for seed in seeds])
    before = tree(source)
    done = run([source], ["pets/data/train-0.parquet::0", "pets/data/train-1.parquet::1"])()
    assert (done.paths, done.files, done.dropped) == ((tmp_path / "out/pets",), 4, 2)
    rows = load(done.paths[0])
    assert [(row["image"]["bytes"], row["label"]) for row in rows] == [(jpeg(n), n % 2) for n in (1, 3, 4, 5)]
    assert rows.features["label"].names == ["cat", "dog"]
    assert (
        tree(source) == before
        and tree(done.paths[0])["data/train-2.parquet"] == before["data/train-2.parquet"]
    )


def test_a_table_keeps_its_schema_metadata_compression_and_row_groups(tmp_path, run):
    columns = {
        "image": pa.array([*map(jpeg, range(6)), None], pa.large_binary()),
        "boxes": [[{"x": n}] * n for n in range(7)],
        "kind": pa.array(list("abababa")).dictionary_encode(),
    }
    path = save_table(tmp_path / "a.parquet", columns, {"n": {}}, row_group_size=2, compression="zstd")
    written = pq.ParquetFile(run([path], [f"a.parquet::{n}" for n in (0, 2, 3, 5)])().paths[0])
    assert written.schema_arrow.equals(pq.read_schema(path), check_metadata=True)
    assert written.metadata.metadata.keys() == pq.read_metadata(path).metadata.keys()
    assert written.read().to_pylist() == pq.read_table(path).take([1, 4, 6]).to_pylist()
    assert (written.num_row_groups, written.metadata.row_group(0).column(0).compression) == (3, "ZSTD")


@pytest.mark.parametrize("name", ["0.tar", "0.tar.gz"])
def test_whole_samples_leave_a_webdataset(tmp_path, run, load, name):
    webdataset = pytest.importorskip("webdataset")
    parts = {"jpg": jpeg, "cls": lambda n: b"%d" % n, "json": lambda n: b'{"n": %d}' % n}
    path = pack(tmp_path / name, {f"{n}.{kind}": part(n) for n in range(4) for kind, part in parts.items()})
    call = run([path], [f"{name}::0.jpg", f"{name}::2.jpg"])
    (written,) = call().paths
    with written.open("rb") as stream:
        files = webdataset.tariterators.tar_file_expander([{"url": name, "stream": stream}])
        samples = list(webdataset.tariterators.group_by_keys(files))
    assert [[one[kind] for kind in parts] for one in samples] == [
        [p(n) for p in parts.values()] for n in (1, 3)
    ]
    rows = load("webdataset", data_files=str(written))
    assert [(row["jpg"]["bytes"], row["cls"]) for row in rows] == [(jpeg(1), 1), (jpeg(3), 3)]
    assert call().paths == (written,)


@pytest.mark.parametrize(
    ("names", "dropped", "keepers", "left"),
    [
        ("0.jpg 0.mask.png 1.jpg 1.mask.png", "0.jpg 1.mask.png", "0.mask.png", "1.jpg 1.mask.png"),
        ("0.a.jpg 0.b.jpg 0.cls 1.a.jpg 1.b.jpg 1.cls", "0.b.jpg", "1.b.jpg", "1.a.jpg 1.b.jpg 1.cls"),
        ("0.jpg 0.png 1.jpg 1.png", "0.jpg", "0.png", "0.jpg 0.png 1.jpg 1.png"),
        (
            "2019.1.jpg 2019.1.xmp 2019.2.jpg 2019.2.xmp a.jpg",
            "2019.1.jpg",
            "",
            "2019.2.jpg 2019.2.xmp a.jpg",
        ),
    ],
)
def test_samples_with_several_images(tmp_path, run, names, dropped, keepers, left):
    files = {name: jpeg(n) if name.endswith("g") else b"1" for n, name in enumerate(names.split())}
    keys = ([f"a.tar::{name}" for name in some.split()] for some in (dropped, keepers))
    assert names_in(run([pack(tmp_path / "a.tar", files)], *keys)().paths[0]) == left.split()


@pytest.mark.parametrize("link", [False, True])
def test_a_folder_with_its_lists_and_archives(tmp_path, run, link):
    files = {"a/0.jpg": jpeg(0), "a/1.jpg": b"broken", "2.jpg": jpeg(2), "bills.csv": b"day,sum\n1,2\n"}
    files["metadata.csv"] = b"file_name,text\na/0.jpg,x\n2.jpg,y\n"
    files["a/metadata.jsonl"] = b'{"file_name": "0.jpg"}\n{"file_name": "1.jpg"}\n'
    source = write(tmp_path / "set", files)
    pack(source / "more.zip", jpegs(2, 5))
    save_table(source / "paths.parquet", {"image": image_cells(["2.jpg", "a/0.jpg"])})
    os.link(source / "2.jpg", source / "second-name.jpg")
    run([source], ["set/a/1.jpg", "set/2.jpg", "set/more.zip::5.jpg"])(link=link)
    out = tmp_path / "out/set"
    written = tree(out)
    del written["more.zip"], written["paths.parquet"]
    assert written == {
        "a/0.jpg": jpeg(0),
        "bills.csv": files["bills.csv"],
        "metadata.csv": b"file_name,text\na/0.jpg,x\n",
        "a/metadata.jsonl": b'{"file_name": "0.jpg"}\n',
    }
    with zipfile.ZipFile(out / "more.zip") as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == jpegs(1, 6)
    assert pq.read_table(out / "paths.parquet")["image"].to_pylist() == [{"bytes": None, "path": "a/0.jpg"}]
    assert (out / "a/0.jpg").samefile(source / "a/0.jpg") == link and os.listdir(out.parent) == ["set"]


def test_a_file_name_beside_an_embedded_image_does_not_drop_its_row(tmp_path, run):
    source = write(tmp_path / "set", jpegs(1))
    save_table(source / "a.parquet", {"image": [jpeg(0)], "file_name": ["0.jpg"]})
    run([source], ["set/0.jpg"], ["set/a.parquet::0"])()
    assert tree(tmp_path / "out/set") == {"a.parquet": (source / "a.parquet").read_bytes()}


def test_a_csv_keeps_its_bytes_and_its_relative_paths_hold(tmp_path, run):
    head, rows = b"\xef\xbb\xbfpath;caption\r\n", [b'p/0.jpg;"two\r\nlines"\r\n', b"p/1.jpg;=1+1"]
    write(tmp_path / "set", {"list.csv": head + b"".join(rows), "p/0.jpg": jpeg(0), "p/1.jpg": jpeg(1)})
    run([tmp_path / "set/list.csv"], ["set/p/0.jpg"])()
    assert tree(tmp_path / "out") == {"list.csv": head + rows[1], "p/1.jpg": jpeg(1)}


CHANGES = {
    "rows swapped": lambda set: shard(set / "a.parquet", [jpeg(1), jpeg(0)]),
    "a shard without drops grew": lambda set: shard(set / "b.parquet", [jpeg(2), jpeg(9)]),
    "a shard has gone": lambda set: (set / "a.parquet").unlink(),
    "a member replaced": lambda set: pack(set / "c.tar", {"3.jpg": jpeg(9)}),
    "a file replaced": lambda set: (set / "4.jpg").write_bytes(jpeg(9)),
    "a keeper has gone": lambda set: (set / "5.jpg").unlink(),
}


@pytest.fixture
def mixed(tmp_path, run):
    source = write(tmp_path / "set", jpegs(2, 4))
    shard(source / "a.parquet", [jpeg(0), jpeg(1)])
    shard(source / "b.parquet", [jpeg(2)])
    pack(source / "c.tar", jpegs(1, 3))
    return run([source], ["set/a.parquet::1", "set/c.tar::3.jpg", "set/4.jpg"], ["set/5.jpg"])


@pytest.mark.parametrize("change", CHANGES)
def test_a_source_that_has_changed_is_refused(tmp_path, mixed, change):
    CHANGES[change](tmp_path / "set")
    os.utime(tmp_path / "drop.txt", (2e9, 2e9))
    with pytest.raises(InputError, match=r"does not fit .* sweep it again"):
        mixed()
    assert not (tmp_path / "out").exists()


def test_a_touched_source_and_an_edited_list_are_taken(tmp_path, mixed):
    (tmp_path / "drop.txt").write_bytes(f"\ufeff{tmp_path / 'set' / 'a.parquet'}::1\r\n\r\n".encode())
    os.utime(tmp_path / "set/a.parquet", (2e9, 2e9))
    assert mixed().dropped == 1


@pytest.mark.parametrize(
    ("key", "age", "cause"),
    [
        ("a.parquet::0", 100, "newer than the list"),
        ("a.parquet::1", 0, "no row 1"),
        ("b.parquet::0", 0, "none of the sources"),
    ],
)
def test_a_list_without_a_record_is_checked_by_time_and_name(tmp_path, run, key, age, cause):
    call = run([shard(tmp_path / "a.parquet", [jpeg(0)])], [key], record=False)
    os.utime(tmp_path / "drop.txt", (then := os.path.getmtime(tmp_path / "drop.txt") - age + 1, then))
    with pytest.raises(InputError, match=cause):
        call()


@needs_symlinks
def test_nothing_is_written_into_a_source_or_over_other_files(tmp_path, run):
    source = write(tmp_path / "set", {"a/0.jpg": jpeg(0), "a/1.jpg": jpeg(1)})
    (source / "linked").symlink_to(write(tmp_path / "far", {"2.jpg": jpeg(2)}))
    (tmp_path / "alias").symlink_to(source)
    for name in ("folder-link", "file-link"):
        (tmp_path / name / "set").mkdir(parents=True)
    (tmp_path / "folder-link/set/a").symlink_to(source / "a")
    (tmp_path / "file-link/set/a").mkdir()
    (tmp_path / "file-link/set/a/0.jpg").symlink_to(source / "a/1.jpg")
    write(tmp_path / "stale/set", {"a/1.jpg": jpeg(1)})
    call, before = run([source], ["set/a/1.jpg"]), contents(tmp_path)
    for out in (".", "set", "set/clean", "alias/clean", "far/clean", "folder-link", "file-link", "stale"):
        with pytest.raises(InputError, match="--out"):
            call(out=tmp_path / out)
        assert contents(tmp_path) == before


def test_a_kill_leaves_no_half_shard_and_the_next_run_finishes(tmp_path, run):
    for number in range(3):
        shard(tmp_path / f"set/{number}.parquet", [jpeg(number), jpeg(9)])
    call = run([tmp_path / "set"], [f"set/{number}.parquet::1" for number in range(3)])
    code = """
import os, sys, pyarrow.parquet as pq
from huesift.exporting import export
close, calls = pq.ParquetWriter.close, []
def dying(self):
    if self.is_open and (calls.append(1) or len(calls) == 2):
        os._exit(9)
    close(self)
pq.ParquetWriter.close = dying
export(sys.argv[1], drop_list=sys.argv[2], out=sys.argv[3])
"""
    assert python(code, tmp_path / "set", tmp_path / "drop.txt", tmp_path / "out").returncode == 9
    assert os.listdir(tmp_path / "out/set") == ["0.parquet"]
    call()
    assert os.listdir(tmp_path / "out") == ["set"]
    assert [cell["bytes"] for cell in pq.read_table(tmp_path / "out/set")["image"].to_pylist()] == [
        *jpegs(3).values()
    ]


def test_a_source_at_a_url(tmp_path):
    fsspec = pytest.importorskip("fsspec")
    data = shard(tmp_path / "a.parquet", [jpeg(0), jpeg(1)]).read_bytes()
    fsspec.filesystem("memory").pipe({"/remote-set/a.parquet": data, "/remote-set/notes.txt": b"notes"})
    write_list(tmp_path / "drop.txt", ["memory://remote-set/a.parquet::0"])
    os.utime(tmp_path / "drop.txt", (2e9, 2e9))
    (out,) = export("memory://remote-set", drop_list=tmp_path / "drop.txt", out=tmp_path / "out").paths
    assert pq.read_table(out / "a.parquet")["image"][0]["bytes"].as_py() == jpeg(1)
    assert (out / "notes.txt").read_bytes() == b"notes"
