"""An upload service that rejects copies and keeps the rest. See docs/howto-uploads.md.

UPLOAD_FOLDER=uploads gunicorn examples.upload_service:app --preload -w 4 -k uvicorn_worker.UvicornWorker
"""

import logging
import os
import uuid
from pathlib import Path

from fastapi import FastAPI, Request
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
async def upload(request: Request) -> JSONResponse:
    """The request's body is the image file."""
    return await run_in_threadpool(admit, await request.body())


@app.get("/images")
def count() -> dict[str, int]:
    return {"count": len(index)}


def admit(data: bytes) -> JSONResponse:
    key = uuid.uuid4().hex  # never a name from the client, as it becomes a path
    try:
        # The file comes first: from the moment the key is in the index, any worker may load it.
        with replacing(load(key)) as file:
            file.write(data)
        admission = index.add_if_new(key, data)
    finally:
        if key not in index:
            load(key).unlink(missing_ok=True)
    if admission.added:
        return JSONResponse({"key": key}, status_code=201)
    copies = [{"key": copy.key, "kind": copy.kind, "edits": copy.edits} for copy in admission.copies]
    return JSONResponse({"copies": copies}, status_code=409)


@app.exception_handler(huesift.ImageError)
def unreadable(request: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, status_code=422)


@app.exception_handler(huesift.StoreError)  # UnverifiedError too: an earlier upload could not be read
@app.exception_handler(OSError)
def unavailable(request: Request, error: Exception) -> JSONResponse:
    # The message names the server's paths, so the client gets none of it.
    logging.getLogger(__name__).error("%s", error)
    return JSONResponse({"detail": "images cannot be stored right now"}, status_code=503)
