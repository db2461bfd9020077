"""Many runs of one fab, stepped together so that a network scores their choices in one batch."""

from collections.abc import Iterable, Sequence

import numpy as np

from fabdispatch.decision import Decisions
from fabdispatch.envs.fab.sim.engine import Simulation


class Fabs:
    """As with job shops' `Shops`, call `decisions` and `start_all` until none is left."""

    def __init__(self, simulations: Sequence[Simulation], control: Iterable[str] | None) -> None:
        self.simulations = simulations
        self.schema = simulations[0].layout.schemas["full"]
        self._running: list[int] = []
        self._until = 0.0
        for simulation in simulations:
            simulation.take_control(control)

    def run_until(self, minute: float) -> None:
        """Open the choices before this minute."""
        self._until = minute
        self._running = [k for k, one in enumerate(self.simulations) if one.advance(minute)]

    def decisions(self) -> Decisions | None:
        """The choices in hand, unless every run has reached the minute."""
        if not self._running:
            return None
        asking = [self.simulations[k] for k in self._running]
        sizes = [0, *(simulation.size for simulation in asking)]
        status = np.empty((len(asking), len(self.schema.status)), np.float32)
        table = np.empty((sum(sizes), len(self.schema.candidates)), np.float32)
        at = 0
        for simulation, own in zip(asking, status, strict=True):
            simulation.fill(own, table[at:])
            at += simulation.size
        return Decisions(np.array(self._running, np.int64), status, table, np.cumsum(sizes))

    def start_all(self, rows: np.ndarray) -> None:
        """Start a row in each run that has a choice, and go on to its next."""
        running, chosen = [], rows.tolist()
        for k in self._running:
            simulation = self.simulations[k]
            simulation.start(chosen[k])
            if simulation.advance(self._until):
                running.append(k)
        self._running = running
