"""Joining indexes that were built apart."""

import numpy as np

from huesift.errors import InputError, StoreError
from huesift.ingest.writing import COMMIT_ROWS
from huesift.opening import classes_of
from huesift.progress import Progress, silent
from huesift.store import Store
from huesift.workers.threads import spans


def merge(store: Store, other: Store, *, progress: Progress = silent) -> int:
    """Copy the rows of `other` into `store` in one commit, and return how many readable images that is.

    They get new ids. Where both have a key, the row from `other` wins.
    """
    if classes_of(store) != classes_of(other):
        raise InputError(
            f"{other.path} was made with other classes than {store.path}; index it again with the same ones"
        )
    if store.path.samefile(other.path):
        raise InputError(f"{other.path} is this very index; name another one")
    if problems := other.check():  # copying would give the damage a fresh checksum
        raise StoreError(problems[0])
    source = other.snapshot()
    slots = np.concatenate([source.slots(), source.slots(broken=True)])
    shards = []
    for span in spans(len(slots), COMMIT_ROWS):
        shards.append(store.stage(source.batch(slots[span])))
        progress("merging", span.stop, len(slots))
    if shards:
        store.commit(shards=shards)
        store.tidy()
    return len(source)
