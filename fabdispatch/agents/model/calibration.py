"""From scores to probabilities that come true as often as they say."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fabdispatch._util.ragged import offsets_of, softmax, sums
from fabdispatch.agents.model.accuracy import Choices


@dataclass(frozen=True)
class Calibration:
    """A softmax of the scores, except that a share `lapse` of choices is random.

    A softmax alone cannot be sure of a clear case and still allow for a slip.
    """

    inverse_temperature: float = 1.0
    lapse: float = 0.0

    def mix(self, chances: Any, size: Any) -> Any:
        return (1 - self.lapse) * chances + self.lapse / size

    def probabilities(self, scores: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        chances = softmax(self.inverse_temperature * scores.astype(float), offsets_of(sizes))
        return self.mix(chances, np.repeat(sizes, sizes))

    def losses(self, scores: np.ndarray, choices: Choices) -> np.ndarray:
        """For each decision, minus the log of the chance that the model draws a chosen row."""
        chances = self.probabilities(scores, np.diff(choices.offsets))
        return -np.log(np.maximum(sums(chances * choices.chosen, choices.offsets), 1e-300))

    @classmethod
    def fit(cls, scores: np.ndarray, choices: Choices) -> Self:
        """The most likely calibration of held-out scores, under a mild pull toward none."""
        from scipy.optimize import minimize  # Slow to import, and not needed to use a model.

        count = len(choices.offsets) - 1
        least_lapse = np.log(0.5 / (count + 1))  # No finite log proves that slips never occur.

        def at(point: np.ndarray) -> Any:
            return cls(*np.exp(point).tolist())

        def cost(point: np.ndarray) -> float:
            return float((at(point).losses(scores, choices).sum() + point[0] ** 2) / count)

        start = [0.0, max(np.log(0.02), least_lapse)]
        bounds = [(-4, 3), (least_lapse, np.log(0.95))]
        return at(minimize(cost, start, bounds=bounds, options={"maxfun": 60, "gtol": 1e-4}).x)
