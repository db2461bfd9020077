"""Random numbers as a hash (SplitMix64's) of a key and a counter.

They need no state, and a seed means the same under every version of NumPy.
"""

import numpy as np

from fabdispatch._util.jit import compiled, inlined


@inlined
def mix(key: int, counter: int) -> np.uint64:
    z = np.uint64(key) + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inlined
def uniform(key: int, counter: int) -> float:
    return float(mix(key, counter) >> np.uint64(11)) / 2.0**53


@compiled
def lottery(key: int, counter: int) -> float:
    """`uniform`, for calls from Python."""
    return uniform(key, counter)
