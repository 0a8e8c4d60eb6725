"""Objects behind fsspec URLs. Every failure leaves here as an OSError, after retries."""

import datetime
import functools
import io
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from huesift.errors import InputError
from huesift.sources.entries import URL, Entry, stamp_of

Result = TypeVar("Result")

#: Seconds before each further attempt.
RETRY_PAUSES = (0.2, 1.0, 3.0)
#: The most that S3 returns at once.
PAGE_KEYS = 1000
#: Requests in flight for each process: a small object's latency is many times its decoding.
REQUESTS = 16

WEB = ("http://", "https://")
_NO_CREDENTIALS = "no AWS credentials were found; for a public bucket, set FSSPEC_S3_ANON=true"
_PAGE = "it is a web page or a folder, which HTTP cannot list; give the URL of each picture or archive"


def _locate(url: str) -> tuple[Any, str]:
    """The file system and the path in it. fsspec keeps one instance for each process."""
    scheme, _, rest = url.partition("://")
    try:
        import fsspec

        # Only the host is parsed: fsspec would read "::" in an object's name as a chain of URLs.
        options = {}
        if scheme in ("s3", "s3a"):  # botocore's own pool would hold all but 10 requests back
            configured = fsspec.config.conf.get(scheme, {}).get("config_kwargs", {})
            options["config_kwargs"] = {"max_pool_connections": REQUESTS, **configured}
        system = fsspec.url_to_fs(f"{scheme}://{rest.partition('/')[0]}", **options)[0]
    except ImportError as error:
        raise InputError(f"cannot read {url}: {error}; for S3 and HTTP, pip install 'huesift[s3]'") from None
    except ValueError as error:
        raise InputError(f"cannot read {url}: {error}; give a path or an fsspec URL") from None
    return system, system._strip_protocol(url)


def _retried(request: Callable[[], Result]) -> Result:
    pauses = iter(RETRY_PAUSES)
    while True:
        try:
            return request()
        except FileNotFoundError:
            raise FileNotFoundError("no such object") from None
        except Exception as error:  # each back end has exceptions of its own
            if type(error).__name__ == "NoCredentialsError":
                raise OSError(_NO_CREDENTIALS) from error
            pause = next(pauses, None)
            if pause is None or isinstance(error, PermissionError):
                said = str(error) if isinstance(error, OSError) else ""
                raise OSError(said or f"{type(error).__name__}: {error}") from error
            time.sleep(pause)


def _entry(key: str, info: dict[str, Any]) -> Entry:
    facts = {name.lower(): value for name, value in info.items()}
    when = next((facts[n] for n in ("lastmodified", "last_modified", "mtime", "created") if n in facts), 0)
    seconds = when.timestamp() if isinstance(when, datetime.datetime) else when
    size = int(facts.get("size") or 0)
    # With nothing to tell a change by, the object is fetched on every run.
    stamp = stamp_of(size, facts.get("etag") or str(when or time.time_ns()))
    return Entry(key, URL, size, int(seconds * 1e9) if isinstance(seconds, int | float) else 0, stamp)


def probe(url: str) -> Entry | None:
    """The object at `url`, or None if that is a prefix."""
    system, path = _locate(url)
    if url.startswith(WEB):
        from huesift.sources import web

        info = _retried(lambda: web.info(system, url))
    else:
        info = _retried(lambda: system.info(path, **({"refresh": True} if _is_s3(system) else {})))
    if info["type"] == "page":
        raise OSError(_PAGE)
    if info["type"] == "directory":
        return None
    if info.get("size") is None:
        raise OSError("the server does not give its size")
    return _entry(url, info)


def object_at(url: str) -> Entry:
    entry = probe(url)
    if entry is None:
        raise OSError("not an object")
    return entry


def list_prefix(url: str) -> Iterator[Entry]:
    """Every object under `url`, a page at a time."""
    system, path = _locate(url)
    path = path.rstrip("/")
    for name, info in _s3_objects(system, path) if _is_s3(system) else _objects(system, path):
        yield _entry(url + name[len(path) :], info)


def _is_s3(system: Any) -> bool:
    return hasattr(system, "call_s3")


def _s3_objects(system: Any, path: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """s3fs's own listings gather every page before they return."""
    bucket, _, prefix = f"{path}/".partition("/")
    query = {"Bucket": bucket, "Prefix": prefix, "MaxKeys": PAGE_KEYS}
    while True:
        page = _retried(functools.partial(system.call_s3, "list_objects_v2", **query))
        for info in page.get("Contents", ()):
            if not info["Key"].endswith("/"):
                yield f"{bucket}/{info['Key']}", info
        if not page.get("IsTruncated"):
            return
        query["ContinuationToken"] = page["NextContinuationToken"]


def _objects(system: Any, path: str) -> Iterator[tuple[str, dict[str, Any]]]:
    folders = [path]
    while folders:
        folder = folders.pop()
        system.invalidate_cache(folder)
        for info in _retried(functools.partial(system.ls, folder, detail=True)):
            name = info["name"].rstrip("/")
            if not name.startswith(f"{folder}/"):
                continue
            if info["type"] == "directory":
                folders.append(name)
            elif info["type"] == "file":
                yield name, info


def fetch(url: str, start: int, end: int) -> bytes:
    """A range of an object's bytes."""
    system, path = _locate(url)
    if url.startswith(WEB):
        from huesift.sources import web

        return _retried(lambda: web.read(system, url, start, end))
    return bytes(_retried(lambda: system.cat_file(path, start=start, end=end)))


class RemoteFile(io.RawIOBase):
    """An object of known size as a seekable file, in which each read is one retried request."""

    def __init__(self, url: str, size: int | None = None) -> None:
        self._url, self._at = url, 0
        self._size = object_at(url).size if size is None else size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        at = offset + (0, self._at, self._size)[whence]
        if at < 0:
            raise OSError("seek before the start of the object")
        self._at = at
        return at

    def readinto(self, buffer: Any) -> int:
        end = min(self._at + len(buffer), self._size)
        data = fetch(self._url, self._at, end) if end > self._at else b""
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)
