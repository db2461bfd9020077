"""A teacher's choices in the episodes of a fab or of random job shops, gathered into logs."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np

from fabdispatch._util.parallel import Workers, in_order
from fabdispatch._util.ragged import offsets_of
from fabdispatch.agents.experts.expert import Expert, Verdict
from fabdispatch.agents.registry import PolicySource, load_policy
from fabdispatch.agents.solvers import Solver
from fabdispatch.datasets.fab_files import FabSource, load_fab
from fabdispatch.datasets.jobshop.generators import parse_size
from fabdispatch.datasets.logs.log import Log
from fabdispatch.decision import Checked, Decision, Policy, choose
from fabdispatch.envs.fab.episode import Episode
from fabdispatch.envs.fab.live import FabEpisodes
from fabdispatch.envs.fab.sim.layout import Layout
from fabdispatch.envs.jobshop.guide import guided_row
from fabdispatch.envs.jobshop.live import RandomShops
from fabdispatch.envs.protocol import Environment, decisions_under
from fabdispatch.errors import InputError, unknown
from fabdispatch.evaluation.seeds import training_seed

# An episode is held in memory until it ends, so these bound the memory of a recording.
MAX_EPISODE_DECISIONS = 25_000
MAX_EPISODE_ROWS = 1_000_000
_TASKS_AT_ONCE = 256
_EMPTY_SHOPS = 100  # Instances without a real choice, after which we stop looking.


class _Step(NamedTuple):
    status: np.ndarray
    candidates: np.ndarray
    verdict: Verdict
    episode: int
    time: float


class _Outcome(NamedTuple):
    """An error is returned, not raised, so that the decisions before it are not lost."""

    log: Log | None
    unproven: set[int]
    error: BaseException | None


@dataclass
class Demonstrations:
    """Asks a teacher about each decision of an environment's training episodes.

    Attributes:
        environment: Where the episodes come from.
        teacher: A policy, as an expert; or a search, whose schedule gives each choice.
        features: The feature set to log; by default, the teacher's.
        seed: The seed from which the episodes' own follow.
        begun: How many episodes have been begun.
        unproven: The episodes so far whose schedule CP-SAT did not prove optimal.
    """

    environment: Environment
    teacher: Expert | Solver
    features: str
    seed: int
    begun: int = 0
    unproven: set[int] = field(default_factory=set)

    def __post_init__(self) -> None:
        training_seed(self.seed, 0)  # So that a bad seed fails now.
        own = self.teacher.features if isinstance(self.teacher, Expert) else None
        self.features = self.features or own or self.environment.features_for(self._policy)
        if self.features not in self.environment.schemas:
            raise InputError(unknown("feature set", self.features, self.environment.schemas))

    @classmethod
    def in_fab(
        cls,
        fab: FabSource,
        policy: PolicySource,
        *,
        days: float,
        warmup: float | None,
        control: Iterable[str] | None,
        features: str | None,
        seed: int,
    ) -> Self:
        """From the arguments of `record`."""
        episode = Episode.of(Layout(load_fab(fab)), days, warmup, control=control)
        teacher = Expert.of(load_policy(policy, episode.layout.fab))
        return cls(FabEpisodes(episode), teacher, features or "", seed)

    @classmethod
    def in_jobshops(
        cls, size: str, generator: str, solver: Solver, features: str | None, seed: int
    ) -> Self:
        """From the arguments of `record_jobshop`."""
        if solver.searches and solver.candidates == "non-delay":
            raise InputError(
                f"{solver.policy}'s schedules need active candidates, or all; not non-delay"
            )
        shops = RandomShops(generator, *parse_size(size), solver.candidates)
        teacher = solver if solver.searches else Expert.of(solver.policy)
        return cls(shops, teacher, features or "", seed)

    @property
    def _policy(self) -> Expert | None:
        return self.teacher if isinstance(self.teacher, Expert) else None

    def cautions(self) -> list[str]:
        """What a teacher that can check its inputs, as a model does, says of this environment."""
        if self._policy is None or not isinstance(self._policy.base, Checked):
            return []
        features = self.environment.features_for(self._policy)
        episode = self.environment.begin(training_seed(self.seed, 0), features)
        sample = list(islice(decisions_under(self._policy, episode), 1000))
        return self._policy.base.check(sample[:: len(sample) // 200 + 1]) if sample else []

    def logs(self, decisions: int, workers: Workers, driver: Policy | None = None) -> Iterator[Log]:
        """Logs of the next episodes, which are the same for any number of workers.

        Args:
            decisions: How many to gather, over all logs.
            workers: How many processes to use, or a cluster.
            driver: A policy that makes the choices, while the teacher only advises.
        """
        wanted = decisions
        while wanted:
            limits = self._limits(wanted, decisions)
            planned = [(training_seed(self.seed, self.begun + k), n) for k, n in enumerate(limits)]
            self.begun += len(planned)
            each = self._episodes_per_task
            tasks = [(planned[k : k + each], driver) for k in range(0, len(planned), each)]
            for log, unproven, error in in_order(self._run, tasks, workers):
                if log and wanted:
                    log = log.take(np.arange(wanted)) if len(log) > wanted else log
                    wanted -= len(log)
                    self.unproven |= unproven & set(log.episode.tolist())
                    yield log
                if error:
                    raise error
            if wanted == decisions:
                self._refuse_if_hopeless()

    @property
    def _episodes_per_task(self) -> int:
        """Enough to be worth sending to a worker."""
        if self.environment.kind == "fab":
            return 1
        operations = 20_000 if self._policy else 400
        return max(operations // self.environment.size, 1)

    def _limits(self, wanted: int, total: int) -> list[int]:
        """For each of the next episodes, the most decisions to take from it."""
        size, most = self.environment.size, _TASKS_AT_ONCE * self._episodes_per_task
        if self.environment.kind == "jobshop":
            # A choice for each operation is the most there can be, so little is solved in vain.
            return [size] * min(math.ceil(wanted / size), most)
        # Of ten episodes, whole ones can be held out. A large fab's warm-up is too slow for ten.
        limit = min(max(math.ceil(total / 10), 20 * size), MAX_EPISODE_DECISIONS)
        return [min(limit, wanted - done) for done in range(0, wanted, limit)[:most]]

    def _refuse_if_hopeless(self) -> None:
        about = self.environment.describe()
        if self.environment.kind == "fab":
            raise InputError(
                f"{about['fab']}: no tool had two candidates to choose from in "
                f"{about['days']:g} days, so there is nothing to record; release more lots"
            )
        if self.begun >= _EMPTY_SHOPS:
            raise InputError(
                f"{about['jobshop']} job shops give no choice, so there is nothing to record"
            )

    def _run(self, planned: list[tuple[int, int]], driver: Policy | None) -> _Outcome:
        """Run episodes, each from its seed to its limit of decisions."""
        environment = self.environment
        needed = [self.features, *map(environment.features_for, (self._policy, driver))]
        shown = max(needed, key=list(environment.schemas).index)
        steps: list[_Step] = []
        unproven, error = set[int](), None
        try:
            for seed, limit in planned:
                episode, rows = environment.begin(seed, shown), 0
                decide = self._teacher_in(episode, seed, unproven)
                for _ in range(limit):
                    if (decision := episode.next_decision()) is None:
                        break
                    verdict = decide(decision)
                    steps.append(
                        _Step(decision.status, decision.candidates, verdict, seed, episode.time)
                    )
                    episode.start(verdict.choice if driver is None else choose(driver, decision))
                    rows += decision.size
                    if rows >= MAX_EPISODE_ROWS and environment.kind == "fab":
                        break
        except BaseException as caught:
            error = caught
        return _Outcome(self._to_log(steps, shown) if steps else None, unproven, error)

    def _teacher_in(
        self, episode: Any, seed: int, unproven: set[int]
    ) -> Callable[[Decision], Verdict]:
        if isinstance(self.teacher, Expert):
            return self.teacher.decide
        schedule = self.teacher(episode.shop.instances[0])
        if self.teacher.policy == "cpsat" and not schedule.optimal:
            unproven.add(seed)

        def follow_schedule(_: Decision) -> Verdict:
            row = guided_row(*episode.shop.arrays, 0, schedule.times)
            return Verdict(row, row, "")

        return follow_schedule

    def _to_log(self, steps: list[_Step], shown: str) -> Log:
        schemas = self.environment.schemas
        schema, places = schemas[self.features], schemas[shown].places
        status, candidates = (
            [places[column.name][1] for column in part]
            for part in (schema.status, schema.candidates)
        )
        overrides = self._policy.override_names if self._policy else ("",)
        return Log(
            schema,
            status=np.array([step.status for step in steps]).take(status, axis=1),
            candidates=np.concatenate([step.candidates for step in steps]).take(candidates, axis=1),
            offsets=offsets_of(np.array([len(step.candidates) for step in steps])),
            chosen=np.array([step.verdict.choice for step in steps]),
            rule_choice=np.array([step.verdict.rule_choice for step in steps]),
            override=np.array([overrides.index(step.verdict.override) for step in steps]),
            overrides=overrides,
            episode=np.array([step.episode for step in steps]),
            time=np.array([step.time for step in steps]),
        )
