"""Whole jobs that join the other parts: comparing named policies, and the demo."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fabdispatch.agents.policies import load_policies
from fabdispatch.agents.policy_sources import PolicySources, labelled
from fabdispatch.datasets.fab_files import FabSource, load_fab
from fabdispatch.envs.fab.episode import Episode
from fabdispatch.envs.fab.layout import Layout
from fabdispatch.errors import InputError
from fabdispatch.evaluation.comparison import Comparison, compare_policies
from fabdispatch.evaluation.seeds import TEST_SEEDS, evaluation_seeds
from fabdispatch.evaluation.variants import listed, variants_of
from fabdispatch.files import PathLike, prepare_output
from fabdispatch.parallel import Workers

if TYPE_CHECKING:
    from fabdispatch.agents.imitation import Training
    from fabdispatch.agents.recording import Recording


def evaluate(
    fab: FabSource | Iterable[FabSource] = "default",
    policies: PolicySources = "model",
    *,
    days: float = 30,
    warmup: float | None = None,
    replications: int = len(TEST_SEEDS),
    empty: bool = False,
    control: Iterable[str] | None = None,
    add_tools: Iterable[str] = (),
    seed: int | None = None,
    report: PathLike | None = None,
    workers: Workers = None,
    progress: bool = False,
) -> Comparison:
    """Compare policies with the first of them, over `days` after the warm-up.

    Replications use `seed`, `seed + 1` and so on; by default, the test seeds. Every policy also
    runs in any further fabs, which are changed copies of the first, and with one more tool in
    each group of `add_tools`.
    """
    seeds = evaluation_seeds(seed, replications)
    if not (sources := listed(fab)):
        raise InputError("give at least one fab")
    first = Episode.of(Layout(load_fab(sources[0])), days, warmup, empty, control)
    named = labelled(policies)
    contests = {"": (first, load_policies(named, first.layout.fab))}
    for label, other in variants_of(first.layout.fab, sources[1:], listed(add_tools)).items():
        episode = Episode.of(Layout(other), days, first.warmup, empty, first.control)
        own = {f"{name}, {label}": source for name, source in named.items()}
        contests[label] = episode, load_policies(own, other)
    if report is not None:
        prepare_output(report, *sources, *named.values())
    comparison = compare_policies(contests, seeds, workers, progress)
    if report is not None:
        from fabdispatch.evaluation.report import write_report

        write_report(comparison, report)
    return comparison


@dataclass(frozen=True)
class Demo:
    recording: "Recording"
    training: "Training"
    comparison: Comparison
    report: Path

    def to_json(self) -> dict[str, Any]:
        return self.comparison.to_json() | {
            "accuracy": self.training.accuracy,
            "override_accuracy": self.training.override_accuracy,
            "override_rate": self.recording.override_rate,
            "report": str(self.report),
        }

    def __str__(self) -> str:
        parts = self.recording, self.training, self.comparison, f"The report is {self.report}"
        return "\n\n".join(map(str, parts))


def demo(
    out: PathLike = "demo",
    *,
    decisions: int = 50_000,
    replications: int = 10,
    seed: int = 0,
    workers: Workers = None,
    progress: bool = False,
) -> Demo:
    """Record the expert on the default fab, learn from the log, and compare with the rules."""
    from fabdispatch.agents.imitation import train
    from fabdispatch.agents.recording import record
    from fabdispatch.rules import FAB_RULES

    folder = Path(out)
    log, report = folder / "expert.parquet", folder / "report.html"
    recording = record(log, decisions=decisions, seed=seed, workers=workers, progress=progress)
    training = train(log, folder / "learned.safetensors", epochs=10, seed=seed, progress=progress)
    policies = {
        "fifo": "fifo",
        "expert": "expert",
        "learned": training.model,
        "fab's ranking": "model",
    }
    comparison = evaluate(
        policies=policies | FAB_RULES,  # type: ignore[arg-type]
        replications=replications,
        report=report,
        workers=workers,
        progress=progress,
    )
    return Demo(recording, training, comparison, report)
