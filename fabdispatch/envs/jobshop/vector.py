"""Many episodes of `JobShopDispatch-v0`, stepped in compiled code: what `gym.make_vec` makes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils.seeding import np_random
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from fabdispatch._util.files import PathLike
from fabdispatch._util.jit import in_place
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.schedule import Schedule
from fabdispatch.envs.base import DispatchEnv, Observation, check_render_mode, observation_space
from fabdispatch.envs.jobshop import engine
from fabdispatch.envs.jobshop.shops import Shops
from fabdispatch.envs.jobshop.supply import Generator, Supply
from fabdispatch.errors import InputError, require_within

_INFO = ("bound", "operations", "masked_actions")
_PAID, _MASKED, _OVER = range(3)  # The columns of an episode's books.


@in_place
def _first_illegal(shops: Any, books: Any, actions: Any, limit: int, strict: bool) -> int:
    for k in range(len(shops)):
        legal = max(shops[k].size, 1) if strict else limit
        if not books[k, _OVER] and not 0 <= actions[k] < legal:
            return k
    return -1


@in_place
def _step(
    operations: Any,
    machines: Any,
    queue: Any,
    shops: Any,
    books: Any,
    actions: Any,
    rewards: Any,
    ended: Any,
) -> int:
    """Step the episodes that are running, and return how many were over before."""
    over = 0
    for k in range(len(shops)):
        shop, row = shops[k], actions[k]
        if books[k, _OVER]:
            over += 1
            continue
        if row >= max(shop.size, 1):
            row = 0
            books[k, _MASKED] += 1
        if shop.size:
            engine.start(operations, machines, queue, shop, row)
        rewards[k], books[k, _PAID] = books[k, _PAID] - shop.bound, shop.bound
        ended[k] = books[k, _OVER] = shop.size == 0
    return over


@in_place
def _observe(shops: Any, books: Any, masks: Any, info: Any) -> None:
    for k in range(len(shops)):
        shop = shops[k]
        for row in range(max(shop.size, 1)):
            masks[k, row] = 1
        info[0, k], info[1, k], info[2, k] = shop.bound, shop.done, books[k, _MASKED]


class JobShopVectorEnv(VectorEnv):
    """Matches `num_envs` single environments step for step. An episode that has ended is reset by
    the next step, which ignores its action.
    """

    metadata = {**DispatchEnv.metadata, "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        instance: Instance | PathLike | None = None,
        jobs: int | None = None,
        machines: int | None = None,
        generator: str | Generator = "taillard",
        candidates: str = "active",
        strict: bool = False,
        render_mode: str | None = None,
        features: str = "basic",
        **others: Any,
    ) -> None:
        if others or callable(features):
            given = ", ".join(others) or "functions"
            raise InputError(
                f"the compiled vector environment does not take {given}; "
                "for features, reward or observation, pass vectorization_mode='sync' to make_vec"
            )
        require_within("num_envs", num_envs, 1, 1_000_000)
        check_render_mode(render_mode)
        self._supply = supply = Supply(instance, jobs, machines, generator)
        self.shops = Shops(num_envs, supply.operations, supply.machines, candidates, features)
        self.num_envs, self.render_mode = num_envs, render_mode
        self.schema = replace(self.shops.schema, candidate_set=candidates)
        self.single_observation_space = observation_space(self.schema, supply.jobs)
        self.single_action_space = gym.spaces.Discrete(supply.jobs)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._strict, self._first_rows = bool(strict), np.arange(num_envs) * supply.jobs
        self._books = np.zeros((num_envs, 3), np.int64)
        self._rngs: list[Any] = [None] * num_envs
        self._running = False

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Observation, dict[str, Any]]:
        """`options={"reset_mask": flags}` resets only some episodes."""
        count = self.num_envs
        if seed is None or isinstance(seed, int | np.integer):
            seed = [None if seed is None else int(seed) + k for k in range(count)]
        chosen = (options or {}).get("reset_mask", np.ones(count, bool))
        if len(seed) != count or len(chosen) != count or not (self._running or np.all(chosen)):
            raise InputError(f"a list of seeds, or a first reset, must cover all {count} episodes")
        for k in np.flatnonzero(chosen).tolist():
            if seed[k] is not None or self._rngs[k] is None:
                self._rngs[k] = np_random(seed[k])[0]
            self._begin(k)
        self._running = True
        return self._observe()

    def _begin(self, k: int) -> None:
        self.shops.load(k, self._supply.draw(self._rngs[k]))
        self._books[k] = 0

    def step(self, actions: Any) -> tuple[Observation, Any, Any, Any, dict[str, Any]]:
        count, arrays, books = self.num_envs, self.shops.arrays, self._books
        if not self._running:
            raise gym.error.ResetNeeded("call reset before step")
        actions = np.ascontiguousarray(actions, np.int64)
        if actions.shape != (count,):
            raise InputError(f"give one action for each of the {count} episodes")
        if (k := _first_illegal(arrays[3], books, actions, self._supply.jobs, self._strict)) >= 0:
            raise InputError(f"action {actions[k]} is not legal in episode {k}")
        rewards, ended = np.zeros(count), np.zeros(count, bool)
        if _step(*arrays, books, actions, rewards, ended):
            for k in np.flatnonzero(books[:, _OVER] > ended).tolist():
                self._begin(k)
        observation, info = self._observe()
        return observation, rewards, ended, np.zeros(count, bool), info

    def _observe(self) -> tuple[Observation, dict[str, Any]]:
        count, size = self.num_envs, self._supply.jobs
        status = np.zeros((count, len(self.schema.status)), np.float32)
        tables = np.zeros((count, size, len(self.schema.candidates)), np.float32)
        masks, values = np.zeros((count, size), np.int8), np.empty((3, count), np.int64)
        self.shops.write(status, tables.reshape(count * size, -1), self._first_rows)
        _observe(self.shops.state, self._books, masks, values)
        info, everyone = {}, np.ones(count, bool)
        for row, name in enumerate(_INFO):
            info[name], info[f"_{name}"] = values[row], everyone
        return {"status": status, "candidates": tables, "mask": masks}, info

    def schedule(self, k: int) -> Schedule:
        """Episode k's schedule so far; it is whole from its last step until its next."""
        return self.shops.schedule(k)

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        from fabdispatch.envs.jobshop.gantt import gantt_image

        return tuple(gantt_image(self.schedule(k)) for k in range(self.num_envs))
