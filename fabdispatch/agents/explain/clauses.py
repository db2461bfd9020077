"""What can be said of a rival to the rule's pick, as a number for each row and in words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fabdispatch.datasets.logs.log import MISSING, Log
from fabdispatch.decision import Column

_MAX_CATEGORIES = 12  # Of one column, that a clause may name.
_REFERENCES = {
    "pick": "that of the rule's pick",
    "lowest": "the queue's lowest",
    "highest": "the queue's highest",
    "mean": "the queue's mean",
}
RELATIONS: dict[str, Any] = {
    "above": np.greater,
    "at least": np.greater_equal,
    "below": np.less,
    "at most": np.less_equal,
}


@dataclass(frozen=True)
class Quantity:
    """A `form` of a column, for the "candidate", the rule's "pick" or the "status".

    The forms are "value"; its excess over the "pick" or the queue's "lowest", "highest" or
    "mean"; its "ratio" to that mean; the queue's "share" of its category; and, true or false,
    "is" the category or flag `other`, "matches" the status column `other`, is the "same" as the
    pick's, and is "missing".
    """

    column: str
    of: str
    form: str = "value"
    other: str = ""
    unit: str = ""
    offset: float = 0.0  # What the log took off the user's numbers, and a threshold gets back.
    opposite: str = ""  # What a column of two values is when it is not `other`.

    @property
    def binary(self) -> bool:
        return self.form in ("is", "matches", "same", "missing")

    @property
    def plain(self) -> bool:
        return self.of != "pick" and self.form in ("value", "is", "missing")

    def values(self, log: Log) -> np.ndarray:
        """One for each row of the log."""
        column, values = log.schema[self.column], log.column(self.column)
        if self.of == "pick":
            values = _reference(log, values, "pick")
        if self.form in _REFERENCES:
            values = values - _reference(log, values, self.form)
        elif self.form == "ratio":
            mean = _reference(log, values, "mean")
            values = values / np.where(mean > 0, mean, np.nan)
        elif self.form == "is":
            values = values == (column.code(self.other) if column.categories else 1)
        elif self.form == "missing":
            values = np.isnan(values)
        elif self.form == "same":
            values = values == _reference(log, values, "pick")
        elif self.form == "matches":
            codes = {name: code for code, name in enumerate(column.categories or ())}
            twins = np.array([codes.get(n, -1) for n in log.schema[self.other].categories or ()])
            values = values == twins[log.column(self.other).astype(np.int64)]
        elif self.form == "share":
            first = np.repeat(log.offsets[:-1], log.sizes)
            keys = first * len(column.categories or ()) + values.astype(np.int64)
            _, group, counts = np.unique(keys, return_inverse=True, return_counts=True)
            values = counts[group] / np.repeat(log.sizes, log.sizes)
        return values.astype(np.float32, copy=False)


@dataclass(frozen=True)
class Clause:
    """A quantity against a threshold in its own unit. A missing number meets no clause."""

    quantity: Quantity
    relation: str  # One of RELATIONS.
    threshold: float

    def holds(self, values: np.ndarray) -> np.ndarray:
        return RELATIONS[self.relation](values, np.float32(self.threshold - self.quantity.offset))

    def __str__(self) -> str:
        quantity, form = self.quantity, self.quantity.form
        name = quantity.column
        subject = {"candidate": f"its {name}", "pick": f"the {name} of the rule's pick"}.get(
            quantity.of, name
        )
        if quantity.binary:
            verb = "is" if self.holds(np.ones(1))[0] else "is not"
            if quantity.opposite and verb == "is not":
                return f"{subject} is {quantity.opposite}"
            what = {
                "is": quantity.other,
                "matches": f"the {quantity.other}",
                "same": _REFERENCES["pick"],
            }
            return f"{subject} {verb} {what.get(form, 'missing')}"
        if form == "share":
            share = f"{100 * self.threshold:.6g}%"
            return f"{self.relation} {share} of the queue has the same {name} as it"
        if form == "ratio":
            return f"{subject} is {self.relation} {self.threshold:.9g} times the queue's mean"
        number = self.threshold if form == "value" else abs(self.threshold)
        bound = f"{number:,.15g} {quantity.unit}".strip()
        if form != "value":
            margin = f" {'plus' if self.threshold > 0 else 'minus'} {bound}" if number else ""
            bound = _REFERENCES[form] + margin
        return f"{subject} is {self.relation} {bound}"


def _reference(log: Log, values: np.ndarray, which: str) -> np.ndarray:
    first = log.offsets[:-1]
    if which == "pick":
        each = values[first + log.rule_choice]
    elif which == "mean":
        known = ~np.isnan(values)
        totals = np.add.reduceat(np.where(known, values, 0), first, dtype=np.float64)
        each = totals / np.maximum(np.add.reduceat(known, first, dtype=np.int64), 1)
    else:
        each = (np.fmin if which == "lowest" else np.fmax).reduceat(values, first)
    return np.repeat(each, log.sizes)


def quantities_of(log: Log) -> list[Quantity]:
    """All that this log's columns allow, the easiest to read first."""
    found = [
        quantity
        for of, columns in (("candidate", log.schema.candidates), ("status", log.schema.status))
        for column in columns
        for quantity in (_of_category if column.categories else _of_number)(log, column, of)
    ]
    return sorted(found, key=lambda quantity: not quantity.plain)


def _of_number(log: Log, column: Column, of: str) -> Iterator[Quantity]:
    values = log.column(column.name)
    known = values[~np.isnan(values)]
    if len(known) < len(values):
        yield Quantity(column.name, of, "missing")
    owners = ("candidate", "pick") if of == "candidate" else (of,)
    if not len(known) or known.min() == known.max():
        return
    role = log.reading[column.name] if log.reading else None
    offset, is_time = (role.offset, role.kind == "timestamp") if role else (0.0, False)
    if not (offset or is_time) and ((known == 0) | (known == 1)).all():
        zero = "0 or missing" if len(known) < len(values) else "0"
        yield from (Quantity(column.name, owner, "is", "1", opposite=zero) for owner in owners)
        if of == "candidate":
            yield Quantity(column.name, of, "pick")
        return
    unit = "" if column.unit == "share" else column.unit
    since = f" after {role.since or 'the earliest in the queue'}" if role and is_time else ""
    for owner in owners:
        yield Quantity(column.name, owner, unit=(unit + since).strip(), offset=offset)
    if of == "candidate":
        yield from (Quantity(column.name, of, form, unit=unit) for form in _REFERENCES)
        if known.min() >= 0 and not offset:
            yield Quantity(column.name, of, "ratio")


def _opposite(names: tuple[str, ...], code: int) -> str:
    values = [name for name in names if name != MISSING]
    if len(values) != 2 or names[code] not in values:
        return ""
    return values[values[0] == names[code]] + " or missing" * (len(names) > 2)


def _of_category(log: Log, column: Column, of: str) -> Iterator[Quantity]:
    names, codes = column.categories or (), log.column(column.name).astype(np.int64)
    # Ranked among the rows that overrode, where a rare but favoured category is common.
    counts = np.bincount(codes[(log.offsets[:-1] + log.chosen)[log.overridden]])
    for code in np.argsort(-counts, kind="stable")[:_MAX_CATEGORIES]:
        if counts[code]:
            yield Quantity(column.name, of, "is", names[code], opposite=_opposite(names, code))
    if of == "candidate":
        for status in log.schema.status:
            if set(status.categories or ()) & set(names) - {MISSING}:
                yield Quantity(column.name, of, "matches", status.name)
        yield Quantity(column.name, of, "same")
        yield Quantity(column.name, of, "share")
