"""DAgger (Ross, Gordon and Bagnell, 2011): the learner drives, and the teacher advises.

A learner's mistakes lead to queues that the teacher never meets, and so never logs.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from fabdispatch._util.files import PathLike, prepare_model_output
from fabdispatch._util.parallel import Workers
from fabdispatch.agents.experts.expert import Expert
from fabdispatch.agents.imitation.training import Training, train
from fabdispatch.agents.model.networks import NETWORKS
from fabdispatch.agents.recording import record_episodes
from fabdispatch.agents.registry import PolicySource, label_of, load_policy
from fabdispatch.datasets.fab_files import FabSource, load_fab
from fabdispatch.datasets.logs.log import Log, offsets_of
from fabdispatch.envs.fab.episode import Episode
from fabdispatch.envs.fab.sim.layout import Layout
from fabdispatch.errors import InputError, require_within, unknown

_DAYS = 365  # The longest that an episode may run.


def dagger(
    out: PathLike | None = None,
    fab: FabSource = "default",
    policy: PolicySource = "expert",
    decisions: int = 100_000,
    rounds: int = 3,
    *,
    model: str = "context",
    epochs: int | None = None,
    warmup: float | None = None,
    control: Iterable[str] | None = None,
    seed: int = 0,
    device: str = "cpu",
    workers: Workers = None,
    progress: bool = False,
) -> Training:
    """Train on all rounds so far after each. A round's model is saved as soon as it is made."""
    require_within("rounds", rounds, 1, 100)
    require_within("decisions", decisions, 100 * rounds, 10**7)
    if model not in NETWORKS:
        raise InputError(unknown("model", model, NETWORKS))
    if out is not None:
        prepare_model_output(out, fab, policy)
    episode = Episode.of(Layout(load_fab(fab)), _DAYS, warmup, control=control)
    teacher = Expert.of(load_policy(policy, episode.layout.fab))
    source = {"fab": episode.layout.fab.name, "policy": label_of(policy), "rounds": rounds}

    by_round: list[list[Log]] = []
    driver = None
    for number in range(rounds):
        wanted, begun = (decisions + number) // rounds, sum(map(len, by_round))
        logs = record_episodes(
            episode, teacher, teacher.features or "full", wanted, seed, workers, driver, begun
        )
        by_round.append(list(logs))
        # The end of a log is held out, so rounds take turns: each then gives its last episodes.
        mixed = [log for log in chain(*zip_longest(*by_round)) if log is not None]
        log = replace(_joined(mixed), source=source)
        training = train(
            log, out, model, epochs=epochs, seed=seed, device=device, progress=progress
        )
        driver = training.model
    return training


def _joined(logs: list[Log]) -> Log:
    names = ["status", "candidates", "chosen", "rule_choice", "override", "episode", "time"]
    parts: dict[str, Any] = {
        name: np.concatenate([getattr(log, name) for log in logs]) for name in names
    }
    return replace(
        logs[0], offsets=offsets_of(np.concatenate([log.sizes for log in logs])), **parts
    )
