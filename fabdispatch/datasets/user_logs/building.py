"""Applies a reading to a table. Training and prediction share this, so they cannot disagree."""

from functools import cache

import numpy as np
import pyarrow as pa

from fabdispatch.datasets.log import Log, offsets_of
from fabdispatch.datasets.user_logs.cells import read_categories, read_flags
from fabdispatch.datasets.user_logs.clocks import relative
from fabdispatch.datasets.user_logs.numbers import read_numbers
from fabdispatch.datasets.user_logs.queues import Queues
from fabdispatch.datasets.user_logs.reading import MISSING, Reading, Role
from fabdispatch.datasets.user_logs.table import Table
from fabdispatch.datasets.user_logs.timestamps import COUNT, DAILY, read_times
from fabdispatch.decision import Column, Schema
from fabdispatch.errors import InputError

MAX_CATEGORIES = 100_000
_LARGEST = 1e30  # Exports write "never" as 1e38 and the like, which no float32 sum survives.


def in_time_order(table: Table, queues: Queues, reading: Reading) -> tuple[np.ndarray, np.ndarray]:
    """The order of the decisions by the log's clock, and their times in that order."""
    steps = np.arange(len(queues))
    if reading.clock is None:
        return steps, np.zeros(len(queues))
    role = reading[reading.clock]
    time = queues.low(_Cells(table, queues, None).measured(role))
    # A time of day starts again each night, and a plain number may with each run.
    if role.form == DAILY or (role.form == COUNT and queues.numbered):
        return steps, np.nan_to_num(time)
    known = ~np.isnan(time)
    time = np.where(known, time, np.interp(steps, steps[known], time[known]))
    order = np.argsort(time, kind="stable")
    return order, time[order] - time.min()


def build(
    table: Table, queues: Queues, picks: np.ndarray, reading: Reading, model: Schema | None = None
) -> Log:
    """The log of these queues. `model` is the schema that a trained model expects."""
    cells = _Cells(table, queues, model)
    origin = cache(lambda name: queues.low(cells.measured(reading[name])))
    parts: dict[str, dict[Column, np.ndarray]] = {"status": {}, "candidate": {}}
    for role in reading.features:
        names, unit = None, model[role.name].unit if model else ""
        if role.kind == "category":
            values, names = cells.categories(role)
        elif role.kind == "number":
            values = cells.measured(role) - role.offset
        else:
            start = origin(role.since) if role.since else None
            values = relative(cells.measured(role), start, role.form == DAILY, queues)
            unit = "" if role.form == COUNT else "h"
        part = role.part
        if part == "status":
            if not (varies := queues.varies(values)).any():
                values = queues.low(values)
            elif model is None:  # The reading saw only a sample of a big log.
                part = "candidate"
            else:
                index = int(varies.argmax())
                raise table.error(
                    queues.rows[queues.first[index]],
                    role.name,
                    f"this differs between the rows of decision {queues.ids[index]}, but the "
                    "model was trained with one value for each decision",
                )
        if names is not None and (gaps := np.isnan(values)).any():
            values, names = np.where(gaps, len(names), values), (*names, MISSING)
        values = np.clip(values, -_LARGEST, _LARGEST).astype(np.float32)
        parts[part][Column(role.name, unit, names)] = values
    pa.default_memory_pool().release_unused()
    schema = Schema(tuple(parts["status"]), tuple(parts["candidate"]))
    status = _stacked(parts["status"], len(queues))
    candidates = _stacked(parts["candidate"], len(queues.rows))
    zeros = np.zeros(len(queues), np.int64)
    return Log(
        *(schema, status, candidates, offsets_of(queues.sizes), picks, picks, zeros, ("",)),
        episode=zeros,
        time=zeros.astype(float),
        reading=reading,
    )


def _stacked(columns: dict[Column, np.ndarray], rows: int) -> np.ndarray:
    table = np.empty((rows, len(columns)), np.float32)
    for start in range(0, rows, 10_000):  # In stretches that stay in the processor's cache.
        for index, values in enumerate(columns.values()):
            table[start : start + 10_000, index] = values[start : start + 10_000]
    return table


class _Cells:
    """A table's columns in grouped order, with NaN for missing cells, and bad cells refused."""

    def __init__(self, table: Table, queues: Queues, model: Schema | None) -> None:
        self.table, self.rows, self.trained = table, queues.rows, model is not None
        columns = model.status + model.candidates if model else ()
        known = [name for column in columns for name in column.categories or ()]
        self.spellings = {name.casefold(): name for name in known} | {name: name for name in known}

    def _check(self, name: str) -> None:
        if self.trained and not self.table.is_plain(name):
            raise InputError(f"{self.table.source}: column {name} holds neither text nor numbers")

    def measured(self, role: Role) -> np.ndarray:
        self._check(role.name)
        is_number = role.kind == "number"
        read = read_numbers if is_number else read_times
        values, unreadable, form = read(self.table, role.name, role.form)
        expected = "a number" if is_number or form == COUNT else "a time such as 2024-01-31 14:30"
        fix = "correct or empty the cell"
        if not self.trained:
            fix += f", or use --category {role.name} or --ignore {role.name}"
        self.table.refuse(unreadable, role.name, expected, fix)
        if not is_number and form != role.form and {form, role.form} & {COUNT, DAILY}:
            like = {COUNT: "a plain number", DAILY: "a time of day"}.get(role.form, "a date")
            if not (role.form == DAILY and form != COUNT):
                self.table.refuse(~np.isnan(values), role.name, f"{like}, as in training", fix)
        return values[self.rows]

    def categories(self, role: Role) -> tuple[np.ndarray, tuple[str, ...]]:
        self._check(role.name)
        if role.form == "flag":
            values, unreadable, _ = read_flags(self.table, role.name)
            # Anything else is a category that training never saw.
            other = ("(other)",) if unreadable.any() else ()
            return np.where(unreadable, 2, values)[self.rows], ("false", "true", *other)
        codes, names = read_categories(self.table[role.name], self.spellings)
        if len(names) > MAX_CATEGORIES and not self.trained:
            raise InputError(
                f"{self.table.source}: column {role.name} has {len(names):,} categories, over "
                f"the limit of {MAX_CATEGORIES:,}; use --ignore {role.name}"
            )
        filled = np.array([name != MISSING for name in names])
        lookup = np.where(filled, np.cumsum(filled) - 1, np.nan).astype(np.float32)
        return lookup[codes[self.rows]], tuple(name for name in names if name != MISSING)
