"""Values that the format spreads over several cells: times with units, and distributions."""

import re
from collections.abc import Mapping
from typing import Any

from fabdispatch.datasets.tables.durations import SECONDS, unit_named
from fabdispatch.datasets.tables.rows import Row
from fabdispatch.errors import unknown

YES_NO = {"yes": True, "no": False, "true": True, "false": False, "y": True, "n": False}
DISTRIBUTIONS = {kind: kind for kind in ("constant", "uniform", "exponential")}


def minutes(row: Row, value: str, units: str, usual_unit: str | None = None) -> float:
    number, word = row.number(value), row.text(units, usual_unit)
    if number < 0:
        raise row.error(value, f"a time cannot be negative, got {row.text(value)!r}")
    if not (unit := unit_named(word)):
        raise row.error(units, unknown("unit", word, ("sec", "min", "hr", "day", "week")))
    return number * (SECONDS[unit] / SECONDS["min"])


def random_minutes(row: Row, distribution: str, value: str, units: str) -> Any:
    """A time as `Fab` spells it. A uniform one has its offset in the column `value` + "2"."""
    kind = row.keyword(distribution, DISTRIBUTIONS, "constant")
    mean, second = minutes(row, value, units), f"{value}2"
    if kind == "uniform":
        offset = minutes(row, second, units)
        if offset > mean:
            raise row.error(second, f"uniform is {value} ± {second}, so this cannot exceed {value}")
        return {kind: [mean - offset, mean + offset]}
    if row.number(second, 0):
        raise row.error(
            second, f"{kind} takes one value; empty this, or set {distribution} uniform"
        )
    return mean if kind == "constant" else {kind: mean}


def setup_minutes(row: Row) -> Any:
    return random_minutes(row, "SDIST", "STIME", "STUNITS")


def keywords(row: Row, column: str, meanings: Mapping[str, str]) -> list[str]:
    """What each word of a list stands for, once each."""
    folded = {word.lower(): meaning for word, meaning in meanings.items()}
    words = re.findall(r"[^;,|\s]+", row.text(column, ""))
    for word in words:
        if word.lower() not in folded:
            raise row.error(column, f"{word!r} is not supported; use {' or '.join(meanings)}")
    return list(dict.fromkeys(folded[word.lower()] for word in words))


def only(row: Row, column: str, *words: str) -> None:
    """Refuse any word but those whose meaning is modelled."""
    if column in row:
        row.keyword(column, dict.fromkeys(words))


def unused(row: Row, columns: str, needs: str) -> None:
    """Refuse values that would have no effect on this row."""
    for column in columns.split():
        if column in row:
            raise row.error(column, f"this applies only with {needs}; set that, or empty this cell")
