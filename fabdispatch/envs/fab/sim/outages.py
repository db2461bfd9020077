"""Breakdowns and maintenance. A tool's outages queue up; they never overlap."""

import math
from collections.abc import Callable

from fabdispatch.datasets.fab.model import Breakdown, Maintenance, ToolGroup
from fabdispatch.envs.fab.sim.clock import Alarm, Clock, Handler, Reusable
from fabdispatch.envs.fab.sim.draws import draw, key_of, law_of
from fabdispatch.envs.fab.sim.entities import Tool


class Outage(Reusable):
    def __init__(self, tool: Tool, kind: str, duration: float, cause: "Calendar | None") -> None:
        self.tool = tool
        self.kind = kind
        self.duration = duration
        self.cause = cause


class Calendar(Reusable):
    """One tool's recurring outage. It is next `due` at a time, a busy time or a wafer count."""

    def __init__(self, tool: Tool, model: Breakdown | Maintenance, key: int) -> None:
        self.tool = tool
        self.key = key
        self.count = 0
        self.due = math.inf
        self.clock: str  # "calendar", "wafers", "busy", or "armed" once a busy failure is near.
        if isinstance(model, Breakdown):
            self.kind, self.clock = "down", model.clock
            self.duration, self.uptime = law_of(model.repair), law_of(model.uptime)
        else:
            self.kind, self.clock = "maintenance", "calendar" if model.every else "wafers"
            self.duration, self.period = (
                law_of(model.duration),
                model.every or model.every_wafers or 0,
            )

    def occur(self) -> Outage:
        self.count += 1
        return Outage(self.tool, self.kind, draw(self.duration, self.key, 2 * self.count), self)

    def next_uptime(self) -> float:
        return draw(self.uptime, self.key, 2 * self.count + 1)


class Outages:
    """Every tool's outages.

    `changed` is called with a tool when it goes out or comes back, and `ended` when it is back.
    """

    def __init__(
        self, clock: Clock, changed: Callable[[Tool], None], ended: Callable[[Tool], None]
    ) -> None:
        self.clock = clock
        self._changed = changed
        self._ended = ended
        self._by_wafers: dict[int, list[Calendar]] = {}
        self._by_busy_time: dict[int, list[Calendar]] = {}
        self._on_due: Handler = [self._due]
        self._on_worn: Handler = [self._worn]
        self._on_end: Handler = [self._end]
        self._on_planned: Handler = [self._planned]

    def attach(self, tool: Tool, model: ToolGroup, stagger: float) -> None:
        self._by_wafers[tool.number], self._by_busy_time[tool.number] = [], []
        for number, failure in enumerate(model.breakdowns):
            calendar = Calendar(tool, failure, key_of(tool.key, "down", number))
            first = draw(law_of(failure.first or failure.uptime), calendar.key, 0)
            if failure.clock == "busy":
                calendar.due = first
                self._by_busy_time[tool.number].append(calendar)
                tool.fails_at = min(tool.fails_at, first)
            else:
                self.clock.later(first, calendar, self._on_due)
        for number, service in enumerate(model.maintenance):
            calendar = Calendar(tool, service, key_of(tool.key, "maintenance", number))
            given = service.first if service.every else service.first_wafers
            calendar.due = (calendar.period if given is None else given) * stagger
            if service.every:
                self.clock.later(calendar.due, calendar, self._on_due)
            else:
                self._by_wafers[tool.number].append(calendar)
                tool.service_at = min(tool.service_at, calendar.due)

    def plan(self, tool: Tool, kind: str, at: float, duration: float) -> None:
        self.clock.at(at, Alarm(Outage(tool, kind, duration, None)), self._on_planned)

    def count_wafers(self, tool: Tool) -> None:
        """Queue the maintenance that the job just started makes due."""
        calendars = self._by_wafers[tool.number]
        for calendar in calendars:
            while calendar.due <= tool.wafers:
                calendar.due += calendar.period
                tool.outages += (calendar.occur(),)
        tool.service_at = min(calendar.due for calendar in calendars)

    def count_busy_time(self, tool: Tool) -> None:
        """Schedule the failures that fall within the job in hand."""
        calendars = self._by_busy_time[tool.number]
        for calendar in calendars:
            if calendar.due < tool.busy_time and calendar.clock == "busy":
                calendar.clock = "armed"
                self.clock.at(self._failure_time(calendar), calendar, self._on_worn)
        tool.fails_at = min((c.due for c in calendars if c.clock == "busy"), default=math.inf)

    def _failure_time(self, calendar: Calendar) -> float:
        tool = calendar.tool
        return max(tool.free_at - (tool.busy_time - calendar.due), self.clock.minute)

    def _worn(self, calendar: Calendar) -> None:
        time = self._failure_time(calendar)
        if time > self.clock.minute:  # Another breakdown has held the job up.
            self.clock.at(time, calendar, self._on_worn)
        else:
            self._request(calendar.occur())

    def _due(self, calendar: Calendar) -> None:
        if calendar.kind == "maintenance":  # Start to start, however late this one begins.
            calendar.due += calendar.period
            self.clock.later(calendar.due, calendar, self._on_due)
        self._request(calendar.occur())

    def _planned(self, alarm: Alarm) -> None:
        self._request(alarm.subject)

    def _request(self, outage: Outage) -> None:
        tool = outage.tool
        if tool.idle:
            tool.idle = False
            tool.group.idle.remove(tool)
        tool.outages += (outage,)
        self.begin_next(tool)

    def begin_next(self, tool: Tool) -> None:
        """Begin the first waiting outage that can: maintenance needs an empty tool."""
        outage = next((o for o in tool.outages if o.kind == "down" or not tool.jobs), None)
        if tool.out or outage is None:
            return
        now, duration = self.clock.minute, outage.duration
        tool.out, tool.up_at = outage.kind, now + duration
        tool.out_time[outage.kind] += duration
        tool.group.tools_out += 1
        # SimPy cannot cancel an event, so the jobs' events fire early and are scheduled anew.
        if tool.free_at > now:
            tool.free_at += duration
        for job in tool.jobs:
            if job.ready > now:
                job.ready += duration
            if job.end > now:
                job.end += duration
        self._changed(tool)
        self.clock.at(tool.up_at, outage, self._on_end)

    def _end(self, outage: Outage) -> None:
        tool, calendar = outage.tool, outage.cause
        tool.outages = tuple(other for other in tool.outages if other is not outage)
        tool.out = None
        tool.group.tools_out -= 1
        if calendar and calendar.clock == "armed":
            calendar.clock = "busy"
            calendar.due += calendar.next_uptime()
            self.count_busy_time(tool)
        elif calendar and calendar.kind == "down":
            self.clock.later(self.clock.minute + calendar.next_uptime(), calendar, self._on_due)
        self._changed(tool)
        self._ended(tool)
