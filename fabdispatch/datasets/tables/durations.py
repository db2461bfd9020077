"""Cells as lengths of time: 90, "1.5 h", "1h 30min", 1:30:00, "2 days 03:00:00" or PT90M."""

import math
import re
import string
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fabdispatch.datasets.tables.numbers import (
    column_mark,
    parse_number,
    parse_numbers,
    parse_plain,
)
from fabdispatch.datasets.tables.parsing import (
    AmbiguousError,
    Cells,
    Parsed,
    as_column,
    as_floats,
    as_mask,
    distinct,
    is_text,
    parse_distinct,
    sample_of,
)

SECONDS = {"ms": 0.001, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0, "w": 604800.0}
TICKS_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}  # The units of Arrow's types.
_UNITS = {
    spelling: unit
    for unit, spellings in {
        "ms": "ms msec millisecond milliseconds",
        "s": "s sec secs second seconds sek sekunden secondes seg segundos secondi 秒 сек",
        "min": "m min mins minute minutes minuten minutos minuti minuty mn 分 分钟 мин",
        "h": "h hr hrs hour hours std stunde stunden heure heures horas hora ore godz uur 小时 ч",
        "d": "d day days tag tage jour jours dias días giorni dni 天",
        "w": "w wk wks week weeks",
    }.items()
    for spelling in spellings.split()
}
_PLURALS = ("seconds", "secs", "minutes", "mins", "hours", "hrs", "days", "weeks", "minuten")
_TERM = r"(?P<number>[\d.,][\d.,'\s]*)(?P<word>[a-z]+)\.?[\s,]*"
_CLOCK = re.compile(r"(?P<hours>\d+):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:[.,]\d+)?))?")
_DAYS_AND_CLOCK = re.compile(rf"(?P<days>-?\d+) days?,? \+?{_CLOCK.pattern}")
_ISO = re.compile(r"p((?:[\d.,]+[wd])*)(?:t((?:[\d.,]+[hms])+))?")
_LONGEST = 100  # Characters. Longer text is a remark.


@dataclass(frozen=True, eq=False)
class Durations(Parsed):
    """A column of lengths of time, in `unit`: a key of `SECONDS`, or "" if nothing named one."""

    unit: str = ""


def unit_named(word: str) -> str:
    """The key of `SECONDS` that a word such as "Hours" or "min." stands for, or ""."""
    return _UNITS.get(word.strip().removesuffix(".").casefold(), "")


def unit_in_heading(heading: str) -> str:
    """The unit that a heading such as "Time (min)", "wait_h" or "Hours per lot" gives, or ""."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).casefold()
    words = re.findall(r"[^\W\d_]+", spaced)
    # Elsewhere in a heading, "min" is a minimum and "second" comes after the first.
    bracketed = re.findall(r"[(\[]\s*(?:in )?([a-z]+)", spaced)
    plurals = [word for word in words if word in _PLURALS]
    is_rate = "/" in spaced or "per" in words
    last = [] if is_rate else words[-1:]
    return next(filter(None, map(unit_named, [*bracketed, *plurals, *last])), "")


def _terms(text: str) -> list[tuple[str, str]]:
    """The numbers and units of text such as "1h 30min", or nothing if it is not of that form."""
    if iso := _ISO.fullmatch(text):
        text = iso[1] + (iso[2] or "")
    text = re.sub(r"(?<=\dh)[0-5]\d$", r"\g<0>min", text)  # As in 1h30.
    if re.sub(_TERM, "", text):
        return []
    terms = [(number, unit_named(word)) for number, word in re.findall(_TERM, text)]
    sizes = [SECONDS.get(unit, 0) for _, unit in terms]
    return terms if all(sizes) and sizes == sorted(set(sizes), reverse=True) else []


def _clock_seconds(clock: re.Match[str]) -> float:
    seconds = float((clock["seconds"] or "0").replace(",", "."))
    return 3600 * int(clock["hours"]) + 60 * int(clock["minutes"]) + seconds


def _converted(number: float | np.ndarray, unit: str, to: str) -> float | np.ndarray:
    return number if unit == to else number * SECONDS[unit] / SECONDS[to]


def parse_duration(text: str, unit: str = "", to: str = "", decimal: str = "") -> float | None:
    """Read one length of time.

    Args:
        text: A number, with or without units, or hours and minutes with a colon.
        unit: The unit of a bare number, as a key of `SECONDS`.
        to: The unit of the result. By default it is `unit`, or else seconds.
        decimal: The decimal mark, for a number that does not show it.

    Returns:
        The length, or None if the text is not one.

    Raises:
        AmbiguousError: The text has two readings, or is a bare number and there is no `unit`.
    """
    to = to or unit or "s"
    if (number := parse_number(text, decimal)) is not None:
        if number and not unit:
            raise AmbiguousError(f"{text!r} has no unit; write it as in '{text.strip()} {to}'")
        return float(_converted(number, unit or to, to))
    text = text.strip().casefold().replace("\N{MINUS SIGN}", "-")
    if len(text) > _LONGEST:
        return None
    # Python and pandas write minus one hour as "-1 days +23:00:00".
    if clock := _DAYS_AND_CLOCK.fullmatch(text):
        return (int(clock["days"]) * SECONDS["d"] + _clock_seconds(clock)) / SECONDS[to]
    sign, unsigned = (-1, text[1:]) if text.startswith("-") else (1, text.removeprefix("+"))
    if clock := _CLOCK.fullmatch(unsigned):
        if not clock["seconds"] and unit in ("min", "s"):
            cause = f"{text!r} could be hours and minutes, or minutes and seconds"
            raise AmbiguousError(f"{cause}; write {text}:00 or 0:{unsigned:0>5}")
        return sign * _clock_seconds(clock) / SECONDS[to]
    terms, total = _terms(unsigned), 0.0
    for digits, own_unit in terms:
        if (number := parse_number(digits, decimal)) is None:
            return None
        total += float(_converted(number, own_unit, to))
    return sign * total if terms and math.isfinite(total) else None


def commonest_unit(texts: list[str]) -> str:
    """The unit that most of these cells are written in, or "" if none has one."""
    units: Counter[str] = Counter()
    for text in texts:
        text = text.strip().casefold().lstrip("+-\N{MINUS SIGN}")[: _LONGEST + 1]
        if _CLOCK.fullmatch(text) or _DAYS_AND_CLOCK.fullmatch(text):
            units["h"] += 1
        elif terms := _terms(text):
            units[terms[-1][1]] += 1
    return max(sorted(units), key=units.__getitem__, default="")


def _without_unit(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_rtrim(text, string.ascii_letters + " ")


def parse_durations(cells: Cells, unit: str = "", to: str = "", decimal: str = "") -> Durations:
    """Read a column of lengths of time.

    Args:
        cells: Text, numbers, or Arrow's durations or times of day.
        unit: The unit of bare numbers, as a key of `SECONDS`.
        to: The unit of the result. By default it is `unit`, or else the cells' commonest.
            Where neither `unit` nor any cell names one, the numbers are returned as they are.
        decimal: The decimal mark to go by if the column does not show its own.

    Raises:
        AmbiguousError: A cell has two readings, or lacks the unit that other cells have.
    """
    cells = as_column(cells)
    if pa.types.is_time(cells.type):
        cells = cells.cast(pa.time64("ns")).cast(pa.int64()).cast(pa.duration("ns"))
    if pa.types.is_duration(cells.type):
        to = to or unit or "h"
        seconds = as_floats(cells.cast(pa.int64())) / TICKS_PER_SECOND[cells.type.unit]
        return Durations(seconds / SECONDS[to], np.zeros(len(cells), bool), to)
    own = commonest_unit(sample_of(cells, 1000)) if is_text(cells) else ""
    if not own:
        bare = parse_numbers(cells, decimal)
        if bare.unreadable.any() and is_text(cells):
            own = commonest_unit(sample_of(cells.filter(bare.unreadable), 1000))
        if not own:
            to = (to or unit) if unit else ""
            return Durations(np.asarray(_converted(bare.values, unit, to)), bare.unreadable, to)
    to = to or unit or own
    decimal = column_mark(_without_unit(cells), decimal)

    def parse_many(text: pa.ChunkedArray) -> np.ndarray:
        numbers = parse_plain(_without_unit(text), decimal)
        words, codes = distinct(pc.utf8_ltrim(text, string.digits + "-., "))
        units = np.array([unit_named(word) if word else unit for word in words.to_pylist()])
        values = np.full(len(text), np.nan)
        for name in set(units) - {""}:
            rows = (units == name)[codes]
            values[rows] = _converted(numbers[rows], name, to)
        # Fractions of a second make most cells distinct, so h:mm:ss is read in bulk too.
        timed = as_mask(pc.match_substring_regex(text, r"^\d{1,9}:[0-5]\d:[0-5]\d(\.\d+)?$"))
        parts = as_floats(pc.list_flatten(pc.split_pattern(text.filter(timed), ":")))
        values[timed] = parts.reshape(-1, 3) @ [3600, 60, 1] / SECONDS[to]
        return values

    parsed = parse_distinct(cells, parse_many, lambda text: parse_duration(text, unit, to, decimal))
    return Durations(parsed.values, parsed.unreadable, to)
