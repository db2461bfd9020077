"""What the readers and generators share: size limits, checks on values, matching names."""

import re
import unicodedata
from numbers import Integral

from fabdispatch.datasets.jobshop.instance import (
    MAX_DURATION,
    MAX_JOBS,
    MAX_MACHINES,
    MAX_OPERATIONS,
)
from fabdispatch.errors import InputError

MAX_MEGABYTES = 50
MAX_LINES = 1_000_000

SMALLER_UNIT = "durations are whole numbers, so use a smaller unit, such as minutes for hours"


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


def folded(name: str) -> str:
    """What is left of a name without its case, spacing and choice of Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def natural_order(name: str) -> str:
    """A sort key that puts M2 before M10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold())


def duration_fault(value: float) -> str | None:
    """What is wrong with a duration, if anything."""
    if not 0 <= value <= MAX_DURATION:
        return f"a duration must be from 0 to {MAX_DURATION:,}, got {value!s:.30}"
    if value % 1:
        return f"{value} has a fraction; {SMALLER_UNIT}"
    return None
