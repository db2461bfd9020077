"""A fab model worked out into the tables that the engine reads. Nothing here changes in a run."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from fabdispatch.datasets.fab.model import Fab, Step, StepName, step_index
from fabdispatch.datasets.fab.times import DAY, HOUR
from fabdispatch.envs.fab.columns import NONE, WIDTHS, schema_of
from fabdispatch.envs.fab.sim.draws import ROUTE_STEP, Law, law_of
from fabdispatch.envs.fab.sim.loads import bottleneck, default_warmup_days
from fabdispatch.envs.fab.sim.records import STAGE
from fabdispatch.envs.fab.sim.setups import ChangeTimes, Setups
from fabdispatch.errors import InputError, unknown


class Shared:
    """Read-only, so copies of a simulation share it."""

    __slots__ = ()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


@dataclass(slots=True)
class Stage(Shared):
    """One step, for the lots of one type and size. Times are minutes; absent references are -1."""

    index: int
    group: int
    location: int
    process: int
    setup: int  # Numbered within the group; 0 needs none.
    changeovers: tuple[float, ...]  # Mean setup time from each of the group's setups.
    setup_laws: tuple[Law, ...]  # Their distributions, if any is random.
    min_run: int
    interval: float  # Until a cascading tool takes its next job; infinite otherwise.
    interval_includes_setup: bool
    load: float  # Hours of work that the lot adds to each tool of the group.
    batches: bool
    hot: int  # 1 above the model's lowest priority, else 0.
    same_tool_as: int
    limit_to: int
    limit: float
    binds: bool = False  # A later stage must use the tool used here.


class LotSize(NamedTuple):
    """A type's lots of one size. They have stages of their own, since times go by the wafer."""

    lot_type: int
    wafers: int
    first_stage: int
    raw_process_time: float


class Changeovers(NamedTuple):
    """The times to set up for a step. The means stand in `Layout.changeovers`, from `offset`."""

    offset: int
    means: tuple[float, ...]
    laws: tuple[Law, ...]


def _numbered(names: Iterable[Any]) -> dict[Any, int]:
    return {name: number for number, name in enumerate(dict.fromkeys(names))}


def _process(route: str, number: int, step: Step) -> str:
    return step.process or step.setup or step.name or f"{route} step {number + 1}"


def _stage_of(size: LotSize, route: Sequence[Step], name: StepName | None) -> int:
    return -1 if name is None else size.first_stage + step_index(route, name)


class Layout(Shared):
    """`sizes` has each lot type's sizes by wafers. `first_stages` is for its usual size."""

    def __init__(self, fab: Fab) -> None:
        self.fab = fab
        self.lot_types = list(fab.lot_types.values())
        self.groups = _numbered(fab.groups)
        self.locations = _numbered([NONE, *(group.location for group in fab.groups.values())])
        steps = [(name, *pair) for name, route in fab.routes.items() for pair in enumerate(route)]
        self.processes = _numbered([NONE, *(_process(*place) for place in steps)])
        self._setups = Setups(fab)
        self.setups = self._setups.numbers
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

        self.bottleneck = self.groups[bottleneck(fab)]

        self._lowest_priority = min(lots.priority for lots in self.lot_types)
        self._families: dict[Any, int] = {}
        self._changeovers: dict[Any, Changeovers] = {}
        self._setup_means: list[float] = []
        self.stages: list[Stage] = []
        self.sizes: list[dict[int, LotSize]] = []
        self.first_stages: list[int] = []
        columns, route_steps = [], []
        for lot_type, (name, lots) in enumerate(fab.lot_types.items()):
            self.first_stages.append(len(self.stages))
            self.sizes.append({})
            for wafers in lots.supply():
                raw = fab.raw_process_time(name, wafers)
                size = self.sizes[-1][wafers] = LotSize(lot_type, wafers, len(self.stages), raw)
                self.stages += (stages := self._stages_of(size))
                columns.append(self._columns_of(size, stages))
                route_steps.append(self._route_steps_of(size, stages))
        self.columns, self.route_steps = np.concatenate(columns), np.concatenate(route_steps)
        self.changeovers = np.array(self._setup_means)

    @cached_property
    def warmup_days(self) -> float:
        """The model's warm-up. Unless it sets one, long enough for the first lots to leave."""
        if self.fab.warmup is not None:
            return self.fab.warmup / DAY
        return default_warmup_days(self.fab)

    def group_names(self, groups: Iterable[str]) -> tuple[str, ...]:
        """Check the names of one or more tool groups."""
        names = (groups,) if isinstance(groups, str) else tuple(groups)
        for name in names:
            if name not in self.groups:
                raise InputError(unknown("tool group", name, self.groups))
        return names

    def _transport(self) -> np.ndarray:
        moves = ChangeTimes(self.fab.transport)
        return np.array(
            [[law_of(moves.between(old, new)) for new in self.locations] for old in self.locations]
        )

    def _changeovers_to(self, step: Step) -> Changeovers:
        key = (step.group, step.setup, step.setup_time, step.setup_when)
        if key not in self._changeovers:
            times = self._setups.times(step)
            is_random = any(time.kind != "constant" for time in times)
            self._changeovers[key] = Changeovers(
                offset=len(self._setup_means),
                means=tuple(time.mean for time in times),
                laws=tuple(map(law_of, times)) if is_random else (),
            )
            self._setup_means += self._changeovers[key].means
        return self._changeovers[key]

    def _stages_of(self, size: LotSize) -> list[Stage]:
        lots = self.lot_types[size.lot_type]
        route, stages = self.fab.routes[lots.route], []
        for number, step in enumerate(route):
            group, limit = self.fab.groups[step.group], step.queue_limit
            changeovers = self._changeovers_to(step)
            stage = Stage(
                index=size.first_stage + number,
                group=self.groups[step.group],
                location=self.locations[group.location],
                process=self.processes[_process(lots.route, number, step)],
                setup=self.setups[step.group][step.setup],
                changeovers=changeovers.means,
                setup_laws=changeovers.laws,
                min_run=group.min_run.get(step.setup or "", 0),
                interval=step.cascade_interval(size.wafers),
                interval_includes_setup=group.interval_from == "setup",
                load=self.fab.work(step, size.wafers) / HOUR,
                batches=step.batch is not None,
                hot=int(lots.priority > self._lowest_priority),
                same_tool_as=_stage_of(size, route, step.same_tool_as),
                limit_to=_stage_of(size, route, limit.to if limit else None),
                limit=limit.time if limit else math.inf,
            )
            stages.append(stage)
            if stage.same_tool_as >= 0:
                stages[stage.same_tool_as - size.first_stage].binds = True
        return stages

    def _columns_of(self, size: LotSize, stages: list[Stage]) -> np.ndarray:
        """What compiled policies read of each stage."""
        lots, wafers = self.lot_types[size.lot_type], size.wafers
        route = self.fab.routes[lots.route]
        columns = np.zeros(len(route), STAGE)
        columns["lot_type"] = size.lot_type
        columns["weight"] = lots.weight
        columns["priority"] = lots.priority
        columns["process_time"] = [self.fab.stay(step, wafers) / HOUR for step in route]
        columns["completeness"] = np.arange(len(route)) / len(route)
        columns["process"] = [stage.process for stage in stages]
        columns["setup"] = [stage.setup for stage in stages]
        columns["changeovers"] = [self._changeovers_to(step).offset for step in route]
        columns["next_group"] = [*(stage.group for stage in stages[1:]), -1]
        columns["wafers"] = columns["min_wafers"] = columns["max_wafers"] = wafers
        columns["family"] = -1
        for number, step in enumerate(route):
            if batch := step.batch:
                family = (step.group, batch.family or (lots.route, number))
                columns["family"][number] = self._families.setdefault(family, len(self._families))
                columns["min_wafers"][number] = batch.min_wafers
                columns["max_wafers"][number] = batch.max_wafers
        self._look_ahead(route, columns)
        return columns

    def _look_ahead(self, route: Sequence[Step], columns: np.ndarray) -> None:
        """Fill in the work left, and the work between each step and the bottleneck's queue."""
        left, to_bottleneck = 0.0, math.inf
        later_work, later_to_bottleneck = [], []
        for step, hours in zip(route[::-1], columns["process_time"][::-1].tolist(), strict=True):
            later_work.append(left)
            later_to_bottleneck.append(to_bottleneck)
            left += step.sampling * hours
            is_bottleneck = self.groups[step.group] == self.bottleneck
            to_bottleneck = 0.0 if is_bottleneck else to_bottleneck + step.sampling * hours
        columns["remaining_work"] = columns["process_time"] + later_work[::-1]
        ahead = columns["process_time"] + later_to_bottleneck[::-1]
        columns["feeds_bottleneck"] = np.isfinite(ahead)
        columns["work_to_bottleneck"] = np.where(np.isfinite(ahead), ahead, 0.0)

    def _route_steps_of(self, size: LotSize, stages: list[Stage]) -> np.ndarray:
        """What a lot's itinerary is drawn from."""
        route = self.fab.routes[self.lot_types[size.lot_type].route]
        groups = [self.fab.groups[step.group] for step in route]
        reworks = [step.rework for step in route]
        steps = np.zeros(len(route), ROUTE_STEP)
        steps["number"] = np.arange(len(route))
        steps["location"] = [stage.location for stage in stages]
        steps["last"] = stages[-1].index
        steps["sampling"] = [step.sampling for step in route]
        steps["rework"] = [rework.probability if rework else 0.0 for rework in reworks]
        steps["rework_to"] = [_stage_of(size, route, r.to if r else None) for r in reworks]
        steps["time"] = [law_of(step.time) for step in route]
        steps["scale"], steps["shift"] = np.transpose([s.time_terms(size.wafers) for s in route])
        steps["shift"] += [group.load for group in groups]
        steps["shift"] += [group.unload for group in groups]
        return steps
