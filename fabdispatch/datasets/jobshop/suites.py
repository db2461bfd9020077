"""A folder of instance files as a suite, with the bounds in its bounds.csv."""

import re
from dataclasses import replace
from pathlib import Path

from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.instance_files import read_instances
from fabdispatch.datasets.jobshop.limits import folded, natural_order
from fabdispatch.datasets.tables.old_reader import Row, read_table
from fabdispatch.errors import InputError

BOUNDS = "bounds.csv"
BEST_KNOWN = ("upper_bound", "upper bound", "best_known", "best known", "ub", "optimum")
LOWER_BOUND = ("lower_bound", "lower bound", "lb", "optimum")
NOT_AN_INSTANCE = re.compile(
    r"(\.|~\$|__).*|.*(~|\.(md|rst|bak|pdf|png|jpg|svg|html|py|ipynb|sh))|thumbs\.db|desktop\.ini"
    r"|(read_?me|licen[cs]e|copying|notice|notes|citation|changelog|authors)(\W.*)?",
    re.IGNORECASE,
)


def read_folder(folder: Path) -> list[Instance]:
    """The instances in a folder's files, in order of file name.

    If there are none, those of its `instances` folder, which shares its parent's bounds.csv.
    """
    files = _instance_files(folder)
    if not files and (folder / "instances").is_dir():
        files = _instance_files(folder := folder / "instances")
    if not files:
        raise InputError(f"{folder}: the folder holds no instance files; subfolders are not read")
    bounds = _bounds_file(folder)
    if not bounds and folder.resolve().name == "instances":
        bounds = _bounds_file(folder.resolve().parent)
    rows = _bounds_rows(bounds) if bounds else {}
    suite, homes = [], dict[str, Path]()
    for file in files:
        instances = read_instances(file)
        for instance in instances:
            name = folded(instance.name)
            if homes.setdefault(name, file) != file:
                fault = f"{homes[name]} and {file} both hold an instance named {instance.name}"
                raise InputError(f"{fault}; rename or remove one")
            names = (name, file.name, file.stem) if len(instances) == 1 else (name,)
            row = next((rows[key] for key in map(folded, names) if key in rows), None)
            suite.append(_with_bounds(instance, row) if row else instance)
    return suite


def _instance_files(folder: Path) -> list[Path]:
    return [
        path
        for path in sorted(folder.iterdir(), key=lambda path: (natural_order(path.name), path.name))
        if not (path.is_dir() or path.name.casefold() == BOUNDS)
        and not NOT_AN_INSTANCE.fullmatch(path.name)
    ]


def _bounds_file(folder: Path) -> Path | None:
    return next((path for path in folder.iterdir() if path.name.casefold() == BOUNDS), None)


def _bounds_rows(path: Path) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    try:
        table = read_table(path, [key := "name"])
    except InputError as fault:
        try:
            table = read_table(path, [key := "instance"])
        except InputError:
            raise fault from None
    if {name.casefold() for name in table.header.names}.isdisjoint(BEST_KNOWN + LOWER_BOUND):
        where = f"{path}, line {table.header.line}"
        raise InputError(f"{where}: needs a column upper_bound or lower_bound")
    for row in table:
        first = rows.setdefault(folded(row.text(key)), row)
        if first.cells != row.cells:
            raise row.error(key, f"line {first.line} has other figures for {row.text(key)}")
    return rows


def _with_bounds(instance: Instance, row: Row) -> Instance:
    for column, size in (("jobs", instance.job_count), ("machines", instance.machine_count)):
        if row.whole(column, size) != size:
            raise row.error(column, f"{instance.name} has {size} {column}, not {row.text(column)}")
    lower = _bound(row, LOWER_BOUND, instance.lower_bound)
    best = _bound(row, BEST_KNOWN, instance.best_known)
    if lower is not None and best is not None and lower > best:
        raise row.error(None, f"the lower bound {lower} is above the best known makespan {best}")
    return replace(instance, lower_bound=lower, best_known=best)


def _bound(row: Row, spellings: tuple[str, ...], default: int | None) -> int | None:
    for column in spellings:
        if row.text(column, "-").casefold() not in ("-", "na", "n/a", "nan", "null", "none"):
            if (value := row.whole(column)) < 0:
                raise row.error(column, f"a bound cannot be negative, got {value}")
            return value
    return default
