"""What a run found, measured on seeds that neither trained nor chose the model."""

from dataclasses import dataclass
from typing import Any

from fabdispatch.agents.model.model import Model
from fabdispatch.evaluation.intervals import Estimate, spell


@dataclass(frozen=True)
class Finetuning:
    """What `finetune` found.

    Attributes:
        model: The best model, or the start unless `improved`.
        improved: Whether any model beat the start.
        imitated: The policy that the start was made from, if it was no model.
        objective: "cost" or "makespan".
        before: The start's mean objective.
        after: That of `model`.
        difference: `after` less `before`, with its paired 95% interval.
        verdict: What `evaluate` would say of `model` against the start.
        worse: In what `model` clearly serves worse than the start.
        not_ruled_out: In what it may serve worse, by more than the margin.
        replications: How many seeds these figures come from.
        method: How it was trained.
        episodes: How many training episodes it took.
        minutes: How long it took.
        curve: The objective and harms on the validation seeds, at first and after each round.
        out: The file that `model` was written to, if any.
        cautions: Where the start met columns unlike those that it was trained on, and why the
            verdict is withheld, if it is.
    """

    model: Model
    improved: bool
    imitated: str | None
    objective: str
    before: float
    after: float
    difference: Estimate
    verdict: str
    worse: list[str]
    not_ruled_out: list[str]
    replications: int
    method: str
    episodes: int
    minutes: float
    curve: list[dict[str, Any]]
    out: str | None
    cautions: list[str]

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "model"}

    def __str__(self) -> str:
        lines = [
            f"Fine-tuned by {self.method} for {self.episodes:,} episodes, in {self.minutes:.1f} "
            "minutes.",
            *self.cautions,
        ]
        if self.imitated:
            lines.append(
                f"The starting model was an imitation of {self.imitated}, and may fall short of "
                f"it. To compare with {self.imitated} itself, use `evaluate`."
            )
        seeds = f"on {self.replications} seeds that played no part in it"
        if not self.improved:
            kept = f", and {self.out} is a copy of it" if self.out else ""
            lines.append(f"Nothing beat the starting model{kept}. A larger budget may help.")
            if harms := self.curve[-1]["worse"]:
                lines.append(
                    f"For the last model tried, harm was not ruled out in: {'; '.join(harms)}. "
                    "More `replications=` may rule it out, and `trade_off=True` accepts it."
                )
            lines.append(f"The start's mean {self.objective} {seeds} is {self.before:.1f}.")
            return "\n".join(lines)
        doubts = [name for name in self.not_ruled_out if name not in self.worse]
        lines += [
            f"Mean {self.objective} {seeds}: {self.before:.1f} before, {self.after:.1f} after "
            f"({self.after / self.before - 1:+.1%}).",
            f"Paired difference: {spell(self.difference, sign='+')} (95%): {self.verdict}.",
            *([f"It is worse in: {'; '.join(self.worse)}."] if self.worse else []),
            *([f"Harm is not ruled out in: {'; '.join(doubts)}."] if doubts else []),
            *([f"The model is {self.out}"] if self.out else []),
        ]
        return "\n".join(lines)
