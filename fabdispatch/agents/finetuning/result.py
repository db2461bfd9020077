"""What a run found, measured on seeds that neither trained nor chose the model."""

from dataclasses import dataclass
from typing import Any

from fabdispatch.agents.model.model import Model
from fabdispatch.evaluation.fab.statistics import verdict_of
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
        worse: In what `model` serves worse than the start.
        replications: How many seeds these figures come from.
        method: How it was trained.
        episodes: How many training episodes it took.
        minutes: How long it took.
        curve: The objective and harms on the validation seeds, at first and after each round.
        out: The file that `model` was written to, if any.
        cautions: Where the start met columns unlike those that it was trained on.
    """

    model: Model
    improved: bool
    imitated: str | None
    objective: str
    before: float
    after: float
    difference: Estimate
    worse: list[str]
    replications: int
    method: str
    episodes: int
    minutes: float
    curve: list[dict[str, Any]]
    out: str | None
    cautions: list[str]

    @property
    def verdict(self) -> str:
        return verdict_of(self.difference, self.worse)

    def to_json(self) -> dict[str, Any]:
        facts = {name: value for name, value in vars(self).items() if name != "model"}
        return facts | {"verdict": self.verdict}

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
            lines.append(f"Its mean {self.objective} {seeds} is {self.before:.1f}.")
            return "\n".join(lines)
        lines += [
            f"Mean {self.objective} {seeds}: {self.before:.1f} before, {self.after:.1f} after "
            f"({self.after / self.before - 1:+.1%}).",
            f"Paired difference: {spell(self.difference, sign='+')} (95%): {self.verdict}.",
            *([f"It is worse in: {'; '.join(self.worse)}."] if self.worse else []),
            *([f"The model is {self.out}"] if self.out else []),
        ]
        return "\n".join(lines)
