"""Where an environment's instances come from: a list of them, or a generator."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fabdispatch.datasets.jobshop.generators import generate
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.sources import Source, Sources, gather, load_instance
from fabdispatch.errors import InputError

Generator = Callable[[int, int, int], Instance]  # From jobs, machines and a seed.


def next_draw_seed(previous: int, seed: int | None) -> int:
    """The seed of an episode's `Decision.draw`, which must not use up the instances' stream."""
    return (previous + 2**32 if seed is None else seed) % 2**62


class Supply:
    """`jobs`, `machines` and `operations` are the most that an instance will have."""

    def __init__(
        self,
        instance: Sources | None,
        jobs: int | None,
        machines: int | None,
        generator: str | Generator | None,
    ) -> None:
        if instance is not None and (jobs, machines, generator) != (None, None, None):
            raise InputError("give an instance, or jobs, machines and a generator, but not both")
        if (jobs is None) != (machines is None):
            raise InputError("give both jobs and machines")
        self._listed = [] if instance is None else gather(instance)
        generator = generator or "taillard"
        self._generate = generator if callable(generator) else partial(generate, generator)
        if self._listed:
            self.jobs = max(one.job_count for one in self._listed)
            self.machines = max(one.machine_count for one in self._listed)
            self.operations = max(len(one.machines) for one in self._listed)
        elif instance is not None:
            raise InputError("give at least one instance")
        else:
            self.jobs, self.machines = (
                (15, 15) if jobs is None or machines is None else (jobs, machines)
            )
            self.operations = self.jobs * self.machines
            self.draw(np.random.default_rng(0))  # So that a bad size or name fails now.

    def draw(self, rng: np.random.Generator) -> Instance:
        if len(self._listed) == 1:
            return self._listed[0]
        if self._listed:
            return self._listed[rng.integers(len(self._listed))]
        instance = self._generate(self.jobs, self.machines, int(rng.integers(2**62)))
        if instance.job_count > self.jobs:
            raise InputError(f"the generator made {instance.job_count} jobs, but jobs={self.jobs}")
        return instance

    def find(self, source: Source, any_size: bool = False) -> Instance:
        """The listed instance of this name, or else whatever `load_instance` finds."""
        named = [one for one in self._listed if isinstance(source, str) and one.name == source]
        if len(set(named)) > 1:
            raise InputError(f"several instances are named {source!r}; give the instance itself")
        instance = named[0] if named else load_instance(source)
        if instance.job_count > self.jobs and not any_size:
            raise InputError(
                f"{instance.name} has {instance.job_count} jobs, but observations have rows for "
                f"{self.jobs}; list it in `instance=` when you make the environment"
            )
        return instance
