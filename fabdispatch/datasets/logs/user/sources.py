"""Opens a file or a DataFrame as a table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fabdispatch.datasets.logs.user.table import Table, check_size, fold, keys_absent
from fabdispatch.datasets.logs.user.text_files import open_text
from fabdispatch.errors import InputError

MAX_GIGABYTES = 20


@contextmanager
def open_table(source: Any, required: Sequence[str]) -> Iterator[Table]:
    """The table, with at least one row and the `required` columns."""
    if isinstance(source, pd.DataFrame):
        yield _checked(_of_frame(source), required)
    elif isinstance(source, pa.Table):
        yield _checked(_table("the log", source.column_names, source.column, len(source)), required)
    elif isinstance(source, str | Path):
        with (_open_parquet if _is_parquet(Path(source)) else open_text)(
            Path(source), required
        ) as table:
            yield _checked(table, required)
    else:
        raise InputError(
            "a log is a CSV, TSV or Parquet file, or a pandas DataFrame; "
            f"got {type(source).__name__}"
        )


def _checked(table: Table, required: Sequence[str]) -> Table:
    if not all(name in table for name in required):
        raise keys_absent(table.source, required, table.names)
    if not len(table):
        raise InputError(f"{table.source}: no rows below the header")
    return table


def _table(source: str, names: Sequence[str], fetch: Any, rows: int) -> Table:
    check_size(source, rows, len(names))
    return Table(source, names, fetch, np.arange(1, rows + 1, dtype=np.int32))


def _of_frame(frame: pd.DataFrame) -> Table:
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

    return _table("the DataFrame", [str(name) for name in frame.columns], fetch, len(frame))


def _is_parquet(path: Path) -> bool:
    if not path.is_file():
        raise InputError(f"{path}: no such file; make a log with `fabdispatch record`")
    if path.stat().st_size > MAX_GIGABYTES * 1e9:
        raise InputError(f"{path}: larger than the limit of {MAX_GIGABYTES} GB")
    with path.open("rb") as file:
        return file.read(4) == b"PAR1" or path.suffix.lower() == ".parquet"


@contextmanager
def _open_parquet(path: Path, required: Sequence[str]) -> Iterator[Table]:
    @contextmanager
    def explained() -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            raise InputError(
                f"{path}: not a whole Parquet log: it is cut off, damaged or of another kind "
                f"({str(error).splitlines()[0]}). Copy or record it again"
            ) from None

    def fetch(index: int) -> pa.ChunkedArray:
        with explained():
            return file.read([names[index]]).column(names[:index].count(names[index]))

    with explained():
        file = pq.ParquetFile(path, page_checksum_verification=True)
        names = file.schema_arrow.names
    with file:
        yield _table(str(path), names, fetch, file.metadata.num_rows)
