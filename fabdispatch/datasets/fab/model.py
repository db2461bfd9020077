"""The one validated type that every fab model is read into. A TOML file mirrors it key for key.

Times are minutes. `docs/fab-models.md` explains each field.
"""

import math
from array import array
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    StrictInt,
    model_validator,
)

from fabdispatch.datasets.fab.times import (
    MAX_MINUTES,
    Minutes,
    RandomMinutes,
    SignedMinutes,
    to_minutes,
)
from fabdispatch.errors import unknown
from fabdispatch.rules import FAB_RULES

FORMAT = 1
MAX_LOTS = 200_000  # In the fab at once.
MAX_SCHEDULED = 5_000_000  # Lots in one schedule.
MAX_WAFERS = 100_000  # In a lot.
MIN_PERIOD = 0.01  # Anything that recurs faster would keep the clock from moving.

Place = tuple[str | int, ...]


class PlacedError(ValueError):
    """A fault at `place`, a path of keys below the part being checked."""

    def __init__(self, place: Place, message: str) -> None:
        super().__init__(message)
        self.place = place


def _fold(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _rule(name: str) -> str:
    if name not in FAB_RULES:
        raise ValueError(unknown("rule", name, FAB_RULES))
    return name


def _recurring(period: Any) -> Any:
    if getattr(period, "mean", period) < MIN_PERIOD:
        raise ValueError(f"the time between occurrences must be at least {MIN_PERIOD} minutes")
    return period


def _wafer_count(value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise ValueError(f"expected a whole number of wafers, got {value!r:.60}")
    if not 1 <= value <= MAX_WAFERS:
        raise ValueError(f"a lot must have 1 to {MAX_WAFERS:,} wafers, got {value}")
    return int(value)


def _column(code: str, read: Callable[[Any], float], low: float, high: float) -> PlainValidator:
    """Read a long list into an `array` of type `code`, which is small, and quick to copy."""

    def validate(values: Any) -> array:
        if isinstance(values, array | np.ndarray):
            values = values.tolist()
        if not isinstance(values, list | tuple) or not 1 <= len(values) <= MAX_SCHEDULED:
            raise ValueError(f"expected a list in [ ] of 1 to {MAX_SCHEDULED:,} values")
        column: array = array(code)
        plain = float if code == "d" else int
        for index, value in enumerate(values):
            try:
                column.append(
                    value if type(value) is plain and low <= value <= high else read(value)
                )
            except ValueError as error:
                raise PlacedError((index,), str(error)) from None
        return column

    return PlainValidator(validate)


MinutesColumn = Annotated[array, _column("d", to_minutes, 0, MAX_MINUTES), PlainSerializer(list)]
WafersColumn = Annotated[array, _column("i", _wafer_count, 1, MAX_WAFERS), PlainSerializer(list)]
Wafers = Annotated[int, Field(ge=1, le=MAX_WAFERS)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
StepName = str | StrictInt  # A step's name, or its number counted from 1.
Count = Annotated[int, Field(ge=1, le=10**9)]
Rules = Annotated[
    tuple[Annotated[str, BeforeValidator(_fold), AfterValidator(_rule)], ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    Field(min_length=1, max_length=8),
]


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, serialize_by_alias=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        folded = {}
        for key, value in data.items():
            if _fold(key) not in keys:
                raise PlacedError((key,), unknown("key", key, keys))
            if _fold(key) in folded:
                raise PlacedError((key,), f"{_fold(key)!r} is given twice; remove one")
            folded[_fold(key)] = value
        return folded


class Breakdown(Part):
    """Stops the tool at once, `uptime` after its last repair; interrupted work resumes."""

    uptime: Annotated[RandomMinutes, AfterValidator(_recurring)]
    repair: RandomMinutes
    clock: Annotated[Literal["calendar", "busy"], BeforeValidator(_fold)] = "calendar"
    first: RandomMinutes | None = None


class Maintenance(Part):
    """Lets the job finish, then takes the tool. Tool k of N is first due at first * k / N."""

    duration: RandomMinutes
    every: Annotated[Minutes, AfterValidator(_recurring)] | None = None
    first: Minutes | None = None
    every_wafers: Annotated[float, Field(ge=1)] | None = None
    first_wafers: Annotated[float, Field(ge=0)] | None = None

    @model_validator(mode="after")
    def _one_clock(self) -> Self:
        if (self.every is None) == (self.every_wafers is None):
            raise ValueError("give either 'every' (a time) or 'every_wafers' (a count)")
        if (self.first_wafers if self.every else self.first) is not None:
            raise ValueError("'first' goes with 'every', and 'first_wafers' with 'every_wafers'")
        if self.every and self.duration.mean >= self.every:
            raise ValueError("the tool would never work: 'duration' must be shorter than 'every'")
        return self


class Change(Part):
    """The time to get from one setup, or location, to another. A missing end means any."""

    origin: Name | None = Field(None, alias="from")
    to: Name | None = None
    time: RandomMinutes


class ToolGroup(Part):
    """Identical tools that share one queue."""

    tools: Annotated[int, Field(ge=1, le=10_000)] = 1
    location: Name = "fab"
    load: Minutes = 0.0
    unload: Minutes = 0.0
    ranking: Rules | None = None
    wake: Annotated[Literal["longest_idle", "least_setup"], BeforeValidator(_fold)] = "longest_idle"
    setups: tuple[Change, ...] = ()
    min_run: dict[Name, Count] = {}
    min_run_wait: Minutes = 1440.0
    batch_wait: Minutes | None = None
    cascade: Annotated[int, Field(ge=1, le=1000)] = 2
    interval_from: Annotated[Literal["load", "setup"], BeforeValidator(_fold)] = "load"
    breakdowns: Annotated[tuple[Breakdown, ...], Field(max_length=50)] = ()
    maintenance: Annotated[tuple[Maintenance, ...], Field(max_length=50)] = ()


class Batch(Part):
    """Limits in wafers. Steps of one group that name the same `family` may share a batch."""

    min_wafers: Count
    max_wafers: Count
    family: Name | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min_wafers > self.max_wafers:
            raise ValueError("this batch can never fill: min_wafers is above max_wafers")
        return self


class Rework(Part):
    to: StepName
    probability: Annotated[float, Field(ge=0, lt=1)]


class QueueLimit(Part):
    """At most `time` should pass from the end of this step to the start of step `to`."""

    to: StepName
    time: Minutes


class Step(Part):
    """One visit to a tool group."""

    group: Name
    time: RandomMinutes
    name: Name | None = None
    process: Name | None = None
    per: Annotated[Literal["lot", "wafer"], BeforeValidator(_fold)] = "lot"
    interval: Minutes | None = None
    setup: Name | None = None
    setup_time: RandomMinutes | None = None
    setup_when: Annotated[Literal["changed", "always"], BeforeValidator(_fold)] = "changed"
    batch: Batch | None = None
    sampling: Annotated[float, Field(gt=0, le=1)] = 1.0
    rework: Rework | None = None
    same_tool_as: StepName | None = None
    queue_limit: QueueLimit | None = None

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.batch and self.per == "wafer":
            raise PlacedError(("per",), "a batch takes one time whatever its size; remove 'per'")
        if self.setup_time is not None and self.setup is None:
            raise PlacedError(("setup_time",), "name the 'setup' that this time is for")
        if self.setup_when == "always" and self.setup is None:
            raise PlacedError(("setup_when",), "name the 'setup' that every lot needs")
        return self

    def time_terms(self, wafers: int) -> tuple[float, float]:
        """A lot is processed for scale * (a draw of `time`) + shift minutes."""
        if self.per == "lot":
            return 1.0, 0.0
        return (wafers, 0.0) if self.interval is None else (1.0, (wafers - 1) * self.interval)

    def mean_time(self, wafers: int) -> float:
        scale, shift = self.time_terms(wafers)
        return scale * self.time.mean + shift

    def cascade_interval(self, wafers: int) -> float:
        """Minutes until a cascading tool takes its next job; infinite for any other."""
        if self.interval is None:
            return math.inf
        return self.interval * (wafers if self.per == "wafer" else 1)


class Release(Part):
    """`lots` lots at time `at`, or a stream of such releases, `every` apart, `count` times."""

    at: Minutes = 0.0
    every: Annotated[RandomMinutes, AfterValidator(_recurring)] | None = None
    count: Count | None = None
    lots: Annotated[int, Field(ge=1, le=MAX_LOTS)] = 1
    spacing: Minutes = 0.0
    lead_time: Minutes | None = None

    @model_validator(mode="after")
    def _count_needs_a_period(self) -> Self:
        if self.count is not None and self.every is None:
            raise PlacedError(("count",), "'count' needs 'every'; for lots at one time use 'lots'")
        if self.spacing and self.every and self.every.kind != "constant":
            raise PlacedError(("spacing",), "'spacing' needs a fixed 'every', or none")
        return self

    def spaced(self) -> list[Self]:
        """This release, or one for each of its lots if they enter `spacing` apart."""
        if not self.spacing:
            return [self]
        times = (self.at + k * self.spacing for k in range(self.lots))
        return [self.model_copy(update={"at": at, "lots": 1, "spacing": 0.0}) for at in times]


class Schedule(Part):
    """Single lots with their own dates, as columns: lot k is released at `at[k]`."""

    at: MinutesColumn
    lead_time: MinutesColumn | None = None
    wafers: WafersColumn | None = None

    @model_validator(mode="after")
    def _in_order_of_release(self) -> Self:
        order = np.argsort(self.at, kind="stable")
        for key, column in self:
            if column is None:
                continue
            if len(column) != len(order):
                counts = f"{len(column):,} values, and 'at' has {len(order):,}"
                raise PlacedError((key,), f"give one value for each lot: this has {counts}")
            np.asarray(column)[:] = np.asarray(column)[order]
        return self


class InitialLots(Part):
    """Lots that wait at `step` at time zero. `due` may be negative: already late."""

    step: StepName
    lots: Annotated[int, Field(ge=1, le=MAX_LOTS)] = 1
    due: SignedMinutes | None = None
    wafers: Wafers | None = None


class LotType(Part):
    """A product at one priority, and how its lots enter the fab."""

    route: Name
    wafers: Wafers = 25
    priority: Annotated[float, Field(ge=-1e6, le=1e6)] = 0.0
    weight: Annotated[float, Field(ge=1e-6, le=1e6)] = 1.0
    lead_time: Minutes | None = None
    due_factor: Annotated[float, Field(gt=0, le=1000)] | None = None
    releases: tuple[Release, ...] = ()
    schedules: tuple[Schedule, ...] = ()
    wip: tuple[InitialLots, ...] = ()

    @model_validator(mode="after")
    def _one_due_date(self) -> Self:
        if self.lead_time is not None and self.due_factor is not None:
            raise PlacedError(("due_factor",), "give 'lead_time' or 'due_factor', not both")
        return self

    def supply(self) -> dict[int, float]:
        """How many lots of each size ever enter, by their wafers. The usual size comes first."""
        lots: dict[int, float] = {self.wafers: 0}
        for release in self.releases:
            lots[self.wafers] += release.lots * (
                (release.count or math.inf) if release.every else 1
            )
        sized = [(initial.wafers or self.wafers, initial.lots) for initial in self.wip]
        for schedule in self.schedules:
            sized += self.sizes_in(schedule).items()
        for wafers, count in sized:
            lots[wafers] = lots.get(wafers, 0) + count
        return lots

    def sizes_in(self, schedule: Schedule) -> dict[int, int]:
        """How many of a schedule's lots have each number of wafers."""
        if schedule.wafers is None:
            return {self.wafers: len(schedule.at)}
        counts = np.bincount(schedule.wafers)
        return {wafers: int(counts[wafers]) for wafers in counts.nonzero()[0].tolist()}


class Fab(Part):
    """A whole model. Build one with `load_fab`, from a name, a file, a folder or a dict.

    Attributes:
        format: The version of the file format.
        name: Shown in pictures and reports.
        warmup: Minutes that are run before an episode counts.
        ranking: The rules that decide wherever no policy does.
        transport: The times of moves between locations.
        groups: Tool groups by name.
        routes: Lists of steps by name.
        lot_types: Lot types by name.
    """

    format: Literal[1] = 1
    name: Name = "fab"
    warmup: Minutes | None = None
    ranking: Rules = ("priority", "setup", "fifo")
    transport: tuple[Change, ...] = ()
    groups: Annotated[dict[Name, ToolGroup], Field(min_length=1, max_length=2000)]
    routes: Annotated[
        dict[Name, Annotated[tuple[Step, ...], Field(min_length=1, max_length=10_000)]],
        Field(min_length=1),
    ]
    lot_types: Annotated[dict[Name, LotType], Field(min_length=1)]

    def raw_process_time(self, lot_type: str, wafers: int | None = None) -> float:
        """Mean minutes of loading, processing and unloading, sampled steps by their chance.

        Args:
            lot_type: The lot type's name.
            wafers: The lot's size, if not the type's usual one.
        """
        lots = self.lot_types[lot_type]
        route, wafers = self.routes[lots.route], wafers or lots.wafers
        return sum(step.sampling * self.stay(step, wafers) for step in route)

    def stay(self, step: Step, wafers: int) -> float:
        """Mean minutes that a lot spends on the tool, setup apart.

        Args:
            step: A step of one of the routes.
            wafers: The lot's size.
        """
        group = self.groups[step.group]
        return group.load + step.mean_time(wafers) + group.unload

    def work(self, step: Step, wafers: int) -> float:
        """Mean minutes of work that a lot adds to each tool of the group, with full batches.

        Args:
            step: A step of one of the routes.
            wafers: The lot's size.
        """
        held = min(self.stay(step, wafers), step.cascade_interval(wafers))
        share = wafers / step.batch.max_wafers if step.batch else 1.0
        return held * share / self.groups[step.group].tools


def step_index(route: Sequence[Step], name: StepName) -> int:
    """Where the named, or numbered, step stands in a route."""
    if isinstance(name, int):
        if not 1 <= name <= len(route):
            raise ValueError(f"there is no step {name}; this route has steps 1 to {len(route)}")
        return name - 1
    for index, step in enumerate(route):
        if step.name == name:
            return index
    raise ValueError(unknown("step", name, [step.name for step in route if step.name]))


def expected_visits(route: Sequence[Step]) -> list[float]:
    """How often a lot is processed at each step, on average, with sampling and rework."""
    visits = [0.0] * len(route)
    returning = [0.0] * len(route)  # Rework that comes back to each step.
    onward = 1.0  # Passes from this step to the next: one, plus all rework that spans the gap.
    for index in reversed(range(len(route))):
        step = route[index]
        chance = step.sampling * step.rework.probability if step.rework else 0.0
        passes = onward / (1 - chance)
        visits[index] = passes * step.sampling
        if step.rework:
            returning[step_index(route, step.rework.to)] += passes * chance
        onward = passes - returning[index]
    return visits
