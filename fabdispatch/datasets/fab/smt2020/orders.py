"""The order files and initial lots. They may list hundreds of thousands, so they go by column."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fabdispatch.datasets.fab.smt2020.folder import Folder, rows_in, table_in
from fabdispatch.datasets.fab.times import MAX_MINUTES
from fabdispatch.datasets.tables.dates import day_comes_first, parse_dates
from fabdispatch.datasets.tables.names import ask, fold
from fabdispatch.datasets.tables.parsing import AmbiguousError, as_mask, distinct, sample_of
from fabdispatch.datasets.tables.rows import Row
from fabdispatch.datasets.tables.table import Table
from fabdispatch.errors import InputError

REQUIRED = "LOT PART PRIOR PIECES START"
OPTIONAL = "DUE ORDER RDIST REPEAT REPEAT2 RUNITS RPT# LOTSPERRPT HOTLOT CURSTEP"
LABELS = "TRACE"
_OWN_TO_A_LOT = {"lot", "order", "start", "due", "trace", "ignore"}
_A_DATE = "a date such as 2018-01-31 14:30:00"


@dataclass(frozen=True, eq=False)
class Orders:
    """Rows that are alike but for their names and dates. `row` is the first of them.

    Attributes:
        names: Each one's LOT.
        labels: Each one's ORDER.
        at: Minutes from time zero to START.
        lead_time: Minutes from START to DUE; NaN without a due date.
        positions: Where each one stands among the rows of all files.
    """

    row: Row
    names: np.ndarray
    labels: np.ndarray
    at: np.ndarray
    lead_time: np.ndarray
    positions: np.ndarray

    def take(self, rows: np.ndarray | list[int]) -> Self:
        columns = {key: value[rows] for key, value in vars(self).items() if key != "row"}
        return replace(self, **columns)


def repeats(row: Row) -> bool:
    """Whether the row is a stream of releases."""
    if not row.number("REPEAT", 0) and not row.number("RPT#", 0):
        return False
    return row.whole("RPT#") != 1


def read_orders(folder: Folder) -> list[Orders]:
    """Every stream and initial lot by itself, and single lots in groups, in the files' order."""
    tables = [table for table in _tables(folder) if len(table)]
    if not tables:
        raise InputError(f"{folder.path}: no lot ever enters; add a row to order.txt or WIP.txt")
    shown = [_day_first(table) for table in tables]
    # Once one file is day first, the format's own order is no safe guess for the others.
    usual = None if any(shown) else False
    day_first = [usual if own is None else own for own in shown]
    starts = [_seconds(t, "START", first) for t, first in zip(tables, day_first, strict=True)]
    zero = _time_zero(folder, usual, starts)
    orders: list[Orders] = []
    for table, start, first in zip(tables, starts, day_first, strict=True):
        table.refuse(start < zero, "START", "a date from SIM_START on", "see options.def")
        position = sum(len(earlier.at) for earlier in orders)
        orders += _grouped(table, start, _seconds(table, "DUE", first), zero, position)
    return sorted(orders, key=lambda group: group.positions[0])


def _tables(folder: Folder) -> list[Table]:
    listed = folder.options.get("ORDER_FILES")
    files = folder.files("ORDER_FILES", needed=not listed)
    if not listed and (others := folder.resembling("order.txt")):
        doubt = f"{others[0]} may be an order file too"
        fix = "an options.def whose ORDER_FILES names it and order.txt, with ~ before one to skip"
        raise ask(folder.path, doubt, fix, "another folder for it")
    tables = {file.name: table_in(file, REQUIRED) for file in files}
    off = [folder.find(name) for name in listed.switched_off] if listed else []
    # An options.def that names the tools too is a full one, and has the last word.
    is_full = listed and "STATION_FILES" in folder.options
    settled = is_full or (listed and any(_filled(t, "CURSTEP").any() for t in tables.values()))
    wip = folder.find("WIP.txt") if settled else folder.optional("WIP.txt")
    if wip and not settled and wip not in off and wip.name not in tables:
        tables[wip.name] = table_in(wip, REQUIRED)
    if wip and wip.name in tables:  # An empty CURSTEP would turn an initial lot into a release.
        _require(tables[wip.name], "CURSTEP")
    return list(tables.values())


def _filled(table: Table, column: str) -> np.ndarray:
    if column not in table:
        return np.zeros(len(table), bool)
    return as_mask(pc.not_equal(table[column].cast(pa.string()), ""))


def _texts(table: Table, column: str) -> np.ndarray:
    return np.array(table.texts(column) if column in table else [""] * len(table), object)


def _require(table: Table, column: str) -> None:
    if (empty := ~_filled(table, column)).any():
        raise table.empty_cell(int(empty.argmax()), column)


def _day_first(table: Table) -> bool | None:
    columns = (table[name].cast(pa.string()) for name in ("START", "DUE") if name in table)
    return day_comes_first(text for cells in columns for text in sample_of(cells, 200))


def _seconds(table: Table, column: str, day_first: bool | None) -> np.ndarray:
    if column == "START":
        _require(table, column)
    if not _filled(table, column).any():
        return np.full(len(table), np.nan)
    with table.parsing(column):
        dates = parse_dates(table[column], day_first)
    wrong = np.isnan(dates.values) if column == "START" else dates.unreadable
    table.refuse(wrong | dates.time_of_day, column, _A_DATE, "correct it")
    return dates.values


def _time_zero(folder: Folder, day_first: bool | None, starts: list[np.ndarray]) -> float:
    option = folder.options.get("SIM_START")
    if not option or not option.active:
        return min(start.min() for start in starts)
    try:
        date = parse_dates([option.text], day_first)
    except AmbiguousError as error:
        raise InputError(f"{option.where}: {error}") from None
    if date.time_of_day or np.isnan(date.values[0]):
        raise InputError(f"{option.where}: expected {_A_DATE}, got {option.text!r:.60}")
    return date.values[0]


def _grouped(
    table: Table, start: np.ndarray, due: np.ndarray, zero: float, position: int
) -> Iterator[Orders]:
    _require(table, "LOT")
    at, lead_time = (start - zero) / 60, (due - start) / 60
    late = (lead_time < 0) & ~_filled(table, "CURSTEP")
    table.refuse(late, "DUE", "a date that is not before START", "check both dates")
    for column, minutes in (("START", at), ("DUE", lead_time)):
        table.refuse(abs(minutes) > MAX_MINUTES, column, "a nearer date", "check the year")
    kinds = np.isnan(lead_time).astype(np.int64)
    for name in table.names:
        if fold(name) not in _OWN_TO_A_LOT:
            values, codes = distinct(table[name])
            kinds = np.unique(kinds * len(values) + codes, return_inverse=True)[1]
    firsts = np.unique(kinds, return_index=True)[1]
    members = np.split(np.argsort(kinds, kind="stable"), np.cumsum(np.bincount(kinds))[:-1])
    rows = _rows_at(table, firsts)
    is_single = np.array(["CURSTEP" not in rows[i] and not repeats(rows[i]) for i in firsts])
    others = _rows_at(table, np.flatnonzero(~is_single[kinds]))
    names, labels = _texts(table, "LOT"), _texts(table, "ORDER")
    groups = [(rows[firsts[kind]], members[kind]) for kind in np.flatnonzero(is_single)]
    for row, own in [*groups, *((row, np.array([index])) for index, row in others.items())]:
        yield Orders(row, names[own], labels[own], at[own], lead_time[own], position + own)


def _rows_at(table: Table, indices: np.ndarray) -> dict[int, Row]:
    indices = np.sort(indices)
    rows = rows_in(table.take(indices), REQUIRED, OPTIONAL, LABELS)
    return dict(zip(indices.tolist(), rows, strict=True))
