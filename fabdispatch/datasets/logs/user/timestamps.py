"""Cells as points in time: hours since 1970 in UTC, or since midnight for a time of day."""

import re
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fabdispatch.datasets.logs.user.cells import Parsed, blank, cast, distinct, floats, mask
from fabdispatch.datasets.logs.user.numbers import PER_HOUR, field, read_numbers
from fabdispatch.datasets.logs.user.table import Table, is_text, spread
from fabdispatch.datasets.tables.old_reader import NUMERIC_DAY, date_orders, read_day

DAILY = "time of day"
COUNT = "count"  # A clock in plain numbers, whose unit is unknown and is kept.
SERIAL = "days since 1900"  # How spreadsheets store dates.
_DAY_FIRST, _MONTH_FIRST, _DIGITS = "day first", "month first", "digits"

_ZONES = {"z": 0, "utc": 0, "gmt": 0, "": 0, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3}
_ZONES |= {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_ZONES |= {"jst": 9, "kst": 9, "sgt": 8}
# A time is cut at its first colon. The two halves have few distinct values, even in a big log.
_BEFORE = r"^(?P<day>.*?)(?:^|[\s,t_]+)(?P<hour>[01]?\d|2[0-4])$"
_AFTER = (
    r"^(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:[.,]\d+)?))?\pZ*(?P<half>[ap]m)?\s*"
    rf"(?P<zone>{'|'.join(filter(None, _ZONES))})?\s*"
    r"(?:(?P<sign>[+-])(?P<ahead>\d\d?):?(?P<ahead_minutes>\d\d)?)?(?P<year> \d{4})?$"
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]*\s+|(?<=\d)(st|nd|rd|th)\b")
_COMPACT = r"^(\d{4})(\d\d)(\d\d)[t_ ]?(\d\d)(\d\d)(\d\d)(z?)$"
_MAX_DAYS = 100_000


def number_form(values: np.ndarray) -> str:
    """How these numbers count time, if they can hardly be anything else. Zero means none."""
    values = values[values > 0] if not (values < -1).any() else values[:0]
    if not len(values):
        return ""
    low, high = values.min(), values.max()
    for scale in (1, 1e6):  # 20240131, or 20240131143000.
        if low >= 1990e4 * scale and high < 2100e4 * scale:
            days = np.unique(values // scale)
            if (values % 1 == 0).all() and all(_day(f"{day:.0f}", True) for day in days):
                return _DIGITS
    for unit, per_hour in PER_HOUR.items():
        first, last = (1970 + value / per_hour / 8766 for value in (low, high))
        if 2000 < first <= last < min(2060, first + 15):
            return unit
    return ""


def read_times(table: Table, name: str, form: str = "") -> Parsed:
    """The column's times. `form` says how numbers count, or which way round 01/02/2024 is."""
    cells = table[name]
    if pa.types.is_time(cells.type):
        hours = floats(cells.cast(pa.time64("ns")).cast(pa.int64())) / PER_HOUR["ns"]
        return Parsed(hours, np.zeros(len(cells), bool), DAILY)
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return _of_timestamps(cells)
    if form == COUNT or _are_numbers(cells):
        return _of_numbers(table, name, form)
    for zone in (None, "UTC"):
        if (plain := cast(cells, pa.timestamp("us", zone))) is not None:
            return _of_timestamps(plain)
    return _of_text(table, name, cells, form)


def _are_numbers(cells: pa.ChunkedArray) -> bool:
    """Whether the cells are plain numbers: a new file may spell out what training counted."""
    if not is_text(cells):
        return True
    sample = spread(cells, 200)
    return sum(bool(re.fullmatch(r"[+-]?[\d\s]+([.,]\d+)?(e\+?\d+)?", c, re.I)) for c in sample) > (
        len(sample) / 2
    )


def _of_timestamps(cells: pa.ChunkedArray) -> Parsed:
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("s"))
    hours = floats(cells.cast(pa.int64())) / PER_HOUR[cells.type.unit]
    return Parsed(hours, np.zeros(len(cells), bool))


def _of_numbers(table: Table, name: str, form: str) -> Parsed:
    values, unreadable, _ = read_numbers(table, name)
    if form == SERIAL and not number_form(values):
        return Parsed(np.where(values > 0, (values - 25569) * 24, np.nan), unreadable, form)
    form = COUNT if form == COUNT else number_form(values) or (form if form in PER_HOUR else COUNT)
    if form == COUNT:
        return Parsed(values, unreadable, form)
    values[values <= 0] = np.nan
    if form in PER_HOUR:
        return Parsed(values / PER_HOUR[form], unreadable, form)
    cells, codes = distinct(pa.chunked_array([values]))
    return Parsed(_of_text(table, name, cells, "").values[codes], unreadable, form)


def _day(text: str, day_first: bool) -> datetime | None:
    text = _WEEKDAY.sub("", text)
    if not 6 <= len(text) <= 30 or sum(map(str.isdigit, text)) < 3:
        return None
    if len(text) == 8 and text.isdigit():
        text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
    return read_day(text, day_first)


def _halves(text: pa.Array) -> tuple[pa.Array, pa.Array]:
    text = pc.ascii_lower(text.fill_null(""))
    if pc.match_substring(text, ":").false_count:
        text = pc.replace_substring_regex(text, _COMPACT, r"\1-\2-\3 \4:\5:\6\7")
        timed = pc.match_substring(text, ":")
        text = pc.if_else(timed, text, pc.binary_replace_slice(text, 2**30, 2**30, " 0:00"))
    halves = pc.split_pattern(text, ":", max_splits=1)
    return pc.list_element(halves, 0), pc.list_element(halves, 1)


def _days_and_hours(cells: pa.ChunkedArray) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The distinct days as written, each row's index into them, and its hours on that day."""
    (before, left), (after, right) = (
        distinct(pa.chunked_array(half)) for half in zip(*map(_halves, cells.chunks), strict=True)
    )
    before, after = pc.extract_regex(before, _BEFORE), pc.extract_regex(after, _AFTER)
    half, zone, sign, year = (
        pc.struct_field(after, part).cast(pa.string()) for part in ("half", "zone", "sign", "year")
    )
    ahead = field(after, "ahead") + field(after, "ahead_minutes") / 60
    rest = field(after, "minute") / 60 + field(after, "second") / 3600
    rest += 12 * mask(pc.equal(half, "pm")) - np.where(mask(pc.equal(sign, "-")), -ahead, ahead)
    zones, codes = distinct(zone)
    rest -= np.array([_ZONES[zone] for zone in zones.to_pylist()])[codes]
    hours = field(before, "hour")[left]
    hours[mask(pc.not_equal(half, ""))[right]] %= 12
    hours += rest[right]

    days, codes = distinct(pc.struct_field(before, "day").cast(pa.string()).fill_null("?"))
    codes = codes[left]
    if mask(pc.not_equal(year, "")).any():  # As in "Mon Mar 11 06:00:00 2024".
        days, codes = distinct(pc.binary_join_element_wise(days.take(codes), year.take(right), ""))
    return days[:_MAX_DAYS].to_pylist() + ["?"] * (len(days) - _MAX_DAYS), codes, hours


def _of_text(table: Table, name: str, cells: pa.ChunkedArray, form: str) -> Parsed:
    days, codes, hours = _days_and_hours(cells)
    filled = ~blank(cells)
    dayless = np.array([not day for day in days])[codes] & filled
    if dayless.sum() > filled.sum() / 2:
        hours, form = np.where(dayless, hours, np.nan), DAILY
    else:
        day_first, form = _order(table, name, days, form)
        starts = np.full(len(days), np.nan)
        for index, start in enumerate(_day(day, day_first) for day in days):
            if start:
                starts[index] = (start - datetime(1970, 1, 1)) / timedelta(hours=1)
        hours += starts[codes]
    return Parsed(hours, filled & np.isnan(hours), form)


def _order(table: Table, name: str, days: list[str], form: str) -> tuple[bool, str]:
    """Whether 01/02/2024 has its day first, and the form to remember for later files."""
    if not any(day and day[2] != "." for day in map(NUMERIC_DAY.fullmatch, days)):
        return True, ""
    orders = date_orders(days) or date_orders(table.samples)
    if len(orders) == 2:
        # The rarer order then fails cell by cell, which names its line.
        votes = [order for day in days + table.samples for order in date_orders([day])]
        orders = {max(sorted(orders), key=votes.count)}
    if orders:
        form = _DAY_FIRST if "day" in orders else _MONTH_FIRST
    if form.startswith((_DAY_FIRST, _MONTH_FIRST)):
        return form.startswith(_DAY_FIRST), form
    # Read the wrong way round, a log of a few days lies scattered over as many months.
    every = {day[0] for day in map(NUMERIC_DAY.match, days + table.samples) if day}
    spans = []
    for day_first in (True, False):
        starts = [start for day in every if (start := read_day(day, day_first))]
        spans.append((max(starts) - min(starts)).days if starts else 0)
    if 5 * min(spans) > max(spans):
        row = int(mask(pc.match_substring_regex(table[name], r"^\d\d?[/-]")).argmax())
        cause = f"{table[name][row].as_py()!r} could have the day or the month first"
        raise table.error(row, name, f"{cause}; write dates as 2024-01-31")
    first = spans[0] < spans[1]
    return first, f"{_DAY_FIRST if first else _MONTH_FIRST}, presumably" if max(spans) else ""
