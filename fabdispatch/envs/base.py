"""What both environments share: a decision shown as an observation, and a row as an action."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from fabdispatch.decision import Column, Decision, Schema
from fabdispatch.errors import InputError, unknown

Features = Callable[[Decision], tuple[ArrayLike, ArrayLike]]
Observation = dict[str, np.ndarray]

_FLOAT_MAX = float(np.finfo(np.float32).max)


def _box(*shape: int) -> spaces.Box:
    return spaces.Box(-_FLOAT_MAX, _FLOAT_MAX, shape, np.float32)


def observation_space(schema: Schema, size: int, ragged: bool = False) -> spaces.Dict:
    parts: dict[str, spaces.Space] = {"status": _box(len(schema.status))}
    if ragged:
        parts["candidates"] = spaces.Sequence(_box(len(schema.candidates)), stack=True)
    else:
        parts |= {
            "candidates": _box(size, len(schema.candidates)),
            "mask": spaces.MultiBinary(size),
        }
    return spaces.Dict(parts)


def check_render_mode(mode: str | None) -> None:
    if mode not in (None, "rgb_array"):
        raise InputError(unknown("render mode", mode, ["rgb_array"]))


def check_reset_options(options: dict[str, Any] | None, known: Sequence[str]) -> dict[str, Any]:
    for name in options or ():
        if name not in (*known, "minari_autoseed"):  # Minari's recorder passes its own option on.
            raise InputError(unknown("reset option", name, known))
    return options or {}


def warn_of_masked_action() -> None:
    warnings.warn(
        "a masked action was given, and row 0 was taken instead, so the result is partly the first "
        "row's and not the policy's; choose within observation['mask'] (in sb3-contrib, "
        "MaskablePPO and its own evaluate_policy do). info['masked_actions'] counts such actions",
        stacklevel=4,
    )


def blank_decision(schema: Schema, rows: int) -> Decision:
    # No lot has weight zero, and rules take its logarithm.
    row = [column.name == "weight" for column in schema.candidates]
    return Decision(schema, np.zeros(len(schema.status)), [row] * rows)


def _schema_from(features: Features, blank: Decision) -> Schema:
    with np.errstate(all="ignore"):  # Only the shapes matter here.
        status, table = features(blank)
    if np.ndim(status) != 1 or np.ndim(table) != 2:
        raise InputError("a feature function must return a status vector and a table")
    return Schema(
        tuple(Column(f"status_{i}") for i in range(np.shape(status)[0])),
        tuple(Column(f"candidate_{i}") for i in range(np.shape(table)[1])),
    )


class DispatchEnv(gym.Env):
    """`schema` names the observation's columns."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(
        self,
        schema: Schema,
        size: int,
        features: Features | None,
        observation: str,
        strict: bool,
        render_mode: str | None,
        wait: bool = False,
    ) -> None:
        if observation not in ("padded", "ragged"):
            raise InputError(unknown("observation", observation, ("padded", "ragged")))
        check_render_mode(render_mode)
        self._features, self._strict, self._wait = features, strict, wait
        self.schema = schema = self._observed(schema)
        self.render_mode = render_mode
        self._ragged = observation == "ragged"
        self._usual = not (features or wait)  # The engine can write the observation itself.
        self._shape = size, len(schema.candidates)
        self._status_width = len(schema.status)
        self._masks = np.repeat(np.array([1, 0], np.int8), size)  # Every mask is a slice of this.
        self._rows = 0  # Rows that can be chosen; none once the episode is over.
        self._final_rows = 1  # Rows of the observation that ended the episode.
        self._masked_actions = 0
        self._warned = False
        self.observation_space = observation_space(schema, size, self._ragged)
        self.action_space = spaces.Discrete(size)

    def _observed(self, schema: Schema) -> Schema:
        """The observation's columns, given the engine's."""
        if self._features:
            schema = _schema_from(self._features, self._blank_decision(schema, rows=2))
        if self._wait:
            schema = replace(schema, candidates=(*schema.candidates, Column("wait", "flag")))
        return schema

    def _blank_decision(self, schema: Schema, rows: int) -> Decision:
        return blank_decision(schema, rows)

    def _require_running(self) -> None:
        if not self._rows:
            raise gym.error.ResetNeeded("the episode is over, or has not begun; call reset")

    def _instead_of(self, row: int) -> int:
        self._require_running()
        if self._strict or row < 0 or (row >= self._shape[0] and not self._ragged):
            raise InputError(f"action {row} is not legal; choose a row from 0 to {self._rows - 1}")
        if not self._warned:
            warn_of_masked_action()
            self._warned = True
        self._masked_actions += 1
        return 0

    def _end_episode(self) -> None:
        """Refuse further steps. The mask keeps its rows, since a softmax over none is NaN."""
        self._final_rows, self._rows = self._rows, 0

    def _blank(self, rows: int) -> Observation:
        """New arrays each time: an observation already returned must never change."""
        self._rows = rows
        status = np.zeros(self._status_width, np.float32)
        if self._ragged:
            self.action_space.n = np.int64(rows)  # type: ignore[attr-defined]
            return {"status": status, "candidates": np.zeros((rows, self._shape[1]), np.float32)}
        size = self._shape[0]
        mask = self._masks[size - rows : 2 * size - rows].copy()
        return {"status": status, "candidates": np.zeros(self._shape, np.float32), "mask": mask}

    def _show(self, decision: Decision) -> Observation:
        features, width = self._features, self._shape[1] - self._wait
        status, table = features(decision) if features else (decision.status, decision.candidates)
        shapes = (self._status_width,), (decision.size, width)
        if (np.shape(status), np.shape(table)) != shapes:  # NumPy would quietly broadcast them.
            raise InputError(
                f"the feature function must return a status of shape {shapes[0]} and a table of "
                f"shape {shapes[1]}, but returned {np.shape(status)} and {np.shape(table)}"
            )
        observation = self._blank(decision.size + self._wait)
        observation["status"][:] = status
        observation["candidates"][: decision.size, :width] = table
        if self._wait:
            observation["candidates"][decision.size, -1] = 1
        return observation

    def action_masks(self) -> np.ndarray:
        """Which actions are legal: the last observation's mask, as booleans."""
        rows = self._rows or self._final_rows
        return np.arange(rows if self._ragged else self._shape[0]) < rows
