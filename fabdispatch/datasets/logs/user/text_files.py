"""Reads a CSV or TSV file of any size into columns of text."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from csv import Error
from csv import reader as read_cells
from itertools import islice
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from bs4.dammit import UnicodeDammit
from pyarrow import csv

from fabdispatch.datasets.logs.user.table import Table, check_size, fold, keys_absent
from fabdispatch.datasets.tables.old_reader import (
    MAX_TITLE_LINES,
    SEPARATORS,
    Header,
    find_header,
    records,
)
from fabdispatch.errors import InputError

_HEAD_BYTES = 2**25
_MEMORY_BYTES = 2**27  # Text takes several times the room of its numbers: the rest goes to disk.

Block = tuple[np.ndarray, list[pa.Array]]  # Line numbers, and the columns of those rows.


class _Untidy(Exception):
    """The file is not simply one full row on each line."""


@contextmanager
def open_text(path: Path, required: Sequence[str]) -> Iterator[Table]:
    encoding, header = _head(path, required)
    key = [fold(name) for name in header.names].index(fold(required[0]))
    with SpooledTemporaryFile(_MEMORY_BYTES) as store:
        notes: list[str] = []
        try:
            try:
                lines = _store(store, path, header, _tidy_blocks(path, encoding, header, key))
            except (_Untidy, pa.ArrowInvalid):
                lines = _store(store, path, header, _any_blocks(path, encoding, header, notes))
        except UnicodeError:
            raise InputError(f"{path}: not all of it is {encoding}; save it as UTF-8") from None

        def fetch(index: int) -> pa.ChunkedArray:
            pa.default_memory_pool().release_unused()  # Or Arrow keeps the last column's room.
            options = pa.ipc.IpcReadOptions(included_fields=[index], use_threads=False)
            return pa.ipc.open_file(store, options=options).read_all().column(0)

        yield Table(str(path), header.names, fetch, lines, "line", tuple(notes), all_text=True)


def _head(path: Path, required: Sequence[str]) -> tuple[str, Header]:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    end = len(head)
    while end > _HEAD_BYTES - 1000 and head[end - 1] > 127:
        end -= 2  # Never stop within a character.
    decoded = UnicodeDammit(head[:end] or b"\n", user_encodings=["utf-8", "cp1252"])
    text = decoded.unicode_markup
    if text is None or "\0" in text:
        raise InputError(
            f"{path}: not a text or Parquet file; save it as CSV (in Excel: Save As, CSV UTF-8)"
        )
    text = unicodedata.normalize("NFC", text[: 2**20]).replace("\r\n", "\n").replace("\r", "\n")
    lines = text.split("\n", MAX_TITLE_LINES)
    check_size(path, 0, max(map(lines[0].count, "\t;,|")))
    try:
        header = find_header(lines, [fold(name) for name in required], path)
    except InputError:
        names = _likely_header(lines[:MAX_TITLE_LINES])
        if names and not set(map(fold, required)) <= set(map(fold, names)):
            raise keys_absent(path, required, names) from None
        raise
    check_size(path, 0, len(header.names))
    return decoded.original_encoding or "utf-8", header


def _likely_header(lines: Sequence[str]) -> list[str]:
    """The first line as wide as most, under the separator that cuts the most cells evenly."""
    best, header = 0, list[str]()
    for separator in SEPARATORS:
        with suppress(Error):
            rows = list(read_cells(lines, delimiter=separator, skipinitialspace=True))
            widths = Counter(len(row) for row in rows if len(row) > 1)
            for width, count in widths.most_common(1):
                if width * count > best:
                    # A spreadsheet pads its title rows with empty cells.
                    full = (row for row in rows if len(row) >= width <= 1.5 * sum(map(bool, row)))
                    best, header = width * count, [cell.strip() for cell in next(full, [])]
    return header


def _store(store: IO[bytes], path: Path, header: Header, blocks: Iterable[Block]) -> np.ndarray:
    store.seek(0)
    store.truncate()
    schema = pa.schema([(str(index), pa.string()) for index in range(len(header.names))])
    found = [np.empty(0, np.int32)]
    with pa.ipc.new_file(store, schema) as writer:
        for lines, columns in blocks:
            found.append(lines)
            check_size(path, sum(map(len, found)), 0)
            writer.write_batch(pa.record_batch(columns, schema=schema))
    return np.concatenate(found)


def _tidy_blocks(path: Path, encoding: str, header: Header, key: int) -> Iterator[Block]:
    """The fast way, which gives up on whatever `_any_blocks` might read differently."""
    names, line = [str(index) for index in range(len(header.names))], header.line + 1
    with (
        pa.OSFile(str(path)) as file,
        csv.open_csv(
            file,
            csv.ReadOptions(
                skip_rows=header.line, column_names=names, encoding=encoding, block_size=2**22
            ),
            csv.ParseOptions(delimiter=header.separator, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ) as reader,
    ):
        for batch in reader:
            for column in batch.columns:
                data = bytes(column.buffers()[2] or b"")
                if b"\n" in data or b"\r" in data or (b'"' in data and b' "' in data):
                    raise _Untidy
            lines = np.arange(line, line + len(batch), dtype=np.int32)
            line += len(batch)
            # Only a row with an odd decision id or first cell can be empty, a remark or a header.
            ids = pc.utf8_lower(pc.utf8_trim_whitespace(batch.column(key)))
            odd = pc.or_(
                pc.is_in(ids, pa.array(["", header.names[key].lower()])), pc.starts_with(ids, "#")
            )
            rows = np.flatnonzero(odd.to_numpy(zero_copy_only=False))
            keep = np.ones(len(batch), bool)
            for row, cells in zip(rows, batch.take(rows).to_pylist(), strict=True):
                keep[row] = _is_data([cell.strip() for cell in cells.values()], header)
            yield lines[keep], (batch if keep.all() else batch.filter(keep)).columns


def _is_data(cells: list[str], header: Header) -> bool:
    if not any(cells[1:]):
        return bool(cells[0]) and not cells[0].startswith("#")
    # Joined files repeat their header, and its byte-order mark.
    first = cells[0].lstrip("\ufeff").casefold()
    return first != header.names[0].casefold() or not all(
        fold(cell) == fold(name) for cell, name in zip(cells[1:], header.names[1:], strict=False)
    )


def _any_blocks(path: Path, encoding: str, header: Header, notes: list[str]) -> Iterator[Block]:
    width, count, short, line = len(header.names), 0, list[int](), 0
    with path.open(encoding=encoding) as file:
        found = records(path, islice(file, header.line, None), header)
        data = (record for record in found if _is_data(record[1], header))
        while block := list(islice(data, 20_000)):
            count += len(block)
            for line, cells in block:
                if any(cells[width:]):
                    raise InputError(
                        f"{path}, line {line}: {len(cells)} cells under {width} headings; "
                        f"name every column, and quote cells that hold {header.separator!r}"
                    )
                if len(cells) < width:
                    short.append(line)
                    cells += [""] * (width - len(cells))
            lines, rows = zip(*block, strict=True)
            columns = islice(zip(*rows, strict=False), width)
            yield np.array(lines, np.int32), [pa.array(cells, pa.string()) for cells in columns]
    # Some programs drop empty cells at the end of a row, so short rows are legal.
    if short == [line] and count > 1 and header.names[-1]:
        raise InputError(
            f"{path}, line {line}: the file seems cut off in mid-row; copy it again, "
            "or remove the row if it is a note or total"
        )
    if short and header.names[-1]:
        notes.append(
            f"{len(short):,} rows, the first on line {short[0]}, have fewer cells than the "
            "header; their last columns count as missing."
        )
