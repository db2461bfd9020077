"""Reading one sheet of a workbook into columns of text, as if it had been saved as CSV."""

import re
import zipfile
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import IO

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from fabdispatch._util.files import File
from fabdispatch.datasets.tables.header import MAX_TITLE_LINES, Record, Wanted, header_among
from fabdispatch.datasets.tables.names import ask, fold
from fabdispatch.datasets.tables.table import Table
from fabdispatch.datasets.tables.text import blocks_of, stored
from fabdispatch.errors import InputError, unknown

MAX_CELLS = 100_000_000
_LAST_CELL = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def read_sheet(
    path: Path, file: File, wanted: Wanted, comment: str, store: IO[bytes], sheet: str | None
) -> Table:
    """The table on `sheet`, or else on the one visible sheet that could be meant."""
    _check_extent(path, file)
    try:
        with path.open("rb") as data, CalamineWorkbook.from_filelike(data) as book:
            sheets = {name: _rows(book, name) for name in _sheet_names(book, file, sheet)}
    except CalamineError as fault:
        cause = "it is cut off, damaged or locked with a password"
        raise InputError(f"{file}: cannot be read as a workbook: {cause} ({fault!s:.80})") from None
    headers = {
        name: header
        for name, rows in sheets.items()
        if (header := header_among(rows[:MAX_TITLE_LINES], wanted))
    }
    if not headers:
        raise InputError(f"{file}: the {'sheet' if sheet else 'workbook'} is empty")
    most = max(header.wanted_count for header in headers.values())
    meant = [name for name, header in headers.items() if wanted.all_in(header.names)]
    meant = meant or [name for name, header in headers.items() if header.wanted_count == most]
    if len(meant) > 1:
        doubt = f"the sheets {' and '.join(meant)} could each be meant"
        raise ask(file, doubt, *(f"`sheet={name!r}`" for name in meant))
    header = headers.pop(meant[0])
    body = (row for row in sheets[meant[0]] if row.line > header.record.line)
    table = stored(f"{file}, sheet {meant[0]}", header, blocks_of(body, header), comment, store)
    return replace(
        table,
        notes=(f"Sheets passed over: {', '.join(headers)}.",) if headers else (),
        other_sheets={name: other.names for name, other in headers.items()},
    )


def _check_extent(path: Path, file: File) -> None:
    """A sheet is loaded as a full rectangle, which one stray cell can make too large to hold."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            with archive.open(name) as part:
                last = _LAST_CELL.search(part.read(4096))
            if not last:
                continue
            columns = sum((letter - 64) * 26**i for i, letter in enumerate(reversed(last[1])))
            if columns * int(last[2]) > MAX_CELLS:
                fault = f"a sheet reaches to {(last[1] + last[2]).decode()}"
                fix = "delete the rows and columns beyond the table"
                raise InputError(f"{file}: {fault}, past the limit of {MAX_CELLS:,} cells; {fix}")


def _sheet_names(book: CalamineWorkbook, file: File, sheet: str | None) -> list[str]:
    sheets = [one for one in book.sheets_metadata if one.typ == SheetTypeEnum.WorkSheet]
    if sheet is None:
        return [one.name for one in sheets if one.visible == SheetVisibleEnum.Visible]
    if named := [one.name for one in sheets if fold(one.name) == fold(sheet)]:
        return named
    raise InputError(f"{file}: {unknown('sheet', sheet, (one.name for one in sheets))}")


def _rows(book: CalamineWorkbook, name: str) -> list[Record]:
    """The rows that hold anything. A cell merged down a column counts in each of its rows."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    first_row, first_column = sheet.start or (0, 0)
    rows = [list(map(_text, row)) for row in sheet.to_python(preserve_errors=True)]
    for (top, left), (bottom, _) in merged:
        if top >= first_row and 0 <= (column := left - first_column) < sheet.width:
            for row in rows[top - first_row + 1 : bottom - first_row + 1]:
                row[column] = rows[top - first_row][column]
    return [Record(line, line, row) for line, row in enumerate(rows, first_row + 1) if any(row)]


def _text(cell: object) -> str:
    if isinstance(cell, float):
        text = f"{cell:.15g}" if abs(cell) < 1e15 else f"{cell:.0f}"  # The digits that it shows.
        return f"{text}0" if _LIKE_THOUSANDS.fullmatch(text) else text
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(abs(cell).total_seconds(), 3), 60)
        sign = "-" if cell < timedelta(0) else ""
        text = f"{sign}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
        return text.removesuffix(".000")
    return cell.value if isinstance(cell, CellError) else str(cell).strip()
