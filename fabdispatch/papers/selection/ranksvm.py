"""RankSVM: an SVM on the differences between the chosen row and each of the others."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import LinearSVC

from fabdispatch._util.ragged import offsets_of, rows_of
from fabdispatch.agents.imitation.holdout import split
from fabdispatch.datasets.logs.log import Log
from fabdispatch.papers.selection.features import encoded
from fabdispatch.papers.selection.outcome import Outcome, Scorer, accuracy, measure

_SWEEPS = 300  # Of the solver over the pairs. With a large C, full convergence takes minutes.


def tuned_ranksvm(
    log: Log,
    gammas: Sequence[float | None] = (None, 0.03, 0.1, 0.3),
    costs: Sequence[float] = (1, 10, 100),
    decisions: int = 12_000,
    landmarks: int = 600,
    seed: int = 0,
) -> Outcome:
    """Try each kernel with each C in `costs`, and keep the best on the validation decisions.

    A gamma of None is the linear kernel, under which the status cancels from every pair. The
    others are RBF kernels, approximated from `landmarks` rows. All pairs must be in memory at
    that width, so the fit uses at most `decisions` of the training decisions.
    """
    parts = split(log)
    status = encoded(log.schema.status, log.status, parts.training)
    table = encoded(log.schema.candidates, log.candidates, rows_of(log.offsets, parts.training))
    sample = np.random.default_rng(seed).permutation(parts.training)[:decisions]

    def inputs(some: np.ndarray) -> np.ndarray:
        repeated = np.repeat(status[some], log.sizes[some], axis=0)
        return np.hstack([repeated, table[rows_of(log.offsets, some)]])

    def scorer(kernel: Nystroem | None, weights: np.ndarray) -> Scorer:
        if kernel is None:
            return lambda some: inputs(some) @ weights
        # One weight a landmark saves a square matrix product for every scored row.
        folded = kernel.normalization_.T @ weights
        return lambda some: rbf_kernel(inputs(some), kernel.components_, kernel.gamma) @ folded

    def fits() -> Iterator[tuple[dict[str, Any], Scorer]]:
        for gamma in gammas:
            rows, kernel = inputs(sample), None
            if gamma is not None:
                width = min(landmarks, len(rows))
                kernel = Nystroem(gamma=gamma, n_components=width, random_state=seed)
                rows = kernel.fit_transform(rows)
            pairs, signs = _pairs(rows, log.sizes[sample], log.chosen[sample])
            for cost in costs:
                score = scorer(kernel, _solve(pairs, signs, cost, seed))
                checked = accuracy(log, score, parts.validation)
                yield {"gamma": gamma, "C": cost, "validation": checked}, score

    tried = list(fits())
    best, score = max(tried, key=lambda done: done[0]["validation"])
    trials = [trial for trial, _ in tried]
    return measure(log, score, trained_on=sample, gamma=best["gamma"], C=best["C"], trials=trials)


def _pairs(
    rows: np.ndarray, sizes: np.ndarray, chosen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    winners = np.repeat(offsets_of(sizes)[:-1] + chosen, sizes)
    losers = np.flatnonzero(winners != np.arange(len(rows)))
    # The solver needs two classes. Without an intercept, mirroring a pair leaves its loss alone.
    signs = np.resize(np.array([1, -1], np.float32), len(losers))
    return (rows[winners[losers]] - rows[losers]) * signs[:, None], signs


def _solve(pairs: np.ndarray, signs: np.ndarray, cost: float, seed: int) -> np.ndarray:
    svm = LinearSVC(C=cost, loss="hinge", fit_intercept=False, max_iter=_SWEEPS, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return svm.fit(pairs, signs).coef_[0].astype(np.float32)
