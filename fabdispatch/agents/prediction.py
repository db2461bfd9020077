"""A saved model's choices on any log."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fabdispatch.agents.holdout import credit
from fabdispatch.agents.model import Model, load_model
from fabdispatch.datasets.user_logs import load_log
from fabdispatch.files import PathLike


@dataclass(frozen=True, eq=False)
class Prediction:
    decisions: int
    accuracy: float | None
    scores: np.ndarray

    def to_json(self) -> dict[str, Any]:
        return {"decisions": self.decisions, "accuracy": self.accuracy}

    def __str__(self) -> str:
        return f"Scored {self.decisions:,} decisions."


def predict(
    model: Model | PathLike,
    log: Any,
    out: PathLike | None = None,
    *,
    decision: str | None = None,
    chosen: str | None = None,
    progress: bool = False,
) -> Prediction:
    model = model if isinstance(model, Model) else load_model(model)
    log = load_log(log, decision, chosen)
    scores = model.score(log)
    hits = credit(scores, log.sizes, log.chosen)[log.sizes > 1]
    return Prediction(len(log), float(hits.mean()), scores)
