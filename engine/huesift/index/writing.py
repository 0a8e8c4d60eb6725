"""The calls that change an index."""

import contextlib
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from huesift.index.arguments import Key, Source, as_names
from huesift.index.handle import Handle
from huesift.meta import Changes, checked_changes
from huesift.results import Progress, silent
from huesift.store import Conditions

if TYPE_CHECKING:
    from huesift.ingest.adding import Summary


class Writing(Handle):
    def add(
        self,
        items: "Source | Iterable[Source]",
        *,
        labels: Mapping[Any, str] | None = None,
        meta: Changes | None = None,
        image_column: str | None = None,
        label_column: str | None = None,
        exclude: str | Iterable[str] = (),
        min_size: int = 0,
        progress: Progress | None = None,
    ) -> "Summary":
        """Add or update images. Only new and changed files are read; those gone from a named folder are dropped.

        Args:
            items: Paths, folders, archives, Parquet and CSV files, URLs, (key, image) and (key, image, meta).
            labels: A label for each key or path, for `classify`.
            meta: Fields for all these images, unchanged ones too. Fields that are not named keep their values.
            image_column, label_column: The columns of Parquet and CSV files, if they are not found unaided.
            exclude: Glob patterns of files and folders to pass over.
            min_size: Pass over images with a shorter side, in pixels.
            progress: Called with a stage's name, the items done, and their total or None.

        Example:
            index.add(["photos/", ("upload-17", image, {"seller": 7})])
        """
        from huesift.copies.keeper import named_places
        from huesift.ingest.adding import add
        from huesift.sources.columns import Columns

        if labels is not None and hasattr(labels, "items"):  # a pandas Series is no Mapping
            from huesift.study.labels import check_spellings

            check_spellings(str(label) for _, label in labels.items() if label is not None)
        self._sources.update(dict.fromkeys(named_places(items)))
        return add(
            self.store,
            items,
            workers=self._workers,
            labels=labels,
            meta=meta,
            keypoints=not self.quick,
            columns=Columns(image_column, label_column),
            exclude=exclude,
            min_size=min_size,
            progress=progress or silent,
        )

    def set_meta(self, keys: Key | Iterable[Key], meta: Changes) -> None:
        """Change the metadata of stored images, each of which gets a new id.

        Args:
            keys: If one is not in the index, InputError is raised and nothing changes.
            meta: Fields that are not named keep their values, and None takes one away.

        Example:
            index.set_meta("upload-17", {"category": "bags", "sale": None})
        """
        from huesift.ingest.editing import change_meta

        changes, names = checked_changes(meta), self._stored(keys)[0]
        change_meta(self.store, names, lambda _: changes)

    def remove(
        self,
        keys: Key | Iterable[Key] | None = None,
        *,
        where: Conditions | None = None,
        unless: Conditions | None = None,
        erase: bool = False,
    ) -> int:
        """Remove images, and return how many went.

        Args:
            keys: Keys, or the absolute paths of files, folders and archives.
            where, unless: Choose by metadata, as in `search`; among `keys`, if those are given too.
            erase: Leave nothing of any removed image in the index's folder. It rewrites each shard that held one.

        Example:
            index.remove(where={"seller": 7}, erase=True)
        """
        from huesift.ingest.editing import remove

        names = (
            None
            if keys is None
            else [n if isinstance(n, str) else os.path.abspath(n) for n in as_names(keys)]
        )
        return remove(self.store, names, relative=False, where=where, unless=unless, erase=erase)[0]

    def remove_sources(
        self,
        names: Iterable[str] | None,
        *,
        where: Conditions | None = None,
        unless: Conditions | None = None,
        erase: bool = False,
    ) -> tuple[int, list[str]]:
        """Like `remove`, with the same `where`, `unless` and `erase`, for `names` as people type them.

        A name that is no key may be a relative path. Returns how many images went, and the names that matched nothing.

        Example:
            removed, unknown = index.remove_sources(sys.argv[1:])
        """
        from huesift.ingest.editing import remove

        return remove(
            self.store, [names] if isinstance(names, str) else names, where=where, unless=unless, erase=erase
        )

    def merge(self, other: Handle | Key, *, progress: Progress | None = None) -> int:
        """Copy in the images of another index, and return how many.

        Args:
            other: An index with the same classes, or its folder. Where keys clash, its image wins.
            progress: As in `add`.

        Example:
            index.merge("part1.huesift")
        """
        from huesift.ingest.editing import merge

        with contextlib.nullcontext(other) if isinstance(other, Handle) else Handle.open(other) as source:
            return merge(self.store, source.store, progress=progress or silent)

    def compact(self) -> None:
        """Merge the shards, free the space of removed images, and clear their hashes from what sweeps remember.

        Example:
            index.compact()
        """
        from huesift.ingest.cache import forget_removed

        self.store.compact()
        forget_removed(self.path, self.store.snapshot())

    def backup(self, path: Key) -> int:
        """Copy the index to `path`, a new or empty folder, and return how many images the copy holds.

        The copy is of one commit, whatever is written meanwhile, and opens like any index.

        Example:
            index.backup("backups/monday")
        """
        from huesift.store.backup import backup

        return backup(self.store, path)
