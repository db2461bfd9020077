"""What a trained model gets right, what it looks at, and when the log departs from its rule."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from fabdispatch._util.ragged import maxima
from fabdispatch.agents.explain.closest_rule import Rule, with_closest_rule
from fabdispatch.agents.explain.conditions import Condition, find_conditions, within_rows
from fabdispatch.agents.model.accuracy import Choices
from fabdispatch.agents.model.model import Model
from fabdispatch.agents.model.training_result import Training
from fabdispatch.datasets.logs.log import Log

# Work is bounded by counts and not by the clock, so that the findings repeat.
_MAX_ROWS = 500_000
_SHUFFLED_CELLS = 25_000_000
_MAX_SHUFFLES = 5
_LENGTHS = (2, 3, 4, 6, 10, 20, 50, 100)
_CHANCES = (0, 0.2, 0.4, 0.6, 0.8, 0.9, 0.99)


@dataclass(frozen=True)
class Group:
    """Some test decisions. `expected` is the mean probability that the model gave its own pick."""

    name: str
    decisions: int
    accuracy: float
    expected: float
    guess: float  # The accuracy of a random choice.


@dataclass(frozen=True)
class Importance:
    """The accuracy lost when a column is shuffled, and the standard error of that."""

    column: str
    loss: float
    error: float


@dataclass(frozen=True)
class Explanation:
    """What a model learned. Every figure is of test decisions.

    Attributes:
        by_queue_length: Accuracy by the number of candidates.
        by_override: Accuracy where the rule was followed, and for each override.
        calibration: Accuracy by the probability that the model gave its pick.
        importance: The accuracy lost when each column is shuffled, the greatest first.
        rule: The closest simple rule, which stands in where the log records no override.
        conditions: When a candidate is taken instead of the rule's pick.
    """

    by_queue_length: list[Group]
    by_override: list[Group]
    calibration: list[Group]
    importance: list[Importance]
    rule: Rule | None
    conditions: list[Condition]

    def to_json(self) -> dict[str, Any]:
        conditions = [asdict(found) | {"text": str(found)} for found in self.conditions]
        return asdict(self) | {"conditions": conditions}


def explain(training: Training) -> Explanation:
    """The findings of the training report, as data.

    Args:
        training: What `train` returned.

    Returns:
        Accuracy by group, the importance of each column, and the conditions of overrides.
    """
    log, model, parts = training.log, training.model, training.parts
    rng = np.random.default_rng(0)
    known = np.concatenate([parts.training, parts.validation])
    rule = None
    if not log.overridden.any():
        sample = log.take(within_rows(log, rng.permutation(parts.training), _MAX_ROWS))
        log, rule = with_closest_rule(log, sample, parts.test)

    test = log.take(parts.test)
    chances = maxima(model.probabilities(test, training.test_scores), test.offsets)
    figures = training.hits, chances, Choices.of(test).guess

    def groups(names: Iterable[str], codes: np.ndarray) -> list[Group]:
        return [
            Group(name, int(members.sum()), *(float(each[members].mean()) for each in figures))
            for code, name in enumerate(names)
            if (members := codes == code).any()
        ]

    ends = (*_LENGTHS[1:], 0)
    lengths = [
        f"{low} or more" if not end else str(low) if end == low + 1 else f"{low} to {end - 1}"
        for low, end in zip(_LENGTHS, ends, strict=True)
    ]
    bands = [f"{a:.0%} to {b:.0%}" for a, b in zip(_CHANCES, (*_CHANCES[1:], 1), strict=True)]
    overrides = ["rule followed", *(name or "rule overridden" for name in log.overrides)]
    has_rule = rule is not None or log.overridden.any()
    return Explanation(
        groups(lengths, np.digitize(test.sizes, _LENGTHS) - 1),
        groups(overrides, np.where(test.overridden, test.override + 1, 0)) if has_rule else [],
        groups(bands, np.digitize(chances, _CHANCES) - 1),
        _importance(model, test, rng),
        rule,
        find_conditions(log, known, within_rows(log, rng.permutation(parts.test), _MAX_ROWS), rule),
    )


def _importance(model: Model, test: Log, rng: np.random.Generator) -> list[Importance]:
    # Each column costs a pass, and a pass costs in proportion to the columns.
    rows = max(_SHUFFLED_CELLS // len(test.schema.places) ** 2, 1000)
    sample = test.take(within_rows(test, rng.permutation(len(test)), rows))
    shuffles = int(np.clip(rows // len(sample.candidates), 1, _MAX_SHUFFLES))

    def hits() -> np.ndarray:
        return Choices.of(sample).credit(model.score(sample, check=False))

    usual, found = hits(), []
    for name, (is_status, index) in sample.schema.places.items():
        values = (sample.status if is_status else sample.candidates)[:, index]
        original, lost = values.copy(), usual.copy()
        for _ in range(shuffles):
            values[:] = rng.permutation(original)  # In place, since `take` made a copy.
            lost -= hits() / shuffles
        values[:] = original
        loss, error = lost.mean(), lost.std() / np.sqrt(len(lost))
        found.append(Importance(name, round(float(loss), 9) + 0.0, round(float(error), 9)))
    return sorted(found, key=lambda importance: -importance.loss)
