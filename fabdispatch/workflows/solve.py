"""Whole jobs on job shops: solving instances, and comparing policies on a suite."""

import re
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from tabulate import tabulate

from fabdispatch._util import file_kinds
from fabdispatch._util.files import PathLike, prepare_output
from fabdispatch._util.parallel import Workers
from fabdispatch.agents.registry import PolicySource, PolicySources, files_of, label_of, labelled
from fabdispatch.agents.solvers import Solver
from fabdispatch.datasets.jobshop.generators import generate, parse_size
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.schedule import Schedule
from fabdispatch.datasets.jobshop.schedule_files import write_schedules
from fabdispatch.datasets.jobshop.sources import gather, listed, load_instance, readings_of
from fabdispatch.datasets.tables.roles import Columns
from fabdispatch.errors import InputError
from fabdispatch.evaluation.jobshop.comparison import JobShopComparison, compare_solvers, solve_all
from fabdispatch.evaluation.outputs import saving, write_runs
from fabdispatch.evaluation.seeds import TEST_SEEDS, evaluation_seeds


def _solvers(sources: Iterable[PolicySource], **options: Any) -> list[Solver]:
    solvers = Solver.several(sources, **options)
    if options.get("candidates") and all(solver.searches for solver in solvers):
        raise InputError("`candidates=` is not for tabu or cpsat, which search whole schedules")
    return solvers


def _cautions(label: str, solver: Solver, instances: Sequence[Instance]) -> list[str]:
    return [f"{label}: {caution}" for caution in solver.cautions(instances)]


def solve(
    instance: Instance | PathLike,
    policy: PolicySource = "tabu",
    *,
    candidates: str | None = None,
    samples: int = 1,
    independent: bool = False,
    seconds: float | None = None,
    moves: int | None = None,
    seed: int = 0,
    columns: Columns = (),
    sheet: str | None = None,
) -> Schedule:
    """Schedule one instance. An option that the policy would not use is refused.

    Args:
        instance: A built-in name, a file or an `Instance`.
        policy: A rule's name, "tabu", "cpsat", "pretrained", a model file,
            "package.module:function", or a function that scores a decision's rows.
        candidates: The candidate set: "active", "non-delay" or "all". By default, the one that the
            policy was made for, or else "non-delay".
        samples: How many schedules to take the best of. The first is greedy.
        independent: Draw every sample afresh, rather than build on the best so far.
        seconds: The limit of "cpsat" for each sample; by default 10.
        moves: The budget of "tabu" for each sample; by default about three seconds' worth.
        seed: Seed of all random draws.
        columns: Corrections to a planner's table's reading, such as `{"job": "Part"}`.
        sheet: The sheet of a workbook. By default, the only one that could be meant.

    Returns:
        The best schedule. Any caution about the policy is given as a warning.
    """
    budget = {"samples": samples, "independent": independent, "seconds": seconds, "moves": moves}
    [solver] = _solvers([policy], candidates=candidates, seed=seed, **budget)
    loaded = load_instance(instance, columns=columns, sheet=sheet)
    for caution in solver.cautions([loaded]):
        warnings.warn(f"{label_of(policy)}: {caution}", stacklevel=2)
    return solver(loaded)


def _time(value: float | None, unit: str = "") -> str | None:
    return None if value is None else f"{round(value, 6):.15g} {unit}".rstrip()


class Schedules(list[Schedule]):
    """A list of schedules, with the `cautions` about the policy that made them."""

    def __init__(self, schedules: Iterable[Schedule], cautions: Iterable[str] = ()) -> None:
        super().__init__(schedules)
        self.cautions = list(cautions)

    def to_json(self) -> list[dict[str, Any]]:
        return [schedule.to_json() | {"cautions": self.cautions} for schedule in self]

    def __str__(self) -> str:
        rows = [
            (
                s.instance.name,
                _time(s.makespan, s.instance.unit),
                _time(s.instance.best_known),
                s.gap,
                _time(s.bound),
                "yes" if s.optimal else None,
                s.candidates,
            )
            for s in self
        ]
        header = "instance", "makespan", "best known", "gap, %", "bound", "proven", "candidates"
        align = "left", "right", "right", "right", "right"
        table = tabulate(
            rows,
            header,
            floatfmt=".1f",
            missingval="-",
            disable_numparse=[0, 1, 2, 4],
            colalign=align if rows else None,
        )
        readings = readings_of(schedule.instance for schedule in self)
        return "\n\n".join([*readings, "\n".join([table, *self.cautions])])


def solve_many(
    instances: Iterable[Instance | PathLike],
    policy: PolicySource = "tabu",
    *,
    out: PathLike | None = None,
    gantt: PathLike | None = None,
    columns: Columns = (),
    sheet: str | None = None,
    workers: Workers = None,
    progress: bool = False,
    **options: Any,
) -> Schedules:
    """Schedule several instances, and validate each schedule.

    Args:
        instances: Built-in names, files, suites or instances.
        policy: As in `solve`.
        out: A CSV file to write, with a row for each operation.
        gantt: An image file to draw the schedules in.
        columns: As in `solve`.
        sheet: As in `solve`.
        workers: A number of processes or a Dask client; by default, all cores.
        progress: Show a progress bar.
        **options: `candidates`, `samples`, `independent`, `seconds`, `moves` and `seed`, as in
            `solve`.

    Returns:
        The schedules, in the order given.
    """
    sources = listed(instances)
    [solver] = _solvers([policy], **options)
    loaded = gather(sources, columns, sheet)
    inputs = *sources, *files_of(policy)
    if out is not None:
        prepare_output(out, gantt, *inputs, kind=file_kinds.SCHEDULE)
    if gantt is not None:
        from fabdispatch.envs.jobshop.gantt import check_gantt, write_gantt

        check_gantt(len(loaded), gantt)
        prepare_output(gantt, *inputs, kind=file_kinds.CHART)
    cautions = _cautions(label_of(policy), solver, loaded)
    results = solve_all([(solver, instance) for instance in loaded], workers, progress)
    schedules = Schedules((result.schedule for result in results), cautions)
    with saving(schedules):
        if out is not None:
            write_schedules(schedules, out)
        if gantt is not None:
            write_gantt(schedules, gantt)
    return schedules


def _suite(
    jobshop: Any,
    generator: str | None,
    replications: int | None,
    seed: int | None,
    columns: Columns,
    sheet: str | None,
) -> list[Instance]:
    is_size = isinstance(jobshop, str) and re.fullmatch(r"\d+[xX]\d+", jobshop)
    if is_size and not Path(jobshop).exists():
        seeds = evaluation_seeds(seed, len(TEST_SEEDS) if replications is None else replications)
        drawn = [generate(generator or "taillard", *parse_size(jobshop), s) for s in seeds]
        return gather(drawn, columns, sheet)
    if (generator, replications) != (None, None):
        raise InputError(
            "`generator=` and `replications=` go with a size such as 15x15, not a suite"
        )
    if not (instances := gather(jobshop, columns, sheet)):
        raise InputError("give at least one instance")
    return instances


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
    columns: Columns = (),
    sheet: str | None = None,
    report: PathLike | None = None,
    out: PathLike | None = None,
    workers: Workers = None,
    progress: bool = False,
) -> JobShopComparison:
    """Compare policies on the same job shops. Each option must apply to at least one policy.

    Args:
        jobshop: "taillard", a folder, a file, a list of instances or their names, or a size such
            as "15x15" for random instances.
        policies: One policy as in `solve`, a list, or a mapping from labels. The others are
            compared with the first.
        generator: With a size: "taillard" (the default), "uniform" or "dmu".
        replications: With a size: how many instances; by default 20.
        candidates: The candidate set of every policy, in place of its own.
        samples: As in `solve`.
        independent: As in `solve`.
        seconds: As in `solve`.
        moves: As in `solve`.
        seed: Seed of the policies' draws, and of the first random instance. By default, random
            instances use the test seeds.
        columns: As in `solve`.
        sheet: As in `solve`.
        report: An HTML file to write.
        out: A CSV file to write, with a row for each policy and instance.
        workers: A number of processes or a Dask client; by default, all cores.
        progress: Show a progress bar.

    Returns:
        Every run, and a summary for each policy.
    """
    named = labelled(policies)
    given = {
        "samples": None if samples == 1 else samples,
        "independent": independent or None,
        "seconds": seconds,
        "moves": moves,
        "seed": seed,
    }
    settings = {name: value for name, value in given.items() if value is not None}
    built = _solvers(named.values(), candidates=candidates, **settings)
    solvers = dict(zip(named, built, strict=True))
    sources = listed(jobshop)
    instances = _suite(
        jobshop if isinstance(jobshop, str) else sources,
        generator,
        replications,
        seed,
        columns,
        sheet,
    )
    inputs = *sources, *files_of(*named.values())
    if report is not None:
        prepare_output(report, out, *inputs, kind=file_kinds.PAGE)
    if out is not None:
        prepare_output(out, *inputs, kind=file_kinds.RUNS)
    cautions = [x for name, solver in solvers.items() for x in _cautions(name, solver, instances)]
    runs = compare_solvers(instances, solvers, workers, progress)
    suite = str(jobshop) if isinstance(jobshop, str | Path) else "instances"
    comparison = JobShopComparison(suite, runs, settings, cautions, readings_of(instances))
    with saving(comparison):
        if out is not None:
            write_runs(runs, out)
        if report is not None:
            comparison.write_report(report)
    return comparison
