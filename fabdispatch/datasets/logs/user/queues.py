"""Which rows belong to which decision, and which of them were chosen."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fabdispatch._util import ragged
from fabdispatch.datasets.logs.user.cells import read_flags
from fabdispatch.datasets.tables.names import TOTAL
from fabdispatch.datasets.tables.parsing import as_floats, as_mask, distinct, is_blank
from fabdispatch.datasets.tables.table import Table
from fabdispatch.errors import InputError

MAX_QUEUE = 100_000
_LISTED = 8


@dataclass(frozen=True, eq=False)
class Queues:
    """A table's decisions. Methods take and give values in grouped order: `column[rows]`.

    Attributes:
        ids: Each decision's id, as text.
        rows: The table's rows, decision by decision, each in the table's own order.
        sizes: Each decision's number of rows.
        numbered: Whether the ids gave the order, rather than their first appearance.
    """

    ids: pa.ChunkedArray
    rows: np.ndarray
    sizes: np.ndarray
    numbered: bool = False

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def offsets(self) -> np.ndarray:
        return ragged.offsets_of(self.sizes)

    @property
    def first(self) -> np.ndarray:
        """Each decision's first row."""
        return self.offsets[:-1]

    def each(self, values: np.ndarray) -> np.ndarray:
        """A value of each decision, on each of its rows."""
        return ragged.spread(values, self.offsets)

    def count(self, flags: np.ndarray) -> np.ndarray:
        return ragged.sums(flags, self.offsets)

    def any(self, flags: np.ndarray) -> np.ndarray:
        """For each decision, whether one of its rows is marked."""
        return self.count(flags) > 0

    def low(self, values: np.ndarray) -> np.ndarray:
        """Each decision's lowest filled value."""
        return np.fmin.reduceat(values, self.first)

    def high(self, values: np.ndarray) -> np.ndarray:
        """Each decision's highest filled value."""
        return np.fmax.reduceat(values, self.first)

    def varies(self, values: np.ndarray) -> np.ndarray:
        """For each decision, whether two of its filled cells differ."""
        return self.low(values) < self.high(values)

    def first_marked(self, flags: np.ndarray) -> np.ndarray:
        """Each decision's first marked row, counted from its first row; 0 if it has none."""
        marked = np.append(np.flatnonzero(flags), len(flags))
        places = marked[np.searchsorted(marked, self.first)] - self.first
        return np.where(places < self.sizes, places, 0)

    def all_differ(self, values: np.ndarray) -> bool:
        """Whether nearly no decision holds a value twice."""
        owner = ragged.owners_of(self.offsets)
        ordered = values[np.lexsort((values, owner))]
        twice = (np.diff(ordered) == 0) & (np.diff(owner) == 0)
        return len(np.unique(owner[1:][twice])) <= 0.02 * (self.sizes > 1).sum()

    def take(self, decisions: np.ndarray) -> Self:
        rows = self.rows[ragged.rows_of(self.offsets, decisions)]
        return replace(self, ids=self.ids.take(decisions), rows=rows, sizes=self.sizes[decisions])


def group(table: Table, name: str) -> Queues:
    """The table's decisions, by the numbers in their ids, or else as they first appear."""
    if not len(table):
        raise InputError(f"{table.source}: no rows below the header")
    table.require_plain(name)
    ids, codes = distinct(table[name])
    if (empty := is_blank(ids)).any():
        fix = "fill it in, or remove the row if it is a note or total"
        raise table.error(int(empty[codes].argmax()), name, f"the decision's id is missing; {fix}")
    if (totals := as_mask(pc.match_substring_regex(ids, TOTAL))).any():
        raise table.error(int(totals[codes].argmax()), name, "this row is a total; remove it")
    sizes = np.bincount(codes)
    if sizes.max() > MAX_QUEUE:
        raise InputError(
            f"{table.source}: decision {ids[int(sizes.argmax())]} has {sizes.max():,} rows, over "
            f"the limit of {MAX_QUEUE:,}; is {name} the column that tells decisions apart?"
        )
    queues = Queues(ids, np.argsort(codes, kind="stable").astype(np.int32), sizes)
    order = _natural_order(ids, scattered=bool((np.diff(codes) < 0).any()))
    return queues if order is None else replace(queues.take(order), numbered=True)


def _natural_order(ids: pa.ChunkedArray, scattered: bool) -> np.ndarray | None:
    if as_mask(pc.match_substring_regex(ids, r"^-?\d+(\.\d+)?$")).all():
        return np.argsort(as_floats(ids), kind="stable")
    shapes = pc.unique(pc.replace_substring_regex(ids, r"\d+", "0"))
    if len(shapes) > 1:
        return None
    runs = pc.list_flatten(pc.split_pattern_regex(ids, r"\D+"))
    numbers = as_floats(runs.filter(pc.not_equal(runs, ""))).reshape(len(ids), -1)
    numbers = numbers[:, np.ptp(numbers, axis=0) > 0]
    # Of two numbers, as in T3-17, the first may be a tool: the file's order is then the better.
    if numbers.shape[1] == 1 or (numbers.shape[1] and scattered):
        return np.lexsort(numbers.T[::-1])
    return None


def _named_rows(table: Table, name: str, queues: Queues) -> np.ndarray | None:
    """If the column names rows of nearly every decision by another column's ids, those rows."""
    ids, codes = distinct(table[name])
    names = pc.utf8_lower(ids).combine_chunks()
    wanted = np.where(is_blank(ids), np.nan, as_floats(pc.index_in(names, names)))[codes]
    telling = queues.any(~np.isnan(wanted[queues.rows])) & (queues.sizes > 1)

    def rows_by(other: str) -> np.ndarray:
        own, places = distinct(table[other])
        return as_floats(pc.index_in(pc.utf8_lower(own), names))[places] == wanted

    def share(flags: np.ndarray) -> float:
        return (queues.count(flags[queues.rows]) == 1)[telling].sum() / max(telling.sum(), 1)

    others = (other for other in table.names if other != name and table.is_plain(other))
    best = max(map(rows_by, others), key=share, default=None)
    return best if best is not None and share(best) >= 0.9 else None


def read_marks(
    table: Table, name: str, queues: Queues, required: bool = True, word: str = "chosen"
) -> np.ndarray:
    """Which of the table's rows, in its own order, the column marks or names by their id."""
    table.require_plain(name)
    flags = read_flags(table[name])
    marks = flags.values == 1
    if by_id := flags.unreadable.any():
        if (named := _named_rows(table, table.find(name), queues)) is None:
            fix = f"this column marks each decision's {word} rows, or holds that row's id"
            table.refuse(flags.unreadable, name, "1/0, true/false, yes/no or x/blank", fix)
        marks = np.asarray(named)
    unmarked = np.flatnonzero(queues.count(marks[queues.rows]) == 0)
    if required and len(unmarked):
        listed = ", ".join(
            f"{queues.ids[index]} ({table.place} {table.places[queues.rows[queues.first[index]]]})"
            for index in unmarked[:_LISTED]
        )
        more = f" and {len(unmarked) - _LISTED:,} more" if len(unmarked) > _LISTED else ""
        raise InputError(
            f"{table.source}: no row is {word} in decision {listed}{more}. "
            f"{'Name' if by_id else 'Mark'} one in column {name}, or remove the decision"
        )
    return marks


def check_ids(table: Table, name: str, queues: Queues, marks: np.ndarray) -> None:
    """Refuse ids that start again each day or run, which would look like batches."""
    if marks.sum() <= len(queues):
        return
    starts = np.diff(queues.rows, prepend=-2) != 1
    starts[queues.first] = True
    in_pieces = queues.each(queues.count(starts) > 1)
    chosen_in_piece = np.logical_or.reduceat(marks[queues.rows], np.flatnonzero(starts))
    if in_pieces.any() and chosen_in_piece.all() and not marks[queues.rows[in_pieces]].all():
        starts[queues.first] = False
        fault = "this id was used further up, for a decision with a choice of its own"
        row = int(queues.rows[starts].min())
        raise table.error(row, name, f"{fault}; give each decision its own id")
