"""What labels teach about one size of shop: how far below the best schedule found the optimum lies.

That gap is a ridge regression's expected gap times a ratio. Held-out labels give the ratio's
distribution, and with it the estimate, the interval and the probability.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from fabdispatch.efficiency.evidence import PREDICTORS, TRAITS, Evidence
from fabdispatch.efficiency.features import FEATURE_NAMES

MIN_LABELS = 20
QUANTILES = 100
_MIN_UNSETTLED = 20  # Labels whose bounds differ. With fewer, nothing is claimed beyond the bounds.
_PER_BIN, _MOST_BINS = 400, 5
# Bounds and the search say far more than most of the 90, and so are penalised less.
_PREDICTOR_SCALES = np.where(np.arange(PREDICTORS) < len(FEATURE_NAMES), 1.0, 5.0)


class SizeClass(NamedTuple):
    """All fields are arrays, so that they can be stored as they are."""

    threshold: np.ndarray  # The mean C'.
    usual: np.ndarray  # [least, most; trait]
    weights: np.ndarray  # Of the predictors, then the intercept, and the least expected gap.
    edges: np.ndarray  # Expected gaps at which one bin of ratios gives way to the next.
    ratios: np.ndarray  # [bin, quantile]

    @classmethod
    def fit(cls, found: Sequence[Evidence], makespans: np.ndarray, threshold: float) -> Self:
        lower, upper = np.array([(x.lower, x.upper) for x in found]).T
        predictors = np.array([evidence.predictors for evidence in found])
        traits = np.array([evidence.traits for evidence in found])
        margin = traits.std(0) + 1e-9
        usual = np.array([traits.min(0) - margin, traits.max(0) + margin])
        unsettled = lower < upper
        if unsettled.sum() < _MIN_UNSETTLED:
            nothing = np.zeros(PREDICTORS + 2), np.zeros(0), np.zeros((0, QUANTILES))
            return cls(np.array(threshold), usual, *nothing)
        gaps = np.maximum(1 - makespans[unsettled] / upper[unsettled], 0)
        weights, expected = _regress(predictors[unsettled], gaps)
        bins = int(np.clip(len(gaps) // _PER_BIN, 1, _MOST_BINS))
        groups = np.array_split(np.argsort(expected), bins)
        levels = (np.arange(QUANTILES) + 0.5) / QUANTILES
        # Weibull's plotting positions are those at which a new value falls, on average.
        ratios = [np.quantile((gaps / expected)[k], levels, method="weibull") for k in groups]
        edges = expected[[group[0] for group in groups[1:]]]
        return cls(np.array(threshold), usual, weights, edges, np.array(ratios))

    def check(self) -> None:
        bins = len(self.ratios)
        shapes = (), (2, len(TRAITS)), (PREDICTORS + 2,), (max(bins - 1, 0),), (bins, QUANTILES)
        for name, values, shape in zip(self._fields, self, shapes, strict=True):
            if values.shape != shape or not np.isfinite(values).all():
                raise TypeError(f"its {name} do not fit")

    def differences(self, evidence: Evidence) -> list[str]:
        """The ways in which an instance is unlike all that were labelled."""
        least, most = self.usual
        return [
            too_little if value < low else too_much
            for (too_little, too_much), value, low, high in zip(
                TRAITS, evidence.traits.tolist(), least.tolist(), most.tolist(), strict=True
            )
            if not low <= value <= high
        ]

    def optima(self, evidence: Evidence) -> np.ndarray:
        """Equally likely values of the optimal makespan, ascending, within the bounds."""
        if not len(self.ratios):
            return np.linspace(evidence.lower, evidence.upper, QUANTILES)
        slopes, (intercept, least) = self.weights[:PREDICTORS], self.weights[PREDICTORS:]
        expected = max(evidence.predictors @ slopes + intercept, least)
        ratios = self.ratios[self.edges.searchsorted(expected), ::-1]
        return np.maximum(evidence.upper * (1 - expected * ratios), evidence.lower)


def _regress(predictors: np.ndarray, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights, and each label's expected gap by a regression that did not see it."""
    from sklearn.linear_model import Ridge, RidgeCV  # Slow to import, and not needed to predict.
    from sklearn.model_selection import KFold, cross_val_predict

    centre, spread = predictors.mean(0), predictors.std(0)
    scale = np.divide(_PREDICTOR_SCALES, spread, np.zeros(PREDICTORS), where=spread > 1e-9)
    scaled = (predictors - centre) * scale
    ridge = RidgeCV(np.logspace(1, 6, 11)).fit(scaled, gaps)
    folds = KFold(10, shuffle=True, random_state=0)
    expected = cross_val_predict(Ridge(ridge.alpha_), scaled, gaps, cv=folds)
    slopes, least = ridge.coef_ * scale, 0.25 * gaps.mean() + 1e-9
    return np.r_[slopes, ridge.intercept_ - slopes @ centre, least], np.maximum(expected, least)
