"""What the environment, the recorder and the evaluator agree on: where a run starts and ends."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from fabdispatch.datasets.fab.times import DAY
from fabdispatch.envs.fab.sim.engine import MAX_DAYS, Simulation
from fabdispatch.envs.fab.sim.layout import Layout
from fabdispatch.envs.fab.sim.releases import expected_releases
from fabdispatch.errors import InputError, require_within


@dataclass(frozen=True)
class Episode:
    """`warmup` days under the model's own ranking, then `days` days that count."""

    layout: Layout
    days: float
    warmup: float
    empty: bool
    control: tuple[str, ...] | None

    @classmethod
    def of(
        cls,
        layout: Layout,
        days: float,
        warmup: float | None = None,
        empty: bool = False,
        control: Iterable[str] | None = None,
    ) -> Self:
        warmup = layout.warmup_days if warmup is None else warmup
        require_within("days", days, 0, MAX_DAYS)
        if not days:
            raise InputError("days must be above zero")
        require_within("warmup", warmup, 0, MAX_DAYS)
        require_within("days and warmup together", days + warmup, 0, MAX_DAYS)
        groups = None if control is None else layout.group_names(control)
        return cls(layout, float(days), float(warmup), empty, groups)

    @property
    def end(self) -> float:
        return self.warmup + self.days

    @property
    def expected_releases(self) -> float:
        """What cost is divided by. It is the same for every seed, and never less than one."""
        return max(expected_releases(self.layout.fab, self.warmup * DAY, self.end * DAY), 1.0)

    def begin(self, seed: int) -> Simulation:
        simulation = Simulation(self.layout, seed, self.empty)
        simulation.run(self.warmup)
        return simulation
