"""The one validated type that every fab model is read into. A TOML file mirrors it key for key.

Times are minutes. `docs/fab-models.md` explains each field.
"""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictInt,
    model_validator,
)

from fabdispatch.datasets.fab.times import Minutes, RandomMinutes, SignedMinutes
from fabdispatch.errors import unknown
from fabdispatch.rules import FAB_RULES

FORMAT = 1
MAX_LOTS = 200_000  # In the fab at once.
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


class Changeover(Change):
    time: Minutes


class Transport(Change):
    time: RandomMinutes


class ToolGroup(Part):
    """Identical tools that share one queue."""

    tools: Annotated[int, Field(ge=1, le=10_000)] = 1
    location: Name = "fab"
    load: Minutes = 0.0
    unload: Minutes = 0.0
    ranking: Rules | None = None
    wake: Annotated[Literal["longest_idle", "least_setup"], BeforeValidator(_fold)] = "longest_idle"
    setups: tuple[Changeover, ...] = ()
    min_run: dict[Name, Count] = {}
    min_run_wait: Minutes = 1440.0
    batch_wait: Minutes | None = None
    cascade: Annotated[int, Field(ge=1, le=1000)] = 2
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
    setup_time: Minutes | None = None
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
        return self

    def time_terms(self, wafers: int) -> tuple[float, float]:
        """A lot is processed for scale * (a draw of `time`) + shift minutes."""
        if self.per == "lot":
            return 1.0, 0.0
        return (wafers, 0.0) if self.interval is None else (1.0, (wafers - 1) * self.interval)

    def mean_time(self, wafers: int) -> float:
        scale, shift = self.time_terms(wafers)
        return scale * self.time.mean + shift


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


class InitialLots(Part):
    """Lots that wait at `step` at time zero. `due` may be negative: already late."""

    step: StepName
    lots: Annotated[int, Field(ge=1, le=MAX_LOTS)] = 1
    due: SignedMinutes | None = None


class LotType(Part):
    """A product at one priority, and how its lots enter the fab."""

    route: Name
    wafers: Annotated[int, Field(ge=1, le=100_000)] = 25
    priority: Annotated[float, Field(ge=-1e6, le=1e6)] = 0.0
    weight: Annotated[float, Field(ge=1e-6, le=1e6)] = 1.0
    lead_time: Minutes | None = None
    due_factor: Annotated[float, Field(gt=0, le=1000)] | None = None
    releases: tuple[Release, ...] = ()
    wip: tuple[InitialLots, ...] = ()

    @model_validator(mode="after")
    def _one_due_date(self) -> Self:
        if self.lead_time is not None and self.due_factor is not None:
            raise PlacedError(("due_factor",), "give 'lead_time' or 'due_factor', not both")
        return self


class Fab(Part):
    """A whole model. Build one with `load_fab`, from a name, a file, a folder or a dict."""

    format: Literal[1] = 1
    name: Name = "fab"
    warmup: Minutes | None = None
    ranking: Rules = ("priority", "setup", "fifo")
    transport: tuple[Transport, ...] = ()
    groups: Annotated[dict[Name, ToolGroup], Field(min_length=1, max_length=2000)]
    routes: Annotated[
        dict[Name, Annotated[tuple[Step, ...], Field(min_length=1, max_length=10_000)]],
        Field(min_length=1),
    ]
    lot_types: Annotated[dict[Name, LotType], Field(min_length=1)]

    def raw_process_time(self, lot_type: str) -> float:
        """Mean minutes of loading, processing and unloading, sampled steps by their chance."""
        lots = self.lot_types[lot_type]
        return sum(step.sampling * self.stay(step, lots.wafers) for step in self.routes[lots.route])

    def stay(self, step: Step, wafers: int) -> float:
        """Mean minutes that a lot spends on the tool, setup apart."""
        group = self.groups[step.group]
        return group.load + step.mean_time(wafers) + group.unload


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
