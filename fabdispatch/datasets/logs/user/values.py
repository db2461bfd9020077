"""A log's column as numbers in one unit, or as times in hours, with the table for context."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fabdispatch.datasets.logs.reading import (
    COUNT,
    DAILY,
    DAY_FIRST,
    DECIMAL_COMMA,
    MONTH_FIRST,
    UNKNOWN_UNIT,
    Role,
)
from fabdispatch.datasets.tables.dates import (
    DIGITS,
    SPREADSHEET,
    date_count,
    dates_from_numbers,
    day_comes_first,
    parse_dates,
)
from fabdispatch.datasets.tables.durations import (
    SECONDS,
    TICKS_PER_SECOND,
    commonest_unit,
    parse_duration,
    parse_durations,
)
from fabdispatch.datasets.tables.names import ask
from fabdispatch.datasets.tables.numbers import decimal_mark, parse_number, parse_numbers
from fabdispatch.datasets.tables.parsing import (
    AmbiguousError,
    Parsed,
    as_mask,
    distinct,
    is_blank,
    is_text,
    sample_of,
)
from fabdispatch.datasets.tables.table import Table

_SIGN = re.compile(r"(?<=\d)\s?(%|[€$£]|kg|km|m|mm|nm|pcs)$|^-?([€$£])")
_CODE = re.compile(r"\d+[A-Z]")  # Bay 3D is not three days.
_ORDERS = {DAY_FIRST: True, MONTH_FIRST: False}


@dataclass(frozen=True, eq=False)
class Values(Parsed):
    """A column's values, with the form and the unit that its cells were written in."""

    form: str = ""
    unit: str = ""


def texts_of(cells: pa.ChunkedArray) -> list[str]:
    """A sample of a column's distinct cells, if they are text."""
    return sample_of(cells, 500) if is_text(cells) else []


def could_be_numbers(texts: list[str]) -> bool:
    """Whether enough of these cells are amounts for the whole column to be worth parsing."""
    amounts = sum(
        bool(_SIGN.search(text)) or parse_duration(text, "h", decimal=".") is not None
        for text in texts
    )
    return amounts >= (~is_blank(texts)).sum() / 3


def _unit_written(cells: pa.ChunkedArray, texts: list[str], expected: str) -> str:
    if pa.types.is_duration(cells.type) or pa.types.is_time(cells.type):
        return "h"
    signs = Counter(sign[1] or sign[2] for sign in map(_SIGN.search, texts) if sign)
    length = commonest_unit([text for text in texts if not _CODE.fullmatch(text)])
    if length and (expected in SECONDS or signs["m"] < len(texts) / 2):  # Else m is metres.
        return length
    return max(sorted(signs), key=signs.__getitem__, default="")


def read_numbers(table: Table, role: Role) -> Values:
    """The column's numbers. Lengths of time are converted to the role's unit, if that is one."""
    cells = table[role.name]
    texts = texts_of(cells)
    unit = _unit_written(cells, texts, role.unit)
    # The column's own evidence counts first, then the table's, then what training saw.
    digits = [re.sub(r"^\D+|\D+$", "", text) for text in texts]
    decimal = decimal_mark(digits)
    if not decimal and any(re.fullmatch(r"\d+[.,]\d{3}", text) for text in digits):
        trained = DECIMAL_COMMA if role.form == DECIMAL_COMMA else ""
        decimal = decimal_mark(table.samples) or trained
    parsed: Parsed
    with table.parsing(role.name):
        if unit in SECONDS:
            to = role.unit if role.unit in SECONDS else unit
            # Without a heading that gives it, the unit of a bare number is anyone's guess.
            bare = to if role.unit and not role.unit_in_cells else ""
            parsed = parse_durations(cells, bare, to, decimal)
        else:
            parsed = parse_numbers(cells, decimal, unit)
    values, unreadable = parsed.values, parsed.unreadable
    if unreadable.any() and is_text(cells):
        for word, value in (("false", 0), ("true", 1)):
            found = as_mask(pc.equal(pc.ascii_lower(cells), word))
            values, unreadable = np.where(found, value, values), unreadable & ~found
    return Values(values, unreadable, DECIMAL_COMMA if decimal == DECIMAL_COMMA else "", unit)


def with_unit(role: Role, written: str) -> Role:
    """The role of a new column, whose heading gave `role.unit` and whose cells gave `written`."""
    if not written or (written in SECONDS and role.unit in SECONDS):
        return role
    return replace(role, unit=written, unit_in_cells=True)


def check_unit(table: Table, role: Role, read: Values) -> None:
    """Refuse numbers that cannot be put in the unit that a model was trained with."""
    converted = read.unit in SECONDS and role.unit in SECONDS
    if converted or role.unit in (read.unit, UNKNOWN_UNIT) or not (read.unit or role.unit_in_cells):
        return
    if role.unit:
        expected, fix = f"a number with its unit, as in '5 {role.unit}'", "training had that unit"
    else:
        expected, fix = "a number without a unit", "training's had none, so it cannot be converted"
    table.refuse(np.abs(read.values) > 0, role.name, expected, fix)


def read_times(table: Table, role: Role) -> Values:
    """The column's times in hours, or in its own unit if it is a clock in plain numbers."""
    cells = table[role.name]
    texts = texts_of(cells)
    numeric = sum(parse_number(text, ".") is not None for text in texts) > len(texts) / 2
    if role.form == COUNT or numeric or not (is_text(cells) or pa.types.is_temporal(cells.type)):
        numbers = read_numbers(table, role)
        count = "" if role.form == COUNT else date_count(numbers.values)
        if not count and role.form in (DIGITS, SPREADSHEET, *TICKS_PER_SECOND):
            count = role.form
        if not count:
            return replace(numbers, form=COUNT)
        hours = dates_from_numbers(numbers.values, count) / SECONDS["h"]
        return Values(hours, numbers.unreadable, count)
    try:
        dates = parse_dates(cells)
        day_first = dates.day_first
    except AmbiguousError as error:
        day_first = _day_first(table, role, error)
        dates = parse_dates(cells, day_first is not False)
    form = {True: DAY_FIRST, False: MONTH_FIRST, None: ""}[day_first]
    hours = dates.values / SECONDS["h"]
    return Values(hours, dates.unreadable, DAILY if dates.time_of_day else form)


def _day_first(table: Table, role: Role, doubt: AmbiguousError) -> bool | None:
    """The order of a column that does not show its own; None if either gives the same log."""
    own = distinct(pc.utf8_slice_codeunits(table[role.name], 0, 10))[0].to_pylist()
    texts = own + table.samples
    for order in (day_comes_first(texts), _ORDERS.get(role.form), day_comes_first(texts, True)):
        if order is not None:
            return order
    # Times count from one another, so it does not matter which day a single day is.
    days = {day[0] for text in texts if (day := re.match(r"\d+([/.-])\w+\1\d+", text))}
    if len(days) == 1:
        return None
    where, cause = table.where(doubt.row, role.name), str(doubt).partition(";")[0]
    raise ask(where, cause, "`day_first=True`", "`day_first=False`", "dates such as 2024-01-31")
