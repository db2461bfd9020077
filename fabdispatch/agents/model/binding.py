"""What a model reads: columns found by name in any schema, and categories matched by name."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fabdispatch._util.jit import compiled, inlined
from fabdispatch._util.ragged import offsets_of
from fabdispatch._util.ragged import rows_of as rows_of_decisions
from fabdispatch.datasets.logs.log import MISSING, Log
from fabdispatch.decision import Column, Schema
from fabdispatch.envs.fab.columns import NONE
from fabdispatch.errors import InputError

_MIN_DECISIONS = 3  # A category seen in fewer could only be memorised.
_MAX_CATEGORIES = 5_000  # In one column.


def seen_schema(log: Log, decisions: np.ndarray) -> Schema:
    """The log's schema, with only the categories that these decisions show often enough."""
    rows = rows_of_decisions(log.offsets, decisions)
    owners = np.repeat(decisions, log.sizes[decisions])

    def seen(column: Column, values: np.ndarray) -> Column:
        if column.categories is None:
            return column
        codes = values[decisions if column in log.schema.status else rows].astype(np.int64)
        if column not in log.schema.status:
            codes = np.unique(owners * len(column.categories) + codes) % len(column.categories)
        counts = np.bincount(codes)
        common = np.sort(np.argsort(-counts, kind="stable")[:_MAX_CATEGORIES])
        kept = (column.categories[code] for code in common if counts[code] >= _MIN_DECISIONS)
        return replace(column, categories=tuple(kept))

    return replace(
        log.schema,
        status=tuple(map(seen, log.schema.status, log.status.T)),
        candidates=tuple(map(seen, log.schema.candidates, log.candidates.T)),
    )


def input_columns(schema: Schema) -> list[Column]:
    """The order of an input row: numbers before categories, and status before candidates."""
    return sorted(schema.status + schema.candidates, key=lambda column: column.kind == "category")


def vocabulary_of(schema: Schema) -> dict[str, int]:
    """One code for each category name, in whichever column, so that columns can be compared."""
    names = (name for column in input_columns(schema) for name in column.categories or ())
    return {name: code for code, name in enumerate(dict.fromkeys([MISSING, *names]))}


def known_names(column: Column) -> list[str]:
    """Its categories, without those for an empty cell, which unrelated logs share."""
    return [name for name in column.categories or () if name not in (MISSING, NONE)]


@inlined
def gather_queue(status: Any, candidates: Any, places: Any, codes: Any, rows: Any) -> None:
    """Write one decision's input rows. `places` are a `Binding`'s, flattened."""
    for column in range(len(places) // 4):
        is_status, index = places[4 * column], np.uint32(places[4 * column + 1])
        first_code, categories = places[4 * column + 2], places[4 * column + 3]
        if is_status:
            for row in range(len(candidates)):
                rows[row, column] = status[index]
        else:
            for row in range(len(candidates)):
                rows[row, column] = candidates[row, index]
        if first_code >= 0:
            for row in range(len(candidates)):
                code = rows[row, column]  # One that names no category counts as missing.
                rows[row, column] = codes[first_code + int(code)] if 0 <= code < categories else 0


@compiled
def _gather(
    status: Any, candidates: Any, offsets: Any, decisions: Any, places: Any, codes: Any, rows: Any
) -> None:
    start = 0
    for decision in decisions:
        queue = candidates[offsets[decision] : offsets[decision + 1]]
        gather_queue(status[decision], queue, places, codes, rows[start:])
        start += len(queue)


class Binding:
    """Turns decisions with the `source` schema into the input rows of a model's networks.

    A row is the paper's pair: the status and one candidate, for one network after another. A
    category is its code in the network's vocabulary; names that it never saw get codes beyond it.
    """

    def __init__(self, networks: Sequence[Schema], source: Schema) -> None:
        self.source = source
        # For each network and column: whether it is status, its index in the source, and for a
        # category where its part of `codes` starts and how long that is.
        self.places: list[np.ndarray] = []
        codes: list[int] = []
        for schema in networks:
            _check(schema, source)
            vocabulary, places = vocabulary_of(schema), []
            for column in input_columns(schema):
                names = source[column.name].categories
                first_code = -1 if names is None else len(codes)
                places.append((*source.places[column.name], first_code, len(names or ())))
                codes += [vocabulary.setdefault(name, len(vocabulary)) for name in names or ()]
            self.places.append(np.array(places, np.int32).reshape(-1, 4))
        self.codes = np.array(codes, np.float32)  # For each of the source's codes, the network's.

    def rows(self, log: Log, decisions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The input rows of these decisions, and their offsets."""
        return self.rows_of(log.status, log.candidates, log.offsets, decisions)

    def rows_of(
        self,
        status: np.ndarray,
        candidates: np.ndarray,
        offsets: np.ndarray,
        decisions: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `rows`, for ragged decisions outside any log; by default, for all of them."""
        decisions = np.arange(len(status)) if decisions is None else decisions
        starts = offsets_of(offsets[decisions + 1] - offsets[decisions])
        places = np.concatenate(self.places)
        rows = np.empty((starts[-1], len(places)), np.float32)
        _gather(status, candidates, offsets, decisions, places.ravel(), self.codes, rows)
        return rows, starts


def _check(model: Schema, source: Schema) -> None:
    columns = model.status + model.candidates
    missing = [column.name for column in columns if column.name not in source.places]
    model.require_kind(source.kind, "this model")
    if missing:
        fix = f"They have: {', '.join(source.places)}"
        if model.kind and model.kind == source.kind:
            fix = 'Give a larger feature set, such as features="lookahead"'
        raise InputError(
            f"the model needs columns that these decisions lack: {', '.join(missing)}. {fix}"
        )
    for column in columns:
        given = source[column.name]
        # Users' tables give no units, and a log of ours has lost its own once it is a CSV file.
        if given.kind != column.kind or (given.unit and column.unit and given.unit != column.unit):
            raise InputError(
                f"the model was trained with {column.name!r} as a {column.kind} "
                f"(unit {column.unit!r}), but here it is a {given.kind} (unit {given.unit!r})"
            )


def require_known_names(model: Schema, source: Schema) -> None:
    """Refuse a network in a fab where most of its category columns have only other names."""
    columns = model.status + model.candidates
    # A table may be too short to show its names; an environment's schema lists them all.
    named = [column for column in columns if known_names(column)] if source.kind else []
    foreign = [c.name for c in named if {*known_names(c)}.isdisjoint(known_names(source[c.name]))]
    if len(foreign) > len(named) / 2:
        raise InputError(
            "the model's choices would be meaningless here: it was trained on another fab, and "
            f"knows none of the names in {', '.join(foreign)}. Train or fine-tune a model on "
            "this fab, or use one that reads no names"
        )
