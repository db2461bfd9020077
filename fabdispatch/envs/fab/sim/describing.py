"""The columns of a decision, written in compiled code.

Observations, logs and compiled policies all read what `describe` writes, so they see the same
values.
"""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from fabdispatch.datasets.fab.times import HOUR
from fabdispatch.envs.fab.columns import COLUMN, STATUS_COLUMN, STEP_COLUMN, WIDTHS
from fabdispatch.envs.fab.sim.outlook import Outlook, tools_in_setup
from fabdispatch.envs.fab.sim.plan import MIDDLE, NEAR
from fabdispatch.envs.fab.sim.records import Request, Tables

_, _FULL_COLUMNS = WIDTHS["full"]
_STEP_COLUMNS = len(STEP_COLUMN)


@register_jitable
def describe(queue: Any, count: int, tables: Tables, request: Request, outlook: Any) -> None:
    """Write the status and `count` rows: the "full" columns or, given an outlook, all of them."""
    stages, loads, status, table = tables.stages, tables.loads, tables.status, tables.table
    starts = tables.starts[:count]
    _write_status(queue, starts, tables, request)
    for row in range(count):
        lot = queue[starts[row].lead]
        _write_row(table, row, lot, stages[lot.stage], starts[row], loads, request.now)
    if outlook is not None:
        _look_ahead(status, table, queue, starts, stages, loads, request, Outlook(*outlook))


@register_jitable(forceinline=True)
def _write_status(queue: Any, starts: Any, tables: Tables, request: Request) -> None:
    stages, loads, status = tables.stages, tables.loads, tables.status
    process_time = setup_time = 0.0
    for row in range(len(starts)):
        process_time += stages[queue[starts[row].lead].stage].process_time
        setup_time += starts[row].setup_time
    status[STATUS_COLUMN.tool] = request.tool
    status[STATUS_COLUMN.current_process] = request.process
    status[STATUS_COLUMN.queue_length] = len(starts)
    status[STATUS_COLUMN.tool_group] = request.group
    status[STATUS_COLUMN.lots_waiting] = len(queue)
    status[STATUS_COLUMN.idle_tools] = request.idle_tools
    status[STATUS_COLUMN.tools_out] = request.tools_out
    status[STATUS_COLUMN.wip] = request.wip
    status[STATUS_COLUMN.queue_load] = loads[request.group]
    status[STATUS_COLUMN.bottleneck_load] = loads[tables.bottleneck]
    status[STATUS_COLUMN.mean_process_time] = process_time / len(starts)
    status[STATUS_COLUMN.mean_setup_time] = setup_time / len(starts)


@register_jitable(forceinline=True)
def _write_row(
    table: Any, row: int, lot: Any, stage: Any, start: Any, loads: Any, now: float
) -> None:
    has_due, has_limit = lot.due < math.inf, start.deadline < math.inf
    to_due = (lot.due - now) / HOUR
    table[row, COLUMN.next_process] = stage.process
    table[row, COLUMN.waiting_time] = (now - lot.arrived) / HOUR
    table[row, COLUMN.total_process_time] = (now - lot.released) / HOUR
    table[row, COLUMN.completeness] = stage.completeness
    table[row, COLUMN.location] = lot.location
    table[row, COLUMN.lot_type] = stage.lot_type
    table[row, COLUMN.priority] = stage.priority
    table[row, COLUMN.weight] = start.weight
    table[row, COLUMN.process_time] = stage.process_time
    table[row, COLUMN.setup_time] = start.setup_time
    table[row, COLUMN.remaining_work] = stage.remaining_work
    table[row, COLUMN.has_due] = has_due
    table[row, COLUMN.time_to_due] = to_due if has_due else 0.0
    table[row, COLUMN.slack] = to_due - stage.remaining_work if has_due else 0.0
    table[row, COLUMN.lots] = start.lots
    table[row, COLUMN.batch_fill] = start.wafers / stage.max_wafers if stage.family >= 0 else 1.0
    table[row, COLUMN.has_queue_limit] = has_limit
    table[row, COLUMN.queue_time_slack] = (start.deadline - now) / HOUR if has_limit else 0.0
    table[row, COLUMN.next_load] = loads[stage.next_group] if stage.next_group >= 0 else 0.0
    table[row, COLUMN.feeds_bottleneck] = stage.feeds_bottleneck
    table[row, COLUMN.work_to_bottleneck] = stage.work_to_bottleneck


@register_jitable(forceinline=True)
def _squashed(x: float) -> float:
    """Close to x when it is small, and never beyond -1 or 1. It costs less than tanh."""
    return x / (1 + abs(x))


@register_jitable(forceinline=True)
def _congestion(outlook: Outlook, loads: Any, group: int) -> float:
    """The group's queue for each tool that is up, in step times, squashed to lie under 1."""
    return _squashed(loads[group] / (2 * outlook.up_share[group] * outlook.fab[0].step_time))


@register_jitable
def _look_ahead(
    status: np.ndarray,
    table: np.ndarray,
    queue: np.ndarray,
    starts: np.ndarray,
    stages: np.ndarray,
    loads: Any,
    request: Request,
    outlook: Outlook,
) -> None:
    fab, group = outlook.fab[0], outlook.groups[request.group]
    status[STATUS_COLUMN.step_time] = fab.step_time
    status[STATUS_COLUMN.flow_factor] = fab.flow_factor
    status[STATUS_COLUMN.group_load] = group.load
    status[STATUS_COLUMN.group_congestion] = _congestion(outlook, loads, request.group)
    status[STATUS_COLUMN.group_size] = math.log(group.tools)
    by_step, excess = outlook.by_step, outlook.tool_excess
    for row in range(len(starts)):
        start = starts[row]
        lot = queue[start.lead]
        stage, index = stages[lot.stage], outlook.step_of[lot.stage]
        step = outlook.steps[index]
        for column in range(_STEP_COLUMNS):
            table[row, _FULL_COLUMNS + column] = by_step[index, column]
        table[row, COLUMN.next_congestion] = (
            _congestion(outlook, loads, stage.next_group) if stage.next_group >= 0 else 0.0
        )
        table[row, COLUMN.hot] = stage.priority > fab.least_priority
        table[row, COLUMN.relative_weight] = _squashed(
            start.weight / (start.lots * fab.least_weight) - 1
        )
        table[row, COLUMN.batch_size] = math.log(start.lots) if start.lots > 1 else 0.0
        table[row, COLUMN.waited] = table[row, COLUMN.waiting_time] / (10 * fab.step_time)
        table[row, COLUMN.dedicated] = lot.tool >= 0
        table[row, COLUMN.binding_excess] = step.binds * excess[request.tool]
        table[row, COLUMN.dedicated_ahead] = table[row, COLUMN.dedicated_starvation] = 0.0
        if lot.next_tool >= 0 and lot.tool < 0:
            near, middle = step.dedicated_nearness[NEAR], step.dedicated_nearness[MIDDLE]
            table[row, COLUMN.dedicated_ahead] = middle * excess[lot.next_tool]
            table[row, COLUMN.dedicated_starvation] = near * outlook.tool_starvation[lot.next_tool]
        table[row, COLUMN.queue_time_urgency] = (
            math.exp(-max(table[row, COLUMN.queue_time_slack], 0.0) / (3.5 * fab.step_time))
            if start.deadline < math.inf
            else 0.0
        )
        later_releases = request.released - lot.number
        table[row, COLUMN.even_age] = (
            later_releases / fab.rate if fab.rate else table[row, COLUMN.total_process_time]
        )
        _write_progress(table, row, lot, stage, stages[lot.first_stage], fab, request.now)
    _write_setups(table, queue, starts, stages, request, outlook)


@register_jitable(forceinline=True)
def _write_progress(
    table: Any, row: int, lot: Any, stage: Any, first: Any, fab: Any, now: float
) -> None:
    """How the lot stands against its plan, its due date and the fab's usual pace."""
    whole, left = max(first.remaining_work, fab.step_time), stage.remaining_work
    # Chance delays add up as the square root of the number of steps.
    per_spread = 1 / (2 * math.sqrt(whole * fab.step_time))
    behind = (now - lot.released) / HOUR - fab.flow_factor * (first.remaining_work - left)
    table[row, COLUMN.delay] = behind * per_spread
    slack = lateness = risk = 0.0
    if lot.due < math.inf:
        to_due = (lot.due - now) / HOUR
        allowance = max((lot.due - lot.released) / HOUR / whole, 1.0)
        slack = to_due - allowance * (left - stage.process_time)
        lateness = _squashed(-slack * per_spread)
        spread = 2 * math.sqrt((left + fab.step_time) * fab.step_time)
        risk = 0.5 + 0.5 * _squashed((fab.flow_factor * left - to_due) / spread)
    table[row, COLUMN.operation_slack] = slack
    table[row, COLUMN.lateness] = lateness
    table[row, COLUMN.due_risk] = risk


@register_jitable(forceinline=True)
def _write_setups(
    table: Any, queue: Any, starts: Any, stages: Any, request: Request, outlook: Outlook
) -> None:
    """For a start that needs a change: the lots that would share it, and the tools that have it."""
    most = 0
    for row in range(len(starts)):
        table[row, COLUMN.changes_setup] = table[row, COLUMN.setup_length] = 0.0
        table[row, COLUMN.setup_lots] = table[row, COLUMN.setup_tools] = 0.0
        table[row, COLUMN.min_run_shortfall] = 0.0
        if starts[row].setup_time:
            most = max(most, stages[queue[starts[row].lead].stage].setup + 1)
    if most:
        _write_changes(table, queue, starts, stages, request.group, outlook, most)


@register_jitable(_nrt=True)  # It makes arrays, which its callers may not.
def _write_changes(
    table: Any, queue: Any, starts: Any, stages: Any, group: int, outlook: Outlook, most: int
) -> None:
    sharing, tools = np.zeros(most), np.full(most, -1)
    for lot in queue:
        if stages[lot.stage].setup < most:
            sharing[stages[lot.stage].setup] += 1
    for row in range(len(starts)):
        if not starts[row].setup_time:
            continue
        step = outlook.steps[outlook.step_of[queue[starts[row].lead].stage]]
        if tools[step.setup] < 0:
            tools[step.setup] = tools_in_setup(outlook, group, step.setup)
        table[row, COLUMN.changes_setup] = 1.0
        table[row, COLUMN.setup_length] = starts[row].setup_time / outlook.fab[0].step_time
        table[row, COLUMN.setup_lots] = math.log(sharing[step.setup])
        table[row, COLUMN.setup_tools] = tools[step.setup]
        if sharing[step.setup] < step.min_run:
            table[row, COLUMN.min_run_shortfall] = 1 - sharing[step.setup] / step.min_run
