"""The one reader of users' tables: text, Parquet, workbooks and DataFrames, packed or not."""

import weakref
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from difflib import get_close_matches
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
import pyarrow as pa

from fabdispatch._util.files import WORKBOOK_STARTS, File, starts_with, unpacked
from fabdispatch.datasets.tables.header import Wanted
from fabdispatch.datasets.tables.names import fold
from fabdispatch.datasets.tables.roles import Role, listed
from fabdispatch.datasets.tables.table import Table, check_size
from fabdispatch.datasets.tables.text import read_delimited
from fabdispatch.datasets.tables.workbook import read_sheet
from fabdispatch.errors import InputError

MAX_MEGABYTES = 20_000
_MEMORY_BYTES = 2**27  # Text beyond this is kept on disk.


def read_table(
    source: Any,
    required: Sequence[str] = (),
    *,
    roles: Sequence[Role] = (),
    sheet: str | None = None,
    comment: str = "#",
    max_megabytes: int = MAX_MEGABYTES,
    fix: str = "",
) -> Table:
    """Read a table, whose content decides its kind.

    Args:
        source: A file (delimited text, Parquet or a workbook, perhaps in a .gz or .zip), a
            pandas DataFrame or an Arrow table.
        required: Columns that it must have. They show the header, separator and sheet.
        roles: What its columns can mean, which shows those too.
        sheet: The sheet of a workbook. By default, the only one that could be meant.
        comment: What starts a remark. A "#" does so only in a row's one filled cell.
        max_megabytes: The limit on the file's size, packed or unpacked.
        fix: What to tell the user if a required column is missing.

    Returns:
        The rows below the header, less empty ones, remarks and repeated headers.
    """
    if isinstance(source, str | Path | zipfile.Path):
        file = Path(source) if isinstance(source, str) else source
        with ExitStack() as stack:
            path = stack.enter_context(unpacked(file, max_megabytes))
            table = _of_file(path, file, Wanted(required, roles), sheet, comment, stack)
            weakref.finalize(table.fetch, stack.pop_all().close)  # Columns are fetched later.
    elif isinstance(source, pa.Table):
        table = _typed("the table", source.column_names, lambda i: source.column(i), len(source))
    else:
        table = _of_frame(source)
    if absent := [name for name in required if name not in table]:
        spare = {fold(name): name for name in table.names if fold(name) not in map(fold, required)}
        close = get_close_matches(fold(absent[0]), spare, n=1, cutoff=0.7)
        hint = f"; did you mean {spare[close[0]]!r}?" if close else "."
        fault = f"no column is named {' or '.join(map(repr, absent))}{hint}"
        columns = f"The columns here are {listed(table.names)}"
        raise table.error(None, None, f"{fault} {columns}" + (f". {fix}" if fix else ""))
    return table


def _of_file(
    path: Path, file: File, wanted: Wanted, sheet: str | None, comment: str, stack: ExitStack
) -> Table:
    store = stack.enter_context(SpooledTemporaryFile(_MEMORY_BYTES))  # noqa: SIM115
    if starts_with(path, *WORKBOOK_STARTS):
        return read_sheet(path, file, wanted, comment, store, sheet)
    if sheet is not None:
        raise InputError(f"{file}: not a workbook, so `sheet=` does not apply")
    if starts_with(path, b"PAR1") or file.name.lower().endswith(".parquet"):
        return _of_parquet(path, file, stack)
    return read_delimited(path, file, wanted, comment, store)


def _typed(source: str, names: Sequence[str], fetch: Callable[[int], Any], rows: int) -> Table:
    check_size(source, rows, len(names))
    return Table(source, names, fetch, np.arange(1, rows + 1, dtype=np.int32))


def _of_frame(frame: Any) -> Table:
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"a table is a file or a pandas DataFrame; got {type(frame).__name__}")
    taken = set(map(fold, frame.columns))
    if levels := [name for name in frame.index.names if name and fold(name) not in taken]:
        frame = frame.reset_index(levels)

    def fetch(index: int) -> pa.ChunkedArray:
        series = frame.iloc[:, index]
        try:
            cells = pa.array(series, from_pandas=True)
        except (pa.ArrowException, OverflowError, TypeError):
            cells = None  # Mixed objects: numbers with a stray "n/a", say.
        if cells is None or isinstance(cells.type, pa.BaseExtensionType):
            cells = pa.array(series.astype(str).where(series.notna()), from_pandas=True)
        return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])

    return _typed("the DataFrame", [str(name) for name in frame.columns], fetch, len(frame))


def _of_parquet(path: Path, file: File, stack: ExitStack) -> Table:
    from pyarrow.parquet import ParquetFile

    @contextmanager
    def explained() -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            raise InputError(
                f"{file}: not a whole Parquet file: it is cut off, damaged or of another kind "
                f"({str(error).splitlines()[0]}). Copy or write it again"
            ) from None

    def fetch(index: int) -> pa.ChunkedArray:
        with explained():
            return parquet.read([names[index]]).column(names[:index].count(names[index]))

    with explained():
        parquet = stack.enter_context(ParquetFile(path, page_checksum_verification=True))
        names = parquet.schema_arrow.names
    return _typed(str(file), names, fetch, parquet.metadata.num_rows)
