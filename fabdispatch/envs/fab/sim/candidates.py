"""Compiled work on one queue: which starts are legal, and which of them a ranking picks.

A ranking is one or more scorers, each breaking the ties that those before it leave. It arrives as
one array that holds, for each scorer, its address, the number of its parameters, and those.
"""

from array import array
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fabdispatch._util.hashing import uniform
from fabdispatch._util.jit import compiled, direct, inlined
from fabdispatch.datasets.fab.times import HOUR
from fabdispatch.envs.fab.sim.describing import describe
from fabdispatch.envs.fab.sim.records import STAGE, START, WAITING, Request
from fabdispatch.scorer import Scorer, call_scorer

NOTHING = -1  # In place of a lot's index in its queue.
NAN_SCORE = -2


def packed_ranking(scorers: Sequence[Scorer]) -> np.ndarray:
    """Addresses are far below 2**53, so a float holds one exactly."""
    parts = [([one.address, len(one.parameters)], one.parameters) for one in scorers]
    return np.concatenate([part for pair in parts for part in pair], dtype=np.float64)


@compiled
def _scores(status: np.ndarray, table: np.ndarray, ranking: np.ndarray, draw: float) -> np.ndarray:
    """[scorer, row]"""
    count = at = 0
    while at < len(ranking):
        count, at = count + 1, at + 2 + int(ranking[at + 1])
    scores, at = np.empty((count, len(table))), 0
    for scorer in range(count):
        end = at + 2 + int(ranking[at + 1])
        call_scorer(int(ranking[at]), status, table, draw, ranking[at + 2 : end], scores[scorer])
        at = end
    return scores


@inlined
def _outranks(scores: np.ndarray, row: int, other: int) -> bool:
    for scorer in range(len(scores)):
        if scores[scorer, row] != scores[scorer, other]:
            return scores[scorer, row] > scores[scorer, other]
    return False


@compiled
def _eligible(
    queue: np.ndarray, stages: np.ndarray, changeovers: np.ndarray, request: Request
) -> np.ndarray:
    """Each lot that dedication and a minimum run leave to this tool, as a start of its own."""
    starts = np.empty(len(queue), START)
    count = 0
    for index in range(len(queue)):
        lot = queue[index]
        stage = stages[lot.stage]
        if lot.tool >= 0 and lot.tool != request.tool:
            continue
        if request.keeps_setup and stage.setup and stage.setup != request.setup:
            continue
        start = starts[count]
        start.lead, start.lots, start.wafers = index, 1, stage.wafers
        start.weight, start.deadline = stage.weight, lot.deadline
        start.setup_time = changeovers[stage.changeovers + request.setup] / HOUR
        count += 1
    return starts[:count]


@compiled
def _form_batches(
    queue: np.ndarray, stages: np.ndarray, starts: np.ndarray, scores: np.ndarray, overdue: float
) -> np.ndarray:
    """Fill one batch for each family in rank order, folding its members into the lead's start.

    Returns each lot's lead: its own index if it runs alone, and `NOTHING` if it cannot start.
    """
    leads = np.full(len(queue), NOTHING)
    settled = np.zeros(len(starts), np.bool_)
    family = np.empty(len(starts), np.int64)
    for oldest in range(len(starts)):
        stage = stages[queue[starts[oldest].lead].stage]
        if stage.family < 0:
            leads[starts[oldest].lead] = starts[oldest].lead
        if stage.family < 0 or settled[oldest]:
            continue
        count = 0
        for row in range(oldest, len(starts)):
            if stages[queue[starts[row].lead].stage].family == stage.family:
                settled[row], family[count] = True, row
                count += 1
        head, full = _fill_batch(starts, scores, family[:count], stage.max_wafers, leads)
        # With lots of mixed sizes, a full batch may be under the minimum.
        too_small = starts[head].wafers < stage.min_wafers and not full
        if too_small and queue[starts[oldest].lead].arrived > overdue:
            leads[starts[head].lead] = NOTHING
    return leads


@inlined
def _fill_batch(
    starts: np.ndarray, scores: np.ndarray, rows: np.ndarray, room: int, leads: np.ndarray
) -> tuple[int, bool]:
    """Returns the best-ranked row, and whether a lot was left out for lack of room."""
    head, taken = NOTHING, 0
    while True:
        best = NOTHING
        for row in rows:
            fits = leads[starts[row].lead] == NOTHING and starts[row].wafers <= room
            if fits and (best == NOTHING or _outranks(scores, row, best)):
                best = row
        if best == NOTHING:
            return head, taken < len(rows)
        room, taken = room - starts[best].wafers, taken + 1
        if head == NOTHING:
            head = best
        else:
            starts[head].lots += 1
            starts[head].wafers += starts[best].wafers
            starts[head].weight += starts[best].weight
            starts[head].deadline = min(starts[head].deadline, starts[best].deadline)
        leads[starts[best].lead] = starts[head].lead


@compiled
def _legal(queue: np.ndarray, request: Request, tables: tuple, outlook: Any) -> Any:
    """The legal starts and, in a group with batches, each lot's lead."""
    stages, changeovers, loads, batch_ranking = tables
    starts = _eligible(queue, stages, changeovers, request)
    if not request.batches or not len(starts):
        return starts, None
    status, table = describe(queue, starts, stages, loads, request, outlook)
    scores = _scores(status, table, batch_ranking, 0.0)
    leads = _form_batches(queue, stages, starts, scores, request.overdue)
    count = 0
    for row in range(len(starts)):
        if leads[starts[row].lead] == starts[row].lead:
            starts[count] = starts[row]
            count += 1
    return starts[:count], leads


@compiled
def _pick(packed: bytearray, fields: tuple, tables: tuple, outlook: Any, ranking: Any) -> int:
    queue, request = np.frombuffer(packed, WAITING), Request(*fields)
    stages, _, loads, _ = tables
    starts, _ = _legal(queue, request, tables, outlook)
    if len(starts) < 2:
        return starts[0].lead if len(starts) else NOTHING
    status, table = describe(queue, starts, stages, loads, request, outlook)
    scores = _scores(status, table, ranking, uniform(request.key, request.wafers))
    best = 0
    for row in range(len(starts)):
        for scorer in range(len(scores)):
            if np.isnan(scores[scorer, row]):
                return NAN_SCORE
        if _outranks(scores, row, best):
            best = row
    return starts[best].lead


@compiled
def _leads(packed: bytearray, fields: tuple, tables: tuple, outlook: Any) -> list[int]:
    starts, _ = _legal(np.frombuffer(packed, WAITING), Request(*fields), tables, outlook)
    return [starts[row].lead for row in range(len(starts))]


@compiled
def _members(packed: bytearray, fields: tuple, tables: tuple, outlook: Any, lead: int) -> list[int]:
    queue = np.frombuffer(packed, WAITING)
    _, leads = _legal(queue, Request(*fields), tables, outlook)
    return [index for index in range(len(queue)) if leads[index] == lead]


@compiled
def _fill(
    packed: bytearray, fields: tuple, tables: tuple, outlook: Any, status_out: Any, table_out: Any
) -> None:
    queue, request = np.frombuffer(packed, WAITING), Request(*fields)
    stages, _, loads, _ = tables
    starts, _ = _legal(queue, request, tables, outlook)
    status, table = describe(queue, starts, stages, loads, request, outlook)
    for column in range(min(len(status), len(status_out))):
        status_out[column] = status[column]
    for row in range(min(len(table), len(table_out))):
        for column in range(min(table.shape[1], table_out.shape[1])):
            table_out[row, column] = table[row, column]


class QueueFunctions(NamedTuple):
    """Each takes a packed queue, a request, the tables, an outlook or None, and what is named.

    The tables are the stages, the changeovers, the groups' loads, and the ranking of batch members.
    """

    pick: Callable[..., int]  # A ranking. Returns the lead lot that it starts.
    leads: Callable[..., list[int]]  # Returns each candidate's lead lot.
    members: Callable[..., list[int]]  # A lead lot. Returns the lots of its batch.
    fill: Callable[..., None]  # A status and a table. Writes as many columns as they are wide.


def queue_functions(outlook: tuple | None) -> QueueFunctions:
    """Compiled for outlooks only once there is one, since that takes longer."""
    numbers = np.zeros(1)
    request = (0.0, 0, 0, 0, False, False, 0.0, *[0] * 8)
    common = bytearray(), request, (np.zeros(1, STAGE), numbers, array("d"), numbers), outlook
    return QueueFunctions(
        pick=direct(_pick, *common, numbers),
        leads=direct(_leads, *common),
        members=direct(_members, *common, 0),
        fill=direct(_fill, *common, np.zeros(1, np.float32), np.zeros((1, 1), np.float32)),
    )
