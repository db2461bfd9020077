"""Who decides at each tool group: compiled scorers where the policy allows, or else the caller."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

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
    batch_ranking: np.ndarray  # The model's, which fills a batch.
    looks_ahead: bool = False  # Whether `ranking` does.
    # With no hot lot waiting, `ranking` starts the oldest lot...
    favours_oldest: bool = False  # ...where the tool may run it, and without a setup.
    in_order: bool = False  # ...always.


class _Packed(NamedTuple):
    ranking: Any  # None unless every part compiles.
    looks_ahead: bool
    favours_oldest: bool
    weighs_setups: bool


class Dispatchers:
    """Makes a floor's dispatchers. Many groups share a ranking, so each is packed once."""

    def __init__(self, floor: Floor) -> None:
        self.floor = floor
        self.most_scorers = 1  # In any ranking so far.
        self._packed: dict[tuple[int, ...], _Packed] = {}
        model = ModelRanking(floor.layout.fab)
        self._of_model = [self._for_group(model, group, None) for group in floor.groups]
        self.model_looks_ahead = any(dispatcher.looks_ahead for dispatcher in self._of_model)

    def for_policy(self, policy: Policy | None, control: Collection[str]) -> list[Dispatcher]:
        """The model's ranking decides outside `control`. With no policy, the caller does inside."""
        self._packed.clear()  # It goes by identity, which means nothing once a policy is gone.
        return [
            self._for_group(policy, group, model.batch_ranking) if group.name in control else model
            for group, model in zip(self.floor.groups, self._of_model, strict=True)
        ]

    def _for_group(self, policy: Policy | None, group: Group, batch_ranking: Any) -> Dispatcher:
        """With no `batch_ranking`, the policy fills batches too."""
        if policy is None:
            return Dispatcher(None, batch_ranking)
        packed = self._pack(self._parts(policy, group))
        favours_oldest = packed.favours_oldest and not group.batches
        setups_count = packed.weighs_setups and group.has_setups
        return Dispatcher(
            packed.ranking,
            packed.ranking if batch_ranking is None else batch_ranking,
            packed.looks_ahead,
            favours_oldest,
            in_order=favours_oldest and group.plain and not setups_count,
        )

    def _parts(self, policy: Policy, group: Group) -> Sequence[Policy]:
        """The policies that decide at this group, each breaking the ties of those before it."""
        if isinstance(policy, rules.ByGroup):
            return self._parts(policy.policies.get(group.name, policy.default), group)
        if isinstance(policy, ModelRanking):
            return policy.rankings[group.number].rules
        return policy.rules if isinstance(policy, rules.Ranking) else [policy]

    def _pack(self, parts: Sequence[Policy]) -> _Packed:
        key = tuple(map(id, parts))
        if key not in self._packed:
            found = [compiled_rule(part) or part for part in parts]
            compilable = [part for part in found if isinstance(part, Compilable)]
            ranking, ahead = None, False
            if len(compilable) == len(parts):
                ahead = any(not LOOKAHEAD.isdisjoint(part.columns) for part in compilable)
                schema = self.floor.layout.schemas["lookahead" if ahead else "full"]
                ranking = packed_ranking([part.scorer(schema) for part in compilable])
                self.most_scorers = max(self.most_scorers, len(parts))
            favours_oldest = set(key) <= {id(rules.priority), id(rules.setup), id(rules.fifo)}
            self._packed[key] = _Packed(ranking, ahead, favours_oldest, id(rules.setup) in key)
        return self._packed[key]
