"""Who decides at each tool group: compiled scorers where the policy allows, or else the caller."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fabdispatch import rules
from fabdispatch.decision import Policy
from fabdispatch.envs.fab.columns import LOOKAHEAD
from fabdispatch.envs.fab.sim.candidates import packed_ranking
from fabdispatch.envs.fab.sim.entities import Group
from fabdispatch.envs.fab.sim.floor import Floor
from fabdispatch.envs.fab.sim.model_ranking import ModelRanking
from fabdispatch.envs.fab.sim.rule_scorers import compiled_rule
from fabdispatch.scorer import Compilable


@dataclass(slots=True)
class Dispatcher:
    """One tool group's. It holds addresses of machine code, so it never leaves its process."""

    ranking: np.ndarray | None  # None where the caller decides.
    tables: tuple[Any, ...]  # As `QueueFunctions` take them.
    looks_ahead: bool  # Whether `ranking` does.
    in_order: bool  # With no hot lot waiting, `ranking` comes to arrival order.


class Dispatchers:
    """Makes a floor's dispatchers. Many groups share a ranking, so each is packed once."""

    def __init__(self, floor: Floor) -> None:
        self.floor = floor
        self.model = ModelRanking(floor.layout.fab)
        self._packed: dict[tuple[int, ...], tuple[np.ndarray | None, bool]] = {}

    @property
    def model_looks_ahead(self) -> bool:
        return any(self._pack(self._parts(self.model, group))[1] for group in self.floor.groups)

    def for_policy(self, policy: Policy | None, control: Collection[str]) -> list[Dispatcher]:
        """The model's ranking decides outside `control`. With no policy, the caller does inside."""
        self._packed.clear()  # It goes by identity, which means nothing once a policy is gone.
        return [
            self._for_group(policy if group.name in control else self.model, group)
            for group in self.floor.groups
        ]

    def _for_group(self, policy: Policy | None, group: Group) -> Dispatcher:
        layout = self.floor.layout
        batch_ranking, _ = self._pack(self._parts(self.model, group))
        tables = layout.columns, layout.changeovers, self.floor.loads, batch_ranking
        if policy is None:
            return Dispatcher(None, tables, looks_ahead=False, in_order=False)
        parts = self._parts(policy, group)
        ranking, looks_ahead = self._pack(parts)
        return Dispatcher(ranking, tables, looks_ahead, _keeps_arrival_order(parts, group))

    def _parts(self, policy: Policy, group: Group) -> Sequence[Policy]:
        """The policies that decide at this group, each breaking the ties of those before it."""
        if isinstance(policy, rules.ByGroup):
            return self._parts(policy.policies.get(group.name, policy.default), group)
        if isinstance(policy, ModelRanking):
            return policy.rankings[group.number].rules
        return policy.rules if isinstance(policy, rules.Ranking) else [policy]

    def _pack(self, parts: Sequence[Policy]) -> tuple[np.ndarray | None, bool]:
        """The packed ranking, if every part compiles, and whether it looks ahead."""
        key = tuple(map(id, parts))
        if key not in self._packed:
            found = [compiled_rule(part) or part for part in parts]
            compilable = [part for part in found if isinstance(part, Compilable)]
            self._packed[key] = None, False
            if len(compilable) == len(parts):
                ahead = any(not LOOKAHEAD.isdisjoint(part.columns) for part in compilable)
                schema = self.floor.layout.schemas["lookahead" if ahead else "full"]
                scorers = [part.scorer(schema) for part in compilable]
                self._packed[key] = packed_ranking(scorers), ahead
        return self._packed[key]


def _keeps_arrival_order(parts: Sequence[Policy], group: Group) -> bool:
    ties = [rules.priority] if group.has_setups else [rules.priority, rules.setup]
    deciding = [part for part in parts if not any(part is tie for tie in ties)]
    only_fifo = len(deciding) == 1 and deciding[0] is rules.fifo and parts[-1] is rules.fifo
    return group.plain and (not deciding or only_fifo)
