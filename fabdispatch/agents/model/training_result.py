"""A model that was trained on a log, and how it does on the decisions that were held out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincinv

from fabdispatch.agents.model.accuracy import Choices
from fabdispatch.agents.model.model import Model
from fabdispatch.datasets.logs.log import Log

Epoch = dict[str, float]


class Split(NamedTuple):
    """The indices of a log's decisions in each part."""

    training: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    by: str  # "episode" or "time"


@dataclass(frozen=True)
class Training:
    """A model, and how it does on the test decisions, which played no part in making it.

    Attributes:
        model: The trained model.
        log: The decisions that it was given.
        parts: Which of them served for `training`, `validation` and `test`.
        curve: For each epoch, its `loss`, `validation_loss` and `validation_accuracy`.
        test_scores: The model's score of each row of the test decisions.
        findings: The report's, in brief, if one was written.
    """

    model: Model
    log: Log
    parts: Split
    curve: list[Epoch]
    test_scores: np.ndarray
    findings: tuple[str, ...] = ()

    @cached_property
    def hits(self) -> np.ndarray:
        """The credit for each test decision."""
        return Choices.of(self.log, self.parts.test).credit(self.test_scores)

    @property
    def accuracy(self) -> float:
        return float(self.hits.mean())

    @property
    def interval(self) -> tuple[float, float]:
        """Jeffreys' 95% interval for the accuracy, as if test decisions were independent."""
        hits, count = self.hits.sum(), len(self.hits)
        low, high = betaincinv(hits + 0.5, count - hits + 0.5, [0.025, 0.975])
        return min(float(low), self.accuracy), max(float(high), self.accuracy)

    @property
    def override_accuracy(self) -> float | None:
        overridden = self.log.overridden[self.parts.test]
        return float(self.hits[overridden].mean()) if overridden.any() else None

    @property
    def rule_accuracy(self) -> float | None:
        """How often the base rule's choice was the final one, where the log records it."""
        overridden = self.log.overridden
        return float(1 - overridden[self.parts.test].mean()) if overridden.any() else None

    @property
    def decisions(self) -> dict[str, int]:
        return {name: len(getattr(self.parts, name)) for name in ("training", "validation", "test")}

    def to_json(self) -> dict[str, Any]:
        names = ["accuracy", "interval", "override_accuracy", "rule_accuracy", "decisions", "curve"]
        facts = {
            "model": self.model.name,
            "held_out_by": self.parts.by,
            "reading": self.model.reading,
        }
        return {name: getattr(self, name) for name in names} | facts

    def __str__(self) -> str:
        held_out = "whole episodes" if self.parts.by == "episode" else "the end of the log"
        guess = Choices.of(self.log, self.parts.test).guess.mean()
        lines = [
            *([str(self.log.reading), ""] if self.log.reading else []),
            f"Trained {self.model.name}; epochs: {len(self.curve)}. Of {len(self.log):,} "
            f"decisions, {len(self.hits):,} were held out for the test ({held_out}).",
            "Accuracy: {:.1%} (95% interval {:.1%} to {:.1%})".format(
                self.accuracy, *self.interval
            ),
            f"  a random guess would score {guess:.1%}",
        ]
        if self.rule_accuracy is not None:
            lines.append(f"  the base rule alone would score {self.rule_accuracy:.1%}")
        if self.override_accuracy is not None:
            lines.append(f"Accuracy on overridden decisions alone: {self.override_accuracy:.1%}")
        if self.accuracy <= max(self.rule_accuracy or 0, guess):
            lines.append("The model does no better than that. A longer log may help.")
        return "\n".join([*lines, *self.findings])
