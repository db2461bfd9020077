"""Where an environment's instances come from: always the same one, or a new one at each reset."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fabdispatch._util.files import PathLike
from fabdispatch.datasets.jobshop.generators import generate
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.sources import load_instance
from fabdispatch.errors import InputError

Generator = Callable[[int, int, int], Instance]  # From jobs, machines and a seed.


class Supply:
    """`jobs`, `machines` and `operations` are the most that an instance will have."""

    def __init__(
        self,
        instance: Instance | PathLike | None,
        jobs: int | None,
        machines: int | None,
        generator: str | Generator,
    ) -> None:
        if instance is not None and (jobs, machines) != (None, None):
            raise InputError("give an instance, or jobs and machines, but not both")
        if (jobs is None) != (machines is None):
            raise InputError("give both jobs and machines")
        self._fixed = None if instance is None else load_instance(instance)
        self._generate = generator if callable(generator) else partial(generate, generator)
        if self._fixed:
            self.jobs, self.machines = self._fixed.job_count, self._fixed.machine_count
            self.operations = len(self._fixed.machines)
        else:
            self.jobs, self.machines = (
                (15, 15) if jobs is None or machines is None else (jobs, machines)
            )
            self.operations = self.jobs * self.machines
            self.draw(np.random.default_rng(0))  # So that a bad size or name fails now.

    def draw(self, rng: np.random.Generator) -> Instance:
        if self._fixed:
            return self._fixed
        instance = self._generate(self.jobs, self.machines, int(rng.integers(2**62)))
        if instance.job_count > self.jobs:
            raise InputError(f"the generator made {instance.job_count} jobs, but jobs={self.jobs}")
        return instance
