"""Bound the optimal makespans of many instances: tabu search finds, and CP-SAT proves."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tabulate import tabulate

from fabdispatch._util.files import PathLike, prepare_output
from fabdispatch._util.parallel import Workers, as_finished
from fabdispatch._util.progress import progress_bar
from fabdispatch.agents.cpsat import prove
from fabdispatch.agents.tabu import moves_per_second, tabu
from fabdispatch.datasets.jobshop.generators import generate, parse_size
from fabdispatch.datasets.jobshop.instance import MAX_OPERATIONS, Instance
from fabdispatch.datasets.jobshop.schedule import Schedule
from fabdispatch.datasets.jobshop.sources import Sources, gather, listed
from fabdispatch.datasets.jobshop.validator import validate
from fabdispatch.datasets.tables.roles import Columns
from fabdispatch.efficiency.label_store import LabelStore
from fabdispatch.efficiency.labels import (
    MAX_LABELS,
    MAX_OWN_OPERATIONS,
    Label,
    by_size,
)
from fabdispatch.efficiency.threshold import thresholds_of
from fabdispatch.errors import InputError, require_within
from fabdispatch.evaluation.seeds import MAX_SEED

_MAX_OPERATIONS = 25 * MAX_OPERATIONS  # Of all instances together, which are held in memory.


def _searched(label: Label, seconds: float) -> Schedule:
    instance = label.instance
    # A proof from an optimal schedule is quickest, and the search should cost a fraction of it.
    moves = min(len(instance.durations) ** 4 // 6000, 0.2 * seconds * moves_per_second(instance))
    best = tabu(instance, int(min(moves, 10**6)))
    return replace(best, bound_ticks=max(best.bound_ticks or 0, label.lower))


def _narrowed(label: Label, best: Schedule) -> Label:
    validate(best)
    return replace(label, lower=best.bound_ticks or 0, upper=min(best.makespan_ticks, label.upper))


def solve_label(label: Label, seconds: float) -> Label:
    """The label with its bounds as close as `seconds` of work brings them."""
    best = prove(_searched(label, seconds), 0.75 * seconds)
    # A proof that fails leaves a weak bound, and easier questions give a far better one.
    goals = [best.makespan_ticks * percent // 100 for percent in (85, 90, 93, 95, 96, 97, 98, 99)]
    return replace(_narrowed(label, prove(best, 0.25 * seconds, goals)), seconds=seconds)


def _settle(label: Label, threshold: float, seconds: float) -> Label:
    # A little beyond the threshold, which moves with the labels that it is the mean of.
    goal = min(math.ceil(1.003 * threshold * label.upper / label.c_prime), label.upper)
    return _narrowed(label, prove(_searched(label, seconds), seconds, [goal]))


def _in_doubt(labels: list[Label], tried: set[Label]) -> list[tuple[Label, float]]:
    """Labels whose bounds lie on both sides of their size's mean C', or nearly, and that mean."""
    thresholds, doubtful = thresholds_of(labels), []
    for label in labels:
        threshold = thresholds[label.instance.size]
        classes = [label.efficient(factor * threshold) for factor in (0.999, 1, 1.001)]
        if None in classes and label not in tried:
            doubtful.append((label, threshold))
    return doubtful


@dataclass(frozen=True)
class Labelling:
    """All the labels in the file, of which this run solved `solved`."""

    labels: list[Label]
    solved: int
    out: Path

    def classes(self) -> list[dict[str, Any]]:
        return [
            {"size": size, "labels": len(own), "optimal": sum(label.optimal for label in own)}
            for size, own in by_size(self.labels).items()
        ]

    def to_json(self) -> dict[str, Any]:
        return {"out": str(self.out), "solved": self.solved, "classes": self.classes()}

    def __str__(self) -> str:
        lines = [
            f"Worked on {self.solved:,} instances. {self.out} holds:",
            tabulate(self.classes(), "keys"),
        ]
        if not all(label.optimal for label in self.labels):
            lines.append("The rest keep both bounds; label them again with more `seconds=`.")
        if not self.solved:
            lines.append("It had all these already. For further random ones, raise `count=`.")
        return "\n".join(lines)


def label(
    out: PathLike,
    sizes: str | Iterable[str] = (),
    count: int | None = None,
    *,
    instances: Sources = (),
    columns: Columns = (),
    sheet: str | None = None,
    generator: str | None = None,
    seconds: float = 120,
    settle: float = 0,
    seed: int | None = None,
    workers: Workers = None,
    progress: bool = False,
) -> Labelling:
    """Bound the optimal makespans of random instances, or of your own, and add them to a file.

    A killed run resumes, and several runs may add to one file at once.

    Args:
        out: The CSV file. What it holds is kept, and solved again only if it is unproven after
            fewer `seconds`.
        sizes: The sizes of random instances, such as "10x10"; one, or several.
        count: How many of each size. By default, 1,000.
        instances: Your own instances, built-in names, files or suites.
        columns: Corrections to a planner's table's reading, such as `{"job": "Part"}`.
        sheet: The sheet of a workbook. By default, the only one that could be meant.
        generator: Draws the random instances: "uniform" (the paper's, and the default),
            "taillard" or "dmu".
        seconds: The limit for each instance.
        settle: More seconds for each label whose class is then in doubt, for that question alone.
        seed: The first random instance's seed. By default, 0.
        workers: The number of processes, or a Dask client. By default, all cores.
        progress: Whether to show a progress bar on a terminal.

    Returns:
        All the file's `labels`, and how many this run `solved`.
    """
    require_within("`seconds=`", seconds, 0, 10**7)
    require_within("`settle=`", settle, 0, 10**7)
    sources = listed(instances)
    sizes = [sizes] if isinstance(sizes, str) else list(sizes)
    random_options: dict[str, Any] = {"count": count, "generator": generator, "seed": seed}
    given = {name: value for name, value in random_options.items() if value is not None}
    if given and not sizes:
        raise InputError(f"`{next(iter(given))}=` is for random instances, and needs `sizes=`")
    wanted = _generated(sizes, **given) + _own(sources, columns, sheet)
    if not wanted:
        raise InputError("nothing to label; give `sizes='10x10'`, or instance files")
    store = LabelStore(prepare_output(out, *sources))
    known = store.read()
    if len(known.keys() | {label.instance for label in wanted}) > MAX_LABELS:
        raise InputError(f"{out} would hold more than the limit of {MAX_LABELS:,} labels")
    solved: set[Instance] = set()

    def work(name: str, function: Callable[..., Label], tasks: list[Any]) -> None:
        finished = as_finished(function, tasks, workers)
        for result in progress_bar(finished, name, len(tasks), progress=progress):
            store.append(result)
            known[result.instance] = result
            solved.add(result.instance)

    due = {label.instance: known.get(label.instance, label) for label in wanted}.values()
    tried: set[Label] = set()
    try:
        work(
            "label",
            solve_label,
            [(x, seconds) for x in due if not x.optimal and x.seconds < seconds],
        )
        # Shorter schedules move the mean, and may put other labels in doubt.
        while settle and (doubtful := _in_doubt(list(known.values()), tried)):
            tried.update(label for label, _ in doubtful)
            work("settle", _settle, [(*own, settle) for own in doubtful])
    finally:
        labels = store.compact()
    return Labelling(labels, len(solved), store.path)


def _unsolved(instance: Instance, recipe: tuple[str, int] | None = None) -> Label:
    return Label(instance, 0, int(instance.durations.sum()) + 1, -1, recipe)


def _generated(
    sizes: list[str], count: int = 1000, generator: str = "uniform", seed: int = 0
) -> list[Label]:
    require_within("`count=`", count, 1, MAX_LABELS)
    require_within("`seed=`", seed, 0, MAX_SEED)
    shapes = [parse_size(size) for size in sizes]
    if count * sum(jobs * machines for jobs, machines in shapes) > _MAX_OPERATIONS:
        raise InputError(f"these instances exceed {_MAX_OPERATIONS:,} operations in all")
    return [
        _unsolved(generate(generator, *shape, own), (generator, own))
        for shape in shapes
        for own in range(seed, seed + count)
    ]


def _own(sources: list[Any], columns: Columns, sheet: str | None) -> list[Label]:
    instances = gather(sources, columns, sheet)
    for instance in instances:
        if len(instance.durations) > MAX_OWN_OPERATIONS:
            raise InputError(
                f"{instance.name} has more than the {MAX_OWN_OPERATIONS:,} operations that a "
                "label can hold"
            )
        if instance.ticks_per_unit != 1:
            raise InputError(f"{instance.name}: a label holds whole times; use a smaller unit")
    return [_unsolved(instance) for instance in instances]
