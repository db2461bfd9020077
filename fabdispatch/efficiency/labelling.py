"""Bound the optimal makespans of many instances: tabu search finds, and CP-SAT proves."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tabulate import tabulate

from fabdispatch._util.files import PathLike, prepare_output, replacing
from fabdispatch._util.parallel import Workers, as_finished
from fabdispatch._util.progress import progress_bar
from fabdispatch.agents.cpsat import prove
from fabdispatch.agents.tabu import moves_per_second, tabu
from fabdispatch.datasets.jobshop.generators import generate, parse_size
from fabdispatch.datasets.jobshop.instance import MAX_OPERATIONS, Instance
from fabdispatch.datasets.jobshop.schedule import Schedule
from fabdispatch.datasets.jobshop.sources import Sources, gather, listed
from fabdispatch.datasets.jobshop.validator import validate
from fabdispatch.efficiency.forecast import mean_ratios
from fabdispatch.efficiency.labels import (
    MAX_LABELS,
    MAX_OWN_OPERATIONS,
    Label,
    by_size,
    label_writer,
    read_labels,
    write_labels,
)
from fabdispatch.errors import InputError, require_within
from fabdispatch.evaluation.seeds import MAX_SEED

_MAX_OPERATIONS = 25 * MAX_OPERATIONS  # Of all instances together, which are held in memory.


def _searched(label: Label, seconds: float) -> Schedule:
    instance = label.instance
    # A proof from an optimal schedule is quickest, and the search should cost a fraction of it.
    moves = min(len(instance.durations) ** 4 // 6000, 0.2 * seconds * moves_per_second(instance))
    best = tabu(instance, int(min(moves, 10**6)))
    return replace(best, bound=max(best.bound or 0, label.lower))


def _narrowed(label: Label, best: Schedule) -> Label:
    validate(best)
    return replace(label, lower=best.bound or 0, upper=min(best.makespan, label.upper))


def solve_label(label: Label, seconds: float) -> Label:
    """The label with its bounds as close as `seconds` of work brings them."""
    best = prove(_searched(label, seconds), 0.75 * seconds)
    # A proof that fails leaves a weak bound, and easier questions give a far better one.
    goals = [best.makespan * percent // 100 for percent in (85, 90, 93, 95, 96, 97, 98, 99)]
    return replace(_narrowed(label, prove(best, 0.25 * seconds, goals)), seconds=seconds)


def _settle(label: Label, threshold: float, seconds: float) -> Label:
    # A little beyond the threshold, which moves with the labels that it is the mean of.
    goal = min(math.ceil(1.003 * threshold * label.upper / label.c_prime), label.upper)
    return _narrowed(label, prove(_searched(label, seconds), seconds, [goal]))


def _in_doubt(labels: list[Label], tried: set[Label]) -> list[tuple[Label, float]]:
    """Labels whose bounds lie on both sides of their size's mean C', or nearly, and that mean."""
    means = mean_ratios([label.instance for label in labels], [label.upper for label in labels])
    return [
        (label, mean)
        for label in labels
        if label not in tried
        for mean in [means[label.instance.size]]
        if None
        in (label.efficient(0.999 * mean), label.efficient(mean), label.efficient(1.001 * mean))
    ]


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
            lines.append("The rest keep both bounds; repeat the command with more --seconds.")
        if not self.solved:
            lines.append("It had all these already. For further random ones, raise --count.")
        return "\n".join(lines)


def label(
    out: PathLike,
    sizes: str | Iterable[str] = (),
    count: int = 1000,
    *,
    instances: Sources = (),
    generator: str = "uniform",
    seconds: float = 120,
    settle: float = 0,
    seed: int = 0,
    workers: Workers = None,
    progress: bool = False,
) -> Labelling:
    """Add to `out` the labels of `count` random instances of each size, and of `instances`.

    What `out` already holds is kept, and is solved again only if unproven with fewer `seconds`.
    Each label whose class is then in doubt gets `settle` more seconds, for that question alone.
    """
    require_within("seconds", seconds, 0, 10**7)
    require_within("settle", settle, 0, 10**7)
    sources = listed(instances)
    sizes = [sizes] if isinstance(sizes, str) else list(sizes)
    wanted = _generated(sizes, count, generator, seed) + _own(sources)
    if not wanted:
        raise InputError("nothing to label; give --size 10x10, or instance files")
    out = prepare_output(out, *sources)
    journal = out.with_name(f"{out.name}.journal")
    known = _finished(out, journal)
    if len(known.keys() | {label.instance for label in wanted}) > MAX_LABELS:
        raise InputError(f"{out} would hold more than the limit of {MAX_LABELS:,} labels")
    due = {label.instance: known.get(label.instance, label) for label in wanted}.values()
    tasks = [(label, seconds) for label in due if not label.optimal and label.seconds < seconds]
    tried: set[Label] = set()
    try:
        with journal.open("a", encoding="utf-8", newline="", buffering=1) as file:
            writer = label_writer(file)
            writer.writeheader()

            def work(name: str, function: Callable[..., Label], tasks: list[Any]) -> None:
                finished = as_finished(function, tasks, workers)
                for solved in progress_bar(finished, name, len(tasks), progress=progress):
                    writer.writerow(solved.cells())
                    known[solved.instance] = solved

            work("label", solve_label, tasks)
            # Shorter schedules move the mean, and may put other labels in doubt.
            while settle and (doubtful := _in_doubt(list(known.values()), tried)):
                tried.update(label for label, _ in doubtful)
                work("settle", _settle, [(*own, settle) for own in doubtful])
    finally:
        labels = sorted(known.values(), key=_place)
        if labels:
            write_labels(labels, out)
        journal.unlink(missing_ok=True)
    return Labelling(
        labels, len({task[0].instance for task in tasks} | {x.instance for x in tried}), out
    )


def _unsolved(instance: Instance, recipe: tuple[str, int] | None = None) -> Label:
    return Label(instance, 0, int(instance.durations.sum()) + 1, -1, recipe)


def _generated(sizes: list[str], count: int, generator: str, first: int) -> list[Label]:
    require_within("count", count, 1, MAX_LABELS)
    require_within("seed", first, 0, MAX_SEED)
    shapes = [parse_size(size) for size in sizes]
    if count * sum(jobs * machines for jobs, machines in shapes) > _MAX_OPERATIONS:
        raise InputError(f"these instances exceed {_MAX_OPERATIONS:,} operations in all")
    return [
        _unsolved(generate(generator, *shape, seed), (generator, seed))
        for shape in shapes
        for seed in range(first, first + count)
    ]


def _own(sources: list[Any]) -> list[Label]:
    instances = gather(sources)
    for instance in instances:
        if len(instance.durations) > MAX_OWN_OPERATIONS:
            raise InputError(
                f"{instance.name} has more than the {MAX_OWN_OPERATIONS:,} operations that a "
                "label can hold"
            )
    return [_unsolved(instance) for instance in instances]


def _finished(out: Path, journal: Path) -> dict[Instance, Label]:
    """The labels in `out`, and those that a killed run left in its journal."""
    labels = read_labels(out, strict=True) if out.exists() else []
    if journal.exists():
        lines = journal.read_bytes().rpartition(b"\n")  # The kill may have cut the last one off.
        with replacing(journal) as temporary:
            temporary.write_bytes(lines[0] + lines[1])
        labels += read_labels(journal) if lines[0] else []
    return {label.instance: label for label in labels}


def _place(label: Label) -> tuple[Any, ...]:
    instance = label.instance
    return instance.machine_count, instance.job_count, label.recipe or ("", 0), instance.name
