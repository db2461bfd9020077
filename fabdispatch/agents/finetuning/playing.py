"""A model choosing in many episodes at once, and how freely it chooses."""

from typing import Any, Protocol

import numpy as np

from fabdispatch._util.jit import compiled
from fabdispatch.agents.model.calibration import Calibration
from fabdispatch.agents.model.model import Model
from fabdispatch.decision import Decisions, Schema

Scored = list[tuple[np.ndarray, np.ndarray]]  # For each step, its rows' scores and queues' sizes.


class Lockstep(Protocol):
    schema: Schema

    def decisions(self) -> Decisions | None: ...

    def start_all(self, rows: np.ndarray) -> None: ...


@compiled
def best_rows(scores: Any, offsets: Any, episodes: Any) -> np.ndarray:
    """For `start_all`: at each episode's number, the first of its highest rows."""
    rows = np.zeros(episodes[-1] + 1, np.int64)
    for k, episode in enumerate(episodes):
        rows[episode] = scores[offsets[k] : offsets[k + 1]].argmax()
    return rows


def play(world: Lockstep, model: Model, scored: Scored | None = None) -> None:
    """Take the best row of every choice until none is left."""
    while (decisions := world.decisions()) is not None:
        scores = model.logits(world.schema, *decisions[1:])
        if scored is not None:
            scored.append((scores, np.diff(decisions.offsets)))
        world.start_all(best_rows(scores, decisions.offsets, decisions.episodes))


def set_entropy(model: Model, scored: Scored, entropy: float) -> None:
    """Soften or sharpen the model's probabilities to this mean entropy. No best row changes."""
    from scipy.optimize import brentq  # Slow to import, and workers never need it.
    from scipy.special import entr

    if not scored:
        return
    logits, sizes = map(np.concatenate, zip(*scored, strict=True))

    def excess(logarithm: float) -> float:
        chances = Calibration(np.exp(logarithm)).probabilities(logits, sizes)
        return float(entr(chances).sum() / len(sizes)) - entropy

    # Many ties put a floor under the entropy, and short queues a ceiling over it.
    factor = np.exp(brentq(excess, -7, 7, xtol=0.01)) if excess(-7) > 0 > excess(7) else 1.0
    model.calibration = Calibration(float(model.calibration.sharpness * factor))
