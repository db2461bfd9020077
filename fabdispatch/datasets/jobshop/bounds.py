"""The bounds of a folder's instances: a table named bounds, or JSPLIB's instances.json."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fabdispatch._util.files import read_text
from fabdispatch.datasets.jobshop.limits import MAX_MEGABYTES
from fabdispatch.datasets.tables.names import ask, fold
from fabdispatch.datasets.tables.roles import Role
from fabdispatch.errors import InputError

_TABLE = re.compile(r"bounds\.(csv|tsv|xlsx?|ods|parquet)(\.gz|\.zip)?|bounds\.zip", re.IGNORECASE)
_INDEX = "instances.json"
_ROLES = (
    Role("name", ("instance", "problem"), required=True),
    Role("jobs", ("n_jobs",)),
    Role("machines", ("n_machines",)),
    Role("lower_bound", ("lower", "lb")),
    Role("upper_bound", ("upper", "ub", "best_known", "bks")),
    Role("optimum", ()),
)


@dataclass(frozen=True)
class Bounds:
    """What a file says of one instance, at the place `where`."""

    where: str = field(compare=False)
    jobs: float | None
    machines: float | None
    lower_bound: float | None
    best_known: float | None


def is_bounds_file(path: Path) -> bool:
    """Whether a folder's file holds bounds. One named instances.json may hold job shops instead."""
    if path.name.casefold() == _INDEX and path.is_file():
        text = read_text(path, MAX_MEGABYTES)
        return '"path"' in text and '"duration' not in text
    return bool(_TABLE.fullmatch(path.name))


def read_bounds(path: Path) -> dict[str, Bounds]:
    """Each instance's bounds, by its folded name."""
    found: dict[str, Bounds] = {}
    for where, entry in (_index if path.name.casefold() == _INDEX else _rows)(path).items():
        name, figures = str(entry.pop("name")), {role.name: None for role in _ROLES} | entry
        for key, value in entry.items():
            if value is not None and not (type(value) in (int, float) and value >= 0):
                raise InputError(f"{where}: {key} must be a number from 0 up, got {value!r:.40}")
        lower, best = (figures[key] or figures["optimum"] for key in ("lower_bound", "upper_bound"))
        bounds = Bounds(where, figures["jobs"], figures["machines"], lower, best)
        if (first := found.setdefault(fold(name), bounds)) != bounds:
            raise InputError(
                f"{where}: {first.where.rpartition(', ')[2]} has other figures for {name}"
            )
    return found


def _index(path: Path) -> dict[str, dict[str, Any]]:
    try:
        entries = json.loads(read_text(path, MAX_MEGABYTES))
        found = {
            f"{path}, entry {number}": {
                "name": Path(entry["path"]).name,
                **{key: entry.get(key) for key in ("jobs", "machines", "optimum")},
                "lower_bound": (entry.get("bounds") or {}).get("lower"),
                "upper_bound": (entry.get("bounds") or {}).get("upper"),
            }
            for number, entry in enumerate(entries, 1)
        }
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        expected = "a list of entries with a path, and an optimum or bounds, as in JSPLIB"
        raise InputError(f"{path}: expected {expected}") from None
    return found


def _rows(path: Path) -> dict[str, dict[str, Any]]:
    # Imported late, so that a folder without a table does not wait for pyarrow.
    from fabdispatch.datasets.tables.parsing import is_blank
    from fabdispatch.datasets.tables.reader import read_table
    from fabdispatch.datasets.tables.rows import rows_of

    table = read_table(path, roles=_ROLES, max_megabytes=MAX_MEGABYTES)
    filled = [name for name in table.names if not len(table) or table.is_filled(name)]
    columns = {}
    for role in _ROLES:
        names = list(filter(role.fits, filled))
        if any(not table[name].equals(table[names[0]]) for name in names):
            doubt = f"{' and '.join(names)} could each be the {role.name}"
            raise ask(table.where(), doubt, "another heading for the one that is not")
        if names:
            columns[role.name] = names[0]
    if "name" not in columns:
        raise table.error(None, None, "needs a column name, for each instance's name")
    if columns.keys().isdisjoint(("lower_bound", "upper_bound", "optimum")):
        raise table.error(None, None, "needs a column upper_bound or lower_bound")
    name = columns.pop("name")
    blank = {role: is_blank(table[own]) for role, own in columns.items()}
    found = {}
    for row in rows_of(table):
        numbers = {
            role: row.number(own) for role, own in columns.items() if not blank[role][row.index]
        }
        for key, number in numbers.items():
            if number % 1 and re.fullmatch(r"\d+\.\d{3}", row.text(columns[key])):
                raise row.error(columns[key], "the '.' could mark thousands or decimals")
        whole = {role: int(value) for role, value in numbers.items() if value % 1 == 0}
        found[row.where()] = {"name": row.text(name)} | numbers | whole
    return found
