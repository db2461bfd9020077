"""The `lookahead` columns: what the rest of the shop is about to do, and where it will be tight.

Two cheap projections feed them. Near: when each job's next few operations could start if no other
job were in the way. Far: all remaining work, with each job stretched evenly up to the bound.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from fabdispatch._util.jit import in_place, inlined
from fabdispatch.decision import Column, Schema
from fabdispatch.envs.jobshop.columns import SCHEMA, per_time_left, squash, write
from fabdispatch.envs.jobshop.engine import place_of

_AHEAD = "wait", "rivals", "spare"
_STATUS = "horizon", "congestion", "job_tightness", "machine_tightness"
_CANDIDATES = (
    *("job_spare", "machine_spare", "machine_outlook"),
    *("others_spare", "hold_up", "urgent_hold_up", "idle_after"),
    *("route_price", "near_price", "route_crowding"),
    *("critical_work", "critical_lead", "critical_tail"),
    *(f"next_{k}_{name}" for k in (1, 2, 3) for name in _AHEAD),
)
LOOKAHEAD = Schema(
    (*SCHEMA.status, *(Column(name, "squashed") for name in _STATUS)),
    (*SCHEMA.candidates, *(Column(name, "squashed") for name in _CANDIDATES)),
    kind="jobshop",
)
_FIRST_STATUS, _FIRST = len(SCHEMA.status), len(SCHEMA.candidates)

_PERIODS = 8  # That the time left is cut into.
_DEPTH = 4  # Operations of each job in the near projection.
_MAX_ARRIVALS = 16  # Arrivals kept for each machine: the earliest ones.
_REFRESHES = 1000  # The far projection reads every operation, so a large shop reuses it.
_ARRIVAL = np.dtype([(name, "i8") for name in ("head", "duration", "work", "job")])
# For each machine. `finish` is a bound on when its last job ends, and `outlook` an estimate.
OUTLOOK = np.dtype(
    [(name, "i8") for name in ("count", "head", "tail")]
    + [(name, "f8") for name in ("finish", "outlook", "critical")]
    + [("crowd", "f8", _PERIODS), ("price", "f8", _PERIODS)]
)
# For each shop: the far projection holds until so many operations are done.
PROJECTION = np.dtype(
    [("until", "i8")]
    + [(name, "f8") for name in ("origin", "per_period", "finish", "outlook", "jobs", "machines")]
)


class Lookahead(NamedTuple):
    """The projections' working arrays, in the order in which `write_lookahead` takes them."""

    outlooks: np.ndarray
    arrivals: np.ndarray
    projections: np.ndarray

    @classmethod
    def blank(cls, shops: int, machines: int) -> Self:
        arrivals = np.zeros((shops * machines, _MAX_ARRIVALS), _ARRIVAL)
        return cls(np.zeros(shops * machines, OUTLOOK), arrivals, np.zeros(shops, PROJECTION))


@inlined
def _nearness(gap: float) -> float:
    """1 at no gap, and fading with it."""
    return 1 / (1 + max(gap, 0.0)) ** 2


@inlined
def _period(projection: Any, time: float) -> Any:
    period = int((time - projection.origin) * projection.per_period)
    return np.uint64(min(max(period, 0), _PERIODS - 1))


@in_place
def _project_far(
    operations: Any, machines: Any, queue: Any, shop: Any, outlooks: Any, projection: Any
) -> None:
    own, scale = range(shop.first_machine, shop.first_machine + shop.machines), per_time_left(shop)
    projection.until = shop.done + 1 + shop.operations // _REFRESHES
    projection.origin, projection.per_period = shop.now, _PERIODS * scale
    for index in own:
        outlooks[index].head = outlooks[index].tail = shop.bound
        for period in range(_PERIODS):
            outlooks[index].crowd[period] = 0
    work = 0
    for owner in own:
        for place in range(machines[owner].first, machines[owner].first + machines[owner].count):
            at = queue[place].operation
            first = operations[at]
            head = begin = max(queue[place].ready, machines[first.machine].free)
            stretch = max((shop.bound - begin) / max(first.work, 1), 1.0)
            work += first.work
            for k in range(np.uint64(at), np.uint64(at + first.left)):
                operation = operations[k]
                outlook = outlooks[np.uint64(operation.machine)]
                period = _period(projection, begin + stretch * (head - begin))
                outlook.crowd[period] += operation.duration
                outlook.head = min(outlook.head, head)
                outlook.tail = min(outlook.tail, operation.work - operation.duration)
                head += operation.duration
    projection.jobs, projection.machines = work / shop.open_jobs, work / shop.machines
    projection.finish = projection.outlook = shop.now
    for index in own:
        machine, outlook, later = machines[index], outlooks[index], 0.0
        outlook.finish = outlook.outlook = shop.now
        if machine.load:
            outlook.finish = max(machine.free, outlook.head) + machine.load + outlook.tail
        for period in range(_PERIODS - 1, -1, -1):
            later += outlook.crowd[period]
            # Work can be pulled somewhat ahead of its period.
            begin = max(machine.free, shop.now + 0.8 * period / projection.per_period)
            outlook.price[period] = begin + later
            outlook.outlook = max(outlook.outlook, begin + later)
        projection.finish = max(projection.finish, outlook.finish)
        projection.outlook = max(projection.outlook, outlook.outlook)
    per_gap = 1 / (1.5 / shop.per_duration + 0.05 / scale)
    for index in own:
        outlook = outlooks[index]
        outlook.critical = _nearness((projection.finish - outlook.finish) * per_gap)
        for period in range(_PERIODS):
            gap = projection.outlook - outlook.price[period]
            outlook.price[period] = _nearness(gap * per_gap)


@in_place
def _project_near(
    operations: Any, machines: Any, queue: Any, shop: Any, outlooks: Any, arrivals: Any
) -> None:
    own = range(shop.first_machine, shop.first_machine + shop.machines)
    for machine in own:
        outlooks[machine].count = 0
    for owner in own:
        for place in range(machines[owner].first, machines[owner].first + machines[owner].count):
            at, head = queue[place].operation, queue[place].ready
            for k in range(np.uint64(at), np.uint64(at + min(operations[at].left, _DEPTH))):
                operation = operations[k]
                index: Any = np.uint64(operation.machine)
                head = max(head, machines[index].free)
                slot = outlooks[index].count
                if slot < _MAX_ARRIVALS or head < arrivals[index, _MAX_ARRIVALS - 1].head:
                    slot = min(slot, _MAX_ARRIVALS - 1)
                    outlooks[index].count = slot + 1
                    while slot and arrivals[index, np.uint64(slot - 1)].head > head:
                        arrivals[index, np.uint64(slot)] = arrivals[index, np.uint64(slot - 1)]
                        slot -= 1
                    arrival = arrivals[index, np.uint64(slot)]
                    arrival.head, arrival.duration = head, operation.duration
                    arrival.work, arrival.job = operation.work, operation.job
                head += operation.duration


@inlined
def _held_up(shop: Any, outlook: Any, arrivals: Any, operation: Any, end: int) -> Any:
    """What running `operation` until `end` does to the other jobs that need its machine."""
    latest, delay, urgent, soonest = shop.now, 0.0, 0.0, shop.bound
    for slot in range(np.uint64(outlook.count)):
        other = arrivals[np.uint64(operation.machine), slot]
        if other.job != operation.job:
            soonest = min(soonest, other.head)
            if other.head >= end:
                break
            urgency = min(other.work / max(shop.bound - other.head, 1), 1.0)
            latest = max(latest, end + other.work)
            delay += end - other.head
            urgent += (end - other.head) * urgency**3
    return shop.bound - latest, delay, urgent, soonest - end


@inlined
def _along_route(
    operations: Any, shop: Any, outlooks: Any, projection: Any, at: int, begin: int
) -> Any:
    """Sums over the job's later operations, weighted by how tight their machines are."""
    first = operations[at]
    stretch = max((shop.bound - begin) / max(first.work, 1), 1.0)
    price = near = crowding = critical = lead = tail = 0.0
    before, fade = first.duration, 1.0
    for k in range(np.uint64(at + 1), np.uint64(at + first.left)):
        operation = operations[k]
        outlook = outlooks[np.uint64(operation.machine)]
        period = _period(projection, begin + stretch * before)
        cost = operation.duration * outlook.price[period]
        price, near, fade = price + cost, near + fade * cost, 0.7 * fade
        crowding += (outlook.crowd[period] - operation.duration) * projection.per_period
        weight = operation.duration * outlook.critical**2
        critical, lead = critical + weight, lead + weight * before
        tail += outlook.critical**2 * (operation.work - operation.duration)
        before += operation.duration
    lead = lead / critical if critical else first.work
    return price, near, crowding / shop.per_duration / 4, critical, lead / 2, tail / 4


@inlined
def _on_arrival(
    machine: Any, outlook: Any, arrivals: Any, ahead: Any, arrival: int, per_duration: float
) -> tuple[int, float]:
    """When the machine would be free for this job, and the work with a claim to go before it."""
    free, rivals = machine.free, 0.0
    for slot in range(np.uint64(outlook.count)):
        other = arrivals[np.uint64(ahead.machine), slot]
        if other.head >= arrival + ahead.duration:
            break
        if other.job != ahead.job:
            if other.head <= arrival:
                free = max(free, other.head) + other.duration
            claim = 0.5 + 0.5 * squash(4 * (other.work - ahead.work) * per_duration)
            rivals += claim * max(min(other.head + other.duration - arrival, other.duration), 0)
    return free, rivals


@in_place
def write_lookahead(
    operations: Any,
    machines: Any,
    queue: Any,
    shop: Any,
    outlooks: Any,
    arrivals: Any,
    projection: Any,
    status: Any,
    table: Any,
    at: int,
) -> None:
    """As `columns.write`, for all the columns of `LOOKAHEAD`."""
    write(operations, machines, queue, shop, status, table, at)
    if shop.done >= projection.until:
        _project_far(operations, machines, queue, shop, outlooks, projection)
    _project_near(operations, machines, queue, shop, outlooks, arrivals)
    unit, scale = shop.per_duration, per_time_left(shop)
    whole = (
        unit / scale / 4,
        (projection.outlook - shop.bound) * unit,
        4 * projection.jobs * scale,
        4 * projection.machines * scale,
    )
    for column in range(len(whole)):
        status[_FIRST_STATUS + column] = squash(whole[column])
    for row in range(shop.size):
        entry, out = queue[place_of(machines, shop, row)], np.uint64(at + row)
        operation = operations[entry.operation]
        machine, outlook = machines[operation.machine], outlooks[operation.machine]
        begin = max(machine.free, entry.ready)
        arrival = begin + entry.duration
        spare, delay, urgent, idle = _held_up(shop, outlook, arrivals, operation, arrival)
        values = (
            float(shop.bound - begin - operation.work),
            projection.finish - begin - machine.load - outlook.tail,
            projection.outlook - outlook.outlook,
            float(spare),
            delay,
            urgent,
            2.0 * idle,
            *_along_route(operations, shop, outlooks, projection, entry.operation, begin),
        )
        for column in range(len(values)):
            table[out, _FIRST + column] = squash(values[column] * unit)
        for k in range(min(operation.left - 1, 3)):
            ahead, column = operations[entry.operation + k + 1], _FIRST + len(values) + 3 * k
            outlook = outlooks[ahead.machine]
            free, rivals = _on_arrival(
                machines[ahead.machine], outlook, arrivals, ahead, arrival, unit
            )
            table[out, column] = squash(2 * (free - arrival) * unit)
            table[out, column + 1] = squash(2 * rivals * unit)
            table[out, column + 2] = squash((projection.outlook - outlook.outlook) * unit)
            arrival = max(arrival, (arrival + free) // 2, machines[ahead.machine].free)
            arrival += ahead.duration
