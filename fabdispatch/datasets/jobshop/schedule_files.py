"""Schedules as a table that a planner can open in a spreadsheet."""

import csv
from collections.abc import Iterable, Iterator, Sequence

from fabdispatch._util.files import PathLike, inert, replacing
from fabdispatch.datasets.jobshop.schedule import Schedule


def write_schedules(schedules: Schedule | Iterable[Schedule], path: PathLike) -> None:
    """Write one CSV with a row for each operation. What has no name is numbered from 0.

    Args:
        schedules: One schedule, or several.
        path: The file to write.
    """
    schedules = [schedules] if isinstance(schedules, Schedule) else schedules
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(("instance", "job", "operation", "machine", "start", "end"))
        for schedule in schedules:
            writer.writerows(_rows(schedule))


def _rows(schedule: Schedule) -> Iterator[tuple[str | float, ...]]:
    instance = schedule.instance
    name = inert(instance.name)
    jobs = _labels(instance.job_names, instance.job_count)
    machines = _labels(instance.machine_names, instance.machine_count)
    times = instance.by_job(schedule.times.tolist())
    for job, route, starts in zip(jobs, instance.jobs, times, strict=True):
        for operation, ((machine, duration), start) in enumerate(zip(route, starts, strict=True)):
            yield (
                name,
                job,
                operation,
                machines[machine],
                *map(instance.in_unit, (start, start + duration)),
            )


def _labels(names: tuple[str, ...] | None, count: int) -> Sequence[str | int]:
    return [inert(name) for name in names] if names else range(count)
