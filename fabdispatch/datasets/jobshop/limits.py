"""What the readers and generators share: size limits, checks on values, matching names."""

import math
import re
from fractions import Fraction
from numbers import Integral
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fabdispatch.datasets.jobshop.instance import (
    MAX_DURATION,
    MAX_JOBS,
    MAX_MACHINES,
    MAX_OPERATIONS,
)
from fabdispatch.errors import InputError

MAX_MEGABYTES = 50
MAX_LINES = 1_000_000
MAX_TICKS_PER_UNIT = 1_000_000

SMALLER_UNIT = "this layout has whole numbers, so use a smaller unit or a planner's table"


def check_size(jobs: int, machines: int, where: str = "", full: bool = False) -> tuple[int, int]:
    """Refuse a size past the limits. In a `full` shop every job visits every machine."""
    prefix = f"{where}: " if where else ""
    for name, value, limit in (("jobs", jobs, MAX_JOBS), ("machines", machines, MAX_MACHINES)):
        if not isinstance(value, Integral) or not 1 <= int(value) <= limit:
            fault = f"the number of {name} must be a whole number from 1 to {limit:,}"
            raise InputError(f"{prefix}{fault}, got {value!r:.60}")
    jobs, machines = int(jobs), int(machines)
    if full and jobs * machines > MAX_OPERATIONS:
        fault = f"{jobs}x{machines} is more than the limit of {MAX_OPERATIONS:,} operations"
        raise InputError(prefix + fault)
    return jobs, machines


def stem_of(path: Path) -> str:
    """A file's name without its ending: "plan" for plan.csv and plan.csv.gz."""
    return Path(re.sub(r"(?i)(?<=.)\.(gz|zip)$", "", path.name)).stem


def natural_order(name: str) -> str:
    """A sort key that puts M2 before M10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold())


def duration_fault(value: float) -> str | None:
    """What is wrong with a duration, if anything."""
    if not 0 <= value <= MAX_DURATION:
        return f"a duration must be from 0 to {MAX_DURATION:,}, got {value!s:.30}"
    return None


class Ticks(NamedTuple):
    """Times as whole numbers of ticks, of which `per_unit` make one unit."""

    values: np.ndarray
    per_unit: int
    rounded: bool


def in_ticks(times: np.ndarray) -> Ticks:
    """Times in the longest tick that divides them all or, failing that, the shortest allowed."""
    most = min(MAX_TICKS_PER_UNIT, int(MAX_DURATION // max(times.max(), 1)))
    per_unit, rounded = 1, False
    for time in np.unique(times[times % 1 > 0]).tolist():
        fraction = Fraction(time).limit_denominator(most)
        per_unit = math.lcm(per_unit, fraction.denominator)
        if rounded := per_unit > most or not math.isclose(fraction, time, rel_tol=1e-13):
            per_unit = 10 ** int(math.log10(most))
            break
    return Ticks(np.rint(times * per_unit).astype(np.int64), per_unit, rounded)
