"""A fab model worked out into the tables that the engine reads. Nothing here changes in a run."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np

from fabdispatch.datasets.fab.model import Change, Fab, LotType, Step, step_index
from fabdispatch.datasets.fab.times import DAY, HOUR
from fabdispatch.envs.fab.columns import NONE, WIDTHS, schema_of
from fabdispatch.envs.fab.sim.draws import ROUTE_STEP, law_of
from fabdispatch.envs.fab.sim.loads import planned_loads, release_rate
from fabdispatch.envs.fab.sim.records import STAGE
from fabdispatch.errors import InputError, unknown

C = TypeVar("C", bound=Change)


class Shared:
    """Read-only, so copies of a simulation share it."""

    __slots__ = ()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


@dataclass(slots=True)
class Stage(Shared):
    """One step of one lot type. Times are minutes; absent references are -1."""

    index: int
    group: int
    location: int
    process: int
    setup: int  # Numbered within the group; 0 needs none.
    changeovers: tuple[float, ...]  # Setup time from each of the group's setups.
    min_run: int
    interval: float  # Until a cascading tool takes its next job; infinite otherwise.
    load: float  # Hours of work that the lot adds to each tool of the group.
    batches: bool
    hot: int  # 1 above the model's lowest priority, else 0.
    same_tool_as: int
    limit_to: int
    limit: float
    binds: bool = False  # A later stage must use the tool used here.


def _numbered(names: Iterable[Any]) -> dict[Any, int]:
    return {name: number for number, name in enumerate(dict.fromkeys(names))}


def _lookup(changes: dict[tuple[Any, Any], C], origin: str | None, to: str) -> C | None:
    """The most specific entry for a change of setup or location."""
    for ends in ((origin, to), (None, to), (origin, None), (None, None)):
        if ends in changes:
            return changes[ends]
    return None


def _process(route: str, number: int, step: Step) -> str:
    return step.process or step.setup or step.name or f"{route} step {number + 1}"


def _interval(step: Step, wafers: int) -> float:
    if step.interval is None:
        return math.inf
    return step.interval * (wafers if step.per == "wafer" else 1)


class Layout(Shared):
    def __init__(self, fab: Fab) -> None:
        self.fab = fab
        self.lot_types = list(fab.lot_types.values())
        self.groups = _numbered(fab.groups)
        self.locations = _numbered([NONE, *(group.location for group in fab.groups.values())])
        steps = [(name, *pair) for name, route in fab.routes.items() for pair in enumerate(route)]
        self.processes = _numbered([NONE, *(_process(*place) for place in steps)])
        self.setups: dict[str, dict[str | None, int]] = {name: {None: 0} for name in fab.groups}
        for _, _, step in steps:
            self.setups[step.group].setdefault(step.setup, len(self.setups[step.group]))
        self.tools = [f"{name}#{k + 1}" for name, g in fab.groups.items() for k in range(g.tools)]
        categories: dict[str, Any] = {
            "tool": self.tools,
            "process": self.processes,
            "group": self.groups,
            "location": self.locations,
            "lot_type": fab.lot_types,
        }
        self.schemas = {features: schema_of(features, categories) for features in WIDTHS}
        self.raw_process_times = [fab.raw_process_time(name) for name in fab.lot_types]
        self.transport = self._transport()

        self._lowest_priority = min(lots.priority for lots in self.lot_types)
        self.stages: list[Stage] = []
        self.first_stages: list[int] = []
        self._families: dict[Any, int] = {}
        self._changeovers: dict[Any, tuple[int, tuple[float, ...]]] = {}
        self._flat: list[float] = []
        count = sum(len(fab.routes[lots.route]) for lots in fab.lot_types.values())
        self.columns = np.zeros(count, STAGE)
        self.route_steps = np.zeros(count, ROUTE_STEP)
        for number, lots in enumerate(self.lot_types):
            self._add_lot_type(number, lots)
        self.changeovers = np.array(self._flat)
        self.bottleneck = self._find_bottleneck()
        for first, lots in zip(self.first_stages, self.lot_types, strict=True):
            route = fab.routes[lots.route]
            self._look_ahead(route, self.columns[first : first + len(route)])

    @property
    def warmup_days(self) -> float:
        """The model's warm-up. Unless it sets one, long enough for the first lots to leave."""
        if self.fab.warmup is not None:
            return self.fab.warmup / DAY
        if any(map(release_rate, self.fab.lot_types.values())):
            return float(math.ceil(3 * max(self.raw_process_times) / DAY))
        return 0.0

    def group_names(self, groups: Iterable[str]) -> tuple[str, ...]:
        """Check the names of one or more tool groups."""
        names = (groups,) if isinstance(groups, str) else tuple(groups)
        for name in names:
            if name not in self.groups:
                raise InputError(unknown("tool group", name, self.groups))
        return names

    def _load(self, step: Step, wafers: int) -> float:
        held = min(self.fab.stay(step, wafers), _interval(step, wafers))
        share = wafers / step.batch.max_wafers if step.batch else 1.0
        return held * share / self.fab.groups[step.group].tools / HOUR

    def _find_bottleneck(self) -> int:
        """The group whose tools get most work for the time that they are up."""
        rates: list[float] = [*map(release_rate, self.lot_types)]
        if not any(rates):
            rates = [sum(r.lots for r in lots.releases + lots.wip) for lots in self.lot_types]
        loads = planned_loads(self, rates, setups=True)
        return self.groups[max(loads, key=loads.__getitem__)]

    def _transport(self) -> np.ndarray:
        ways = {(way.origin, way.to): way for way in self.fab.transport}
        laws = np.zeros((len(self.locations), len(self.locations), 4))
        for origin, row in self.locations.items():
            for to, column in self.locations.items():
                if way := _lookup(ways, origin, to):
                    laws[row, column] = law_of(way.time)
        return laws

    def _setup_times(self, step: Step) -> tuple[int, tuple[float, ...]]:
        """Where the step's setup times stand in the flat table, and the times themselves."""
        key = (step.group, step.setup, step.setup_time)
        if key not in self._changeovers:
            listed = {(c.origin, c.to): c for c in self.fab.groups[step.group].setups}

            def time_from(origin: str | None) -> float:
                if step.setup is None or step.setup == origin:
                    return 0.0
                if step.setup_time is not None:
                    return step.setup_time
                change = _lookup(listed, origin, step.setup)
                return change.time if change else 0.0

            times = tuple(map(time_from, self.setups[step.group]))
            self._changeovers[key] = len(self._flat), times
            self._flat += times
        return self._changeovers[key]

    def _add_lot_type(self, lot_type: int, lots: LotType) -> None:
        route = self.fab.routes[lots.route]
        first = len(self.stages)
        self.first_stages.append(first)
        for number, step in enumerate(route):
            self._add_stage(lot_type, lots, route, first, number)
            if step.same_tool_as is not None:
                self.stages[self.stages[-1].same_tool_as].binds = True

    def _add_stage(
        self, lot_type: int, lots: LotType, route: Sequence[Step], first: int, number: int
    ) -> None:
        step = route[number]
        group, batch, limit = self.fab.groups[step.group], step.batch, step.queue_limit

        def stage_of(name: str | int | None) -> int:
            return -1 if name is None else first + step_index(route, name)

        offset, changeovers = self._setup_times(step)
        stage = Stage(
            index=first + number,
            group=self.groups[step.group],
            location=self.locations[group.location],
            process=self.processes[_process(lots.route, number, step)],
            setup=self.setups[step.group][step.setup],
            changeovers=changeovers,
            min_run=group.min_run.get(step.setup or "", 0),
            interval=_interval(step, lots.wafers),
            load=self._load(step, lots.wafers),
            batches=batch is not None,
            hot=int(lots.priority > self._lowest_priority),
            same_tool_as=stage_of(step.same_tool_as),
            limit_to=stage_of(limit.to if limit else None),
            limit=limit.time if limit else math.inf,
        )
        self.stages.append(stage)
        family = (step.group, batch.family or (lots.route, number)) if batch else None
        self.columns[stage.index] = (
            *(lots.weight, lots.priority, self.fab.stay(step, lots.wafers) / HOUR, 0.0),
            *(number / len(route), stage.process, lot_type, 0.0, 0.0, stage.setup, offset),
            self._families.setdefault(family, len(self._families)) if batch else -1,
            lots.wafers,
            *((batch.min_wafers, batch.max_wafers) if batch else (lots.wafers, lots.wafers)),
            self.groups[route[number + 1].group] if number + 1 < len(route) else -1,
        )
        scale, shift = step.time_terms(lots.wafers)
        self.route_steps[stage.index] = (
            *(number, stage.location, stage_of(step.rework.to if step.rework else None)),
            *(first + len(route) - 1, step.sampling, step.rework.probability if step.rework else 0),
            *(scale, shift + group.load + group.unload, law_of(step.time)),
        )

    def _look_ahead(self, route: Sequence[Step], columns: np.ndarray) -> None:
        """Fill in the work left, and the work between each step and the bottleneck's queue."""
        left, to_bottleneck = 0.0, math.inf
        for step, row in zip(reversed(route), columns[::-1], strict=True):
            row["remaining_work"] = left + row["process_time"]
            if to_bottleneck < math.inf:
                row["feeds_bottleneck"] = 1.0
                row["work_to_bottleneck"] = to_bottleneck + row["process_time"]
            work = step.sampling * row["process_time"]
            left += work
            to_bottleneck = (
                0.0 if self.groups[step.group] == self.bottleneck else to_bottleneck + work
            )
