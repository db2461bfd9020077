"""The columns of a fab decision. The paper's Table 1 comes first, so it is a prefix of the rest."""

from collections.abc import Mapping, Sequence

from fabdispatch.decision import Column, Schema
from fabdispatch.errors import InputError, unknown

NONE = "(none)"  # The process of a tool that has run nothing; the location of a new lot.

# A unit that starts with "@" names a list of categories.
STATUS = {
    "tool": "@tool",
    "current_process": "@process",
    "queue_length": "candidates",
    "tool_group": "@group",
    "lots_waiting": "lots",
    "idle_tools": "tools",
    "tools_out": "tools",
    "wip": "lots",
    "queue_load": "h",
    "bottleneck_load": "h",
    "mean_process_time": "h",
    "mean_setup_time": "h",
}
CANDIDATES = {
    "next_process": "@process",
    "waiting_time": "h",
    "total_process_time": "h",
    "completeness": "share",
    "location": "@location",
    "lot_type": "@lot_type",
    "priority": "",
    "weight": "",
    "process_time": "h",
    "setup_time": "h",
    "remaining_work": "h",
    "has_due": "flag",
    "time_to_due": "h",
    "slack": "h",
    "lots": "lots",
    "batch_fill": "share",
    "has_queue_limit": "flag",
    "queue_time_slack": "h",
    "next_load": "h",
    "feeds_bottleneck": "flag",
    "work_to_bottleneck": "h",
}
WIDTHS = {"paper": (3, 5), "full": (len(STATUS), len(CANDIDATES))}


def schema_of(features: str, categories: Mapping[str, Sequence[str]]) -> Schema:
    if features not in WIDTHS:
        raise InputError(unknown("feature set", features, WIDTHS))

    def columns(units: dict[str, str], width: int) -> tuple[Column, ...]:
        return tuple(
            Column(name, categories=tuple(categories[unit[1:]]))
            if unit.startswith("@")
            else Column(name, unit)
            for name, unit in units.items()
        )[:width]

    status, candidates = map(columns, (STATUS, CANDIDATES), WIDTHS[features])
    return Schema(status, candidates, "fab")
