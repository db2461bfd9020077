"""Cells as numbers, with either decimal mark, grouped thousands, a unit, or as h:mm:ss."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fabdispatch.datasets.logs.user.cells import Parsed, blank, cast, each_once, floats, mask
from fabdispatch.datasets.logs.user.table import Table, is_text, spread
from fabdispatch.datasets.tables.old_reader import EITHER_MARK, decimal_marks

PER_HOUR = {"s": 3600.0, "ms": 3.6e6, "us": 3.6e9, "ns": 3.6e12}
DURATION = (
    r"^(?P<minus>-)?(?:(?P<days>\d+) days?,? (?P<plus>\+)?)?"
    r"(?P<hours>\d+):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:[.,]\d+)?))?$"
)
_UNIT = re.compile(
    r"(?<=\d)\s?(%|[€$£]|h|hrs?|hours?|mins?|minutes?|s|secs?|days?|kg|km|m|mm|nm|pcs)$|^[€$£]"
)
_GROUPING = "'\N{RIGHT SINGLE QUOTATION MARK} \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"


def read_numbers(table: Table, name: str, form: str = "") -> Parsed:
    """The column's numbers. `form` is the decimal mark to go by if the table shows none."""
    cells = table[name]
    if is_text(cells):
        values, unreadable, form = _of_text(table, name, cells, form)
    elif pa.types.is_duration(cells.type):
        values = floats(cells.cast(pa.int64())) / PER_HOUR[cells.type.unit]
        unreadable = np.zeros(len(cells), bool)
    elif pa.types.is_temporal(cells.type):
        values, unreadable = np.full(len(cells), np.nan), mask(cells.is_valid())
    else:
        values, unreadable = floats(cells), np.zeros(len(cells), bool)
    return Parsed(np.where(np.isfinite(values), values, np.nan), unreadable, form)


def field(parts: pa.ChunkedArray, name: str) -> np.ndarray:
    """A numeric group of a pattern's matches: 0 where it is empty, NaN where nothing matched."""
    text = pc.replace_substring(pc.struct_field(parts, name), ",", ".")
    return floats(pc.if_else(pc.equal(text, ""), "0", text))


def _of_text(table: Table, name: str, cells: pa.ChunkedArray, form: str) -> Parsed:
    sample = [cell.replace("\N{MINUS SIGN}", "-") for cell in spread(cells, 2000)]
    units = [unit[0].strip() for unit in map(_UNIT.search, sample) if unit]
    # Only one unit is taken off: 2 h beside 30 min must not read as 2 and 30.
    unit = max(sorted(set(units)), key=units.count, default="")
    sample = [cell.removeprefix(unit).removesuffix(unit).strip() for cell in sample]
    mark = _decimal_mark(table, sample, form)
    if not mark:
        doubtful = pc.match_substring_regex(cells, r"^[^,]*\d,\d{3}\D*$")
        cell = cells[row := int(mask(doubtful).argmax())].as_py()
        fix = f"write {cell.replace(',', '')} or {cell.replace(',', '.')}"
        raise table.error(row, name, f"the ',' in {cell!r} could mark thousands or decimals; {fix}")
    form = mark if mark == "," else ""
    if mark == "." and (plain := cast(cells, pa.float64())) is not None:
        return Parsed(floats(plain), np.zeros(len(cells), bool), form)
    return each_once(cells, lambda text: _parse(text, mark, unit))._replace(form=form)


def _decimal_mark(table: Table, sample: list[str], form: str) -> str:
    """The column's own evidence counts first, then the table's, then what training saw."""
    marks = decimal_marks(sample)
    if len(marks) == 2:
        return max(".,", key=lambda mark: sum(mark in cell for cell in sample))
    if marks:
        return marks.pop()
    for mark, group in (".,", ",."):
        if any(re.fullmatch(rf"[+-]?\d{{1,3}}([{group}]\d{{3}}){{2,}}", cell) for cell in sample):
            return mark
    either = {match[1] for match in map(EITHER_MARK.fullmatch, sample) if match}
    if either and len(marks := decimal_marks(table.samples)) == 1:
        return marks.pop()
    return form or ("" if "," in either else ".")


def _parse(cells: pa.ChunkedArray, mark: str, unit: str) -> Parsed:
    text = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
    if unit:
        unit = re.escape(unit)
        text = pc.replace_substring_regex(text, rf"^(-?){unit}\pZ?|\pZ?{unit}$", r"\1")
    groups = f"[{_GROUPING}{',' if mark == '.' else '.'}]"
    whole = rf"\d+|[1-9]\d{{0,2}}({groups}\d{{3}})+"
    pattern = rf"^[+-]?(({whole})([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?$"
    readable = mask(pc.match_substring_regex(text, pattern))
    digits = pc.replace_substring_regex(pc.if_else(readable, text, "nan"), groups, "")
    values = floats(pc.replace_substring(digits, ",", ".")).copy()
    rest = np.flatnonzero(~readable & ~blank(cells))
    words = pc.ascii_lower(text.take(rest))
    values[rest] = _durations(words)
    for word, value in (("true", 1), ("false", 0), ("inf", np.inf), ("-inf", -np.inf)):
        values[rest[mask(pc.equal(words, word))]] = value
    unreadable = np.zeros(len(cells), bool)
    unreadable[rest] = np.isnan(values[rest])
    return Parsed(values, unreadable)


def _durations(text: pa.ChunkedArray) -> np.ndarray:
    parts = pc.extract_regex(text, DURATION)
    days = 24 * field(parts, "days")
    hours = field(parts, "hours") + field(parts, "minutes") / 60 + field(parts, "seconds") / 3600
    minus = mask(pc.equal(pc.struct_field(parts, "minus"), "-"))
    # Python and pandas write minus one hour as "-1 days +23:00:00".
    return np.where(minus, np.where(days > 0, hours - days, -hours), days + hours)
