"""Train in rounds, keep the best model on the validation seeds, and report on others."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from fabdispatch._util.files import PathLike
from fabdispatch._util.progress import progress_bar
from fabdispatch.agents.finetuning.budget import Budget
from fabdispatch.agents.finetuning.checkpoint import (
    TrainerState,
    fingerprint,
    resume,
    save_checkpoint,
)
from fabdispatch.agents.finetuning.curves import WriteScalars, scalar_writer
from fabdispatch.agents.finetuning.entropy import set_entropy
from fabdispatch.agents.finetuning.problem import Method, Problem
from fabdispatch.agents.finetuning.result import Finetuning
from fabdispatch.agents.model.model import Model
from fabdispatch.decision import Checked
from fabdispatch.evaluation.fab.replication import Run
from fabdispatch.evaluation.intervals import Estimate, below_zero, paired

_SAMPLING_ENTROPY = 0.28  # Where the best of many samples is shortest, on random job shops.
_BAR = "{desc}: {percentage:3.0f}%|{bar}| [{elapsed}{postfix}]"


def _cost(runs: list[Run]) -> float:
    return float(np.mean([run["cost"] for run in runs]))


def _difference(runs: list[Run], baseline: list[Run]) -> Estimate:
    return paired([run["cost"] for run in runs], [run["cost"] for run in baseline])


@contextmanager
def _resumable(checkpoint: Path | None) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt as error:
        if checkpoint and checkpoint.exists():
            error.add_note(f"Run the same command again to resume from {checkpoint}.")
        raise


@dataclass
class Trainer:
    """Runs a method until the budget is spent, and never returns a model worse than the start.

    Attributes:
        problem: What is to be improved.
        start: The model to beat.
        method_name: What results and checkpoints call the method.
        method: What trains a copy of `start`.
        budget: How long to train.
        out: The model file to write, beside which the checkpoint is kept.
    """

    problem: Problem
    start: Model
    method_name: str
    method: Method
    budget: Budget
    out: Path | None

    def settings(self) -> dict[str, Any]:
        """All that shapes the result. A checkpoint resumes only under the same."""
        return self.problem.describe() | {
            "method": self.method_name,
            "episodes": self.budget.episodes,
            "minutes": self.budget.minutes,
            "replications": self.problem.replications,
            "shards": self.problem.shards,
            "seed": self.problem.seed,
        }

    def run(self, imitated: str | None, tensorboard: PathLike | None, progress: bool) -> Finetuning:
        """Train, from the checkpoint if there is one.

        Args:
            imitated: The policy that `start` was made from, for the report.
            tensorboard: A folder for learning curves.
            progress: Whether to show a progress bar.
        """
        checkpoint = self.out and self.out.with_name(f"{self.out.name}.checkpoint")
        settings = self.settings() | {"starting model": fingerprint(self.start)}
        cautions = self._cautions()
        with (
            _resumable(checkpoint),
            scalar_writer(tensorboard) as write,
            progress_bar(total=1.0, desc="finetune", bar_format=_BAR, progress=progress) as bar,
        ):
            if checkpoint and checkpoint.exists():
                state = resume(checkpoint, settings, self.method, self.budget)
                bar.set_description_str(f"finetune, resumed from {checkpoint.name}")
            else:
                state = self._begin(write)
            while state.round < state.rounds:
                state.round += 1
                bar.set_postfix_str(f"validation {state.curve[-1]['cost']:.1f}")
                if self._train(state, write, bar):
                    self._validate(state, write)
                    if checkpoint:
                        save_checkpoint(checkpoint, settings, state, self.method, self.budget)
            result = self._report(state, imitated, cautions)
        if self.out and checkpoint:
            result.model.save(self.out)
            checkpoint.unlink(missing_ok=True)
        return result

    def _cautions(self) -> list[str]:
        if not isinstance(self.start, Checked):
            return []
        sample = self.problem.sample_decisions(self.start)
        return self.start.check(sample[:: len(sample) // 200 + 1]) if sample else []

    def _validation_runs(self, model: Model) -> list[Run]:
        begun = time.monotonic()
        runs = self.problem.runs(model, "validation")
        self.budget.validation_seconds = time.monotonic() - begun
        return runs

    def _begin(self, write: WriteScalars) -> TrainerState:
        runs = self._validation_runs(self.start)
        baselines = self.problem.baselines(runs)
        rounds = self.budget.rounds(self.problem.replications)
        state = TrainerState(rounds, baselines, self.problem.multipliers(runs, baselines, None), [])
        self._add_to_curve(state, runs, [], write)
        return state

    def _train(self, state: TrainerState, write: WriteScalars, bar: tqdm) -> bool:
        """False if earlier rounds have used up this one's share too."""
        method, budget, before = self.method, self.budget, self.method.updates
        method.begin_round(state.multipliers)
        while (spent := budget.spent) < state.round / state.rounds:
            update = method.update(spent)
            method.updates += 1
            budget.used_episodes += update.episodes
            write(update.metrics, round(budget.used_episodes))
            bar.update(min(budget.spent, 1.0) - bar.n)
        return method.updates > before

    def _validate(self, state: TrainerState, write: WriteScalars) -> None:
        problem, model = self.problem, self.method.model.copy()
        runs = self._validation_runs(model)
        harms = [problem.harms(runs, baseline) for baseline in state.baselines]
        harmful = [bool(own) and not problem.trade_off for own in harms]
        rank = [float(any(harmful)), _cost(runs)]
        beats_start = below_zero(_difference(runs, state.baselines[0])) and not harmful[0]
        if beats_start and (not state.best or rank < state.best_rank):
            record = self.settings() | {"updates": self.method.updates}
            model.about["finetuning"] = [*model.about.get("finetuning", []), record]
            state.best, state.best_rank = model, rank
        state.multipliers = problem.multipliers(runs, state.baselines, state.multipliers)
        self._add_to_curve(state, runs, sorted({harm for own in harms for harm in own}), write)

    def _add_to_curve(
        self, state: TrainerState, runs: list[Run], harms: list[str], write: WriteScalars
    ) -> None:
        episodes = round(self.budget.used_episodes)
        state.curve.append({"episodes": episodes, "cost": _cost(runs), "worse": harms})
        write({f"validation/{self.problem.objective}": _cost(runs)}, episodes)

    def _report(self, state: TrainerState, imitated: str | None, cautions: list[str]) -> Finetuning:
        problem, model = self.problem, state.best
        before = problem.runs(self.start, "report")
        after = problem.runs(model, "report") if model else before
        if model and _cost(after) < _cost(before):
            set_entropy(model, problem.sample_decisions(model), _SAMPLING_ENTROPY)
        else:
            model, after = None, before
        judged = problem.judge(after, before)
        return Finetuning(
            model=model or self.start,
            improved=model is not None,
            imitated=imitated,
            objective=problem.objective,
            before=_cost(before),
            after=_cost(after),
            difference=judged["cost"],
            verdict=judged["verdict"],
            worse=judged["worse"],
            not_ruled_out=judged["not_ruled_out"],
            replications=problem.replications,
            method=self.method_name,
            episodes=round(self.budget.used_episodes),
            minutes=self.budget.seconds / 60,
            curve=state.curve,
            out=str(self.out) if self.out else None,
            cautions=[*cautions, *filter(None, [judged["too_short"]])],
        )
