"""The calls that look for similar pictures."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from huesift.describe.descriptor import Descriptor
from huesift.describe.rows import describer_for
from huesift.describe.voters import Method
from huesift.images import described
from huesift.index.arguments import Ids, Image, require_many
from huesift.index.handle import Handle
from huesift.results import Hit, Results
from huesift.search.prefilter import prefilter
from huesift.store import Conditions
from huesift.workers.threads import thread_map

if TYPE_CHECKING:
    from huesift.study.classify import Classification

#: The prefilter's default thresholds; they keep about 0.05% of a collection of photos.
HUE_MIN, HUE_MAX, QUALIFIER_MIN = 0.012, 0.036, 0.048


class Searches(Handle):
    def search(
        self,
        image: Image,
        k: int = 10,
        *,
        where: Conditions | None = None,
        unless: Conditions | None = None,
        offset: int = 0,
        method: Method = "default",
        exact: bool = False,
        explain: bool = False,
    ) -> list[Hit]:
        """The most similar images, best first.

        Args:
            image: A path, bytes, a binary file, a Pillow image, a uint8 RGB array or a descriptor.
            k: How many. That many come back whenever the index has them.
            where: Only images whose metadata has all these fields' values. A list means any of its values.
            unless: Leave out the images whose metadata has all of these.
            offset: Pass over this many of the best, for a later page.
            method: The learned ranking, the Borda vote, or one descriptor.
            exact: Rank every image, not only the likely ones.
            explain: Fill each hit's `ranks`.

        Example:
            hits = index.search("shoe.jpg", k=10, where={"category": "shoes"}, unless={"seller": 7})
        """
        return self.search_many(
            [image], k, where=where, unless=unless, offset=offset, method=method, exact=exact, explain=explain
        )[0]

    def search_many(
        self,
        images: Iterable[Image],
        k: int = 10,
        *,
        where: Conditions | None = None,
        unless: Conditions | None = None,
        offset: int = 0,
        method: Method = "default",
        exact: bool = False,
        explain: bool = False,
    ) -> list[list[Hit]]:
        """`search` for each of `images`, on all cores. It takes the same `k`, `where`, `unless`, `offset`, `method`,
        `exact` and `explain`.

        Example:
            for path, hits in zip(paths, index.search_many(paths, k=5)): ...
        """
        from huesift.search.ranking import page, rank

        rows, (snapshot, allowed) = self._rows(images), self._filtered(where, unless)
        wanted, cores = page(snapshot, allowed, k, offset), self._workers.count
        found = rank(
            snapshot,
            rows,
            wanted,
            method=method,
            exact=exact,
            explain=explain,
            workers=cores,
            allowed=allowed,
        )
        return Results(map(self._shown, found))

    def search_colours(
        self,
        colours: str | Iterable[str] | Mapping[str, float],
        k: int = 10,
        *,
        where: Conditions | None = None,
        unless: Conditions | None = None,
        offset: int = 0,
        ignore_background: bool = False,
    ) -> list[Hit]:
        """The images that hold most of some colours, best first.

        Args:
            colours: Names such as "dark red", or hex colours, with or without relative weights.
            k, where, unless, offset: As in `search`.
            ignore_background: Leave out a plain ground, such as the white around a product.

        Example:
            hits = index.search_colours({"dark red": 0.6, "#ffffff": 0.2}, k=10)
        """
        from huesift.search.colours import ColourQuery, rank_by_colour
        from huesift.search.ranking import as_hits, page

        query = ColourQuery(colours, ignore_background=bool(ignore_background))
        snapshot, allowed = self._filtered(where, unless)
        wanted = page(snapshot, allowed, k, offset)
        slots, scores = rank_by_colour(snapshot, query, wanted.stop, allowed)
        return self._shown(as_hits(snapshot, slots[wanted], scores[wanted]))

    def prefilter(
        self,
        image: Image,
        *,
        where: Conditions | None = None,
        unless: Conditions | None = None,
        hue_min: float = HUE_MIN,
        hue_max: float = HUE_MAX,
        qualifier_min: float = QUALIFIER_MIN,
    ) -> Ids:
        """The ids of the images of about the same colours, in no set order.

        Args:
            image, where, unless: As in `search`.
            hue_min, hue_max, qualifier_min: With Bhattacharyya distances `D_H` of hue and `D_Q` of qualifier, an image
                is kept if `D_H < hue_min`, or if `D_H < hue_max` and `D_Q < qualifier_min`.

        Example:
            keys = index.keys(index.prefilter("beach.jpg"))
        """
        row, (snapshot, allowed) = self._query_row(image), self._filtered(where, unless)
        return prefilter(snapshot, row, (hue_min, hue_max, qualifier_min), 1, allowed)[0]

    def prefilter_many(
        self,
        images: Iterable[Image],
        *,
        where: Conditions | None = None,
        unless: Conditions | None = None,
        hue_min: float = HUE_MIN,
        hue_max: float = HUE_MAX,
        qualifier_min: float = QUALIFIER_MIN,
    ) -> list[Ids]:
        """`prefilter` for each of `images`, on all cores. It takes the same `where`, `unless`, `hue_min`, `hue_max`
        and `qualifier_min`.

        Example:
            counts = [len(ids) for ids in index.prefilter_many(paths)]
        """
        rows, (snapshot, allowed) = self._rows(images), self._filtered(where, unless)
        return prefilter(snapshot, rows, (hue_min, hue_max, qualifier_min), self._workers.count, allowed)

    def classify(self, image: Image, *, k: int = 10, method: Method = "default") -> "Classification":
        """The label that the `k` nearest to `image` by `method` vote for.

        An image's label is the one that it was given, or else its folder's name.

        Example:
            label = index.classify("unknown.jpg").label
        """
        return self.classify_many([image], k=k, method=method)[0]

    def classify_many(
        self, images: Iterable[Image], *, k: int = 10, method: Method = "default"
    ) -> "list[Classification]":
        """`classify` for each of `images`, on all cores, with the same `k` and `method`.

        Example:
            labels = [each.label for each in index.classify_many(paths)]
        """
        from huesift.study.classify import classify

        rows = self._rows(images)
        return classify(self.store.snapshot(), rows, k=k, method=method, workers=self._workers.count)

    def _rows(self, images: Iterable[Image]) -> NDArray[Any]:
        require_many(images)
        if isinstance(images, list | tuple) and all(isinstance(image, Descriptor) for image in images):
            rows: Iterable[NDArray[Any]] = map(self._query_row, images)
        else:
            rows = thread_map(self._query_row, images, self._workers.count)
        dtype = describer_for(self.classes).dtype  # keypoints come last in a row, and no ranking reads them
        return np.frombuffer(b"".join(row.tobytes()[: dtype.itemsize] for row in rows), dtype)

    def _query_row(self, image: Image) -> NDArray[Any]:
        """Described as the stored rows were: pictures are decoded larger for keypoints, which shows slightly."""
        if isinstance(image, Descriptor):
            return described(image, self._describer).row
        keypoints = any(segment.has("keypoint_count") for segment in self.store.snapshot().segments)
        return described(image, describer_for(self.classes, keypoints and not self.quick)).row
