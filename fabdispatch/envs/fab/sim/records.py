"""The records through which the engine hands a queue to compiled code."""

import struct
from typing import Any, NamedTuple

import numpy as np

# What never changes about one step of one lot type. Times are hours.
STAGE = np.dtype(
    [
        (name, "f8")
        for name in [
            "weight",
            "priority",
            "process_time",
            "remaining_work",
            "completeness",
            "process",
            "lot_type",
            "feeds_bottleneck",
            "work_to_bottleneck",
        ]
    ]
    + [
        (name, "i8")
        for name in [
            "setup",
            "changeovers",
            "family",
            "wafers",
            "min_wafers",
            "max_wafers",
            "next_group",
        ]
    ],
    align=True,
)
# A waiting lot. A queue is a bytearray of these, the cheapest thing for Python to append to.
# Times are minutes on the clock, infinite where absent. `tool` is the one that the lot must use
# here, and `next_tool` the next one that it is bound to; both are -1 where there is none.
WAITING = np.dtype(
    [("number", "i8"), ("first_stage", "i8"), ("released", "f8"), ("due", "f8")]
    + [(name, "i8") for name in ("stage", "location", "tool", "next_tool")]
    + [(name, "f8") for name in ("arrived", "deadline")]
)
ORIGIN = struct.Struct("2q2d")  # The first four fields never change, so they are packed once.
PACKED = struct.Struct(f"{ORIGIN.size}s4q2d")
# A legal start. A batch is described by its best-ranked lot, `lead`, and by these totals.
START = np.dtype(
    [(name, "i8") for name in ("lead", "lots", "wafers")]
    + [(name, "f8") for name in ("weight", "deadline", "setup_time")]
)


class Request(NamedTuple):
    """An idle tool's request for work. Python passes it as a plain tuple, which costs least."""

    now: float
    tool: int
    setup: int
    process: int
    keeps_setup: bool  # Its minimum run is not over.
    batches: bool  # Its group has batch steps.
    overdue: float  # A lot that arrived by then may start a batch below the minimum.
    group: int
    idle_tools: int
    tools_out: int
    wip: int
    released: int
    key: int  # With `wafers`, what the decision's random draw is made from.
    wafers: int


class Tables(NamedTuple):
    """What compiled code reads of a fab, and the room that it works in. Passed as a plain tuple.

    Making arrays, and counting references to them, would cost more than ranking a usual queue.
    """

    stages: np.ndarray  # Of `STAGE`.
    changeovers: np.ndarray
    loads: Any  # Hours queued for each tool, by group.
    bottleneck: int
    # Each call overwrites the rest, which have room for the longest queue.
    starts: np.ndarray  # Of `START`.
    lead_of: np.ndarray  # In a group with batches, each waiting lot's lead.
    status: np.ndarray
    table: np.ndarray  # [row, column]
    scores: np.ndarray  # [scorer, row]
