"""What labels teach about one size of shop: how far below the best schedule found the optimum lies.

That gap is a ridge regression's expected gap times a ratio. Held-out labels give the ratio's
distribution, and with it the estimate, the interval and the probability.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from fabdispatch.efficiency.evidence import CLUES, TRAITS, Evidence
from fabdispatch.efficiency.features import FEATURE_NAMES

MIN_LABELS = 20
QUANTILES = 100
_MIN_OPEN = 20  # Labels whose bounds differ. With fewer, nothing is claimed beyond the bounds.
_PER_BIN, _MOST_BINS = 400, 5
# Bounds and the search say far more than most of the 90, and so are penalised less.
_EMPHASIS = np.where(np.arange(CLUES) < len(FEATURE_NAMES), 1.0, 5.0)


class SizeClass(NamedTuple):
    """All fields are arrays, so that they can be stored as they are."""

    threshold: np.ndarray  # The mean C'.
    usual: np.ndarray  # [least, most; trait]
    weights: np.ndarray  # Of the clues, then the intercept, and the least expected gap.
    edges: np.ndarray  # Expected gaps at which one bin of ratios gives way to the next.
    ratios: np.ndarray  # [bin, quantile]

    @classmethod
    def fit(cls, found: Sequence[Evidence], makespans: np.ndarray) -> Self:
        _, lower, upper, perfect, clues, traits = map(np.array, zip(*found, strict=True))
        threshold = np.divide(makespans, perfect, np.ones(len(found)), where=perfect > 0).mean()
        margin = traits.std(0) + 1e-9
        usual = np.array([traits.min(0) - margin, traits.max(0) + margin])
        unsettled = lower < upper
        if unsettled.sum() < _MIN_OPEN:
            nothing = np.zeros(CLUES + 2), np.zeros(0), np.zeros((0, QUANTILES))
            return cls(np.array(threshold), usual, *nothing)
        gaps = np.maximum(1 - makespans[unsettled] / upper[unsettled], 0)
        weights, expected = _regress(clues[unsettled], gaps)
        bins = int(np.clip(len(gaps) // _PER_BIN, 1, _MOST_BINS))
        groups = np.array_split(np.argsort(expected), bins)
        levels = (np.arange(QUANTILES) + 0.5) / QUANTILES
        # Weibull's plotting positions are those at which a new value falls, on average.
        ratios = [np.quantile((gaps / expected)[k], levels, method="weibull") for k in groups]
        edges = expected[[group[0] for group in groups[1:]]]
        return cls(np.array(threshold), usual, weights, edges, np.array(ratios))

    def check(self) -> None:
        bins = len(self.ratios)
        shapes = (), (2, len(TRAITS)), (CLUES + 2,), (max(bins - 1, 0),), (bins, QUANTILES)
        for name, values, shape in zip(self._fields, self, shapes, strict=True):
            if values.shape != shape or not np.isfinite(values).all():
                raise TypeError(f"its {name} do not fit")

    def oddities(self, evidence: Evidence) -> list[str]:
        """The ways in which an instance is unlike all that were labelled."""
        (least, most), own = self.usual.tolist(), evidence.traits.tolist()
        outside = (k for k, x in enumerate(own) if not least[k] <= x <= most[k])
        return [TRAITS[k][own[k] > most[k]] for k in outside]

    def optima(self, evidence: Evidence) -> np.ndarray:
        """Equally likely values of the optimal makespan, ascending, within the bounds."""
        if not len(self.ratios):
            return np.linspace(evidence.lower, evidence.upper, QUANTILES)
        expected = max(evidence.clues @ self.weights[:-2] + self.weights[-2], self.weights[-1])
        ratios = self.ratios[self.edges.searchsorted(expected), ::-1]
        return np.maximum(evidence.upper * (1 - expected * ratios), evidence.lower)


def _regress(clues: np.ndarray, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights, and each label's expected gap by a regression that did not see it."""
    from sklearn.linear_model import Ridge, RidgeCV  # Slow to import, and not needed to predict.
    from sklearn.model_selection import KFold, cross_val_predict

    centre, spread = clues.mean(0), clues.std(0)
    scale = np.divide(_EMPHASIS, spread, np.zeros(CLUES), where=spread > 1e-9)
    scaled = (clues - centre) * scale
    ridge = RidgeCV(np.logspace(1, 6, 11)).fit(scaled, gaps)
    folds = KFold(10, shuffle=True, random_state=0)
    expected = cross_val_predict(Ridge(ridge.alpha_), scaled, gaps, cv=folds)
    slopes, least = ridge.coef_ * scale, 0.25 * gaps.mean() + 1e-9
    return np.r_[slopes, ridge.intercept_ - slopes @ centre, least], np.maximum(expected, least)
