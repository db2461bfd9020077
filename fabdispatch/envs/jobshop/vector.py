"""Many episodes of `JobShopDispatch-v0`, stepped in compiled code: what `gym.make_vec` makes."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils.seeding import np_random
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from fabdispatch._util.jit import in_place
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.schedule import Schedule
from fabdispatch.datasets.jobshop.sources import Sources
from fabdispatch.decision import Decision
from fabdispatch.envs.base import (
    DispatchEnv,
    Observation,
    blank_decision,
    check_render_mode,
    check_reset_options,
    observation_space,
    warn_of_masked_action,
)
from fabdispatch.envs.jobshop import engine
from fabdispatch.envs.jobshop.shops import Shops
from fabdispatch.envs.jobshop.supply import Generator, Supply, next_draw_seed
from fabdispatch.errors import InputError, require_within, unknown

_INFO = [(name, f"_{name}") for name in ("bound", "operations", "masked_actions")]
# `paid` is the part of the makespan that an episode's rewards have covered so far.
_EPISODE = np.dtype([("paid", "i8"), ("masked_actions", "i8"), ("over", "?")], align=True)


@in_place
def _step(
    operations: Any,
    machines: Any,
    queue: Any,
    shops: Any,
    episodes: Any,
    actions: Any,
    rewards: Any,
    ended: Any,
    limit: int,
    strict: bool,
) -> tuple[int, int, int]:
    """Step the running episodes, unless an action is illegal.

    Returns that action's episode or -1, the count of masked actions, and of episodes that are over.
    """
    for k in range(len(shops)):
        legal = max(shops[k].size, 1) if strict else limit
        if not episodes[k].over and not 0 <= actions[k] < legal:
            return k, 0, 0
    over = masked = 0
    for k in range(len(shops)):
        shop, episode, row = shops[k], episodes[k], actions[k]
        if episode.over:
            over += 1
            continue
        if row >= max(shop.size, 1):
            row = 0
            episode.masked_actions += 1
            masked += 1
        if shop.size:
            engine.start(operations, machines, queue, shop, row)
        rewards[k], episode.paid = episode.paid - shop.bound, shop.bound
        ended[k] = episode.over = shop.size == 0
        over += episode.over
    return -1, masked, over


@in_place
def _write_masks_and_info(shops: Any, episodes: Any, masks: Any, info: Any) -> None:
    for k in range(len(shops)):
        shop = shops[k]
        for row in range(max(shop.size, 1)):  # A softmax over no row would be NaN.
            masks[k, row] = 1
        info[0, k], info[1, k], info[2, k] = shop.bound, shop.done, episodes[k].masked_actions


def _flagged(values: Any, flags: np.ndarray) -> dict[str, Any]:
    """Gymnasium's layout of info, where `_name` flags the episodes that have a `name`."""
    info = {}
    for row, (name, flag_name) in enumerate(_INFO):
        info[name], info[flag_name] = values[row], flags
    return info


def _autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    try:
        return AutoresetMode(mode)
    except ValueError:
        known = [one.value for one in AutoresetMode]
        raise InputError(unknown("autoreset mode", mode, known)) from None


class JobShopVectorEnv(VectorEnv):
    """Matches `num_envs` single environments in a `SyncVectorEnv`, step for step.

    Args:
        num_envs: How many episodes run side by side.
        autoreset_mode: When an episode that has ended is reset: by the "NextStep", which ignores
            its action; in the "SameStep"; or only by `reset` ("Disabled").

    The other arguments are those of `JobShopDispatch-v0`, but `features` cannot be a function.
    """

    metadata = {**DispatchEnv.metadata, "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        instance: Sources | None = None,
        jobs: int | None = None,
        machines: int | None = None,
        generator: str | Generator | None = None,
        candidates: str = "active",
        strict: bool = False,
        render_mode: str | None = None,
        features: str = "basic",
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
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
        self.autoreset_mode = _autoreset_mode(autoreset_mode)
        self.metadata = {**DispatchEnv.metadata, "autoreset_mode": self.autoreset_mode}
        self._supply = supply = Supply(instance, jobs, machines, generator)
        self.shops = Shops(num_envs, supply.operations, supply.machines, candidates, features)
        self.num_envs, self.render_mode, self.schema = num_envs, render_mode, self.shops.schema
        self.single_observation_space = observation_space(self.schema, supply.jobs)
        self.single_action_space = gym.spaces.Discrete(supply.jobs)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.envs = [SubEnv(self, k) for k in range(num_envs)]
        self._features, self._strict = features, bool(strict)
        self._first_rows = np.arange(num_envs) * supply.jobs
        self._episodes = np.zeros(num_envs, _EPISODE)
        self._running = self._warned = False

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Observation, dict[str, Any]]:
        """Begin new episodes.

        Args:
            seed: The first of consecutive seeds, or a list with one for each episode.
            options: `reset_mask`, flags that say which episodes to reset; and `instance`, one for
                all of them or a list with one for each episode.

        Returns:
            The observations and the info.
        """
        count, options = self.num_envs, check_reset_options(options, ["instance", "reset_mask"])
        if seed is None or isinstance(seed, int | np.integer):
            seed = [None if seed is None else int(seed) + k for k in range(count)]
        chosen = np.array(options.get("reset_mask", [True] * count), bool)
        instances = self._instances(options.get("instance"))
        if {len(seed), len(chosen), len(instances)} != {count}:
            raise InputError(f"a list of seeds, flags or instances must cover all {count} episodes")
        if chosen.all():
            self._make_room([instance for instance in instances if instance])
        elif not self._running:
            raise InputError(f"a first reset must cover all {count} episodes")
        elif not all(self.shops.has_room_for(instance) for instance in instances if instance):
            raise InputError(
                "a larger instance needs a reset of all episodes; or list it in `instance=`"
            )
        for k in np.flatnonzero(chosen).tolist():
            self._begin(k, seed[k], instances[k])
        self._episodes[chosen], self._running = 0, True
        observation, values = self._observe()
        return observation, _flagged(values * chosen, chosen)

    def _instances(self, wanted: Any) -> list[Instance | None]:
        if isinstance(wanted, list | tuple):
            return [None if one is None else self._supply.find(one) for one in wanted]
        return [None if wanted is None else self._supply.find(wanted)] * self.num_envs

    def _make_room(self, instances: list[Instance]) -> None:
        if not all(map(self.shops.has_room_for, instances)):
            operations = max(self._supply.operations, *(len(one.machines) for one in instances))
            machines = max(self._supply.machines, *(one.machine_count for one in instances))
            candidates = self.shops.candidates
            self.shops = Shops(self.num_envs, operations, machines, candidates, self._features)

    def _begin(self, k: int, seed: int | None = None, instance: Instance | None = None) -> None:
        env = self.envs[k]
        if seed is not None or env.np_random is None:
            env.np_random = np_random(seed)[0]
        env.draw_seed = next_draw_seed(env.draw_seed, seed)
        self.shops.load(k, instance or self._supply.draw(env.np_random))

    def step(self, actions: Any) -> tuple[Observation, Any, Any, Any, dict[str, Any]]:
        count, episodes = self.num_envs, self._episodes
        if not self._running:
            raise gym.error.ResetNeeded("call reset before step")
        if self.autoreset_mode is AutoresetMode.DISABLED and episodes["over"].any():
            raise gym.error.ResetNeeded("an episode is over; reset it with the option reset_mask")
        actions = np.ascontiguousarray(actions, np.int64)
        if actions.shape != (count,):
            raise InputError(f"give one action for each of the {count} episodes")
        rewards, ended = np.zeros(count), np.zeros(count, bool)
        illegal, masked, over = _step(
            *self.shops.arrays, episodes, actions, rewards, ended, self._supply.jobs, self._strict
        )
        if illegal >= 0:
            raise InputError(f"action {actions[illegal]} is not legal in episode {illegal}")
        if masked and not self._warned:
            warn_of_masked_action()
            self._warned = True
        final = self._autoreset(ended) if over else {}
        observation, values = self._observe()
        truncated = np.zeros(count, bool)
        return observation, rewards, ended, truncated, _flagged(values, ~truncated) | final

    def _autoreset(self, ended: np.ndarray) -> dict[str, Any]:
        """Reset the episodes that are due, and return what that adds to the info."""
        same_step = self.autoreset_mode is AutoresetMode.SAME_STEP
        final = self._final_info(ended.copy()) if same_step else {}
        starts = self.shops.arrays.operations["start"].reshape(self.num_envs, -1)[ended]
        for k, times in zip(ended.nonzero()[0].tolist(), starts, strict=True):
            self.envs[k].finished = self.shops.instances[k], times
        due = (ended if same_step else self._episodes["over"] > ended).nonzero()[0]
        for k in due.tolist():
            self._begin(k)
        self._episodes[due] = 0
        return final

    def _blank(self, count: int) -> Observation:
        rows, schema = self._supply.jobs, self.schema
        return {
            "status": np.zeros((count, len(schema.status)), np.float32),
            "candidates": np.zeros((count, rows, len(schema.candidates)), np.float32),
            "mask": np.zeros((count, rows), np.int8),
        }

    def _observe(self) -> tuple[Observation, np.ndarray]:
        """The observations, and a row of values for each name in the info."""
        observation = self._blank(self.num_envs)
        table = observation["candidates"].reshape(-1, len(self.schema.candidates))
        self.shops.write(observation["status"], table, self._first_rows)
        values = np.empty((len(_INFO), self.num_envs), np.int64)
        _write_masks_and_info(self.shops.state, self._episodes, observation["mask"], values)
        return observation, values

    def _final_info(self, ended: np.ndarray) -> dict[str, Any]:
        """What a same-step reset would otherwise hide. A finished shop shows one blank row."""
        blank, observations = self._blank(int(ended.sum())), np.full(self.num_envs, None)
        blank["mask"][:, 0] = 1
        for place, k in enumerate(ended.nonzero()[0]):
            observations[k] = {name: part[place] for name, part in blank.items()}
        state = self.shops.state
        values = np.array([state["bound"], state["done"], self._episodes["masked_actions"]]) * ended
        final = {"final_obs": observations, "final_info": _flagged(values, ended)}
        return final | {f"_{name}": ended for name in final}

    def action_masks(self) -> np.ndarray:
        """Which actions are legal in each episode."""
        return np.arange(self._supply.jobs) < np.maximum(self.shops.state["size"], 1)[:, None]

    def call(self, name: str, *arguments: Any, **named: Any) -> tuple[Any, ...]:
        """Each sub-environment's attribute of this name; of a method, its result."""
        found = (getattr(env, name) for env in self.envs)
        return tuple(one(*arguments, **named) if callable(one) else one for one in found)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """As `call`, with no arguments."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Set an attribute of each sub-environment, from a list or to one value."""
        values = values if isinstance(values, list | tuple) else [values] * self.num_envs
        if len(values) != self.num_envs:
            raise InputError(f"give one value, or one for each of the {self.num_envs} episodes")
        for env, value in zip(self.envs, values, strict=True):
            setattr(env, name, value)

    def schedule(self, k: int) -> Schedule:
        """Episode k's schedule so far. After a reset, see its `last_schedule`."""
        if not self._running:
            raise gym.error.ResetNeeded("the episodes have not begun; call reset")
        return self.shops.schedule(k)

    def render(self) -> Any:
        return None if self.render_mode is None else self.call("render")


class SubEnv:
    """One place in the vector environment, with the attributes of a single environment."""

    def __init__(self, vector: JobShopVectorEnv, k: int) -> None:
        self._vector, self._k = vector, k
        self.np_random: Any = None
        self.draw_seed = 0
        self.finished: tuple[Instance, np.ndarray] | None = None  # With its padded start times.

    # Read-only, since all episodes share them.
    schema = property(lambda self: self._vector.schema)
    candidates = property(lambda self: self._vector.shops.candidates)
    observation_space = property(lambda self: self._vector.single_observation_space)
    action_space = property(lambda self: self._vector.single_action_space)
    render_mode = property(lambda self: self._vector.render_mode)
    metadata = property(lambda self: self._vector.metadata)
    spec = property(lambda self: self._vector.spec)

    @property
    def schedule(self) -> Schedule:
        return self._vector.schedule(self._k)

    @property
    def last_schedule(self) -> Schedule | None:
        """The last finished schedule. It is built on demand, to keep resets quick."""
        if self.finished is None:
            return None
        instance, times = self.finished
        return Schedule(instance, times[: len(instance.machines)].copy(), self.candidates)

    @property
    def instance(self) -> Instance:
        return self.schedule.instance

    @property
    def decision(self) -> Decision:
        """The candidates on show; in a shop with no choice left, one blank row."""
        shops = self._vector.shops
        if shops.state["size"][self._k]:
            return shops.decision_of(self._k, self.draw_seed)
        return blank_decision(shops.schema, rows=1)

    def action_masks(self) -> np.ndarray:
        return np.arange(self.action_space.n) < max(self._vector.shops.state["size"][self._k], 1)

    def render(self) -> np.ndarray | None:
        if self.render_mode is None:
            return None
        from fabdispatch.envs.jobshop.gantt import gantt_image

        return gantt_image(self.schedule)
