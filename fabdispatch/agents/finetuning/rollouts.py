"""Sampled episodes for PPO. Copies of one episode run together, and are each other's baseline."""

from typing import Any, NamedTuple

import numpy as np

from fabdispatch.agents.finetuning.fab import copies, uncollected
from fabdispatch.agents.finetuning.jobshop import Kind, shops_for
from fabdispatch.agents.finetuning.playing import Lockstep, best_rows
from fabdispatch.agents.finetuning.prices import Prices, running_cost, tail_costs
from fabdispatch.agents.imitation.fitting import one_thread
from fabdispatch.agents.model.calibration import Calibration
from fabdispatch.agents.model.model import Model, Parts, assemble
from fabdispatch.datasets.fab.times import DAY
from fabdispatch.datasets.logs.log import offsets_of, rows_of
from fabdispatch.envs.fab.episode import Episode
from fabdispatch.envs.fab.lockstep import Fabs
from fabdispatch.envs.fab.sim.engine import Simulation

COPIES = 16


class Choices(NamedTuple):
    """Decisions and what was chosen. Each episode's stand together, in order."""

    status: np.ndarray
    rows: np.ndarray
    sizes: np.ndarray
    chosen: np.ndarray
    log_chances: np.ndarray


class Rollout(NamedTuple):
    """`days` pass until the episode's next decision: infinitely many after its last."""

    choices: Choices
    rewards: np.ndarray
    days: np.ndarray


def _sampled(world: Lockstep, model: Model, seed: int, watch: Any = None) -> Any:
    """The choices and the episode of each, or None. `watch` is told who is about to choose."""
    rng, steps = np.random.default_rng(seed), []
    with one_thread():
        while (decisions := world.decisions()) is not None:
            episodes, status, rows, offsets = decisions
            logits = model.logits(world.schema, status, rows, offsets)
            chosen = best_rows(logits + rng.gumbel(size=len(logits)), offsets, episodes)
            steps.append((episodes, status, rows, np.diff(offsets), chosen[episodes], logits))
            if watch:
                watch(episodes)
            world.start_all(chosen)
    if not steps:
        return None
    episodes, status, rows, sizes, chosen, logits = map(np.concatenate, zip(*steps, strict=True))
    log_chances = -Calibration().losses(logits, sizes, chosen)
    order = np.argsort(episodes, kind="stable")
    rows = rows[rows_of(offsets_of(sizes), order)]
    choices = Choices(status[order], rows, sizes[order], chosen[order], log_chances[order])
    return choices, episodes[order]


def jobshop_rollout(parts: Parts, kind: Kind, seeds: list[int]) -> Rollout | None:
    model = assemble(*parts)
    shops = shops_for(model, kind, seeds, COPIES)
    if not (sampled := _sampled(shops, model, seeds[0])):
        return None
    choices, episodes = sampled
    makespans = shops.state["bound"].reshape(-1, COPIES)
    gains = (makespans.mean(1, keepdims=True) - makespans) / makespans.mean()
    last = np.diff(episodes, append=-1) != 0
    return Rollout(choices, gains.ravel()[episodes] * last, np.where(last, np.inf, 0.0))


@uncollected()
def fab_rollout(
    parts: Parts,
    episode: Episode,
    fab: Simulation | None,
    day: float,
    prices: Prices,
    seed: int,
) -> tuple[Rollout | None, Simulation]:
    """Run copies of `fab`, or of a new one, to `day`. Also returns a copy to go on from."""
    simulations = list(copies(fab or episode.begin(seed), COPIES))
    fabs = Fabs(simulations, episode.control)
    marks: list[list[tuple[float, float]]] = [[] for _ in simulations]

    def mark(episodes: np.ndarray) -> None:
        for k in episodes.tolist():
            marks[k].append((simulations[k].floor.now, running_cost(simulations[k], prices)))

    fabs.run_until(day * DAY)
    if not (sampled := _sampled(fabs, assemble(*parts), seed, mark)):
        return None, simulations[0]
    mark(np.arange(COPIES))
    curves = [np.array(own).T for own in marks]
    for simulation, (times, costs) in zip(simulations, curves, strict=True):
        costs += tail_costs(simulation, prices, times)
    rewards, days = [], []
    for times, costs in curves:
        # Most cost comes from releases and breakdowns, which all the copies meet alike.
        usual = np.mean([np.interp(times, *curve) for curve in curves], axis=0)
        rewards.append(np.diff(usual - costs))
        days.append(np.diff(times) / DAY)
        days[-1][-1:] = np.inf
    return Rollout(sampled[0], np.concatenate(rewards), np.concatenate(days)), simulations[0]
