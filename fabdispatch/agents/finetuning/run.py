"""Train in rounds, keep the best model on the validation seeds, and report on others."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.logger import Logger, configure
from tqdm import tqdm

from fabdispatch._util.files import PathLike
from fabdispatch._util.progress import progress_bar
from fabdispatch.agents.finetuning.budget import Budget
from fabdispatch.agents.finetuning.checkpoint import Standing, fingerprint, resume, save_checkpoint
from fabdispatch.agents.finetuning.playing import set_entropy
from fabdispatch.agents.finetuning.problem import Method, Problem
from fabdispatch.agents.finetuning.result import Finetuning
from fabdispatch.agents.imitation.fitting import one_thread
from fabdispatch.agents.model.model import Model
from fabdispatch.evaluation.fab.replication import Run
from fabdispatch.evaluation.intervals import Estimate, below_zero, paired

_SAMPLING_ENTROPY = 0.28  # Where the best of many samples is shortest, on random job shops.
_LOGS = 200  # Points on each of the logger's curves, at most.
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
class Course:
    problem: Problem
    start: Model
    name: str
    method: Method
    budget: Budget
    out: Path | None

    def settings(self) -> dict[str, Any]:
        problem, budget = self.problem, self.budget
        return problem.describe() | {
            "method": self.name,
            "episodes": budget.episodes,
            "minutes": budget.minutes,
            **{name: getattr(problem, name) for name in ("replications", "shards", "seed")},
        }

    def follow(
        self, imitated: str | None, tensorboard: PathLike | None, progress: bool
    ) -> Finetuning:
        checkpoint = self.out and self.out.with_name(f"{self.out.name}.checkpoint")
        settings = self.settings() | {"starting model": fingerprint(self.start)}
        logger = configure(str(tensorboard), ["tensorboard"]) if tensorboard else Logger(None, [])
        with (
            one_thread(),
            _resumable(checkpoint),
            progress_bar(total=1.0, desc="finetune", bar_format=_BAR, progress=progress) as bar,
        ):
            if checkpoint and checkpoint.exists():
                standing = resume(checkpoint, settings, self.method, self.budget)
                bar.set_description_str(f"finetune, resumed from {checkpoint.name}")
            else:
                standing = self._begin(logger)
            while standing.round < standing.rounds:
                standing.round += 1
                bar.set_postfix_str(f"validation {standing.curve[-1]['cost']:.1f}")
                if self._train(standing, logger, bar):
                    self._validate(standing, logger)
                    if checkpoint:
                        save_checkpoint(checkpoint, settings, standing, self.method, self.budget)
            logger.close()
            result = self._report(standing, imitated)
        if self.out and checkpoint:
            result.model.save(self.out)
            checkpoint.unlink(missing_ok=True)
        return result

    def _begin(self, logger: Logger) -> Standing:
        begun = time.monotonic()
        runs = self.problem.runs(self.start, "validation")
        self.budget.check_seconds = time.monotonic() - begun
        standards = self.problem.standards(runs)
        rounds = self.budget.rounds(self.problem.replications)
        standing = Standing(rounds, standards, self.problem.prices(runs, standards, None), [])
        self._note(standing, runs, [], logger)
        return standing

    def _train(self, standing: Standing, logger: Logger, bar: tqdm) -> bool:
        """False if earlier rounds have used up this one's share too."""
        method, budget, before = self.method, self.budget, self.method.updates
        method.begin_round(standing.prices)
        while (done := budget.done) < standing.round / standing.rounds:
            budget.used_episodes += method.update(done, logger)
            method.updates += 1
            if int(budget.done * _LOGS) > int(done * _LOGS):
                logger.dump(round(budget.used_episodes))
            bar.update(min(budget.done, 1.0) - bar.n)
        return method.updates > before

    def _validate(self, standing: Standing, logger: Logger) -> None:
        problem, model, begun = self.problem, self.method.model.copy(), time.monotonic()
        runs = problem.runs(model, "validation")
        self.budget.check_seconds = time.monotonic() - begun
        harms = [problem.harms(runs, standard) for standard in standing.standards]
        barred = [bool(own) and not problem.trade_off for own in harms]
        rank = [float(any(barred)), _cost(runs)]
        beats = below_zero(_difference(runs, standing.standards[0])) and not barred[0]
        if beats and (not standing.best or rank < standing.rank):
            record = self.settings() | {"updates": self.method.updates}
            model.about["finetuning"] = [*model.about.get("finetuning", []), record]
            standing.best, standing.rank = model, rank
        standing.prices = problem.prices(runs, standing.standards, standing.prices)
        self._note(standing, runs, sorted({harm for own in harms for harm in own}), logger)

    def _note(self, standing: Standing, runs: list[Run], harms: list[str], logger: Logger) -> None:
        episodes = round(self.budget.used_episodes)
        standing.curve.append({"episodes": episodes, "cost": _cost(runs), "worse": harms})
        logger.record(f"validation/{self.problem.objective}", _cost(runs))
        logger.dump(episodes)

    def _report(self, standing: Standing, imitated: str | None) -> Finetuning:
        problem, model = self.problem, standing.best
        before = problem.runs(self.start, "report")
        after = problem.runs(model, "report") if model else before
        if model and _cost(after) < _cost(before):
            set_entropy(model, problem.scored(model), _SAMPLING_ENTROPY)
        else:
            model, after = None, before
        return Finetuning(
            model=model or self.start,
            improved=model is not None,
            imitated=imitated,
            objective=problem.objective,
            before=_cost(before),
            after=_cost(after),
            difference=_difference(after, before),
            worse=problem.harms(after, before),
            replications=problem.replications,
            method=self.name,
            episodes=round(self.budget.used_episodes),
            minutes=self.budget.seconds / 60,
            curve=standing.curve,
            out=str(self.out) if self.out else None,
        )
