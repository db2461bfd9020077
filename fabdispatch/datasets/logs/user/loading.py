"""From a file or DataFrame to a log: with a reading worked out anew, or with a model's."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fabdispatch.datasets.logs.log import Log
from fabdispatch.datasets.logs.parquet import is_recorded, read_log, to_table
from fabdispatch.datasets.logs.reading import KINDS, Reading
from fabdispatch.datasets.logs.user.building import build, in_time_order
from fabdispatch.datasets.logs.user.cells import distinct
from fabdispatch.datasets.logs.user.inference import infer
from fabdispatch.datasets.logs.user.kinds import LABEL
from fabdispatch.datasets.logs.user.queues import group, read_choices
from fabdispatch.datasets.logs.user.recorded import rule_picks, with_bookkeeping
from fabdispatch.datasets.logs.user.sources import open_table
from fabdispatch.datasets.logs.user.table import Table, fold
from fabdispatch.decision import Schema
from fabdispatch.errors import InputError, unknown

FEW_DECISIONS = 10  # Their picks can be printed, so their rows are always labelled.
_BOOKKEEPING = ("episode", "time", "rule_choice", "override")


class Applied(NamedTuple):
    log: Log
    rows: np.ndarray  # The input's row for each row of the log.
    has_choice: np.ndarray  # [decisions]
    labels: dict[str, pa.Array]  # The decision id and the identifiers, in the input's order.
    notes: tuple[str, ...] = ()  # On this input's cells.


def _recorded(source: Any, decision: str | None, chosen: str | None) -> Log | None:
    if isinstance(source, Log):
        return source
    if not isinstance(source, str | Path):
        return None
    usual = fold(decision or "decision") == "decision" and fold(chosen or "chosen") == "chosen"
    return (
        read_log(source) if Path(source).is_dir() or (usual and is_recorded(Path(source))) else None
    )


def load_log(
    source: Any,
    decision: str | None = None,
    chosen: str | None = None,
    ignore: Iterable[str] = (),
    kinds: Mapping[str, str] | None = None,
    rule: str | None = None,
) -> Log:
    """Read a recorded log, or any CSV, TSV or Parquet file or DataFrame with a row a candidate.

    `decision` names the column that tells decisions apart, and `chosen` the one that marks the
    chosen rows. `kinds` maps columns to "number", "category" or "timestamp", and makes them
    features even if they would have been left out. `log.reading` says what each column became.
    `rule` names a column that marks the row that the site's rule proposed.
    """
    ignore = [ignore] if isinstance(ignore, str) else list(ignore)
    for kind in (kinds := kinds or {}).values():
        if kind not in KINDS:
            raise InputError(unknown("kind of column", kind, KINDS))
    if (log := _recorded(source, decision, chosen)) is not None:
        if kinds:
            raise InputError("this log's columns already have their kinds, which cannot be changed")
        if rule is not None and fold(rule) != "rule_choice":
            raise InputError("this log already holds its rule's picks; name no rule column")
        unused = [role.name for role in log.reading.columns] if log.reading else _BOOKKEEPING
        never = set(map(fold, unused)) - set(map(fold, log.schema.places))
        return log.without(name for name in ignore if fold(name) not in never)
    required = ["decision" if decision is None else str(decision)]
    required.append("chosen" if chosen is None else str(chosen))
    if fold(required[0]) == fold(required[1]):
        raise InputError(f"{decision!r} cannot be both the decision and the chosen column")
    with open_table(source, required) as table:
        keys = Reading(table.find(required[0]), table.find(required[1]), ())
        ignored = {table.find(name) for name in ignore}
        kinds = {table.find(name): kind for name, kind in kinds.items()}
        for name in ignored & kinds.keys():
            raise InputError(f"column {name} is both ignored and given a kind; drop one of the two")
        rule = None if rule is None else table.find(rule)
        if rule in (keys.decision, keys.chosen):
            raise InputError(f"the rule's picks need a column of their own, not {rule}")
        return _load(table, keys, ignored, kinds, rule)


def _load(
    table: Table, keys: Reading, ignore: set[str], kinds: Mapping[str, str], rule: str | None
) -> Log:
    queues = group(table, keys.decision)
    picks = read_choices(table, keys.chosen, queues)
    reading = infer(table, queues, picks, keys, ignore, kinds, rule)
    order, time = in_time_order(table, queues, reading)
    queues = queues.take(order)
    log = build(table, queues, picks[order], reading)
    source = {"table": Path(table.source).name}
    log = replace(log, time=time, source=source)
    return with_bookkeeping(log, table, keys.decision, queues, rule_picks(table, rule, queues))


def apply_reading(
    source: Any,
    schema: Schema,
    reading: Reading | None,
    decision: str | None = None,
    chosen: str | None = None,
    labelled: bool = True,
) -> Applied:
    """Read new decisions just as a model's training log was read. Choices may be absent."""
    if reading is None or isinstance(source, Log) or _is_folder(source):
        log = _recorded(source, decision, chosen)
        if log is not None and (reading is None or log.reading is not None):
            ids = {"decision": pa.array(log.owners)}
            return Applied(log, np.arange(len(log.candidates)), np.ones(len(log), bool), ids)
        source = source if log is None else to_table(log)
    reading = reading or Reading.of_schema(schema)
    required = [reading.decision if decision is None else str(decision)]
    with open_table(source, required + ([] if chosen is None else [str(chosen)])) as table:
        decision, chosen = table.find(required[0]), reading.chosen if chosen is None else chosen
        reading = _for_model(reading, schema, decision)
        needed = [name for role in reading.features for name in (role.name, role.since) if name]
        if missing := [name for name in dict.fromkeys(needed) if name not in table]:
            raise InputError(
                f"{table.source}: the model needs columns that are missing here: "
                f"{', '.join(missing)}. The columns here are {', '.join(table.names)}"
            )
        queues = group(table, decision)
        picks = np.full(len(queues), -1)
        if chosen in table:
            picks = read_choices(table, chosen, queues, required=False)
        log = build(table, queues, np.maximum(picks, 0), reading, schema)
        naming = [r.name for r in reading.columns if r.kind == "identifier" or r.form == LABEL]
        labels = {}
        for name in [decision, *naming] if labelled or len(queues) <= FEW_DECISIONS else ():
            if name in table and table.is_plain(name):
                text, codes = distinct(table[name])
                labels[table.find(name)] = pa.DictionaryArray.from_arrays(codes, text.chunk(0))
        return Applied(log, queues.rows, picks >= 0, labels, (log.reading or reading).notes)


def _is_folder(source: Any) -> bool:
    return isinstance(source, str | Path) and Path(source).is_dir()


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
