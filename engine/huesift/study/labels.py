"""Label files: a path and its label on each row, as a spreadsheet saves them."""

import logging
import os
import unicodedata
from collections.abc import Iterable

from huesift.errors import InputError
from huesift.meta import LABEL
from huesift.sources.columns import Columns, plain_label
from huesift.sources.path_lists import Listed, read_list

log = logging.getLogger("huesift.labels")


def read_labels(path: str | os.PathLike[str]) -> dict[str, str]:
    """The label of each absolute path or URL. A relative path starts from the label file's folder.

    With a header, the columns named path (or file, image) and label (or class, category) are used.
    Without one, there must be two columns.
    """
    try:
        return _labels(read_list(os.fspath(path), Columns(), need_labels=True))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def check_spellings(labels: Iterable[str]) -> None:
    """Refuse labels such as Cat and cat, which may be one class mistyped or two classes of letters."""
    spellings: dict[str, str] = {}
    for label in dict.fromkeys(labels):
        plain = " ".join(unicodedata.normalize("NFKC", label).lower().split()).removesuffix(".")
        if (first := spellings.setdefault(plain, label)) != label:
            same_letters = first.lower() == label.lower()
            cause = "letter case" if same_letters else "spacing, a final dot or the form of their letters"
            raise InputError(
                f"the labels {first!r} and {label!r} differ only in {cause}; "
                "spell them alike if they are one class, or else rename one"
            )


def _labels(rows: list[Listed]) -> dict[str, str]:
    labels: dict[str, str] = {}
    partial = []
    for lines, name, key, texts in rows:
        label = plain_label(texts[LABEL])
        if not name or not label:
            partial.append(lines[-1])
        elif labels.setdefault(key, label) != label:
            raise InputError(
                f"line {lines[-1]}: {name} is both {labels[key]!r} and {label!r}; keep one label"
            )
    if not labels:
        raise InputError("no row holds both a path and a label; add some under the header")
    check_spellings(labels.values())
    if partial:
        log.warning(
            "rows with no path or no label were passed over: %d, first on line %d", len(partial), partial[0]
        )
    return labels
