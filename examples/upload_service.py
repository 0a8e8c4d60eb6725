"""A marketplace's image service: it rejects other sellers' photos, searches, and erases. See docs/howto-uploads.md.

gunicorn examples.upload_service:app --preload -w 4 -k uvicorn_worker.UvicornWorker -b 127.0.0.1:8000
"""

import logging
import os
import uuid
from pathlib import Path
from typing import Annotated

from fastapi import FastAPI, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

import huesift
from huesift.filesystem import replacing

FOLDER = Path(os.environ.get("UPLOAD_FOLDER", "uploads")).absolute()
IMAGES = FOLDER / "images"
MAX_BYTES = int(os.environ.get("UPLOAD_MAX_BYTES", 20 * 2**20))


def load(key: str) -> Path:
    """Where an earlier upload is, so that huesift can compare its pixels with a new one's."""
    return IMAGES / key


# With --preload this runs once, and every forked worker inherits the kernels and the open index.
huesift.warmup()
IMAGES.mkdir(parents=True, exist_ok=True)
index = huesift.Index.open(FOLDER / "index", create=True, loader=load, workers=1)

app = FastAPI(openapi_url=None)
app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BYTES)


@app.post("/images")
async def upload(request: Request, seller: int | None = None, category: str = "other") -> JSONResponse:
    """The request's body is the image file."""
    return await run_in_threadpool(admit, await request.body(), seller, category)


@app.get("/images")
def count() -> dict[str, int]:
    return {"count": len(index)}


@app.get("/search")
def search(
    like: str | None = None,
    colour: str | None = None,
    category: str | None = None,
    offset: Annotated[int, Query(ge=0, le=1000)] = 0,
) -> list[dict[str, object]]:
    """Images like a stored one, or of a colour."""
    where = None if category is None else {"category": category}
    if like is not None:
        hits = index.search(index.descriptor(existing(like)), where=where, offset=offset)
    else:
        hits = index.search_colours(colour or "", where=where, offset=offset, ignore_background=True)
    return [{"key": hit.key, "score": hit.score, **hit.meta} for hit in hits]


@app.delete("/images/{key}")
def delete(key: str) -> dict[str, int]:
    return erase([existing(key)])


@app.delete("/sellers/{seller}")
def delete_seller(seller: int) -> dict[str, int]:
    return erase(index.keys(index.ids(where={"seller": seller})))


def existing(key: str) -> str:
    if key not in index:  # so a client's text never becomes a path
        raise HTTPException(404, "no such image")
    return key


def erase(keys: list[str]) -> dict[str, int]:
    for key in keys:  # the files go first: after a kill, the rows still say what is left to erase
        load(key).unlink(missing_ok=True)
    return {"erased": index.remove(keys, erase=True)}


def admit(data: bytes, seller: int | None, category: str) -> JSONResponse:
    key = uuid.uuid4().hex  # never a name from the client, as it becomes a path
    try:
        # The file comes first: from the moment the key is in the index, any worker may load it.
        with replacing(load(key)) as file:
            file.write(data)
        own = None if seller is None else {"seller": seller}  # a seller may list their own photo again
        admission = index.add_if_new(key, data, meta={"seller": seller, "category": category}, unless=own)
    finally:
        if key not in index:
            load(key).unlink(missing_ok=True)
    if admission.added:
        return JSONResponse({"key": key}, status_code=201)
    copies = [{"key": copy.key, "kind": copy.kind, "edits": copy.edits} for copy in admission.copies]
    return JSONResponse({"copies": copies}, status_code=409)


@app.exception_handler(huesift.InputError)  # an unreadable image, an unknown colour, too long a category
def refused(request: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, status_code=422)


@app.exception_handler(huesift.StoreError)  # UnverifiedError too: an earlier upload could not be read
@app.exception_handler(OSError)
def unavailable(request: Request, error: Exception) -> JSONResponse:
    # The message names the server's paths, so the client gets none of it.
    logging.getLogger(__name__).error("%s", error)
    return JSONResponse({"detail": "images cannot be stored right now"}, status_code=503)
