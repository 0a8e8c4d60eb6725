"""Reading the IMAGE... arguments of `describe`, `search` and `classify`."""

import itertools
from collections.abc import Iterator, Sequence

from huesift import Classes, Descriptor, ImageError, InputError, Workers, describe_many
from huesift.cli.options import expand_sources
from huesift.cli.output import counted, say

#: Images in one batch of queries.
_BATCH_IMAGES = 1024


def query_batches(
    images: Sequence[str], classes: Classes, workers: Workers, *, quick: bool = True
) -> Iterator[tuple[Sequence[str], Sequence[Descriptor]]]:
    """Absolute paths or URLs, and their descriptors. Unreadable images are named and counted."""
    paths, read = expand_sources(images), 0
    answers = describe_many(paths, classes, workers, quick=quick)
    while some := list(itertools.islice(answers, _BATCH_IMAGES)):
        good = []
        for path, answer in some:
            if isinstance(answer, ImageError):
                say(f"skipped: {answer}")
            else:
                good.append((path, answer))
        read += len(good)
        if good:
            yield [path for path, _ in good], [descriptor for _, descriptor in good]
    if paths and not read:
        raise InputError("no image could be read; give the paths of image files")
    if read < len(paths):
        say(f"{counted(read, 'image')} read, {len(paths) - read:,} skipped")
