"""The one way in which every compared method is measured."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fabdispatch.agents.imitation.holdout import split
from fabdispatch.agents.model.accuracy import Choices
from fabdispatch.datasets.logs.log import Log

Scorer = Callable[[np.ndarray], np.ndarray]  # From decisions to the scores of their rows.

# Scoring every training row with a thousand trees takes nearly as long as growing them.
TRAINING_SAMPLE = 20_000


@dataclass(frozen=True)
class Outcome:
    """Accuracies of one fitted method. `details` holds what was tried and what was chosen."""

    training: float
    validation: float
    test: float
    overridden: float | None  # On test decisions where the rule was overridden, if any were.
    details: dict[str, Any]


def hits(log: Log, score: Scorer, decisions: np.ndarray) -> np.ndarray:
    return Choices.of(log, decisions).credit(score(decisions))


def accuracy(log: Log, score: Scorer, decisions: np.ndarray) -> float:
    return float(hits(log, score, decisions).mean())


def measure(
    log: Log, score: Scorer, trained_on: np.ndarray | None = None, **details: Any
) -> Outcome:
    """`trained_on` is for a method that saw only some of the training decisions."""
    parts = split(log)
    seen = parts.training if trained_on is None else trained_on
    sample = np.random.default_rng(0).permutation(seen)[:TRAINING_SAMPLE]
    tested, overridden = hits(log, score, parts.test), log.overridden[parts.test]
    return Outcome(
        training=accuracy(log, score, np.sort(sample)),
        validation=accuracy(log, score, parts.validation),
        test=float(tested.mean()),
        overridden=float(tested[overridden].mean()) if overridden.any() else None,
        details=details,
    )
