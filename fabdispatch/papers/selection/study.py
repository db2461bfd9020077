"""The paper's experiment from start to finish: record, fit every method, and draw the curves."""

import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fabdispatch._util import file_kinds
from fabdispatch._util.files import PathLike, prepare_output
from fabdispatch._util.parallel import Workers, worker_count
from fabdispatch._util.progress import progress_bar
from fabdispatch.agents.experts.built_in import PAPER_EXPERT
from fabdispatch.agents.imitation.holdout import split
from fabdispatch.agents.imitation.training import train
from fabdispatch.agents.model.model import Model
from fabdispatch.agents.recording import record
from fabdispatch.datasets.logs.log import Log
from fabdispatch.datasets.logs.parquet import read_log
from fabdispatch.decision import scores_of
from fabdispatch.errors import InputError, require_within
from fabdispatch.papers.selection.boosting import require_lightgbm, tuned_lightgbm
from fabdispatch.papers.selection.budget import FULL, QUICK, Budget
from fabdispatch.papers.selection.cells import remembered
from fabdispatch.papers.selection.features import shuffled, with_products
from fabdispatch.papers.selection.outcome import Outcome, accuracy, measure
from fabdispatch.papers.selection.padded import CNN, FullyConnected, trained_padded
from fabdispatch.papers.selection.plot import write_curves
from fabdispatch.papers.selection.ranksvm import tuned_ranksvm
from fabdispatch.papers.selection.table import Reproduction

_RATES = {1: 5e-4, 128: 3e-3}  # Adam's, by batch size: a noisier gradient needs a smaller step.


class _Cell(NamedTuple):
    method: str
    features: str
    fit: Callable[..., Outcome]
    settings: dict[str, Any]


def reproduce_selection(
    out: PathLike = "selection",
    *,
    quick: bool = False,
    seed: int = 0,
    workers: Workers = None,
    budget: Budget | None = None,
    progress: bool = False,
) -> Reproduction:
    """Build the paper's Table 2 and Figure 3 on the default fab.

    Args:
        out: A folder. The log and each finished cell are kept there, and not computed again.
        quick: Whether to use a small log and short trainings.
        seed: Of the recording, and the first of the trainings'.
        workers: Processes for the recording; by default, one for each core.
        budget: How much data and training each method gets, instead of the full or quick amounts.
        progress: Whether to show progress bars.

    Returns:
        Every method's accuracies, which print beside the paper's.
    """
    require_lightgbm()
    budget = budget or (QUICK if quick else FULL)
    require_within("seed", seed, 0, 2**32 - budget.seeds)
    worker_count(workers)
    folder = Path(out)
    if folder.is_file():
        raise InputError(f"{folder} is a file; give the name of a folder to write in")
    figure = prepare_output(folder / "learning-curves.png", kind=file_kinds.CHART)
    path = folder / f"paper-expert-{budget.decisions}-seed-{seed}.parquet"
    if not path.exists():
        options: dict[str, Any] = {"seed": seed, "workers": workers, "progress": progress}
        record(path, policy="paper-expert", decisions=budget.decisions, **options)
    raw = shuffled(read_log(path), np.random.default_rng(seed))
    logs = {"raw": raw, "product": with_products(raw)}
    checksums = {name: zlib.crc32(log.candidates.tobytes()) for name, log in logs.items()}

    outcomes: dict[str, dict[str, list[Outcome]]] = {name: {} for name in logs}
    with progress_bar(list(_cells(budget, seed)), unit="cell", progress=progress) as bar:
        for method, features, fit, settings in bar:
            bar.set_description(name := f"{method} {features}")
            key = settings | {"log": checksums[features]}
            compute = partial(fit, logs[features], **settings)
            outcome = remembered(folder / "cells", name, key, compute)
            outcomes[features].setdefault(method, []).append(outcome)
    result = Reproduction(outcomes, budget, seed, figure)
    write_curves(result.curves, figure)
    return result


def _cells(budget: Budget, seed: int) -> Iterator[_Cell]:
    yield _Cell("base rule", "raw", _base_rule, {})
    yield _Cell("LightGBM", "raw", tuned_lightgbm, {"rounds": budget.rounds, "seed": seed})
    svm = {"decisions": budget.svm_decisions, "landmarks": budget.svm_landmarks, "seed": seed}
    padded = ("CNN", CNN, budget.cnn_passes), ("Fc", FullyConnected, budget.fully_connected_passes)
    for features in ("raw", "product"):
        yield _Cell("RankSVM", features, tuned_ranksvm, svm)
        for name, kind, most in padded:
            for batch, passes in (1, budget.single_passes), (128, most):
                settings = {"batch": batch, "passes": passes, "rate": _RATES[batch], "seed": seed}
                fit = partial(trained_padded, kind=kind)
                yield _Cell(f"{name} {batch}", features, fit, settings)
    for features in ("raw", "product"):
        for each in range(seed, seed + budget.seeds):
            network = {"model": "vlcnn", "epochs": budget.vlcnn_epochs, "seed": each}
            yield _Cell("VLCNN", features, _network, network)
    network = {"model": "context", "epochs": budget.context_epochs, "seed": seed}
    yield _Cell("context", "raw", _network, network)


def _base_rule(log: Log) -> Outcome:
    # Scored afresh, not read from `rule_choice`, whose ties were settled by arrival order.
    return measure(
        log, lambda some: np.concatenate([scores_of(PAPER_EXPERT.base, log[i]) for i in some])
    )


def _network(log: Log, model: str, epochs: int | None, seed: int) -> Outcome:
    test, curve = split(log).test, []

    def watch(learner: Model) -> None:
        """Only the figure sees these: `train` picks its epoch on the validation decisions."""
        curve.append(accuracy(log, partial(learner.score, log, check=False), test))

    trained = train(log, model=model, epochs=epochs, seed=seed, after_epoch=watch).model
    return measure(log, partial(trained.score, log, check=False), curve=curve)
