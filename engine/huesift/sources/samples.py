"""WebDataset samples: the members of a tar whose names agree up to the first dot."""

from collections.abc import Callable, Iterator

from huesift.meta import CAPTION, LABEL
from huesift.sources.columns import fields
from huesift.sources.containers import LARGE, Member

_FIELDS = {".cls": LABEL, ".txt": CAPTION}
#: A larger text file is no label or caption.
_MAX_TEXT_BYTES = 1 << 16
#: Members that are held back until their sample ends. More than this share a stem only by chance.
_MAX_MEMBERS = 64


def stem_of(name: str) -> str:
    """What the members of one sample share."""
    dot = name.find(".", name.rfind("/") + 2)
    return name if dot < 0 else name[:dot]


def is_sample_text(name: str, size: int) -> bool:
    return size <= _MAX_TEXT_BYTES and name[-4:] in _FIELDS


def with_texts(members: Iterator[Member], read: Callable[[int, int], bytes]) -> Iterator[Member]:
    """The members, each with the label and caption of its sample."""
    sample: list[Member] = []
    texts: dict[str, str] = {}
    stem, held = "", 0

    def finished() -> list[Member]:
        meta = fields(texts) if texts else None
        return [(*member[:5], meta) for member in sample] if meta else sample

    try:
        for member in members:
            name, size, _, place, content, _ = member
            if (own := stem_of(name)) != stem or len(sample) >= _MAX_MEMBERS or held >= LARGE:
                yield from finished()
                sample, texts, stem, held = [], {}, own, 0
            sample.append(member)
            held += len(content or b"")
            if len(name) == len(stem) + 4 and is_sample_text(name, size):
                data = read(place, size) if content is None else content
                texts[_FIELDS[name[-4:]]] = data.decode("utf-8-sig", "replace")
    except OSError:
        yield from finished()
        raise
    yield from finished()
