"""The `model` policy: each tool group's own ranking, as a function of the decision."""

import numpy as np

from fabdispatch.datasets.fab.model import Fab
from fabdispatch.decision import Decision
from fabdispatch.envs.fab.sim.layout import Shared
from fabdispatch.rules import FAB_RULES, Ranking


class ModelRanking(Shared):
    name = "model"

    def __init__(self, fab: Fab) -> None:
        self.fab = fab
        self.rankings = [
            Ranking([FAB_RULES[name] for name in group.ranking or fab.ranking])
            for group in fab.groups.values()
        ]

    def __call__(self, decision: Decision) -> np.ndarray:
        return self.rankings[int(decision.tool_group)](decision)
