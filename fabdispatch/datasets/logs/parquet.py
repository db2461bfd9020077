"""Decision logs on disk: Parquet, with one row for each candidate."""

import itertools
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fabdispatch._util.files import PathLike, prepare_output, replacing
from fabdispatch.datasets.logs.log import Log
from fabdispatch.datasets.versioning import KEY, read_stamp, stamp
from fabdispatch.decision import Column, Schema
from fabdispatch.errors import InputError

FORMAT = 1
MAX_ROWS = 200_000_000


def _encode(values: np.ndarray, column: Column) -> pa.Array:
    if column.categories is None:
        return pa.array(values)
    return pa.DictionaryArray.from_arrays(values.astype(np.int32), column.categories)


def to_table(log: Log, first: int = 0) -> pa.Table:
    """The log as it is stored, with decisions numbered from `first`."""
    owner = log.owners
    position = np.arange(len(owner)) - log.offsets[owner]
    columns = {"decision": owner + first, "episode": log.episode[owner], "time": log.time[owner]}
    for index, column in enumerate(log.schema.status):
        columns[column.name] = _encode(log.status[owner, index], column)
    for index, column in enumerate(log.schema.candidates):
        columns[column.name] = _encode(log.candidates[:, index], column)
    columns["chosen"] = position == log.chosen[owner]
    columns["rule_choice"] = position == log.rule_choice[owner]
    columns["override"] = _encode(log.override[owner], Column("override", "", log.overrides))
    content = {"schema": log.schema.to_json(), "overrides": log.overrides, "source": log.source}
    return pa.table(columns, metadata=stamp("log", FORMAT, **content))


class LogWriter:
    """Streams a log to disk in flat memory.

    Parquet cut off before its footer is unreadable, so each piece goes to a finished file in a
    new folder, which `read_log` opens even if the process is killed. `finish` joins the pieces.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = prepare_output(path)
        self.decisions = 0
        for number in itertools.count(1):
            self.folder = self.path.with_name(f"{self.path.stem}.partial-{number}")
            self.partial = self.folder.with_name(f"{self.folder.name}.parquet")
            if not (self.partial.exists() or self.folder.exists()):
                break
        self.folder.mkdir()

    def write(self, log: Log) -> None:
        if len(log):
            with replacing(self.folder / f"{self.decisions:012}.parquet") as temporary:
                pq.write_table(to_table(log, self.decisions), temporary, write_page_checksum=True)
            self.decisions += len(log)

    def finish(self, complete: bool = True) -> Path | None:
        """Join the pieces: under the name asked for if the log is complete, else a new one."""
        parts, target = _parts(self.folder), self.path if complete else self.partial
        if parts:
            schema = pq.read_schema(parts[0])
            with (
                replacing(target) as temporary,
                pq.ParquetWriter(
                    temporary, schema, compression="zstd", write_page_checksum=True
                ) as writer,
            ):
                for part in parts:
                    writer.write_table(pq.ParquetFile(part).read())
        shutil.rmtree(self.folder)
        return target if parts else None


def _parts(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.parquet"))


def is_recorded(path: Path) -> bool:
    """Whether `read_log` is the reader for this: a folder, or Parquet with our stamp."""
    try:
        return path.is_dir() or KEY.encode() in (pq.read_schema(path).metadata or {})
    except (pa.ArrowException, OSError):
        return False


def read_log(path: PathLike) -> Log:
    """Read a recorded log. `load_log` reads other tables too.

    Args:
        path: A Parquet file from `record`, or the folder of pieces that a killed recording left.

    Returns:
        The log, whose items are its decisions.
    """
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path}: no such file; make a log with `fabdispatch record`")
    files = _parts(path) if path.is_dir() else [path]
    if not files:
        raise InputError(f"{path}: this folder holds no piece of a log")
    try:
        return _read(
            path, [pq.ParquetFile(file, page_checksum_verification=True) for file in files]
        )
    except (pa.ArrowException, OSError, KeyError) as error:
        raise InputError(
            f"{path}: not a whole Parquet log: it is cut off, damaged or of another kind "
            f"({str(error).splitlines()[0]}). Copy or record it again"
        ) from None


def _chunks(files: list[pq.ParquetFile], name: str) -> Iterator[pa.Array]:
    for file in files:
        yield from file.read([name])[name].chunks


def _read(path: Path, files: list[pq.ParquetFile]) -> Log:
    stamps = {(file.schema_arrow.metadata or {}).get(KEY.encode()) for file in files}
    if len(stamps) > 1:
        raise InputError(f"{path}: the files here belong to different logs; name one of them")
    header = read_stamp(stamps.pop(), "log", FORMAT, path)
    schema = Schema.from_json(header["schema"], header["source"])
    rows = sum(file.metadata.num_rows for file in files)
    if not 0 < rows <= MAX_ROWS:
        raise InputError(f"{path}: holds {rows:,} rows; a log needs 1 to {MAX_ROWS:,}")

    def read(name: str, categories: tuple[str, ...] | None = None) -> np.ndarray:
        """One column at a time, so that the file is never in memory twice."""
        chunks = _chunks(files, name)
        if categories is not None:
            chunks = (pc.index_in(chunk, pa.array(categories)) for chunk in chunks)
        values = np.concatenate([chunk.to_numpy(zero_copy_only=False) for chunk in chunks])
        if values.dtype == object or not np.isfinite(values).all():
            raise InputError(f"{path}: column {name!r} has missing or unknown values")
        return values

    decision = read("decision")
    offsets = np.flatnonzero(np.concatenate([[True], decision[1:] != decision[:-1], [True]]))
    first = offsets[:-1]

    def marked(name: str) -> np.ndarray:
        flags = read(name)
        counts = np.add.reduceat(flags, first, dtype=np.int64)
        for wrong in np.flatnonzero(counts != 1)[:1]:
            raise InputError(
                f"{path}, row {first[wrong] + 1}: decision {decision[first[wrong]]} has "
                f"{counts[wrong]} rows marked {name!r}, and must have one"
            )
        return np.flatnonzero(flags) - first

    status = np.empty((len(first), len(schema.status)), np.float32)
    for index, column in enumerate(schema.status):
        status[:, index] = read(column.name, column.categories)[first]
    candidates = np.empty((rows, len(schema.candidates)), np.float32)
    for index, column in enumerate(schema.candidates):
        candidates[:, index] = read(column.name, column.categories)
    overrides = tuple(header["overrides"])
    return Log(
        *(schema, status, candidates, offsets, marked("chosen"), marked("rule_choice")),
        *(read("override", overrides)[first], overrides, read("episode")[first]),
        *(read("time")[first], header["source"]),
    )
