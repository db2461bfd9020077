"""A folder of instance files as a suite, with the bounds that lie beside them."""

import re
from dataclasses import replace
from pathlib import Path

from fabdispatch._util import file_kinds
from fabdispatch.datasets.jobshop.bounds import Bounds, is_bounds_file, read_bounds
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.instance_files import read_instances
from fabdispatch.datasets.jobshop.limits import natural_order, stem_of
from fabdispatch.datasets.tables.names import fold
from fabdispatch.datasets.tables.roles import Columns
from fabdispatch.errors import InputError

NOT_AN_INSTANCE = re.compile(
    r"(\.|~\$|__).*|.*(~|\.(md|rst|bak|pdf|png|jpg|svg|html|py|ipynb|sh|journal))|thumbs\.db"
    r"|desktop\.ini|(read_?me|licen[cs]e|copying|notice|notes|citation|changelog|authors)(\W.*)?",
    re.IGNORECASE,
)


def read_folder(folder: Path, columns: Columns = (), sheet: str | None = None) -> list[Instance]:
    """The instances in a folder's files, in order of file name.

    If there are none, those of its `instances` folder, which shares its parent's bounds.
    """
    files = _instance_files(folder)
    if not files and (folder / "instances").is_dir():
        files = _instance_files(folder := folder / "instances")
    if not files:
        raise InputError(f"{folder}: the folder holds no instance files; subfolders are not read")
    bounds = _bounds_in(folder)
    if not bounds and folder.resolve().name == "instances":
        bounds = _bounds_in(folder.resolve().parent)
    suite, homes = [], dict[str, Path]()
    for file in files:
        instances = read_instances(file, columns, sheet)
        for instance in instances:
            name = fold(instance.name)
            if homes.setdefault(name, file) != file:
                fault = f"{homes[name]} and {file} both hold an instance named {instance.name}"
                raise InputError(f"{fault}; rename or remove one")
            names = (name, file.name, stem_of(file)) if len(instances) == 1 else (name,)
            own = next((bounds[key] for key in map(fold, names) if key in bounds), None)
            suite.append(_with_bounds(instance, own) if own else instance)
    return suite


def _instance_files(folder: Path) -> list[Path]:
    return [
        path
        for path in sorted(folder.iterdir(), key=lambda path: (natural_order(path.name), path.name))
        if not (path.is_dir() or NOT_AN_INSTANCE.fullmatch(path.name) or is_bounds_file(path))
        and not (path.is_file() and file_kinds.is_output(path))
    ]


def _bounds_in(folder: Path) -> dict[str, Bounds]:
    files = sorted(filter(is_bounds_file, folder.iterdir()), reverse=True)  # A table comes last.
    return {name: bounds for file in files for name, bounds in read_bounds(file).items()}


def _with_bounds(instance: Instance, own: Bounds) -> Instance:
    sizes = (
        ("jobs", own.jobs, instance.job_count),
        ("machines", own.machines, instance.machine_count),
    )
    for what, stated, size in sizes:
        if stated not in (None, size):
            raise InputError(f"{own.where}: {instance.name} has {size} {what}, not {stated}")
    best = instance.best_known if own.best_known is None else own.best_known
    lower = instance.lower_bound if own.lower_bound is None else own.lower_bound
    if lower is not None and best is not None and lower > best:
        fault = f"the lower bound {lower} is above the best known makespan {best}"
        raise InputError(f"{own.where}: {fault}")
    return replace(instance, lower_bound=lower, best_known=best)
