"""Compare solvers on job-shop instances. Every schedule is checked by the independent validator."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from tabulate import tabulate

from fabdispatch._util.files import PathLike
from fabdispatch._util.parallel import Workers, in_order, is_cluster
from fabdispatch._util.progress import progress_bar
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.schedule import Schedule
from fabdispatch.datasets.jobshop.validator import validate
from fabdispatch.errors import InputError
from fabdispatch.evaluation.intervals import Table, estimate, spell
from fabdispatch.evaluation.partial_results import keeping

Solver = Callable[[Instance], Schedule]
_WORKER_START_SECONDS = 1.5


class Solved(NamedTuple):
    schedule: Schedule
    seconds: float  # Of CPU time.


def _solve(solver: Solver, instance: Instance) -> Solved:
    start = time.process_time()
    schedule = solver(instance)
    seconds = time.process_time() - start
    validate(schedule)
    if schedule.makespan < (instance.lower_bound or 0):
        raise InputError(
            f"{instance.name}: a valid schedule takes {schedule.makespan}, so its lower bound of "
            f"{instance.lower_bound} is wrong; correct bounds.csv"
        )
    return Solved(schedule, seconds)


def solve_all(
    tasks: Sequence[tuple[Solver, Instance]], workers: Workers, progress: bool
) -> list[Solved]:
    results = []
    with (
        progress_bar(total=len(tasks), desc="solve", unit="run", delay=1, progress=progress) as bar,
        keeping("schedules", progress) as keep,
    ):
        for result in _solved(tasks, workers):
            results.append(result)
            keep(result.schedule)
            bar.update()
    return results


def _solved(tasks: Sequence[Any], workers: Workers) -> Iterator[Solved]:
    """Work that is over about as soon as processes could start is done without them."""
    until, done = time.perf_counter() + _WORKER_START_SECONDS, 0
    while done < len(tasks) and time.perf_counter() < until and not is_cluster(workers):
        yield _solve(*tasks[done])
        done += 1
    if done < len(tasks):
        yield from in_order(_solve, tasks[done:], workers)


def _text(value: float | None, decimals: int = 1) -> str:
    return "-" if value is None else f"{value:.{decimals}f}"


def _mean_gap(runs: Sequence[dict[str, Any]]) -> float | None:
    gaps = [run["gap"] for run in runs if run["gap"] is not None]
    return float(np.mean(gaps)) if gaps else None


def _changes(runs: Sequence[dict[str, Any]], baseline: Sequence[dict[str, Any]]) -> list[float]:
    """Each makespan, in percent above the baseline's on the same instance."""
    pairs = zip(runs, baseline, strict=True)
    return [100 * (a["makespan"] / b["makespan"] - 1) for a, b in pairs if b["makespan"]]


@dataclass(frozen=True)
class JobShopComparison:
    """Policies compared on the same instances. `summary` holds one dict for each policy.

    Attributes:
        suite: What the instances are called.
        runs: One dict for each policy and instance.
        settings: The options that differ from their defaults.
        cautions: Reasons to doubt a policy's results.
        readings: How each planner's table was read.
    """

    suite: str
    runs: list[dict[str, Any]]
    settings: dict[str, Any]
    cautions: list[str]
    readings: Sequence[str] = ()

    @cached_property
    def _by_policy(self) -> dict[str, list[dict[str, Any]]]:
        policies = dict.fromkeys(run["policy"] for run in self.runs)
        return {name: [run for run in self.runs if run["policy"] == name] for name in policies}

    @cached_property
    def summary(self) -> dict[str, dict[str, Any]]:
        baseline = next(iter(self._by_policy.values()))
        return {
            name: {
                "gap": estimate([run["gap"] for run in runs]),
                "makespan": estimate([run["makespan"] for run in runs]),
                "versus": None if runs is baseline else estimate(_changes(runs, baseline)),
                "optimal": sum(run["optimal"] for run in runs),
                "seconds": sum(run["seconds"] for run in runs),
                "candidates": runs[0]["candidates"],
            }
            for name, runs in self._by_policy.items()
        }

    def to_json(self) -> dict[str, Any]:
        return {
            "suite": self.suite,
            "settings": self.settings,
            "readings": list(self.readings),
            "runs": self.runs,
            "summary": self.summary,
            "cautions": self.cautions,
        }

    def caption(self) -> str:
        runs = next(iter(self._by_policy.values()))
        known = sum(run["gap"] is not None for run in runs)
        facts = {"instances": len(runs), "with a best known makespan": known, **self.settings}
        lines = [
            f"{self.suite}: {'; '.join(f'{name}: {value}' for name, value in facts.items())}.",
            "The last column is the makespan against the first policy's, with its 95% interval.",
        ]
        if len({run["candidates"] for run in self.runs} - {None}) > 1:
            lines.append("Policies chose among different candidate sets; `candidates=` sets one.")
        return "\n".join(lines)

    def tables(self) -> list[Table]:
        overall = [["policy", "candidates", "gap, %", "makespan", "proven", "CPU s", "change, %"]]
        for name, own in self.summary.items():
            figures = (
                _text(own["gap"]["mean"], 2),
                _text(own["makespan"]["mean"], 1 if own["makespan"]["mean"] >= 100 else 2),
                str(own["optimal"]),
            )
            versus = spell(own["versus"], sign="+") if own["versus"] else ""
            overall.append(
                [name, own["candidates"] or "-", *figures, _text(own["seconds"], 2), versus]
            )
        by_size = [["gap by size, %", *self._by_policy]]
        for size in dict.fromkeys(run["size"] for run in self.runs if run["gap"] is not None):
            gaps = (
                _mean_gap([r for r in runs if r["size"] == size])
                for runs in self._by_policy.values()
            )
            by_size.append([size, *map(_text, gaps)])
        return [overall, by_size] if len(by_size) > 2 else [overall]

    def write_report(self, path: PathLike) -> None:
        from fabdispatch.evaluation.page import Page

        known = any(run["gap"] is not None for run in self.runs)

        def draw(figure: Any) -> None:
            axes, key = figure.subplots(), "gap" if known else "makespan"
            for row, runs in enumerate(self._by_policy.values()):
                values = [run[key] for run in runs if run[key] is not None]
                axes.plot(values, [row] * len(values), "o", alpha=0.4)
            axes.set_yticks(range(len(self._by_policy)), list(self._by_policy))
            axes.set(xlabel="gap, %" if known else "makespan", ylim=(len(self._by_policy), -1))

        page = Page(f"Job-shop policies on {self.suite}")
        page.text(self.caption())
        for caution in self.cautions:
            page.note(caution)
        page.plot("Each instance under each policy", draw, 1.2 + 0.3 * len(self._by_policy))
        for table in self.tables():
            page.table(table)
        columns = ([str(run["makespan"]) for run in runs] for runs in self._by_policy.values())
        names = [run["name"] for run in next(iter(self._by_policy.values()))]
        rows = zip(names, *columns, strict=True)
        page.table([["instance", *self._by_policy], *rows], "Every makespan")
        page.write(path)

    def __str__(self) -> str:
        drawn = (tabulate(table, "firstrow", disable_numparse=True) for table in self.tables())
        return "\n\n".join([*self.readings, self.caption(), *drawn, *self.cautions])


def compare_solvers(
    instances: Sequence[Instance], solvers: Mapping[str, Solver], workers: Workers, progress: bool
) -> list[dict[str, Any]]:
    """A run for each solver and instance."""
    tasks = [(solver, instance) for solver in solvers.values() for instance in instances]
    names = [name for name in solvers for _ in instances]
    runs = []
    for name, (schedule, seconds) in zip(names, solve_all(tasks, workers, progress), strict=True):
        facts = schedule.to_json()
        del facts["starts"], facts["reading"]
        runs.append({"policy": name, **facts, "size": schedule.instance.size, "seconds": seconds})
    return runs
