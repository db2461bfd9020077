"""`finetune` and `finetune_jobshop`: from their arguments to a problem, a start and a method."""

import math
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from fabdispatch._util.files import PathLike, prepare_model_output
from fabdispatch._util.parallel import Workers, worker_count
from fabdispatch._util.progress import progress_bar
from fabdispatch.agents.demonstrations import Demonstrations
from fabdispatch.agents.experts.expert import Expert
from fabdispatch.agents.finetuning.budget import DEFAULT_MINUTES, Budget
from fabdispatch.agents.finetuning.evolution import Evolution
from fabdispatch.agents.finetuning.fab import FabProblem
from fabdispatch.agents.finetuning.jobshop import Family, JobShopProblem
from fabdispatch.agents.finetuning.problem import Method
from fabdispatch.agents.finetuning.result import Finetuning
from fabdispatch.agents.finetuning.trainer import Trainer
from fabdispatch.agents.model.model import Model
from fabdispatch.agents.model.weights import KINDS
from fabdispatch.agents.registry import PolicySource, files_of, label_of, load_policy
from fabdispatch.agents.solvers import Solver
from fabdispatch.datasets.fab_files import FabSource, load_fab
from fabdispatch.datasets.jobshop.generators import generate, parse_size
from fabdispatch.datasets.logs.log import join_logs
from fabdispatch.decision import candidate_set_of
from fabdispatch.envs.fab.episode import Episode
from fabdispatch.envs.fab.live import FabEpisodes
from fabdispatch.envs.fab.sim.layout import Layout
from fabdispatch.envs.jobshop.live import RandomShops
from fabdispatch.errors import InputError, require_extra, unknown
from fabdispatch.evaluation.fab.duration import expected_seconds, lot_steps_a_day, spell_duration
from fabdispatch.evaluation.fab.lengths import default_lengths

MAX_OPERATIONS = 4000  # Of a training instance. An update holds the decisions of 64 episodes.
_IMITATED_DAYS = 365  # The longest that an episode may run, while a start is imitated.
_LOT_STEPS_TO_VALIDATE = 5e6  # What the default budget has time for, in each check of a model.
_LEAST_VALIDATIONS = 5  # The start, the rival and one round; and then two models for the report.


class _Imitation(NamedTuple):
    """How a start that is not a model becomes one."""

    network: str
    decisions: int
    epochs: int | None


_FAB_IMITATION = _Imitation("context", 100_000, None)
_JOBSHOP_IMITATION = _Imitation("pooled", 20_000, 2)


def finetune(
    start: PolicySource,
    out: PathLike | None = None,
    fab: FabSource = "default",
    method: str = "evolution",
    *,
    minutes: float | None = None,
    episodes: int | None = None,
    days: float | None = None,
    warmup: float | None = None,
    settle: float | None = None,
    control: Iterable[str] | None = None,
    rival: PolicySource | None = None,
    trade_off: bool = False,
    model: str | None = None,
    replications: int | None = None,
    shards: int = 4,
    tensorboard: PathLike | None = None,
    seed: int = 0,
    workers: Workers = None,
    progress: bool = False,
) -> Finetuning:
    """Lower a model's cost in a fab, by reinforcement learning.

    The result serves no worse than the start and, if it can, no worse than a rival.

    Args:
        start: A model, or any other policy, which is imitated first, outside the budget.
        out: The model file to write. A killed run resumes from the checkpoint beside it.
        fab: A built-in fab's name, a TOML file, an SMT2020 folder or a `Fab`.
        method: "evolution" or "ppo".
        minutes: The budget by the clock, validation included. By default 15, or up to 120 in a
            fab so large that validating takes minutes.
        episodes: A budget of training episodes instead, which gives the same model every time.
        days: The days of an episode that count; by default, as in `evaluate`.
        warmup: Days under the fab's own ranking before each episode; by default, the fab's.
        settle: Days that a model runs before those that count; by default, as in `evaluate`.
        control: The tool groups at which the model chooses; by default, all.
        rival: A policy whose service the result should match too; by default, "atcs".
        trade_off: Keep the cheapest model however it serves. There is then no rival.
        model: The kind of network that imitates a start that is no model; by default, "context".
        replications: How many seeds to validate on, and how many others to report on; by default,
            as many as the budget and the fab's size allow.
        shards: How many parts each update has, and so the most cores that it can use.
        tensorboard: A folder for learning curves.
        seed: The seed from which all others follow.
        workers: How many processes to use, or a cluster. They do not change the result.
        progress: Whether to show progress bars.

    Returns:
        The model, and its cost beside the start's on seeds that played no part in training.
    """
    if trade_off and rival is not None:
        raise InputError("`trade_off=True` matches nobody's service, so it takes no `rival=`")
    rival = "atcs" if rival is None else rival
    layout = Layout(load_fab(fab))
    lengths = default_lengths(layout, warmup=warmup, settle=settle, days=days)
    episode = Episode.of(layout, lengths.days, lengths.warmup, False, control, lengths.settle)
    if episodes is None and minutes is None:
        minutes = _default_minutes(episode, replications or lengths.replications)
    budget = Budget(episodes, minutes)
    if replications is None:  # With fewer than `evaluate` takes, harm could seldom be ruled out.
        replications = budget.replications(lengths.replications, 2 * lengths.replications, 2)
        replications = lengths.replications if lengths.settle else replications
    opponent = load_policy(rival, layout.fab)
    problem = FabProblem(
        replications, shards, seed, workers, episode, opponent, label_of(rival), trade_off
    )
    path = _check(method, ("evolution", "ppo"), tensorboard, out, fab, *files_of(start, rival))
    policy = load_policy(start, layout.fab)
    if isinstance(policy, Model) and policy.learned_elsewhere(layout.fab.name):
        policy = policy.copy()
        policy.transferred = True
    fabs = FabEpisodes(replace(episode, days=float(_IMITATED_DAYS), settle=0.0))
    teaching = Demonstrations(fabs, Expert.of(policy), fabs.features_for(policy), seed)
    first = _as_model(start, policy, model, teaching, _FAB_IMITATION, workers, progress)
    if progress and budget.minutes:
        _announce(problem, first, budget.minutes)
    budget.start_clock()
    trainer = Trainer(problem, first, method, _fab_method(method, problem, first), budget, path)
    return trainer.run(
        None if isinstance(policy, Model) else label_of(start), tensorboard, progress
    )


def _default_minutes(episode: Episode, replications: int) -> float:
    """By arithmetic, not by the clock, so that a killed run has the same budget when it resumes."""
    lot_steps = lot_steps_a_day(episode) * episode.end * replications
    return min(DEFAULT_MINUTES * max(math.ceil(lot_steps / _LOT_STEPS_TO_VALIDATE), 1), 120.0)


def _announce(problem: FabProblem, start: Model, minutes: float) -> None:
    runs = _LEAST_VALIDATIONS * math.ceil(problem.replications / worker_count(problem.workers))
    checks = runs * expected_seconds(problem.episode, [start])
    wait = spell_duration(max(60 * minutes, checks))
    over = " Checking the result alone takes longer than the budget." * (checks > 60 * minutes)
    print(f"Fine-tuning will take {wait}.{over}", file=sys.stderr)


def finetune_jobshop(
    start: PolicySource,
    out: PathLike | None = None,
    jobshop: str | Iterable[str] = "15x15",
    method: str = "gradient",
    *,
    minutes: float | None = None,
    episodes: int | None = None,
    generator: str | Iterable[str] = "taillard",
    model: str | None = None,
    replications: int | None = None,
    shards: int = 4,
    tensorboard: PathLike | None = None,
    seed: int = 0,
    workers: Workers = None,
    progress: bool = False,
) -> Finetuning:
    """Lower a model's makespan on random job shops, by reinforcement learning.

    Args:
        start: A model, or any other policy, which is imitated first, outside the budget.
        out: The model file to write. A killed run resumes from the checkpoint beside it.
        jobshop: One or more sizes, as jobs by machines, of up to 4,000 operations.
        method: "gradient" or "ppo".
        minutes: The budget by the clock, validation included; by default, 15.
        episodes: A budget of training episodes instead, which gives the same model every time.
        generator: One or more of "taillard", "uniform" and "dmu". Each is paired with each size.
        model: The kind of network that imitates a start that is no model; by default, "pooled".
        replications: How many instances to validate on, and how many others to report on; by
            default, as many as the budget allows.
        shards: How many parts each update has, and so the most cores that it can use.
        tensorboard: A folder for learning curves.
        seed: The seed from which all others follow.
        workers: How many processes to use, or a cluster. They do not change the result.
        progress: Whether to show progress bars.

    Returns:
        The model, and its makespan beside the start's on instances that played no part in training.
    """
    budget = Budget(episodes, minutes)
    families = _families(jobshop, generator)
    if replications is None:
        replications = budget.replications(max(32, len(families)), 1024, 256)
    problem = JobShopProblem(replications, shards, seed, workers, families)
    path = _check(method, ("gradient", "ppo"), tensorboard, out, *files_of(start))
    solver = Solver.of(start, seed=seed)
    policy = solver.policy
    # A rule's non-delay candidates would keep the best schedules out of a learner's reach.
    shops = RandomShops(*families[0], candidate_set_of(policy) or "active")
    teacher = solver if solver.searches else Expert.of(policy)
    teaching = Demonstrations(shops, teacher, "lookahead", seed)
    first = _as_model(start, policy, model, teaching, _JOBSHOP_IMITATION, workers, progress)
    if not first.candidates:  # Learned from a user's table; `solve` gives it these too.
        first.candidates = solver.candidates
    budget.start_clock()
    trainer = Trainer(problem, first, method, _jobshop_method(method, problem, first), budget, path)
    return trainer.run(
        None if isinstance(policy, Model) else label_of(start), tensorboard, progress
    )


def _families(sizes: str | Iterable[str], generators: str | Iterable[str]) -> list[Family]:
    sizes, generators = ([x] if isinstance(x, str) else list(x) for x in (sizes, generators))
    families = [Family(name, *parse_size(size)) for size in sizes for name in generators]
    if not families:
        raise InputError("give at least one size and one generator")
    for family in families:
        if family.jobs * family.machines > MAX_OPERATIONS:
            raise InputError(
                f"{family.jobs}x{family.machines} is beyond the limit of {MAX_OPERATIONS:,} "
                "operations for training; a model trained on smaller shops schedules any size"
            )
        generate(*family, 0)  # So that a bad name fails now.
    return families


def _check(
    method: str,
    methods: Sequence[str],
    tensorboard: PathLike | None,
    out: PathLike | None,
    *inputs: object,
) -> Path | None:
    if method not in methods:
        raise InputError(unknown("method for this kind of environment", method, methods))
    if tensorboard is not None:
        require_extra("tensorboard", "tensorboard", "writing for TensorBoard")
    return None if out is None else prepare_model_output(out, *inputs)


def _as_model(
    start: PolicySource,
    policy: object,
    network: str | None,
    teaching: Demonstrations,
    usual: _Imitation,
    workers: Workers,
    progress: bool,
) -> Model:
    """A copy of the policy if it is a model, and else a `network` that imitates it."""
    environment = teaching.environment
    if isinstance(policy, Model):
        if network not in (None, policy.name):
            raise InputError(f"the start is a {policy.name} model, and cannot become {network}")
        policy.bind(environment.schemas[environment.features_for(policy)])
        return policy.copy()

    from fabdispatch.agents.imitation.training import train

    if network not in (None, *KINDS):
        raise InputError(unknown("model", network, KINDS))
    logs = progress_bar(teaching.logs(usual.decisions, workers), "record", progress=progress)
    source = environment.describe() | {"policy": label_of(start), "seed": teaching.seed}
    log = replace(join_logs(list(logs)), source=source)
    network = network or usual.network
    return train(
        log, None, network, epochs=usual.epochs, seed=teaching.seed, progress=progress
    ).model


# The methods that need torch or Stable-Baselines3 are imported only if they are asked for.


def _fab_method(name: str, problem: FabProblem, start: Model) -> Method:
    if name == "evolution":
        return Evolution(problem, start)
    from fabdispatch.agents.finetuning.ppo import FabPPO

    return FabPPO(problem, start)


def _jobshop_method(name: str, problem: JobShopProblem, start: Model) -> Method:
    if name == "gradient":
        from fabdispatch.agents.finetuning.gradient import Gradient

        return Gradient(problem, start)
    from fabdispatch.agents.finetuning.ppo import JobShopPPO

    return JobShopPPO(problem, start)
