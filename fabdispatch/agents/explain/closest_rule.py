"""A simple rule to stand in for the base rule of a log that records none."""

from dataclasses import dataclass, replace

import numpy as np

from fabdispatch._util.ragged import argmax, maxima, spread, sums
from fabdispatch.agents.model.accuracy import Choices
from fabdispatch.datasets.logs.log import Log

_WORTH = 0.05  # The share of choices that a second column must add.
Key = tuple[str, str]  # A column, and which of its values goes first.


@dataclass(frozen=True)
class Rule:
    """Take the "largest" or "smallest" of a column, or the row where it is "marked".

    `then` is a column and such a word that break ties. The rule matches `agreement` of the test
    choices, where k rows that still tie count as 1/k.
    """

    column: str
    takes: str
    agreement: float
    then: Key | None = None

    def __str__(self) -> str:
        keys = [(self.column, self.takes), *filter(None, [self.then])]
        return ", then ".join(
            f"the row marked {name}" if takes == "marked" else f"the {takes} {name}"
            for name, takes in keys
        )


def _tops(log: Log, keys: list[Key]) -> np.ndarray:
    """The rows that come first by these keys."""
    top = np.ones(len(log.candidates), bool)
    for name, takes in keys:
        values = log.column(name)
        if takes == "marked":
            values = values == log.schema[name].code("true")
        values = np.nan_to_num(-values if takes == "smallest" else values, nan=-1e30)
        values = np.where(top, values, -np.inf)
        top = values == spread(maxima(values, log.offsets), log.offsets)
    return top


def _agreement(log: Log, keys: list[Key]) -> float:
    return float(Choices.of(log).credit(_tops(log, keys).astype(float)).mean())


def with_closest_rule(log: Log, sample: Log, test: np.ndarray) -> tuple[Log, Rule | None]:
    """The log, as if its base rule were the one that best matches the sample's choices."""
    keys = [
        (column.name, takes)
        for column in log.schema.candidates
        for takes in (("marked",) if column.categories else ("largest", "smallest"))
        if takes != "marked" or "true" in (column.categories or ())
    ]
    if not keys:
        return log, None
    first = max(keys, key=lambda key: _agreement(sample, [key]))
    both = [first, max(keys, key=lambda key: _agreement(sample, [first, key]))]
    best = both if _agreement(sample, both) > _agreement(sample, [first]) + _WORTH else [first]
    top = _tops(log, best)
    # A choice among rows that tie for the top is no departure, nor is a batch with one.
    followed = sums(top & log.chosen_rows, log.offsets) > 0
    picks = np.where(followed, log.chosen, argmax(top.astype(float), log.offsets))
    rule = Rule(*first, _agreement(log.take(test), best), *best[1:])
    return replace(log, rule_choice=picks, override=np.zeros_like(picks), overrides=("",)), rule
