"""DAgger (Ross, Gordon and Bagnell, 2011): the learner drives, and the teacher advises.

A learner's mistakes lead to queues that the teacher never meets, and so never logs.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import chain, zip_longest

from fabdispatch._util.files import PathLike, prepare_model_output
from fabdispatch._util.parallel import Workers
from fabdispatch.agents.demonstrations import Demonstrations
from fabdispatch.agents.imitation.training import Training, train
from fabdispatch.agents.model.weights import KINDS
from fabdispatch.agents.registry import PolicySource, files_of, label_of
from fabdispatch.agents.solvers import Solver
from fabdispatch.datasets.fab_files import FabSource
from fabdispatch.datasets.logs.log import Log, join_logs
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
    features: str | None = None,
    epochs: int | None = None,
    warmup: float | None = None,
    control: Iterable[str] | None = None,
    seed: int = 0,
    device: str = "cpu",
    workers: Workers = None,
    progress: bool = False,
) -> Training:
    """Imitate a teacher in a fab, asking it also about the queues that the learner leads to.

    Args:
        out: The model file. Each round's model is saved as soon as it is made.
        fab: A built-in fab's name, a TOML file, an SMT2020 folder or a `Fab`.
        policy: The teacher: anything that `load_policy` takes.
        decisions: How many to ask about, over all rounds.
        rounds: The teacher drives the first, and the learner the rest. After each, a new model is
            trained on all so far.
        model: The kind of network, as in `train`.
        features: The columns that the learner reads; by default, the teacher's.
        epochs: Passes over the decisions in each round; by default, as in `train`.
        warmup: Days under the fab's own ranking before each episode; by default, the fab's.
        control: The tool groups at which the policies choose; by default, all.
        seed: The seed of the episodes and of training.
        device: Where torch trains, such as "cpu" or "cuda".
        workers: How many processes run episodes, or a cluster.
        progress: Whether to show progress bars.

    Returns:
        The last round's model and its held-out accuracy.
    """
    teaching = Demonstrations.in_fab(
        fab, policy, days=_DAYS, warmup=warmup, control=control, features=features, seed=seed
    )
    _check(out, model, fab, *files_of(policy))
    fit = partial(train, out=out, model=model, epochs=epochs, device=device, progress=progress)
    return _aggregate(teaching, label_of(policy), fit, decisions, rounds, workers)


def dagger_jobshop(
    out: PathLike | None = None,
    jobshop: str = "10x10",
    policy: PolicySource = "cpsat",
    decisions: int = 100_000,
    rounds: int = 3,
    *,
    model: str = "context",
    features: str | None = None,
    epochs: int | None = None,
    generator: str = "taillard",
    candidates: str | None = None,
    seconds: float | None = None,
    moves: int | None = None,
    seed: int = 0,
    device: str = "cpu",
    workers: Workers = None,
    progress: bool = False,
) -> Training:
    """As `dagger`, on random job shops.

    Args:
        out: The model file. Each round's model is saved as soon as it is made.
        jobshop: The instances' size, as jobs by machines.
        policy: The teacher. "cpsat" and "tabu" solve each instance once, and then advise the
            candidate that their schedule starts first.
        decisions: How many to ask about, over all rounds.
        rounds: The teacher drives the first, and the learner the rest.
        model: The kind of network, as in `train`.
        features: The columns that the learner reads: "basic" or "lookahead". By default, the
            teacher's.
        epochs: Passes over the decisions in each round; by default, as in `train`.
        generator: The kind of instance: "taillard", "uniform" or "dmu".
        candidates: The candidate set: "active", "non-delay" or "all". By default, as in `solve`.
        seconds: CP-SAT's limit for each instance.
        moves: The tabu search's budget for each instance.
        seed: The seed of the instances and of training.
        device: Where torch trains, such as "cpu" or "cuda".
        workers: How many processes run episodes, or a cluster.
        progress: Whether to show progress bars.

    Returns:
        The last round's model and its held-out accuracy.
    """
    solver = Solver.of(policy, candidates=candidates, seconds=seconds, moves=moves, seed=seed)
    teaching = Demonstrations.in_jobshops(jobshop, generator, solver, features, seed)
    _check(out, model, *files_of(policy))
    fit = partial(train, out=out, model=model, epochs=epochs, device=device, progress=progress)
    return _aggregate(teaching, label_of(policy), fit, decisions, rounds, workers)


def _check(out: PathLike | None, model: str, *inputs: object) -> None:
    if model not in KINDS:
        raise InputError(unknown("model", model, KINDS))
    if out is not None:
        prepare_model_output(out, *inputs)


def _aggregate(
    teaching: Demonstrations,
    policy: str,
    fit: Callable[..., Training],
    decisions: int,
    rounds: int,
    workers: Workers,
) -> Training:
    require_within("rounds", rounds, 1, 100)
    require_within("decisions", decisions, 100 * rounds, 10**7)
    source = teaching.environment.describe() | {"policy": policy, "rounds": rounds}
    source |= {"cautions": cautions} if (cautions := teaching.cautions()) else {}
    by_round: list[list[Log]] = []
    learner = None
    for number in range(rounds):
        logs = teaching.logs((decisions + number) // rounds, workers, learner)
        by_round.append([episode for log in logs for episode in map(log.take, log.episodes())])
        # The end of a log is held out, so rounds take turns: each then gives its last episodes.
        mixed = [log for log in chain(*zip_longest(*by_round)) if log is not None]
        training = fit(replace(join_logs(mixed), source=source), seed=teaching.seed)
        learner = training.model
    return training
