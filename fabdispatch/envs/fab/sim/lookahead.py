"""Keeps a running fab's look-ahead columns up to date."""

import math
from array import array

import numpy as np

from fabdispatch.datasets.fab.times import HOUR
from fabdispatch.envs.fab.columns import STEP_COLUMN
from fabdispatch.envs.fab.sim.census import Census
from fabdispatch.envs.fab.sim.floor import Floor
from fabdispatch.envs.fab.sim.outlook import FAB, Outlook, refresh
from fabdispatch.envs.fab.sim.plan import MIDDLE, Plan

REFRESHES_A_STEP = 4  # In each mean step time. A pass over every line is too dear for each choice.


class Lookahead:
    """From its making on, the floor keeps a census for it."""

    def __init__(self, floor: Floor) -> None:
        self.floor = floor
        self.plan = plan = Plan(floor.layout)
        self.census = floor.census = Census(floor.lots.values(), plan.bindings)
        for group in floor.groups:
            group.packed.clear()  # Packed before the census knew each lot's next tool.
        fab = np.zeros(1, FAB)
        for name in ("step_time", "rate", "least_weight", "least_priority"):
            fab[name] = getattr(plan, name)
        fab["at"] = -math.inf
        outlook = Outlook(
            step_of=plan.step_of,
            steps=plan.steps,
            groups=plan.groups,
            setups=floor.setups,
            fab=fab,
            by_step=_constant_columns(plan),
            tool_excess=np.zeros(len(floor.tools)),
            tool_starvation=np.zeros(len(floor.tools)),
            up_share=np.ones(len(floor.groups)),
        )
        self.outlook = tuple(outlook)  # A plain tuple costs compiled code least to take.
        self._usual_lots = np.zeros(len(plan.steps))

    def refresh(self) -> float:
        """Work the columns out afresh, and return the minute from which they are stale."""
        floor, census = self.floor, self.census
        refresh(
            self.outlook,
            self.plan.lines,
            floor.layout.columns,
            self._usual_lots,
            census.stages,
            census.next_tools,
            floor.loads,
            array("q", [group.tools_out for group in floor.groups]),
            bytearray().join([group.queue() for group in floor.furnaces]),
            floor.now / HOUR,
        )
        return floor.now + self.plan.step_time * HOUR / REFRESHES_A_STEP


def _constant_columns(plan: Plan) -> np.ndarray:
    columns = np.zeros((len(plan.steps), len(STEP_COLUMN)), np.float32)
    columns[:, STEP_COLUMN.tool_time] = np.log(plan.steps["tool_time"] / plan.step_time + 0.05)
    for line in plan.lines:
        discounts = plan.steps["discount"][line["first"] : line["end"], MIDDLE]
        columns[line["first"] : line["end"], STEP_COLUMN.near_end] = discounts[::-1].cumprod()[::-1]
    return columns
