"""Job shops in JSON: job_shop_lib's two matrices, and ScheduleOpt's list of operations."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fabdispatch.datasets.jobshop.formats.constraints import (
    ALTERNATIVES,
    constraint_named,
    is_harmless,
    not_modelled,
)
from fabdispatch.datasets.jobshop.instance import MAX_MACHINES, Instance
from fabdispatch.datasets.jobshop.limits import check_size, duration_fault, in_ticks, stem_of
from fabdispatch.errors import InputError

Jobs = list[list[tuple[int, float]]]

FIELDS = ("job", "operation", "machine", "duration")
KEYS = ("duration_matrix", "machines_matrix", "data", "jobs", "machines", "metadata", "instance")
UNIT_KEYS = ("unit", "time_unit")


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
        entries = {
            f"{stem_of(path)}-{position}": entry for position, entry in enumerate(content, 1)
        }
    elif content and all(isinstance(entry, dict) for entry in content.values()):
        entries = content
    else:
        return [_instance(content, stem_of(path), str(path))]
    return [_instance(entry, name, f"{path}, instance {name}") for name, entry in entries.items()]


def _instance(entry: Any, name: str, where: str) -> Instance:
    fields = {key.casefold(): entry[key] for key in entry} if isinstance(entry, dict) else {}
    notes = fields["metadata"] if isinstance(fields.get("metadata"), dict) else {}
    named = {key: value for key, value in (notes | fields).items() if constraint_named(key)}
    _check_keys(named, (), where)
    if isinstance(fields.get("jobs"), list) and "duration_matrix" not in fields:
        fault = f"lists of jobs are not read, since they may give {not_modelled(ALTERNATIVES)}"
        raise InputError(f"{where}: {fault}; use duration_matrix and machines_matrix")
    if ("duration_matrix" in fields) == ("data" in fields):
        fault = "fits two layouts; keep" if "data" in fields else "holds no job shop; expected"
        raise InputError(f"{where}: {fault} either duration_matrix and machines_matrix, or data")
    _check_keys(fields, KEYS, where)
    jobs = _from_rows(fields["data"], where) if "data" in fields else _from_matrices(fields, where)
    if (promised := _whole(fields.get("jobs", len(jobs)), f"{where}, jobs")) != len(jobs):
        raise InputError(f"{where}: the file promises {promised} jobs, but holds {len(jobs)}")
    used = {machine for job in jobs for machine, _ in job}
    count = _whole(fields.get("machines", max(used, default=0) + 1), f"{where}, machines")
    check_size(len(jobs), count, where)
    if count in used and 0 not in used:  # Then they can only be counted from 1.
        jobs = [[(machine - 1, duration) for machine, duration in job] for job in jobs]
    ticks = in_ticks(np.array([duration for job in jobs for _, duration in job] or [0], float))
    if ticks.rounded:
        raise InputError(f"{where}: its durations have too many decimals; round them")
    whole = [[(machine, round(time * ticks.per_unit)) for machine, time in job] for job in jobs]
    instance = Instance.from_jobs(whole, machine_count=count, name=f"{where}:")
    units = ((notes | fields).get(key) for key in UNIT_KEYS)
    given = fields.get("name", fields.get("instance"))
    return replace(
        instance,
        name=given.strip() if isinstance(given, str) and given.strip() else name,
        lower_bound=_bound(fields | notes, "lower_bound", where),
        best_known=_bound(fields | notes, "upper_bound", where),
        unit=next((unit for unit in units if isinstance(unit, str)), ""),
        ticks_per_unit=ticks.per_unit,
    )


def _check_keys(fields: dict[str, Any], read: tuple[str, ...], where: str) -> None:
    """Refuse a key that holds a constraint, or values whose meaning is unknown."""
    for key, value in fields.items():
        if key in read or _is_void(value):
            continue
        if constraint := constraint_named(key):
            fault = f"gives {not_modelled(constraint)}"
        elif not (isinstance(value, str) or is_harmless(key)):
            fault = "holds values that are not read, and could be a constraint"
        else:
            continue
        raise InputError(f"{where}: {key!r:.60} {fault}; remove it to schedule without")


def _is_void(value: Any) -> bool:
    """Whether it holds only nulls and zeros, as job_shop_lib's dates do when there are none."""
    pending = [value]
    while pending:
        if isinstance(value := pending.pop(), list | dict):
            pending.extend(value.values() if isinstance(value, dict) else value)
        elif value:
            return False
    return True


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


def _operation(machine: Any, duration: Any, where: str) -> tuple[int, float]:
    if isinstance(machine, list):
        if len(machine) != 1:
            raise InputError(
                f"{where}: needs exactly one machine, not {not_modelled(ALTERNATIVES)}"
            )
        machine = machine[0]
    if type(duration := _unquoted(duration)) not in (int, float):
        raise InputError(f"{where}: expected a duration, got {duration!r:.40}")
    if fault := duration_fault(duration):
        raise InputError(f"{where}: {fault}")
    if (machine := _whole(machine, where)) > MAX_MACHINES:
        raise InputError(f"{where}: machine {machine} is past the limit of {MAX_MACHINES:,}")
    return machine, duration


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
    jobs: dict[int, dict[int, tuple[int, float]]] = {}
    for position, row in enumerate(rows, 1):
        place = f"{where}, entry {position} of data"
        try:
            job, step, machine, duration = (row[field] for field in FIELDS)
        except (KeyError, TypeError):
            raise InputError(f"{place}: needs {', '.join(FIELDS)}") from None
        if len(row) > len(FIELDS):
            _check_keys(row, FIELDS, place)
        steps = jobs.setdefault(_whole(job, place), {})
        if (step := _whole(step, place)) in steps:
            fault = f"job {job} has operation {step} twice, or {not_modelled(ALTERNATIVES)}"
            raise InputError(f"{place}: {fault}")
        steps[step] = _operation(machine, duration, place)
    first = min((min(steps) for steps in jobs.values()), default=0)
    for job, steps in jobs.items():
        if gaps := set(range(first, first + len(steps))) - steps.keys():
            raise InputError(f"{where}: job {job} lacks operation {min(gaps)}")
    return [[steps[step] for step in sorted(steps)] for _, steps in sorted(jobs.items())]
