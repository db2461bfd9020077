"""Job shops in JSON: job_shop_lib's two matrices, and ScheduleOpt's list of operations."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from fabdispatch.datasets.jobshop.instance import MAX_MACHINES, Instance
from fabdispatch.datasets.jobshop.limits import check_size, duration_fault
from fabdispatch.errors import InputError

Jobs = list[list[tuple[int, int]]]

FIELDS = ("job", "operation", "machine", "duration")


def read_json(path: Path, text: str) -> list[Instance]:
    """One instance, a list of them, or an object that holds them by name."""
    try:
        content = json.loads(text)
    except json.JSONDecodeError as fault:
        cause = f"not valid JSON ({fault.msg}); is the file cut off or edited?"
        raise InputError(f"{path}, line {fault.lineno}: {cause}") from None
    except (ValueError, RecursionError):
        raise InputError(f"{path}: holds a number too long or lists too deep to read") from None
    if isinstance(content, list) and content:
        entries = {f"{path.stem}-{position}": entry for position, entry in enumerate(content, 1)}
    elif content and all(isinstance(entry, dict) for entry in content.values()):
        entries = content
    else:
        return [_instance(content, path.stem, str(path))]
    return [_instance(entry, name, f"{path}, instance {name}") for name, entry in entries.items()]


def _instance(entry: Any, name: str, where: str) -> Instance:
    fields = {key.casefold(): entry[key] for key in entry} if isinstance(entry, dict) else {}
    if ("duration_matrix" in fields) == ("data" in fields):
        fault = "fits two layouts; keep" if "data" in fields else "holds no job shop; expected"
        raise InputError(f"{where}: {fault} either duration_matrix and machines_matrix, or data")
    jobs = _from_rows(fields["data"], where) if "data" in fields else _from_matrices(fields, where)
    if (promised := _whole(fields.get("jobs", len(jobs)), f"{where}, jobs")) != len(jobs):
        raise InputError(f"{where}: the file promises {promised} jobs, but holds {len(jobs)}")
    used = {machine for job in jobs for machine, _ in job}
    count = _whole(fields.get("machines", max(used, default=0) + 1), f"{where}, machines")
    check_size(len(jobs), count, where)
    if count in used and 0 not in used:  # Then they can only be counted from 1.
        jobs = [[(machine - 1, duration) for machine, duration in job] for job in jobs]
    instance = Instance.from_jobs(jobs, machine_count=count, name=f"{where}:")
    given = fields.get("name", fields.get("instance"))
    notes = fields["metadata"] if isinstance(fields.get("metadata"), dict) else {}
    return replace(
        instance,
        name=given.strip() if isinstance(given, str) and given.strip() else name,
        lower_bound=_bound(notes, "lower_bound", where),
        best_known=_bound(notes, "upper_bound", where),
    )


def _unquoted(value: Any) -> Any:
    """Converters from CSV leave numbers as text."""
    quoted = isinstance(value, str) and re.fullmatch(r"\d{1,15}(\.\d+)?", value)
    return float(value) if quoted else value


def _whole(value: Any, where: str) -> int:
    if type(value) is int and 0 <= value < 2**62:
        return value
    value = _unquoted(value)
    if type(value) not in (int, float) or not 0 <= value < 2**62 or value % 1:
        raise InputError(f"{where}: expected a whole number from 0 up, got {value!r:.40}")
    return int(value)


def _bound(notes: dict[str, Any], key: str, where: str) -> int | None:
    value = notes.get("optimum") if notes.get(key) is None else notes[key]
    return None if value is None else _whole(value, f"{where}, {key}")


def _operation(machine: Any, duration: Any, where: str) -> tuple[int, int]:
    if isinstance(machine, list):
        if len(machine) != 1:
            raise InputError(f"{where}: each operation needs exactly one machine, not a choice")
        machine = machine[0]
    if type(duration := _unquoted(duration)) not in (int, float):
        raise InputError(f"{where}: expected a duration, got {duration!r:.40}")
    if fault := duration_fault(duration):
        raise InputError(f"{where}: {fault}")
    if (machine := _whole(machine, where)) > MAX_MACHINES:
        raise InputError(f"{where}: machine {machine} is past the limit of {MAX_MACHINES:,}")
    return machine, int(duration)


def _from_matrices(fields: dict[str, Any], where: str) -> Jobs:
    durations, machines = fields["duration_matrix"], fields.get("machines_matrix")
    if not (isinstance(durations, list) and isinstance(machines, list)):
        raise InputError(f"{where}: duration_matrix and machines_matrix must be lists of jobs")
    if len(durations) != len(machines):
        sizes = f"duration_matrix has {len(durations)} jobs and machines_matrix {len(machines)}"
        raise InputError(f"{where}: {sizes}")
    jobs = []
    for job, (route, times) in enumerate(zip(machines, durations, strict=True)):
        place = f"{where}, job {job}"
        if not (isinstance(route, list) and isinstance(times, list) and len(route) == len(times)):
            raise InputError(f"{place}: needs a list of machines and as many durations")
        jobs.append([_operation(*pair, place) for pair in zip(route, times, strict=True)])
    return jobs


def _from_rows(rows: Any, where: str) -> Jobs:
    if not isinstance(rows, list):
        raise InputError(f"{where}: data must be a list of operations")
    jobs: dict[int, dict[int, tuple[int, int]]] = {}
    for position, row in enumerate(rows, 1):
        place = f"{where}, entry {position} of data"
        try:
            job, step, machine, duration = (row[field] for field in FIELDS)
        except (KeyError, TypeError):
            raise InputError(f"{place}: needs {', '.join(FIELDS)}") from None
        steps = jobs.setdefault(_whole(job, place), {})
        if (step := _whole(step, place)) in steps:
            fault = f"job {job} has operation {step} twice; give each operation one machine"
            raise InputError(f"{place}: {fault}")
        steps[step] = _operation(machine, duration, place)
    first = min((min(steps) for steps in jobs.values()), default=0)
    for job, steps in jobs.items():
        if gaps := set(range(first, first + len(steps))) - steps.keys():
            raise InputError(f"{where}: job {job} lacks operation {min(gaps)}")
    return [[steps[step] for step in sorted(steps)] for _, steps in sorted(jobs.items())]
