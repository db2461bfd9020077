"""The columns of a job-shop decision. None changes if all durations are multiplied by a number."""

from collections import namedtuple
from typing import Any

import numpy as np

from fabdispatch._util.jit import as_logged, in_place, inlined
from fabdispatch.decision import Column, Schema
from fabdispatch.envs.jobshop.engine import place_of

_AHEAD = ("process_time", "mean durations"), ("backlog", "squashed"), ("machine_slack", "share")
SCHEMA = Schema(
    status=(
        Column("queue_length", "candidates"),
        Column("progress", "share"),
        Column("jobs_per_machine"),
        Column("time_left", "share"),
    ),
    candidates=(
        Column("process_time", "mean durations"),
        Column("delay", "mean durations"),
        Column("idle_time", "mean durations"),
        Column("waiting_time", "squashed"),
        Column("first_come", "flag"),
        Column("remaining_work", "share"),
        Column("remaining_operations", "share"),
        Column("weighted_work", "share"),
        Column("job_slack", "share"),
        Column("machine_slack", "share"),
        *(Column(f"next_{k}_{name}", unit) for k in (1, 2, 3) for name, unit in _AHEAD),
    ),
    kind="jobshop",
)
_RULE_COLUMNS = 10  # Columns about the candidate itself, which are all that rules read.
_Row: Any = namedtuple(  # type: ignore[misc]
    "_Row",
    [*(column.name for column in SCHEMA.candidates[:_RULE_COLUMNS]), "position", "size", "draw"],
)


@inlined
def squash(durations: float) -> float:
    """Waits grow with the number of jobs, so they are brought within -1 and 1."""
    return durations / (abs(durations) + 4)


@inlined
def per_time_left(shop: Any) -> float:
    return 1 / max(shop.bound - shop.now, 1 / shop.per_duration)


@inlined
def describe(operations: Any, machines: Any, queue: Any, shop: Any, row: int, draw: float) -> Any:
    """One candidate, as a compiled rule sees it."""
    entry = queue[place_of(machines, shop, row)]
    operation = operations[entry.operation]
    machine = machines[operation.machine]
    begin, scale = max(machine.free, entry.ready), per_time_left(shop)
    return _Row(  # type: ignore[call-arg]
        process_time=as_logged(entry.duration * shop.per_duration),
        delay=as_logged((begin - shop.now) * shop.per_duration),
        idle_time=as_logged((begin - machine.free) * shop.per_duration),
        waiting_time=as_logged(squash((begin - entry.ready) * shop.per_duration)),
        first_come=1.0 if entry.ready == queue[place_of(machines, shop, 0)].ready else 0.0,
        remaining_work=as_logged(operation.work * shop.per_work),
        remaining_operations=as_logged(operation.left * shop.per_operation),
        weighted_work=as_logged(operation.pressure * shop.per_work),
        job_slack=as_logged((shop.bound - begin - operation.work) * scale),
        machine_slack=as_logged((shop.bound - begin - machine.load) * scale),
        position=float(row),
        size=float(shop.size),
        draw=draw,
    )


@in_place
def write(
    operations: Any, machines: Any, queue: Any, shop: Any, status: Any, table: Any, at: int
) -> None:
    """Write the choice in hand into `status`, and into zeroed rows of `table` from row `at`."""
    status[0], status[1] = shop.size, shop.done / shop.operations
    status[2], status[3] = shop.open_jobs / shop.machines, 1 - shop.now / max(shop.bound, 1)
    per_duration, scale, bound = shop.per_duration, per_time_left(shop), shop.bound
    for row in range(shop.size):
        values, out = describe(operations, machines, queue, shop, row, 0.0), np.uint64(at + row)
        for column in range(_RULE_COLUMNS):
            table[out, column] = values[column]
        entry = queue[place_of(machines, shop, row)]
        operation = operations[entry.operation]
        arrival = max(machines[operation.machine].free, entry.ready) + entry.duration
        for k in range(min(operation.left - 1, 3)):
            ahead = operations[entry.operation + k + 1]
            machine, column = machines[ahead.machine], _RULE_COLUMNS + 3 * k
            table[out, column] = ahead.duration * per_duration
            table[out, column + 1] = squash(
                (machine.free + machine.queued - arrival) * per_duration
            )
            table[out, column + 2] = (bound - machine.free - machine.load) * scale
            arrival += ahead.duration
