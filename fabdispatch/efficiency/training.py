"""`efficiency train`: fit every effort to labels, and say how well each does on held-out ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from tabulate import tabulate

from fabdispatch._util import file_kinds
from fabdispatch._util.files import PathLike, prepare_model_output
from fabdispatch._util.parallel import Workers
from fabdispatch.efficiency.evidence import EFFORTS, Evidence, examine_all
from fabdispatch.efficiency.forecast import Forecast, fit_classes, forecast
from fabdispatch.efficiency.labels import Label, by_size, read_labels
from fabdispatch.efficiency.size_class import MIN_LABELS, SizeClass
from fabdispatch.efficiency.storage import save_classes
from fabdispatch.efficiency.threshold import thresholds_of
from fabdispatch.errors import InputError

_FOLDS = 5
_FACTS = "size", "labels", "unproven", "threshold", "effort"
_SHARES = "accuracy", "error", "worst_error", "coverage", "width"


def assess(labels: Sequence[Label], forecasts: Sequence[Forecast]) -> dict[str, Any]:
    """Against the best makespans known. `worst_error` allows for any optimum within the bounds.

    A class in doubt, or withheld, counts as wrong. A withheld makespan counts as its worse bound.
    """
    rows = []
    for label, own in zip(labels, forecasts, strict=True):
        truth, (low, high) = label.efficient(own.threshold), own.interval
        # Both the label's bounds and the forecast's own are proven.
        ends = max(label.lower, own.bounds[0]), min(label.upper, own.bounds[1])
        guesses = own.bounds if own.makespan is None else [own.makespan]
        errors = [max(abs(guess - end) / max(end, 1) for guess in guesses) for end in ends]
        right = truth is not None and own.efficient == truth
        covered, width = low <= ends[1] <= high, (high - low) / max(label.upper, 1)
        rows.append((right, errors[-1], max(errors), covered, width))
    return dict(zip(_SHARES, np.mean(rows, axis=0).tolist(), strict=True))


def cross_validated(labels: Sequence[Label], found: Sequence[Evidence]) -> list[Forecast]:
    """Each instance's forecast by a class, threshold included, that was fitted without it."""
    fitted = []
    for fold in range(_FOLDS):
        others = [k for k in range(len(labels)) if k % _FOLDS != fold]
        (threshold,) = thresholds_of([labels[k] for k in others]).values()
        makespans = np.array([labels[k].upper for k in others])
        fitted.append(SizeClass.fit([found[k] for k in others], makespans, threshold))
    return [forecast({x.size: fitted[k % _FOLDS]}, x) for k, x in enumerate(found)]


@dataclass(frozen=True)
class Training:
    """`scores` has a dict for each size and effort. `too_few` counts the labels left out."""

    out: str
    scores: list[dict[str, Any]]
    too_few: dict[str, int]

    def to_json(self) -> dict[str, Any]:
        return vars(self)

    def __str__(self) -> str:
        rows = [
            [own[name] for name in _FACTS] + [100 * own[name] for name in _SHARES]
            for own in self.scores
        ]
        header = "size", "labels", "unproven", "mean C'", "effort"
        shares = "accuracy, %", "error, %", "at worst", "coverage, %", "width, %"
        lines = [
            tabulate(
                rows, [*header, *shares], floatfmt=[*[".4f"] * 5, ".1f", ".2f", ".2f", ".1f", ".2f"]
            ),
            f"\nFigures are from {_FOLDS}-fold cross-validation; a class in doubt counts as wrong."
            "\nErrors are from the best makespans known, and at worst from either bound."
            f"\nThe model is {self.out}",
        ]
        if self.too_few:
            sizes = ", ".join(f"{size} ({count})" for size, count in self.too_few.items())
            lines.append(f"Left out, with fewer than {MIN_LABELS} labels: {sizes}")
        return "\n".join(lines)


def train(
    labels: PathLike | None, out: PathLike, *, workers: Workers = None, progress: bool = False
) -> Training:
    """Fit a model to each size that has at least 20 labels, at every effort.

    Where an optimum is unproven, the best makespan known stands in for it.

    Args:
        labels: A file written by `label`, or None for the labels that are shipped.
        out: The model file to write.
        workers: The number of processes, or a Dask client. By default, all cores.
        progress: Whether to show a progress bar on a terminal.

    Returns:
        The cross-validated `scores` of each size and effort, and the sizes with `too_few` labels.
    """
    prepare_model_output(out, labels, kind=file_kinds.EFFICIENCY_MODEL)
    sizes = by_size(read_labels(labels))
    too_few = {size: len(sizes.pop(size)) for size in list(sizes) if len(sizes[size]) < MIN_LABELS}
    if not sizes:
        raise InputError(f"{labels}: training needs at least {MIN_LABELS} labels of one size")
    kept = [label for own in sizes.values() for label in own]
    instances, makespans = [label.instance for label in kept], np.array([x.upper for x in kept])
    thresholds = thresholds_of(kept)
    classes, scores = {}, []
    for effort in EFFORTS:
        found = examine_all(instances, effort, thresholds, workers, progress)
        for label, evidence in zip(kept, found, strict=True):
            if evidence.lower > label.upper or evidence.upper < label.lower:
                raise InputError(
                    f"{labels}: {label.instance.name} is labelled {label.lower} to {label.upper}, "
                    f"but its optimum is from {evidence.lower} to {evidence.upper}; remove the row"
                )
        classes[effort] = fit_classes(found, makespans, thresholds)
        for size, own in sizes.items():
            facts = {
                "size": size,
                "labels": len(own),
                "unproven": sum(not label.optimal for label in own),
                "threshold": thresholds[size],
                "effort": effort,
            }
            scores.append(
                facts | assess(own, cross_validated(own, [x for x in found if x.size == size]))
            )
    save_classes(classes, out)
    return Training(str(out), sorted(scores, key=lambda x: list(sizes).index(x["size"])), too_few)
