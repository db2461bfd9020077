"""Training on a log too small for one validation set to say when a network has overfitted."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fabdispatch.agents.imitation.fitting import Regularisation, descend
from fabdispatch.agents.model.accuracy import Choices
from fabdispatch.agents.model.calibration import Calibration
from fabdispatch.agents.model.model import Model
from fabdispatch.agents.model.trainable import Trainable
from fabdispatch.agents.model.training_result import Epoch
from fabdispatch.datasets.logs.log import Log

SMALL = 1500  # Decisions.
# The simplest first, because the first that is about as good as the best is taken.
REGULARISATIONS = (
    Regularisation(6, deep=False),
    Regularisation(1.5, deep=False),
    Regularisation(20),
    Regularisation(8),
)
FOLDS = 4


class _Trial(NamedTuple):
    losses: np.ndarray  # Of each decision, when it was held out.
    regularisation: Regularisation
    calibration: Calibration
    scores: np.ndarray


def cross_validate(
    fresh: Callable[[], Trainable],
    log: Log,
    decisions: np.ndarray,
    epochs: int,
    seed: int,
    after_epoch: Callable[[Model], object],
) -> tuple[Model, list[Epoch]]:
    """Choose a regularisation on consecutive folds, then train on all `decisions` under it.

    The curve's validation figures, and the calibration, come from the folds.
    """
    held_out = Choices.of(log, decisions)
    trials = []
    for regularisation in REGULARISATIONS:
        by_fold = []
        for fold in np.array_split(decisions, FOLDS):
            learner, rest = fresh(), np.setdiff1d(decisions, fold)
            by_fold.append(
                [
                    learner.export().score(log, fold, check=False)
                    for _ in descend(learner, log, rest, epochs, regularisation, seed)
                ]
            )
        scores = np.concatenate(by_fold, axis=1)  # [epoch, row]
        calibration = Calibration.fit(scores[-1], held_out)
        losses = calibration.losses(scores[-1], held_out)
        trials.append(_Trial(losses, regularisation, calibration, scores))
    best = min((trial.losses for trial in trials), key=np.mean)
    _, regularisation, calibration, scores = next(
        trial
        for trial in trials
        if np.mean(trial.losses - best) <= np.std(trial.losses - best) / np.sqrt(len(best)) / 2
    )

    learner, curve = fresh(), []
    for loss, checked in zip(
        descend(learner, log, decisions, epochs, regularisation, seed), scores, strict=True
    ):
        curve.append(
            {
                "loss": loss,
                "validation_loss": float(calibration.losses(checked, held_out).mean()),
                "validation_accuracy": float(held_out.credit(checked).mean()),
            }
        )
        after_epoch(learner.export())
    model = learner.export()
    model.calibration = calibration
    model.about["regularisation"] = vars(regularisation)
    return model, curve
