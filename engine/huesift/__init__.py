"""Find similar pictures and copies of pictures among millions."""

import importlib
import logging
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from huesift.copies.keeper import check_keep as check_keep
    from huesift.copies.lookup import compare as compare
    from huesift.copies.verdict import Verdict as Verdict
    from huesift.decode.formats import MISSING_EXTRA as MISSING_EXTRA
    from huesift.decode.limits import is_damage as is_damage
    from huesift.demo import draw_demo as draw_demo
    from huesift.describe.classes import Classes as Classes
    from huesift.describe.descriptor import Descriptor as Descriptor
    from huesift.describe.voters import METHODS as METHODS
    from huesift.describe.voters import Method as Method
    from huesift.errors import DecoderError as DecoderError
    from huesift.errors import HuesiftError as HuesiftError
    from huesift.errors import ImageError as ImageError
    from huesift.errors import InputError as InputError
    from huesift.errors import StoreError as StoreError
    from huesift.errors import UnverifiedError as UnverifiedError
    from huesift.exporting import Exported as Exported
    from huesift.exporting import export as export
    from huesift.filesystem import private_folder as private_folder
    from huesift.images import describe_many as describe_many
    from huesift.images import holds_images as holds_images
    from huesift.index import Index as Index
    from huesift.ingest.adding import Summary as Summary
    from huesift.ingest.vanished import EMPTY_FOLDER as EMPTY_FOLDER
    from huesift.meta import Meta as Meta
    from huesift.opening import Stats as Stats
    from huesift.opening import is_index as is_index
    from huesift.results import FAULTS as FAULTS
    from huesift.results import LEVELS as LEVELS
    from huesift.results import Admission as Admission
    from huesift.results import Audit as Audit
    from huesift.results import Copy as Copy
    from huesift.results import Group as Group
    from huesift.results import Hit as Hit
    from huesift.results import Level as Level
    from huesift.results import Member as Member
    from huesift.results import Progress as Progress
    from huesift.review import Elsewhere as Elsewhere
    from huesift.review import Folder as Folder
    from huesift.review import apply_plan as apply_plan
    from huesift.review import plan_moves as plan_moves
    from huesift.review import rank_folders as rank_folders
    from huesift.review import undo_moves as undo_moves
    from huesift.sources.entries import Skipped as Skipped
    from huesift.study.classify import Classification as Classification
    from huesift.study.evaluation import evaluate as evaluate
    from huesift.study.labels import read_labels as read_labels
    from huesift.study.learning import Learned as Learned
    from huesift.study.learning import learn as learn
    from huesift.study.scores import Evaluation as Evaluation
    from huesift.study.thresholds import Thresholds as Thresholds
    from huesift.study.thresholds import calibrate as calibrate
    from huesift.tables import table as table
    from huesift.warming import warmup as warmup
    from huesift.workers.pool import Failed as Failed
    from huesift.workers.pool import Workers as Workers

#: Names are imported on first use, so that `import huesift` costs nothing.
_EXPORTS = {
    "copies.keeper": ["check_keep"],
    "copies.lookup": ["compare"],
    "copies.verdict": ["Verdict"],
    "decode.formats": ["MISSING_EXTRA"],
    "decode.limits": ["is_damage"],
    "demo": ["draw_demo"],
    "describe.classes": ["Classes"],
    "describe.descriptor": ["Descriptor"],
    "describe.voters": ["METHODS", "Method"],
    "errors": ["DecoderError", "HuesiftError", "ImageError", "InputError", "StoreError", "UnverifiedError"],
    "exporting": ["Exported", "export"],
    "filesystem": ["private_folder"],
    "images": ["describe_many", "holds_images"],
    "index": ["Index"],
    "ingest.adding": ["Summary"],
    "ingest.vanished": ["EMPTY_FOLDER"],
    "meta": ["Meta"],
    "opening": ["Stats", "is_index"],
    "results": [
        "Progress",
        "Admission",
        "Audit",
        "FAULTS",
        "Copy",
        "Group",
        "Hit",
        "LEVELS",
        "Level",
        "Member",
    ],
    "review": ["Elsewhere", "Folder", "apply_plan", "plan_moves", "rank_folders", "undo_moves"],
    "sources.entries": ["Skipped"],
    "study.classify": ["Classification"],
    "study.evaluation": ["evaluate"],
    "study.labels": ["read_labels"],
    "study.learning": ["Learned", "learn"],
    "study.scores": ["Evaluation"],
    "study.thresholds": ["Thresholds", "calibrate"],
    "tables": ["table"],
    "warming": ["warmup"],
    "workers.pool": ["Failed", "Workers"],
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}

logging.getLogger(__name__).addHandler(logging.NullHandler())


def _load(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
    return globals()[name]


if TYPE_CHECKING:
    __version__: str
else:  # hidden from type checkers, which would take any misspelt name for one that it loads
    __getattr__ = _load


def __dir__() -> list[str]:
    return sorted(_MODULES)
