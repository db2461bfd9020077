"""From a file or DataFrame to a log: with a reading worked out anew, or with a model's."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fabdispatch.datasets.logs.log import Log
from fabdispatch.datasets.logs.parquet import is_recorded, read_log, to_table
from fabdispatch.datasets.logs.reading import KINDS, LABEL, Reading
from fabdispatch.datasets.logs.user.building import Builder
from fabdispatch.datasets.logs.user.inference import Options, infer
from fabdispatch.datasets.logs.user.queues import check_ids, group, read_marks
from fabdispatch.datasets.logs.user.recorded import proposed_rows, with_bookkeeping
from fabdispatch.datasets.tables.names import fold
from fabdispatch.datasets.tables.parsing import distinct
from fabdispatch.datasets.tables.reader import read_table
from fabdispatch.datasets.tables.table import Table
from fabdispatch.decision import Schema
from fabdispatch.errors import InputError, unknown

FEW_DECISIONS = 10  # Their picks can be printed, so their rows are always labelled.
_BOOKKEEPING = ("episode", "time", "rule_choice", "override")
_NAME_THE_KEYS = (
    "Name the column that tells decisions apart with `decision=`, and the one that marks the "
    "chosen rows with `chosen=`"
)


class Applied(NamedTuple):
    """New decisions, read as a model's training log was.

    Attributes:
        log: The decisions. Where the input has no choice, the first row stands in.
        rows: The input's row for each row of the log.
        has_choice: For each decision, whether the input says what was chosen.
        labels: The decision id and the identifiers, in the input's order.
        notes: What the user should know about this input's cells.
    """

    log: Log
    rows: np.ndarray
    has_choice: np.ndarray
    labels: dict[str, pa.Array]
    notes: tuple[str, ...] = ()


def _recorded(source: Any, decision: str | None, chosen: str | None) -> Log | None:
    if isinstance(source, Log):
        return source
    if not isinstance(source, str | Path):
        return None
    usual = fold(decision or "decision") == "decision" and fold(chosen or "chosen") == "chosen"
    return read_log(source) if _is_folder(source) or (usual and is_recorded(Path(source))) else None


def _is_folder(source: Any) -> bool:
    return isinstance(source, str | Path) and Path(source).is_dir()


def _names(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def load_log(
    source: Any,
    decision: str | None = None,
    chosen: str | None = None,
    ignore: Iterable[str] = (),
    kinds: Mapping[str, str] | None = None,
    rule: str | None = None,
    *,
    keep: Iterable[str] = (),
    sheet: str | None = None,
    day_first: bool | None = None,
) -> Log:
    """Read a recorded log, or any table with a row for each candidate.

    Args:
        source: A CSV, TSV or Parquet file or a workbook, perhaps in a .gz or .zip; a DataFrame;
            or a `Log`.
        decision: The column that tells decisions apart; by default, "decision".
        chosen: The column that marks the chosen rows, or holds their id; by default, "chosen".
            Several chosen rows in one decision are a batch.
        ignore: Columns to leave out.
        kinds: Maps columns to "number", "category" or "timestamp". They are kept, too.
        rule: A column that marks the row that the site's rule proposed, or holds its id.
        keep: Columns that were known before the choice, to use even if they look like leakage
            or like identifiers.
        sheet: The sheet of a workbook, if several could be meant.
        day_first: Whether 01/02/2024 has its day first, where the table does not show it.

    Returns:
        The decisions in time order. `log.reading` says what each of a table's columns became.

    Raises:
        InputError: The table is malformed, or two readings fit it. The message says what to do.
    """
    ignore, keep = _names(ignore), _names(keep)
    for kind in (kinds := kinds or {}).values():
        if kind not in KINDS:
            raise InputError(unknown("kind of column", kind, KINDS))
    if (log := _recorded(source, decision, chosen)) is not None:
        if kinds or keep or sheet is not None or day_first is not None:
            raise InputError("this log's columns are already read; only `ignore=` can change them")
        if rule is not None and fold(rule) != "rule_choice":
            raise InputError("this log already holds its rule's picks; name no rule column")
        unused = [role.name for role in log.reading.columns] if log.reading else _BOOKKEEPING
        never = set(map(fold, unused)) - set(map(fold, log.schema.places))
        return log.without(name for name in ignore if fold(name) not in never)
    decision = "decision" if decision is None else str(decision)
    chosen = "chosen" if chosen is None else str(chosen)
    if fold(decision) == fold(chosen):
        raise InputError(f"{decision!r} cannot be both the decision and the chosen column")
    table = read_table(source, [decision, chosen], sheet=sheet, fix=_NAME_THE_KEYS)
    options = Options(
        decision=table.find(decision),
        chosen=table.find(chosen),
        rule=None if rule is None else table.find(rule),
        ignore=set(map(table.find, ignore)),
        keep=set(map(table.find, [*keep, *kinds])),
        kinds={table.find(name): kind for name, kind in kinds.items()},
        day_first=day_first,
    )
    for name in options.ignore:
        if name in options.keep:
            raise InputError(f"column {name} is both ignored and kept; drop one of the two")
    if options.rule in (options.decision, options.chosen):
        raise InputError(f"the rule's picks need a column of their own, not {options.rule}")
    return _load(table, options)


def _load(table: Table, options: Options) -> Log:
    queues = group(table, options.decision)
    chosen = read_marks(table, options.chosen, queues)
    check_ids(table, options.decision, queues, chosen)
    proposed = proposed_rows(table, options.rule, queues)
    builder = Builder(table, queues, infer(table, queues, chosen, proposed, options))
    del queues  # Sorting makes a copy, and a big log has no room for both.
    time = builder.sort_by_time()
    log = replace(builder.log(chosen), time=time, source={"table": Path(table.source).name})
    return with_bookkeeping(log, table, options.decision, builder.queues, proposed)


def apply_reading(
    source: Any,
    schema: Schema,
    reading: Reading | None,
    decision: str | None = None,
    chosen: str | None = None,
    labelled: bool = True,
    sheet: str | None = None,
) -> Applied:
    """Read new decisions just as a model's training log was read. Choices may be absent.

    Args:
        source: Anything that `load_log` takes.
        schema: The model's columns.
        reading: How its training table was read; None if it was trained on a recorded log.
        decision: The column that tells decisions apart, if it has another name here.
        chosen: Likewise, the column that marks the chosen rows.
        labelled: Whether to fetch the identifiers. With few decisions they always are.
        sheet: The sheet of a workbook, if several could be meant.
    """
    if reading is None or isinstance(source, Log) or _is_folder(source):
        log = _recorded(source, decision, chosen)
        if log is not None and (reading is None or log.reading is not None):
            ids = {"decision": pa.array(log.owners)}
            return Applied(log, np.arange(len(log.candidates)), np.ones(len(log), bool), ids)
        source = source if log is None else to_table(log)
    reading = reading or Reading.of_schema(schema)
    required = [reading.decision if decision is None else str(decision)]
    required += [] if chosen is None else [str(chosen)]
    table = read_table(source, required, sheet=sheet, fix=_NAME_THE_KEYS)
    decision, chosen = table.find(required[0]), reading.chosen if chosen is None else str(chosen)
    reading = _for_model(reading, schema, decision)
    needed = [name for role in reading.features for name in (role.name, role.since) if name]
    if missing := [name for name in dict.fromkeys(needed) if name not in table]:
        raise InputError(
            f"{table.source}: the model needs columns that are missing here: "
            f"{', '.join(missing)}. The columns here are {', '.join(table.names)}"
        )
    queues, marks = group(table, decision), np.zeros(len(table), bool)
    if chosen in table:
        marks = read_marks(table, chosen, queues, required=False)
        check_ids(table, decision, queues, marks)
    builder = Builder(table, queues, reading, schema)
    log = builder.log(marks)
    naming = [one.name for one in reading.columns if one.kind == "identifier" or one.form == LABEL]
    labels = {}
    for name in [decision, *naming] if labelled or len(queues) <= FEW_DECISIONS else ():
        if name in table and table.is_plain(name):
            text, codes = distinct(table[name])
            labels[table.find(name)] = pa.DictionaryArray.from_arrays(codes, text.chunk(0))
    has_choice = queues.any(marks[queues.rows])
    return Applied(log, queues.rows, has_choice, labels, (*table.notes, *builder.notes))


def _for_model(reading: Reading, schema: Schema, decision: str) -> Reading:
    """The reading of just the model's columns, whatever the decision column is now called."""

    def now(name: str) -> str:
        return decision if name == reading.decision else name

    columns = (
        replace(
            role,
            name=now(role.name),
            since=now(role.since),
            part=role.part if role.name in schema.places else "",
        )
        for role in reading.columns
    )
    return replace(reading, decision=decision, columns=tuple(columns), notes=())
