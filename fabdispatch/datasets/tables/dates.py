"""Cells as points in time: seconds since 1970 in UTC, or since midnight for a time of day."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fabdispatch.datasets.tables.durations import SECONDS, TICKS_PER_SECOND
from fabdispatch.datasets.tables.parsing import (
    AmbiguousError,
    Cells,
    Parsed,
    as_column,
    as_floats,
    as_mask,
    cast_whole,
    distinct,
    is_blank,
    is_text,
)

DIGITS = "digits"  # Numbers such as 20240131 or 20240131143000.
SPREADSHEET = "spreadsheet"  # Days since the end of 1899.

_ZONES = {"z": 0, "utc": 0, "gmt": 0, "": 0, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3}
_ZONES |= {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_ZONES |= {"jst": 9, "kst": 9, "sgt": 8, "mez": 1, "mesz": 2}
# A time is cut at its first colon. The two halves have few distinct values, even in a big table.
_BEFORE = r"^(?P<day>.*?)(?:^|[\s\pZ,t_]+)(?P<hour>[01]?\d|2[0-4])$"
_AFTER = (
    r"^(?P<minute>[0-5]\d)(?::(?P<second>(?:[0-5]\d|60)(?:[.,]\d+)?))?"
    r"\pZ*(?:(?P<half>[ap])\.?m\.?)?\s*"
    rf"(?P<zone>{'|'.join(filter(None, _ZONES))})?\s*"
    r"(?:(?P<sign>[+-])(?P<ahead>\d\d?):?(?P<ahead_minutes>\d\d)?)?(?P<year> \d{4})?$"
)
_COMPACT = r"^(\d{4})(\d\d)(\d\d)[t_ ]?(\d\d)(\d\d)(\d\d)(z?)$"
_DOTTED_CLOCK = r"^([^:]{6,}[ -])(\d\d)\.(\d\d)\.(\d\d)"  # As Oracle and Db2 write it.
_NUMERIC_DAY = re.compile(r"(\d\d?)([/.-])(\d\d?)\2(\d{4}|\d\d)(?!\d)")
_FILLERS = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]*\s+|(?<=\d)(st|nd|rd|th)\b| at$")
_LAYOUTS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%d %b %y", "%b %d %Y", "%B %d %Y", "%Y %b %d")
_EPOCH = datetime(1970, 1, 1)
_SPREADSHEET_EPOCH = 25_569  # The first day of 1970.
_MAX_DAYS = 100_000  # Distinct days. More are no dates, and would take long to try.
_LONG_WEEKEND = 5  # Days.


@dataclass(frozen=True, eq=False)
class Dates(Parsed):
    """A column of points in time, in seconds.

    Attributes:
        day_first: How dates such as 01/02/2024 were read; None if the column has none.
        time_of_day: The cells have no day, so the values count from midnight.
    """

    day_first: bool | None = None
    time_of_day: bool = False


def _midnight(text: str, day_first: bool | None) -> float:
    """When the day that `text` names begins, or NaN if it names none."""
    text = _FILLERS.sub("", text)
    if not 6 <= len(text) <= 30 or sum(map(str.isdigit, text)) < 3:
        return np.nan
    layouts: tuple[str, ...] = _LAYOUTS
    if len(text) == 8 and text.isdigit():
        layouts = ("%Y%m%d",)
    elif numeric := _NUMERIC_DAY.fullmatch(text):
        order = "%d %m" if day_first or numeric[2] == "." else "%m %d"
        layouts = (f"{order} {'%Y' if len(numeric[4]) == 4 else '%y'}",)
    spaced = re.sub(r"[\s/.,年月日-]+", " ", text).strip().replace("sept ", "sep ")
    for layout in layouts:
        with suppress(ValueError):
            return (datetime.strptime(spaced, layout) - _EPOCH).total_seconds()
    return np.nan


def _numeric_day(text: str) -> re.Match[str] | None:
    """The day in text such as 01/02/2024. With dots the day always comes first."""
    day = _NUMERIC_DAY.match(_FILLERS.sub("", text.strip().lower()))
    return day if day and day[2] != "." else None


def day_comes_first(texts: Iterable[str], continuous: bool = False) -> bool | None:
    """Whether some cells prove that dates such as 01/02/2024 have their day first.

    Args:
        texts: Cells of any kind. Those that are no such dates count for nothing.
        continuous: The cells record events day after day. Read the wrong way round, those days
            lie a month apart, which then settles the order too.

    Returns:
        None if the cells prove neither order. If they show both, it is the commoner one, so that
        the other dates are unreadable, each on its own line.
    """
    days = {day[0] for day in map(_numeric_day, texts) if day}
    starts = {first: np.sort([_midnight(day, first) for day in days]) for first in (True, False)}
    valid = {first: np.isfinite(starts[first]).sum() for first in starts}
    if valid[True] != valid[False]:
        return bool(valid[True] > valid[False])
    if not continuous or len(days) < 2 or valid[True] < len(days):
        return None
    usual_gap = {first: np.median(np.diff(starts[first])) / SECONDS["d"] for first in starts}
    close = [first for first in starts if usual_gap[first] <= _LONG_WEEKEND]
    return close[0] if len(close) == 1 else None


def date_count(values: np.ndarray) -> str:
    """How plain numbers would count time, if they were dates of recent years.

    Args:
        values: The numbers. NaN, 0 and -1 stand for no date.

    Returns:
        `DIGITS`, `SPREADSHEET`, the unit of a count since 1970 ("s", "ms", "us" or "ns"), or "".
        Many other quantities fall in the range of `SPREADSHEET`.
    """
    dates = values[values > 0]
    if not len(dates) or (values < -1).any():
        return ""
    low, high = dates.min(), dates.max()
    for scale in (1, 1e6):
        if low >= 1990e4 * scale and high < 2100e4 * scale and (dates % 1 == 0).all():
            days = np.unique(dates // scale)
            if not any(np.isnan(_midnight(f"{day:.0f}", True)) for day in days):
                return DIGITS
    if 36_526 <= low <= high < min(58_000, low + 2000):
        return SPREADSHEET
    year = 365.25 * SECONDS["d"]
    for unit, ticks in TICKS_PER_SECOND.items():
        first, last = 1970 + low / ticks / year, 1970 + high / ticks / year
        if 2000 < first <= last < min(2060, first + 15):
            return unit
    return ""


def dates_from_numbers(values: np.ndarray, count: str) -> np.ndarray:
    """Seconds since 1970, from numbers that count time as `date_count` says."""
    values = np.where(values > 0, values, np.nan)
    if count == DIGITS:
        days, codes = distinct(pa.array(values))
        return parse_dates(days).values[codes]
    if count == SPREADSHEET:
        return np.round((values - _SPREADSHEET_EPOCH) * SECONDS["d"], 3)
    return values / TICKS_PER_SECOND[count]


def parse_dates(cells: Cells, day_first: bool | None = None) -> Dates:
    """Read a column of dates, with or without times, or of times of day alone.

    Args:
        cells: Text, or Arrow's dates, timestamps or times. Times with a zone are given in UTC.
        day_first: The order of 01/02/2024, to go by if the column does not show its own.

    Raises:
        AmbiguousError: Nothing tells whether the day or the month comes first.
    """
    cells = as_column(cells)
    readable = np.zeros(len(cells), bool)
    if pa.types.is_time(cells.type):
        nanoseconds = as_floats(cells.cast(pa.time64("ns")).cast(pa.int64()))
        return Dates(nanoseconds / 1e9, readable, time_of_day=True)
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("s"))
    if pa.types.is_timestamp(cells.type):
        seconds = as_floats(cells.cast(pa.int64()))
        seconds /= TICKS_PER_SECOND[cells.type.unit]
        return Dates(seconds, readable)
    if not is_text(cells):
        cells = cells.cast(pa.string())
    for zone in (None, "UTC"):
        if (whole := cast_whole(cells, pa.timestamp("us", zone))) is not None:
            return parse_dates(whole)
    return _parse_text(cells, day_first)


def _parse_text(cells: pa.ChunkedArray, day_first: bool | None) -> Dates:
    days, codes, seconds = _days_and_seconds(cells)
    filled = ~is_blank(cells)
    dayless = np.array([not day for day in days])[codes] & filled
    if dayless.sum() > filled.sum() / 2:
        seconds = np.where(dayless, seconds, np.nan)
        return Dates(seconds, filled & np.isnan(seconds), time_of_day=True)
    numeric = {code: day for code, day in enumerate(map(_numeric_day, days)) if day}
    if not numeric:
        day_first = None
    elif (shown := day_comes_first(days)) is not None:
        day_first = shown
    elif day_first is None:
        for code, day in numeric.items():
            if int(day[1]) != int(day[3]) and max(int(day[1]), int(day[3])) <= 12:
                cause = f"{day[0]!r} could have the day or the month first"
                row = int((codes == code).argmax())
                raise AmbiguousError(f"{cause}; write dates as 2024-01-31", row)
    seconds += np.array([_midnight(day, day_first) for day in days])[codes]
    return Dates(seconds, filled & np.isnan(seconds), day_first)


def _halves(text: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The text before and after each cell's first colon. A day alone is taken at midnight."""
    text = pc.ascii_lower(pc.utf8_trim_whitespace(text.fill_null("")))
    if pc.match_substring(text, ":").false_count:
        text = pc.replace_substring_regex(text, _COMPACT, r"\1-\2-\3 \4:\5:\6\7")
        text = pc.replace_substring_regex(text, _DOTTED_CLOCK, r"\1 \2:\3:\4")
        timed = pc.match_substring(text, ":")
        text = pc.if_else(timed, text, pc.binary_replace_slice(text, 2**30, 2**30, " 0:00"))
    halves = pc.split_pattern(text, ":", max_splits=1)
    return pc.list_element(halves, 0), pc.list_element(halves, 1)


def _number(matches: pa.ChunkedArray, group: str) -> np.ndarray:
    """A numeric group of a pattern: 0 where it is empty, and NaN where nothing matched."""
    text = pc.replace_substring(pc.struct_field(matches, group), ",", ".")
    return as_floats(pc.if_else(pc.equal(text, ""), "0", text))


def _days_and_seconds(cells: pa.ChunkedArray) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The distinct days as written, each row's index into them, and its seconds on that day."""
    befores, afters = zip(*map(_halves, cells.chunks), strict=True)
    before, before_codes = distinct(pa.chunked_array(befores))
    after, after_codes = distinct(pa.chunked_array(afters))
    before, after = pc.extract_regex(before, _BEFORE), pc.extract_regex(after, _AFTER)
    half, zone, sign, year = (
        pc.struct_field(after, group) for group in ("half", "zone", "sign", "year")
    )

    zones, zone_codes = distinct(zone)
    ahead = _number(after, "ahead") + _number(after, "ahead_minutes") / 60
    ahead = np.where(as_mask(pc.equal(sign, "-")), -ahead, ahead)
    ahead += np.array([_ZONES[zone] for zone in zones.to_pylist()])[zone_codes]
    rest = 60 * _number(after, "minute") + _number(after, "second") - 3600 * ahead
    rest += 12 * 3600 * as_mask(pc.equal(half, "p"))
    seconds = _number(before, "hour")[before_codes]
    seconds[as_mask(pc.not_equal(half, ""))[after_codes]] %= 12
    seconds *= 3600
    seconds += rest[after_codes]

    days, codes = distinct(pc.struct_field(before, "day").fill_null("?"))
    codes = codes[before_codes]
    if as_mask(pc.not_equal(year, "")).any():  # As in "Mon Mar 11 06:00:00 2024".
        joined = pc.binary_join_element_wise(days.take(codes), year.take(after_codes), "")
        days, codes = distinct(joined.fill_null("?"))
    return days[:_MAX_DAYS].to_pylist() + ["?"] * (len(days) - _MAX_DAYS), codes, seconds
