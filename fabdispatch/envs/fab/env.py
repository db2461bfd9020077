"""`FabDispatch-v0`: the fab engine behind Gymnasium's interface."""

from collections.abc import Callable, Iterable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from fabdispatch.datasets.fab_files import FabSource, load_fab
from fabdispatch.datasets.times import DAY, HOUR
from fabdispatch.decision import Column, Decision, Schema
from fabdispatch.envs.fab.columns import WIDTHS
from fabdispatch.envs.fab.engine import Simulation
from fabdispatch.envs.fab.episode import Episode
from fabdispatch.envs.fab.layout import Layout
from fabdispatch.envs.fab.ledger import Totals
from fabdispatch.envs.fab.ranking import ModelRanking
from fabdispatch.errors import InputError, require_within, unknown

Features = Callable[[Decision], tuple[ArrayLike, ArrayLike]]
Reward = Callable[[Totals, Totals], float]
Observation = dict[str, np.ndarray]

_FLOAT_MAX = float(np.finfo(np.float32).max)


def _box(*shape: int) -> spaces.Box:
    return spaces.Box(-_FLOAT_MAX, _FLOAT_MAX, shape, np.float32)


def _blank_decision(schema: Schema, rows: int) -> Decision:
    # No lot has weight zero, and rules take its logarithm.
    row = [column.name == "weight" for column in schema.candidates]
    return Decision(schema, np.zeros(len(schema.status)), [row] * rows)


class FabDispatchEnv(gym.Env):
    """A tool picks its next lot; one step is one real choice. See `docs/fab-environment.md`."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(
        self,
        fab: FabSource = "default",
        days: float = 30,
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
        if observation not in ("padded", "ragged"):
            raise InputError(unknown("observation", observation, ("padded", "ragged")))
        if render_mode not in (None, "rgb_array"):
            raise InputError(unknown("render mode", render_mode, ["rgb_array"]))
        if not isinstance(max_candidates, int | np.integer):
            raise InputError(f"max_candidates must be a whole number, got {max_candidates!r}")
        require_within("max_candidates", max_candidates, 2, 100_000)
        layout = Layout(load_fab(fab))
        self.episode = Episode.of(layout, days, warmup, empty, control)
        self.render_mode = render_mode
        self._ranking = ModelRanking(layout.fab)
        self._features = features if callable(features) else None
        self._feature_set = "full" if callable(features) else features
        self._reward = reward
        self._strict, self._ragged, self._wait = strict, observation == "ragged", bool(allow_wait)
        self._limit = 2**62 if self._ragged else max_candidates - self._wait
        self._usual = not (self._features or self._ragged or self._wait)
        self._make_spaces(max_candidates)
        self._until = self.episode.end * DAY
        self._scale = 1 / (HOUR * self.episode.expected_releases)
        self.simulation: Any = None
        self._rows = 0  # Legal rows of the last observation; none once the episode is over.
        self._shown: np.ndarray | None = None  # Which candidates those are, if not all.

    def _make_spaces(self, size: int) -> None:
        schema = self.episode.layout.schemas[self._feature_set]
        if self._features:
            with np.errstate(all="ignore"):  # Only the shapes matter here.
                status, table = self._features(_blank_decision(schema, rows=2))
            if np.ndim(status) != 1 or np.ndim(table) != 2:
                raise InputError("a feature function must return a status vector and a table")
            schema = Schema(
                tuple(Column(f"status_{i}") for i in range(np.shape(status)[0])),
                tuple(Column(f"candidate_{i}") for i in range(np.shape(table)[1])),
            )
        if self._wait:
            schema = Schema(schema.status, (*schema.candidates, Column("wait", "flag")))
        self.schema = schema
        self._shape = size, len(schema.candidates)
        self._status_width = len(schema.status)
        self._masks = np.repeat(np.array([1, 0], np.int8), size)  # Every mask is a slice of this.
        parts: dict[str, spaces.Space] = {"status": _box(len(schema.status))}
        if self._ragged:
            parts["candidates"] = spaces.Sequence(_box(self._shape[1]), stack=True)
        else:
            parts |= {"candidates": _box(*self._shape), "mask": spaces.MultiBinary(size)}
        self.observation_space = spaces.Dict(parts)
        self.action_space = spaces.Discrete(size)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is None:  # Far above any seed that people type, the test seeds among them.
            seed = int(self.np_random.integers(2**40, 2**62))
        self.simulation = simulation = self.episode.begin(seed)
        self._totals = simulation.floor.totals()
        self._accrued = self._at_start = simulation.floor.weighted_minutes()
        self._masked_actions = 0
        simulation.take_control(self.episode.control, self._wait)
        self._asked = simulation.advance(self._until)
        observation = self._observe(simulation) if self._asked else self._blank(rows=1)
        return observation, {"cost": 0.0, "hidden": self._hidden, "masked_actions": 0}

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
        self._asked = asked = simulation.advance(self._until)
        observation = self._observe(simulation) if asked else self._blank(rows=0)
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
        return observation, reward, False, not asked, info

    def _instead_of(self, row: int) -> int:
        if not self._rows:
            raise gym.error.ResetNeeded("the episode is over, or has not begun; call reset")
        if self._strict or row < 0 or (row >= self._shape[0] and not self._ragged):
            raise InputError(f"action {row} is not legal; choose a row from 0 to {self._rows - 1}")
        self._masked_actions += 1
        return 0

    def _observe(self, simulation: Simulation) -> Observation:
        rows = simulation.size
        if self._usual and rows <= self._limit:
            status, table = (
                np.empty(self._status_width, np.float32),
                np.zeros(self._shape, np.float32),
            )
            simulation.fill(status, table)
            self._rows, self._hidden, self._shown = rows, 0, None
            return {"status": status, "candidates": table, "mask": self.action_masks(np.int8)}
        self._hidden, self._shown = max(rows - self._limit, 0), None
        if self._hidden:
            best = np.argsort(-self._ranking(simulation.decision()))
            self._shown = np.sort(best[: self._limit])
        decision = self.decision
        values = self._values(decision)
        observation = self._blank(decision.size + self._wait)
        self._hidden = rows - decision.size
        observation["status"][:] = values[0]
        table = observation["candidates"]
        table[: decision.size, : self._shape[1] - self._wait] = values[1]
        if self._wait:
            table[decision.size, -1] = 1
        return observation

    def _values(self, decision: Decision) -> tuple[ArrayLike, ArrayLike]:
        if not self._features:
            return decision.status, decision.candidates
        status, table = self._features(decision)
        shapes = (self._status_width,), (decision.size, self._shape[1] - self._wait)
        if (np.shape(status), np.shape(table)) != shapes:  # NumPy would quietly broadcast them.
            raise InputError(
                f"the feature function must return a status of shape {shapes[0]} and a table of "
                f"shape {shapes[1]}, but returned {np.shape(status)} and {np.shape(table)}"
            )
        return status, table

    def _blank(self, rows: int) -> Observation:
        self._rows, self._hidden = rows, 0
        status = np.zeros(self._status_width, np.float32)
        if self._ragged:
            self.action_space.n = np.int64(max(rows, 1))  # type: ignore[attr-defined]
            return {"status": status, "candidates": np.zeros((rows, self._shape[1]), np.float32)}
        table = np.zeros(self._shape, np.float32)
        return {"status": status, "candidates": table, "mask": self.action_masks(np.int8)}

    @property
    def decision(self) -> Decision:
        """The starts on show, for a rule, an expert or a model. It has no row for waiting."""
        if self.simulation is None or not (self._asked or self._rows):
            raise gym.error.ResetNeeded("the episode is over, or has not begun; call reset")
        schema = self.episode.layout.schemas[self._feature_set]
        if not self._asked:
            return _blank_decision(schema, rows=1)
        whole = self.simulation.decision(self._feature_set)
        if self._shown is None:
            return whole
        return Decision(schema, whole.status, whole.candidates[self._shown], whole.draw)

    def action_masks(self, dtype: Any = bool) -> np.ndarray:
        """Which actions are legal now."""
        if self._ragged:
            return np.ones(self._rows, dtype)
        start = self._shape[0] - self._rows
        return self._masks[start : start + self._shape[0]].astype(dtype)

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        from fabdispatch.envs.fab.render import draw_floor

        return draw_floor(self.simulation)
