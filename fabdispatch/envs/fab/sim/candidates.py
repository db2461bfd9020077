"""Compiled work on one queue: which starts are legal, their columns, and which a ranking picks.

Rules and observations read the same `_describe`, so every path sees the same values.
"""

import math
import struct
from array import array
from collections import namedtuple
from collections.abc import Sequence
from typing import Any

import numpy as np

from fabdispatch import rules
from fabdispatch._util.hashing import uniform
from fabdispatch._util.jit import as_logged, compiled, direct, inlined
from fabdispatch.datasets.fab.times import HOUR
from fabdispatch.envs.fab.columns import CANDIDATES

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
# Times are minutes on the clock, infinite where absent; `tool` is -1 unless it is dedicated.
WAITING = np.dtype(
    [(name, "i8") for name in ("stage", "location", "tool")]
    + [(name, "f8") for name in ("arrived", "released", "due", "deadline")]
)
PACKED = struct.Struct("3q4d")
# A legal start. A batch is described by its best-ranked lot, `lead`, and by these totals.
_START = np.dtype(
    [(name, "i8") for name in ("lead", "lots", "wafers")]
    + [(name, "f8") for name in ("weight", "deadline", "setup_time")]
)

# The asking tool, as a plain tuple of this shape, which costs least to pass in:
# now, tool number, its setup, whether it must keep that setup, its group's ranking,
# and the time by which a lot must have arrived to start a batch below the minimum.
Ask = tuple[float, int, int, bool, int, float]

_Row: Any = namedtuple(  # type: ignore[misc]
    "_Row", [*CANDIDATES, "mean_process_time", "mean_setup_time", "position", "size", "draw"]
)
_WIDTH = len(CANDIDATES)
_ORDER = ["fifo", "spt", "srpt", "edd", "cr", "slack", "setup", "priority", "atcs", "random"]
_fifo, _spt, _srpt, _edd, _cr, _slack, _setup, _priority, _atcs, _random = (
    inlined(rules.FAB_RULES[name]) for name in _ORDER
)


def ranking_code(names: Sequence[str]) -> int:
    """Rule names as the hexadecimal digits of one integer, the first rule lowest."""
    return sum((_ORDER.index(name) + 1) << 4 * place for place, name in enumerate(names))


@inlined
def _score(rule: int, row: Any) -> float:
    if rule == 1:
        return _fifo(row)
    if rule == 2:
        return _spt(row)
    if rule == 3:
        return _srpt(row)
    if rule == 4:
        return _edd(row)
    if rule == 5:
        return _cr(row)
    if rule == 6:
        return _slack(row)
    if rule == 7:
        return _setup(row)
    if rule == 8:
        return _priority(row)
    if rule == 9:
        return _atcs(row)
    return _random(row)


@inlined
def _describe(lot: Any, stage: Any, start: Any, now: float, next_load: float, rest: Any) -> Any:
    has_due = lot.due < math.inf
    has_limit = start.deadline < math.inf
    to_due = (lot.due - now) / HOUR
    return _Row(  # type: ignore[call-arg]
        stage.process,
        as_logged((now - lot.arrived) / HOUR),
        as_logged((now - lot.released) / HOUR),
        as_logged(stage.completeness),
        float(lot.location),
        stage.lot_type,
        as_logged(stage.priority),
        as_logged(start.weight),
        as_logged(stage.process_time),
        as_logged(start.setup_time),
        as_logged(stage.remaining_work),
        1.0 if has_due else 0.0,
        as_logged(to_due) if has_due else 0.0,
        as_logged(to_due - stage.remaining_work) if has_due else 0.0,
        float(start.lots),
        as_logged(start.wafers / stage.max_wafers),
        1.0 if has_limit else 0.0,
        as_logged((start.deadline - now) / HOUR) if has_limit else 0.0,
        as_logged(next_load),
        stage.feeds_bottleneck,
        as_logged(stage.work_to_bottleneck),
        *rest,
    )


@inlined
def _means(queue: np.ndarray, stages: np.ndarray, starts: np.ndarray) -> tuple[float, float]:
    process_time = setup_time = 0.0
    for row in range(len(starts)):
        process_time += stages[queue[starts[row].lead].stage].process_time
        setup_time += starts[row].setup_time
    return as_logged(process_time / len(starts)), as_logged(setup_time / len(starts))


@compiled
def _first(
    queue: np.ndarray,
    stages: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    ranking: int,
    now: float,
    draw: float,
) -> int:
    """The best of `rows`, which it overwrites: each rule in turn keeps only its top scorers."""
    process_time, setup_time = _means(queue, stages, starts)
    count = len(rows)
    while ranking and count > 1:
        best, kept = -math.inf, 0
        for i in range(count):
            row = rows[i]
            lot = queue[starts[row].lead]
            rest = (process_time, setup_time, float(row), float(len(starts)), draw)
            score = _score(
                ranking & 15, _describe(lot, stages[lot.stage], starts[row], now, 0.0, rest)
            )
            if score > best:
                best, kept = score, 0
            if score == best:
                rows[kept] = row
                kept += 1
        count = kept
        ranking >>= 4
    return rows[0]


@compiled
def _eligible(queue: np.ndarray, stages: np.ndarray, changeovers: np.ndarray, ask: Ask) -> Any:
    """Each lot that dedication and a minimum run leave to this tool, as a start of its own."""
    _, tool, setup, keep_setup, _, _ = ask
    starts = np.empty(len(queue), _START)
    count = 0
    for index in range(len(queue)):
        lot = queue[index]
        stage = stages[lot.stage]
        if lot.tool >= 0 and lot.tool != tool:
            continue
        if keep_setup and stage.setup and stage.setup != setup:
            continue
        start = starts[count]
        start.lead, start.lots, start.wafers = index, 1, stage.wafers
        start.weight, start.deadline = stage.weight, lot.deadline
        start.setup_time = changeovers[stage.changeovers + setup] / HOUR
        count += 1
    return starts[:count]


@compiled
def _form_batches(queue: np.ndarray, stages: np.ndarray, starts: np.ndarray, ask: Ask) -> Any:
    """Fill one batch for each family in rank order, folding its members into the lead's start.

    Returns each lot's lead: its own index if it runs alone, and -1 if it cannot start.
    """
    now, _, _, _, ranking, overdue = ask
    leads = np.full(len(queue), -2)
    rows = np.empty(len(starts), np.int64)
    for seed in range(len(starts)):
        stage = stages[queue[starts[seed].lead].stage]
        if leads[starts[seed].lead] != -2:
            continue
        if stage.family < 0:
            leads[starts[seed].lead] = starts[seed].lead
            continue
        head, wafers, full = -1, 0, False
        while True:
            count = 0
            for row in range(seed, len(starts)):
                other = stages[queue[starts[row].lead].stage]
                if other.family == stage.family and leads[starts[row].lead] == -2:
                    if wafers + other.wafers <= stage.max_wafers:
                        rows[count] = row
                        count += 1
                    else:  # With lots of mixed sizes, a full batch may be under the minimum.
                        leads[starts[row].lead], full = -1, True
            if not count:
                break
            row = _first(queue, stages, starts, rows[:count], ranking, now, 0.0)
            wafers += starts[row].wafers
            if head < 0:
                head = row
            else:
                starts[head].lots += 1
                starts[head].weight += starts[row].weight
                starts[head].deadline = min(starts[head].deadline, starts[row].deadline)
            leads[starts[row].lead] = starts[head].lead
        starts[head].wafers = wafers
        if wafers < stage.min_wafers and not full and queue[starts[seed].lead].arrived > overdue:
            leads[starts[head].lead] = -1
    return leads


@compiled
def _legal(queue: np.ndarray, stages: np.ndarray, changeovers: np.ndarray, ask: Ask) -> Any:
    starts = _eligible(queue, stages, changeovers, ask)
    if math.isnan(ask[5]):  # The group has no batch steps.
        return starts
    leads = _form_batches(queue, stages, starts, ask)
    count = 0
    for row in range(len(starts)):
        if leads[starts[row].lead] == starts[row].lead:
            starts[count] = starts[row]
            count += 1
    return starts[:count]


@compiled
def _pick(
    packed: bytearray,
    stages: np.ndarray,
    changeovers: np.ndarray,
    ask: Ask,
    ranking: int,
    key: int,
    counter: int,
) -> int:
    """The queue index of the lead lot that `ranking` starts, or -1 if nothing can start."""
    queue = np.frombuffer(packed, WAITING)
    starts = _legal(queue, stages, changeovers, ask)
    if not len(starts):
        return -1
    rows = np.arange(len(starts))
    return starts[_first(queue, stages, starts, rows, ranking, ask[0], uniform(key, counter))].lead


@compiled
def _leads(packed: bytearray, stages: np.ndarray, changeovers: np.ndarray, ask: Ask) -> list[int]:
    """The queue index of each candidate's lead lot."""
    starts = _legal(np.frombuffer(packed, WAITING), stages, changeovers, ask)
    return [starts[row].lead for row in range(len(starts))]


@compiled
def _members(
    packed: bytearray, stages: np.ndarray, changeovers: np.ndarray, ask: Ask, lead: int
) -> list[int]:
    """The queue indices of the lots that start together with `lead`, itself included."""
    queue = np.frombuffer(packed, WAITING)
    leads = _form_batches(queue, stages, _eligible(queue, stages, changeovers, ask), ask)
    return [index for index in range(len(queue)) if leads[index] == lead]


@compiled
def _fill(
    packed: bytearray,
    stages: np.ndarray,
    changeovers: np.ndarray,
    ask: Ask,
    loads: Any,
    counts: tuple[int, int, int, int, int, int],
    status: np.ndarray,
    table: np.ndarray,
) -> None:
    """Write as many columns of the decision as `status` and `table` are wide."""
    queue = np.frombuffer(packed, WAITING)
    starts = _legal(queue, stages, changeovers, ask)
    process, group, idle, out, wip, bottleneck = counts
    whole = (ask[1], process, len(starts), group, len(queue), idle, out, wip)
    hours = (loads[group], loads[bottleneck], *_means(queue, stages, starts))
    for column in range(min(len(status), len(whole) + len(hours))):
        status[column] = whole[column] if column < len(whole) else hours[column - len(whole)]
    for row in range(min(len(starts), len(table))):
        lot = queue[starts[row].lead]
        stage = stages[lot.stage]
        next_load = loads[stage.next_group] if stage.next_group >= 0 else 0.0
        values = _describe(lot, stage, starts[row], ask[0], next_load, (0.0, 0.0, 0.0, 0.0, 0.0))
        for column in range(_WIDTH):
            if column < table.shape[1]:
                table[row, column] = values[column]


_QUEUE = (bytearray(), np.zeros(1, STAGE), np.zeros(1), (0.0, 0, 0, False, 0, 0.0))
_OUTPUTS = (np.zeros(1, np.float32), np.zeros((1, 1), np.float32))
pick = direct(_pick, *_QUEUE, 0, 0, 0)
leads = direct(_leads, *_QUEUE)
members = direct(_members, *_QUEUE, 0)
fill = direct(_fill, *_QUEUE, array("d"), (0,) * 6, *_OUTPUTS)
