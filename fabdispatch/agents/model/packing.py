"""All that compiled code reads of a network, as named parts of one float32 array."""

from collections.abc import Mapping
from enum import IntEnum, auto
from typing import Any

import numba
import numpy as np
from numpy.typing import ArrayLike

from fabdispatch._util.jit import inlined
from fabdispatch.agents.model.lanes import LANES

# For helpers that return a view: in code that counts no references, a function cannot.
pasted: Any = numba.njit(inline="always")


class Part(IntEnum):
    # Whole numbers. First the binding, then the plan's indices and sizes, then the network's.
    PLACES = 0
    GAPPY = auto()
    SLOTS = auto()
    DISTANCES = auto()
    SHARES = auto()
    MATCHES = auto()
    CATEGORIES = auto()
    STATUS = auto()
    RELATIVE = auto()
    WIDTH = auto()
    LAYERS = auto()
    WORKSPACE = auto()
    ADJUSTED_COLUMNS = auto()
    # Real numbers, in the same order.
    CODES = auto()
    FILL = auto()
    CENTRE = auto()
    SCALE = auto()
    KNEE = auto()
    LOG_CENTRE = auto()
    LOG_SCALE = auto()
    GAP_SCALE = auto()
    KERNEL = auto()
    ONE_HOT = auto()
    OWN = auto()
    QUEUE = auto()
    HIDDEN = auto()
    SCORE = auto()
    SKIP = auto()
    ADJUSTMENTS = auto()


def pack(parts: Mapping[Part, ArrayLike]) -> np.ndarray:
    """Where each part starts, the flattened parts, and zeros for lanes that run past the last."""
    flat = [
        np.asarray(parts.get(part, ()), np.int32 if part < Part.CODES else np.float32).ravel()
        for part in Part
    ]
    starts = np.cumsum([len(Part) + 1, *map(len, flat)], dtype=np.int32)
    zeros = np.zeros(LANES + starts[-1] % 2, np.float32)  # An even length is whole float64s.
    return np.concatenate([array.view(np.float32) for array in (starts, *flat, zeros)])


@pasted
def reals(packed: np.ndarray, part: Part) -> np.ndarray:
    return packed[_whole(packed, part.value) : _whole(packed, part.value + 1)]


@pasted
def integers(packed: np.ndarray, part: Part) -> np.ndarray:
    return reals(packed, part).view(np.int32)


@inlined
def integer(packed: np.ndarray, part: Part) -> int:
    """The value of a part that has just one."""
    return _whole(packed, _whole(packed, part.value))


@inlined
def _whole(packed: np.ndarray, index: int) -> Any:
    return np.int64(np.float32(packed[index]).view(np.uint32))
