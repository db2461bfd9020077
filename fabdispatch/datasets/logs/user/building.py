"""Applies a reading to a table. Training and prediction share this, so they cannot disagree."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from fabdispatch.datasets.logs.log import MISSING, Log
from fabdispatch.datasets.logs.reading import COUNT, DAILY, FLAG, UNKNOWN_UNIT, Reading, Role
from fabdispatch.datasets.logs.user import odd_cells
from fabdispatch.datasets.logs.user.cells import read_categories, read_flags, spellings_of
from fabdispatch.datasets.logs.user.clocks import gives_order, relative
from fabdispatch.datasets.logs.user.kinds import expected
from fabdispatch.datasets.logs.user.queues import Queues
from fabdispatch.datasets.logs.user.values import check_unit, read_numbers, read_times
from fabdispatch.datasets.tables.table import Table
from fabdispatch.decision import Column, Schema
from fabdispatch.errors import InputError

MAX_CATEGORIES = 100_000
_LARGEST = 1e30  # Exports write "never" as 1e38 and the like, which no float32 sum survives.
_MANY_DECISIONS = 20  # Enough to say that a column was lost, or is written in another way.
_CACHED_ROWS = 10_000  # So many rows of a table stay in the processor's cache.


class Builder:
    """Turns a table's columns into a log's, and refuses bad cells.

    Args:
        table: The table.
        queues: Its decisions.
        reading: What its columns are.
        model: The schema of the model that `reading` came from. Without one the log is for
            training, and its reading gains what only the whole table shows.
    """

    def __init__(
        self, table: Table, queues: Queues, reading: Reading, model: Schema | None = None
    ) -> None:
        self.table, self.queues, self.reading, self.model = table, queues, reading, model
        self.roles = {role.name: role for role in reading.columns}
        self.notes: list[str] = []
        self._origins: dict[str, np.ndarray] = {}

    def sort_by_time(self) -> np.ndarray:
        """Put the decisions in the order of the log's clock, and return their times."""
        if self.reading.clock is None:
            return np.zeros(len(self.queues))
        clock = self.roles[self.reading.clock]
        time = self._origin(clock.name)
        if not gives_order(clock, self.queues):
            return np.nan_to_num(time)
        steps, known = np.arange(len(time)), ~np.isnan(time)
        filled = np.where(known, time, np.interp(steps, steps[known], time[known]))
        order = np.argsort(filled, kind="stable")
        self.queues, self._origins[clock.name] = self.queues.take(order), time[order]
        return filled[order] - filled.min()

    def log(self, chosen: np.ndarray) -> Log:
        """The log, given which of the table's rows were chosen."""
        queues = self.queues
        parts: dict[str, dict[Column, np.ndarray]] = {"status": {}, "candidate": {}}
        for role in self.reading.features:
            column, values = self._feature(role)
            parts[self.roles[role.name].part][column] = values
        pa.default_memory_pool().release_unused()
        also_chosen = chosen[queues.rows]
        picks = queues.first_marked(also_chosen)
        also_chosen[queues.first + picks] = False
        if batches := queues.any(also_chosen).sum():
            self.notes.append(f"{batches:,} decisions have several chosen rows, read as a batch.")
        zeros, notes = np.zeros(len(queues), np.int64), (*self.reading.notes, *self.notes)
        return Log(
            schema=Schema(tuple(parts["status"]), tuple(parts["candidate"])),
            status=_stacked(parts["status"], len(queues)),
            candidates=_stacked(parts["candidate"], len(queues.rows)),
            offsets=queues.offsets,
            chosen=picks,
            also_chosen=also_chosen if batches else None,
            rule_choice=picks,
            override=zeros,
            overrides=("",),
            episode=zeros,
            time=zeros.astype(float),
            reading=replace(self.reading, columns=tuple(self.roles.values()), notes=notes),
        )

    def _feature(self, role: Role) -> tuple[Column, np.ndarray]:
        queues, names, part = self.queues, None, role.part
        if role.kind == "category":
            values, names = self._categories(role)
        else:
            values = self._measured(role)
        self._check_filled(role, values)
        # The reading saw only a sample of a big log.
        is_new_status = part == "status" and self.model is None
        if is_new_status and not odd_cells.nearly_constant(values, queues, odd_cells.TOLERATED):
            self._learn(role, part=(part := "candidate"))
        if part == "status":
            values = queues.each(self._settled(role, values))
        unit = role.unit if role.unit_in_cells else ""
        if role.kind == "timestamp":
            origin = self._origin(role.since) if role.since else None
            values = relative(values, origin, role.form == DAILY, queues)
            unit = unit if role.form == COUNT else "h"
        elif self._blank_is_no(role, values):
            values = np.nan_to_num(values)
        if part == "status":
            values = values[queues.first]
        if names is not None and (gaps := np.isnan(values)).any():
            values, names = np.where(gaps, len(names), values), (*names, MISSING)
        values = np.clip(values - role.offset if role.offset else values, -_LARGEST, _LARGEST)
        unit = self.model[role.name].unit if self.model else unit
        return Column(role.name, unit, names), values.astype(np.float32)

    def _learn(self, role: Role, **facts: Any) -> None:
        self.roles[role.name] = replace(self.roles[role.name], **facts)

    def _origin(self, name: str) -> np.ndarray:
        """Each decision's value of a clock that other times count from."""
        if name not in self._origins:
            values = self._measured(self.roles[name])
            self._check_filled(self.roles[name], values)
            self._origins[name] = self._settled(self.roles[name], values)
        return self._origins[name]

    def _check_filled(self, role: Role, values: np.ndarray) -> None:
        """Training measures how often a column is filled in; prediction looks out for its loss."""
        filled, count = ~np.isnan(values), len(self.queues)
        if self.model is None:
            is_flag = role.form == FLAG or (role.kind == "number" and _is_binary(values))
            decisions = self.queues.any(values == 1 if is_flag else filled)
            self._learn(role, coverage=round(float(decisions.mean()), 3))
        elif not filled.any() and (role.form != FLAG or role.coverage * count >= 3):
            if role.coverage >= 0.9 and count >= _MANY_DECISIONS:
                raise InputError(
                    f"{self.table.source}: column {role.name} is empty on every row, but the "
                    f"model relies on it: {role.coverage:.0%} of its training decisions had it. "
                    "Fill it in, or train a model that ignores it"
                )
            self.notes.append(f"{role.name} is empty on every row, though the model uses it.")

    def _settled(self, role: Role, values: np.ndarray) -> np.ndarray:
        """A status column's value for each decision."""
        queues, is_time = self.queues, role.kind == "timestamp"
        settled = odd_cells.settle(values, queues, is_time)
        if not (varying := queues.varies(values).sum()):
            return settled
        rows = odd_cells.odd_rows(values, settled, queues)
        # However short the file, one slip is let through: an odd cell, or a pair that disagrees.
        slip = varying == 1 and len(rows) <= 2
        if self.model and not slip and varying > odd_cells.TOLERATED * len(queues):
            decision = queues.each(np.arange(len(queues)))[queues.rows == rows[0]][0]
            raise self.table.error(
                rows[0],
                role.name,
                f"this differs between the rows of decision {queues.ids[int(decision)]}, but the "
                "model was trained with one value for each decision",
            )
        self.notes.append(odd_cells.note(self.table, role.name, rows, is_time))
        return settled

    def _blank_is_no(self, role: Role, values: np.ndarray) -> bool:
        """Whether this is a yes/no column whose empty cells say no, as beside an x."""
        only_marks = bool((values == 1).any() and not (values == 0).any())
        if role.kind == "number":
            is_full = not np.isnan(values).any()
            if self.model is None and _is_binary(values) and (only_marks or is_full):
                self._learn(role, form=FLAG)
            return self.roles[role.name].form == FLAG
        if role.form != FLAG or self.model is None:
            return role.form == FLAG and only_marks
        known = self.model[role.name].categories or ()
        # Where training told blank from no, a few rows of yes and blank do not overrule it.
        marked = only_marks and len(self.queues) >= _MANY_DECISIONS and "false" in known
        return MISSING not in known or marked

    def _measured(self, role: Role) -> np.ndarray:
        """A column of numbers or times, in grouped order."""
        table, name = self.table, role.name
        table.require_plain(name)
        if role.form == FLAG and not (flags := read_flags(table[name])).unreadable.any():
            return flags.values[self.queues.rows]
        read = (read_numbers if role.kind == "number" else read_times)(table, role)
        fix = "correct or empty the cell"
        if self.model is None:
            fix += f", read the column as a category, or leave it out with `ignore={name!r}`"
        table.refuse(read.unreadable, name, expected(role.kind, role.form), fix)
        if role.kind == "timestamp" and read.form != role.form:
            # A date holds its time of day, but not the other way round.
            if COUNT in (read.form, role.form) or read.form == DAILY:
                like = {COUNT: "a plain number", DAILY: "a time of day"}.get(role.form, "a date")
                table.refuse(~np.isnan(read.values), name, f"{like}, as in training", fix)
        elif role.kind == "number" or role.form == COUNT:
            check_unit(table, role, read)
        if role.unit == UNKNOWN_UNIT and read.unit:
            self.notes.append(
                f"{name} is read in {read.unit}. The model is from before units were stored, so "
                "it cannot tell whether training had the same; train it again to be sure."
            )
        return read.values[self.queues.rows]

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return spellings_of(self.model)

    def _categories(self, role: Role) -> tuple[np.ndarray, tuple[str, ...]]:
        """A column's codes in grouped order, and their names."""
        self.table.require_plain(role.name)
        cells, rows = self.table[role.name], self.queues.rows
        if role.form == FLAG:
            flags = read_flags(cells)
            # Anything else is a category that training never saw.
            other = ("(other)",) if flags.unreadable.any() else ()
            return np.where(flags.unreadable, 2, flags.values)[rows], ("false", "true", *other)
        codes, names = read_categories(cells, self._spellings)
        if len(names) > MAX_CATEGORIES and self.model is None:
            raise InputError(
                f"{self.table.source}: column {role.name} has {len(names):,} categories, over "
                f"the limit of {MAX_CATEGORIES:,}; leave it out with `ignore={role.name!r}`"
            )
        return codes[rows], names


def _is_binary(values: np.ndarray) -> bool:
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())


def _stacked(columns: dict[Column, np.ndarray], rows: int) -> np.ndarray:
    table = np.empty((rows, len(columns)), np.float32)
    for start in range(0, rows, _CACHED_ROWS):
        stretch = slice(start, start + _CACHED_ROWS)
        for index, values in enumerate(columns.values()):
            table[stretch, index] = values[stretch]
    return table
