"""The demo: record, learn and compare on the default fab."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fabdispatch._util.files import PathLike
from fabdispatch._util.parallel import Workers
from fabdispatch.evaluation.fab.comparison import Comparison
from fabdispatch.workflows.evaluate import evaluate

if TYPE_CHECKING:
    from fabdispatch.agents.imitation.training import Training
    from fabdispatch.agents.recording import Recording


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
    """Record the expert on the default fab, learn from the log, and compare with the rules.

    Args:
        out: The folder for the log, the model and the report.
        decisions: How many to record.
        replications: How many test seeds to compare on.
        seed: Seeds the recording and the training.
        workers: The number of processes, or a Dask client. By default, all cores.
        progress: Whether to show progress bars on a terminal.

    Returns:
        The results of the recording, the training and the comparison.
    """
    from fabdispatch.agents.imitation.training import train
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
