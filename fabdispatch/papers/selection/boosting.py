"""A tuned LightGBM ranker for any log: what a practitioner would try first."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from fabdispatch._util.ragged import rows_of
from fabdispatch.agents.imitation.holdout import split
from fabdispatch.agents.model.accuracy import Choices
from fabdispatch.datasets.logs.log import Log
from fabdispatch.errors import require_extra
from fabdispatch.papers.selection.features import shuffled
from fabdispatch.papers.selection.outcome import Outcome, measure

_PATIENCE = 100  # Rounds without a better validation accuracy.
# On macOS, torch and LightGBM each bring an OpenMP, and a second set of threads crashes.
_SETTINGS = {"verbosity": -1} | ({"num_threads": 1} if sys.platform == "darwin" else {})


def require_lightgbm() -> Any:
    return require_extra("lightgbm", "lightgbm", "the LightGBM baseline")


def tuned_lightgbm(
    log: Log,
    leaves: Sequence[int] = (7, 15, 63),
    rates: Sequence[float] = (0.2, 0.1),
    rounds: int = 1500,
    seed: int = 0,
) -> Outcome:
    """Choose the leaves at the first rate, then the rate, and stop each fit early.

    All three choices use the validation decisions of `holdout.split`, as `train` does.
    """
    lightgbm = require_lightgbm()
    # LambdaRank breaks ties between scores by row order.
    log = shuffled(log, np.random.default_rng(seed))
    parts = split(log)
    training = _dataset(log, parts.training)
    validation = _dataset(log, parts.validation, training)
    held_out = Choices.of(log, parts.validation)

    def top_one(scores: np.ndarray, _: object) -> tuple[str, float, bool]:
        return "accuracy", float(held_out.credit(scores).mean()), True

    def fit(size: int, rate: float) -> tuple[dict[str, Any], Any]:
        settings = {
            "objective": "lambdarank",
            "metric": "None",
            "num_leaves": size,
            "learning_rate": rate,
            "seed": seed,
            "deterministic": True,
            "force_row_wise": True,
        } | _SETTINGS
        stop = lightgbm.early_stopping(_PATIENCE, verbose=False)
        booster = lightgbm.train(
            settings, training, rounds, [validation], feval=top_one, callbacks=[stop]
        )
        trial = {"leaves": size, "rate": rate, "rounds": booster.best_iteration}
        return trial | {"validation": booster.best_score["valid_0"]["accuracy"]}, booster

    fits = [fit(size, rates[0]) for size in leaves]
    best, _ = max(fits, key=lambda done: done[0]["validation"])
    fits += [fit(best["leaves"], rate) for rate in rates[1:]]
    best, booster = max(fits, key=lambda done: done[0]["validation"])
    return measure(
        log,
        lambda decisions: np.asarray(booster.predict(_rows(log, decisions), **_SETTINGS)),
        **{name: best[name] for name in ("leaves", "rate", "rounds")},
        trials=[trial for trial, _ in fits],
    )


def _rows(log: Log, decisions: np.ndarray) -> np.ndarray:
    status = np.repeat(log.status[decisions], log.sizes[decisions], axis=0)
    return np.hstack([status, log.candidates[rows_of(log.offsets, decisions)]])


def _dataset(log: Log, decisions: np.ndarray, reference: Any = None) -> Any:
    columns = log.schema.status + log.schema.candidates
    return require_lightgbm().Dataset(
        _rows(log, decisions),
        Choices.of(log, decisions).chosen.astype(float),
        reference=reference,
        group=log.sizes[decisions],
        categorical_feature=[i for i, column in enumerate(columns) if column.kind == "category"],
        params=dict(_SETTINGS),
    )
