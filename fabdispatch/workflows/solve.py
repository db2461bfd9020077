"""Whole jobs on job shops: solving instances, and comparing policies on a suite."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tabulate import tabulate

from fabdispatch._util.files import PathLike, prepare_output
from fabdispatch._util.parallel import Workers
from fabdispatch.agents.registry import PolicySource, PolicySources, labelled
from fabdispatch.agents.solvers import Solver
from fabdispatch.datasets.jobshop.generators import generate, parse_size
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.schedule import Schedule
from fabdispatch.datasets.jobshop.schedule_files import write_schedules
from fabdispatch.datasets.jobshop.sources import gather, listed, load_instance
from fabdispatch.errors import InputError
from fabdispatch.evaluation.jobshop.comparison import JobShopComparison, compare_solvers, solve_all
from fabdispatch.evaluation.seeds import TEST_SEEDS, evaluation_seeds


def solve(instance: Instance | PathLike, policy: PolicySource = "tabu", **options: Any) -> Schedule:
    """Schedule one instance.

    Options: `candidates`, `samples`, `independent`, `seconds`, `moves` and `seed`.
    """
    return Solver.of(policy, **options)(load_instance(instance))


class Schedules(list[Schedule]):
    def to_json(self) -> list[dict[str, Any]]:
        return [schedule.to_json() for schedule in self]

    def __str__(self) -> str:
        rows = [
            (
                s.instance.name,
                s.makespan,
                s.instance.best_known,
                s.gap,
                s.bound,
                "yes" if s.optimal else None,
                s.candidates,
            )
            for s in self
        ]
        header = "instance", "makespan", "best known", "gap, %", "bound", "proven", "candidates"
        return tabulate(rows, header, floatfmt=".1f", missingval="-", disable_numparse=[0])


def solve_many(
    instances: Iterable[Instance | PathLike],
    policy: PolicySource = "tabu",
    *,
    out: PathLike | None = None,
    gantt: PathLike | None = None,
    workers: Workers = None,
    progress: bool = False,
    **options: Any,
) -> Schedules:
    """As `solve`, for every instance in these names, files and suites; each is validated."""
    sources = listed(instances)
    loaded = gather(sources)
    solver = Solver.of(policy, **options)
    for path, other in ((out, gantt), (gantt, out)):
        if path is not None:
            prepare_output(path, policy, other, *sources)
    if gantt is not None:
        from fabdispatch.envs.jobshop.gantt import check_gantt, write_gantt

        check_gantt(len(loaded), gantt)
    results = solve_all([(solver, instance) for instance in loaded], workers, progress)
    schedules = Schedules(schedule for schedule, _ in results)
    if out is not None:
        write_schedules(schedules, out)
    if gantt is not None:
        write_gantt(schedules, gantt)
    return schedules


def evaluate_jobshop(
    jobshop: PathLike | Iterable[Instance | PathLike] = "taillard",
    policies: PolicySources = "mwr",
    *,
    generator: str | None = None,
    replications: int | None = None,
    candidates: str | None = None,
    samples: int = 1,
    independent: bool = False,
    seconds: float | None = None,
    moves: int | None = None,
    seed: int | None = None,
    report: PathLike | None = None,
    workers: Workers = None,
    progress: bool = False,
) -> JobShopComparison:
    """Compare policies on `taillard`, a folder, a file or a list of instances or their names.

    A size such as "15x15" stands for `replications` random instances, by default on the test seeds.
    """
    named = labelled(policies)
    options = candidates, samples, seconds, moves, seed or 0, independent
    solvers = {name: Solver.of(source, *options) for name, source in named.items()}
    if (
        isinstance(jobshop, str)
        and re.fullmatch(r"\d+[xX]\d+", jobshop)
        and not Path(jobshop).exists()
    ):
        seeds = evaluation_seeds(seed, len(TEST_SEEDS) if replications is None else replications)
        instances = [generate(generator or "taillard", *parse_size(jobshop), s) for s in seeds]
    elif (generator, replications) != (None, None):
        raise InputError("generator and replications go with a size such as 15x15, not a suite")
    else:
        instances = gather(jobshop)
    if not instances:
        raise InputError("give at least one instance")
    if report is not None:
        prepare_output(report, jobshop, *named.values())
    suite = str(jobshop) if isinstance(jobshop, str | Path) else "instances"
    given = {
        "samples": samples if samples > 1 else None,
        "independent": independent or None,
        "seconds": seconds,
        "moves": moves,
        "seed": seed,
    }
    settings = {name: value for name, value in given.items() if value is not None}
    comparison = compare_solvers(suite, instances, solvers, settings, workers, progress)
    if report is not None:
        comparison.write_report(report)
    return comparison
