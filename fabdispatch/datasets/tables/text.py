"""Reading delimited text of any size into columns of text."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from fabdispatch._util.files import File, encoding_of, not_text
from fabdispatch.datasets.tables.header import (
    MAX_TITLE_LINES,
    SEPARATORS,
    Header,
    Record,
    Wanted,
    find_header,
    records,
)
from fabdispatch.datasets.tables.table import Table, check_size
from fabdispatch.errors import InputError

_HEAD_CHARACTERS = 2**20
_BLOCK_ROWS = 20_000
_END = "\0"  # Fed after the last line. Only an open quote makes it part of a row.


class Block(NamedTuple):
    """Some rows: their lines, and their cells by column."""

    lines: np.ndarray
    columns: list[pa.Array]


class _Untidy(Exception):
    """The file is not simply one full row on each line."""


def read_delimited(path: Path, file: File, wanted: Wanted, comment: str, store: IO[bytes]) -> Table:
    """The table in `path`, which messages call `file`. Its cells are kept in `store`."""
    encoding = encoding_of(path)
    try:
        with path.open(encoding=encoding) as text:
            head = text.read(_HEAD_CHARACTERS)
        if "\0" in head:
            raise not_text(file)
        lines = [f"{line}\n" for line in head.split("\n", 2 * MAX_TITLE_LINES)[:MAX_TITLE_LINES]]
        if comment != "#":  # Some programs write their header behind a #.
            lines = ["\n" if line.startswith(comment) else line for line in lines]
        check_size(file, 0, max(line.count(mark) for line in lines for mark in SEPARATORS))
        if not (header := find_header(lines, wanted)):
            raise InputError(f"{file}: the file is empty")
        try:
            return stored(str(file), header, _tidy_blocks(path, encoding, header), comment, store)
        except (_Untidy, pa.ArrowInvalid):
            notes: list[str] = []
            with path.open(encoding=encoding) as text:
                rows = _any_rows(text, file, header, comment, notes)
                return stored(str(file), header, blocks_of(rows, header), comment, store, notes)
    except UnicodeError:
        raise not_text(file) from None


def stored(
    source: str,
    header: Header,
    blocks: Iterable[Block],
    comment: str,
    store: IO[bytes],
    notes: Iterable[str] = (),
) -> Table:
    """The table of the blocks' data rows. Text takes much room, so `store` may be on disk."""
    store.seek(0)
    store.truncate()
    schema = pa.schema([(str(index), pa.string()) for index in range(len(header.names))])
    lines = [np.empty(0, np.int32)]
    with pa.ipc.new_file(store, schema) as writer:
        for block in blocks:
            batch = pa.record_batch(block.columns, schema=schema)
            keep = _is_data(batch, header, comment)
            lines.append(block.lines[keep])
            check_size(source, sum(map(len, lines)), len(header.names))
            writer.write_batch(batch if keep.all() else batch.filter(keep))

    places = np.concatenate(lines)

    def fetch(index: int) -> pa.ChunkedArray:
        if len(places) > _BLOCK_ROWS:
            pa.default_memory_pool().release_unused()  # Or Arrow keeps the last column's room.
        options = pa.ipc.IpcReadOptions(included_fields=[index], use_threads=False)
        reader = pa.ipc.open_file(store, options=options)
        # A batch's cells lie in a buffer with room for all its columns, so they are copied out.
        batches = map(reader.get_batch, range(reader.num_record_batches))
        return pa.chunked_array([pa.concat_arrays(batch.columns) for batch in batches], pa.string())

    place = "line" if header.separator else "row"
    return Table(source, header.names, fetch, places, place, tuple(notes), True, header.record.line)


def blocks_of(rows: Iterator[Record], header: Header) -> Iterator[Block]:
    """Rows that are as wide as the header, in blocks."""
    while block := list(islice(rows, _BLOCK_ROWS)):
        columns = islice(zip(*(row.cells for row in block), strict=False), len(header.names))
        lines = np.array([row.line for row in block], np.int32)
        yield Block(lines, [pa.array(cells, pa.string()) for cells in columns])


def _is_data(batch: pa.RecordBatch, header: Header, comment: str) -> np.ndarray:
    """Which rows are neither empty, nor remarks, nor the header again."""

    def tidied(cells: pa.Array) -> pa.Array:  # Joined files repeat the byte-order mark too.
        return pc.utf8_lower(pc.utf8_trim(cells, " \t\xa0\ufeff\x1a"))

    names, first = tidied(pa.array(header.names)).to_pylist(), tidied(batch.column(0))
    odd = pc.or_(pc.is_in(first, pa.array(["", names[0]])), pc.starts_with(first, comment))
    rows = np.flatnonzero(odd.to_numpy(zero_copy_only=False))
    keep = np.ones(len(batch), bool)
    if len(rows):
        filled, is_remark, is_header = np.zeros(len(rows), int), False, True
        for name, cells in zip(names, map(tidied, batch.take(rows).columns), strict=True):
            is_remark |= (filled == 0) & np.asarray(pc.starts_with(cells, comment))
            is_header &= np.asarray(pc.equal(cells, name))
            filled += np.asarray(pc.not_equal(cells, ""))
        if comment == "#":  # A lot may be named #12, so a remark is alone on its row.
            is_remark &= filled == 1
        keep[rows] = (filled > 0) & ~(is_remark | is_header)
    return keep


def _tidy_blocks(path: Path, encoding: str, header: Header) -> Iterator[Block]:
    """The fast way, which gives up on whatever `_any_rows` might read differently."""
    names, line = [str(index) for index in range(len(header.names))], header.record.last_line
    reading = arrow_csv.ReadOptions(
        skip_rows=line, column_names=names, encoding=encoding.removesuffix("-sig"), block_size=2**22
    )
    parsing = arrow_csv.ParseOptions(delimiter=header.separator, ignore_empty_lines=False)
    as_text = arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    with pa.OSFile(str(path)) as file, arrow_csv.open_csv(file, reading, parsing, as_text) as found:
        for batch in found:
            for column in batch.columns:
                data = bytes(column.buffers()[2] or b"")
                if b"\n" in data or b"\r" in data or (b'"' in data and b' "' in data):
                    raise _Untidy
            yield Block(np.arange(line + 1, line + 1 + len(batch), dtype=np.int32), batch.columns)
            line += len(batch)


def _any_rows(
    text: IO[str], file: File, header: Header, comment: str, notes: list[str]
) -> Iterator[Record]:
    """Each row, as wide as the header. Some programs drop a row's last cells if they are empty."""
    width, line = len(header.names), header.record.last_line + 1
    count, first_short, last = 0, None, ""
    body = ((last := one) for one in islice(text, line - 1, None))
    try:
        for row in records(chain(body, [_END]), header.separator, line):
            if row.cells[-1].endswith(_END):
                if row.cells != [_END]:
                    raise csv.Error
                break
            line = row.last_line + 1
            is_remark = row.cells[0].startswith((comment, "```", "\x1a"))
            if is_remark and (comment != "#" or not any(row.cells[1:])):
                continue
            if any(row.cells[width:]):
                fix = f"name every column, and quote cells that hold {header.separator!r}"
                fault = f"{len(row.cells)} cells under {width} headings"
                raise InputError(f"{file}, line {row.line}: {fault}; {fix}")
            if len(row.cells) < width and header.names[-1]:
                first_short = first_short or row
            count += 1
            yield row._replace(cells=row.cells + [""] * (width - len(row.cells)))
    except csv.Error:
        fix = 'close its quote (") or shorten it'
        raise InputError(f"{file}, line {line}: a cell never ends; {fix}") from None
    if first_short and first_short.last_line == line - 1 and count > 1 and not last.endswith("\n"):
        fix = "copy it again or, if the row is complete, end it with a line break"
        raise InputError(f"{file}, line {line - 1}: the file seems cut off in mid-row; {fix}")
    if first_short:
        notes.append(
            f"Some rows, the first on line {first_short.line}, have fewer cells than the header; "
            "their last columns count as missing."
        )
