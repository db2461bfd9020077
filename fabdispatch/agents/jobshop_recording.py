"""Record decisions on random job shops: a policy's own, or those behind a solver's schedule."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fabdispatch._util.files import PathLike, prepare_output
from fabdispatch._util.parallel import Workers, in_order
from fabdispatch.agents.experts.expert import Expert, Verdict
from fabdispatch.agents.logbook import Recording, to_log, write_log
from fabdispatch.agents.registry import PolicySource, label_of
from fabdispatch.agents.solvers import Solver
from fabdispatch.datasets.jobshop.generators import generate, parse_size
from fabdispatch.datasets.logs.log import Log
from fabdispatch.envs.jobshop.guide import guided_row
from fabdispatch.envs.jobshop.shops import SCHEMAS, Shop, check_features, features_for
from fabdispatch.errors import InputError, require_within
from fabdispatch.evaluation.seeds import training_seed

_WAVE = 64  # Tasks handed out at once.
_BARREN = 100  # Instances without a real choice, after which we stop looking.


def record_jobshop(
    out: PathLike,
    jobshop: str = "10x10",
    policy: PolicySource = "cpsat",
    decisions: int = 100_000,
    *,
    generator: str = "taillard",
    candidates: str | None = None,
    features: str | None = None,
    seconds: float | None = None,
    moves: int | None = None,
    seed: int = 0,
    workers: Workers = None,
    progress: bool = False,
) -> Recording:
    """Write `decisions` real choices to `out`. Each instance, of size `jobshop`, is an episode."""
    require_within("decisions", decisions, 1, 10**9)
    prepare_output(out, policy)
    solver, size = Solver.of(policy, candidates, 1, seconds, moves, seed), parse_size(jobshop)
    generate(generator, *size, 0)  # So that a bad name or size fails now.
    if solver.searches and solver.candidates == "non-delay":
        raise InputError(f"{policy}'s schedules need active candidates, or all; not non-delay")
    features = check_features(features or features_for(solver.policy))
    unproven: set[int] = set()

    def logs() -> Iterator[Log]:
        operations = size[0] * size[1]
        each = max((400 if solver.searches else 20_000) // operations, 1)
        wanted, begun = decisions, 0
        while wanted:
            # A choice for each operation is the most there can be, so little is solved in vain.
            count = min(math.ceil(wanted / operations), each * _WAVE)
            seeds = [training_seed(seed, begun + k) for k in range(count)]
            tasks = [
                (solver, features, generator, size, seeds[k : k + each])
                for k in range(0, count, each)
            ]
            begun += count
            for log, doubtful, error in in_order(record_instances, tasks, workers):
                if len(log) and wanted:
                    log = log.take(np.arange(min(len(log), wanted)))
                    wanted -= len(log)
                    unproven.update(doubtful & set(log.episode.tolist()))
                    yield log
                if error:
                    raise error
            if wanted == decisions and begun >= _BARREN:
                raise InputError(
                    f"{jobshop} job shops give no choice, so there is nothing to record"
                )

    source = {"jobshop": jobshop, "generator": generator, "candidates": solver.candidates}
    recording = write_log(
        out, logs(), decisions, source | {"policy": label_of(policy), "seed": seed}, progress
    )
    return replace(recording, unproven=len(unproven))


def record_instances(
    solver: Solver, features: str, generator: str, size: tuple[int, int], seeds: list[int]
) -> tuple[Log, set[int], BaseException | None]:
    """An error is returned, not raised, so that the decisions before it are not lost."""
    expert = None if solver.searches else Expert.of(solver.policy)
    made: list[tuple[Any, ...]] = []
    unproven, error = set(), None
    try:
        for seed in seeds:
            shop = Shop(generate(generator, *size, seed), solver.candidates, seed % 2**62, features)
            if not expert:
                target = solver(shop.instances[0])
                if solver.policy == "cpsat" and not target.optimal:
                    unproven.add(seed)
            while shop.size:
                decision = shop.decision()
                verdict = (
                    expert.decide(decision)
                    if expert
                    else Verdict(row := guided_row(*shop.arrays, 0, target.times), row, "")
                )
                table = decision.candidates.astype(np.float32)
                made.append((decision.status, table, *verdict, seed, shop.state["now"][0]))
                shop.start(verdict.choice)
    except BaseException as caught:
        error = caught
    return (
        to_log(
            replace(SCHEMAS[features], candidate_set=solver.candidates),
            made,
            expert.override_names if expert else ("",),
        ),
        unproven,
        error,
    )
