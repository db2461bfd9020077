"""The things in a running fab. Times are minutes on the clock.

A large fab's speed is set by cache misses. Hence slots, and tuples for what is mostly empty:
all empty tuples are one object.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from fabdispatch.datasets.fab.model import ToolGroup
from fabdispatch.envs.fab.sim.clock import Reusable
from fabdispatch.envs.fab.sim.layout import Stage
from fabdispatch.envs.fab.sim.ledger import GroupTotals
from fabdispatch.envs.fab.sim.records import PACKED

_pack, _SIZE = PACKED.pack, PACKED.size


class Lot(Reusable):
    """A lot in the fab. As an event, it is its own next arrival or finish."""

    key: int  # With `cursor`, what a random setup time is drawn from.
    stage: Stage
    origin: bytes  # Its `ORIGIN` record, once it has entered the fab.
    stay: float  # On the tool at this stage, setup apart.

    __slots__ = [
        "arrived",
        "cursor",
        "deadline",
        "dedication",
        "due",
        "end",
        "initial",
        "itinerary",
        "key",
        "late",
        "location",
        "lot_type",
        "mates",
        "next_tool",
        "number",
        "origin",
        "ready",
        "released",
        "slot",
        "stage",
        "stay",
        "tool",
        "wafers",
        "weight",
        "windows",
    ]

    def __init__(
        self,
        number: int,
        lot_type: int,
        weight: float,
        wafers: int,
        released: float,
        due: float,
        initial: bool,
        itinerary: bytes,
    ) -> None:
        self.callbacks = []
        self.number = number
        self.lot_type = lot_type
        self.weight = weight
        self.wafers = wafers
        self.released = released
        self.due = due
        self.initial = initial  # In the fab at time zero, so its true release is unknown.
        self.itinerary = itinerary
        self.cursor = 0
        self.location = 0
        self.arrived = released
        self.late = False
        self.windows: tuple[Window, ...] = ()
        self.deadline = math.inf  # The earliest of its open windows'.
        self.dedication: dict[int, int] = {}  # The tool used at each stage that binds a later one.
        self.slot = -1  # Its place in the census, which also keeps `next_tool`.
        self.next_tool = -1
        # While it is on a tool. In a batch only the lowest lot keeps these, and has `mates`.
        self.tool: Tool | None = None
        self.mates: Sequence[Lot] = ()
        self.ready = 0.0  # The end of the setup.
        self.end = 0.0


class Window(Reusable):
    """An open queue-time limit. As an event, it is its own deadline."""

    __slots__ = ("cancelled", "deadline", "opened_by", "over", "weight")

    def __init__(self, lot: Lot, opened_by: Stage, now: float) -> None:
        self.weight = lot.weight
        self.opened_by = opened_by
        self.deadline = now + opened_by.limit
        self.cancelled = False  # The lot has started the step that ends the limit.
        self.over = False


class Tool(Reusable):
    """One machine. As an event, it is the moment a cascading tool can take another job."""

    __slots__ = [
        "busy_time",
        "fails_at",
        "free_at",
        "group",
        "held_weight",
        "holds_until",
        "idle",
        "jobs",
        "key",
        "number",
        "out",
        "out_time",
        "outages",
        "process",
        "run_left",
        "service_at",
        "setup",
        "setup_time",
        "up_at",
        "wafers",
    ]

    def __init__(self, number: int, group: "Group", key: int) -> None:
        self.callbacks = []
        self.number = number
        self.group = group
        self.key = key
        self.jobs: list[Lot] = []
        self.idle = True
        self.free_at = 0.0  # When the last job stops blocking the next.
        self.holds_until: float | None = None  # Set while it is held idle for a coming lot.
        self.setup = 0
        self.process = 0
        self.run_left = 0
        self.held_weight = 0.0  # Of the lots on it that wait for a setup or a repair.
        # Totals are booked in full when a job or an outage starts.
        self.wafers = 0
        self.busy_time = 0.0
        self.setup_time = 0.0
        self.out_time = {"down": 0.0, "maintenance": 0.0}
        self.outages: tuple[Any, ...] = ()  # In progress or waiting.
        self.out: str | None = None
        self.up_at = 0.0
        self.service_at = math.inf  # In wafers.
        self.fails_at = math.inf  # In busy time.

    def is_ready_for(self, lot: Lot) -> bool:
        """Whether it is set up for the lot, which is bound to no other tool."""
        stage = lot.stage
        if stage.setup and (stage.setup != self.setup or stage.changeovers[self.setup]):
            return False
        bound = stage.same_tool_as
        return bound < 0 or lot.dedication.get(bound, self.number) == self.number

    def minutes_by_state(self, now: float) -> dict[str, float]:
        """Time so far in each state but idle: what is booked, less what is still to come."""
        resumes = max(now, self.up_at)
        setup = self.setup_time - sum(max(job.ready - resumes, 0.0) for job in self.jobs)
        busy = self.busy_time - max(self.free_at - resumes, 0.0)
        out = {
            kind: time - (resumes - now) * (kind == self.out)
            for kind, time in self.out_time.items()
        }
        return {"processing": busy - setup, "setup": setup, **out}


class Group:
    """Identical tools and their queue, in arrival order."""

    __slots__ = [
        "alarms",
        "batch_room",
        "batch_wafers",
        "batch_wait",
        "batches",
        "capacity",
        "choosy",
        "flush",
        "has_setups",
        "hot",
        "idle",
        "least_setup",
        "lot_steps",
        "min_run_wait",
        "name",
        "number",
        "packed",
        "paused",
        "plain",
        "tools",
        "tools_out",
        "violations",
        "waited",
        "waiting",
    ]

    def __init__(self, number: int, name: str, model: ToolGroup) -> None:
        self.number = number
        self.name = name
        self.capacity = model.cascade
        self.least_setup = model.wake == "least_setup"
        self.min_run_wait = model.min_run_wait
        self.batch_wait = math.inf if model.batch_wait is None else model.batch_wait
        self.has_setups = False
        self.tools: list[Tool] = []
        self.idle: list[Tool] = []  # Longest idle first.
        self.tools_out = 0
        self.waiting: list[Lot] = []
        self.packed = bytearray()  # The head of `waiting` again, for compiled code.
        self.hot = 0  # How many of them are above the model's lowest priority.
        self.batches = False
        self.choosy = bool(model.min_run)  # Its tools differ in what they may start.
        self.plain = True  # Every waiting lot is a candidate for every tool.
        self.flush = False  # The next batch may start under its minimum.
        self.paused: set[int] = set()  # Tools that chose to wait for the next arrival.
        self.alarms: set[float] = set()
        self.lot_steps = 0  # Finished.
        self.waited = 0.0  # By the lots that have left the queue.
        self.batch_wafers = 0
        self.batch_room = 0
        self.violations = 0

    def totals(self, now: float) -> GroupTotals:
        """What has happened here so far."""
        minutes: Any = Counter()
        for tool in self.tools:
            minutes.update(tool.minutes_by_state(now))
        in_process = sum(1 + len(job.mates) for tool in self.tools for job in tool.jobs)
        return GroupTotals(
            **minutes,
            queue_minutes=self.waited + sum(now - lot.arrived for lot in self.waiting),
            visits=self.lot_steps + in_process,
            batch_wafers=self.batch_wafers,
            batch_room=self.batch_room,
            violations=self.violations,
        )

    def queue(self) -> bytearray:
        """The waiting lots for compiled code. Many leave before anything needs them packed."""
        packed, waiting = self.packed, self.waiting
        index = len(packed) // _SIZE
        while index < len(waiting):
            lot = waiting[index]
            stage = lot.stage
            tool = lot.dedication.get(stage.same_tool_as, -1) if self.choosy else -1
            packed += _pack(
                lot.origin,
                stage.index,
                lot.location,
                tool,
                lot.next_tool,
                lot.arrived,
                lot.deadline,
            )
            index += 1
        return packed
