"""The table a planner keeps: a row for each operation, with its job, machine and duration."""

import csv
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.limits import check_size, duration_fault, folded, natural_order
from fabdispatch.datasets.tables.old_reader import (
    MAX_TITLE_LINES,
    SEPARATORS,
    Header,
    Row,
    Table,
    records,
)
from fabdispatch.errors import InputError

REQUIRED = ("job", "machine", "duration")
# Headings as `_plain` leaves them. Where a table has several for one role, the earliest wins.
HEADINGS = {
    "job": "job workorder productionorder lot order batch part item product",
    "machine": "machine resource workcenter workcentre workstation station tool equipment",
    "duration": "duration processingtime processtime proctime operationtime runtime time "
    "minutes mins min hours hrs seconds",
    "step": "step sequence seq operationsequence operationorder position operation op task order",
}
# These may hold a description or a customer's order instead, so their cells decide.
PERHAPS_STEPS = ("operation", "op", "task", "order")
DECORATION = re.compile(r"(id|name|no|nr|num|number|index|(in)?(min|mins|minutes|h|hours|s|sec))?")
MAX_HEADER_LENGTH = 10_000


class Layout(NamedTuple):
    header: Header
    columns: dict[str, list[int]]  # For each role, the columns that could have it, best first.

    @property
    def missing(self) -> list[str]:
        return [role for role in REQUIRED if not self.columns[role]]


def _plain(heading: str) -> str:
    return re.sub(r"[(\[][^()\[\]]*[)\]]|[\W_]", "", heading.casefold())


def _layout(header: Header) -> Layout:
    names = [_plain(name) for name in header.names]
    columns = {
        role: [
            column
            for word in words.split()
            for column, name in enumerate(names)
            if name.startswith(word) and DECORATION.fullmatch(name, len(word))
        ]
        for role, words in HEADINGS.items()
    }
    return Layout(header, columns)


def find_layout(lines: list[str]) -> Layout | None:
    """The header of a planner's table or, failing that, one that lacks a single column."""
    near = None
    for number, line in enumerate(lines[:MAX_TITLE_LINES], 1):
        if len(line) > MAX_HEADER_LENGTH or line.lstrip().startswith("#"):
            continue
        for separator in filter(line.__contains__, SEPARATORS):
            with suppress(csv.Error):
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                layout = _layout(Header(number, separator, tuple(map(str.strip, cells))))
                if not layout.missing:
                    return layout
                # "jobs, machines" captions the header of a benchmark file.
                if len(layout.missing) == 1 and "jobs" not in map(_plain, cells):
                    near = near or layout
    return near


def missing_column(path: Path, layout: Layout) -> InputError:
    fault = f"the column {layout.missing[0]} is missing; a table needs {', '.join(REQUIRED)}"
    return InputError(f"{path}, line {layout.header.line}: {fault}")


class _Cells:
    """The table by columns. Each distinct cell is parsed once, which keeps long tables quick."""

    def __init__(self, path: Path, lines: list[str], header: Header) -> None:
        self.table = Table(path, header)
        self.lines: list[int] = []
        self.rows: list[list[str]] = []
        width, names = len(header.names), list(header.names)
        while not names[width - 1]:
            width -= 1
        for line, cells in records(path, (f"{text}\n" for text in lines[header.line :]), header):
            # Joined files repeat their header, and Markdown rules it off.
            if cells == names or (line == header.line + 1 and not "".join(cells).strip("-:")):
                continue
            if len(cells) > width and any(cells[width:]):
                fix = f"name the column, or quote cells that hold {header.separator!r}"
                raise InputError(f"{path}, line {line}: a cell is under no heading; {fix}")
            self.lines.append(line)
            self.rows.append(cells if len(cells) >= width else cells + [""] * (width - len(cells)))
        if not self.rows:
            raise InputError(f"{path}, line {header.line}: the table has no rows below its header")

    def texts(self, column: int) -> list[str]:
        return [cells[column] for cells in self.rows]

    def error(self, index: int, column: int, message: str) -> InputError:
        return Row(self.table, self.lines[index], {}).error(self.heading(column), message)

    def heading(self, column: int) -> str:
        return self.table.header.names[column]

    def filled(self, column: int) -> list[str]:
        texts = self.texts(column)
        if "" in texts:
            fix = "fill it in, or remove the row if it is a note or total"
            raise self.error(texts.index(""), column, f"this cell is empty; {fix}")
        return texts

    def numbers(self, column: int, texts: list[str]) -> list[float]:
        heading = self.heading(column)
        values: dict[str, float] = {}
        table = Table(self.table.path, self.table.header)
        for line, text in zip(self.lines, texts, strict=True):
            if text not in values:
                values[text] = float(text) if text.isdecimal() else 0.0
                if not text.isdecimal():
                    table.rows.append(Row(table, line, {heading.casefold(): text}))
        values |= {row.text(heading): row.number(heading) for row in table}
        return [values[text] for text in texts]


def _codes(texts: list[str], names: Iterable[str]) -> tuple[np.ndarray, tuple[str, ...]]:
    """Number the `names` in order. Those that differ only in case or spacing are one."""
    found: dict[str, tuple[int, str]] = {}
    codes = {name: found.setdefault(folded(name), (len(found), name))[0] for name in names}
    return np.array([codes[text] for text in texts]), tuple(name for _, name in found.values())


def _job_order(texts: list[str]) -> list[str]:
    """As they first appear, unless they are simply numbered from 0 or 1."""
    names = dict.fromkeys(texts)
    for first in (0, 1):
        if names.keys() == set(numbered := [str(first + job) for job in range(len(names))]):
            return numbered
    return list(names)


def _row_order(cells: _Cells, columns: list[int], jobs: np.ndarray) -> np.ndarray:
    """The rows job by job: in order of step if there is such a column, or else as they stand."""
    for column in columns:
        heading, texts = _plain(cells.heading(column)), cells.texts(column)
        # "Op10" and "Step 2" count as numbers if all cells start with the same word.
        word = re.split(r"[\d+.,]|^-", texts[0], maxsplit=1)[0].casefold()
        shared = word and all(text.casefold().startswith(word) for text in texts if text)
        digits = [text.casefold().removeprefix(word) for text in texts] if shared else texts
        doubtful = heading.startswith(PERHAPS_STEPS) and not heading.endswith("sequence")
        if not any(texts) or (doubtful and not all(d[0].isdecimal() for d in digits if d)):
            continue
        if doubtful and not any(digits):
            continue
        cells.filled(column)
        steps = np.array(cells.numbers(column, digits if all(digits) else texts))
        order = np.lexsort((steps, jobs))
        same_job = np.diff(jobs[order]) == 0
        repeats = same_job & (steps[order][1:] == steps[order][:-1])
        if heading.startswith("order") and (repeats == same_job).all():
            continue
        if repeats.any():
            first, second = order[repeats.argmax() :][:2]
            fault = f"this job already has a step {texts[first]}, on line {cells.lines[first]}"
            raise cells.error(second, column, f"{fault}; give each step one row and one machine")
        return order
    return np.argsort(jobs, kind="stable")


def read_planner_table(path: Path, lines: list[str], layout: Layout) -> Instance:
    header = layout.header
    for columns in layout.columns.values():
        for best, other in pairwise(header.names[column] for column in columns[:2]):
            if _plain(best) == _plain(other):
                fault = f"the columns {best} and {other} mean the same; remove or rename one"
                raise InputError(f"{path}, line {header.line}: {fault}")
    cells = _Cells(path, lines, header)
    job, machine, duration = (layout.columns[role][0] for role in REQUIRED)
    texts = cells.filled(job)
    jobs, job_names = _codes(texts, _job_order(texts))
    texts = cells.filled(machine)
    machines, machine_names = _codes(texts, sorted(dict.fromkeys(texts), key=natural_order))
    check_size(len(job_names), len(machine_names), str(path))
    durations = cells.numbers(duration, cells.filled(duration))
    for value in dict.fromkeys(durations):
        if problem := duration_fault(value):
            raise cells.error(durations.index(value), duration, problem)
    order = _row_order(cells, [column for column in layout.columns["step"] if column != job], jobs)
    return Instance(
        machines[order],
        np.array(durations)[order],
        np.cumsum([0, *np.bincount(jobs)]),
        name=path.stem,
        job_names=job_names,
        machine_names=machine_names,
    )
