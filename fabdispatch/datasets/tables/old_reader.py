"""The one reader of small delimited text tables, as programs, people and spreadsheets save them."""

import csv
import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from difflib import get_close_matches
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TypeVar

from fabdispatch._util.files import read_text
from fabdispatch.errors import InputError, unknown

SEPARATORS = "\t;,|"
MAX_TITLE_LINES = 100
MAX_MEGABYTES = 50

PLAIN_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
EITHER_MARK = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
GROUPED_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}([.,'\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
NUMERIC_DAY = re.compile(r"(\d\d?)([/.-])(\d\d?)\2(\d{4}|\d\d)(?!\d)")
CLOCK = re.compile(r"[\s,T]+(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?\s*([ap]m)?$", re.IGNORECASE)
DAYS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%d %b %y", "%b %d %Y", "%B %d %Y")

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Header:
    """The column names as the file spells them, on `line`, counted from 1."""

    line: int
    separator: str
    names: tuple[str, ...]


def find_header(lines: Iterable[str], required: Sequence[str], source: object = "table") -> Header:
    """The first line that holds every required name, in any case, under some separator.

    This settles title rows and the separator at once. `source` names the file in errors.
    """
    best, absent = None, list(required)
    for number, line in enumerate(islice(lines, MAX_TITLE_LINES), 1):
        for separator in sorted(SEPARATORS, key=line.count, reverse=True):
            with suppress(csv.Error):
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                header = Header(number, separator, tuple(cell.strip() for cell in cells))
                folded = {name.casefold() for name in header.names}
                missing = [name for name in required if name.casefold() not in folded]
                if any(folded) and not missing:
                    return header
                if any(folded) and (best is None or len(missing) < len(absent)):
                    best, absent = header, missing
    if best is None:
        raise InputError(f"{source}: the file is empty; it needs the columns {', '.join(required)}")
    spare = {name.casefold(): name for name in best.names}
    for name in required:
        spare.pop(name.casefold(), None)
    if close := get_close_matches(absent[0].casefold(), spare, n=1):
        fix = f"is {spare[close[0]]!r} a misspelling of it?"
    else:
        fix = f"the header needs {', '.join(required)}, separated by tabs, commas, ; or |"
    raise InputError(f"{source}, line {best.line}: the column {absent[0]} is missing; {fix}")


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that some cell uses in a way that cannot be a thousands separator."""
    ends = (re.fullmatch(r"[+-]?[\d.,'\s]*([.,])\d+", text) for text in cells)
    return {
        end[1]
        for end in ends
        if end and end[0].count(end[1]) == 1 and not EITHER_MARK.fullmatch(end[0])
    }


def date_orders(cells: Iterable[str]) -> set[str]:
    """Holds "day" if some date can only be day first, and "month" likewise."""
    days = filter(None, map(NUMERIC_DAY.match, cells))
    pairs = [(int(day[1]), int(day[3])) for day in days if day[2] != "."]
    return {"day" if a > b else "month" for a, b in pairs if min(a, b) <= 12 < max(a, b)}


def read_day(text: str, day_first: bool) -> datetime | None:
    """The start of the day that `text` names, if it names one. Dots always put the day first."""
    formats: Sequence[str] = DAYS
    if numeric := NUMERIC_DAY.fullmatch(text):
        order = "%d %m" if day_first or numeric[2] == "." else "%m %d"
        formats = [f"{order} {'%Y' if len(numeric[4]) == 4 else '%y'}"]
    for spelling in formats:
        with suppress(ValueError):
            return datetime.strptime(re.sub(r"[\s/.,-]+", " ", text), spelling)
    return None


@dataclass(eq=False)
class Table:
    """The rows of one file. How it writes numbers and dates is judged from all of them."""

    path: Path
    header: Header
    rows: list["Row"] = field(default_factory=list, repr=False)

    def __iter__(self) -> Iterator["Row"]:
        return iter(self.rows)

    @cached_property
    def _values(self) -> set[str]:
        return {text for row in self.rows for text in row.cells.values()}

    @cached_property
    def decimal_marks(self) -> set[str]:
        return decimal_marks(self._values)

    @cached_property
    def date_orders(self) -> set[str]:
        return date_orders(self._values)


@dataclass(frozen=True, slots=True, eq=False)
class Row:
    """One row's filled cells, by column name in any case. `column in row` tells if it is filled.

    An accessor raises `InputError` for an empty cell, unless it is given a default.
    """

    table: Table
    line: int
    cells: dict[str, str]

    def __contains__(self, column: str) -> bool:
        return column.casefold() in self.cells

    def where(self, column: str | None = None) -> str:
        return f"{self.table.path}, line {self.line}" + (f", column {column}" if column else "")

    def error(self, column: str | None, message: str) -> InputError:
        return InputError(f"{self.where(column)}: {message}")

    def text(self, column: str, default: str | None = None) -> str:
        text = self.cells.get(column.casefold(), default)
        if text is not None:
            return text
        if column.casefold() in map(str.casefold, self.table.header.names):
            raise self.error(
                column, "this cell is empty; fill it in, or remove the row if it is a note or total"
            )
        raise self.error(None, f"this row needs the column {column}; add it to the header")

    def keyword(self, column: str, meanings: Mapping[str, T], default: str | None = None) -> T:
        """What the cell's word, in any case, stands for."""
        word = self.text(column, default)
        for spelling, meaning in meanings.items():
            if spelling.casefold() == word.casefold():
                return meaning
        raise self.error(column, f"{word!r} is not supported; use {' or '.join(meanings)}")

    def number(self, column: str, default: float | None = None) -> float:
        if default is not None and column not in self:
            return default
        text = digits = self.text(column)
        if either := EITHER_MARK.fullmatch(text):
            marks = self.table.decimal_marks
            if either[1] == "," and marks == {"."}:
                digits = text.replace(",", "")
            elif (either[1] == ",") != (marks == {","}):
                plain, decimal = text.replace(either[1], ""), f"{text}0"
                cause = f"the {either[1]!r} in {text!r} could mark thousands or decimals"
                raise self.error(column, f"{cause}; write {plain} or {decimal}")
        elif grouped := GROUPED_NUMBER.fullmatch(text):
            digits = text.replace(grouped[1], "")
        if PLAIN_NUMBER.fullmatch(digits) and math.isfinite(
            value := float(digits.replace(",", "."))
        ):
            return value
        raise self.error(column, f"expected a number such as 12 or 0.5, got {text!r:.60}")

    def percent(self, column: str) -> float:
        """A number that counts hundredths, whether or not a % follows it."""
        digits = self.text(column).removesuffix("%").rstrip()
        return Row(self.table, self.line, {column.casefold(): digits}).number(column)

    def whole(self, column: str, default: int | None = None) -> int:
        value = self.number(column, default)
        if value != int(value):
            raise self.error(column, f"expected a whole number, got {self.text(column)!r}")
        return int(value)

    def date(self, column: str, month_first: bool = False) -> datetime:
        """A date, with or without a time of day. Times with a zone are given in UTC.

        `month_first` is the format's own reading of 01/02/18, used where the file gives no sign.
        """
        text = self.text(column)
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(text)
            return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
        clock = CLOCK.search(text) if len(text) < 60 else None
        day = text[: clock.start()] if clock else text
        numeric = NUMERIC_DAY.fullmatch(day)
        start = read_day(day, numeric is None or self._day_first(column, numeric, month_first))
        hour, minute, second, half = clock.groups("") if clock else ("0", "0", "0", "")
        if start:
            with suppress(ValueError):
                time = datetime.strptime(f"{hour}{half}:{minute}", "%I%p:%M" if half else "%H:%M")
                return datetime.combine(start, time.time()).replace(second=int(float(second or 0)))
        raise self.error(column, f"expected a date such as 2018-01-31 14:30:00, got {text!r:.60}")

    def _day_first(self, column: str, day: re.Match[str], month_first: bool) -> bool:
        if day[2] == "." or int(day[1]) == int(day[3]):
            return True
        orders = self.table.date_orders
        if len(orders) == 1:
            return "day" in orders
        if not orders and month_first and day[2] == "/":
            return False
        cause = (
            "this file has both day-first and month-first dates"
            if orders
            else f"{day[0]!r} could have the day or the month first"
        )
        raise self.error(column, f"{cause}; write dates as 2018-01-31")


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Collection[str] | None = None,
    ignored: Sequence[str] = (),
) -> Table:
    """Read the rows below the header. Given `optional`, a value in any other column is refused."""
    # An accent can be stored in two ways, and names must match whichever was used.
    lines = unicodedata.normalize("NFC", read_text(path, MAX_MEGABYTES)).split("\n")
    table = Table(path, header := find_header(lines, required, path))
    names = [name.casefold() for name in header.names]
    skipped = {name.casefold() for name in ignored}
    known = [*required, *(header.names if optional is None else optional)]
    allowed = {name.casefold() for name in known} - {""}
    widths = []
    for line, cells in records(path, (f"{line}\n" for line in lines[header.line :]), header):
        if cells[0].casefold() == names[0] and [cell.casefold() for cell in cells] == names:
            continue  # Joined files repeat their header.
        row = Row(table, line, {})
        for index, text in enumerate(cells):
            if not text or (name := names[index] if index < len(names) else "") in skipped:
                continue
            if not name:
                fix = f"name the column, or quote cells that hold {header.separator!r}"
                raise row.error(str(index + 1), f"{text!r:.60} is under no heading; {fix}")
            if name not in allowed:
                fix = "remove it" + "".join(f", or head it {notes}" for notes in ignored[:1])
                problem = unknown("column", header.names[index], known)
                raise row.error(header.names[index], f"not supported ({fix}): {problem}")
            if row.cells.setdefault(name, text) != text:
                raise row.error(header.names[index], "two columns have this name; remove one")
        widths.append(len(cells))
        if row.cells:
            table.rows.append(row)
    # Short rows are legal, so only an unfinished last line among full ones gives a cut away.
    full = sum(width >= len(names) for width in widths)
    if (
        lines[-1].strip()
        and widths
        and widths[-1] < len(names)
        and full >= 0.9 * (len(widths) - 1) > 0
    ):
        fix = "copy it again or, if the row is complete, end it with a line break"
        raise InputError(f"{path}, line {len(lines)}: the file seems cut off in mid-row; {fix}")
    return table


def records(path: Path, body: Iterable[str], header: Header) -> Iterator[tuple[int, list[str]]]:
    """Each row that holds anything in the lines below the header, with the line it starts on."""
    ended = False

    def lines() -> Iterator[str]:
        nonlocal ended
        yield from body
        ended = True

    reader = csv.reader(lines(), delimiter=header.separator, skipinitialspace=True)
    line = header.line + 1
    with suppress(csv.Error):
        for cells in reader:
            if ended:  # Only an open quote makes the reader look past a row's last line.
                break
            cells = [cell.strip() for cell in cells]
            if any(cells) and not (cells[0].startswith(("#", "```")) and not any(cells[1:])):
                yield line, cells
            line = header.line + reader.line_num + 1
        else:
            return
    raise InputError(f'{path}, line {line}: a cell never ends; close its quote (") or shorten it')
