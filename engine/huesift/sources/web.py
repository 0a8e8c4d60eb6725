"""HTTP and HTTPS, through fsspec's session so that its settings hold.

fsspec's own calls hide the status: they take every failure for a missing object, and a whole body for a range.
"""

import contextlib
import email.utils
import functools
import tempfile
import threading
import time
from collections.abc import Iterator
from typing import Any

import aiohttp
from fsspec.asyn import sync

from huesift.decode import has_image_extension
from huesift.sources.entries import is_archive
from huesift.workers.pool import deadline

#: A silent server is given up on before a worker's hang timer runs out. A transfer may take any time.
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=15, sock_read=45)
#: Archives that each process keeps on disk. Members tend to be read an archive at a time.
_KEPT_COPIES = 4
#: For how many seconds a copy is trusted if the server gives no way to tell a change.
_BLIND_SECONDS = 60
_OK, _PARTIAL, _PAST_THE_END = 200, 206, 416

_copying = threading.Lock()


def info(system: Any, url: str) -> dict[str, Any]:
    """Size, type and version, under the names that fsspec gives them."""
    for method in ("HEAD", "GET"):  # signed URLs and some servers refuse HEAD
        with _response(system, method, url) as response:
            if response.ok and response.content_length is not None:
                break
    _check(response)
    kind, path = response.content_type, response.url.path
    if kind == "text/html" or (path.endswith("/") and not kind.startswith("image/")):
        asked = system.encode_url(url).path
        if not has_image_extension(asked) and not is_archive(asked):
            return {"type": "page"}
    facts = {"type": "file", "size": response.content_length, "etag": response.headers.get("ETag")}
    with contextlib.suppress(ValueError):
        facts["mtime"] = email.utils.parsedate_to_datetime(response.headers.get("Last-Modified", ""))
    return facts


def read(system: Any, url: str, start: int, end: int) -> bytes:
    """A range of bytes, also from a server that always sends the whole."""
    with _response(system, "GET", url, Range=f"bytes={start}-{end - 1}") as response:
        if response.status == _PAST_THE_END:
            return b""
        _check(response)
        if response.status == _PARTIAL or not start:
            return bytes(sync(system.loop, _first_bytes, response, end - start))
        version = response.headers.get("ETag") or response.headers.get("Last-Modified")
        version = version or time.monotonic() // _BLIND_SECONDS
        with _copying:
            copy = _copy(url, response.content_length, version)
            return copy.read(_body(system, response), start, end)


class _Copy:
    """A whole object in a temporary file, so that it is not downloaded again for each range."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="huesift-")  # noqa: SIM115
        self._complete = False

    def __del__(self) -> None:
        self._file.close()

    def read(self, body: Iterator[bytes], start: int, end: int) -> bytes:
        if not self._complete:
            self._file.seek(0)
            self._file.writelines(body)
            self._complete = True
        self._file.seek(start)
        return self._file.read(end - start)


@functools.lru_cache(maxsize=_KEPT_COPIES)
def _copy(*identity: object) -> _Copy:
    return _Copy()


@contextlib.contextmanager
def _response(system: Any, method: str, url: str, **headers: str) -> Iterator[Any]:
    options = {"timeout": system.client_kwargs.get("timeout", _TIMEOUT), **system.kwargs}
    options["headers"] = {**options.get("headers", {}), "Accept-Encoding": "identity", **headers}

    async def send() -> Any:
        session = await system.set_session()
        return await session.request(method, system.encode_url(url), **options)

    response = sync(system.loop, send)
    try:
        yield response
    finally:
        system.loop.call_soon_threadsafe(response.release)


def _check(response: Any) -> None:
    if response.status not in (_OK, _PARTIAL):
        kinds = {401: PermissionError, 403: PermissionError, 404: FileNotFoundError, 410: FileNotFoundError}
        raise kinds.get(response.status, OSError)(f"the server answered {response.status} {response.reason}")


async def _first_bytes(response: Any, count: int) -> bytes:
    parts = []
    while count and (part := await response.content.read(count)):
        deadline()
        parts.append(part)
        count -= len(part)
    return b"".join(parts)


def _body(system: Any, response: Any) -> Iterator[bytes]:
    while part := sync(system.loop, response.content.readany):
        deadline()
        yield part
