"""The bounds of published instances, found by name or by content.

known.csv restates the bounds of ScheduleOpt/benchmarks (CC BY-SA 4.0) beside each fingerprint.
"""

import csv
from dataclasses import replace
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

from fabdispatch.datasets.jobshop.instance import Instance

_MOST_OPERATIONS = 2_000  # Of any published instance here.


class Known(NamedTuple):
    """A published instance."""

    name: str
    lower_bound: int
    best_known: int

    def given_to(self, instance: Instance) -> Instance:
        """The instance with these bounds."""
        return replace(instance, lower_bound=self.lower_bound, best_known=self.best_known)


def fingerprint(instance: Instance) -> str:
    """A hash of the routes that depends neither on the jobs' order nor on the machines' numbers."""
    numbers: dict[int, int] = {}
    jobs = sorted(instance.jobs, key=lambda job: [time for _, time in job])
    routes = [[(numbers.setdefault(m, len(numbers)), time) for m, time in job] for job in jobs]
    return blake2b(repr(routes).encode(), digest_size=8).hexdigest()


@cache
def published() -> dict[str, Known]:
    """Each published instance, by its fingerprint."""
    _, *rows = csv.reader(Path(__file__).with_name("known.csv").read_text("utf-8").splitlines())
    return {key: Known(name, int(lower), int(best)) for name, key, lower, best in rows}


def recognised(instance: Instance) -> Known | None:
    """The published instance with this content, if there is one."""
    if instance.ticks_per_unit != 1 or len(instance.durations) > _MOST_OPERATIONS:
        return None
    return published().get(fingerprint(instance))


def with_known_bounds(instance: Instance) -> Instance:
    """The instance with the published bounds of its content, unless it has a best known one."""
    if instance.best_known is None and (known := recognised(instance)):
        return known.given_to(instance)
    return instance
