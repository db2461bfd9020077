"""`finetune` and `finetune_jobshop`: from their arguments to a problem, a start and a method."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fabdispatch._util.files import PathLike, prepare_model_output
from fabdispatch._util.parallel import Workers, worker_count
from fabdispatch.agents.finetuning.budget import Budget
from fabdispatch.agents.finetuning.evolution import Evolution
from fabdispatch.agents.finetuning.fab import FabProblem
from fabdispatch.agents.finetuning.gradient import Gradient
from fabdispatch.agents.finetuning.jobshop import JobShopProblem
from fabdispatch.agents.finetuning.ppo import FabPPO, JobShopPPO
from fabdispatch.agents.finetuning.problem import Problem
from fabdispatch.agents.finetuning.result import Finetuning
from fabdispatch.agents.finetuning.run import Course
from fabdispatch.agents.imitation.training import train
from fabdispatch.agents.jobshop_recording import record_jobshop
from fabdispatch.agents.model.model import Model
from fabdispatch.agents.model.networks import NETWORKS
from fabdispatch.agents.recording import record
from fabdispatch.agents.registry import PolicySource, label_of, load_policy
from fabdispatch.agents.solvers import Solver
from fabdispatch.datasets.fab_files import FabSource, load_fab
from fabdispatch.datasets.jobshop.generators import generate, parse_size
from fabdispatch.envs.fab.episode import Episode
from fabdispatch.envs.fab.sim.layout import Layout
from fabdispatch.envs.jobshop.shops import SCHEMAS, features_for
from fabdispatch.errors import InputError, require_within, unknown
from fabdispatch.evaluation.seeds import MAX_SEED

MAX_OPERATIONS = 4000  # Of a training instance. An update holds the decisions of 64 episodes.
_FAB_METHODS = {"evolution": Evolution, "ppo": FabPPO}
_JOBSHOP_METHODS = {"gradient": Gradient, "ppo": JobShopPPO}


def finetune(
    start: PolicySource,
    out: PathLike | None = None,
    fab: FabSource = "default",
    method: str = "evolution",
    *,
    minutes: float | None = None,
    episodes: int | None = None,
    days: float = 30,
    warmup: float | None = None,
    control: Iterable[str] | None = None,
    rival: PolicySource = "atcs",
    trade_off: bool = False,
    model: str | None = None,
    replications: int | None = None,
    shards: int = 4,
    tensorboard: PathLike | None = None,
    seed: int = 0,
    workers: Workers = None,
    progress: bool = False,
) -> Finetuning:
    """Lower a model's cost on a fab. Any other policy is first imitated by a `model` network.

    The result must serve no worse than the start, and if it can, no worse than `rival`.
    With `trade_off`, the cheapest model is kept however it serves.
    """
    budget = Budget(episodes, minutes)
    episode = Episode.of(Layout(load_fab(fab)), days, warmup, control=control)
    layout = episode.layout
    if replications is None:  # A large fab is slow, and one run of it says more.
        replications = budget.replications(4, min(max(1280 // len(layout.tools), 4), 32), 4)
    opponent = load_policy(rival, layout.fab)
    problem = FabProblem(
        replications, shards, seed, workers, episode, opponent, label_of(rival), trade_off
    )
    path = _check(problem, method, _FAB_METHODS, model, out, start, fab, rival)
    policy = load_policy(start, layout.fab)
    where: dict[str, Any] = {"warmup": warmup, "control": episode.control, "features": "full"}
    recorder = partial(record, fab=layout.fab, policy=policy, decisions=100_000, **where)
    first = _as_model(policy, model, "context", recorder, None, problem, progress)
    first.bind(layout.schemas["full"])
    budget.start_clock()
    course = Course(problem, first, method, _FAB_METHODS[method](problem, first), budget, path)
    return course.follow(_imitated(start, policy), tensorboard, progress)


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
    """As `finetune`, for the makespan of random job shops of each size and generator."""
    budget = Budget(episodes, minutes)
    sizes, generators = ([x] if isinstance(x, str) else list(x) for x in (jobshop, generator))
    kinds = [(name, *parse_size(size)) for size in sizes for name in generators]
    if not kinds:
        raise InputError("give at least one size and one generator")
    for name, jobs, machines in kinds:
        if jobs * machines > MAX_OPERATIONS:
            raise InputError(
                f"{jobs}x{machines} is beyond the limit of {MAX_OPERATIONS:,} operations for "
                "training; a model trained on smaller shops schedules any size"
            )
        generate(name, jobs, machines, 0)  # So that a bad name fails now.
    if replications is None:
        replications = budget.replications(max(32, len(kinds)), 1024, 256)
    problem = JobShopProblem(replications, shards, seed, workers, kinds)
    path = _check(problem, method, _JOBSHOP_METHODS, model, out, start)
    solver = Solver.of(start)
    where = {"generator": generators[0], "candidates": "active", "features": "lookahead"}
    recorder = partial(record_jobshop, jobshop=sizes[0], policy=start, decisions=20_000, **where)  # type: ignore[arg-type]
    first = _as_model(solver.policy, model, "pooled", recorder, 2, problem, progress)
    first.bind(SCHEMAS[features_for(first)])
    if not first.candidates:  # Learned from a user's table; `solve` gives it these too.
        first.candidates = solver.candidates
    budget.start_clock()
    course = Course(problem, first, method, _JOBSHOP_METHODS[method](problem, first), budget, path)
    return course.follow(_imitated(start, solver.policy), tensorboard, progress)


def _imitated(start: PolicySource, policy: Any) -> str | None:
    return None if isinstance(policy, Model) else label_of(start)


def _check(
    problem: Problem,
    method: str,
    methods: Iterable[str],
    model: str | None,
    out: PathLike | None,
    *inputs: object,
) -> Path | None:
    if method not in methods:
        raise InputError(unknown(f"method for a lower {problem.objective}", method, methods))
    if model not in (None, *NETWORKS):
        raise InputError(unknown("model", model, NETWORKS))
    require_within("replications", problem.replications, 2, 100_000)
    require_within("shards", problem.shards, 1, 1024)
    require_within("seed", problem.seed, 0, MAX_SEED)
    worker_count(problem.workers)
    return None if out is None else prepare_model_output(out, *inputs)


def _as_model(
    policy: Any,
    network: str | None,
    usual: str,
    recorder: Callable[..., object],
    epochs: int | None,
    problem: Problem,
    progress: bool,
) -> Model:
    if isinstance(policy, Model):
        if network not in (None, policy.name):
            raise InputError(f"the start is a {policy.name} model, and cannot become {network}")
        return policy.copy()
    with TemporaryDirectory() as folder:
        log = Path(folder) / "log.parquet"
        recorder(log, seed=problem.seed, workers=problem.workers, progress=progress)
        return train(
            log, None, network or usual, epochs=epochs, seed=problem.seed, progress=progress
        ).model
