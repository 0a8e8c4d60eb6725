"""The calls that look for copies."""

import contextlib
import os
import tempfile
from collections.abc import Iterable
from typing import Any, Literal

from numpy.typing import ArrayLike

from huesift.describe.descriptor import Descriptor
from huesift.errors import InputError, StoreError
from huesift.images import read_one
from huesift.index.arguments import Image, Key, Source, require_many
from huesift.index.handle import Handle, viewer_of
from huesift.index.writing import Writing
from huesift.meta import Changes, checked_changes
from huesift.opening import is_index
from huesift.results import LEVELS, Admission, Copy, Group, Level, Progress, Results, silent, viewable
from huesift.sources.listing import as_items
from huesift.store import Batch, Conditions
from huesift.workers.pool import Workers
from huesift.workers.threads import thread_map


class Copies(Handle):
    def copies_of(
        self, image: Image, *, where: Conditions | None = None, unless: Conditions | None = None
    ) -> list[Copy]:
        """The indexed images made from the same picture, closest first. An indexed image finds itself.

        Args:
            image, where, unless: As in `search`. An image that the filter leaves out is never loaded.

        Example:
            stolen = index.copies_of(upload, unless={"seller": 7})
        """
        return self._copies_of(image, where, unless, self._workers)

    def copies_of_many(
        self, images: Iterable[Image], *, where: Conditions | None = None, unless: Conditions | None = None
    ) -> list[list[Copy]]:
        """`copies_of` for each of `images`, with the same `where` and `unless`, on all cores.

        The loader is called from several threads.

        Example:
            new = [path for path, copies in zip(paths, index.copies_of_many(paths)) if not copies]
        """
        require_many(images)
        if self._workers.isolate:  # pixels are checked in processes, which then supply the cores
            return Results(self._copies_of(image, where, unless, self._workers) for image in images)
        return Results(
            thread_map(
                lambda image: self._copies_of(image, where, unless, Workers(1)), images, self._workers.count
            )
        )

    def add_if_new(
        self,
        key: str,
        image: Image,
        *,
        level: Literal["identical", "same", "edited"] = "edited",
        meta: Changes | None = None,
        where: Conditions | None = None,
        unless: Conditions | None = None,
    ) -> Admission:
        """Add an image unless the index has a copy of it, in one atomic step. The result is true if it was added.

        Raises UnverifiedError, and adds nothing, if a likely copy cannot be checked.

        Args:
            key, image, meta: What to store, as in `add`.
            level: The loosest kind of copy that keeps it out.
            where, unless: Which stored images count, as in `search`.

        Example:
            if not index.add_if_new(key, upload, meta={"seller": 7}, unless={"seller": 7}): ...
        """
        from huesift.copies.admission import admit

        if not isinstance(key, str) or not key:
            raise InputError(f"key is {key!r}; give a non-empty str")
        if level not in LEVELS[:3]:
            raise InputError(f"level is {level!r}; give one of {', '.join(LEVELS[:3])}")
        meta = checked_changes(meta)
        return admit(
            self.store,
            *self._read(image, key),
            level=level,
            loader=self._loader,
            workers=self._workers,
            meta=meta,
            where=where,
            unless=unless,
        )

    def duplicates(
        self,
        level: Level = "edited",
        *,
        keep: Key = "best",
        ids: ArrayLike | None = None,
        where: Conditions | None = None,
        unless: Conditions | None = None,
        against: "Handle | tuple[Handle, ArrayLike | None] | Source | Iterable[Source] | None" = None,
        progress: Progress | None = None,
    ) -> list[Group]:
        """Groups of copies, each with one image to keep.

        Args:
            level: The loosest kind of copy to list.
            keep: "best", "oldest", "largest", or a folder whose files are preferred.
            ids: Sweep only these images.
            where, unless: Sweep only the images that these allow, as in `search`.
            against: A reference: an index or its folder, a pair (index, ids), or sources as in `add`. Groups then only
                pair this index's images with the reference's, which are always the keepers.
            progress: As in `add`.

        Example:
            leaks = train_index.duplicates(against="test/")
        """
        from huesift.copies.class_folders import with_folder_labels
        from huesift.copies.keeper import Keeping
        from huesift.copies.sweep import sweep

        with contextlib.ExitStack() as stack:
            indexes, sources = [self._chosen(ids, where, unless)], [*self._sources]
            if against is not None:
                reference, reference_ids = self._reference(against, stack, progress)
                indexes.append(reference._chosen(reference_ids))
                sources += reference._sources
            keeping = Keeping(keep, sources)
            groups = sweep(
                indexes, level=level, keep=keeping, workers=self._workers, progress=progress or silent
            )
            groups = with_folder_labels(groups, sources)
            return viewable(groups, viewer_of((rows.store.path, rows.loader) for rows in indexes))

    def _read(self, image: Image, key: str = "") -> tuple[Batch, Any]:
        """An image's row and content. A stored descriptor's content comes from the loader."""
        if isinstance(image, Descriptor) and image.key is not None and self._loader is not None:
            loaded = self._loader(image.key)
            image = image if loaded is None else loaded
        return read_one(image, self._describer, key)

    def _copies_of(
        self, image: Image, where: Conditions | None, unless: Conditions | None, workers: Workers
    ) -> list[Copy]:
        from huesift.copies.lookup import Lookup
        from huesift.copies.reading import IndexView

        (batch, content), (snapshot, allowed) = self._read(image), self._filtered(where, unless)
        view = IndexView(self.store, snapshot, self._loader, keypoints=not self.quick)
        return self._shown(
            [finding.copy for finding in Lookup(batch.rows, content, workers).find(view, allowed)]
        )

    def _reference(
        self, against: Any, stack: contextlib.ExitStack, progress: Progress | None
    ) -> tuple[Handle, ArrayLike | None]:
        """The index that `against` comes to, which lives as long as `stack`, and which of its images count."""
        if isinstance(against, str | os.PathLike) and is_index(against):
            return stack.enter_context(Handle.open(against)), None
        if isinstance(against, Handle):
            return against, None
        if isinstance(against, tuple) and against and isinstance(against[0], Handle):
            return against[0], against[1]
        try:
            folder = stack.enter_context(
                tempfile.TemporaryDirectory(prefix="huesift-", ignore_cleanup_errors=True)
            )
        except OSError as error:
            raise StoreError(
                f"cannot make a temporary index of the reference: {error.strerror}; "
                "free some space, or set TMPDIR to a folder that has some"
            ) from error
        items = list(as_items(against))
        loader = {item[0]: item[1] for item in items if isinstance(item, tuple) and len(item) > 1}.get
        other = Writing.open(folder, create=True, quick=self.quick, loader=loader, workers=self._workers)
        return stack.enter_context(other), other.add(items, progress=progress).ids
