"""What happens to a lot: it arrives, waits, is processed and moves on. Nothing here chooses.

`_arrive`, `start`, `_finish` and `_move_on` run for every step of every lot, so they update
meters and push events in line where a method call would read better.
"""

import math
from array import array
from collections.abc import Callable, Sequence
from heapq import heappush
from operator import attrgetter
from typing import Any

from simpy.events import NORMAL

from fabdispatch.datasets.fab.times import HOUR
from fabdispatch.envs.fab.sim.census import Census
from fabdispatch.envs.fab.sim.clock import Alarm, Clock, Handler
from fabdispatch.envs.fab.sim.draws import FINISHED, VISIT, draw, key_of
from fabdispatch.envs.fab.sim.entities import Group, Lot, Tool, Window
from fabdispatch.envs.fab.sim.layout import Layout
from fabdispatch.envs.fab.sim.ledger import Completion, Meter, Totals
from fabdispatch.envs.fab.sim.outages import Outages
from fabdispatch.envs.fab.sim.records import ORIGIN
from fabdispatch.envs.fab.sim.releases import Releases

_read_visit, _VISIT_SIZE = VISIT.unpack_from, VISIT.size
_lot_steps_of = attrgetter("lot_steps")


class Floor:
    __slots__ = [
        "_on_arrival",
        "_on_reopen",
        "census",
        "clock",
        "completions",
        "furnaces",
        "gate",
        "groups",
        "held",
        "held_lots",
        "layout",
        "loads",
        "lots",
        "now",
        "on_finish",
        "outages",
        "overrun",
        "pending",
        "releases",
        "seed",
        "setups",
        "shortcut",
        "tardiness",
        "tools",
        "violations",
        "waiting",
        "wip",
    ]

    def __init__(self, layout: Layout, seed: int, empty: bool) -> None:
        self.layout = layout
        self.seed = seed
        self.clock = Clock()
        self.now = 0.0
        self.lots: dict[int, Lot] = {}
        self.completions: list[Completion] = []
        self.violations = 0
        self.gate: Callable[[Lot], None] = self.enter  # Where a released lot goes.
        self.held: dict[int, Lot] = {}  # Lots that a release control keeps outside.
        self.held_lots = Meter()
        self.waiting, self.tardiness, self.overrun, self.wip = Meter(), Meter(), Meter(), Meter()
        self.loads = array("d", [0.0] * len(layout.groups))  # Hours queued for each tool.
        self.setups = array("q", [0] * len(layout.tools))  # Each tool's, for compiled code.
        self.census: Census | None = None  # Kept only once a policy looks ahead.
        self.pending: list[Group] = []  # Groups where a tool may be able to start something.
        self.shortcut = True  # Start a lot on arrival where nothing else could be chosen.
        self._on_arrival: Handler = [self._arrive]
        self.on_finish: Handler = [self._finish]
        self._on_reopen: Handler = [self._reopen]
        self.outages = Outages(self.clock, self.recount_held, self.offer)
        self.releases = Releases(layout, self.clock, seed, self.admit, self.lots)
        self.groups: list[Group] = []
        self.furnaces: list[Group] = []  # The groups with batch steps.
        self.tools: list[Tool] = []
        self._build()
        self.releases.start(empty)

    def _build(self) -> None:
        fab = self.layout.fab
        for name, model in fab.groups.items():
            group = Group(len(self.groups), name, model)
            self.groups.append(group)
            for k in range(model.tools):
                tool = Tool(len(self.tools), group, key_of(self.seed, "tool", name, k))
                for collection in (self.tools, group.tools, group.idle):
                    collection.append(tool)
                self.outages.attach(tool, model, stagger=(k + 1) / model.tools)
        for stage in self.layout.stages:
            group = self.groups[stage.group]
            group.batches |= stage.batches
            group.has_setups |= stage.setup > 0
            group.choosy |= stage.same_tool_as >= 0
            group.plain = not (group.batches or group.choosy)
        self.furnaces += [group for group in self.groups if group.batches]

    @property
    def lot_steps(self) -> int:
        return sum(map(_lot_steps_of, self.groups))

    def totals(self) -> Totals:
        now = self.now
        return Totals(
            hours=now / HOUR,
            waiting=self.waiting.read(now) / HOUR,
            tardiness=self.tardiness.read(now) / HOUR,
            overrun=self.overrun.read(now) / HOUR,
            wip=self.wip.read(now) / HOUR,
            released=self.releases.count,
            completed=len(self.completions),
            lot_steps=self.lot_steps,
            violations=self.violations,
            held=self.held_lots.read(now) / HOUR,
        )

    def weighted_minutes(self) -> float:
        """The cost so far, before it is scaled."""
        a, b, c = self.waiting, self.tardiness, self.overrun
        return (a.level + b.level + c.level) * self.now - (a.offset + b.offset + c.offset)

    def admit(self, lot: Lot) -> None:
        """Take a lot that has just been released."""
        self.wip.add(1, self.now)
        if lot.due < math.inf:
            self.clock.later(max(lot.due, self.now), Alarm(lot.number), [self._fall_due])
        self.gate(lot)

    def enter(self, lot: Lot) -> None:
        """Send a lot to its first step."""
        self.lots[lot.number] = lot
        self._move_on(lot, self.now)

    def _fall_due(self, alarm: Alarm) -> None:
        if lot := self.lots.get(alarm.subject) or self.held.get(alarm.subject):
            lot.late = True
            self.tardiness.add(lot.weight, self.now)

    def _arrive(self, lot: Lot) -> None:
        now, stage = self.now, lot.stage
        group = self.groups[stage.group]
        if group.idle:
            if (
                group.plain
                and not group.waiting
                and not group.least_setup
                and self.shortcut
                and self.clock.agenda[0][0] > now
            ):
                self.start(group.idle.pop(0), lot)
                return
            self.pending.append(group)
        if group.paused:
            group.paused.clear()
        waiting, weight = self.waiting, lot.weight
        waiting.level += weight
        waiting.offset += weight * now
        self.loads[stage.group] += stage.load
        lot.arrived = now
        group.waiting.append(lot)
        if stage.hot:
            group.hot += 1

    def start(self, tool: Tool, lot: Lot, mates: Sequence[Lot] = ()) -> None:
        """Put a lot, or a batch led by its lowest lot, on a tool that is off the idle list."""
        now, stage, clock = self.now, lot.stage, self.clock
        tool.idle = False
        tool.process = stage.process
        tool.jobs.append(lot)
        lot.tool, lot.mates = tool, mates
        tool.wafers += lot.wafers
        if stage.batches:
            self._load_batch(tool, lot)
        if stage.binds:
            lot.dedication[stage.index] = tool.number
        if lot.windows:
            self._close_windows(lot, stage.index)
        ready = self._set_up(tool, lot) if stage.setup else now
        hold = lot.stay
        lot.end = end = ready + hold
        if stage.interval < hold:
            hold = stage.interval
            if ready > now and stage.interval_includes_setup:
                hold = max(hold - (ready - now), 0.0)
            tool.free_at = ready + hold
            tool.callbacks = self._on_reopen
            heappush(clock.agenda, (ready + hold, NORMAL, next(clock.serials), tool))
        else:
            tool.free_at = end
        lot.callbacks = self.on_finish
        heappush(clock.agenda, (end, NORMAL, next(clock.serials), lot))
        tool.busy_time += hold
        if ready > now:
            self.recount_held(tool)
        if tool.wafers >= tool.service_at:
            self.outages.count_wafers(tool)
        if tool.busy_time > tool.fails_at:
            self.outages.count_busy_time(tool)

    def _load_batch(self, tool: Tool, lot: Lot) -> None:
        group = tool.group
        group.batch_room += self.layout.columns["max_wafers"].item(lot.stage.index)
        group.batch_wafers += lot.wafers
        for mate in lot.mates:
            group.batch_wafers += mate.wafers
            tool.wafers += mate.wafers
            if mate.stage.binds:
                mate.dedication[mate.stage.index] = tool.number
            if mate.windows:
                self._close_windows(mate, mate.stage.index)

    def _set_up(self, tool: Tool, lot: Lot) -> float:
        """Change the tool's setup if need be, and return when it is ready for the lot."""
        stage, ready = lot.stage, self.now
        if duration := stage.changeovers[tool.setup]:
            if stage.setup_laws:
                duration = draw(stage.setup_laws[tool.setup], lot.key, lot.cursor)
            tool.setup_time += duration
            tool.busy_time += duration
            lot.ready = ready = ready + duration
            self.clock.at(ready, Alarm((tool, lot)), [self._end_setup])
        if stage.setup != tool.setup:
            tool.setup, tool.run_left = stage.setup, stage.min_run
            self.setups[tool.number] = stage.setup
        tool.run_left -= 1 + len(lot.mates)
        return ready

    def _end_setup(self, alarm: Alarm) -> None:
        tool, lot = alarm.subject
        if lot.ready > self.now:  # A breakdown has held it up.
            self.clock.at(lot.ready, alarm, [self._end_setup])
        else:
            self.recount_held(tool)

    def recount_held(self, tool: Tool) -> None:
        """Lots on a tool still count as waiting while it is set up for them, or broken."""
        now, weight = self.now, 0.0
        for job in tool.jobs:
            if job.ready > now or (tool.out and job.end > now):
                weight += job.weight
                for mate in job.mates:
                    weight += mate.weight
        waiting, change = self.waiting, weight - tool.held_weight
        waiting.level += change
        waiting.offset += change * now
        tool.held_weight = weight

    def _reopen(self, tool: Tool) -> None:
        if tool.free_at > self.now:  # A breakdown has held it up.
            self.clock.at(tool.free_at, tool, self._on_reopen)
        elif tool.outages or len(tool.jobs) < tool.group.capacity:
            self.offer(tool)

    def offer(self, tool: Tool) -> None:
        """Something has stopped blocking the tool: make it idle, unless something else does."""
        group = tool.group
        if tool.outages:
            self.outages.begin_next(tool)
        elif tool.free_at <= self.now and not tool.idle and len(tool.jobs) < group.capacity:
            tool.idle = True
            group.idle.append(tool)
            if group.waiting:
                self.pending.append(group)

    def _finish(self, lot: Lot) -> None:
        now = self.now
        if lot.end > now:  # A breakdown has held it up.
            self.clock.at(lot.end, lot, self.on_finish)
            return
        tool: Any = lot.tool
        tool.jobs.remove(lot)
        lot.tool = None  # Or a copy would recurse from each queue to the group before it.
        group = tool.group
        if tool.idle or tool.free_at > now:
            pass
        elif tool.outages or tool.jobs:
            self.offer(tool)
        else:  # The usual case of `offer`.
            tool.idle = True
            group.idle.append(tool)
            if group.waiting:
                self.pending.append(group)
        self._move_on(lot, now)
        group.lot_steps += 1
        if lot.mates:
            for mate in lot.mates:
                self._move_on(mate, now)
            group.lot_steps += len(lot.mates)
            lot.mates = ()

    def _move_on(self, lot: Lot, now: float) -> None:
        index, move, lot.stay = _read_visit(lot.itinerary, lot.cursor)
        if lot.cursor:
            done = lot.stage
            lot.location = done.location
            if done.limit_to >= 0:
                self._open_window(lot)
        else:
            lot.origin = ORIGIN.pack(lot.number, index, lot.released, lot.due)
        lot.cursor += _VISIT_SIZE
        if index == FINISHED:
            self._complete(lot)
            return
        if lot.windows and index > done.index + 1:  # Sampling may have skipped where one closes.
            self._close_windows(lot, index - 1)
        lot.stage = self.layout.stages[index]
        if self.census is not None:
            self.census.place(lot)
        lot.callbacks = self._on_arrival
        clock = self.clock
        heappush(clock.agenda, (now + move, NORMAL, next(clock.serials), lot))

    def _complete(self, lot: Lot) -> None:
        now = self.now
        self._close_windows(lot, len(self.layout.stages))
        del self.lots[lot.number]
        if self.census is not None:
            self.census.remove(lot)
        self.wip.add(-1, now)
        if lot.late:
            self.tardiness.add(-lot.weight, now)
        self.completions.append(
            Completion(lot.number, lot.lot_type, lot.released, lot.due, now, lot.initial)
        )

    def _open_window(self, lot: Lot) -> None:
        window = Window(lot, lot.stage, self.now)
        lot.deadline = window.deadline
        for other in lot.windows:
            if other.opened_by is lot.stage:  # Rework has run the step again.
                self._close(other)
            elif not other.cancelled:
                lot.deadline = min(lot.deadline, other.deadline)
        lot.windows += (window,)
        self.clock.later(window.deadline, window, [self._overrun])

    def _close_windows(self, lot: Lot, reached: int) -> None:
        windows, lot.windows, lot.deadline = lot.windows, (), math.inf
        for window in windows:
            if window.opened_by.limit_to <= reached:
                self._close(window)
            elif not window.cancelled:
                lot.windows += (window,)
                lot.deadline = min(lot.deadline, window.deadline)

    def _close(self, window: Window) -> None:
        if window.over and not window.cancelled:
            self.overrun.add(-window.weight, self.now)
            if window.deadline == self.now:  # Just in time after all.
                self._count_violation(window, -1)
        window.cancelled = True

    def _overrun(self, window: Window) -> None:
        if not window.cancelled:
            window.over = True
            self._count_violation(window, 1)
            self.overrun.add(window.weight, self.now)

    def _count_violation(self, window: Window, change: int) -> None:
        self.violations += change
        self.groups[self.layout.stages[window.opened_by.limit_to].group].violations += change
