"""Which rows belong to which decision, and which of them was chosen."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fabdispatch.datasets.logs.log import offsets_of, rows_of
from fabdispatch.datasets.logs.user.cells import blank, distinct, floats, mask, read_flags
from fabdispatch.datasets.logs.user.table import Table
from fabdispatch.errors import InputError

MAX_QUEUE = 100_000
_LISTED = 8
_TOTAL = r"^((grand |sub)?totals?( général)?|sum(me)?|somme|gesamt\w*|ergebnis)\W*$"


@dataclass(frozen=True, eq=False)
class Queues:
    """Methods take and give values in grouped order, which is `column[rows]`."""

    ids: pa.ChunkedArray  # [decisions], as text.
    rows: np.ndarray  # The table's rows, decision by decision, each in the table's own order.
    sizes: np.ndarray
    numbered: bool  # Whether the ids gave the order, rather than their first appearance.

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def first(self) -> np.ndarray:
        return offsets_of(self.sizes)[:-1]

    def each(self, values: np.ndarray) -> np.ndarray:
        """A value of each decision, on each of its rows."""
        return np.repeat(values, self.sizes)

    def count(self, flags: np.ndarray) -> np.ndarray:
        return np.add.reduceat(flags, self.first, dtype=np.int64)

    def low(self, values: np.ndarray) -> np.ndarray:
        return np.fmin.reduceat(values, self.first)

    def high(self, values: np.ndarray) -> np.ndarray:
        return np.fmax.reduceat(values, self.first)

    def varies(self, values: np.ndarray) -> np.ndarray:
        """For each decision, whether two of its filled cells differ."""
        return self.low(values) < self.high(values)

    def all_differ(self, values: np.ndarray) -> bool:
        """Whether nearly no decision holds a value twice."""
        owner = self.each(np.arange(len(self)))
        ordered = values[np.lexsort((values, owner))]
        twice = (np.diff(ordered) == 0) & (np.diff(owner) == 0)
        return len(np.unique(owner[1:][twice])) <= 0.02 * (self.sizes > 1).sum()

    def take(self, decisions: np.ndarray) -> Self:
        rows = self.rows[rows_of(offsets_of(self.sizes), decisions)]
        return replace(self, ids=self.ids.take(decisions), rows=rows, sizes=self.sizes[decisions])


def group(table: Table, name: str) -> Queues:
    """The table's decisions, by the numbers in their ids, or else as they first appear."""
    if not table.is_plain(name):
        raise InputError(f"{table.source}: column {name} holds neither text nor numbers")
    ids, codes = distinct(table[name])
    empty = mask(pc.is_in(pc.ascii_lower(ids), pa.array(["", "-", "nan", "null", "n/a", "#n/a"])))
    if empty.any():
        fix = "fill it in, or remove the row if it is a note or total"
        raise table.error(int(empty[codes].argmax()), name, f"the decision's id is missing; {fix}")
    if (totals := mask(pc.match_substring_regex(ids, _TOTAL, ignore_case=True))).any():
        raise table.error(int(totals[codes].argmax()), name, "this row is a total; remove it")
    sizes = np.bincount(codes)
    if sizes.max() > MAX_QUEUE:
        raise InputError(
            f"{table.source}: decision {ids[int(sizes.argmax())]} has {sizes.max():,} rows, over "
            f"the limit of {MAX_QUEUE:,}; is {name} the column that tells decisions apart?"
        )
    queues = Queues(ids, np.argsort(codes, kind="stable").astype(np.int32), sizes, False)
    order = _natural_order(ids, scattered=bool((np.diff(codes) < 0).any()))
    return queues if order is None else replace(queues.take(order), numbered=True)


def _natural_order(ids: pa.ChunkedArray, scattered: bool) -> np.ndarray | None:
    if mask(pc.match_substring_regex(ids, r"^-?\d+(\.\d+)?$")).all():
        return np.argsort(floats(ids), kind="stable")
    shapes = pc.unique(pc.replace_substring_regex(ids, r"\d+", "0"))
    if len(shapes) > 1:
        return None
    runs = pc.list_flatten(pc.split_pattern_regex(ids, r"\D+"))
    numbers = floats(runs.filter(pc.not_equal(runs, ""))).reshape(len(ids), -1)
    numbers = numbers[:, np.ptp(numbers, axis=0) > 0]
    # Of two numbers, as in T3-17, the first may be a tool: the file's order is then the better.
    if numbers.shape[1] == 1 or (numbers.shape[1] and scattered):
        return np.lexsort(numbers.T[::-1])
    return None


def _named_rows(table: Table, name: str, queues: Queues) -> np.ndarray | None:
    """If the column names one row of nearly every decision by another column's id, those rows."""
    ids, codes = distinct(table[name])
    names = pc.utf8_lower(ids).combine_chunks()
    wanted = np.where(blank(ids), np.nan, floats(pc.index_in(names, names)))[codes[queues.rows]]
    telling = (queues.count(~np.isnan(wanted)) > 0) & (queues.sizes > 1)

    def rows_by(other: str) -> np.ndarray:
        own, places = distinct(table[other])
        return floats(pc.index_in(pc.utf8_lower(own), names))[places[queues.rows]] == wanted

    def share(flags: np.ndarray) -> float:
        return (queues.count(flags) == 1)[telling].sum() / max(telling.sum(), 1)

    others = (x for x in table.names if x != table.find(name) and table.is_plain(x))
    best = max(map(rows_by, others), key=share, default=None)
    return best if best is not None and share(best) >= 0.9 else None


def read_choices(
    table: Table, name: str, queues: Queues, required: bool = True, word: str = "chosen"
) -> np.ndarray:
    """Each decision's chosen row, counted from its first; -1 if it has none and need not."""
    if not table.is_plain(name):
        raise InputError(f"{table.source}: column {name} does not hold 1/0 or true/false")
    values, unreadable, _ = read_flags(table, name)
    flags = _named_rows(table, name, queues) if unreadable.any() else (values == 1)[queues.rows]
    if flags is None:
        fix = "this column marks one row of each decision, or holds that row's id"
        table.refuse(unreadable, name, "1/0, true/false, yes/no or x/blank", fix)
    assert flags is not None
    counts = queues.count(flags)

    def listed(wrong: np.ndarray, problem: str) -> str:
        entries = []
        for index in np.flatnonzero(wrong)[:_LISTED]:
            own = slice(queues.first[index], queues.first[index] + queues.sizes[index])
            rows = queues.rows[own][flags[own]][:4] if counts[index] else queues.rows[own][:1]
            places = ", ".join(map(str, table.places[rows]))
            entries.append(f"{queues.ids[index]} ({table.place}{'s' * (len(rows) > 1)} {places})")
        more = f" and {wrong.sum() - _LISTED:,} more" if wrong.sum() > _LISTED else ""
        return f"{problem} in decision{'s' * (len(entries) > 1)} {', '.join(entries)}{more}"

    faults = {f"no row is {word}": (counts == 0) & required, f"more than one is {word}": counts > 1}
    if found := [listed(wrong, problem) for problem, wrong in faults.items() if wrong.any()]:
        fix = "Give the id of" if unreadable.any() else "Mark"
        raise InputError(
            f"{table.source}: {'; '.join(found)}. "
            f"{fix} exactly one row of each decision in column {name}, or remove the decision"
        )
    chosen = np.full(len(queues), -1)
    chosen[counts == 1] = np.flatnonzero(flags) - queues.first[counts == 1]
    return chosen
