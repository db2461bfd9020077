"""Schedule an instance by a policy, greedily or with noise."""

import math
from collections.abc import Callable, Iterator
from typing import Any, Protocol, runtime_checkable

import numpy as np

from fabdispatch import rules
from fabdispatch._util.hashing import mix, uniform
from fabdispatch._util.jit import compiled, in_place, inlined
from fabdispatch._util.ragged import gumbel_row
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.schedule import Schedule
from fabdispatch.decision import Policy, Schema, candidate_set_of, scores_of
from fabdispatch.envs.jobshop import engine
from fabdispatch.envs.jobshop.columns import describe
from fabdispatch.envs.jobshop.guide import follow, kept_operations
from fabdispatch.envs.jobshop.shops import Shop, Shops, features_for


@runtime_checkable
class Network(Protocol):
    """A policy that scores many decisions at once, and whose samples follow its probabilities."""

    def logits(
        self, schema: Schema, status: np.ndarray, rows: np.ndarray, offsets: np.ndarray
    ) -> np.ndarray:
        """The log-probabilities of the rows of many decisions, up to a constant for each."""


Guide = np.ndarray | None  # Start times, whose beginning a sample keeps.
Sampler = Callable[[Instance, range, Guide], Iterator[Schedule]]  # Sample 0 is greedy.
_MAX_AT_ONCE = 256_000  # Operations in memory at once.
# A rule's scores have no scale, so a sample's noise is this share of their range in the choice.
_NOISE = 0.2
_RULES = list(rules.JOBSHOP_RULES.values())
_MAX_ROWS = 2**20  # Random draws set aside for each choice.


def _compile_rules(first: int) -> Any:
    """A compiled function that scores a row by any of the rules from number `first` on."""
    rule = inlined(_RULES[first])
    if first == len(_RULES) - 1:
        return inlined(lambda number, row: rule(row))
    later = _compile_rules(first + 1)
    return inlined(lambda number, row: rule(row) if number == first else later(number, row))


_score = _compile_rules(0)


@in_place
def _pick(scores: np.ndarray, size: int, noise: float, key: int, done: int) -> int:
    """The best row, or one drawn at a temperature that is `noise` times the scores' range."""
    if noise:
        high, low = -math.inf, math.inf
        for row in range(size):
            if math.isfinite(scores[row]):
                high, low = max(high, scores[row]), min(low, scores[row])
        noise *= high - low if high > low else 1.0
    return gumbel_row(scores, size, noise, key + 1, done * _MAX_ROWS)


@in_place
def _follow_rule(
    operations: Any,
    machines: Any,
    queue: Any,
    shops: Any,
    scores: Any,
    rule: int,
    noise: float,
    key: int,
) -> None:
    shop = shops[0]
    while shop.size:
        draw = uniform(key, shop.done)
        for row in range(shop.size):
            scores[row] = _score(rule, describe(operations, machines, queue, shop, row, draw))
        engine.start(
            operations, machines, queue, shop, _pick(scores, shop.size, noise, key, shop.done)
        )


@compiled
def _pick_each(scores: Any, shops: Any, seed: int, first: int) -> np.ndarray:
    rows, at = np.empty(len(shops), np.int64), 0
    for k in range(len(shops)):
        shop, sample = shops[k], first + k
        temperature, key = 1.0 if sample else 0.0, sample_key(seed, sample)
        rows[k] = gumbel_row(scores[at:], shop.size, temperature, key + 1, shop.done * _MAX_ROWS)
        at += shop.size
    return rows


@in_place
def sample_key(seed: int, sample: int) -> Any:
    return np.int64(mix(seed, sample) >> np.uint64(2)) if sample else seed


def usual_candidates(policy: Policy) -> str:
    """The set that a policy was made for, or else the literature's for rules: non-delay."""
    return candidate_set_of(policy) or "non-delay"


def dispatch(instance: Instance, policy: Policy) -> Schedule:
    """The policy's greedy schedule."""
    return next(one_by_one(policy, usual_candidates(policy), 0, instance, range(1), None))


def one_by_one(
    policy: Policy, candidates: str, seed: int, instance: Instance, numbers: range, guide: Guide
) -> Iterator[Schedule]:
    """With the first three arguments given, a `Sampler`. A score is disturbed by its range."""
    rule = next((number for number, rule in enumerate(_RULES) if rule is policy), None)
    scores, features = np.empty(instance.job_count), features_for(policy)
    for number in numbers:
        noise, key = (_NOISE, sample_key(seed, number)) if number else (0.0, seed)
        shop = Shop(instance, candidates, key, features)
        if guide is not None:
            follow(*shop.arrays, 0, guide, kept_operations(key, len(guide)))
            shop.refresh()
        if rule is not None:
            _follow_rule(*shop.arrays, scores, rule, noise, key)
        else:
            while shop.size:
                scores[: shop.size] = scores_of(policy, shop.decision())
                shop.start(_pick(scores, shop.size, noise, key, shop.done))
        yield shop.schedule()


def in_lockstep(
    network: Network, candidates: str, seed: int, instance: Instance, numbers: range, guide: Guide
) -> Iterator[Schedule]:
    """As `one_by_one`, for a network: samples go through it together, by its own probabilities."""
    operations = len(instance.machines)
    at_once, features = max(_MAX_AT_ONCE // operations, 1), features_for(network)
    for first in numbers[::at_once]:
        count = min(at_once, numbers.stop - first)
        shops = Shops(count, operations, instance.machine_count, candidates, features)
        for k in range(count):
            shops.load(k, instance)
            if guide is not None:
                kept = kept_operations(sample_key(seed, first + k), operations)
                follow(*shops.arrays, k, guide, kept)
        while (batch := shops.decisions()) is not None:
            logits = network.logits(shops.schema, batch.status, batch.rows, batch.offsets)
            shops.start_all(_pick_each(logits.astype(float), shops.state, seed, first))
        yield from map(shops.schedule, range(count))
