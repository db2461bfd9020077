"""`JobShopDispatch-v0`: the job-shop engine behind Gymnasium's interface."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.schedule import Schedule
from fabdispatch.datasets.jobshop.sources import Sources
from fabdispatch.decision import Decision
from fabdispatch.envs.base import (
    DispatchEnv,
    Features,
    Observation,
    blank_decision,
    check_reset_options,
)
from fabdispatch.envs.jobshop.shops import SCHEMAS, Shop, check_candidates, check_features
from fabdispatch.envs.jobshop.supply import Generator, Supply, next_draw_seed


class Progress(NamedTuple):
    """What a reward function sees, before and after a step."""

    bound: int  # On the makespan. It is 0 before the first step, and the makespan after the last.
    operations: int
    finished: bool


class JobShopDispatchEnv(DispatchEnv):
    """A machine picks its next operation; one step is one real choice.

    Args:
        instance: A name, a file or an `Instance`; or a suite or a list, of which each reset draws
            one. `reset(options={"instance": ...})` chooses the instance of one episode.
        jobs: With `machines`, the size of a new instance at each reset instead. By default 15.
        machines: See `jobs`.
        generator: What makes those: "taillard" (the default), "uniform", "dmu", or a function of
            jobs, machines and a seed.
        candidates: The candidate set: "active", "non-delay" or "all".
        features: "basic", "lookahead", or a function from a decision to a status and a table.
        observation: "padded" to a row for each job, or "ragged".
        strict: Raise on a masked action, rather than take row 0.
        reward: A function of the `Progress` before and after a step.
        render_mode: "rgb_array" draws a Gantt chart.
    """

    def __init__(
        self,
        instance: Sources | None = None,
        jobs: int | None = None,
        machines: int | None = None,
        generator: str | Generator | None = None,
        candidates: str = "active",
        features: str | Features | None = "basic",
        observation: str = "padded",
        strict: bool = False,
        reward: Callable[[Progress, Progress], float] | None = None,
        render_mode: str | None = None,
    ) -> None:
        own = features if callable(features) else None
        self._feature_set = check_features("basic" if own or features is None else str(features))
        self._supply = Supply(instance, jobs, machines, generator)
        schema = replace(SCHEMAS[self._feature_set], candidate_set=candidates)
        super().__init__(schema, self._supply.jobs, own, observation, strict, render_mode)
        self.candidates = check_candidates(candidates)
        self._reward = reward
        self._seed = 0
        self.shop: Any = None
        self.last_schedule: Schedule | None = None  # The last finished one; a reset keeps it.

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        wanted = check_reset_options(options, ["instance"]).get("instance")
        chosen = None if wanted is None else self._supply.find(wanted, self._ragged)
        super().reset(seed=seed)
        instance = chosen or self._supply.draw(self.np_random)
        self._seed = next_draw_seed(self._seed, seed)
        self.shop = shop = Shop(instance, self.candidates, self._seed, self._feature_set)
        self._paid = self._counted = self._masked_actions = 0
        observation = self._observe(shop) if shop.size else self._blank(rows=1)
        return observation, {"bound": shop.bound, "operations": shop.done, "masked_actions": 0}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        shop, row = self.shop, int(action)
        if not 0 <= row < self._rows:
            row = self._instead_of(row)
        if shop.size:  # Otherwise the episode has no real choice, and takes this one step.
            shop.start(row)
        finished = not shop.size
        observation = self._blank(rows=1) if finished else self._observe(shop)
        if finished:
            self._end_episode()
            self.last_schedule = shop.schedule()
        reward = float(self._paid - shop.bound)
        if self._reward:
            before = Progress(self._paid, self._counted, False)
            reward = float(self._reward(before, Progress(shop.bound, shop.done, finished)))
        self._paid, self._counted = shop.bound, shop.done
        info = {
            "bound": shop.bound,
            "operations": shop.done,
            "masked_actions": self._masked_actions,
        }
        return observation, reward, finished, False, info

    def _observe(self, shop: Shop) -> Observation:
        if not self._usual:
            return self._show(shop.decision())
        observation = self._blank(shop.size)
        shop.fill(observation["status"], observation["candidates"])
        return observation

    @property
    def decision(self) -> Decision:
        """The candidates on show, for a rule or a model. `shop.jobs` says whose they are."""
        self._require_running()
        return self.shop.decision() if self.shop.size else blank_decision(self.shop.schema, rows=1)

    @property
    def schedule(self) -> Schedule:
        """The schedule so far. An operation still to come starts at -1."""
        if self.shop is None:
            self._require_running()
        return self.shop.schedule()

    @property
    def instance(self) -> Instance:
        """This episode's instance."""
        return self.schedule.instance

    def render(self) -> np.ndarray | None:  # type: ignore[override]
        if self.render_mode is None:
            return None
        from fabdispatch.envs.jobshop.gantt import gantt_image

        return gantt_image(self.schedule)
