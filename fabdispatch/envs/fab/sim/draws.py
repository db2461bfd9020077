"""Random numbers that belong to a lot's visit or a tool's calendar, never to the order of events.

So policies with one seed share their draws.
"""

import hashlib
import math
import struct

import numpy as np

from fabdispatch._util.hashing import mix, uniform
from fabdispatch._util.jit import compiled
from fabdispatch.datasets.fab.times import PARAMETERS, Distribution

KINDS = tuple(PARAMETERS)
CONSTANT, UNIFORM, EXPONENTIAL, TRIANGULAR = map(
    KINDS.index, ("constant", "uniform", "exponential", "triangular")
)
Law = tuple[float, float, float, float]  # A distribution's kind and three parameters.

ROUTE_STEP = np.dtype(
    [(name, "i8") for name in ("number", "location", "rework_to", "last")]
    + [(name, "f8") for name in ("sampling", "rework", "scale", "shift")]
    + [("time", "f8", 4)]
)
VISIT = struct.Struct("qdd")  # Stage, minutes of transport to it, minutes on the tool.
_VISIT = np.dtype([("stage", "i8"), ("move", "f8"), ("stay", "f8")])
FINISHED = -1


def law_of(distribution: Distribution) -> Law:
    a, b, c = (*distribution.values, 0.0, 0.0)[:3]
    return float(KINDS.index(distribution.kind)), a, b, c


def key_of(*parts: object) -> int:
    """A key made from names, so that adding a tool or a product leaves other draws alone."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=7).digest())


@compiled
def draw(law: Law, key: int, counter: int) -> float:
    """The `counter`-th time of stream `key`."""
    kind, a, b, c = law[0], law[1], law[2], law[3]
    if kind == CONSTANT:
        return a
    u = uniform(key, 2 * counter)
    if kind == UNIFORM:
        return a + (b - a) * u
    if kind == EXPONENTIAL:
        return -a * math.log(1 - u)
    if kind == TRIANGULAR:
        if u * (c - a) < b - a:
            return a + math.sqrt(u * (c - a) * (b - a))
        return c - math.sqrt((1 - u) * (c - a) * (c - b))
    variance = math.log(1 + (b / a) ** 2)  # Lognormal, by Box and Muller's method.
    angle = 2 * math.pi * uniform(key, 2 * counter + 1)
    normal = math.sqrt(-2 * math.log(1 - u)) * math.cos(angle)
    return a * math.exp(math.sqrt(variance) * normal - variance / 2)


@compiled
def itinerary(
    steps: np.ndarray, transport: np.ndarray, stream: int, serial: int, stage: int, queued: bool
) -> np.ndarray:
    """Every visit that a lot will make from `stage` on, with sampling and rework already drawn.

    Drawing them all at release keeps chance out of the event loop. Policies never see the
    result. A lot that is `queued` at its first stage is past that stage's sampling draw.
    """
    key = np.int64(mix(stream, serial) >> np.uint64(1))
    last = steps[stage].last
    passes = np.zeros(steps[last].number + 1, np.int64)
    visits = []
    location = -1
    while stage <= last:
        step = steps[stage]
        visit_key = np.int64(mix(key, step.number * 2**32 + passes[step.number]) >> np.uint64(1))
        passes[step.number] += 1
        if not queued and uniform(visit_key, 4) >= step.sampling:
            stage += 1
            continue
        queued = False
        move = 0.0
        if location >= 0:
            way = transport[location, step.location]
            move = draw((way[0], way[1], way[2], way[3]), visit_key, 0)
        law = (step.time[0], step.time[1], step.time[2], step.time[3])
        visits.append((stage, move, step.scale * draw(law, visit_key, 1) + step.shift))
        location = step.location
        stage = step.rework_to if uniform(visit_key, 5) < step.rework else stage + 1
    visits.append((FINISHED, 0.0, 0.0))
    table = np.empty(len(visits), _VISIT)
    for row, visit in enumerate(visits):
        table[row].stage, table[row].move, table[row].stay = visit
    return table
