"""The public face of an index. It checks arguments and hands each job to its stage of the pipeline.

Stages are imported where they are used: a job then loads only its own, and numba only if it runs a kernel.
"""

from huesift.index.audits import Audits
from huesift.index.copies import Copies
from huesift.index.searches import Searches
from huesift.index.writing import Writing


class Index(Writing, Searches, Copies, Audits):
    """Images that can be searched and swept. Safe from many threads and processes, and after a fork.

    Example:
        with huesift.Index.open("photos.huesift", create=True) as index:
            index.add("photos/")
            hits = index.search("beach.jpg", k=10)
    """
