"""The columns of a fab decision. Each feature set extends the last: paper, full, lookahead."""

from collections import namedtuple
from collections.abc import Mapping, Sequence
from typing import Any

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
# "paper" and "full" are frozen. A new column goes below, and is written in sim/describing.py if it
# depends on the lot, or in sim/outlook.py if it is the same for every lot at a step.
LOOKAHEAD_STATUS = {
    "step_time": "h",
    "flow_factor": "",
    "group_load": "",
    "group_congestion": "",
    "group_size": "",
}
LOOKAHEAD_BY_STEP = {
    "balance_near": "",
    "balance": "",
    "balance_far": "",
    "congestion_near": "",
    "congestion": "",
    "congestion_far": "",
    "bottleneck_congestion": "",
    "inflow_near": "",
    "inflow": "",
    "starvation": "",
    "batch_near": "",
    "batch_waiting": "",
    "batch_turn": "",
    "setup_ahead": "",
    "setup_starvation": "",
    "opening_risk": "",
    "step_crowd": "",
    "next_step_crowd": "",
    "near_end": "",
    "tool_time": "",
    "step_excess": "lots",
    "next_step_excess": "lots",
    "remaining_cycle_time": "h",
}
LOOKAHEAD_BY_LOT = {
    "next_congestion": "",
    "hot": "flag",
    "relative_weight": "",
    "batch_size": "",
    "waited": "",
    "changes_setup": "flag",
    "setup_length": "",
    "setup_lots": "",
    "setup_tools": "",
    "min_run_shortfall": "share",
    "dedicated": "flag",
    "binding_excess": "",
    "dedicated_ahead": "",
    "dedicated_starvation": "",
    "queue_time_urgency": "",
    "lateness": "",
    "due_risk": "",
    "delay": "",
    "operation_slack": "h",
    "even_age": "h",
}
ALL_STATUS = STATUS | LOOKAHEAD_STATUS
ALL_CANDIDATES = CANDIDATES | LOOKAHEAD_BY_STEP | LOOKAHEAD_BY_LOT
LOOKAHEAD = frozenset(LOOKAHEAD_STATUS | LOOKAHEAD_BY_STEP | LOOKAHEAD_BY_LOT)
WIDTHS = {
    "paper": (3, 5),
    "full": (len(STATUS), len(CANDIDATES)),
    "lookahead": (len(ALL_STATUS), len(ALL_CANDIDATES)),
}

# Each column's index by name, for compiled code: `row[COLUMN.slack]`.
StatusIndex: Any = namedtuple("StatusIndex", list(ALL_STATUS))  # type: ignore[misc]
CandidateIndex: Any = namedtuple("CandidateIndex", list(ALL_CANDIDATES))  # type: ignore[misc]
StepIndex: Any = namedtuple("StepIndex", list(LOOKAHEAD_BY_STEP))  # type: ignore[misc]
STATUS_COLUMN: Any = StatusIndex(*range(len(ALL_STATUS)))
COLUMN: Any = CandidateIndex(*range(len(ALL_CANDIDATES)))
STEP_COLUMN: Any = StepIndex(*range(len(LOOKAHEAD_BY_STEP)))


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

    status, candidates = map(columns, (ALL_STATUS, ALL_CANDIDATES), WIDTHS[features])
    return Schema(status, candidates, "fab")
