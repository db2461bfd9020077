"""Training on a log too small for one validation set to say when a network has overfitted."""

from collections.abc import Callable

import numpy as np

from fabdispatch.agents.imitation.fitting import Epoch, Regularisation, descend
from fabdispatch.agents.imitation.holdout import credit
from fabdispatch.agents.model.calibration import Calibration
from fabdispatch.agents.model.model import Model
from fabdispatch.agents.model.trainable import Trainable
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
    held_out = log.sizes[decisions], log.chosen[decisions]
    trials = []
    for regularisation in REGULARISATIONS:
        by_fold = []
        for fold in np.array_split(decisions, FOLDS):
            learner, rest = fresh(), np.setdiff1d(decisions, fold)
            by_fold.append(
                [
                    learner.export().score(log, fold)
                    for _ in descend(learner, log, rest, epochs, regularisation, seed)
                ]
            )
        scores = np.concatenate(by_fold, axis=1)  # [epoch, row]
        calibration = Calibration.fit(scores[-1], *held_out)
        trials.append(
            (calibration.losses(scores[-1], *held_out), regularisation, calibration, scores)
        )
    best = min((trial[0] for trial in trials), key=np.mean)
    _, regularisation, calibration, scores = next(
        trial
        for trial in trials
        if np.mean(trial[0] - best) <= np.std(trial[0] - best) / np.sqrt(len(best)) / 2
    )

    learner, curve = fresh(), []
    for loss, checked in zip(
        descend(learner, log, decisions, epochs, regularisation, seed), scores, strict=True
    ):
        curve.append(
            {
                "loss": loss,
                "validation_loss": float(calibration.losses(checked, *held_out).mean()),
                "validation_accuracy": float(credit(checked, *held_out).mean()),
            }
        )
        after_epoch(learner.export())
    model = learner.export()
    model.calibration = calibration
    model.about["regularisation"] = vars(regularisation)
    return model, curve
