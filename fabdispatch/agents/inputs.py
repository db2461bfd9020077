"""What a network reads: columns found by name in any schema, and categories matched by name."""

from dataclasses import replace

import numpy as np

from fabdispatch.compiling import compiled
from fabdispatch.datasets.log import Log
from fabdispatch.decision import Column, Schema
from fabdispatch.errors import InputError


def seen_schema(log: Log) -> Schema:
    """The log's schema, less the categories that never occur in it."""

    def seen(column: Column, values: np.ndarray) -> Column:
        if column.categories is None:
            return column
        codes = np.unique(values).astype(int)
        return replace(column, categories=tuple(column.categories[code] for code in codes))

    return Schema(
        tuple(map(seen, log.schema.status, log.status.T)),
        tuple(map(seen, log.schema.candidates, log.candidates.T)),
    )


def vocabulary_of(schema: Schema) -> dict[str, int]:
    """One code for each category name, in whichever column, so that columns can be compared."""
    names = (
        name for column in schema.status + schema.candidates for name in column.categories or ()
    )
    return {name: code for code, name in enumerate(dict.fromkeys(names))}


@compiled
def _gather(
    status: np.ndarray,
    candidates: np.ndarray,
    offsets: np.ndarray,
    decisions: np.ndarray,
    places: np.ndarray,
    codes: np.ndarray,
) -> np.ndarray:
    count = 0
    for decision in decisions:
        count += offsets[decision + 1] - offsets[decision]
    rows = np.empty((count, len(places)), np.float32)
    row = 0
    for decision in decisions:
        for source in range(offsets[decision], offsets[decision + 1]):
            for column in range(len(places)):
                is_status, place, first_code = places[column]
                value = status[decision, place] if is_status else candidates[source, place]
                rows[row, column] = value if first_code < 0 else codes[first_code + int(value)]
            row += 1
    return rows


class Binding:
    """Turns decisions with the `source` schema into a model's input rows.

    A row is the paper's pair: the status, then one candidate. A category is its code in the
    model's vocabulary; names that the model never saw get codes beyond it.
    """

    def __init__(self, model: Schema, source: Schema) -> None:
        _check(model, source)
        vocabulary = vocabulary_of(model)
        places: list[tuple[int, int, int]] = []
        codes: list[int] = []
        for column in model.status + model.candidates:
            names = source[column.name].categories
            places.append((*source.places[column.name], -1 if names is None else len(codes)))
            codes += [vocabulary.setdefault(name, len(vocabulary)) for name in names or ()]
        self.source = source
        self._places, self._codes = np.array(places, np.int64), np.array(codes, np.float32)

    def rows(self, log: Log, decisions: np.ndarray) -> np.ndarray:
        return _gather(
            log.status, log.candidates, log.offsets, decisions, self._places, self._codes
        )

    def rows_of_one(self, status: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        offsets = np.array([0, len(candidates)])
        return _gather(status[None], candidates, offsets, offsets[:1], self._places, self._codes)


def _check(model: Schema, source: Schema) -> None:
    columns = model.status + model.candidates
    missing = [column.name for column in columns if column.name not in source.places]
    if missing:
        raise InputError(
            f"the model needs columns that these decisions lack: {', '.join(missing)}. "
            f"They have: {', '.join(source.places)}"
        )
    for column in columns:
        given = source[column.name]
        if (given.kind, given.unit) != (column.kind, column.unit):
            raise InputError(
                f"the model was trained with {column.name!r} as a {column.kind} "
                f"(unit {column.unit!r}), but here it is a {given.kind} (unit {given.unit!r})"
            )
