"""`efficiency rank`: which of the 90 features tell efficient shops from the rest."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from tabulate import tabulate

from fabdispatch._util import file_kinds
from fabdispatch._util.files import PathLike, prepare_output, replacing
from fabdispatch.datasets.jobshop.generators import parse_size
from fabdispatch.efficiency.estimators import PaperFeatures
from fabdispatch.efficiency.features import FEATURE_NAMES
from fabdispatch.efficiency.labels import by_size, read_labels
from fabdispatch.efficiency.threshold import thresholds_of
from fabdispatch.errors import InputError

METHODS = {
    "pearson": "Pearson correlation",
    "t": "Welch's t",
    "snr": "signal-to-noise ratio",
    "wrapper": "accuracy alone",
}
_FOLDS, _SHOWN = 5, 20


def importances(features: np.ndarray, efficient: np.ndarray) -> dict[str, np.ndarray]:
    """Positive filter scores mean that the feature is larger in efficient shops."""
    varies = features.std(0) > 1e-9 * np.abs(features).max(0)
    x, yes, no = features[:, varies], *(features[k][:, varies] for k in (efficient, ~efficient))
    shift = yes.mean(0) - no.mean(0)
    error = np.sqrt(yes.var(0, ddof=1) / len(yes) + no.var(0, ddof=1) / len(no))
    scores = {
        "pearson": shift * efficient.std() / x.std(0),
        "t": shift / (error + 1e-300),
        "snr": shift / (yes.std(0) + no.std(0) + 1e-300),
        "wrapper": [
            cross_val_score(GaussianNB(), y[:, None], efficient, cv=_FOLDS).mean() for y in x.T
        ],
    }
    whole = {method: np.zeros(features.shape[1]) for method in scores}
    whole["wrapper"] += max(efficient.mean(), 1 - efficient.mean())  # All that a constant allows.
    for method, values in scores.items():
        whole[method][varies] = values
    return whole


@dataclass(frozen=True)
class Ranking:
    """`features` holds a dict for each, the best by mean rank over the four methods first."""

    size: str
    labels: int
    features: list[dict[str, Any]]

    def to_json(self) -> dict[str, Any]:
        return vars(self)

    def __str__(self) -> str:
        rows = [
            [own[key] for key in ("number", "name", *METHODS)] for own in self.features[:_SHOWN]
        ]
        table = tabulate(rows, ["", "feature", *METHODS.values()], floatfmt=".3f")
        return f"{self.size}, {self.labels:,} labels; the first {_SHOWN} features of 90.\n\n{table}"

    def draw(self, figure: Any) -> None:
        shown = self.features[:_SHOWN][::-1]
        names = [f"{own['name']} ({own['number']})" for own in shown]
        panels = figure.subplots(1, len(METHODS), sharey=True)
        for axes, (method, title) in zip(panels, METHODS.items(), strict=True):
            base = 0.5 if method == "wrapper" else 0.0
            axes.barh(names, [own[method] - base for own in shown], left=base)
            axes.set_xlabel(title)
        figure.suptitle(f"The features that best mark an efficient {self.size} shop")


def rank(
    labels: PathLike | None = None, size: str | None = None, plot: PathLike | None = None
) -> Ranking:
    """Rank the 90 features by how well each tells efficient shops from the rest.

    Args:
        labels: A file written by `label`. By default, the labels that are shipped.
        size: Whose labels to use, such as "10x10". By default, the commonest size.
        plot: A PNG file in which to draw the first twenty.

    Returns:
        The `features` with their scores and ranks, the best first.
    """
    from scipy.stats import rankdata

    if plot is not None:
        path = prepare_output(plot, labels, kind=file_kinds.CHART)
        if path.suffix.lower() != ".png":
            raise InputError(f"{plot}: the plot is a PNG file; name it *.png")
    sizes = by_size(read_labels(labels))
    size = "{}x{}".format(*parse_size(size)) if size else max(sizes, key=lambda s: len(sizes[s]))
    if size not in sizes:
        raise InputError(f"there are no {size} labels; choose from {', '.join(sizes)}")
    threshold = thresholds_of(sizes[size])[size]
    efficient = np.array([label.c_prime < threshold for label in sizes[size]])
    if min(efficient.sum(), (~efficient).sum()) < _FOLDS:
        raise InputError(f"ranking needs at least {_FOLDS} efficient labels and {_FOLDS} others")
    scores = importances(PaperFeatures().transform(x.instance for x in sizes[size]), efficient)
    ranks = {name: rankdata(-np.abs(x).round(9), "min") for name, x in scores.items()}
    features = [
        {"number": k + 1, "name": FEATURE_NAMES[k]}
        | {method: float(scores[method][k]) for method in METHODS}
        | {"ranks": {method: int(ranks[method][k]) for method in METHODS}}
        for k in np.argsort(sum(ranks.values()), kind="stable").tolist()
    ]
    ranking = Ranking(size, len(efficient), features)
    if plot is not None:
        from fabdispatch.evaluation.page import render_plot

        with replacing(plot) as temporary:
            temporary.write_bytes(render_plot(ranking.draw, height=5))
    return ranking
