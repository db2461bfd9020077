"""Dispatching rules. The highest score wins, and ties go to the lot that arrived first.

Each is one expression that holds for a whole table and for a single row, because the
engines compile these same functions and call them row by row.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fabdispatch.decision import Decision, Policy, made_for, scores_of

NEVER = 1e9  # Puts lots without a due date behind all that have one.
INSTANT = 1e-6  # Hours; keeps ratios finite where a step takes no time.


def fifo(d: Decision) -> Any:
    """First in, first out: the longest wait in this queue."""
    return d.waiting_time


def spt(d: Decision) -> Any:
    """Shortest process time at this step."""
    return -d.process_time


def srpt(d: Decision) -> Any:
    """Shortest remaining process time over the whole route."""
    return -d.remaining_work


def edd(d: Decision) -> Any:
    """Earliest due date."""
    return -d.time_to_due - NEVER * (1 - d.has_due)


def cr(d: Decision) -> Any:
    """Smallest critical ratio: time to the due date over work left."""
    return -d.time_to_due / np.maximum(d.remaining_work, INSTANT) - NEVER**2 * (1 - d.has_due)


def slack(d: Decision) -> Any:
    """Least slack: time to the due date less work left."""
    return -d.slack - NEVER * (1 - d.has_due)


def setup(d: Decision) -> Any:
    """Shortest setup."""
    return -d.setup_time


def priority(d: Decision) -> Any:
    """Hot lots first."""
    return d.priority


def atcs(d: Decision, k1: float = 120.0, k2: float = 1.0) -> Any:
    """Apparent tardiness cost with setups (Lee, Bhaskaran and Pinedo, 1997), as a logarithm.

    `k1` scales slack and `k2` setup time. The defaults are tuned on the default fab.
    """
    return (
        np.log(d.weight / np.maximum(d.process_time, INSTANT))
        - np.maximum(d.slack, 0.0) / (k1 * np.maximum(d.mean_process_time, INSTANT))
        - d.setup_time / (k2 * np.maximum(d.mean_setup_time, INSTANT))
        - NEVER * (1 - d.has_due)
    )


def random(d: Decision) -> Any:
    """Any row, with equal chances."""
    return -np.abs(d.position + 0.5 - d.draw * d.size)


@made_for(features="lookahead")
def odd(d: Decision) -> Any:
    """Earliest operation due date: the lot's lead time, shared among its steps by their work."""
    return -d.operation_slack - NEVER * (1 - d.has_due)


@made_for(features="lookahead")
def mod(d: Decision) -> Any:
    """Modified operation due date: `odd`, but the shortest first among lots that will miss it."""
    return -np.maximum(d.operation_slack, d.process_time) - NEVER * (1 - d.has_due)


def winq(d: Decision) -> Any:
    """Least work in the next queue."""
    return -d.next_load


@made_for(features="lookahead")
def fsmct(d: Decision, k: float = 1.0) -> Any:
    """Fluctuation smoothing for the mean of cycle time (Lu, Ramaswamy and Kumar, 1994).

    The least slack against even releases. `k` scales the estimate of the cycle time that is left.
    """
    return d.even_age + k * d.remaining_cycle_time


@made_for(features="lookahead")
def fsvct(d: Decision, k: float = 1.0) -> Any:
    """Fluctuation smoothing for the variance of cycle time: the longest expected cycle time."""
    return d.total_process_time + k * d.remaining_cycle_time


@made_for(features="lookahead")
def mivs(d: Decision) -> Any:
    """Minimum inventory variability (Li, Tang and Collins, 1996).

    First, steps that hold more lots than usual; then, those whose next step holds fewer.
    """
    return 2.0 * (d.step_excess > 0) + 1.0 * (d.next_step_excess < 0)


@made_for(features="lookahead")
def balance(d: Decision) -> Any:
    """Move lots from crowds into gaps and toward idle bottlenecks, and spare setups.

    The weights are set by hand, on the default fab.
    """
    flow = 4 * d.balance * (1 - d.hot) - 2 * d.next_step_crowd
    queues = 15 * d.starvation - 8 * d.congestion - 2 * d.congestion_near
    lot = d.waited + d.delay - 3 * d.tool_time + 60 * d.hot + 3 * d.batch_size
    limits = 4 * d.queue_time_urgency - 2 * d.opening_risk
    dedication = 3 * d.dedicated - 2 * d.binding_excess
    setups = 3 * d.setup_lots - 3 * d.setup_tools - 10 * (d.changes_setup + d.setup_length)
    return flow + queues + lot + limits + dedication + setups


def lpt(d: Decision) -> Any:
    """Longest process time."""
    return d.process_time


def mwr(d: Decision) -> Any:
    """Most work remaining, this operation included."""
    return d.remaining_work


def mor(d: Decision) -> Any:
    """Most operations remaining."""
    return d.remaining_operations


def fifo_mwr(d: Decision) -> Any:
    """The job that has been ready longest, then most work remaining, which is at most 1."""
    return 2 * d.first_come + d.remaining_work


lwr = srpt  # Least work remaining, as job shops call it.

JOBSHOP_RULES: dict[str, Policy] = {
    "spt": spt,
    "lpt": lpt,
    "lwr": lwr,
    "mwr": mwr,
    "mor": mor,
    "fifo-mwr": fifo_mwr,
    "random": random,
}
FAB_RULES: dict[str, Policy] = {
    rule.__name__.replace("_", "-"): rule
    for rule in (
        *(fifo, spt, srpt, edd, cr, slack, setup, priority, atcs, random),
        *(odd, mod, winq, fsmct, fsvct, mivs, balance),
    )
}


@dataclass(frozen=True)
class Ranking:
    """Rules in turn: each breaks the ties that those before it leave."""

    rules: Sequence[Policy]

    @property
    def components(self) -> list[Policy]:
        return list(self.rules)

    def __call__(self, decision: Decision) -> np.ndarray:
        order = np.lexsort([-scores_of(rule, decision) for rule in reversed(self.rules)])
        return -np.argsort(order)


@dataclass(frozen=True)
class ByGroup:
    """A policy for each of some tool groups, and `default` for the rest."""

    policies: Mapping[str, Policy]
    default: Policy

    @property
    def components(self) -> list[Policy]:
        return [*self.policies.values(), self.default]

    def __call__(self, decision: Decision) -> np.ndarray:
        names = decision.schema["tool_group"].categories or ()
        return scores_of(self.policies.get(names[int(decision.tool_group)], self.default), decision)
