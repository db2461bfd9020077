"""How much data and training each method gets."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Budget:
    """The defaults are the full study. Passes and rounds are limits: a fit may stop earlier."""

    decisions: int = 100_000
    seeds: int = 5
    vlcnn_epochs: int = 12
    context_epochs: int | None = None  # None leaves it to `train`.
    single_passes: float = 1  # At batch size 1, where every decision updates every weight.
    cnn_passes: int = 8
    fully_connected_passes: int = 20
    svm_decisions: int = 12_000
    svm_landmarks: int = 600
    rounds: int = 1500


FULL = Budget()
QUICK = Budget(
    decisions=8000,
    seeds=3,
    vlcnn_epochs=10,
    context_epochs=15,
    single_passes=0.5,
    cnn_passes=5,
    fully_connected_passes=10,
    svm_decisions=2000,
    svm_landmarks=200,
    rounds=200,
)
