"""Instances with bounds on their optimal makespan, and the CSV files that hold them."""

import csv
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fabdispatch._util.files import PathLike, inert, replacing
from fabdispatch.datasets.jobshop.generators import GENERATORS, generate, taillard_seeds
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.tables.reader import read_table
from fabdispatch.datasets.tables.rows import MAX_MEGABYTES, Row, rows_of
from fabdispatch.efficiency.features import c_prime
from fabdispatch.errors import InputError

FORMAT = 1
MAX_LABELS = 200_000
MAX_OWN_OPERATIONS = 2_000  # A spreadsheet cuts a cell off at 32,767 characters.
SHIPPED = Path(__file__).with_name("labels.csv")
_REQUIRED = ("format", "jobs", "machines", "checksum", "lower", "upper", "status", "seconds")
_RECIPE = ("generator", "seed", "time_seed", "machine_seed")
_OWN = ("name", "operations")
_STATUS = {"optimal": True, "unproven": False}


def checksum(instance: Instance) -> int:
    """CRC-32 of the machines, durations and job offsets, as little-endian 64-bit integers."""
    parts = instance.machines, instance.durations, instance.offsets
    return zlib.crc32(np.concatenate(parts).astype("<i8").tobytes())


@dataclass(frozen=True)
class Label:
    """The optimal makespan is from `lower` to `upper`, after a search of at most `seconds`."""

    instance: Instance
    lower: int
    upper: int
    seconds: float
    recipe: tuple[str, int] | None = None  # The generator and the seed, if it was generated.

    @property
    def optimal(self) -> bool:
        return self.lower == self.upper

    @property
    def c_prime(self) -> float:
        """Of the best schedule known."""
        return c_prime(self.instance, self.upper)

    def efficient(self, threshold: float | None) -> bool | None:
        """The class, which is certain once both bounds lie on one side of the threshold."""
        if threshold is None or c_prime(self.instance, self.lower) < threshold <= self.c_prime:
            return None
        return self.c_prime < threshold

    def merged(self, other: "Label") -> "Label":
        """The closest bounds that two labels of one instance give together."""
        lower, upper = max(self.lower, other.lower), min(self.upper, other.upper)
        return replace(self, lower=lower, upper=upper, seconds=max(self.seconds, other.seconds))

    def cells(self) -> dict[str, Any]:
        instance = self.instance
        status = "optimal" if self.optimal else "unproven"
        size = instance.job_count, instance.machine_count
        values = FORMAT, *size, checksum(instance), self.lower, self.upper, status
        cells = dict(zip(_REQUIRED, (*values, f"{self.seconds:g}"), strict=True))
        if self.recipe:
            seeds = *self.recipe, *taillard_seeds(*self.recipe)
            return cells | dict(zip(_RECIPE, seeds, strict=True))
        jobs = (" ".join(f"{machine}_{time}" for machine, time in job) for job in instance.jobs)
        return cells | {"name": inert(instance.name), "operations": " / ".join(jobs)}


def by_size(labels: Iterable[Label]) -> dict[str, list[Label]]:
    sizes: dict[str, list[Label]] = {}
    for label in labels:
        sizes.setdefault(label.instance.size, []).append(label)
    return sizes


def label_writer(file: Any, names: Iterable[str] = (*_REQUIRED, *_RECIPE, *_OWN)) -> Any:
    return csv.DictWriter(file, list(names), lineterminator="\n")


def write_labels(labels: Iterable[Label], path: PathLike) -> None:
    rows = [label.cells() for label in labels]
    names = [*_REQUIRED, *(name for name in _RECIPE + _OWN if any(name in row for row in rows))]
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        writer = label_writer(file, names)
        writer.writeheader()
        writer.writerows(rows)


def read_labels(path: PathLike | None = None, strict: bool = False) -> list[Label]:
    """Read a file of labels. An instance that it repeats counts once.

    Args:
        path: A CSV file written by `label`. By default, the labels that are shipped.
        strict: Whether to refuse columns that `label` does not write.

    Returns:
        The labels, each with its `instance` and the bounds `lower` and `upper` on its optimum.
    """
    path = SHIPPED if path is None else Path(path)
    fix = "Expected a file from `fabdispatch efficiency label`"
    table = read_table(path, ["format"], max_megabytes=MAX_MEGABYTES, fix=fix)
    if len(table) > MAX_LABELS:
        raise InputError(f"{path}: more than the limit of {MAX_LABELS:,} labels")
    rows = rows_of(table)
    for row in rows:
        if (version := row.whole("format")) > FORMAT:
            fault = f"these labels have format {version}, and this release reads up to {FORMAT}"
            raise row.error(None, f"{fault}; upgrade fabdispatch")
    if strict:
        rows = rows_of(table, _REQUIRED + _RECIPE + _OWN)
    merged: dict[Instance, Label] = {}
    for row in rows:  # Files pasted together may repeat an instance, which must count once.
        new = _label_of(row)
        label = merged[new.instance] = merged.get(new.instance, new).merged(new)
        if label.lower > label.upper:
            raise row.error("lower", "an earlier row gives this instance other bounds; remove one")
    return list(merged.values())


def _label_of(row: Row) -> Label:
    recipe = None
    if "operations" not in row:
        recipe = row.keyword("generator", {name: name for name in GENERATORS}), row.whole("seed")
    size = row.whole("jobs"), row.whole("machines")
    try:
        instance = generate(recipe[0], *size, recipe[1]) if recipe else _own_instance(row, size[1])
    except InputError as error:
        raise row.error(None, str(error)) from None
    if checksum(instance) != row.whole("checksum"):
        fault = "this is not the instance that was solved: its size, seed or operations changed"
        raise row.error("checksum", f"{fault}; restore the row, or remove it and label again")
    lower, upper = row.whole("lower"), row.whole("upper")
    if not 0 <= lower <= upper:
        raise row.error("lower", f"expected a bound from 0 to upper ({upper}), got {lower}")
    if row.keyword("status", _STATUS) != (lower == upper):
        raise row.error("status", "a makespan is optimal if, and only if, its bounds are equal")
    return Label(instance, lower, upper, row.number("seconds"), recipe)


def _own_instance(row: Row, machines: int) -> Instance:
    try:
        jobs: Any = [
            [tuple(map(int, operation.split("_"))) for operation in job.split()]
            for job in row.text("operations").split("/")
        ]
    except ValueError:
        raise InputError("expected operations such as 0_12 1_7 / 1_3 0_9") from None
    name = row.text("name", f"line {row.line}")
    name = name[1:] if inert(name[1:]) == name else name
    return Instance.from_jobs(jobs, machine_count=machines, name=name)
