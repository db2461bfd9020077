"""What can be said of a rival to the rule's pick, as a number for each row and in words."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fabdispatch._util.ragged import maxima, minima, spread, sums
from fabdispatch.agents.explain.closest_rule import Rule
from fabdispatch.datasets.logs.log import MISSING, Log
from fabdispatch.decision import Column

_MAX_CATEGORIES = 12  # Of one column, that a clause may name.
_REFERENCES = ("pick", "lowest", "highest", "mean")
_PICK = "the rule's pick"
RELATIONS: dict[str, Any] = {
    "above": np.greater,
    "at least": np.greater_equal,
    "below": np.less,
    "at most": np.less_equal,
}
# The relations as they are said of an amount, and as they become when it is counted backwards.
_OF_AMOUNTS = {"above": "over", "below": "under", "at least": "at least", "at most": "at most"}
_BACKWARDS = {"above": "below", "below": "above", "at least": "at most", "at most": "at least"}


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
    since: str = ""  # What a timestamp is counted from: "now", or the queue's earliest.
    is_arrival: bool = False  # Whether it is the log's one timestamp that is never in the future.
    pick: str = _PICK  # What to call the rule's pick.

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
            first = spread(log.offsets[:-1], log.offsets)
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
        quantity = self.quantity
        if quantity.binary:
            return self._as_fact()
        if quantity.form == "share":
            share = f"{100 * self.threshold:.6g}%"
            return f"{self.relation} {share} of the queue has its {_spoken(quantity.column)}"
        if quantity.form == "ratio":
            return f"{self._subject} is {self.relation} {self.threshold:.9g} times the queue's mean"
        if quantity.form != "value":
            return self._against_reference()
        if quantity.since:
            return self._as_time()
        return f"{self._subject} is {self.relation} {self._with_unit(self.threshold)}"

    @property
    def _owner(self) -> str:
        return "it" if self.quantity.of == "candidate" else self.quantity.pick

    @property
    def _subject(self) -> str:
        name = _spoken(self.quantity.column)
        subjects = {"candidate": f"its {name}", "pick": f"the {name} of {self.quantity.pick}"}
        return subjects.get(self.quantity.of, name)

    def _with_unit(self, number: float) -> str:
        return f"{number + 0.0:,.15g} {self.quantity.unit}".strip()

    def _amount(self, backwards: bool) -> str:
        """Such as "over 6 h", for the threshold or for minus the threshold."""
        relation = _BACKWARDS[self.relation] if backwards else self.relation
        return f"{_OF_AMOUNTS[relation]} {self._with_unit(abs(self.threshold))}"

    def _as_fact(self) -> str:
        quantity, true = self.quantity, self.holds(np.ones(1))[0]
        verb = "is" if true else "is not"
        if quantity.form == "matches":
            return (
                f"{self._subject} {'matches' if true else 'differs from'} {_spoken(quantity.other)}"
            )
        if quantity.form == "same":
            return f"{self._subject} {verb} that of {quantity.pick}"
        if quantity.form == "missing":
            return f"{self._subject} {verb} missing"
        is_flag = {quantity.other, quantity.opposite} in ({"true", "false"}, {"1", "0"})
        if is_flag and quantity.of != "status":
            verb = "is" if true == (quantity.other != "false") else "is not"
            return f"{self._owner} {verb} marked {_spoken(quantity.column)}"
        if quantity.opposite and not true:
            return f"{self._subject} is {quantity.opposite}"
        return f"{self._subject} {verb} {quantity.other}"

    def _against_reference(self) -> str:
        quantity, is_lower = self.quantity, self.threshold < 0
        form, higher, lower = quantity.form, "above", "below"
        if quantity.since:
            form = {"lowest": "earliest", "highest": "latest"}.get(form, form)
            higher, lower = "after", "before"
        reference = f"that of {quantity.pick}" if form == "pick" else f"the queue's {form}"
        if self.threshold:
            side = lower if is_lower else higher
            return f"{self._subject} is {self._amount(is_lower)} {side} {reference}"
        sides = {
            "above": higher,
            "below": lower,
            "at least": f"not {lower}",
            "at most": f"not {higher}",
        }
        return f"{self._subject} is {sides[self.relation]} {reference}"

    def _as_time(self) -> str:
        quantity = self.quantity
        if quantity.since != "now":
            return f"{self._subject} is {self._amount(False)} after {quantity.since}"
        if quantity.is_arrival and quantity.of != "status":
            return f"{self._owner} has waited {self._amount(True)}"
        if self.threshold < 0:
            return f"{self._subject} was {self._amount(True)} ago"
        if self.threshold > 0:
            return f"{self._subject} is {self._amount(False)} away"
        is_ahead = self.relation in ("above", "at least")
        return f"{self._subject} {'is still to come' if is_ahead else 'has passed'}"


def _spoken(name: str) -> str:
    return name.replace("_", " ")


def _reference(log: Log, values: np.ndarray, which: str) -> np.ndarray:
    if which == "pick":
        each = values[log.offsets[:-1] + log.rule_choice]
    elif which == "mean":
        known = ~np.isnan(values)
        totals = sums(np.where(known, values, 0).astype(float), log.offsets)
        each = totals / np.maximum(sums(known, log.offsets), 1)
    else:
        each = (minima if which == "lowest" else maxima)(values, log.offsets)
    return spread(each, log.offsets)


def quantities_of(log: Log, rule: Rule | None = None) -> list[Quantity]:
    """All that this log's columns allow, the easiest to read first."""
    found = [
        quantity
        for of, columns in (("candidate", log.schema.candidates), ("status", log.schema.status))
        for column in columns
        for quantity in (_of_category if column.categories else _of_number)(log, column, of)
    ]
    times = {q.column for q in found if q.since == "now" and q.of == "candidate"}
    past = [name for name in times if not (log.column(name) > 0).any()]
    arrival = past[0] if len(past) == 1 else None
    by_age = rule is not None and (rule.column, rule.takes) == (arrival, "smallest")
    pick = "the oldest lot" if by_age else _PICK
    found = [replace(q, is_arrival=q.column == arrival, pick=pick) for q in found]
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
    since = ""
    if role and is_time:
        since = "now" if role.since else "the earliest in the queue"
    for owner in owners:
        yield Quantity(column.name, owner, unit=unit, offset=offset, since=since)
    if of == "candidate":
        yield from (Quantity(column.name, of, form, unit=unit, since=since) for form in _REFERENCES)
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
