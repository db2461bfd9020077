"""Job shops being scheduled, one or many in lockstep. They can be copied and pickled."""

from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fabdispatch._util.hashing import lottery
from fabdispatch._util.jit import compiled, direct, in_place
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.schedule import Schedule
from fabdispatch.decision import Decision, Decisions, Schema, feature_set_of
from fabdispatch.envs.jobshop import engine
from fabdispatch.envs.jobshop.columns import SCHEMA, write
from fabdispatch.envs.jobshop.lookahead import LOOKAHEAD, Lookahead, write_lookahead
from fabdispatch.errors import InputError, unknown

MAX_HELD = 20_000_000  # Operations, over all shops in lockstep: about 2 GB.
SCHEMAS = {"basic": SCHEMA, "lookahead": LOOKAHEAD}
_FIRST_ROW = np.zeros(1, np.int64)


def check_candidates(name: str) -> str:
    if name not in engine.CANDIDATE_SETS:
        raise InputError(unknown("candidate set", name, engine.CANDIDATE_SETS))
    return name


def check_features(name: str) -> str:
    if name not in tuple(SCHEMAS):
        raise InputError(unknown("job-shop feature set", name, SCHEMAS))
    return name


def features_for(policy: Any) -> str:
    """The smaller set of columns, unless the policy's `schema` or `features` asks for more."""
    return feature_set_of(policy, SCHEMAS, "basic")


@cache
def _schema_of(features: str, candidates: str) -> Schema:
    return replace(SCHEMAS[check_features(features)], candidate_set=check_candidates(candidates))


class Arrays(NamedTuple):
    """The engine's state, in the order in which its compiled functions take it."""

    operations: np.ndarray
    machines: np.ndarray
    queue: np.ndarray
    shops: np.ndarray


@in_place
def _load(
    operations: Any, machines: Any, queue: Any, shops: Any, k: int, first: int, *instance: Any
) -> None:
    engine.load(operations, machines, queue, shops[k], first, *instance)


@in_place
def _start(
    operations: Any, machines: Any, queue: Any, shops: Any, row: int
) -> tuple[int, int, int]:
    shop = shops[0]
    engine.start(operations, machines, queue, shop, row)
    return shop.size, shop.bound, shop.done


@in_place
def _fill(operations: Any, machines: Any, queue: Any, shops: Any, status: Any, table: Any) -> None:
    write(operations, machines, queue, shops[0], status, table, 0)


@in_place
def _start_all(operations: Any, machines: Any, queue: Any, shops: Any, rows: Any) -> None:
    for k in range(len(shops)):
        if 0 <= rows[k] < shops[k].size:
            engine.start(operations, machines, queue, shops[k], rows[k])


@in_place
def _fill_all(
    operations: Any, machines: Any, queue: Any, shops: Any, status: Any, table: Any, at: Any
) -> None:
    for k in range(len(shops)):
        if shops[k].size:
            write(operations, machines, queue, shops[k], status[k], table, at[k])


@in_place
def _fill_all_lookahead(
    operations: Any,
    machines: Any,
    queue: Any,
    shops: Any,
    outlooks: Any,
    arrivals: Any,
    projections: Any,
    status: Any,
    table: Any,
    at: Any,
) -> None:
    for k in range(len(shops)):
        if shops[k].size:
            state = operations, machines, queue, shops[k], outlooks, arrivals, projections[k]
            write_lookahead(*state, status[k], table, at[k])


@compiled
def _lay_out(shops: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The unfinished shops, every shop's first row, and the offsets of the unfinished."""
    running, first_rows = np.empty((2, len(shops)), np.int64)
    offsets, count = np.zeros(len(shops) + 1, np.int64), 0
    for k in range(len(shops)):
        first_rows[k] = offsets[count]
        if shops[k].size:
            running[count], offsets[count + 1] = k, offsets[count] + shops[k].size
            count += 1
    return running[:count], first_rows, offsets[: count + 1]


class Shops:
    """Room for `count` shops, each of up to so many operations and machines."""

    def __init__(
        self, count: int, operations: int, machines: int, candidates: str, features: str = "basic"
    ) -> None:
        if count * max(operations, machines) > MAX_HELD:
            raise InputError(f"{count:,} shops of this size exceed {MAX_HELD:,} operations in all")
        self.candidates, self.schema = candidates, _schema_of(features, candidates)
        self._lookahead = Lookahead.blank(count, machines) if features == "lookahead" else None
        self.instances: list[Any] = [None] * count
        self._max_operations, self._max_machines = operations, machines
        self.arrays = Arrays(
            np.zeros(count * operations, engine.OPERATION),
            np.zeros(count * machines, engine.MACHINE),
            np.zeros(count * operations, engine.WAITING),
            np.zeros(count, engine.SHOP),
        )
        self.state["mode"] = engine.CANDIDATE_SETS.index(candidates)
        self.state["first_machine"] = np.arange(count) * machines

    @property
    def state(self) -> np.ndarray:
        """A record of `engine.SHOP` for each shop."""
        return self.arrays.shops

    def has_room_for(self, instance: Instance) -> bool:
        operations, machines = len(instance.machines), instance.machine_count
        return operations <= self._max_operations and machines <= self._max_machines

    def load(self, k: int, instance: Instance) -> None:
        """Begin shop `k` anew, and run it to its first real choice."""
        if not self.has_room_for(instance):
            raise InputError(
                f"{instance.name} has more operations or machines than there is room for"
            )
        self.instances[k] = instance
        if self._lookahead:
            self._lookahead.projections["until"][k] = 0
        self.state["machines"][k] = instance.machine_count
        _load(
            *self.arrays,
            k,
            k * self._max_operations,
            instance.machines,
            instance.durations,
            instance.offsets,
        )

    def start_all(self, rows: np.ndarray) -> None:
        """Schedule a row in each shop. One that is not among its candidates leaves a shop alone."""
        _start_all(*self.arrays, rows)

    def write(self, status: np.ndarray, table: np.ndarray, first_rows: np.ndarray) -> None:
        """Into zeroed arrays: each shop's status, and its candidates from its first row on."""
        if self._lookahead:
            _fill_all_lookahead(*self.arrays, *self._lookahead, status, table, first_rows)
        else:
            _fill_all(*self.arrays, status, table, first_rows)

    def decisions(self) -> Decisions | None:
        """The choices in hand, unless every shop is finished."""
        running, first_rows, offsets = _lay_out(self.state)
        if not len(running):
            return None
        status = np.zeros((len(first_rows), len(self.schema.status)), np.float32)
        table = np.zeros((offsets[-1], len(self.schema.candidates)), np.float32)
        self.write(status, table, first_rows)
        return Decisions(running, status[running], table, offsets)

    def decision_of(self, k: int, seed: int) -> Decision:
        """The choice in hand in shop `k`, which must have one. `seed` gives its `draw`."""
        state = self.state[k : k + 1]
        status = np.zeros((1, len(self.schema.status)), np.float32)
        table = np.zeros((state["size"][0], len(self.schema.candidates)), np.float32)
        arrays = self.arrays._replace(shops=state)
        if ahead := self._lookahead:
            ahead = ahead._replace(projections=ahead.projections[k : k + 1])
            _fill_all_lookahead(*arrays, *ahead, status, table, _FIRST_ROW)
        else:
            _fill_all(*arrays, status, table, _FIRST_ROW)
        return Decision(self.schema, status[0], table, lottery(seed, int(state["done"][0])))

    def schedule(self, k: int = 0) -> Schedule:
        """What shop `k` has scheduled so far. An operation still to come starts at -1."""
        instance, first = self.instances[k], k * self._max_operations
        times = self.arrays.operations["start"][first : first + len(instance.machines)].copy()
        return Schedule(instance, times, self.candidates)


class Shop(Shops):
    """One job shop. While `size` is above zero, look at `decision` and `start` a row.

    Args:
        instance: What to schedule.
        candidates: The candidate set: "active", "non-delay" or "all".
        seed: Seed of the decisions' `draw`.
        features: The decisions' columns: "basic" or "lookahead".
    """

    def __init__(
        self, instance: Instance, candidates: str = "active", seed: int = 0, features: str = "basic"
    ) -> None:
        super().__init__(1, len(instance.machines), instance.machine_count, candidates, features)
        self.seed = seed
        self.load(0, instance)
        self.refresh()

    def refresh(self) -> None:
        """Catch up with what compiled code has done to the arrays."""
        state = self.state[0]
        self.size, self.bound, self.done = (
            int(state["size"]),
            int(state["bound"]),
            int(state["done"]),
        )

    def start(self, row: int) -> None:
        """Schedule the candidate in this row, and go on to the next real choice."""
        if not 0 <= row < self.size:
            raise IndexError(f"row {row} is not one of the {self.size} candidates")
        row = int(row)  # The first call fixes the type for all later ones.
        start = _ENTRIES.get(_start) or _direct(_start, *self.arrays, row)
        self.size, self.bound, self.done = start(*self.arrays, row)

    def fill(self, status: np.ndarray, table: np.ndarray) -> None:
        """Write the choice in hand into zeroed float32 arrays, of at least `size` rows."""
        if self._lookahead:
            self.write(status[None], table, _FIRST_ROW)
        else:
            fill = _ENTRIES.get(_fill) or _direct(_fill, *self.arrays, status, table)
            fill(*self.arrays, status, table)

    def decision(self) -> Decision:
        """The choice in hand."""
        if not self.size:
            raise RuntimeError("the schedule is finished")
        schema = self.schema
        status = np.zeros(len(schema.status), np.float32)
        table = np.zeros((self.size, len(schema.candidates)), np.float32)
        self.fill(status, table)
        return Decision(schema, status, table, lottery(self.seed, self.done))

    @property
    def jobs(self) -> np.ndarray:
        """The job of each candidate."""
        state = self.state[0]
        places = self.arrays.machines["first"][state["asking"]] + np.arange(self.size)
        places[-1:] = state["last"]
        return self.arrays.queue["job"][places]


_ENTRIES: dict[Any, Any] = {}


def _direct(function: Any, *arguments: Any) -> Any:
    """Looked up at first use, so that solving by a rule loads no code that it does not run."""
    return _ENTRIES.setdefault(function, direct(function, *arguments))
