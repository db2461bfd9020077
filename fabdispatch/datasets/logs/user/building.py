"""Applies a reading to a table. Training and prediction share this, so they cannot disagree."""

import shlex
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa

from fabdispatch.datasets.logs.log import MISSING, Log, offsets_of
from fabdispatch.datasets.logs.reading import FLAG, Reading, Role
from fabdispatch.datasets.logs.user import odd_cells
from fabdispatch.datasets.logs.user.cells import read_categories, read_flags, spellings_of
from fabdispatch.datasets.logs.user.clocks import relative
from fabdispatch.datasets.logs.user.numbers import read_numbers
from fabdispatch.datasets.logs.user.queues import Queues
from fabdispatch.datasets.logs.user.table import Table
from fabdispatch.datasets.logs.user.timestamps import COUNT, DAILY, read_times
from fabdispatch.decision import Column, Schema
from fabdispatch.errors import InputError

MAX_CATEGORIES = 100_000
_LARGEST = 1e30  # Exports write "never" as 1e38 and the like, which no float32 sum survives.
_MANY_EMPTY = 20  # So many decisions without a column that is nearly always there: it was lost.


def in_time_order(table: Table, queues: Queues, reading: Reading) -> tuple[np.ndarray, np.ndarray]:
    """The order of the decisions by the log's clock, and their times in that order."""
    steps = np.arange(len(queues))
    if reading.clock is None:
        return steps, np.zeros(len(queues))
    role = reading[reading.clock]
    time = odd_cells.settle(_Cells(table, queues, None).measured(role), queues, True)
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
    """The log of these queues. `model` is the schema that a trained model expects.

    The log's reading adds what only the whole table shows, and notes on its cells.
    """
    cells = _Cells(table, queues, model)

    @cache
    def origin(name: str) -> np.ndarray:
        values = cells.measured(reading[name])
        cells.check_filled(reading[name], values)
        return cells.settled(reading[name], values)

    if model is None and reading.clock:
        origin(reading.clock)  # It orders the decisions, so its odd cells matter in any case.
    parts: dict[str, dict[Column, np.ndarray]] = {"status": {}, "candidate": {}}
    for role in reading.features:
        names, unit = None, model[role.name].unit if model else ""
        if role.kind == "category":
            values, names = cells.categories(role)
        else:
            values = cells.measured(role)
        cells.check_filled(role, values)
        part = role.part
        if part == "status" and model is None:  # The reading saw only a sample of a big log.
            steady = odd_cells.nearly_constant(values, queues, odd_cells.TOLERATED)
            part = part if steady else "candidate"
        if part == "status":
            values = queues.each(cells.settled(role, values))
        if role.kind == "timestamp":
            start = origin(role.since) if role.since else None
            values = relative(values, start, role.form == DAILY, queues)
            unit = "" if role.form == COUNT else "h"
        elif cells.blank_is_no(role, values):
            values = np.nan_to_num(values)
        if role.kind == "number":
            values = values - role.offset
        if part == "status":
            values = values[queues.first]
        cells.learn(role, part=part)
        if names is not None and (gaps := np.isnan(values)).any():
            values, names = np.where(gaps, len(names), values), (*names, MISSING)
        values = np.clip(values, -_LARGEST, _LARGEST).astype(np.float32)
        parts[part][Column(role.name, unit, names)] = values
    pa.default_memory_pool().release_unused()
    schema = Schema(tuple(parts["status"]), tuple(parts["candidate"]))
    status = _stacked(parts["status"], len(queues))
    candidates = _stacked(parts["candidate"], len(queues.rows))
    zeros = np.zeros(len(queues), np.int64)
    roles = tuple(cells.learned.get(role.name, role) for role in reading.columns)
    return Log(
        *(schema, status, candidates, offsets_of(queues.sizes), picks, picks, zeros, ("",)),
        episode=zeros,
        time=zeros.astype(float),
        reading=replace(reading, columns=roles, notes=(*reading.notes, *cells.notes)),
    )


def _is_binary(values: np.ndarray) -> bool:
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())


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
        self.queues, self.model, self.spellings = queues, model, spellings_of(model)
        self.notes: list[str] = []
        self.learned: dict[str, Role] = {}

    def learn(self, role: Role, **facts: str | float) -> None:
        if not self.trained:
            role = self.learned.get(role.name, role)
            self.learned[role.name] = replace(role, **facts)  # type: ignore[arg-type]

    def check_filled(self, role: Role, values: np.ndarray) -> None:
        """Training measures how often a column is filled in; prediction looks out for its loss."""
        filled = ~np.isnan(values)
        if not self.trained:
            is_flag = role.form == FLAG or (role.kind == "number" and _is_binary(values))
            decisions = self.queues.count(values == 1 if is_flag else filled) > 0
            self.learn(role, coverage=round(float(decisions.mean()), 3))
        elif not filled.any() and (role.form != FLAG or role.coverage * len(self.queues) >= 3):
            if role.coverage >= 0.9 and len(self.queues) >= _MANY_EMPTY:
                raise InputError(
                    f"{self.table.source}: column {role.name} is empty on every row, but the "
                    f"model relies on it: {role.coverage:.0%} of its training decisions had it. "
                    f"Fill it in, or train a model with --ignore {shlex.quote(role.name)}"
                )
            self.notes.append(f"{role.name} is empty on every row, though the model uses it.")

    def settled(self, role: Role, values: np.ndarray) -> np.ndarray:
        """A status column's value for each decision."""
        queues, is_time = self.queues, role.kind == "timestamp"
        settled = odd_cells.settle(values, queues, is_time)
        if not (varying := queues.varies(values).sum()):
            return settled
        rows = odd_cells.odd_rows(values, settled, queues)
        # However short the file, one slip is let through: an odd cell, or a pair that disagrees.
        slip = varying == 1 and len(rows) <= 2
        if self.trained and not slip and varying > odd_cells.TOLERATED * len(queues):
            decision = queues.each(np.arange(len(queues)))[queues.rows == rows[0]][0]
            raise self.table.error(
                rows[0],
                role.name,
                f"this differs between the rows of decision {queues.ids[int(decision)]}, but the "
                "model was trained with one value for each decision",
            )
        self.notes.append(odd_cells.note(self.table, role.name, rows, is_time))
        return settled

    def blank_is_no(self, role: Role, values: np.ndarray) -> bool:
        """Whether this is a yes/no column whose empty cells say no, as beside an x."""
        only_marks = bool((values == 1).any() and not (values == 0).any())
        if role.kind == "number":
            if self.trained:
                return role.form == FLAG
            is_flag = _is_binary(values) and (only_marks or not np.isnan(values).any())
            self.learn(role, form=FLAG if is_flag else role.form)
            return is_flag
        if role.form != FLAG:
            return False
        if self.model is None:
            return only_marks
        known = self.model[role.name].categories or ()
        # Where training told blank from no, a few rows of yes and blank do not overrule it.
        marked = only_marks and len(self.queues) >= _MANY_EMPTY and "false" in known
        return MISSING not in known or marked

    def _check(self, name: str) -> None:
        if self.trained and not self.table.is_plain(name):
            raise InputError(f"{self.table.source}: column {name} holds neither text nor numbers")

    def measured(self, role: Role) -> np.ndarray:
        self._check(role.name)
        is_number = role.kind == "number"
        if role.form == FLAG and not (flags := read_flags(self.table, role.name)).unreadable.any():
            return flags.values[self.rows]
        read = read_numbers if is_number else read_times
        values, unreadable, form = read(self.table, role.name, role.form.removeprefix(FLAG))
        expected = "a number" if is_number or form == COUNT else "a time such as 2024-01-31 14:30"
        fix = "correct or empty the cell"
        if not self.trained:
            quoted = shlex.quote(role.name)
            fix += f", or use --category {quoted} or --ignore {quoted}"
        self.table.refuse(unreadable, role.name, expected, fix)
        if not is_number and form != role.form and {form, role.form} & {COUNT, DAILY}:
            like = {COUNT: "a plain number", DAILY: "a time of day"}.get(role.form, "a date")
            if not (role.form == DAILY and form != COUNT):
                self.table.refuse(~np.isnan(values), role.name, f"{like}, as in training", fix)
        return values[self.rows]

    def categories(self, role: Role) -> tuple[np.ndarray, tuple[str, ...]]:
        self._check(role.name)
        if role.form == FLAG:
            values, unreadable, _ = read_flags(self.table, role.name)
            # Anything else is a category that training never saw.
            other = ("(other)",) if unreadable.any() else ()
            return np.where(unreadable, 2, values)[self.rows], ("false", "true", *other)
        codes, names = read_categories(self.table[role.name], self.spellings)
        if len(names) > MAX_CATEGORIES and not self.trained:
            raise InputError(
                f"{self.table.source}: column {role.name} has {len(names):,} categories, over "
                f"the limit of {MAX_CATEGORIES:,}; use --ignore {shlex.quote(role.name)}"
            )
        filled = np.array([name != MISSING for name in names])
        lookup = np.where(filled, np.cumsum(filled) - 1, np.nan).astype(np.float32)
        return lookup[codes[self.rows]], tuple(name for name in names if name != MISSING)
