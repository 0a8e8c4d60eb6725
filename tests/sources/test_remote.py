"""Object storage and a Dask cluster, both real and both on loopback."""

import functools
import json
import logging
import os
import time

import boto3
import fsspec
import psutil
import pytest
import s3fs
from aiobotocore.client import AioBaseClient
from click.testing import CliRunner
from distributed import Client, LocalCluster
from moto.server import ThreadedMotoServer

from huesift.cli import main
from huesift.demo import draw_demo
from huesift.errors import ImageError, InputError
from huesift.ingest import adding, chunks
from huesift.ingest.pictures import fold_pictures
from huesift.ingest.reading import read_chunk
from huesift.opening import refs
from huesift.sources import remote
from huesift.sources.content import prepared, read_ref
from huesift.workers import processes
from huesift.workers.budget import FILES
from huesift.workers.pool import Failed, Workers
from tests.support.indexed import Indexed, counts, jpeg, jpegs, pack, python, write
from tests.support.tables import shard

COMMAND = "from huesift.cli import main; main()"


@pytest.fixture(scope="module")
def s3():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    settings = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": endpoint,
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in settings.items():
            patch.setenv(name, value)
        s3fs.S3FileSystem.clear_instance_cache()
        yield boto3.client("s3", endpoint_url=endpoint)
    server.stop()


@pytest.fixture
def upload(s3, monkeypatch):
    """Puts files in a new bucket, or deletes those given as None, and returns the bucket's URL."""
    monkeypatch.setattr(remote, "RETRY_PAUSES", (0, 0, 0))
    monkeypatch.setattr(remote, "PAGE_KEYS", 3)
    bucket = f"bucket{len(s3.list_buckets()['Buckets'])}"
    s3.create_bucket(Bucket=bucket)

    def put(files):
        for name, data in files.items():
            if data is None:
                s3.delete_object(Bucket=bucket, Key=name)
            else:
                s3.put_object(Bucket=bucket, Key=name, Body=data)
        return f"s3://{bucket}"

    return put


@pytest.fixture(scope="module")
def client(s3):
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    # The scheduler serves HTTP even with no dashboard, by default on a fixed port.
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, scheduler_kwargs=scheduler, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        me = psutil.Process()
        sockets = [one for process in [me, *me.children()] for one in process.net_connections()]
        assert {one.laddr.ip for one in sockets if one.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
        yield client


@pytest.fixture
def index(tmp_path):
    return Indexed(tmp_path / "index")


def read_all(index):
    snapshot = index.store.snapshot()
    given = refs(snapshot, snapshot.slots())
    with prepared(given, workers=index.workers, folder=index.store.path) as ready:
        return {ref.key: read_ref(spooled) for ref, spooled in zip(given, ready, strict=True)}


def test_a_bucket_is_listed_in_pages_and_kept_up_to_date(index, upload, monkeypatch):
    files = jpegs(5) | {"sub/a b+é::%20.jpg": jpeg(5), "sub/blob": jpeg(6)}
    others = {
        "p/a.txt": b"text",
        "p/sub/": b"",
        "p/empty.jpg": b"",
        "p2/a.jpg": jpeg(9),
        "p/@eaDir/a.jpg": b"",
    }
    url = upload({f"p/{name}": data for name, data in files.items()} | others)
    sources = [f"{url}/p/0.jpg", f"{url}/p/sub", f"{url}/p/", f"{url}/p/1.jpg"]
    assert counts(index.add(sources)) == {"added": 7, "other_files": 1, "skipped": 1}
    assert read_all(index) == {f"{url}/p/{name}": data for name, data in files.items()}
    with monkeypatch.context() as patch:
        patch.setattr(AioBaseClient, "_make_api_call", failing({"GetObject": 99}))
        assert counts(index.add(sources[::-1])) == {"unchanged": 7, "other_files": 1, "skipped": 1}
    upload({"p/0.jpg": None, "p/1.jpg": jpeg(20), "p/empty.jpg": None})
    with pytest.raises(ImageError):
        read_all(index)
    assert counts(index.add(url, exclude="sub")) == {
        "added": 2,
        "unchanged": 3,
        "other_files": 1,
        "removed": 2,
    }


def failing(times, after=0):
    """Makes each named S3 call fail that many times, once `after` of them have passed."""
    real, calls = AioBaseClient._make_api_call, dict.fromkeys(times, 0)

    async def call(self, method, *args, **options):
        if method in calls:
            calls[method] += 1
            if after < calls[method] <= after + times[method]:
                raise RuntimeError("the connection broke")
        return await real(self, method, *args, **options)

    return call


@pytest.mark.parametrize(
    ("call", "times", "after", "expected"),
    [
        ("GetObject", 2, 0, {"added": 1, "unchanged": 7}),
        ("ListObjectsV2", 2, 2, {"added": 1, "unchanged": 7}),
        ("GetObject", 99, 0, {"unchanged": 7, "skipped": 1}),
        ("ListObjectsV2", 99, 2, {"added": 1, "unchanged": 2, "skipped": 1}),
    ],
)
def test_failures_are_retried_and_never_taken_for_removal(
    index, upload, monkeypatch, call, times, after, expected
):
    url = upload({f"p/{name}": data for name, data in jpegs(8).items()}) + "/p"
    index.add(url)
    upload({"p/0.jpg": jpeg(20)})
    monkeypatch.setattr(AioBaseClient, "_make_api_call", failing({call: times}, after))
    assert counts(index.add(url)) == expected and len(index.keys()) == 8


def test_an_emptied_or_unknown_source_drops_nothing(index, upload):
    url = upload(jpegs(1))
    index.add(url)
    upload({"0.jpg": None})
    assert counts(index.add(url)) == {"skipped": 1}
    for source in (f"{url}/nothing", "s3://no-such-bucket", "nonsense://a/b"):
        with pytest.raises(InputError, match="cannot read"):
            index.add(source)
    assert len(index.keys()) == 1


def test_other_file_systems(index, tmp_path):
    memory = fsspec.filesystem("memory")
    memory.pipe({f"/pictures/sub/{name}": data for name, data in jpegs(3).items()})
    assert counts(index.add("memory://pictures")) == {"added": 3}
    memory.rm("/pictures/sub/0.jpg")
    assert counts(index.add("memory://pictures")) == {"unchanged": 2, "removed": 1}
    assert read_all(index)["memory://pictures/sub/1.jpg"] == jpeg(1)
    index.add(write(tmp_path / "a b", jpegs(1)).as_uri())
    assert str(tmp_path / "a b/0.jpg") in index.labels()


def test_archives_in_a_bucket(index, upload, tmp_path):
    names = ["a.tar", "b.tar.gz", "c.zip"]
    url = upload({name: pack(tmp_path / name, jpegs(3, 3 * n)).read_bytes() for n, name in enumerate(names)})
    result = python(COMMAND, "index", url, "--index", index.store.path)
    assert result.returncode == 0 and "9 images read" in result.stderr, result.stderr
    assert read_all(index) == {f"{url}/{names[n // 3]}::{n}.jpg": jpeg(n) for n in range(9)}
    assert counts(index.add(url)) == {"unchanged": 9}


def read_then_die(flag, job, chunk):
    outcome = read_chunk(job, chunk)
    assert outcome.batch is None
    if not flag.exists():
        flag.touch()
        os._exit(9)
    return outcome


def count(pictures):
    return sum(1 for _ in pictures)


def test_a_cluster_gives_the_same_rows_though_a_worker_is_killed(index, client, tmp_path, monkeypatch):
    root = write(tmp_path / "p", jpegs(40) | {"bad.jpg": b"nonsense"})
    for n, name in enumerate(["a.tar", "b.tar.gz", "c.zip"]):
        pack(root / name, jpegs(5, 100 + 5 * n))
    local = index.add(root)
    clustered = Indexed(tmp_path / "clustered", Workers(client=client))
    monkeypatch.setattr(chunks, "_CLUSTER_COSTS", (1000, 1000))
    monkeypatch.setattr(adding, "read_chunk", functools.partial(read_then_die, tmp_path / "died"))
    summary = clustered.add(root)
    assert (tmp_path / "died").exists() and summary == local and len(summary.ids) == 56
    assert clustered.contents() == index.contents() and read_all(clustered) == read_all(index)
    assert clustered.store.check() == []
    assert counts(clustered.add(root.rename(tmp_path / "q"))) == {"moved": 55, "skipped": 1}
    assert sum(fold_pictures(count, tmp_path / "q", workers=clustered.workers)) == 55


def hang_on_zero(number):
    if not number:
        with FILES.reserved(1 << 40):
            time.sleep(30)
    with FILES.reserved(1 << 40):
        time.sleep(0.4)  # a batch may take longer than the limit, which is for each item
    return number


def test_a_hung_item_on_a_cluster_fails_alone_and_frees_its_memory(client, monkeypatch):
    monkeypatch.setattr(processes, "HANG_SECONDS", 1)
    for items, expected in (([0, 1], [Failed("reading it hung for 1 s"), 1]), ([1, 2, 3], [1, 2, 3])):
        assert (
            list(Workers(client=client).map_items(hang_on_zero, (item for item in items), heavy=True))
            == expected
        )


def test_the_command_line_on_a_cluster(index, client, upload, tmp_path):
    url = upload({f"{n}.tar": pack(tmp_path / "a.tar", jpegs(3, 3 * n)).read_bytes() for n in range(4)})
    for expected in ("12 images read", "12 unchanged"):
        result = python(
            COMMAND, "index", url, "--index", "index", "--scheduler", client.scheduler.address, cwd=tmp_path
        )
        assert result.returncode == 0 and expected in result.stderr, result.stderr


def test_every_kind_of_source_gives_the_same_groups(client, upload, tmp_path):
    folder = tmp_path / "p"
    drawn = draw_demo(folder)
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.*")}
    url = upload(files)

    def groups(source, joint, *options):
        index = tmp_path / f"index{len(list(tmp_path.iterdir()))}"
        args = ["dedup", str(source), "--index", str(index), "--format", "jsonl", *options]
        result = CliRunner().invoke(main, args, catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
        prefix = f"{source}{joint}".replace(os.sep, "/")
        records = map(json.loads, result.stdout.replace("\\\\", "/").replace(prefix, "").splitlines())
        return {one["keep"]: {c["path"]: (c["kind"], c["score"]) for c in one["copies"]} for one in records}

    expected = groups(folder, "/")
    assert sum(map(len, expected.values())) == sum(map(len, drawn.values()))
    for name in ("a.tar", "a.zip"):
        assert groups(pack(tmp_path / name, files), "::") == expected
    assert groups(url, "/") == expected
    on_cluster = "--scheduler", client.scheduler.address
    assert groups(pack(tmp_path / "a.tar.gz", files), "::", *on_cluster) == expected


def test_a_public_bucket_is_read_as_the_error_says(s3, upload, tmp_path, monkeypatch):
    url = upload({})
    s3.put_bucket_acl(Bucket=url[5:], ACL="public-read")
    s3.put_object(Bucket=url[5:], Key="a.jpg", Body=jpeg(1), ACL="public-read")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    assert "set FSSPEC_S3_ANON=true" in python(COMMAND, "index", url, "--index", tmp_path / "i").stderr
    monkeypatch.setenv("FSSPEC_S3_ANON", "true")
    assert "1 image read" in python(COMMAND, "index", url, "--index", tmp_path / "i").stderr


def test_parquet_shards_in_a_bucket_are_read_on_a_cluster(tmp_path, upload, client):
    paths = [
        shard(tmp_path / f"{n}.parquet", [jpeg(n), jpeg(n + 2)], [0, 1], row_group_size=1) for n in range(2)
    ]
    url = upload({path.name: path.read_bytes() for path in paths})
    index = Indexed(tmp_path / "index", Workers(client=client))
    assert counts(index.add(url)) == {"added": 4}
    rows = {f"{url}/{n}.parquet::{row}": (n, row) for n in range(2) for row in range(2)}
    assert read_all(index) == {key: jpeg(n + 2 * row) for key, (n, row) in rows.items()}
    assert index.labels() == {key: ("cat", "dog")[row] for key, (_, row) in rows.items()}
