"""The record beside a drop list: what its sources held, so that `export` can tell whether the list still applies.

A list alone cannot show that, as row 17 of a rewritten shard is another image under the same name.
"""

import contextlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from huesift.errors import InputError
from huesift.filesystem import replacing
from huesift.opening import refs
from huesift.sources.containers import LARGE
from huesift.sources.content import Ref
from huesift.sources.entries import CALLER, MEMBER, archive_of, is_url

if TYPE_CHECKING:
    from huesift.review.lists import _Index

_SUFFIX, _FORMAT = ".record", 1


class Record(NamedTuple):
    dropped: list[Ref]
    keepers: list[Ref]  #: the images for whose sake copies are dropped
    archives: dict[str, int]  #: the size of each local archive among the sources
    in_reference: list[str]  #: the sources' files that are the reference's own, and so on neither list


def write_record(
    drop_list: str | os.PathLike[str],
    index: "_Index",
    dropped: Iterable[str],
    kept: Iterable[str],
    keepers: Iterable[str] = (),
    in_reference: Iterable[str] = (),
) -> None:
    """Write `DROP_LIST.record` for a list that has just been written. A pipe or standard output gets none.

    Args:
        index: Holds the images.
        dropped, kept: The keys on the drop list, and those of the sources' other images.
        keepers: The kept images of which the dropped ones are copies.
        in_reference: The sources' files that are the reference's own. A CSV is exported without their rows.

    Example:
        write_record("drop.txt", index, lists.drop, lists.keep, [group.keep for group in groups])
    """
    path = os.fspath(drop_list)
    if path == "-" or not os.path.isfile(path) or os.path.abspath(path).startswith(("/dev/fd", "/dev/std")):
        return
    snapshot, dropped = index.store.snapshot(), list(dropped)

    def stored(keys: Iterable[str]) -> list[tuple[str, int, int, int, str]]:
        slots = snapshot.find_keys(list(keys))
        slots = slots[slots >= 0]
        # A large file that was refused unread has no digest of its content.
        slots = slots[(snapshot.take("broken", slots) == 0) | (snapshot.take("size", slots) < LARGE)]
        return [(*ref[:4], ref.digest.hex()) for ref in refs(snapshot, slots) if ref.origin != CALLER]

    archives = {}
    for key in sorted({archive_of(key) for key in (*dropped, *kept) if MEMBER in key and not is_url(key)}):
        with contextlib.suppress(OSError, ValueError):
            archives[key] = os.path.getsize(key)
    record = {"format": _FORMAT, "dropped": stored(dropped), "keepers": stored(keepers), "archives": archives}
    record["in_reference"] = list(in_reference)
    with replacing(Path(path + _SUFFIX)) as file:
        file.write(json.dumps(record).encode())


def read_record(drop_list: str) -> Record:
    """The record of a list, which is empty if it has none."""
    path = drop_list + _SUFFIX
    try:
        record = json.loads(Path(path).read_bytes())
        if record["format"] != _FORMAT:
            raise ValueError(f"its format is {record['format']}")
        dropped, keepers = (
            [
                Ref(str(key), int(origin), int(place), int(size), bytes.fromhex(digest))
                for key, origin, place, size, digest in record[part]
            ]
            for part in ("dropped", "keepers")
        )
        return Record(dropped, keepers, dict(record["archives"]), list(map(str, record["in_reference"])))
    except FileNotFoundError:
        return Record([], [], {}, [])
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise InputError(f"cannot read {path} ({error}); write the drop list again") from None
