"""Parquet and CSV files as sources, and the labels and captions that come with images."""

import pyarrow as pa
import pytest

from huesift.errors import ImageError, InputError
from huesift.images import encoded
from huesift.opening import refs
from huesift.sources.archives import as_archive, members
from huesift.sources.columns import Columns
from huesift.sources.content import prepared, read_ref
from huesift.sources.fetching import entry_at
from huesift.sources.parquet import Parquet
from huesift.sources.rules import Rules
from tests.support.indexed import Indexed, counts, jpeg, jpegs, pack, write
from tests.support.tables import image_cells, save_table, shard


@pytest.fixture
def index(tmp_path):
    return Indexed(tmp_path / "index")


def meta_of(index):
    snapshot = index.store.snapshot()
    names = (key.replace("\\", "/").rpartition("/")[2] for key in snapshot.keys(snapshot.slots()))
    return dict(zip(names, snapshot.metadata(snapshot.slots()), strict=True))


def all_refs(index):
    snapshot = index.store.snapshot()
    return refs(snapshot, snapshot.slots())


def test_rows_are_keyed_by_number_and_bring_their_class_names(tmp_path, index):
    shard(
        tmp_path / "set/a.parquet",
        [jpeg(0), None, jpeg(2), b"junk", jpeg(4)],
        [1, 0, 0, 0, -1],
        row_group_size=2,
    )
    save_table(tmp_path / "set/urls.parquet", {"url": ["x"], "sha": [b"12"]})
    write(tmp_path / "set", {"README.md": b"# A set", "list.csv": b"path\n../other.jpg\n"})
    summary = index.add(tmp_path / "set")
    assert counts(summary) == {"added": 3, "other_files": 2, "skipped": 1}
    assert summary.skipped[0].key.endswith("a.parquet::3") and index.keys(broken=True)
    assert meta_of(index) == {
        "a.parquet::0": {"label": "dog"},
        "a.parquet::2": {"label": "cat"},
        "a.parquet::4": {},
    }
    assert sorted(map(read_ref, all_refs(index))) == sorted(map(jpeg, (0, 2, 4)))
    assert encoded(f"{tmp_path}/set/a.parquet::2") == jpeg(2)
    assert counts(index.add(tmp_path / "set"))["unchanged"] == 3
    old = all_refs(index)
    shard(tmp_path / "set/a.parquet", [jpeg(0) + b"more"])
    for ref in old:
        with pytest.raises(ImageError, match="changed"):
            read_ref(ref)
    assert counts(index.add(tmp_path / "set"))["removed"] == 3


@pytest.mark.parametrize("shards", [1, 5])
@pytest.mark.parametrize("kind", [pa.binary(), pa.large_binary()])
def test_a_binary_column_is_found_by_its_content(tmp_path, index, kind, shards):
    for number in range(shards):
        columns = {"hash": [b"ab", b"cd"], "blob": pa.array([None, jpeg(number)], kind)}
        sound = pa.array([{"bytes": b"RIFF....WAVE", "path": "a.wav"}] * 2)
        columns |= {"sound": sound, "Class": [1.0, 7.0], "text": ["", " A dog. "]}
        save_table(tmp_path / f"set/{number}.parquet", columns)
    assert counts(index.add(tmp_path / "set")) == {"added": shards}
    assert meta_of(index)["0.parquet::1"] == {"label": "7", "caption": "A dog."}


def test_an_unclear_column_is_asked_for_and_can_be_changed(tmp_path, index):
    columns = {"left": image_cells([jpeg(0)]), "right": [jpeg(1)], "breed": ["pug"]}
    path = save_table(tmp_path / "pairs.parquet", columns)
    with pytest.raises(InputError, match=r"several image columns \('left', 'right'\).*--image-column"):
        index.add(path)
    with pytest.raises(InputError, match="no column 'lft', only 'left'"):
        index.add(path, columns=Columns("lft"))
    with pytest.raises(InputError, match=r"none of its columns \('n'\)"):
        index.add(save_table(tmp_path / "numbers.parquet", {"n": [1]}))
    for seed, name in enumerate(("left", "right")):
        index.add(path, columns=Columns(name, "breed"))
        assert list(map(read_ref, all_refs(index))) == [jpeg(seed)]
    assert meta_of(index) == {"pairs.parquet::0": {"label": "pug"}}


def test_a_cut_file_is_reported_and_keeps_its_rows(tmp_path, index):
    index.add(path := shard(tmp_path / "a.parquet", [jpeg(0)]))
    path.write_bytes(path.read_bytes()[:-20])
    assert "cut short or damaged" in index.add(path).skipped[0].reason and len(index.keys()) == 1


@pytest.mark.parametrize("shards", [1, 4])
def test_a_row_with_only_a_path_stands_for_that_file(tmp_path, index, shards):
    write(tmp_path / "set", jpegs(1))
    paths = [shard(tmp_path / f"set/{n}.parquet", ["0.jpg", jpeg(n + 1)], [1, 0]) for n in range(shards)]
    for source in (paths, paths, tmp_path / "set"):
        assert len(index.add(source).ids) == shards + 1
        assert meta_of(index)["0.jpg"] == {"label": "dog"}
    absent = shard(tmp_path / "b.parquet", ["gone.jpg", "memory://elsewhere.jpg"])
    assert len(index.add(absent).skipped) == 2


def test_each_row_group_is_decoded_once_for_any_number_of_rows(tmp_path, index, monkeypatch):
    index.add(shard(tmp_path / "a.parquet", list(map(jpeg, range(12))), row_group_size=4))
    groups, batches = [], Parquet.batches
    monkeypatch.setattr(
        Parquet, "batches", lambda self, at, names: groups.append(at) or batches(self, at, names)
    )
    wanted = [ref for ref in all_refs(index)[::-1] if int(ref.key.rpartition(":")[2]) not in range(4, 9)]
    with prepared(wanted) as ready:
        assert len(set(map(read_ref, ready + ready))) == 7
    assert groups == [0, 2]


def test_a_huge_row_group_is_streamed(tmp_path):
    cells = [jpeg(0) + bytes([n]) * 200_000 for n in range(250)]
    options = {"use_dictionary": False, "write_batch_size": 4, "compression": "none"}
    path = shard(tmp_path / "a.parquet", cells, **options)
    before = pa.total_allocated_bytes()
    held = [pa.total_allocated_bytes() - before for _ in members(as_archive(entry_at(str(path))), Rules())]
    assert len(held) == 250 and max(held) < path.stat().st_size / 3


def test_tables_at_a_url(tmp_path, index):
    fsspec = pytest.importorskip("fsspec")
    files = {"a.parquet": shard(tmp_path / "a.parquet", [jpeg(0), jpeg(1)]).read_bytes()}
    files |= {"list.csv": b"path,label\n2.jpg,owl\n", "2.jpg": jpeg(2)}
    fsspec.filesystem("memory").pipe({f"/tables/{name}": data for name, data in files.items()})
    index.add(["memory://tables/a.parquet", "memory://tables/list.csv"])
    assert sorted(map(read_ref, all_refs(index))) == sorted(jpegs(3).values())
    assert meta_of(index)["2.jpg"] == {"label": "owl"}


@pytest.mark.parametrize(
    ("text", "labelled"),
    [
        ('0.jpg\n"b, c.jpg"\n', False),
        ("My images\n\nfile\r\n0.jpg\r\nb, c.jpg\r\n0.jpg", False),
        ("\ufeffsep=;\nName;File path;Size\nA;./0.jpg;1,5\n;;\nB;b, c.jpg;2\n", False),
        ('0.jpg,cat\n"b, c.jpg",dog\n', True),
        ("Images\t\nBild\tLabel\n0.jpg\tcat\nb, c.jpg\tdog\n", True),
        ('url,image,class\nmemory://x,0.jpg,cat\nmemory://y,"b, c.jpg",dog\n', True),
    ],
)
def test_a_list_of_paths_as_spreadsheets_save_it(tmp_path, index, text, labelled):
    write(
        tmp_path, {"0.jpg": jpeg(0), "b, c.jpg": jpeg(1), "unlisted.jpg": jpeg(2), "list.csv": text.encode()}
    )
    assert counts(index.add(tmp_path / "list.csv")) == {"added": 2}
    labels = [{"label": "cat"}, {"label": "dog"}] if labelled else [{}, {}]
    assert meta_of(index) == dict(zip(("0.jpg", "b, c.jpg"), labels, strict=True))


def test_a_list_with_named_columns_beside_its_folder(tmp_path, index):
    text = b'a,b,kind,caption\n0.jpg,1.jpg,owl,"Two\nlines"\n1.jpg,gone.jpg,owl,\n'
    folder = write(tmp_path / "set", {**jpegs(2), "list.csv": text, "bills.csv": b"day,sum\n1,2\n"})
    with pytest.raises(InputError, match="any of the columns 'a', 'b'"):
        index.add(folder / "list.csv")
    summary = index.add([folder, folder / "list.csv", folder / "bills.csv"], columns=Columns("b", "kind"))
    assert summary.added == 2 and len(summary.skipped) == 2
    assert meta_of(index) == {"0.jpg": {}, "1.jpg": {"label": "owl", "caption": "Two\nlines"}}


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz"])
def test_a_sample_gives_its_images_its_label_and_caption(tmp_path, index, name):
    caption = "A caption that is longer than the head of any file."
    files = {
        "v1.0/0.cls": b"3\n",
        "v1.0/0.jpg": jpeg(0),
        "v1.0/0.txt": caption.encode(),
        "v1.0/1.jpg": jpeg(1),
    }
    index.add(pack(tmp_path / name, files | {"v1.0/1.notes.txt": b"no caption"}))
    assert meta_of(index) == {"0.jpg": {"label": "3", "caption": caption}, "1.jpg": {}}


def test_dicts_of_bytes_and_path_are_images(tmp_path, index):
    path = str(write(tmp_path, jpegs(1)) / "0.jpg")
    items = [{"bytes": jpeg(1), "path": "1.jpg"}, ("key", {"bytes": None, "path": path})]
    summary = index.add([*items, ("null", {"bytes": None, "path": None})])
    assert index.keys() == ["1.jpg", "key"] and counts(summary) == {"added": 2, "skipped": 1}
    assert index.add({"bytes": jpeg(2), "path": "2.jpg"}).added == 1
