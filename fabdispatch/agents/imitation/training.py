"""Learn to imitate the choices in a log, and say how well that went on held-out decisions."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import betaincinv

from fabdispatch._util.files import PathLike, prepare_model_output, prepare_output
from fabdispatch._util.progress import progress_bar
from fabdispatch.agents.imitation.fitting import (
    Epoch,
    Regularisation,
    denormals_flushed,
    fit,
    one_thread,
    usual_epochs,
)
from fabdispatch.agents.imitation.holdout import Split, credit, split
from fabdispatch.agents.imitation.small_logs import SMALL, cross_validate
from fabdispatch.agents.model.binding import Binding, seen_schema
from fabdispatch.agents.model.model import Model
from fabdispatch.agents.model.scaling import make_plan
from fabdispatch.agents.model.trainable import Trainable
from fabdispatch.agents.model.weights import KINDS
from fabdispatch.datasets.logs.log import Log
from fabdispatch.datasets.logs.user import load_log
from fabdispatch.errors import InputError, require_within, unknown

_SAMPLE_ROWS = 100_000  # That scales are worked out from.
SAVE_EVERY = 10.0  # Seconds, so that a killed run leaves its latest epoch.


@dataclass(frozen=True)
class Training:
    """A model, and how it does on `parts.test`, which played no part in making it."""

    model: Model
    log: Log
    parts: Split
    curve: list[Epoch]
    findings: tuple[str, ...] = ()  # The report's, in brief, if one was written.

    @cached_property
    def hits(self) -> np.ndarray:
        """The credit for each test decision."""
        log, test = self.log, self.parts.test
        return credit(self.model.score(log, test), log.sizes[test], log.chosen[test])

    @property
    def accuracy(self) -> float:
        return float(self.hits.mean())

    @property
    def interval(self) -> tuple[float, float]:
        """Jeffreys' 95% interval for the accuracy, as if test decisions were independent."""
        hits, count = self.hits.sum(), len(self.hits)
        low, high = betaincinv(hits + 0.5, count - hits + 0.5, [0.025, 0.975])
        return min(float(low), self.accuracy), max(float(high), self.accuracy)

    @property
    def override_accuracy(self) -> float | None:
        overridden = self.log.overridden[self.parts.test]
        return float(self.hits[overridden].mean()) if overridden.any() else None

    @property
    def rule_accuracy(self) -> float | None:
        """How often the base rule's choice was the final one, where the log records it."""
        overridden = self.log.overridden
        return float(1 - overridden[self.parts.test].mean()) if overridden.any() else None

    @property
    def decisions(self) -> dict[str, int]:
        return {name: len(getattr(self.parts, name)) for name in ("training", "validation", "test")}

    def to_json(self) -> dict[str, Any]:
        names = ["accuracy", "interval", "override_accuracy", "rule_accuracy", "decisions", "curve"]
        facts = {
            "model": self.model.name,
            "held_out_by": self.parts.by,
            "reading": self.model.reading,
        }
        return {name: getattr(self, name) for name in names} | facts

    def __str__(self) -> str:
        held_out = "whole episodes" if self.parts.by == "episode" else "the end of the log"
        guess = np.mean(1 / self.log.sizes[self.parts.test])
        lines = [
            *([str(self.log.reading), ""] if self.log.reading else []),
            f"Trained {self.model.name}; epochs: {len(self.curve)}. Of {len(self.log):,} "
            f"decisions, {len(self.hits):,} were held out for the test ({held_out}).",
            "Accuracy: {:.1%} (95% interval {:.1%} to {:.1%})".format(
                self.accuracy, *self.interval
            ),
            f"  a random guess would score {guess:.1%}",
        ]
        if self.rule_accuracy is not None:
            lines.append(f"  the base rule alone would score {self.rule_accuracy:.1%}")
        if self.override_accuracy is not None:
            lines.append(f"Accuracy on overridden decisions alone: {self.override_accuracy:.1%}")
        if self.accuracy <= max(self.rule_accuracy or 0, guess):
            lines.append("The model does no better than that. A longer log may help.")
        return "\n".join([*lines, *self.findings])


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
    epochs: int | None = None,
    seed: int = 0,
    device: str = "cpu",
    report: PathLike | None = None,
    after_epoch: Callable[[Model], object] | None = None,
    progress: bool = False,
) -> Training:
    """Train on a recorded log, or on any table with a row for each candidate.

    For a table, name its `decision` and `chosen` columns, and any that marks the `rule`'s picks;
    `ignore` and `kinds` correct how the others are read. By default `epochs` suits the log's size.
    """
    if model not in KINDS:
        raise InputError(unknown("model", model, KINDS))
    require_within("epochs", 1 if epochs is None else epochs, 1, 100_000)
    require_within("seed", seed, 0, 2**32 - 1)
    target = _device(device)
    if out is not None:
        prepare_model_output(out, log)
    if report is not None:
        prepare_output(report, log, out)
    log = load_log(log, decision, chosen, ignore, kinds, rule)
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
    training = Training(learner, log, parts, curve)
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
    plan = make_plan(schema, *Binding([schema], log.schema).rows(log, sample), KINDS[kind].relative)

    def fresh() -> Trainable:
        learner = Trainable.untrained(kind, schema, plan, seed, device)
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
