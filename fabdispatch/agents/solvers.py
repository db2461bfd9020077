"""From a policy's name to something that schedules a job shop."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from fabdispatch.agents.registry import PolicySource, load_jobshop_policy
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.schedule import Schedule
from fabdispatch.envs.jobshop.dispatch import in_lockstep, one_by_one, sample_key, usual_candidates
from fabdispatch.envs.jobshop.sampling import MAX_SAMPLES, best_of
from fabdispatch.envs.jobshop.shops import check_candidates
from fabdispatch.errors import require_within
from fabdispatch.evaluation.seeds import MAX_SEED


@dataclass(frozen=True)
class Solver:
    """`policy` is a policy, or the name of one of the `SEARCHES`."""

    policy: Any
    candidates: str
    samples: int
    seconds: float | None
    moves: int | None
    seed: int
    independent: bool

    @classmethod
    def of(
        cls,
        source: PolicySource,
        candidates: str | None = None,
        samples: int = 1,
        seconds: float | None = None,
        moves: int | None = None,
        seed: int = 0,
        independent: bool = False,
    ) -> Self:
        require_within("samples", samples, 1, MAX_SAMPLES)
        require_within("seed", seed, 0, MAX_SEED)
        policy: Any = load_jobshop_policy(source)
        candidates = candidates or (
            "active" if isinstance(policy, str) else usual_candidates(policy)
        )
        options = int(samples), seconds, moves, int(seed), independent
        return cls(policy, check_candidates(candidates), *options)

    @property
    def searches(self) -> bool:
        return isinstance(self.policy, str)

    def __call__(self, instance: Instance) -> Schedule:
        if self.searches:
            return self._search(instance)
        draw = in_lockstep if hasattr(self.policy, "logits") else one_by_one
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
