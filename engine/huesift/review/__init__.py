"""After the sweep: write the groups and lists, move copies aside, and put them back."""

from huesift.review.applying import apply_plan, undo_moves
from huesift.review.folders import Elsewhere, Folder, folder_record, rank_folders
from huesift.review.groups_file import group_record, placement_record, swept_folders
from huesift.review.lists import KeyLists, audit_lists, key_lists, write_list
from huesift.review.planning import forecast_moves, plan_moves
from huesift.review.record import write_record
from huesift.review.steps import Forecast, Plan, Step

__all__ = [
    "Elsewhere",
    "Folder",
    "Forecast",
    "KeyLists",
    "Plan",
    "Step",
    "apply_plan",
    "audit_lists",
    "folder_record",
    "forecast_moves",
    "group_record",
    "key_lists",
    "placement_record",
    "plan_moves",
    "rank_folders",
    "swept_folders",
    "undo_moves",
    "write_list",
    "write_record",
]
