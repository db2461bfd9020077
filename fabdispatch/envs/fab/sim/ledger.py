"""The fab's running totals. Cost accrues continuously, yet is read in constant time."""

from typing import NamedTuple


class Meter:
    """The integral over time of a level that moves in steps."""

    __slots__ = ("level", "offset")

    def __init__(self) -> None:
        self.level = 0.0
        self.offset = 0.0

    def add(self, change: float, now: float) -> None:
        self.level += change
        self.offset += change * now

    def read(self, now: float) -> float:
        return self.level * now - self.offset


class Totals(NamedTuple):
    """Sums since time zero. The three parts of cost are weighted lot-hours."""

    hours: float
    waiting: float
    tardiness: float
    overrun: float
    wip: float  # Hours of unfinished lots, unweighted.
    released: int
    completed: int
    lot_steps: int
    violations: int
    held: float  # The part of `wip` that was spent outside, under a release control.

    @property
    def cost(self) -> float:
        return self.waiting + self.tardiness + self.overrun


class GroupTotals(NamedTuple):
    """One tool group's sums since time zero. The first four are its tools' minutes."""

    processing: float
    setup: float
    down: float
    maintenance: float
    queue_minutes: float  # Of all its lots, those still waiting included.
    visits: int  # Lots that have been started.
    batch_wafers: int
    batch_room: int  # The wafers that those batches could have held.
    violations: int  # Of queue-time limits that end here.


class Completion(NamedTuple):
    """A lot that has left the fab. Times are minutes; `due` is infinite where there is none."""

    lot: int
    lot_type: int
    released: float
    due: float
    completed: float
    initial: bool
