"""Reading the IMAGE... arguments of `describe`, `search` and `classify`."""

import functools
import itertools
import os
from collections.abc import Iterator, Sequence

from huesift.cli.options import expand_sources
from huesift.cli.output import counted, say
from huesift.describe.classes import Classes
from huesift.describe.descriptor import Descriptor
from huesift.describe.rows import describer_for
from huesift.errors import ImageError, InputError
from huesift.images import described
from huesift.ingest.reading import warm
from huesift.sources.entries import is_url
from huesift.workers.pool import Crashed, Workers, deadline
from huesift.workers.threads import spans

#: Images in one task, at most, and in one batch of queries.
_TASK_IMAGES, _BATCH_IMAGES = 16, 1024


def query_batches(
    images: Sequence[str], classes: Classes, workers: Workers
) -> Iterator[tuple[Sequence[str], Sequence[Descriptor]]]:
    """Absolute paths or URLs, and their descriptors. Unreadable images are named and counted."""
    paths, read = expand_sources(images), 0
    answers = zip(paths, _answers(paths, classes, workers), strict=True)
    while some := list(itertools.islice(answers, _BATCH_IMAGES)):
        good = []
        for path, answer in some:
            if isinstance(answer, str):
                say(f"skipped: {answer}")
            else:
                good.append((path if is_url(path) else os.path.abspath(path), answer))
        read += len(good)
        if good:
            yield [path for path, _ in good], [descriptor for _, descriptor in good]
    if paths and not read:
        raise InputError("no image could be read; give the paths of image files")
    if read < len(paths):
        say(f"{counted(read, 'image')} read, {len(paths) - read:,} skipped")


def _answers(paths: Sequence[str], classes: Classes, workers: Workers) -> Iterator[Descriptor | str]:
    size = max(1, min(_TASK_IMAGES, len(paths) // (4 * workers.count)))
    tasks = (paths[part] for part in spans(len(paths), size))
    describe = functools.partial(_describe, classes)
    for result in workers.map(describe, tasks, heavy=False, warm=functools.partial(warm, classes)):
        if not isinstance(result, Crashed):
            yield from result
        elif len(result.task) == 1:
            yield f"cannot read {result.task[0]}: {result.reason}"
        else:
            for path in result.task:
                yield from _answers([path], classes, workers)


def _describe(classes: Classes, paths: Sequence[str]) -> list[Descriptor | str]:
    answers: list[Descriptor | str] = []
    for path in paths:
        deadline()
        try:
            answers.append(described(path, describer_for(classes)))
        except ImageError as error:
            answers.append(str(error))
    return answers
