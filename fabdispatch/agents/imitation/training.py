"""Learn to imitate the choices in a log, and say how well that went on held-out decisions."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fabdispatch._util import file_kinds
from fabdispatch._util.files import PathLike, prepare_model_output, prepare_output
from fabdispatch._util.progress import progress_bar
from fabdispatch.agents.imitation.fitting import (
    Regularisation,
    denormals_flushed,
    fit,
    one_thread,
    usual_epochs,
)
from fabdispatch.agents.imitation.holdout import split
from fabdispatch.agents.imitation.small_logs import SMALL, cross_validate
from fabdispatch.agents.model.binding import Binding, seen_schema
from fabdispatch.agents.model.checks import ranges_of
from fabdispatch.agents.model.model import Model
from fabdispatch.agents.model.scaling import make_plan
from fabdispatch.agents.model.trainable import Trainable
from fabdispatch.agents.model.training_result import Training
from fabdispatch.agents.model.weights import KINDS
from fabdispatch.datasets.logs.log import Log
from fabdispatch.datasets.logs.user import load_log
from fabdispatch.errors import InputError, require_within, unknown

_SAMPLE_ROWS = 100_000  # That scales are worked out from.
SAVE_EVERY = 10.0  # Seconds, so that a killed run leaves its latest epoch.


def train(
    log: Any,
    out: PathLike | None = None,
    model: str = "context",
    *,
    decision: str | None = None,
    chosen: str | None = None,
    rule: str | None = None,
    ignore: Iterable[str] = (),
    kinds: Mapping[str, str] | None = None,
    keep: Iterable[str] = (),
    sheet: str | None = None,
    day_first: bool | None = None,
    epochs: int | None = None,
    seed: int = 0,
    device: str = "cpu",
    report: PathLike | None = None,
    after_epoch: Callable[[Model], object] | None = None,
    progress: bool = False,
) -> Training:
    """Train on a recorded log, or on any table with a row for each candidate.

    Args:
        log: A recorded log, a table's file, or a DataFrame.
        out: Where to save the model, if anywhere.
        model: The kind of network: "context", "vlcnn", "pooled", "shallow" or "linear".
        decision: A table's column that tells decisions apart.
        chosen: Its column that marks the chosen rows. Several in one decision are a batch.
        rule: Its column that marks the rows that a base rule proposed, if it has one.
        ignore: Columns to leave out.
        kinds: "number", "category" or "timestamp", for columns that would be read otherwise.
        keep: Columns to use although they look as if they were written after the choice.
        sheet: A workbook's sheet, where several could hold the log.
        day_first: Whether 01/02/2024 is in February, where the cells do not show it.
        epochs: The most passes over the log. By default this suits its size.
        seed: Sets the first weights and the order of the decisions.
        device: Where torch trains, such as "cuda".
        report: Where to write an HTML page on what was learned, if anywhere.
        after_epoch: Called with the model after each epoch.
        progress: Whether to show a progress bar.

    Returns:
        The model, with its accuracy on held-out decisions.
    """
    if model not in KINDS:
        raise InputError(unknown("model", model, KINDS))
    require_within("epochs", 1 if epochs is None else epochs, 1, 100_000)
    require_within("seed", seed, 0, 2**32 - 1)
    target = _device(device)
    if out is not None:
        prepare_model_output(out, log)
    if report is not None:
        prepare_output(report, log, out, kind=file_kinds.PAGE)
    log = load_log(
        log, decision, chosen, ignore, kinds, rule, keep=keep, sheet=sheet, day_first=day_first
    )
    parts = split(log)
    small = KINDS[model].relative and len(parts.training) < SMALL
    decisions = np.concatenate([parts.training, parts.validation]) if small else parts.training
    epochs = epochs or usual_epochs(log, decisions)
    fresh = _maker(model, log, decisions, seed, target)
    unfinished, saved = None if out is None else Path(f"{out}.unfinished"), time.monotonic()

    with (
        one_thread(),
        denormals_flushed(),
        progress_bar(total=epochs, desc="train", unit="epoch", progress=progress) as bar,
    ):

        def watch(learner: Model) -> None:
            nonlocal saved
            bar.update()
            if unfinished and time.monotonic() - saved >= SAVE_EVERY:
                learner.save(unfinished)
                saved = time.monotonic()
            if after_epoch:
                after_epoch(learner)

        if small:
            learner, curve = cross_validate(fresh, log, decisions, epochs, seed, watch)
        else:
            learner, curve = fit(
                fresh(), log, decisions, parts.validation, epochs, Regularisation(), seed, watch
            )
    training = Training(learner, log, parts, curve, learner.score(log, parts.test, check=False))
    if out and unfinished:
        learner.save(out)
        unfinished.unlink(missing_ok=True)
    if report is not None:
        from fabdispatch.agents.explain.report import write_training_report

        found = write_training_report(training, report)
        findings = [f"The closest simple rule takes {found.rule}."] if found.rule else []
        findings += [*map(str, found.conditions), f"{report} says how often, and more."]
        training = replace(training, findings=("", *findings))
    return training


def _maker(
    kind: str, log: Log, decisions: np.ndarray, seed: int, device: torch.device
) -> Callable[[], Trainable]:
    """A function that makes the same untrained model each time, scaled to these decisions."""
    schema = seen_schema(log, decisions)
    sample = np.random.default_rng(seed).permutation(decisions)
    sample = sample[: np.searchsorted(np.cumsum(log.sizes[sample]), _SAMPLE_ROWS) + 1]
    rows, offsets = Binding([schema], log.schema).rows(log, sample)
    plan, ranges = make_plan(schema, rows, offsets, KINDS[kind].relative), ranges_of(schema, rows)

    def fresh() -> Trainable:
        learner = Trainable.untrained(kind, schema, plan, seed, device)
        learner.model.ranges = ranges
        learner.model.reading = log.reading.to_json() if log.reading else None
        learner.model.about |= {"log": dict(log.source), "seed": seed}
        return learner

    return fresh


def _device(name: str) -> torch.device:
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"device {name!r} cannot be used ({reason}); use cpu") from None
