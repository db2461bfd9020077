"""How long each row of a planner's table takes: setup, plus a time for the lot or each piece."""

import re
from dataclasses import dataclass

import numpy as np

from fabdispatch.datasets.jobshop.formats.planner import headings
from fabdispatch.datasets.jobshop.formats.planner.headings import pieces_in, unit_of
from fabdispatch.datasets.jobshop.formats.planner.sheet import Sheet
from fabdispatch.datasets.jobshop.instance import MAX_DURATION
from fabdispatch.datasets.tables.durations import (
    SECONDS,
    commonest_unit,
    parse_durations,
    unit_named,
)
from fabdispatch.datasets.tables.names import ask, words
from fabdispatch.datasets.tables.parsing import is_blank
from fabdispatch.datasets.tables.roles import option

_NOT_TIME = {"pc", "pcs", "piece", "pieces", "ea", "each", "st", "stk", "stuck", "kg", "szt", "pz"}


@dataclass(frozen=True)
class Times:
    """Each row's duration, in `unit`: a key of `SECONDS`, or "" if the table names none."""

    values: np.ndarray
    unit: str


@dataclass(frozen=True)
class _Columns:
    """The columns that a duration is made of. `total` only checks the others."""

    run: str
    setup: str | None
    quantity: str | None
    base: str | None
    total: str | None


def read_times(sheet: Sheet, jobs: np.ndarray) -> Times:
    """The durations, in the smallest unit that the table uses."""
    columns = _time_columns(sheet)
    names = list(filter(None, (columns.run, columns.setup, columns.total)))
    labels = _unit_labels(sheet, names)
    unit, values = _in_one_unit(sheet, labels, may_be_empty=columns.setup)
    setup = values[columns.setup] if columns.setup else 0
    quantity = _quantities(sheet, columns.quantity, jobs) if columns.quantity else None
    pieces = _pieces(sheet, columns, labels[columns.run], quantity)
    base = _quantities(sheet, columns.base, jobs) if columns.base else np.array(pieces or 1)
    sheet.table.refuse(base == 0, columns.base or "", "a quantity above 0", "correct it")
    lots = 1 if quantity is None else quantity / base
    readings = {
        by_piece: setup + values[columns.run] * (lots if by_piece else 1)
        for by_piece in ((False, True) if pieces is None else (pieces > 0,))
    }
    if columns.total:
        total = values[columns.total]
        readings = {
            by_piece: times
            for by_piece, times in readings.items()
            if np.allclose(times, total, 0.01) or np.allclose(times - setup, total, 0.01)
        }
        if not readings:
            doubt = f"{columns.total} is not the sum of the other times"
            raise ask(sheet.table.where(), doubt, *(option("ignore", name) for name in names))
    if len(readings) > 1:
        doubt = f"{columns.run} could be for the whole of {columns.quantity}, or for each piece"
        options = option("duration", columns.run), option("piece_time", columns.run)
        raise ask(sheet.table.where(), doubt, *options)
    ((by_piece, times),) = readings.items()
    fix = "correct it, or use a larger unit"
    sheet.table.refuse(times > MAX_DURATION, columns.run, f"at most {MAX_DURATION:,} in all", fix)
    sheet.take("piece_time" if by_piece else "duration", [columns.run])
    formula = f"{columns.setup} + {columns.run}" if columns.setup else columns.run
    if by_piece:
        formula += f" x {columns.quantity}"
        formula += f" / {columns.base or pieces}" if (base != 1).any() else ""
    else:
        sheet.roles |= {"quantity": [], "base_quantity": []}
    if formula != columns.run:
        sheet.notes.append(f"A step takes {formula}.")
    return Times(times, unit)


def _time_columns(sheet: Sheet) -> _Columns:
    setup, quantity = sheet.one(headings.SETUP), sheet.one(headings.QUANTITY)
    given = [name for role in ("duration", "piece_time") if (name := sheet.given.get(role))]
    fitting = [*sheet.fitting(headings.PIECE_TIME), *sheet.fitting(headings.DURATION)]
    fitting = list(dict.fromkeys(fitting))
    if given:  # That settles which of the times is meant.
        sheet.free = [name for name in sheet.free if not headings.ANY_TIME.fits(name)]
        fitting = given
    for name in filter(headings.is_rate, fitting):
        raise sheet.table.error(None, name, "this is a rate; give the time for each piece")
    # Of two times, one may be the total: by its heading, or because the other is for each piece.
    totals = list(filter(headings.TOTAL.fits, fitting))
    totals = totals or [name for name in fitting if not _says_pieces(name)]
    total = totals[0] if len(fitting) == 2 and len(totals) == 1 and not given else None
    run, *others = (name for name in fitting if name != total)
    if any(
        sheet.cells[name] != sheet.cells[run] or unit_of(name) != unit_of(run) for name in others
    ):
        raise sheet.either("duration", fitting)
    sheet.free = [name for name in sheet.free if name not in fitting]
    if setup and headings.TOTAL.fits(run) and "setup" not in sheet.given:
        doubt = f"{run} may or may not include {setup}"
        raise ask(sheet.table.where(), doubt, option("ignore", setup), option("setup", setup))
    return _Columns(run, setup, quantity, sheet.one(headings.BASE_QUANTITY), total)


def _says_pieces(name: str) -> bool:
    return bool(pieces_in(name)) or headings.PIECE_TIME.fits(name)


def _pieces(
    sheet: Sheet, columns: _Columns, labels: list[str], quantity: np.ndarray | None
) -> int | None:
    """How many pieces the run time is for: 0 for the whole operation, and None if in doubt."""
    said = {pieces_in(label) for label in {columns.run, *labels}} - {None}
    if len(said) > 1:
        raise sheet.table.error(None, columns.run, "its times are for different numbers of pieces")
    pieces = said.pop() if said else None
    if sheet.given.get("duration"):
        return 0
    if columns.base and pieces is not None:
        doubt = f"{columns.run} and {columns.base} each say how many pieces the time is for"
        raise ask(sheet.table.where(), doubt, option("ignore", columns.base))
    if columns.base and not headings.TOTAL.fits(columns.run):
        pieces = 1
    if sheet.given.get("piece_time") or headings.PIECE_TIME.fits(columns.run):
        pieces = pieces or 1
    if quantity is None and pieces:
        doubt = f"{columns.run} is for each piece, but no column is known to be the quantity"
        options = option("quantity", "HEADING"), option("duration", columns.run)
        raise ask(sheet.table.where(), doubt, *options)
    is_whole = quantity is None or (quantity == 1).all() or headings.TOTAL.fits(columns.run)
    return 0 if pieces is None and is_whole else pieces


def _quantities(sheet: Sheet, name: str, jobs: np.ndarray) -> np.ndarray:
    """A job's quantity may stand on just one of its rows."""
    values, blank = sheet.numbers(name), is_blank(sheet.table[name])
    once = np.full(jobs.max() + 1, np.nan)
    once[jobs[~blank]] = values[~blank]
    once[np.bincount(jobs, ~blank) != 1] = np.nan
    values = np.where(blank, once[jobs], values)
    fix = f"correct it, or pass the column over with {option('ignore', name)}"
    sheet.table.refuse(~(values >= 0), name, "a quantity", fix)
    return values


def _unit_labels(sheet: Sheet, names: list[str]) -> dict[str, list[str]]:
    """For each time column, what gives each row's unit: its heading, or a cell beside it."""
    units = sheet.fitting(headings.UNIT) if "unit" in sheet.given else _unit_columns(sheet)
    above = {name: own for name in names if unit_of(own := sheet.units.get(name, ""))}
    labels = {name: [above.get(name, name)] * len(sheet.table) for name in names}
    position = sheet.table.names.index
    for column in units:
        left = [name for name in names if position(name) < position(column)]
        if len(units) > 1 or any(map(headings.SETUP.fits, words(column))):
            owners = [max(left or names, key=position)]
        else:
            owners = [name for name in names if not unit_of(name)] or names[:1]
        for owner in owners:
            own, cells = unit_of(owner), sheet.cells[column]
            allowed = {own} if own else set(SECONDS)
            wrong = np.isin(
                cells, [cell for cell in set(cells) if cell and unit_of(cell) not in allowed]
            )
            expected = f"{own}, as {owner} says" if own else "a unit such as s, min or h"
            sheet.table.refuse(
                wrong, column, expected, f"correct it, or {option('ignore', column)}"
            )
            labels[owner] = [cell or above.get(owner, owner) for cell in cells]
    if units:
        sheet.take("unit", units)
    return labels


def _unit_columns(sheet: Sheet) -> list[str]:
    """Those whose cells are all units of time, or whose heading says so. Some count pieces."""
    found = []
    for name in sheet.free:
        cells = set(sheet.cells[name]) - {""}
        if headings.UNIT.fits(name):
            is_unit = not {"".join(words(cell)) for cell in cells} <= _NOT_TIME
        else:  # Single letters are more likely to be grades or sizes.
            is_unit = all(
                cell[0].isalpha() and unit_named(cell.partition("/")[0]) for cell in cells
            )
            is_unit &= not cells <= set("SMDWsmdw")
        if is_unit:
            found.append(name)
    return found


def _in_one_unit(
    sheet: Sheet, labels: dict[str, list[str]], may_be_empty: str | None
) -> tuple[str, dict[str, np.ndarray]]:
    """The smallest unit that is used, and each column's times in it."""
    row_units, used = {}, {}
    for name, texts in labels.items():
        named = {text: unit_of(text) for text in set(texts)}
        row_units[name] = np.array([named[text] for text in texts])
        # Digits make no difference to a cell's unit, so few cells need a look.
        written = {re.sub(r"\d+", "10", cell) for cell in set(sheet.cells[name])}
        used[name] = {*named.values(), *(commonest_unit([cell]) for cell in written)} - {""}
    unit = min(set().union(*used.values()), key=SECONDS.__getitem__, default="")
    values = {}
    for name, units in row_units.items():
        sheet.check_dots(name)
        cells, times = sheet.table[name], np.empty(len(units))
        for own in np.unique(units).tolist():
            rows = np.flatnonzero(units == own)
            with sheet.table.parsing(name, rows):
                parsed = parse_durations(cells.take(rows), own, unit, sheet.table.decimal)
            times[rows] = parsed.values
            if parsed.unit != unit and (parsed.values > 0).any():
                row, fix = rows[(parsed.values > 0).argmax()], "add it, as in 'Time (min)'"
                raise sheet.table.error(row, name, f"this time has no unit, and others do; {fix}")
        if name == may_be_empty:
            times[np.isin(sheet.cells[name], ["", "-"])] = 0
        else:
            sheet.filled(name)
        sheet.table.refuse(~(times >= 0), name, "a time from 0 up", "write it as 90 or 1.5 h")
        values[name] = times
    return unit, values
