"""What the environment, the recorder and the evaluator agree on: where a run starts and ends."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from fabdispatch.datasets.fab.times import DAY
from fabdispatch.envs.fab.sim.engine import MAX_DAYS, Simulation
from fabdispatch.envs.fab.sim.layout import Layout
from fabdispatch.envs.fab.sim.loads import expected_releases
from fabdispatch.errors import InputError, require_within


@dataclass(frozen=True)
class Episode:
    """`warmup` days under the model's own ranking, `settle` under a policy, `days` that count."""

    layout: Layout
    days: float
    warmup: float
    empty: bool
    control: tuple[str, ...] | None
    settle: float = 0.0

    @classmethod
    def of(
        cls,
        layout: Layout,
        days: float,
        warmup: float | None = None,
        empty: bool = False,
        control: Iterable[str] | None = None,
        settle: float = 0,
    ) -> Self:
        """Check the lengths and names of an episode.

        Args:
            layout: The fab.
            days: The days that count.
            warmup: Days under the model's own ranking; by default, the model's.
            empty: Whether to start without the model's initial lots.
            control: The tool groups where a policy decides; by default, all.
            settle: Days that the policy runs between the warm-up and the days that count.

        Returns:
            The episode.
        """
        warmup = layout.warmup_days if warmup is None else warmup
        require_within("days", days, 0, MAX_DAYS)
        if not days:
            raise InputError("days must be above zero")
        require_within("warmup", warmup, 0, MAX_DAYS)
        require_within("settle", settle, 0, MAX_DAYS)
        require_within("warmup, settle and days together", warmup + settle + days, 0, MAX_DAYS)
        groups = None if control is None else layout.group_names(control)
        return cls(layout, float(days), float(warmup), empty, groups, float(settle))

    @property
    def start(self) -> float:
        """The first day that counts."""
        return self.warmup + self.settle

    @property
    def end(self) -> float:
        """The day on which the episode ends."""
        return self.start + self.days

    @property
    def expected_releases(self) -> float:
        """What cost is divided by. It is the same for every seed, and never less than one."""
        return max(expected_releases(self.layout.fab, self.start * DAY, self.end * DAY), 1.0)

    def begin(self, seed: int) -> Simulation:
        """Warm the fab up.

        Args:
            seed: The seed of all its random draws.

        Returns:
            The fab at the moment that a policy takes over.
        """
        simulation = Simulation(self.layout, seed, self.empty)
        simulation.run(self.warmup)
        return simulation
