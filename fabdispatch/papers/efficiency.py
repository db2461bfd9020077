"""Table 3 of Mirshekarian and Šormaz, from the shipped labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import binomtest
from sklearn.base import clone
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from tabulate import tabulate

from fabdispatch._util.parallel import worker_count
from fabdispatch._util.progress import progress_bar
from fabdispatch.efficiency.estimators import PaperFeatures
from fabdispatch.efficiency.labels import Label, by_size, read_labels
from fabdispatch.efficiency.threshold import thresholds_of
from fabdispatch.errors import require_within
from fabdispatch.evaluation.intervals import estimate, spell
from fabdispatch.evaluation.seeds import MAX_SEED

METRICS = "accuracy", "precision", "recall"
PAPER_MEANS = {"10x10": 1.6330, "15x15": 1.5969}
# Cross-validation and then test, in percent.
PAPER_TABLE = {
    ("10x10", "SVM, Gaussian"): (76.00, 75.76, 73.01, 74.60, 75.45, 64.75),
    ("10x10", "k-NN"): (73.05, 75.12, 64.95, 71.90, 75.05, 62.16),
    ("15x15", "SVM, Gaussian"): (72.96, 72.03, 68.22, 74.40, 72.94, 69.74),
    ("15x15", "k-NN"): (68.24, 69.25, 56.85, 68.80, 70.80, 56.73),
}
PAPER_SETTINGS: dict[str, Any] = {
    "SVM, Gaussian": {"C": 1.0, "gamma": 0.05},
    "k-NN": {"n_neighbors": 47},
}
_GRIDS: dict[str, tuple[Any, dict[str, Any]]] = {
    "SVM, Gaussian": (SVC(), {"C": [0.3, 1.0, 3.0], "gamma": [0.002, 0.01, 0.05]}),
    "SVM, polynomial": (SVC(kernel="poly", coef0=1), {"C": [0.03, 0.3], "degree": [2, 3]}),
    "k-NN": (KNeighborsClassifier(), {"n_neighbors": [11, 23, 47, 95]}),
}
_QUICK_LABELS = 250


def split(labels: list[Label]) -> tuple[list[Label], list[Label]]:
    """Training labels, and the last fifth as the test set."""
    cut = len(labels) * 4 // 5
    return labels[:cut], labels[cut:]


def _rows(size: str, labels: list[Label], method: str, seed: int, workers: int) -> list[Any]:
    """The method at the paper's settings, if it gives any, and at the best of the grid."""
    training, test = split(labels)
    threshold = thresholds_of(training)[size]
    (x, y), held_out = (
        (
            PaperFeatures().transform(label.instance for label in part),
            np.array([label.c_prime < threshold for label in part]),
        )
        for part in (training, test)
    )
    classifier, grid = _GRIDS[method]
    search = GridSearchCV(
        Pipeline([("scale", StandardScaler()), ("method", classifier)]),
        {f"method__{name}": values for name, values in grid.items()},
        scoring=METRICS,
        cv=StratifiedKFold(10, shuffle=True, random_state=seed),
        n_jobs=workers,
        refit=False,
    ).fit(x, y)
    results = search.cv_results_
    tried = [{k.removeprefix("method__"): v for k, v in own.items()} for own in results["params"]]
    chosen = {"paper's": tried.index(PAPER_SETTINGS[method])} if method in PAPER_SETTINGS else {}
    rows = []
    for source, k in (chosen | {"grid's best": results["mean_test_accuracy"].argmax()}).items():
        model = clone(search.estimator).set_params(**results["params"][k]).fit(x, y)
        tested = {name: float(get_scorer(name)(model, *held_out)) for name in METRICS}
        interval = binomtest(round(tested["accuracy"] * len(test)), len(test)).proportion_ci()
        paper = PAPER_TABLE[size, method] if source == "paper's" else None
        rows.append(
            {"size": size, "method": method, "source": source, "settings": tried[k]}
            | {"validation": {name: float(results[f"mean_test_{name}"][k]) for name in METRICS}}
            | {"test": tested, "interval": [float(end) for end in interval]}
            | {"paper": paper and {"validation": _shares(paper[:3]), "test": _shares(paper[3:])}}
        )
    return rows


def _shares(percentages: Any) -> dict[str, float]:
    return {name: round(x / 100, 4) for name, x in zip(METRICS, percentages, strict=True)}


def _describe(size: str, labels: list[Label]) -> dict[str, Any]:
    training, test = split(labels)
    threshold = thresholds_of(training)[size]
    return {
        "size": size,
        "labels": len(labels),
        "test": len(test),
        "unproven": sum(not label.optimal for label in labels),
        "uncertain": sum(label.efficient(threshold) is None for label in labels),
        "mean_c_prime": estimate([label.c_prime for label in labels]),
        "paper_mean_c_prime": PAPER_MEANS[size],
    }


@dataclass(frozen=True)
class Reproduction:
    classes: list[dict[str, Any]]
    table: list[dict[str, Any]]

    def to_json(self) -> dict[str, Any]:
        return vars(self)

    def __str__(self) -> str:
        def cells(row: Any) -> list[str]:
            parts = row["validation"], row["test"]
            return [" / ".join(f"{100 * x:.1f}" for x in part.values()) for part in parts]

        rows = []
        for row in self.table:
            settings = ", ".join(f"{name}={value:g}" for name, value in row["settings"].items())
            if row["paper"]:
                rows.append([row["size"], row["method"], "as published", *cells(row["paper"])])
            interval = "{:.1%} to {:.1%}".format(*row["interval"])
            rows.append(
                [row["size"], row["method"], f"{row['source']}: {settings}", *cells(row), interval]
            )
        header = "size", "method", "settings", "10-fold validation", "test", "test accuracy, 95%"
        notes = [
            "{size}: {labels:,} labels, {test:,} of them for the test; {unproven} unproven, "
            "{uncertain} of uncertain class. ".format(**own)
            + f"Mean C' is {spell(own['mean_c_prime'], decimals=4)} "
            f"(the paper: {own['paper_mean_c_prime']:.4f})."
            for own in self.classes
        ]
        legend = "\nCells are accuracy / precision / recall, in percent."
        return "\n".join([tabulate(rows, header), legend, *notes])


def reproduce_efficiency(
    quick: bool = False, seed: int = 0, workers: int | None = None, progress: bool = False
) -> Reproduction:
    """Repeat Table 3 of Mirshekarian and Šormaz on the labels that are shipped.

    An unproven label takes the class of its best known makespan.

    Args:
        quick: Whether to use only 250 labels of each size.
        seed: Shuffles the folds.
        workers: The number of processes. By default, all cores.
        progress: Whether to show a progress bar on a terminal.

    Returns:
        The paper's `table` beside ours, and facts on the `classes`.
    """
    require_within("seed", seed, 0, MAX_SEED)
    shipped, jobs = by_size(read_labels()), worker_count(workers)
    labels = {size: shipped[size][: _QUICK_LABELS if quick else None] for size in PAPER_MEANS}
    cells = [(size, method) for size in labels for method in _GRIDS]
    bar = progress_bar(cells, desc="grid search", progress=progress)
    table = [row for size, method in bar for row in _rows(size, labels[size], method, seed, jobs)]
    return Reproduction([_describe(*own) for own in labels.items()], table)
