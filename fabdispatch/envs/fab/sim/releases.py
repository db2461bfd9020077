"""How lots enter the fab: at time zero, in streams, or from a list."""

import math
from typing import TYPE_CHECKING

from fabdispatch.datasets.fab.model import MAX_LOTS, Fab, Release, step_index
from fabdispatch.datasets.fab.times import DAY, HOUR
from fabdispatch.envs.fab.sim.clock import Handler, Reusable
from fabdispatch.envs.fab.sim.draws import draw, itinerary, key_of, law_of
from fabdispatch.envs.fab.sim.entities import Lot
from fabdispatch.errors import InputError

if TYPE_CHECKING:
    from fabdispatch.envs.fab.sim.floor import Floor


def _is_poisson(release: Release) -> bool:
    """A Poisson stream opens with a gap; any other with a release."""
    return release.every is not None and release.every.kind == "exponential"


def expected_releases(fab: Fab, start: float, end: float) -> float:
    """The mean number of lots released in [start, end), in minutes."""

    def before(release: Release, time: float) -> float:
        if release.every is None:
            return float(release.at < time)
        periods = max(time - release.at, 0.0) / release.every.mean
        if release.every.kind == "constant":
            periods = math.ceil(periods)
        return min(periods, release.count or math.inf)

    return sum(
        release.lots * (before(release, end) - before(release, start))
        for lots in fab.lot_types.values()
        for listed in lots.releases
        for release in listed.spaced()
    )


class Stream(Reusable):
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


class Releases:
    def __init__(self, floor: "Floor") -> None:
        self.floor = floor
        self.layout = floor.layout
        self.count = 0
        self.open_streams = 0
        self._unplanned = 0
        self._on_release: Handler = [self._release]

    def start(self, empty: bool) -> None:
        seed, fab = self.floor.seed, self.layout.fab
        for lot_type, (name, lots) in enumerate(fab.lot_types.items()):
            releases = (release for listed in lots.releases for release in listed.spaced())
            for number, release in enumerate(releases):
                self._open(lot_type, release, key_of(seed, "release", name, number))
            for number, initial in enumerate(() if empty else lots.wip):
                stage = self.layout.first_stages[lot_type]
                stage += step_index(fab.routes[lots.route], initial.step)
                due = initial.due
                if due is None:  # As if it had kept to its schedule so far.
                    left = float(self.layout.columns[stage]["remaining_work"]) * HOUR
                    raw = self.layout.raw_process_times[lot_type]
                    due = self._lead_time(lot_type) * (min(left / raw, 1) if left else 1)
                for serial in range(initial.lots):
                    self._admit(
                        lot_type, stage, due, key_of(seed, "wip", name, number), serial, True
                    )

    def add(self, lot_type: int, release: Release) -> None:
        self._unplanned += 1
        self._open(lot_type, release, key_of(self.floor.seed, "unplanned", self._unplanned))

    def _open(self, lot_type: int, release: Release, key: int) -> None:
        stream = Stream(lot_type, release, key)
        self.open_streams += 1
        first = stream.next_time(release.at) if _is_poisson(release) else release.at
        self.floor.clock.at(first, stream, self._on_release)

    def _lead_time(self, lot_type: int) -> float:
        lots = self.layout.lot_types[lot_type]
        if lots.due_factor is not None:
            return lots.due_factor * self.layout.raw_process_times[lot_type]
        return math.inf if lots.lead_time is None else lots.lead_time

    def _release(self, stream: Stream) -> None:
        now, lot_type = self.floor.now, stream.lot_type
        due = now + (self._lead_time(lot_type) if stream.lead_time is None else stream.lead_time)
        for serial in range(stream.count * stream.lots, (stream.count + 1) * stream.lots):
            self._admit(
                lot_type, self.layout.first_stages[lot_type], due, stream.key, serial, False
            )
        stream.count += 1
        if stream.count < stream.limit:
            self.floor.clock.at(stream.next_time(now), stream, self._on_release)
        else:
            self.open_streams -= 1

    def _admit(
        self, lot_type: int, stage: int, due: float, key: int, serial: int, wip: bool
    ) -> None:
        floor, layout = self.floor, self.layout
        if len(floor.lots) >= MAX_LOTS:
            raise InputError(
                f"{layout.fab.name}: {MAX_LOTS:,} lots are inside on day {floor.now / DAY:.0f}, "
                "which is the limit; release fewer lots or add tools"
            )
        lots = layout.lot_types[lot_type]
        visits = itinerary(layout.route_steps, layout.transport, key, serial, stage, wip).tobytes()
        self.count += 1
        floor.admit(
            Lot(self.count, lot_type, lots.weight, lots.wafers, floor.now, due, wip, visits)
        )
