"""The look-ahead columns that are the same for every lot at a step, from one pass over each line.

They use the lots' places, the queues and which tools are up: nothing that a dispatcher could not
know. docs/lookahead.md gives each formula.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fabdispatch._util.jit import compiled, inlined
from fabdispatch.envs.fab.columns import STEP_COLUMN
from fabdispatch.envs.fab.sim.census import VACANT
from fabdispatch.envs.fab.sim.plan import FAR, HORIZONS, MIDDLE, NEAR
from fabdispatch.envs.fab.sim.records import WAITING

_USUAL_FLOW_FACTOR = 1.7  # Stands in where no stream of releases says what WIP to expect.
_MEMORY = 4.0  # Usual WIP is an average over this many raw process times.

FAB = np.dtype(
    [
        (name, "f8")
        for name in ("step_time", "rate", "least_weight", "least_priority", "flow_factor", "at")
    ]
)
_GROUP_STATE = np.dtype(
    [
        ("queue", "f8"),  # Hours of work for each tool that is up.
        ("congestion", "f8"),
        ("importance", "f8"),  # Near 1 at the bottlenecks, and near 0 where tools are often idle.
        ("occupancy", "f8"),
        ("starvation", "f8"),
        ("coming", "f8", 2),  # Work on its way beyond the usual, for the two shorter horizons.
        ("usual", "f8", 2),
    ]
)


class Outlook(NamedTuple):
    """What describing a lot needs beyond its queue. `refresh` writes the last five."""

    step_of: np.ndarray
    steps: np.ndarray
    groups: np.ndarray
    setups: Any  # Each tool's, which the floor keeps up to date.
    fab: np.ndarray  # One `FAB` record.
    by_step: np.ndarray  # [step, STEP_COLUMN]
    tool_excess: np.ndarray  # Dedicated work coming to each tool beyond its group's mean.
    tool_starvation: np.ndarray  # Likewise, how much nearer it is to running out of such work.
    up_share: np.ndarray  # Of each group's tools.


@compiled
def refresh(
    fields: tuple,
    lines: np.ndarray,
    stages: np.ndarray,
    usual_lots: np.ndarray,
    lot_stages: Any,
    lot_tools: Any,
    loads: Any,
    tools_out: Any,
    batch_queues: bytearray,
    hour: float,
) -> None:
    outlook = Outlook(*fields)
    fab = outlook.fab[0]
    lots = _count_lots(outlook, lot_stages, lot_tools)
    groups = _survey_groups(outlook, lots, loads, tools_out)
    family_wafers = np.zeros(outlook.steps["family"].max() + 1)
    for lot in np.frombuffer(batch_queues, WAITING):
        if stages[lot.stage].family >= 0:
            family_wafers[stages[lot.stage].family] += stages[lot.stage].wafers
    setup_lots, raw_wip = _lots_by_setup(outlook, lots), 0.0
    for line in lines:
        raw_wip += line.rate * line.work
        _balance(outlook, line, lots, groups)
        _against_usual(outlook, line, lots, usual_lots, hour - fab.at)
    for line in lines:
        _congestion_ahead(outlook, line, groups)
        _batches_ahead(outlook, line, lots, family_wafers)
        _setups_ahead(outlook, line, setup_lots)
        _opening_risk(outlook, line, groups)
    fab.flow_factor = min(max(lots.sum() / raw_wip, 1.0), 10.0) if raw_wip else _USUAL_FLOW_FACTOR
    fab.at = hour


@compiled
def _count_lots(outlook: Outlook, lot_stages: Any, lot_tools: Any) -> np.ndarray:
    """The lots at each step. On the way, the dedicated work that is coming to each tool."""
    steps, step_of, step_time = outlook.steps, outlook.step_of, outlook.fab[0].step_time
    excess, starvation = outlook.tool_excess, outlook.tool_starvation
    lots = np.zeros(len(steps))
    excess[:] = starvation[:] = 0.0
    for slot in range(len(lot_stages)):
        if lot_stages[slot] != VACANT:
            index, tool = step_of[lot_stages[slot]], lot_tools[slot]
            lots[index] += 1
            if tool >= 0:
                work, nearness = steps[index].dedicated_work, steps[index].dedicated_nearness
                excess[tool] += work * math.sqrt(nearness[MIDDLE]) / (HORIZONS[NEAR] * step_time)
                starvation[tool] += work * nearness[NEAR] / step_time
    for group in outlook.groups:
        first, end = group.first_tool, group.first_tool + group.tools
        mean_excess = mean_starvation = 0.0
        for tool in range(first, end):
            mean_excess += excess[tool] / group.tools
        if not mean_excess:
            continue
        for tool in range(first, end):
            starvation[tool] = 2 / (2 + starvation[tool])
            mean_starvation += starvation[tool] / group.tools
        for tool in range(first, end):
            excess[tool] -= mean_excess
            starvation[tool] -= mean_starvation
    return lots


@compiled
def _lots_by_setup(outlook: Outlook, lots: np.ndarray) -> np.ndarray:
    """The lots at steps that need each setup, numbered from each group's `first_setup`."""
    steps, groups = outlook.steps, outlook.groups
    counts = np.zeros(groups[-1].first_setup + steps["setup"].max() + 1)
    for index in range(len(steps)):
        counts[groups[steps[index].group].first_setup + steps[index].setup] += lots[index]
    return counts


@compiled
def _survey_groups(outlook: Outlook, lots: np.ndarray, loads: Any, tools_out: Any) -> np.ndarray:
    steps, step_time = outlook.steps, outlook.fab[0].step_time
    states = np.zeros(len(outlook.groups), _GROUP_STATE)
    for step in range(len(steps)):
        states[steps[step].group].occupancy += lots[step] * steps[step].tool_share
    for number in range(len(states)):
        group, state = outlook.groups[number], states[number]
        up = max(group.tools - tools_out[number], 0.25)  # With none up, the wait is long but ends.
        outlook.up_share[number] = up / group.tools
        state.queue = max(loads[number], 0.0) / outlook.up_share[number]
        state.congestion = math.log(1 + state.queue / step_time)
        state.importance = group.load**6
        state.starvation = state.importance * min(max(1.5 - state.occupancy / up, 0.0), 1.0)
    return states


@compiled
def _balance(outlook: Outlook, line: Any, lots: np.ndarray, groups: np.ndarray) -> None:
    """Surplus lots at and behind each step, less those ahead of it, nearer ones counting more."""
    steps, out = outlook.steps, outlook.by_step
    density = lots[line.first : line.end].sum() / line.work if line.work else 0.0
    for horizon, column in (
        (NEAR, STEP_COLUMN.balance_near),
        (MIDDLE, STEP_COLUMN.balance),
        (FAR, STEP_COLUMN.balance_far),
    ):
        usual = density * HORIZONS[horizon] * outlook.fab[0].step_time
        scale = 1 / (usual + 1)  # The 1 keeps a single lot from swaying a nearly empty line.
        behind = 0.0
        for index in range(line.first, line.end):
            step = steps[index]
            behind += lots[index] - density * step.work
            out[index, column] = (behind - 1) * scale  # The candidate itself is no surplus.
            if horizon != FAR:
                groups[step.group].coming[horizon] += behind * step.chance * step.load
                groups[step.group].usual[horizon] += (usual + 1) * step.chance * step.load
            behind *= step.discount[horizon]
        ahead = 0.0
        for index in range(line.end - 1, line.first - 1, -1):
            ahead *= steps[index].discount[horizon]
            out[index, column] -= ahead * scale
            ahead += lots[index] - density * steps[index].work


@compiled
def _against_usual(
    outlook: Outlook, line: Any, lots: np.ndarray, usual: np.ndarray, elapsed: float
) -> None:
    """Each step's lots against their running mean, which Little's law also turns into times."""
    steps, out = outlook.steps, outlook.by_step
    is_first = elapsed == math.inf
    density = lots[line.first : line.end].sum() / line.work if is_first and line.work else 0.0
    weight = 1 - math.exp(-elapsed / (_MEMORY * max(line.work, outlook.fab[0].step_time)))
    hours_left = next_excess = next_crowd = 0.0
    for index in range(line.end - 1, line.first - 1, -1):
        if is_first:  # One look says little about a step, so the line's lots are spread evenly.
            usual[index] = density * steps[index].work
        else:
            usual[index] += weight * (lots[index] - usual[index])
        hours_left += usual[index] / line.rate if line.rate else steps[index].work
        out[index, STEP_COLUMN.remaining_cycle_time] = hours_left
        out[index, STEP_COLUMN.next_step_excess] = next_excess
        out[index, STEP_COLUMN.next_step_crowd] = next_crowd
        next_excess, next_crowd = lots[index] - usual[index], lots[index] / (lots[index] + 4)
        out[index, STEP_COLUMN.step_excess] = next_excess
        out[index, STEP_COLUMN.step_crowd] = next_crowd


@inlined
def _inflow(group: Any, horizon: int) -> float:
    usual = group.usual[horizon]
    return group.importance * group.coming[horizon] / usual if usual else 0.0


@compiled
def _congestion_ahead(outlook: Outlook, line: Any, groups: np.ndarray) -> None:
    """Figures of the groups that a lot will visit, each averaged over its horizon."""
    steps, out = outlook.steps, outlook.by_step
    near = middle = far = bottlenecks = inflow_near = inflow = starvation = 0.0
    for index in range(line.end - 1, line.first - 1, -1):
        step = steps[index]
        near *= step.discount[NEAR]
        inflow_near *= step.discount[NEAR]
        starvation *= step.discount[NEAR]
        middle *= step.discount[MIDDLE]
        bottlenecks *= step.discount[MIDDLE]
        inflow *= step.discount[MIDDLE]
        far *= step.discount[FAR]
        out[index, STEP_COLUMN.congestion_near] = near / HORIZONS[NEAR]
        out[index, STEP_COLUMN.inflow_near] = inflow_near / HORIZONS[NEAR]
        out[index, STEP_COLUMN.starvation] = starvation / HORIZONS[NEAR]
        out[index, STEP_COLUMN.congestion] = middle / HORIZONS[MIDDLE]
        out[index, STEP_COLUMN.bottleneck_congestion] = bottlenecks / HORIZONS[MIDDLE]
        out[index, STEP_COLUMN.inflow] = inflow / HORIZONS[MIDDLE]
        out[index, STEP_COLUMN.congestion_far] = far / HORIZONS[FAR]
        group = groups[step.group]
        near += step.chance * group.congestion
        middle += step.chance * group.congestion
        far += step.chance * group.congestion
        bottlenecks += step.chance * group.congestion * group.importance
        inflow_near += step.chance * _inflow(group, NEAR)
        inflow += step.chance * _inflow(group, MIDDLE)
        starvation += step.chance * group.starvation


@inlined
def tools_in_setup(outlook: Outlook, group: int, setup: int) -> int:
    first, count = outlook.groups[group].first_tool, 0
    for tool in range(first, first + outlook.groups[group].tools):
        count += outlook.setups[tool] == setup
    return count


@compiled
def _batches_ahead(
    outlook: Outlook, line: Any, lots: np.ndarray, family_wafers: np.ndarray
) -> None:
    """How much the next batch step could use one more lot."""
    steps, out = outlook.steps, outlook.by_step
    near = middle = waiting = in_line = 0.0
    least = 1.0
    for index in range(line.end - 1, line.first - 1, -1):
        step = steps[index]
        near *= step.discount[NEAR]
        middle *= step.discount[MIDDLE]
        out[index, STEP_COLUMN.batch_near] = near
        out[index, STEP_COLUMN.batch_waiting] = near * waiting
        place = in_line / least
        out[index, STEP_COLUMN.batch_turn] = middle * (place - math.floor(place) - 0.4)
        if step.family >= 0:
            near = middle = step.chance
            least, in_line = step.min_wafers, family_wafers[step.family] % step.max_wafers
            waiting = min(in_line / least, 1.0)
        else:
            in_line += lots[index] * line.wafers


@compiled
def _setups_ahead(outlook: Outlook, line: Any, setup_lots: np.ndarray) -> None:
    """Whether tools are set up for the steps ahead, and are running out of lots for that setup."""
    steps, out = outlook.steps, outlook.by_step
    ready = starvation = 0.0
    for index in range(line.end - 1, line.first - 1, -1):
        step = steps[index]
        ready *= step.discount[NEAR]
        starvation *= step.discount[NEAR]
        out[index, STEP_COLUMN.setup_ahead] = ready
        out[index, STEP_COLUMN.setup_starvation] = starvation
        if step.setup_time:
            size = step.chance * min(step.setup_time / outlook.fab[0].step_time, 1.0)
            tools = tools_in_setup(outlook, step.group, step.setup)
            lots = setup_lots[outlook.groups[step.group].first_setup + step.setup]
            ready += size if tools else -size
            starvation += size * max(1 - lots / (4 * tools), 0.0) if tools else 0.0


@compiled
def _opening_risk(outlook: Outlook, line: Any, groups: np.ndarray) -> None:
    """For a step that opens a queue-time limit: the expected time to its end, over the limit."""
    steps = outlook.steps
    for index in range(line.first, line.end):
        last = steps[index].limit_to
        if last < 0:
            continue
        hours = -steps[last].work
        for later in range(index + 1, last + 1):
            hours += steps[later].work + steps[later].chance * groups[steps[later].group].queue
        risk = hours / steps[index].limit - 0.5 if steps[index].limit else 2.0
        outlook.by_step[index, STEP_COLUMN.opening_risk] = min(max(risk, 0.0), 2.0)
