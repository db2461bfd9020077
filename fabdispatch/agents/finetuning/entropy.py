"""How freely a model chooses when its choices are sampled."""

from collections.abc import Sequence

import numpy as np

from fabdispatch._util.ragged import offsets_of, softmax
from fabdispatch.agents.model.calibration import Calibration
from fabdispatch.agents.model.model import Model
from fabdispatch.decision import Decision


def set_entropy(model: Model, decisions: Sequence[Decision], entropy: float) -> None:
    """Set the model's temperature, to give this mean entropy on these decisions.

    No best row changes.
    """
    from scipy.optimize import brentq  # Slow to import, and workers never need it.
    from scipy.special import entr

    if not decisions:
        return
    offsets = offsets_of(np.array([decision.size for decision in decisions]))
    status = np.array([decision.status for decision in decisions])
    rows = np.concatenate([decision.candidates for decision in decisions])
    logits = model.logits(decisions[0].schema, status, rows, offsets)

    def excess(log_factor: float) -> float:
        chances = softmax(np.exp(log_factor) * logits, offsets)
        return float(entr(chances).sum() / len(decisions)) - entropy

    # Many ties put a floor under the entropy, and short queues a ceiling over it.
    factor = np.exp(brentq(excess, -7, 7, xtol=0.01)) if excess(-7) > 0 > excess(7) else 1.0
    model.calibration = Calibration(float(model.calibration.inverse_temperature * factor))
