"""A policy or a search, with its options, as something that schedules a job shop."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from fabdispatch.agents.registry import PolicySource, load_jobshop_policy
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.schedule import Schedule
from fabdispatch.decision import Checked, Decision, candidate_set_of
from fabdispatch.envs.jobshop.dispatch import (
    Network,
    in_lockstep,
    one_by_one,
    sample_key,
    usual_candidates,
)
from fabdispatch.envs.jobshop.sampling import MAX_SAMPLES, best_of
from fabdispatch.envs.jobshop.shops import Shop, check_candidates, features_for
from fabdispatch.errors import InputError, require_within
from fabdispatch.evaluation.seeds import MAX_SEED

_CHECKED_SIZES, _CHECKED_DECISIONS = 8, 24  # What a policy is shown before the work, of each size.


@dataclass(frozen=True)
class Solver:
    """`policy` is a policy, or the name of a search. The other fields are `solve`'s options."""

    policy: Any
    candidates: str
    samples: int
    seconds: float | None
    moves: int | None
    seed: int
    independent: bool

    @classmethod
    def of(cls, source: PolicySource, *options: Any, **named: Any) -> Self:
        """As `several`, for one policy."""
        return cls.several([source], *options, **named)[0]

    @classmethod
    def several(
        cls,
        sources: Iterable[PolicySource],
        candidates: str | None = None,
        samples: int = 1,
        seconds: float | None = None,
        moves: int | None = None,
        seed: int = 0,
        independent: bool = False,
    ) -> list[Self]:
        """A solver for each policy. An option that none of them would use is refused."""
        require_within("samples", samples, 1, MAX_SAMPLES)
        require_within("seed", seed, 0, MAX_SEED)
        policies = [load_jobshop_policy(source) for source in sources]
        searches = [policy for policy in policies if isinstance(policy, str)]
        if seconds is not None and "cpsat" not in searches:
            raise InputError("`seconds=` is only for cpsat; the budget of tabu is `moves=`")
        if moves is not None and "tabu" not in searches:
            raise InputError("`moves=` is only for tabu; the limit of cpsat is `seconds=`")
        if independent and samples == 1:
            raise InputError("`independent=` says how to draw samples, so it needs `samples=`")
        if independent and len(searches) == len(policies):
            raise InputError("`independent=` is not for tabu or cpsat, whose samples always are")
        options = int(samples), seconds, moves, int(seed), independent
        return [cls(policy, _candidates_for(policy, candidates), *options) for policy in policies]

    @property
    def searches(self) -> bool:
        return isinstance(self.policy, str)

    def _meets(self, protocol: Any) -> bool:
        """Unlike `isinstance`, this is cached, and never takes a torch layer for a method."""
        return issubclass(type(self.policy), protocol)

    def cautions(self, instances: Sequence[Instance]) -> list[str]:
        """Reasons to doubt the policy on these instances. Raises where it would be meaningless."""
        cautions, made_for = [], candidate_set_of(self.policy)
        if made_for not in (None, self.candidates):
            cautions.append(f"It was made for {made_for} candidates, not {self.candidates}.")
        if instances and self._meets(Checked):
            sizes = list({instance.size: instance for instance in instances}.values())
            shown = sizes[:: -(-len(sizes) // _CHECKED_SIZES)]
            if decisions := [one for instance in shown for one in self._some_decisions(instance)]:
                cautions += self.policy.check(decisions)
        return cautions

    def _some_decisions(self, instance: Instance) -> list[Decision]:
        """Spread evenly over a schedule that always takes the first row."""
        shop = Shop(instance, self.candidates, self.seed, features_for(self.policy))
        decisions, stride = list[Decision](), len(instance.machines) / _CHECKED_DECISIONS
        while shop.size:
            if shop.done >= stride * len(decisions):
                decisions.append(shop.decision())
            shop.start(0)
        return decisions

    def __call__(self, instance: Instance) -> Schedule:
        if self.searches:
            return self._search(instance)
        draw = in_lockstep if self._meets(Network) else one_by_one
        sampler = partial(draw, self.policy, self.candidates, self.seed)
        return best_of(instance, sampler, self.samples, self.independent)

    def _search(self, instance: Instance) -> Schedule:
        from fabdispatch.agents.cpsat import cpsat
        from fabdispatch.agents.tabu import tabu

        limit: dict[str, Any] = {} if self.seconds is None else {"seconds": self.seconds}
        search = (
            partial(tabu, moves=self.moves) if self.policy == "tabu" else partial(cpsat, **limit)
        )
        found: list[Schedule] = []
        for sample in range(self.samples):
            found.append(search(instance, seed=sample_key(self.seed, sample) % 2**31))
            if found[-1].optimal:
                return found[-1]
        return min(found, key=lambda schedule: schedule.makespan)


def _candidates_for(policy: Any, given: str | None) -> str:
    # A search's schedule is recorded as choices among active candidates, which hold an optimum.
    usual = "active" if isinstance(policy, str) else usual_candidates(policy)
    return check_candidates(given or usual)
