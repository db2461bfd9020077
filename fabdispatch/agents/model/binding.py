"""What a model reads: columns found by name in any schema, and categories matched by name."""

import warnings
from dataclasses import replace

import numpy as np

from fabdispatch._util.jit import compiled
from fabdispatch.datasets.logs.log import MISSING, Log, rows_of
from fabdispatch.decision import Column, Schema
from fabdispatch.errors import InputError

_MIN_DECISIONS = 3  # A category seen in fewer could only be memorised.
_MAX_CATEGORIES = 5_000  # In one column.


def seen_schema(log: Log, decisions: np.ndarray) -> Schema:
    """The log's schema, with only the categories that these decisions show often enough."""
    rows = rows_of(log.offsets, decisions)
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


@compiled
def gather(
    status: np.ndarray,
    candidates: np.ndarray,
    offsets: np.ndarray,
    decisions: np.ndarray,
    places: np.ndarray,
    codes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The input rows of these decisions, and their offsets."""
    starts = np.zeros(len(decisions) + 1, np.int64)
    for index, decision in enumerate(decisions):
        starts[index + 1] = starts[index] + offsets[decision + 1] - offsets[decision]
    rows = np.empty((starts[-1], len(places)), np.float32)
    for index, decision in enumerate(decisions):
        shift = offsets[decision] - starts[index]
        for column in range(len(places)):
            is_status, place, first_code = places[column, 0], places[column, 1], places[column, 2]
            for row in range(starts[index], starts[index + 1]):
                value = status[decision, place] if is_status else candidates[row + shift, place]
                if first_code >= 0:  # A code that names no category counts as missing.
                    value = codes[first_code + int(value)] if 0 <= value < places[column, 3] else 0
                rows[row, column] = value
    return rows, starts


class Binding:
    """Turns decisions with the `source` schema into a model's input rows.

    A row is the paper's pair: the status and one candidate. A category is its code in the
    model's vocabulary; names that the model never saw get codes beyond it.
    """

    def __init__(self, model: Schema, source: Schema) -> None:
        _check(model, source)
        vocabulary = vocabulary_of(model)
        places: list[tuple[int, ...]] = []
        codes: list[int] = []
        foreign = []
        for column in input_columns(model):
            names = source[column.name].categories
            first_code = -1 if names is None else len(codes)
            places.append((*source.places[column.name], first_code, len(names or ())))
            if names and column.categories and not set(names) & set(column.categories):
                foreign.append(column.name)
            codes += [vocabulary.setdefault(name, len(vocabulary)) for name in names or ()]
        if foreign:
            warnings.warn(
                f"the model was trained on other categories of {', '.join(foreign)}, "
                "and knows none of these. It may suit another fab or log better",
                stacklevel=2,
            )
        self.source = source
        self.places, self.codes = (
            np.array(places, np.int64).reshape(-1, 4),
            np.array(codes, np.float32),
        )

    def rows(self, log: Log, decisions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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
        return gather(status, candidates, offsets, decisions, self.places, self.codes)


def _check(model: Schema, source: Schema) -> None:
    columns = model.status + model.candidates
    missing = [column.name for column in columns if column.name not in source.places]
    model.require_kind(source.kind, "this model")
    if missing and model.kind == source.kind == "jobshop":
        raise InputError(
            'these decisions lack columns that the model reads; give features="lookahead"'
        )
    if missing:
        raise InputError(
            f"the model needs columns that these decisions lack: {', '.join(missing)}. "
            f"They have: {', '.join(source.places)}"
        )
    for column in columns:
        given = source[column.name]
        # Users' tables give no units, and a log of ours has lost its own once it is a CSV file.
        if given.kind != column.kind or (given.unit and column.unit and given.unit != column.unit):
            raise InputError(
                f"the model was trained with {column.name!r} as a {column.kind} "
                f"(unit {column.unit!r}), but here it is a {given.kind} (unit {given.unit!r})"
            )
