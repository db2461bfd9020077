"""Lengths of time as fab models give them: minutes, text with a unit, or a distribution."""

import re
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import PlainSerializer, PlainValidator

from fabdispatch.errors import unknown

HOUR = 60.0
DAY = 24 * HOUR
MAX_MINUTES = 1e9
UNITS = {
    spelling: minutes
    for spellings, minutes in [
        ("s sec secs second seconds", 1 / 60),
        ("min mins minute minutes", 1.0),
        ("h hr hrs hour hours", HOUR),
        ("d day days", DAY),
        ("w wk week weeks", 7 * DAY),
    ]
    for spelling in spellings.split()
}
PARAMETERS = {
    "constant": ("time",),
    "uniform": ("low", "high"),
    "exponential": ("mean",),
    "triangular": ("low", "mode", "high"),
    "lognormal": ("mean", "deviation"),
}


def to_minutes(value: Any, lowest: float = 0.0) -> float:
    """Read a number of minutes, or text such as "1.5 h"."""
    minutes = value
    if isinstance(value, str):
        if re.search(r"[1-9]\d*,\d{3}(?!\d)", value):
            raise ValueError(f"the comma in {value!r} could mark decimals or thousands; remove it")
        match = re.fullmatch(r"\s*(-?\d*[.,]?\d+)\s*([a-z]*)\s*", value.lower())
        if match:
            unit = match[2] or "min"
            if unit not in UNITS:
                raise ValueError(f"unknown unit {unit!r}; use s, min, h, d or w")
            minutes = float(match[1].replace(",", ".")) * UNITS[unit]
    if isinstance(minutes, bool) or not isinstance(minutes, int | float | np.integer | np.floating):
        raise ValueError(f'expected minutes or a time such as "1.5 h", got {value!r}')
    if not lowest <= minutes <= MAX_MINUTES:  # NaN fails this too.
        span = f"{lowest:,.0f} to {MAX_MINUTES:,.0f}"
        raise ValueError(f"a time must be from {span} minutes, got {value!r}")
    return float(minutes)


@dataclass(frozen=True, slots=True)
class Distribution:
    """A random time. `values` are the `PARAMETERS` of its kind, in minutes."""

    kind: str
    values: tuple[float, ...]

    @property
    def mean(self) -> float:
        if self.kind in ("uniform", "triangular"):
            return sum(self.values) / len(self.values)
        return self.values[0]

    def spelled(self) -> Any:
        return self.values[0] if self.kind == "constant" else {self.kind: list(self.values)}


def to_distribution(value: Any) -> Distribution:
    """Read a fixed time, or a table such as `{uniform = [5, "10 min"]}`."""
    if isinstance(value, Distribution):
        value = value.spelled()
    if not isinstance(value, dict):
        return Distribution("constant", (to_minutes(value),))
    if len(value) != 1:
        raise ValueError("give one distribution, such as { uniform = [5, 10] }")
    [(kind, given)] = value.items()
    kind = str(kind).lower()
    if kind not in PARAMETERS:
        raise ValueError(unknown("distribution", kind, PARAMETERS))
    values = tuple(map(to_minutes, given if isinstance(given, list | tuple) else [given]))
    names = ", ".join(PARAMETERS[kind])
    if len(values) != len(PARAMETERS[kind]):
        raise ValueError(f"{kind} takes [{names}], got {given!r}")
    if kind in ("uniform", "triangular") and list(values) != sorted(values):
        raise ValueError(f"{kind} takes [{names}] in rising order, got {given!r}")
    if kind == "lognormal" and values[0] == 0:
        raise ValueError("a lognormal time needs a mean above zero")
    if kind == "lognormal" and values[1] > 1000 * values[0]:
        raise ValueError("a lognormal time's deviation may be at most 1,000 times its mean")
    return Distribution(kind, values)


Minutes = Annotated[float, PlainValidator(to_minutes)]
SignedMinutes = Annotated[float, PlainValidator(lambda value: to_minutes(value, -MAX_MINUTES))]
RandomMinutes = Annotated[
    Distribution, PlainValidator(to_distribution), PlainSerializer(Distribution.spelled)
]
