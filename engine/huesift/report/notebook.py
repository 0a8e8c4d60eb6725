"""Results as pictures in a notebook: plain HTML with no script, of a bounded size."""

import base64
import contextlib
import html
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from huesift.errors import HuesiftError
from huesift.opening import open_store
from huesift.report.previews import Source, find_sources, thumbnail, thumbnail_of
from huesift.results import Audit, Copy, Group, Hit, Member
from huesift.sources.content import Ref, prepared
from huesift.sources.entries import CALLER

Image = Hit | Member
#: The folder and the loader of each index that pictures may come from.
Indexes = Sequence[tuple[Path, Callable[[str], Any] | None]]

#: At most this many rows, pictures in all, and pixels a side, since notebooks are saved with their output.
_ROWS, _PICTURES, _SIDE = 10, 80, 160
#: Longer names and metadata are cut in a caption.
_CHARACTERS = 120
_ROW = '<p style="margin:8px 0 4px">{}</p><div style="display:flex;flex-wrap:wrap;gap:8px">{}</div>'
_IMAGE = '<img src="data:image/webp;base64,{}" alt="">'
_CARD = (
    f'<figure style="margin:0;width:{_SIDE}px;font-size:12px;overflow-wrap:anywhere">'
    f'<div style="height:{_SIDE}px;display:flex;align-items:center;justify-content:center">{{}}</div>'
    "<figcaption>{}</figcaption></figure>"
)


def as_html(results: Sequence[Any], indexes: Indexes) -> str:
    """The first of some results."""
    rows = list(_rows(results))
    most = _PICTURES // max(1, len(rows))
    pictures = _pictures([image for _, images in rows for image in images[:most]], indexes)
    parts = []
    for title, images in rows:
        cards = [_CARD.format(pictures[image.key], _caption(image)) for image in images[:most]]
        parts.append(_ROW.format(_text(title), "".join(cards) + _more(len(images) - most)))
    if isinstance(results[0], Group | list):
        parts.append(_more(len(results) - _ROWS))
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'  # a $ in a name is no formula


def _rows(results: Sequence[Any]) -> Iterator[tuple[str, Sequence[Image]]]:
    """Each group or query has a row with a title; single images share one that has none."""
    if not isinstance(results[0], Group | list):
        yield "", results
        return
    for at, result in enumerate(results[:_ROWS]):
        if isinstance(result, Group):
            yield f"Group {at + 1}: {result.reason}", (result.keeper, *result.copies)
        else:
            yield f"Query {at}", result


def _pictures(images: Sequence[Image], indexes: Indexes) -> dict[str, str]:
    """The markup for each key. Indexes are opened anew, as the caller's may be closed by now."""
    keys = [image.key for image in images]
    # A file can be shown even if its index has been deleted, as a temporary one for `against` has.
    sources = {
        each.key: Source(each.key) for each in images if isinstance(each, Member) and each.origin == "file"
    }
    webps: dict[str, bytes] = {}
    for path, loader in reversed(indexes):
        with contextlib.suppress(HuesiftError), contextlib.closing(open_store(path)) as store:
            sources |= (found := find_sources(keys, [store.snapshot()]))
            for key, source in found.items():
                if loader and isinstance(source.content, Ref) and source.content.origin == CALLER:
                    with contextlib.suppress(Exception):  # the stored gray thumbnail stands in
                        webps[key] = thumbnail_of(loader(key), _SIDE)
    stored = {key: each.content for key, each in sources.items() if isinstance(each.content, Ref)}
    with prepared(list(stored.values())) as ready:
        sources |= {key: sources[key]._replace(content=ref) for key, ref in zip(stored, ready, strict=True)}
        webps = {key: webps.get(key) or thumbnail(source, _SIDE) for key, source in sources.items()}
    tags = {key: _IMAGE.format(base64.b64encode(webp).decode()) for key, webp in webps.items() if webp}
    return dict.fromkeys(keys, "no preview") | tags


def _caption(image: Image) -> str:
    if isinstance(image, Hit):
        what = f"{image.score:.3f}"
    elif isinstance(image, Copy):
        what = " ".join((image.kind, *image.edits))
    else:
        what = " ".join(image.faults) if isinstance(image, Audit) else "keep"
    fields = ", ".join(f"{name}: {value}" for name, value in image.meta.items())
    key = image.key if len(image.key) <= _CHARACTERS else "…" + image.key[1 - _CHARACTERS :]
    return f"<b>{_text(what)}</b><br>{_text(key)}<br>{_text(fields)}"


def _text(text: str) -> str:
    """Cut, escaped, and with whatever is not printable spelled out."""
    text = text if len(text) <= _CHARACTERS else text[: _CHARACTERS - 1] + "…"
    return html.escape("".join(each if each.isprintable() else ascii(each)[1:-1] for each in text))


def _more(count: int) -> str:
    return f"<p>and {count:,} more</p>" if count > 0 else ""
