"""Random job shops, in which every job visits every machine once.

All kinds draw from the generator in Taillard's "Benchmarks for basic scheduling problems" (1993).
It is plain arithmetic, so a seed gives the same instance under any version of NumPy.
"""

import re
from hashlib import blake2b
from numbers import Integral
from typing import NamedTuple

import numpy as np

from fabdispatch._util.jit import compiled, inlined
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.limits import check_size
from fabdispatch.errors import InputError, unknown

MODULUS = 2**31 - 1
MAX_SEED = 2**63


class Recipe(NamedTuple):
    """Durations run from 1 to `longest`. Two stages put half the machines before the others."""

    longest: int
    two_stages: bool = False


GENERATORS = {"taillard": Recipe(99), "uniform": Recipe(100), "dmu": Recipe(200, two_stages=True)}


@inlined
def _draw(state: int, choices: int) -> tuple[int, int]:
    """The next state, and a number from 0 to `choices` - 1."""
    state = state * 16807 % MODULUS
    return state, int(state / MODULUS * choices)


@compiled
def _operations(
    jobs: int, machines: int, longest: int, first_stage: int, time_seed: int, machine_seed: int
) -> tuple[np.ndarray, np.ndarray]:
    routes = np.empty(jobs * machines, np.int64)
    durations = np.empty(jobs * machines, np.int64)
    for start in range(0, jobs * machines, machines):
        for step in range(machines):
            time_seed, drawn = _draw(time_seed, longest)
            durations[start + step] = drawn + 1
            routes[start + step] = step
        for step in range(machines):
            stage_end = first_stage if step < first_stage else machines
            machine_seed, ahead = _draw(machine_seed, stage_end - step)
            here = start + step
            routes[here], routes[here + ahead] = routes[here + ahead], routes[here]
    return routes, durations


def _seed(name: str, value: int, low: int, high: int) -> int:
    if not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high:,}, got {value!r}")
    return int(value)


def _build(recipe: Recipe, jobs: int, machines: int, seeds: tuple[int, int], name: str) -> Instance:
    jobs, machines = check_size(jobs, machines, full=True)
    first_stage = machines // 2 if recipe.two_stages else 0
    routes, durations = _operations(jobs, machines, recipe.longest, first_stage, *seeds)
    return Instance(routes, durations, np.arange(0, len(routes) + 1, machines), machines, name)


def taillard(
    jobs: int, machines: int, time_seed: int, machine_seed: int, name: str = "taillard"
) -> Instance:
    """The instance that Taillard's generator makes from these two seeds."""
    seeds = (
        _seed("time_seed", time_seed, 1, MODULUS - 1),
        _seed("machine_seed", machine_seed, 1, MODULUS - 1),
    )
    return _build(GENERATORS["taillard"], jobs, machines, seeds, name)


def taillard_seeds(kind: str, seed: int) -> tuple[int, int]:
    """The time seed and the machine seed that `generate` hands to Taillard's generator."""
    if kind not in GENERATORS:
        raise InputError(unknown("generator", kind, GENERATORS))
    seed = _seed("seed", seed, 0, MAX_SEED)
    # The generator is linear: unhashed, seed 2 would draw exactly twice what seed 1 does.
    digest = blake2b(f"{kind} {seed}".encode(), digest_size=16).digest()
    rest, first = divmod(int.from_bytes(digest, "little"), MODULUS - 1)
    return first + 1, rest % (MODULUS - 1) + 1


def generate(kind: str, jobs: int, machines: int, seed: int) -> Instance:
    """Draw a random job shop, the same for the same arguments.

    Args:
        kind: The generator: "taillard", "uniform" or "dmu".
        jobs: The number of jobs.
        machines: The number of machines. Each job visits every one once.
        seed: Decides the routes and the durations.

    Returns:
        The instance, named after these arguments.
    """
    seeds = taillard_seeds(kind, seed)
    return _build(GENERATORS[kind], jobs, machines, seeds, f"{kind}-{jobs}x{machines}-{seed}")


def parse_size(text: str) -> tuple[int, int]:
    """The jobs and machines in a size such as "15x10"."""
    size = re.fullmatch(r"\s*(\d{1,18})\s*[xX*\u00d7]\s*(\d{1,18})\s*", str(text))
    if not size:
        raise InputError(f"expected a size as jobs x machines, such as 15x10, got {text!r:.60}")
    return check_size(int(size[1]), int(size[2]), full=True)
