"""The compiled loop: make the best move that is not tabu, and go back to the best when stuck."""

import numpy as np

from fabdispatch._util.hashing import uniform
from fabdispatch._util.jit import compiled, inlined
from fabdispatch.agents.tabu.graph import load, put_behind
from fabdispatch.agents.tabu.moves import critical_start, list_moves

# All that the loop carries from one call to the next, so that slicing a run does not change it.
STATE = np.dtype([(name, "i8") for name in ("key", "bound", "best", "move", "improved")])

# Chosen on generated shops, where the result hardly depends on them. Only a tenure of under five
# moves, or a patience of a few thousand, was clearly worse.
TENURE, SPREAD = 4, 8  # A reversed pair stays so for 4 to 11 moves.
PATIENCE = 100_000  # Moves without a record before the search returns to its best.
_DRAWS = 2**24  # Counters set aside for each move: a quarter for each use.


@inlined
def _arc(memory: np.ndarray, op: int, other: int, step: int) -> np.uint64:
    """Where the memory keeps "`op` runs before `other`".

    A table of all pairs would not fit a large shop. A collision only makes a move tabu in error.
    """
    tail, head = (op, other) if step > 0 else (other, op)
    mixed = (np.uint64(tail) << np.uint64(32) | np.uint64(head)) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed >> np.uint64(40)) & np.uint64(len(memory) - 1)


@inlined
def _is_tabu(
    late: np.ndarray, memory: np.ndarray, op: int, target: int, step: int, now: int
) -> bool:
    """Whether the move would bring back the order of any pair that was lately reversed."""
    other = op
    while other != target:
        other = late[other].machine
        if memory[_arc(memory, other, op, step)] > now:
            return True
    return False


@inlined
def _forbid_return(
    late: np.ndarray, memory: np.ndarray, op: int, target: int, step: int, until: int
) -> None:
    other = op
    while other != target:
        other = late[other].machine
        memory[_arc(memory, op, other, step)] = until


@inlined
def _choose(
    early: np.ndarray,
    late: np.ndarray,
    memory: np.ndarray,
    moves: np.ndarray,
    count: int,
    state: np.record,
    counter: int,
) -> int:
    """The best move that is not tabu or promises a record; failing that, any."""
    chosen, lowest = int(uniform(state.key, counter) * count), np.inf
    for index in range(count):
        move = moves[index]
        if move.estimate >= lowest:
            continue
        value = move.estimate + uniform(state.key, counter + 1 + index)  # Breaks ties.
        if value >= lowest:
            continue
        if move.step > 0:
            barred = _is_tabu(late, memory, move.op, move.target, 1, state.move)
        else:
            barred = _is_tabu(early, memory, move.op, move.target, -1, state.move)
        if not barred or move.estimate < state.best:
            chosen, lowest = index, value
    return chosen


@compiled
def search(
    early: np.ndarray,
    late: np.ndarray,
    order: np.ndarray,
    best_order: np.ndarray,
    memory: np.ndarray,
    moves: np.ndarray,
    machines: np.ndarray,
    offsets: np.ndarray,
    states: np.ndarray,
    stop: int,
) -> None:
    """Go on until move number `stop` or the lower bound, keeping the best in `best_order`."""
    state = states[0]
    spare = np.empty_like(order)
    while True:
        counter = state.move * _DRAWS
        start = critical_start(late, offsets, state.key, counter + 1)
        if late[start].reach < state.best:
            state.best, state.improved = late[start].reach, state.move
            for at in range(len(order)):
                best_order[at] = order[at]
        if state.move >= stop or state.best <= state.bound:
            return
        if state.move - state.improved >= PATIENCE:
            for at in range(len(order)):
                order[at] = best_order[at]
            load(early, late, order, machines)
            state.improved = state.move
            continue
        count = list_moves(early, late, moves, start, state.key, counter + _DRAWS // 4)
        if count > 0:  # Otherwise the next turn may draw another path.
            move = moves[_choose(early, late, memory, moves, count, state, counter + _DRAWS // 2)]
            until = state.move + 1 + TENURE + int(uniform(state.key, counter) * SPREAD)
            if move.step > 0:
                _forbid_return(late, memory, move.op, move.target, 1, until)
                put_behind(early, late, order, spare, move.op, move.target, 1)
            else:
                _forbid_return(early, memory, move.op, move.target, -1, until)
                put_behind(late, early, order, spare, move.op, move.target, -1)
        state.move += 1
