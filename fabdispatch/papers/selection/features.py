"""What the compared methods read: shuffled rows, product features, and plain number tables."""

from dataclasses import replace

import numpy as np

from fabdispatch.datasets.logs.log import Log
from fabdispatch.decision import Column

_MULTIPLIED = ("waiting_time", "total_process_time", "completeness")


def shuffled(log: Log, rng: np.random.Generator) -> Log:
    """The same decisions, each with its rows in random order.

    Logs are in arrival order and base rules are close to FIFO, so a network with one output for
    each position could otherwise score well without reading a single column.
    """
    order = np.lexsort((rng.random(len(log.candidates)), log.owners))
    moved_to, first = np.argsort(order), log.offsets[:-1]
    return replace(
        log,
        candidates=log.candidates[order],
        also_chosen=None if log.also_chosen is None else log.also_chosen[order],
        chosen=moved_to[first + log.chosen] - first,
        rule_choice=moved_to[first + log.rule_choice] - first,
    )


def with_products(log: Log) -> Log:
    """Add each candidate number times each quantity that selects the paper-expert's rule.

    The quantities are added too, but not the expert's thresholds, which remain to be learned.
    """
    owners, sizes = log.owners, np.repeat(log.sizes, log.sizes)
    age, process = log.column("total_process_time"), log.column("next_process")
    mean_age = np.bincount(owners, age)[owners] / sizes
    families = owners * (int(process.max()) + 1) + process.astype(np.int64)
    added = {
        "age_ratio": np.divide(age, mean_age, out=np.ones(len(age)), where=mean_age > 0),
        "process_share": np.bincount(families)[families] / sizes,
    }
    selectors = added | {"queue_length": log.column("queue_length")}
    # The base rule's own product: the two one-hot process columns, multiplied and summed.
    added["same_process"] = process == log.column("current_process")
    for name in _MULTIPLIED:
        for selector, values in selectors.items():
            added[f"{name}_x_{selector}"] = log.column(name) * values
    return replace(
        log,
        schema=replace(log.schema, candidates=(*log.schema.candidates, *map(Column, added))),
        candidates=np.column_stack([log.candidates, *added.values()]).astype(np.float32),
    )


def encoded(columns: tuple[Column, ...], table: np.ndarray, training: np.ndarray) -> np.ndarray:
    """One-hot categories, and numbers standardised on the `training` rows alone."""
    parts = []
    for column, values in zip(columns, table.T, strict=True):
        if column.categories is None:
            known = values[training].astype(np.float64)
            parts.append(((values - known.mean()) / (known.std() or 1)).astype(np.float32))
        else:
            parts.append(np.eye(len(column.categories), dtype=np.float32)[values.astype(np.int64)])
    return np.column_stack(parts)
