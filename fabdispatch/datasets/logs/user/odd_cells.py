"""Status columns in which a few cells disagree with the rest of their decision."""

import numpy as np

from fabdispatch.datasets.logs.user.queues import Queues
from fabdispatch.datasets.tables.table import Table

FEW = 0.02  # The share of decisions that may disagree in a column taken for status.
TOLERATED = 0.1  # The same once it is status: another file or sample must not fall just over.
_LISTED = 8


def nearly_constant(values: np.ndarray, queues: Queues, share: float) -> bool:
    """Whether all but this share of the decisions agree, on values that change between them."""
    varies, several = queues.varies(values), queues.count(~np.isnan(values)) > 1
    if not varies.any():
        return True
    # A rare flag is constant in nearly all decisions too, but then always at the same value.
    moves = unusual(queues.low(values)[several & ~varies]) >= varies.sum() / (5 * share)
    return bool(moves and varies.sum() <= max(1, share * several.sum()))


def unusual(values: np.ndarray) -> int:
    """How many values are not the commonest one."""
    return int(len(values) - np.unique(values, return_counts=True)[1].max(initial=0))


def settle(values: np.ndarray, queues: Queues, is_time: bool) -> np.ndarray:
    """Each decision's value: that of most of its filled cells, whatever their order.

    A majority has two rows or more, so it is never the chosen row's word alone. Without one the
    value is missing, or for a time the earliest, which cannot have been written afterwards.
    """
    settled, varies = queues.low(values), queues.varies(values)
    if varies.any():
        cells, sizes = values[queues.each(varies)], queues.sizes[varies]
        first, owner = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)
        filled = np.add.reduceat(~np.isnan(cells), first, dtype=np.int64)
        middle = cells[np.lexsort((cells, owner))][first + filled // 2]  # A majority covers it.
        votes = np.add.reduceat(cells == middle[owner], first, dtype=np.int64)
        otherwise = settled[varies] if is_time else np.nan
        settled[varies] = np.where(2 * votes > filled, middle, otherwise)
    return settled


def odd_rows(values: np.ndarray, settled: np.ndarray, queues: Queues) -> np.ndarray:
    """The table's rows whose cells were not followed."""
    return np.sort(queues.rows[~np.isnan(values) & (values != queues.each(settled))])


def note(table: Table, name: str, rows: np.ndarray, is_time: bool) -> str:
    places = ", ".join(map(str, table.places[rows[:_LISTED]]))
    more = f" and {len(rows) - _LISTED:,} more" if len(rows) > _LISTED else ""
    return (
        f"{name} differs from the rest of its decision on {table.place}{'s' * (len(rows) > 1)} "
        f"{places}{more}. The value of most rows is used; without a majority, "
        f"{'the earliest' if is_time else 'it counts as missing'}."
    )
