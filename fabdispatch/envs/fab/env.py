"""`FabDispatch-v0`: the fab engine behind Gymnasium's interface."""

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fabdispatch.datasets.fab.generator import GENERATED, generate_fab
from fabdispatch.datasets.fab.times import DAY, HOUR
from fabdispatch.datasets.fab_files import FabSource, load_fab
from fabdispatch.decision import Decision, Schema, feature_set_of
from fabdispatch.envs.base import (
    DispatchEnv,
    Features,
    Observation,
    blank_decision,
    check_reset_options,
)
from fabdispatch.envs.fab.columns import WIDTHS
from fabdispatch.envs.fab.episode import Episode
from fabdispatch.envs.fab.sim.engine import Simulation
from fabdispatch.envs.fab.sim.fab_decision import FabDecision
from fabdispatch.envs.fab.sim.floor import Floor
from fabdispatch.envs.fab.sim.layout import Layout
from fabdispatch.envs.fab.sim.ledger import Totals
from fabdispatch.envs.fab.sim.model_ranking import ModelRanking
from fabdispatch.errors import InputError, require_within, unknown

Reward = Callable[[Totals, Totals], float]


@dataclass
class _NoChoice:
    """A fab in which no tool asks. Its blank decisions can be read like any other."""

    floor: Floor
    size: int
    choices: int = 0

    def decision(self, features: str, rows: np.ndarray | None = None) -> Decision:
        blank = blank_decision(self.floor.layout.schemas[features], self.size)
        return FabDecision(blank.schema, blank.status, blank.candidates, blank.draw, self, rows)


class FabDispatchEnv(DispatchEnv):
    """A tool picks its next lot; one step is one real choice.

    Args:
        fab: A built-in name, a TOML file, an SMT2020 folder, a dict or a `Fab`. For a new fab at
            each reset, "generated" or a function from the episode's seed to a fab.
        days: The length of an episode, after the warm-up; by default, 30. Where each reset has a
            new fab, ten times its longest raw process time.
        features: "full", "paper", "lookahead", or a function from a decision to a status vector
            and a table.
        warmup: Days that `reset` runs under the model's own ranking; by default, the model's.
        empty: Whether to leave out the model's initial lots.
        control: The tool groups whose choices are asked; by default, all.
        max_candidates: The rows of an observation.
        observation: "padded", or "ragged" for exactly the legal rows.
        allow_wait: Whether to add a row for leaving the tool idle.
        strict: Whether a masked action raises an error.
        reward: A function of the totals before and after a step; by default, minus the cost.
        render_mode: "rgb_array", to draw each group's tools and queue.
    """

    def __init__(
        self,
        fab: FabSource | Callable[[int], FabSource] = "default",
        days: float | None = None,
        features: str | Features = "full",
        warmup: float | None = None,
        empty: bool = False,
        control: Iterable[str] | None = None,
        max_candidates: int = 100,
        observation: str = "padded",
        allow_wait: bool = False,
        strict: bool = False,
        reward: Reward | None = None,
        render_mode: str | None = None,
    ) -> None:
        if not callable(features) and features not in tuple(WIDTHS):
            raise InputError(unknown("feature set", features, WIDTHS))
        if not isinstance(max_candidates, int | np.integer):
            raise InputError(f"max_candidates must be a whole number, got {max_candidates!r}")
        require_within("max_candidates", max_candidates, 2, 100_000)
        fab = generate_fab if fab == GENERATED else fab
        self._new_fab = fab if callable(fab) else None
        self._days, self._warmup, self._empty = days, warmup, empty
        self._control = control if control is None or isinstance(control, str) else tuple(control)
        self._use(fab(0) if callable(fab) else fab)
        self._feature_set = (
            feature_set_of(features, self.episode.layout.schemas, "full")
            if callable(features)
            else features
        )
        self._reward = reward
        own = features if callable(features) else None
        schema = self.episode.layout.schemas[self._feature_set]
        super().__init__(
            schema, max_candidates, own, observation, strict, render_mode, bool(allow_wait)
        )
        self._limit = 2**62 if self._ragged else max_candidates - self._wait
        self.simulation: Any = None
        self._shown: np.ndarray | None = None  # Which candidates those are, if not all.

    def _use(self, fab: FabSource) -> None:
        layout, days = Layout(load_fab(fab)), self._days
        if days is None:
            days = 10 * max(layout.raw_process_times) / DAY if self._new_fab else 30
        self.episode = Episode.of(layout, days, self._warmup, self._empty, self._control)
        self._ranking = ModelRanking(layout.fab)
        self._until = self.episode.end * DAY
        self._scale = 1 / (HOUR * self.episode.expected_releases)

    def _blank_decision(self, schema: Schema, rows: int) -> Decision:
        floor = Simulation(self.episode.layout, 0, empty=True).floor
        return _NoChoice(floor, rows).decision(self._feature_set)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Warm a fab up, and run to its first choice.

        Args:
            seed: The seed of every draw; by default, one drawn from the last seed.
            options: `{"fab": ...}` changes the fab, until a reset makes or is given another.
        """
        fab = check_reset_options(options, ("fab",)).get("fab")
        super().reset(seed=seed)
        if seed is None:  # Far above any seed that people type, the test seeds among them.
            seed = int(self.np_random.integers(2**40, 2**62))
        if fab is None and self._new_fab:
            fab = self._new_fab(seed)
        if fab is not None:
            self._use(fab)
            self.schema = self._observed(self.episode.layout.schemas[self._feature_set])
        self.simulation = simulation = self.episode.begin(seed)
        self._totals = simulation.floor.totals()
        self._accrued = self._at_start = simulation.floor.weighted_minutes()
        self._masked_actions = 0
        simulation.take_control(self.episode.control, self._wait)
        self._hidden = 0
        self._asked = simulation.advance(self._until)
        self._latest = self._observe(simulation) if self._asked else self._no_choice(simulation)
        return self._latest, {"cost": 0.0, "hidden": self._hidden, "masked_actions": 0}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        simulation, row = self.simulation, int(action)
        if not 0 <= row < self._rows:
            row = self._instead_of(row)
        if not self._asked:
            pass  # An episode without a real choice takes this one step.
        elif self._wait and row == self._rows - 1:
            simulation.wait()
        else:
            simulation.start(row if self._shown is None else int(self._shown[row]))
        self._hidden = 0
        self._asked = asked = simulation.advance(self._until)
        if asked:
            self._latest = self._observe(simulation)
        else:
            self._latest = self._beyond_horizon()
            self._end_episode()
        accrued = simulation.floor.weighted_minutes()
        reward = (self._accrued - accrued) * self._scale
        self._accrued = accrued
        if self._reward:
            before, self._totals = self._totals, simulation.floor.totals()
            reward = float(self._reward(before, self._totals))
        info = {
            "cost": (accrued - self._at_start) * self._scale,
            "hidden": self._hidden,
            "masked_actions": self._masked_actions,
        }
        return self._latest, reward, False, not asked, info

    def _observe(self, simulation: Simulation) -> Observation:
        rows, self._shown = simulation.size, None
        if rows > self._limit:
            best = np.argsort(-self._ranking(simulation.decision()))
            self._hidden, self._shown = rows - self._limit, np.sort(best[: self._limit])
        elif self._usual:
            observation = self._blank(rows)
            simulation.fill(observation["status"], observation["candidates"])
            return observation
        return self._show(self._on_show(simulation))

    def _no_choice(self, simulation: Simulation) -> Observation:
        """One blank row, under the part of the status that needs no asking tool."""
        observation = self._blank(rows=1)
        for name, value in {"queue_length": 1, "wip": len(simulation.floor.lots)}.items():
            if name in self.schema.places:
                observation["status"][self.schema.places[name][1]] = value
        return observation

    def _beyond_horizon(self) -> Observation:
        """The next real choice, for a learner to bootstrap from.

        A copy of the fab runs on to it, so that costs and finished lots stop at the horizon.
        """
        try:
            ahead = copy.deepcopy(self.simulation)
        except TypeError:  # The user's own SimPy processes cannot be copied.
            return copy.deepcopy(self._latest)
        if ahead.advance(self._until + max(self.episode.days, 1) * DAY):
            return self._observe(ahead)
        return self._no_choice(self.simulation)

    @property
    def decision(self) -> Decision:
        """The starts on show, for a rule, an expert or a model. It has no row for waiting."""
        self._require_running()
        if not self._asked:
            return _NoChoice(self.simulation.floor, size=1).decision(self._feature_set)
        return self._on_show(self.simulation)

    def _on_show(self, simulation: Simulation) -> Decision:
        return simulation.decision(self._feature_set, self._shown)

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        from fabdispatch.envs.fab.render import draw_floor

        return draw_floor(self.simulation)
