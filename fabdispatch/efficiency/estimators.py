"""The scikit-learn face of the module. `X` is a list of instances, or of their names or files."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from fabdispatch._util.files import PathLike
from fabdispatch._util.parallel import Workers
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.sources import load_instance
from fabdispatch.efficiency.evidence import examine_all
from fabdispatch.efficiency.features import FEATURE_NAMES, c_prime, features_and_schedule
from fabdispatch.efficiency.forecast import fit_classes
from fabdispatch.efficiency.prediction import Predictions, predictions
from fabdispatch.efficiency.storage import load_classes, save_classes
from fabdispatch.efficiency.threshold import class_thresholds
from fabdispatch.errors import InputError

Instances = Iterable[Instance | PathLike]


def _loaded(X: Instances) -> list[Instance]:
    if isinstance(X, str | Instance):
        raise InputError("give a list of instances, even of one")
    return [load_instance(source) for source in X]


class PaperFeatures(TransformerMixin, BaseEstimator):
    """Transforms a list of instances into the paper's 90 features. There is nothing to fit."""

    def fit(self, X: Instances, y: Any = None) -> Self:
        return self

    def transform(self, X: Instances) -> np.ndarray:
        rows = [features_and_schedule(instance)[0] for instance in _loaded(X)]
        return np.array(rows).reshape(-1, len(FEATURE_NAMES))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array(FEATURE_NAMES, object)

    def __sklearn_is_fitted__(self) -> bool:
        return True


class MakespanRegressor(RegressorMixin, BaseEstimator):
    """Forecasts the optimal makespan, and with it the class.

    In every method, `X` is a list of instances, or of their names or files.

    Args:
        effort: "paper", "fast" or "search", as in `predict`.
        workers: The number of processes, or a Dask client. None is all cores.
    """

    def __init__(self, effort: str = "search", workers: Workers = 1) -> None:
        self.effort = effort
        self.workers = workers

    def fit(self, X: Instances, y: Any) -> Self:
        """`y` holds optimal makespans, from which each size's threshold follows."""
        instances, makespans = _loaded(X), column_or_1d(y, dtype=float)
        check_consistent_length(instances, makespans)
        thresholds = class_thresholds(instances, makespans)
        found = examine_all(instances, self.effort, thresholds, self.workers)
        for instance, evidence, makespan in zip(instances, found, makespans, strict=True):
            if not evidence.lower <= makespan < np.inf:
                raise InputError(
                    f"y must hold optimal makespans, but {instance.name} needs at least "
                    f"{evidence.lower}, and its y is {makespan:g}"
                )
        self.size_classes_: Any = fit_classes(found, makespans, thresholds)
        return self

    def forecast(self, X: Instances) -> Predictions:
        """All that the function `predict` gives for each instance."""
        check_is_fitted(self)
        return predictions(self.size_classes_, _loaded(X), self.effort, self.workers)

    def save(self, path: PathLike) -> None:
        """Write the fitted estimator as a safetensors file."""
        check_is_fitted(self)
        save_classes({self.effort: self.size_classes_}, path)

    @classmethod
    def load(cls, path: PathLike | None = None, effort: str = "search") -> Self:
        """A fitted estimator; by default, the one that is shipped."""
        estimator = cls(effort)
        estimator.size_classes_ = dict(load_classes(path, effort))
        return estimator

    def predict(self, X: Instances) -> np.ndarray:
        """For an instance unlike the training classes, the makespan of the best schedule found."""
        return np.array([own.makespan or own.bounds[1] for own in self.forecast(X)], float)

    def predict_interval(self, X: Instances) -> np.ndarray:
        """The ends of each makespan's 90% interval, with a row for each instance."""
        return np.array([own.interval for own in self.forecast(X)]).reshape(-1, 2)

    def predict_efficiency(self, X: Instances) -> np.ndarray:
        """The probability of being efficient, or NaN where it is withheld."""
        return np.array([own.probability for own in self.forecast(X)], float)


def class_accuracy(estimator: MakespanRegressor, X: Instances, y: Any) -> float:
    """A `scoring` for scikit-learn that judges the class, not the makespan.

    Args:
        estimator: A fitted estimator.
        X: Instances, or their names or files.
        y: Their optimal makespans.

    Returns:
        The share whose class is right. A withheld forecast counts as wrong.
    """
    instances = _loaded(X)
    cases = zip(instances, y, estimator.forecast(instances), strict=True)
    right = [
        own.threshold is not None and own.efficient == (c_prime(shop, makespan) < own.threshold)
        for shop, makespan, own in cases
    ]
    return float(np.mean(right))
