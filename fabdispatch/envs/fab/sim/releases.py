"""How lots enter the fab: at time zero, in streams, or on a schedule."""

import math
from collections.abc import Callable, Sized

from fabdispatch.datasets.fab.model import MAX_LOTS, InitialLots, Release, step_index
from fabdispatch.datasets.fab.times import DAY, HOUR
from fabdispatch.envs.fab.sim.clock import Clock, Handler, Reusable
from fabdispatch.envs.fab.sim.draws import draw, itinerary, key_of, law_of
from fabdispatch.envs.fab.sim.entities import Lot
from fabdispatch.envs.fab.sim.layout import Layout, LotSize
from fabdispatch.errors import InputError


class Stream(Reusable):
    """A release that may recur. As an event, it is its next occurrence."""

    def __init__(self, lot_type: int, release: Release, key: int) -> None:
        self.lot_type = lot_type
        self.at = release.at
        self.lots = release.lots
        self.lead_time = release.lead_time
        self.gap = law_of(release.every) if release.every else None
        self.period = (
            release.every.mean if release.every and release.every.kind == "constant" else 0
        )
        self.limit = (release.count or math.inf) if release.every else 1
        self.key = key
        self.count = 0

    def next_time(self, now: float) -> float:
        if self.period:  # Multiplied, not summed, so that streams which coincide stay together.
            return self.at + self.count * self.period
        return now + draw(self.gap, self.key + 1, self.count)


class ScheduleCursor(Reusable):
    """How far a schedule has got. Its lots stay in the model, which copies of a run share."""

    def __init__(self, lot_type: int, number: int, key: int) -> None:
        self.lot_type = lot_type
        self.number = number  # Among the type's schedules.
        self.key = key
        self.count = 0


class Releases:
    """Makes each lot when its time comes, and hands it to `admit`.

    `inside` holds the lots in the fab, whose number has a limit.
    """

    def __init__(
        self, layout: Layout, clock: Clock, seed: int, admit: Callable[[Lot], None], inside: Sized
    ) -> None:
        self.layout = layout
        self.clock = clock
        self.seed = seed
        self.count = 0
        self.open_streams = 0  # Streams and schedules with lots still to come.
        self._admit = admit
        self._inside = inside
        self._unplanned = 0
        self._on_stream: Handler = [self._release_from_stream]
        self._on_schedule: Handler = [self._release_from_schedule]

    def start(self, empty: bool) -> None:
        for lot_type, (name, lots) in enumerate(self.layout.fab.lot_types.items()):
            releases = (release for listed in lots.releases for release in listed.spaced())
            for number, release in enumerate(releases):
                self._open(lot_type, release, key_of(self.seed, "release", name, number))
            for number, schedule in enumerate(lots.schedules):
                key = key_of(self.seed, "schedule", name, number)
                self.open_streams += 1
                cursor = ScheduleCursor(lot_type, number, key)
                self.clock.at(schedule.at[0], cursor, self._on_schedule)
            for number, initial in enumerate(() if empty else lots.wip):
                self._place(lot_type, initial, key_of(self.seed, "wip", name, number))

    def add(self, lot_type: int, release: Release) -> None:
        self._unplanned += 1
        self._open(lot_type, release, key_of(self.seed, "unplanned", self._unplanned))

    def _place(self, lot_type: int, initial: InitialLots, key: int) -> None:
        layout, size = self.layout, self._size(lot_type, initial.wafers)
        route = layout.fab.routes[layout.lot_types[lot_type].route]
        stage, due = size.first_stage + step_index(route, initial.step), initial.due
        if due is None:  # As if it had kept to its schedule so far.
            left = float(layout.columns[stage]["remaining_work"]) * HOUR
            due = self._lead_time(size) * (min(left / size.raw_process_time, 1) if left else 1)
        for serial in range(initial.lots):
            self._enter(size, stage, due, key, serial, initial=True)

    def _open(self, lot_type: int, release: Release, key: int) -> None:
        stream = Stream(lot_type, release, key)
        self.open_streams += 1
        # A Poisson stream opens with a gap; any other with a release.
        is_poisson = release.every is not None and release.every.kind == "exponential"
        first = stream.next_time(release.at) if is_poisson else release.at
        self.clock.at(first, stream, self._on_stream)

    def _release_from_stream(self, stream: Stream) -> None:
        size = self._size(stream.lot_type, None)
        for serial in range(stream.count * stream.lots, (stream.count + 1) * stream.lots):
            self._release(size, stream.lead_time, stream.key, serial)
        stream.count += 1
        if stream.count < stream.limit:
            self.clock.at(stream.next_time(self.clock.minute), stream, self._on_stream)
        else:
            self.open_streams -= 1

    def _release_from_schedule(self, cursor: ScheduleCursor) -> None:
        schedule = self.layout.lot_types[cursor.lot_type].schedules[cursor.number]
        for row in range(cursor.count, len(schedule.at)):
            if schedule.at[row] > self.clock.minute:
                cursor.count = row
                self.clock.at(schedule.at[row], cursor, self._on_schedule)
                return
            size = self._size(cursor.lot_type, schedule.wafers[row] if schedule.wafers else None)
            lead_time = schedule.lead_time[row] if schedule.lead_time else None
            self._release(size, lead_time, cursor.key, row)
        self.open_streams -= 1

    def _size(self, lot_type: int, wafers: int | None) -> LotSize:
        return self.layout.sizes[lot_type][wafers or self.layout.lot_types[lot_type].wafers]

    def _lead_time(self, size: LotSize) -> float:
        lots = self.layout.lot_types[size.lot_type]
        if lots.due_factor is not None:
            return lots.due_factor * size.raw_process_time
        return math.inf if lots.lead_time is None else lots.lead_time

    def _release(self, size: LotSize, lead_time: float | None, key: int, serial: int) -> None:
        due = self.clock.minute + (self._lead_time(size) if lead_time is None else lead_time)
        self._enter(size, size.first_stage, due, key, serial, initial=False)

    def _enter(
        self, size: LotSize, stage: int, due: float, key: int, serial: int, initial: bool
    ) -> None:
        layout, now = self.layout, self.clock.minute
        if len(self._inside) >= MAX_LOTS:
            raise InputError(
                f"{layout.fab.name}: {MAX_LOTS:,} lots are inside on day {now / DAY:.0f}, "
                "which is the limit; release fewer lots or add tools"
            )
        visits = itinerary(layout.route_steps, layout.transport, key, serial, stage, initial)
        weight = layout.lot_types[size.lot_type].weight
        self.count += 1
        lot = Lot(
            self.count, size.lot_type, weight, size.wafers, now, due, initial, visits.tobytes()
        )
        lot.key = key + 2 + serial  # Past the stream's own two keys.
        self._admit(lot)
