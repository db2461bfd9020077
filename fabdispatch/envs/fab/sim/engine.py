"""Runs a fab from one real choice to the next. It knows nothing of Gymnasium."""

import math
from collections.abc import Iterable
from heapq import heappop
from operator import attrgetter
from typing import Any

import numpy as np

from fabdispatch._util.hashing import lottery
from fabdispatch.datasets.fab.model import Release
from fabdispatch.datasets.fab.times import DAY, MAX_MINUTES, to_minutes
from fabdispatch.datasets.fab_files import FabSource, load_fab
from fabdispatch.decision import Decision, Policy, choose
from fabdispatch.envs.fab.ranking import ModelRanking
from fabdispatch.envs.fab.sim.candidates import PACKED, Ask, fill, leads, members, pick
from fabdispatch.envs.fab.sim.clock import Alarm, Reusable
from fabdispatch.envs.fab.sim.entities import Group, Lot, Tool
from fabdispatch.envs.fab.sim.floor import Floor
from fabdispatch.envs.fab.sim.layout import Layout
from fabdispatch.errors import InputError, require_within, unknown
from fabdispatch.rules import FAB_RULES

MAX_DAYS = 36_500
_SIZE = PACKED.size


class Simulation:
    """One run of a fab, from time zero. It can be copied and pickled at any point.

    `run` follows a policy to a given day. To choose by hand instead, call `take_control`,
    then `advance`, `decision` and `start` in turn.

    `floor` holds the lots, tools and totals; `clock` is the `simpy.Environment`, in minutes.
    """

    def __init__(self, fab: FabSource | Layout = "default", seed: int = 0, empty: bool = False):
        self.layout = fab if isinstance(fab, Layout) else Layout(load_fab(fab))
        self.floor = Floor(self.layout, int(seed), empty)
        self.clock = self.floor.clock
        self.choices = 0
        self.size = 0  # How many candidates the choice in hand has.
        self.tool: Tool | None = None  # The tool that is asking, if any.
        self._ask: Any = None
        self._leads: list[int] | None = None  # None where every waiting lot is a candidate.
        self._forced = 1  # A choice among this many is no choice.

    @property
    def day(self) -> float:
        return self.floor.now / DAY

    def run(
        self, days: float, policy: Policy | None = None, control: Iterable[str] | None = None
    ) -> None:
        """Run until day `days`. The model's own ranking decides wherever `policy` does not."""
        if days * DAY != self.floor.now:  # Rounding can put `day` just past the last run's end.
            require_within("days", days, self.day, MAX_DAYS)
        own = policy is None or (isinstance(policy, ModelRanking) and policy.fab == self.layout.fab)
        self.take_control(() if own else control)
        name = getattr(policy, "__name__", "")
        if policy is not None and FAB_RULES.get(name) is policy:
            for group in self.floor.groups:
                if not group.ranking:
                    group.rank_by([name])
        while self.advance(days * DAY):
            assert policy is not None
            self.start(choose(policy, self.decision()))

    def take_control(self, groups: Iterable[str] | None = None, allow_wait: bool = False) -> None:
        """Have `advance` stop at the real choices of these tool groups; by default, of all."""
        names = self.layout.groups if groups is None else self.layout.group_names(groups)
        for group in self.floor.groups:
            group.rank_by(() if group.name in names else group.model_rules)
            if group.paused:
                group.paused.clear()
                self.floor.pending.append(group)
        self._forced, self.floor.shortcut = int(not allow_wait), not allow_wait
        self.tool = None

    def advance(self, until: float) -> bool:
        """Run to the next real choice and return True, or to minute `until` and return False.

        As in SimPy, events at `until` itself are left for later.
        """
        floor, clock = self.floor, self.clock
        agenda, pending = clock._queue, floor.pending
        now, self.tool = floor.now, None
        while True:
            time, _, _, event = agenda[0]
            if time > now:  # Every event of this instant has run.
                if pending:
                    if self._serve(pending[0]):
                        return True
                    continue
                if not floor.releases.open_streams and self._flush():
                    continue
            if time >= until:
                floor.now = clock._now = max(now, until) if until < math.inf else now
                return False
            floor.now = now = time
            if isinstance(event, Reusable):  # All that `step` would do for the engine's own events.
                heappop(agenda)
                clock._now = time
                event.callbacks[0](event)
            else:
                clock.step()

    def _serve(self, group: Group) -> bool:
        """Make one start in the group, if there is any. True if the caller must choose it."""
        floor = self.floor
        idle, waiting = group.idle, group.waiting
        if not (idle and waiting):
            del floor.pending[0]
            return False
        if group.in_order and not group.hot and not group.least_setup:
            floor.start(idle.pop(0), self._dequeue(group, 0))
            if not (idle and waiting):
                del floor.pending[0]
            return False
        if group.least_setup and len(idle) > 1:
            changeovers = waiting[-1].stage.changeovers
            idle = sorted(idle, key=lambda tool: changeovers[tool.setup])
        now, ranking, layout = floor.now, group.ranking, self.layout
        for tool in idle:
            if group.paused and tool.number in group.paused:
                continue
            if group.plain:
                if len(waiting) == 1 and (ranking or self._forced):
                    self._begin(tool, 0, None)
                    return False
                ask = (now, tool.number, tool.setup, False, 0, math.nan)
            else:
                ask = self._ask_of(tool)
            if ranking:
                lead = pick(
                    group.queue(),
                    layout.columns,
                    layout.changeovers,
                    ask,
                    ranking,
                    tool.key,
                    tool.wafers,
                )
                if lead >= 0:
                    self._begin(tool, lead, ask)
                    return False
            else:
                found = (
                    None
                    if group.plain
                    else leads(group.queue(), layout.columns, layout.changeovers, ask)
                )
                size = len(waiting if found is None else found)
                if size > self._forced:
                    self.tool, self.size, self._ask, self._leads = tool, size, ask, found
                    return True
                if found:
                    self._begin(tool, found[0], ask)
                    return False
            if ask[3]:
                self._wake_at(group, tool.free_at + group.min_run_wait)
            if not group.choosy:
                break
        if group.batch_wait < math.inf:
            times = (lot.arrived + group.batch_wait for lot in waiting)
            self._wake_at(group, next((time for time in times if time > now), math.inf))
        del floor.pending[0]
        return False

    def _ask_of(self, tool: Tool) -> Ask:
        group, now = tool.group, self.floor.now
        keep_setup = tool.run_left > 0 and now < tool.free_at + group.min_run_wait
        overdue = math.nan
        if group.batches:
            # The margin covers rounding between arrived + wait, the alarm, and now - wait.
            overdue = math.inf if group.flush else now - group.batch_wait + 1e-7
        return now, tool.number, tool.setup, keep_setup, group.model_ranking, overdue

    def _wake_at(self, group: Group, time: float) -> None:
        if time < math.inf and time not in group.alarms:
            group.alarms.add(time)
            self.clock.at(time, Alarm(group), [self._wake])

    def _wake(self, alarm: Alarm) -> None:
        alarm.subject.alarms.remove(self.floor.now)
        self.floor.pending.append(alarm.subject)

    def _flush(self) -> bool:
        """With no lots to come and all waiting at furnaces, let one batch go under its minimum."""
        floor = self.floor
        stuck = [group for group in floor.furnaces if group.waiting]
        if not stuck or sum(len(group.waiting) for group in stuck) < len(floor.lots):
            return False
        if any(map(self._will_start, stuck)):
            return False
        group = min(stuck, key=lambda group: group.waiting[0].arrived)
        group.flush = True
        floor.pending.append(group)
        return True

    def _will_start(self, group: Group) -> bool:
        """Whether time alone gets something started: a repair ends, or a wait runs out."""
        if group.flush or group.batch_wait < math.inf:
            return True
        tables = group.queue(), self.layout.columns, self.layout.changeovers
        return any(
            leads(*tables, (0.0, tool.number, tool.setup, False, group.model_ranking, -math.inf))
            for tool in (group.tools if group.choosy else group.tools[:1])
        )

    def _begin(self, tool: Tool, lead: int, ask: Ask | None) -> None:
        floor, group = self.floor, tool.group
        idle = group.idle
        idle.remove(tool)
        if group.batches:
            layout = self.layout
            indices = members(group.queue(), layout.columns, layout.changeovers, ask, lead)
            lots = sorted(
                (self._dequeue(group, i) for i in indices[::-1]), key=attrgetter("number")
            )
            group.flush = False
            floor.start(tool, lots[0], lots[1:])
        else:
            floor.start(tool, self._dequeue(group, lead))
        if not (idle and group.waiting):
            del floor.pending[0]

    def _dequeue(self, group: Group, index: int) -> Lot:
        floor = self.floor
        lot = group.waiting.pop(index)
        if group.packed:
            del group.packed[index * _SIZE : (index + 1) * _SIZE]
        stage = lot.stage
        group.hot -= stage.hot
        waiting, weight, loads = floor.waiting, lot.weight, floor.loads
        waiting.level -= weight
        waiting.offset -= weight * floor.now
        # Set, not subtracted, when the queue empties, so that rounding cannot build up.
        loads[group.number] = loads[group.number] - stage.load if group.waiting else 0.0
        return lot

    def _asking(self) -> Tool:
        if self.tool is None:
            raise RuntimeError("no tool is asking; call advance first")
        return self.tool

    def fill(self, status: np.ndarray, table: np.ndarray) -> None:
        """Write the choice in hand into float32 arrays, as many columns as they are wide."""
        tool = self.tool or self._asking()
        group, floor, layout = tool.group, self.floor, self.layout
        idle, wip = len(group.idle), len(floor.lots)
        counts = (tool.process, group.number, idle, group.tools_out, wip, layout.bottleneck)
        fill(
            group.queue(),
            layout.columns,
            layout.changeovers,
            self._ask,
            floor.loads,
            counts,
            status,
            table,
        )

    def decision(self, features: str = "full") -> Decision:
        """The choice in hand, with every candidate."""
        schema, tool = self.layout.schemas[features], self._asking()
        status = np.empty(len(schema.status), np.float32)
        table = np.empty((self.size, len(schema.candidates)), np.float32)
        self.fill(status, table)
        return Decision(schema, status, table, lottery(tool.key, tool.wafers))

    def start(self, row: int) -> None:
        """Start the candidate in this row."""
        tool = self.tool or self._asking()
        if not 0 <= row < self.size:
            raise IndexError(f"row {row} is not one of the {self.size} candidates")
        self.tool = None
        self.choices += 1
        self._begin(tool, row if self._leads is None else self._leads[row], self._ask)

    def wait(self) -> None:
        """Leave the asking tool idle until another lot joins its queue."""
        tool = self._asking()
        tool.group.paused.add(tool.number)
        self.tool = None
        self.choices += 1

    def schedule_outage(
        self, tool: str, duration: float | str, delay: float | str = 0, maintenance: bool = False
    ) -> None:
        """Take a tool, such as "stepper#2", out after `delay`. Times are minutes, or as "2 h".

        A breakdown interrupts the job in hand; maintenance lets it finish.
        """
        if tool not in self.layout.tools:
            raise InputError(unknown("tool", tool, self.layout.tools))
        kind = "maintenance" if maintenance else "down"
        target = self.floor.tools[self.layout.tools.index(tool)]
        self.floor.outages.plan(target, kind, self.floor.now + _minutes(delay), _minutes(duration))

    def release(
        self, lot_type: str, delay: float | str = 0, lead_time: float | str | None = None
    ) -> None:
        """Release one more lot after `delay`, due `lead_time` later; by default, as its type is."""
        names = list(self.layout.fab.lot_types)
        if lot_type not in names:
            raise InputError(unknown("lot type", lot_type, names))
        at = min(self.floor.now + _minutes(delay), MAX_MINUTES)
        lead_time = None if lead_time is None else _minutes(lead_time)
        self.floor.releases.add(names.index(lot_type), Release(at=at, lead_time=lead_time))


def _minutes(time: float | str) -> float:
    try:
        return to_minutes(time)
    except ValueError as error:
        raise InputError(str(error)) from None
