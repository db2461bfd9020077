"""What a column holds, judged from its cells and its heading: not yet whether it may be used."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from fabdispatch.datasets.logs.reading import COUNT, DAILY, FLAG, LABEL, Role
from fabdispatch.datasets.logs.user.cells import read_categories, read_flags
from fabdispatch.datasets.logs.user.odd_cells import FEW, nearly_constant, settle
from fabdispatch.datasets.logs.user.queues import Queues
from fabdispatch.datasets.logs.user.values import (
    Values,
    could_be_numbers,
    read_numbers,
    read_times,
    texts_of,
    with_unit,
)
from fabdispatch.datasets.tables.dates import SPREADSHEET, date_count
from fabdispatch.datasets.tables.durations import unit_in_heading
from fabdispatch.datasets.tables.names import words
from fabdispatch.datasets.tables.parsing import distinct, is_blank, is_text
from fabdispatch.datasets.tables.table import Table

_FEW, _MANY = 50, 2000  # Distinct values.
_DATE_SHAPE = re.compile(
    r"\d:\d\d|\d[-/. ]\w+[-/. ]\d|[a-z]{3}\.? \d.*\d{4}|\d{8}[t_ ]\d{6}", re.IGNORECASE
)

# Cells cannot tell tool 7 from 7 wafers, 1:30 hours from half past one, or a spreadsheet's day
# from a price. Only there does the heading count.
_THINGS = "lot|job|order|wafer|batch|part|item|task|row|case|person|individual|customer|event"
_SETS = "alt|alternative|option|mode|brand|tool|machine|recipe|product|family|route|operator"
_CODE = re.compile(rf"(.* )?(u?u?id|key|serial)|({_SETS}|{_THINGS})( ?(id|no|nr|number|code))?")
_SERIAL = re.compile(r"(.* )?(no|nr|num|number|index|idx|code)")
_LENGTH = re.compile(r"\b(wait\w*|duration|elapsed|remaining|proc\w*|setup|age|cycle|slack)\b")
_POINT = re.compile(r"\b(at|since|until|start\w*|end|arriv\w*|due)\b")
_DATED = re.compile(r"date|time|stamp|\b(now|ts|day|clock|deadline|enter|creat|releas|queued)")


@dataclass(eq=False)
class Sample:
    """A column of the decisions that a reading is worked out from.

    Attributes:
        role: What it is taken for so far.
        values: Numbers, hours or category codes in grouped order, with NaN where missing.
        categories: The names of the codes.
        varies: For each decision, whether its cells differ.
        kind_given: The user said what kind it is.
        kept: The user wants it used.
    """

    role: Role
    values: np.ndarray
    categories: tuple[str, ...]
    varies: np.ndarray
    kind_given: bool = False
    kept: bool = False

    @property
    def name(self) -> str:
        return self.role.name

    @cached_property
    def distinct(self) -> np.ndarray:
        """Its values, each once."""
        return np.unique(self.values[~np.isnan(self.values)])

    @property
    def whole(self) -> bool:
        return self.role.kind == "number" and bool((self.distinct % 1 == 0).all())

    def update(self, **changes: Any) -> None:
        self.role = replace(self.role, **changes)

    def leave_out(self, reason: str, **changes: Any) -> None:
        if self.role.part and not self.kept:
            self.update(part="", reason=reason, since="", **changes)


def _heading(name: str) -> str:
    return " ".join(words(name.replace("#", " no")))


def read_sample(table: Table, role: Role, queues: Queues) -> Sample:
    """Read a column, whose `role` holds what the user said of its kind and of dates' order.

    Stray cells count as missing here. They are refused later, if the column is used.
    """
    name, kind_given, categories = role.name, bool(role.kind), tuple[str, ...]()
    if len(words(name)) > 1:
        role = replace(role, unit=unit_in_heading(name))
    if role.kind != "category" and (found := _measurements(table, role)):
        kind, read = found
        if kind_given:
            table.refuse(read.unreadable, name, expected(kind, ""), "correct or empty the cell")
        role = with_unit(replace(role, kind=kind, form=read.form), read.unit)
        if kind == "timestamp" and read.form != COUNT:
            role = Role(name, kind, form=read.form)
        values = read.values
    else:
        values, categories, form = _categories(table[name], may_be_flags=not kind_given)
        role = Role(name, "category", form=form)
    values = values[queues.rows].astype(float)
    sample = Sample(replace(role, part="candidate"), values, categories, queues.varies(values))
    sample.kind_given = kind_given
    if _is_status(values, queues):
        make_status(sample, queues)
    return sample


def _categories(
    cells: pa.ChunkedArray, may_be_flags: bool
) -> tuple[np.ndarray, tuple[str, ...], str]:
    """Each row's code, the codes' names, and the column's form."""
    names, codes = distinct(cells)
    if len(names) > _MANY:  # Identifiers, too many to compare their spellings.
        return np.where(is_blank(names)[codes], np.nan, codes), (), ""
    if may_be_flags and not (flags := read_flags(names)).unreadable.any():
        return flags.values[codes], ("no", "yes"), FLAG
    values, categories = read_categories(names, {})
    return values[codes], categories, ""


def expected(kind: str, form: str) -> str:
    """What a cell of this kind should look like, for messages."""
    return "a number" if kind == "number" or form == COUNT else "a time such as 2024-01-31 14:30"


def make_status(sample: Sample, queues: Queues) -> None:
    """Give all rows of a decision its one value."""
    sample.update(part="status")
    sample.values = queues.each(settle(sample.values, queues, sample.role.kind == "timestamp"))


def _is_status(values: np.ndarray, queues: Queues) -> bool:
    if not nearly_constant(values, queues, FEW):
        return False
    filled = queues.count(~np.isnan(values))
    if ((filled == 0) | (filled == queues.sizes)).all():
        return True
    # With gaps, it takes many agreeing cells to tell a status from a sparse flag.
    return np.nanmin(values) < np.nanmax(values) and (filled > 1).sum() > (filled > 0).sum() / 2


def _measurements(table: Table, role: Role) -> tuple[str, Values] | None:
    """The column's kind and values, if it holds numbers or times."""
    cells, heading = table[role.name], _heading(role.name)
    dated = pa.types.is_temporal(cells.type) and not pa.types.is_duration(cells.type)
    if role.kind == "number":
        return "number", read_numbers(table, role)
    if role.kind == "timestamp" or dated:
        return "timestamp", read_times(table, role)
    texts = texts_of(cells)
    if pa.types.is_boolean(cells.type) or {"true", "false"} & set(map(str.lower, texts)):
        return None
    if is_text(cells) and sum(map(bool, map(_DATE_SHAPE.search, texts))) >= len(texts) / 3:
        times = read_times(table, role)
        lasting = (role.unit or _LENGTH.search(heading)) and not _POINT.search(heading)
        is_length = times.form == DAILY and (lasting or _longer_than_days(table, role, times))
        if _mostly(times) and times.form != COUNT and not is_length:
            return "timestamp", times
    if not (could_be_numbers(texts) and _mostly(numbers := read_numbers(table, role))):
        return None
    count = "" if numbers.unit or _CODE.fullmatch(heading) else date_count(numbers.values)
    if count and (count != SPREADSHEET or _DATED.search(heading) or _POINT.search(heading)):
        return "timestamp", read_times(table, role)
    return "number", numbers


def _longer_than_days(table: Table, role: Role, times: Values) -> bool:
    """Whether cells that are no time of day, such as 30:15, are lengths of time."""
    strays = times.unreadable.sum()
    return bool(strays and read_numbers(table, role).unreadable.sum() < strays)


def _mostly(read: Values) -> bool:
    """Whether what cannot be read looks like slips in a column of measurements."""
    good, bad = read.values[~np.isnan(read.values)], read.unreadable.sum()
    if bad <= max(0.05 * len(good), min(2, len(good) / 5)):
        return True
    return bool(bad < len(good) and len(np.unique(good)) > _FEW)


def is_code(sample: Sample) -> bool:
    """Whether these are whole numbers that name things, to judge by the heading."""
    return sample.whole and bool(_CODE.fullmatch(_heading(sample.name)))


def is_identifier(sample: Sample, queues: Queues) -> bool:
    """Whether the values name single things, so that nothing learned about them will recur."""
    heading = _heading(sample.name)
    numbered = is_code(sample) or (sample.whole and _SERIAL.fullmatch(heading))
    if sample.role.kind != "category" and not numbered:
        return False
    is_status, count = sample.role.part == "status", len(sample.distinct)
    values = sample.values[queues.first] if is_status else sample.values
    values = values[~np.isnan(values)]
    early, late = values[: len(values) * 6 // 10], values[len(values) * 8 // 10 :]
    if count > _MANY or (count > 8 and np.isin(late, early).mean() < 0.5):
        return True
    # In short queues, recipes from a long list rarely meet either; so the heading must agree.
    names_things = count > _FEW and not is_status and re.search(rf"\b({_THINGS}|id)", heading)
    return bool(names_things) and queues.all_differ(sample.values)


def mark_codes(samples: list[Sample], queues: Queues) -> None:
    """Turn numbers that name recurring things (tool 7, alternative 3) into categories."""
    numbers = [one for one in samples if one.role.part and one.whole and not one.kind_given]
    codes = [one for one in numbers if is_code(one) or _lists_alternatives(one, queues)]
    for sample in numbers:
        # `current_recipe` must follow `recipe`, or the two could not be matched.
        if sample in codes or any(_akin(sample, code) for code in codes):
            sample.update(kind="category", form="", unit="", unit_in_cells=False, offset=0.0)
    for sample in samples:
        plain = (sample.role.part, sample.role.kind, sample.role.form)
        if plain == ("candidate", "category", "") and queues.all_differ(sample.values):
            sample.update(form=LABEL)


def _lists_alternatives(sample: Sample, queues: Queues) -> bool:
    size = queues.sizes[0]
    fixed = size > 2 and (queues.sizes == size).all()
    return fixed and len(sample.distinct) == size and queues.all_differ(sample.values)


def _akin(sample: Sample, code: Sample) -> bool:
    shared = set(words(sample.name)) & set(words(code.name)) - {"id", "no", "nr", "number"}
    common = len(np.intersect1d(sample.distinct, code.distinct))
    return bool(shared) and common >= 0.8 * max(len(sample.distinct), len(code.distinct))
