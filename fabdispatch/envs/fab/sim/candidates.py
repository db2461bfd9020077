"""Compiled work on one queue: which starts are legal, and which of them a ranking picks.

A ranking is one or more scorers, each breaking the ties that those before it leave. It arrives as
one array that holds, for each scorer, its address, the number of its parameters, and those.

The entry points count no references to arrays, so only a helper marked `_nrt=True` may make one.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numba.extending import register_jitable

from fabdispatch._util.hashing import uniform
from fabdispatch._util.jit import direct, in_place
from fabdispatch.datasets.fab.times import HOUR
from fabdispatch.envs.fab import columns  # As a module, so that edits to it recompile this.
from fabdispatch.envs.fab.sim.describing import describe
from fabdispatch.envs.fab.sim.floor import Floor
from fabdispatch.envs.fab.sim.records import START, WAITING, Request, Tables
from fabdispatch.scorer import Scorer, call_scorer

NOTHING = -1  # In place of a lot's index in its queue.
NAN_SCORE = -2


def packed_ranking(scorers: Sequence[Scorer]) -> np.ndarray:
    """Addresses are far below 2**53, so a float holds one exactly."""
    parts = [([one.address, len(one.parameters)], one.parameters) for one in scorers]
    return np.concatenate([part for pair in parts for part in pair], dtype=np.float64)


@register_jitable(_nrt=True, forceinline=True)
def _unpacked(packed: bytearray) -> np.ndarray:
    return np.frombuffer(packed, WAITING)


@register_jitable(forceinline=True)
def _score(count: int, tables: Tables, ranking: np.ndarray, draw: float) -> int:
    """Score the first `count` rows of the table. Returns the number of scorers."""
    scorer = at = 0
    while at < len(ranking):
        end = at + 2 + int(ranking[at + 1])
        parameters, scores = ranking[at + 2 : end], tables.scores[scorer][:count]
        call_scorer(int(ranking[at]), tables.status, tables.table[:count], draw, parameters, scores)
        scorer, at = scorer + 1, end
    return scorer


@register_jitable(forceinline=True)
def _outranks(scores: np.ndarray, row: int, other: int) -> bool:
    for scorer in range(len(scores)):
        if scores[scorer, row] != scores[scorer, other]:
            return scores[scorer, row] > scores[scorer, other]
    return False


@register_jitable(forceinline=True)
def _eligible(queue: Any, tables: Tables, request: Request) -> int:
    """Make a start of each lot that dedication and a minimum run leave to this tool."""
    stages, changeovers, starts = tables.stages, tables.changeovers, tables.starts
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
    return count


@register_jitable(_nrt=True)
def _form_batches(
    queue: Any, stages: Any, starts: Any, scores: np.ndarray, overdue: float, leads: np.ndarray
) -> None:
    """Fill one batch for each family in rank order, folding its members into the lead's start.

    Writes each lot's lead: its own index if it runs alone, and `NOTHING` if it cannot start.
    """
    for index in range(len(queue)):
        leads[index] = NOTHING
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


@register_jitable(forceinline=True)
def _fill_batch(
    starts: Any, scores: np.ndarray, rows: np.ndarray, room: int, leads: np.ndarray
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


@register_jitable
def _legal(queue: Any, request: Request, tables: Tables, outlook: Any, batch_ranking: Any) -> int:
    """Write the legal starts and, in a group with batches, each lot's lead. Returns how many."""
    eligible = _eligible(queue, tables, request)
    if not (request.batches and eligible):
        return eligible
    describe(queue, eligible, tables, request, outlook)
    scores = tables.scores[: _score(eligible, tables, batch_ranking, 0.0)]
    starts, lead_of = tables.starts[:eligible], tables.lead_of
    _form_batches(queue, tables.stages, starts, scores, request.overdue, lead_of)
    count = 0
    for row in range(eligible):
        if lead_of[starts[row].lead] == starts[row].lead:
            starts[count] = starts[row]
            count += 1
    return count


@in_place
def _pick(
    packed: bytearray, fields: tuple, arrays: tuple, outlook: Any, batch_ranking: Any, ranking: Any
) -> int:
    queue, request, tables = _unpacked(packed), Request(*fields), Tables(*arrays)
    count = _legal(queue, request, tables, outlook, batch_ranking)
    if count < 2:
        return tables.starts[0].lead if count else NOTHING
    describe(queue, count, tables, request, outlook)
    scores = tables.scores[: _score(count, tables, ranking, uniform(request.key, request.wafers))]
    best = 0
    for row in range(count):
        for scorer in range(len(scores)):
            if np.isnan(scores[scorer, row]):
                return NAN_SCORE
        if _outranks(scores, row, best):
            best = row
    return tables.starts[best].lead


@in_place
def _fill(
    packed: bytearray,
    fields: tuple,
    arrays: tuple,
    outlook: Any,
    batch_ranking: Any,
    status: np.ndarray,
    table: np.ndarray,
) -> int:
    queue, request, tables = _unpacked(packed), Request(*fields), Tables(*arrays)
    count = _legal(queue, request, tables, outlook, batch_ranking)
    if count and len(status):
        describe(queue, count, tables, request, outlook)
        for column in range(min(len(tables.status), len(status))):
            status[column] = tables.status[column]
        for row in range(min(count, len(table))):
            for column in range(min(tables.table.shape[1], table.shape[1])):
                table[row, column] = tables.table[row, column]
    return count


_NO_STATUS, _NO_TABLE = np.zeros(0, np.float32), np.zeros((0, 0), np.float32)
_entry_points: dict[tuple[Any, bool], Callable[..., int]] = {}  # Finding one again is slow.


class Candidates:
    """Finds and ranks the legal starts of one floor's queues. A lot is its index in its queue.

    Args:
        floor: The floor.
        outlook: The fields of an `Outlook`, if the look-ahead columns are kept.
        scorers: The most that a ranking has.
    """

    def __init__(self, floor: Floor, outlook: tuple | None, scorers: int) -> None:
        layout = floor.layout
        status, width = columns.WIDTHS["full" if outlook is None else "lookahead"]
        self.scorers = scorers
        self.room = room = 2 * len(floor.lots) + 1  # The longest queue that it can take.
        tables = Tables(
            stages=layout.columns,
            changeovers=layout.changeovers,
            loads=floor.loads,
            bottleneck=layout.bottleneck,
            starts=np.empty(room, START),
            lead_of=np.empty(room, np.int64),
            status=np.empty(status, np.float32),
            table=np.empty((room, width), np.float32),
            scores=np.empty((scorers, room)),
        )
        self.tables, self.outlook = tuple(tables), outlook
        self._leads, self._lead_of = tables.starts["lead"], tables.lead_of
        self.pick = self._entry_point(_pick, np.zeros(0))  # Returns the lead lot to start.
        self._fill: Callable[..., int] | None = None

    def lead_of(self, lots: int) -> list[int]:
        """After a call for a group with batches and this many lots waiting: each one's lead."""
        return self._lead_of[:lots].tolist()

    def leads(self, packed: bytearray, request: tuple, batch_ranking: np.ndarray) -> list[int]:
        """Each candidate's lead lot."""
        count = self.fill(packed, request, batch_ranking, _NO_STATUS, _NO_TABLE)
        return self._leads[:count].tolist()

    def fill(
        self, packed: bytearray, request: tuple, batch_ranking: Any, status: Any, table: Any
    ) -> int:
        """Write as many columns as the arrays are wide, and return the number of candidates."""
        fill = self._fill
        if fill is None:  # Runs of compiled policies need not wait for it to compile.
            fill = self._fill = self._entry_point(_fill, _NO_STATUS, _NO_TABLE)
        return fill(packed, request, self.tables, self.outlook, batch_ranking, status, table)

    def _entry_point(self, function: Any, *examples: Any) -> Callable[..., int]:
        key = function, self.outlook is None
        if key not in _entry_points:
            request = (0.0, 0, 0, 0, False, False, 0.0, *[0] * 7)
            common = bytearray(), request, self.tables, self.outlook, np.zeros(0)
            _entry_points[key] = direct(function, *common, *examples)
        return _entry_points[key]
