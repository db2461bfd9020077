"""The demo: record, learn and compare on the default fab."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fabdispatch._util.files import PathLike
from fabdispatch._util.parallel import Workers
from fabdispatch.agents.registry import PolicySource
from fabdispatch.evaluation.fab.comparison import Comparison
from fabdispatch.workflows.evaluate import evaluate

if TYPE_CHECKING:
    from fabdispatch.agents.finetuning.result import Finetuning
    from fabdispatch.agents.imitation.training import Training
    from fabdispatch.agents.recording import Recording

_RULES = ("fifo", "cr", "atcs", "balance")  # Each is compiled at its first use, so only a few.


@dataclass(frozen=True)
class Demo:
    """What `demo` did.

    Attributes:
        recording: The expert's log.
        training: Its imitation.
        finetuning: That model's short fine-tuning.
        comparison: All of them beside the rules and `pretrained`.
        report: The page that shows the comparison.
    """

    recording: "Recording"
    training: "Training"
    finetuning: "Finetuning"
    comparison: Comparison
    report: Path

    def to_json(self) -> dict[str, Any]:
        return self.comparison.to_json() | {
            "accuracy": self.training.accuracy,
            "override_accuracy": self.training.override_accuracy,
            "override_rate": self.recording.override_rate,
            "finetuning": self.finetuning.to_json(),
            "report": str(self.report),
        }

    def __str__(self) -> str:
        parts = self.recording, self.training, self.finetuning, self.comparison
        return "\n\n".join([*map(str, parts), f"The report is {self.report}"])


def demo(
    out: PathLike = "demo",
    *,
    decisions: int = 50_000,
    replications: int = 10,
    seed: int = 0,
    workers: Workers = None,
    progress: bool = False,
) -> Demo:
    """Record the expert on the default fab, imitate it, fine-tune, and compare with the rules.

    Args:
        out: The folder for the log, the models and the report.
        decisions: How many to record.
        replications: How many seeds to compare on.
        seed: The seed of the recording and the training.
        workers: How many processes to use, or a cluster.
        progress: Whether to show progress.

    Returns:
        Each step's result.
    """
    from fabdispatch.agents.finetuning.finetune import finetune
    from fabdispatch.agents.imitation.training import train
    from fabdispatch.agents.recording import record

    folder = Path(out)
    log, report = folder / "expert.parquet", folder / "report.html"
    common: dict[str, Any] = {"workers": workers, "progress": progress}
    recording = record(log, decisions=decisions, seed=seed, **common)
    training = train(log, folder / "learned.safetensors", epochs=10, seed=seed, progress=progress)
    finetuning = finetune(
        training.model,
        folder / "tuned.safetensors",
        episodes=2 * replications,
        replications=max(replications, 2),
        shards=2,
        seed=seed,
        **common,
    )
    policies: dict[str, PolicySource] = {name: name for name in _RULES}
    policies |= {
        "fab's ranking": "model",
        "expert": "expert",
        "learned": training.model,
        "fine-tuned": finetuning.model,
        "pretrained": "pretrained",
    }
    comparison = evaluate(policies=policies, replications=replications, report=report, **common)
    return Demo(recording, training, finetuning, comparison, report)
