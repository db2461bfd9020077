"""The study's result: our Table 2 beside the paper's, and whether the paper's order held."""

from dataclasses import asdict, dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

from fabdispatch.papers.selection.budget import Budget
from fabdispatch.papers.selection.outcome import TRAINING_SAMPLE, Outcome

# Training and test accuracy from Table 2 of "Learning to Select: Problem, Solution, and
# Applications".
PAPER = {
    "raw": {
        "VLCNN": (0.9634, 0.9527),
        "RankSVM": (0.9234, 0.9133),
        "CNN 1": (0.9932, 0.5332),
        "CNN 128": (0.7788, 0.5003),
        "Fc 1": (0.6886, 0.4076),
        "Fc 128": (0.4213, 0.3610),
    },
    "product": {
        "VLCNN": (0.9946, 0.9937),
        "RankSVM": (0.9419, 0.9394),
        "CNN 1": (0.9943, 0.5785),
        "CNN 128": (0.8658, 0.5413),
        "Fc 1": (0.7768, 0.4097),
        "Fc 128": (0.4405, 0.3514),
    },
}
PAPER_ORDER = ("VLCNN", "RankSVM", "CNN", "Fc")
_ADDED = ("base rule", "LightGBM", "context")


@dataclass(frozen=True)
class Reproduction:
    outcomes: dict[str, dict[str, list[Outcome]]]  # By features and method; one for each seed.
    budget: Budget
    seed: int
    figure: Path

    def mean(self, features: str, method: str, part: str) -> float | None:
        values = [getattr(outcome, part) for outcome in self.outcomes[features][method]]
        return None if None in values else float(np.mean(values))

    @property
    def curves(self) -> dict[str, list[list[float]]]:
        """VLCNN's test accuracy by features, seed and epoch."""
        return {
            features: [outcome.details["curve"] for outcome in methods["VLCNN"]]
            for features, methods in self.outcomes.items()
        }

    def ranking(self, features: str) -> dict[str, float]:
        """The paper's four methods by test accuracy, each at its best batch size in validation."""
        tests = {}
        for family in PAPER_ORDER:
            rows = [method for method in PAPER[features] if method.split()[0] == family]
            best = max(rows, key=lambda method: self.mean(features, method, "validation") or 0)
            tests[family] = self.mean(features, best, "test") or 0
        return dict(sorted(tests.items(), key=lambda item: -item[1]))

    def order_held(self, features: str) -> bool:
        tests = self.ranking(features)
        return all(tests[better] > tests[worse] for better, worse in pairwise(PAPER_ORDER))

    def rows(self) -> list[dict[str, Any]]:
        rows = []
        for features, methods in self.outcomes.items():
            for method in (name for name in (*PAPER[features], *_ADDED) if name in methods):
                paper = PAPER[features].get(method)
                parts = "training", "validation", "test", "overridden"
                rows.append(
                    {
                        "features": features,
                        "method": method,
                        "ours": {part: self.mean(features, method, part) for part in parts},
                        "paper": paper and {"training": paper[0], "test": paper[1]},
                        "runs": [asdict(outcome) for outcome in methods[method]],
                    }
                )
        return rows

    def notes(self) -> list[str]:
        budget = self.budget
        return [
            "The paper's simulator is not ours, so only the order and the gaps compare.",
            f"{budget.decisions:,} decisions, with the rows of each shuffled. All tuning is on "
            f"validation data. Training accuracy is on at most {TRAINING_SAMPLE:,} decisions.",
            f"VLCNN is the mean of {budget.seeds} seeds, of at most {budget.vlcnn_epochs} epochs. "
            f"RankSVM learns from at most {budget.svm_decisions:,} decisions.",
            "CNN and Fc (fully connected) are named by batch size. The most passes over the data "
            f"are {budget.single_passes:g} at size 1, where a step is very slow, and "
            f"{budget.cnn_passes} (CNN) or {budget.fully_connected_passes} (Fc) at size 128.",
        ]

    def to_json(self) -> dict[str, Any]:
        return {
            "table": self.rows(),
            "paper_order": list(PAPER_ORDER),
            "order": {features: list(self.ranking(features)) for features in self.outcomes},
            "order_held": {features: self.order_held(features) for features in self.outcomes},
            "curves": self.curves,
            "figure": str(self.figure),
            "budget": asdict(self.budget),
            "seed": self.seed,
            "notes": self.notes(),
        }

    def __str__(self) -> str:
        header = "features", "method", "training", "test", "paper's training", "paper's test"
        cells = [
            [row["features"], row["method"]]
            + [(row[whose] or {}).get(part) for whose in ("ours", "paper") for part in header[2:4]]
            for row in self.rows()
        ]
        verdicts = [
            f"On {features} features the paper's order "
            f"{'held' if self.order_held(features) else 'did not hold'}: "
            f"{', '.join(self.ranking(features))}."
            for features in self.outcomes
        ]
        table = tabulate(cells, header, floatfmt=".2%", missingval="-")
        ending = f"The learning curves are in {self.figure}"
        return "\n\n".join([table, "\n".join(verdicts), "\n".join(self.notes()), ending])
