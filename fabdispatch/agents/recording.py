"""Record a policy's decisions on a fab into a log."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from fabdispatch._util.files import PathLike, prepare_output
from fabdispatch._util.parallel import Workers, in_order
from fabdispatch.agents.experts.expert import Expert
from fabdispatch.agents.logbook import Recording, to_log, write_log
from fabdispatch.agents.registry import PolicySource, label_of, load_policy
from fabdispatch.datasets.fab.times import DAY, HOUR
from fabdispatch.datasets.fab_files import FabSource, load_fab
from fabdispatch.datasets.logs.log import Log
from fabdispatch.decision import Policy, choose
from fabdispatch.envs.fab.episode import Episode
from fabdispatch.envs.fab.sim.layout import Layout
from fabdispatch.errors import InputError, require_within, unknown
from fabdispatch.evaluation.seeds import training_seed

# An episode is held in memory until it ends, so these bound the memory of a recording.
MAX_EPISODE_DECISIONS = 25_000
MAX_EPISODE_ROWS = 1_000_000
_WAVE = 256  # Episodes handed out at once.


def record(
    out: PathLike,
    fab: FabSource = "default",
    policy: PolicySource = "expert",
    decisions: int = 100_000,
    *,
    features: str | None = None,
    days: float = 365,
    warmup: float | None = None,
    control: Iterable[str] | None = None,
    seed: int = 0,
    workers: Workers = None,
    progress: bool = False,
) -> Recording:
    """Write `decisions` real choices to `out`, from episodes that last at most `days`.

    The log is the same for any number of workers. If the run stops early, the decisions so far
    are kept under a new name, which a note on the exception gives.
    """
    require_within("decisions", decisions, 1, 10**9)
    training_seed(seed, 0)
    prepare_output(out, fab, policy)
    episode = Episode.of(Layout(load_fab(fab)), days, warmup, control=control)
    expert = Expert.of(load_policy(policy, episode.layout.fab))
    features = features or expert.features or "full"
    if features not in episode.layout.schemas:
        raise InputError(unknown("feature set", features, episode.layout.schemas))
    source = {"fab": episode.layout.fab.name, "policy": label_of(policy), "seed": seed}
    source |= {"days": episode.days, "warmup": episode.warmup, "control": episode.control}
    logs = record_episodes(episode, expert, features, decisions, seed, workers)
    return write_log(out, logs, decisions, source, progress)


def record_episodes(
    episode: Episode,
    expert: Expert,
    features: str,
    wanted: int,
    seed: int,
    workers: Workers,
    driver: Policy | None = None,
    begun: int = 0,
) -> Iterator[Log]:
    """A log for each episode, from number `begun`. With a `driver`, the expert only advises."""
    # With ten episodes, whole ones can be held out. A large fab's warm-up is too slow for that.
    quota = min(max(math.ceil(wanted / 10), 20 * len(episode.layout.tools)), MAX_EPISODE_DECISIONS)
    total = wanted
    while wanted:
        quotas = [min(quota, wanted - done) for done in range(0, wanted, quota)[:_WAVE]]
        seeds = [training_seed(seed, begun + k) for k in range(len(quotas))]
        tasks = [
            (episode, expert, driver, features, *task) for task in zip(seeds, quotas, strict=True)
        ]
        begun += len(tasks)
        for log, error in in_order(_record_episode, tasks, workers):
            if len(log):
                wanted -= len(log)
                yield log
            if error:
                raise error
        if wanted == total:
            raise InputError(
                f"{episode.layout.fab.name}: no tool had two candidates to choose from in "
                f"{episode.days:g} days, so there is nothing to record; release more lots"
            )


def _record_episode(
    episode: Episode, expert: Expert, driver: Policy | None, features: str, seed: int, quota: int
) -> tuple[Log, BaseException | None]:
    """An error is returned, not raised, so that the decisions before it are not lost."""
    schema = episode.layout.schemas[features]
    made: list[tuple[Any, ...]] = []
    rows, error = 0, None
    try:
        simulation = episode.begin(seed)
        simulation.take_control(episode.control)
        while (
            len(made) < quota and rows < MAX_EPISODE_ROWS and simulation.advance(episode.end * DAY)
        ):
            decision = simulation.decision()
            verdict = expert.decide(decision)
            table = decision.candidates[:, : len(schema.candidates)].astype(np.float32)
            made.append((decision.status, table, *verdict, seed, simulation.floor.now / HOUR))
            rows += decision.size
            simulation.start(choose(driver, decision) if driver else verdict.choice)
    except BaseException as caught:
        error = caught
    return to_log(schema, made, expert.override_names), error
