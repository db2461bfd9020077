"""`efficiency features` and `efficiency predict`: instances in, and a report on each out."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from tabulate import tabulate

from fabdispatch._util.files import PathLike
from fabdispatch._util.parallel import Workers
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.sources import Sources, gather, readings_of
from fabdispatch.datasets.tables.roles import Columns
from fabdispatch.efficiency.evidence import examine_all
from fabdispatch.efficiency.features import FEATURE_NAMES, c_prime, features_and_schedule
from fabdispatch.efficiency.forecast import Classes, Forecast, forecast
from fabdispatch.efficiency.storage import load_classes


@dataclass(frozen=True)
class FeatureTable:
    """`values` has a row for each of `names`, and a column for each of `FEATURE_NAMES`."""

    names: list[str]
    values: np.ndarray
    readings: Sequence[str] = ()

    def to_json(self) -> list[dict[str, Any]]:
        pairs = zip(self.names, self.values.tolist(), strict=True)
        return [{"name": name, "features": row} for name, row in pairs]

    def __str__(self) -> str:
        rows = [(k + 1, name, *self.values[:, k]) for k, name in enumerate(FEATURE_NAMES)]
        table = tabulate(rows, ["", "feature", *self.names], floatfmt=".6g")
        return "\n\n".join([*self.readings, table])


def compute_features(
    instances: Sources, *, columns: Columns = (), sheet: str | None = None
) -> FeatureTable:
    """Compute the paper's 90 features.

    Args:
        instances: Instances, built-in names, files or suites; one, or several.
        columns: Corrections to a planner's table's reading, such as `{"job": "Part"}`.
        sheet: The sheet of a workbook. By default, the only one that could be meant.

    Returns:
        The instances' `names`, and their `values` in the order of `FEATURE_NAMES`.
    """
    loaded = gather(instances, columns, sheet)
    values = np.array([features_and_schedule(instance)[0] for instance in loaded])
    return FeatureTable([instance.name for instance in loaded], values, readings_of(loaded))


@dataclass(frozen=True)
class Prediction(Forecast):
    """The forecast for an instance, in its unit, and what limits that shop."""

    instance: Instance

    @property
    def c_prime(self) -> float | None:
        if self.makespan is None:
            return None
        return c_prime(self.instance, round(self.makespan * self.instance.ticks_per_unit))

    @property
    def limits(self) -> list[dict[str, Any]]:
        """The longest job and the most loaded machine, the one with more work first."""
        shop = self.instance
        jobs = np.add.reduceat(shop.durations, shop.offsets[:-1])
        loads = np.bincount(shop.machines, shop.durations)
        parts = ("machine", loads, shop.machine_names), ("job", jobs, shop.job_names)
        found = [
            {
                "kind": kind,
                "name": names[k] if names else str(k),
                "work": shop.in_unit(int(work[k])),
            }
            for kind, work, names in parts
            for k in [work.argmax()]
        ]
        return sorted(found, key=lambda limit: limit["work"], reverse=True)

    def to_json(self) -> dict[str, Any]:
        facts = {field.name: getattr(self, field.name) for field in fields(Forecast)}
        return (
            {"name": self.instance.name} | facts | {"c_prime": self.c_prime, "limits": self.limits}
        )

    def cells(self) -> list[Any]:
        first, (lower, upper) = self.limits[0], self.bounds
        share = f"{first['work'] / (upper or 1):.0%}"
        return [
            self.instance.name,
            {True: "yes", False: "no", None: None}[self.efficient],
            None if self.probability is None else f"{self.probability:.3f}",
            f"{lower:.10g}, proven"
            if lower == upper
            else self.makespan and f"{self.makespan:.10g}",
            "{:.10g} to {:.10g}".format(*self.interval),
            f"{lower:.10g} to {upper:.10g} {self.instance.unit}".rstrip(),
            f"{first['kind']} {first['name']}, {share}",
        ]


class Predictions(list[Prediction]):
    def to_json(self) -> list[dict[str, Any]]:
        return [prediction.to_json() for prediction in self]

    def __str__(self) -> str:
        header = "instance", "efficient", "probability", "makespan", "90% interval", "bounds"
        rows = [prediction.cells() for prediction in self]
        lines = [
            *(f"{reading}\n" for reading in readings_of(own.instance for own in self)),
            tabulate(rows, [*header, "limited by"], missingval="-", disable_numparse=True),
            "\nThe probability is that of being efficient. The last column is the job or machine "
            "with most work,\nwhich fills that share of the best schedule found. Numbers count "
            "from 0.",
        ]
        unlike: dict[str, list[str]] = {}
        for prediction in self:
            unlike.setdefault("; ".join(prediction.unlike), []).append(prediction.instance.name)
        unlike.pop("", None)
        if unlike:
            lines.append("\nUnlike the training classes, so only what the bounds prove is given:")
        return "\n".join(lines + [f"  {', '.join(own)}: {why}" for why, own in unlike.items()])


def predict(
    instances: Sources,
    effort: str = "search",
    model: PathLike | None = None,
    *,
    columns: Columns = (),
    sheet: str | None = None,
    workers: Workers = None,
    progress: bool = False,
) -> Predictions:
    """Forecast the optimal schedule of each instance, without a proof.

    Args:
        instances: Instances, built-in names, files or suites; one, or several.
        effort: "paper" uses the 90 features, "fast" adds bounds and a short tabu search, and
            "search" a longer one.
        model: A file written by `train`. By default, the model that is shipped.
        columns: Corrections to a planner's table's reading, such as `{"job": "Part"}`.
        sheet: The sheet of a workbook. By default, the only one that could be meant.
        workers: The number of processes, or a Dask client. By default, all cores.
        progress: Whether to show a progress bar on a terminal.

    Returns:
        A list with a prediction for each instance: `efficient`, `probability`, `makespan`,
        `interval`, `bounds`, `limits` and `unlike`.
    """
    shops = gather(instances, columns, sheet)
    return predictions(load_classes(model, effort), shops, effort, workers, progress)


def predictions(
    classes: Classes, shops: list[Instance], effort: str, workers: Workers, progress: bool = False
) -> Predictions:
    thresholds = {size: float(known.threshold) for size, known in classes.items()}
    found = examine_all(shops, effort, thresholds, workers, progress)
    return Predictions(
        _in_unit(forecast(classes, evidence), shop)
        for shop, evidence in zip(shops, found, strict=True)
    )


def _in_unit(ticks: Forecast, shop: Instance) -> Prediction:
    times = {
        "makespan": shop.in_unit(ticks.makespan),
        "interval": tuple(map(shop.in_unit, ticks.interval)),
        "bounds": tuple(map(shop.in_unit, ticks.bounds)),
    }
    return Prediction(**vars(ticks) | times, instance=shop)
