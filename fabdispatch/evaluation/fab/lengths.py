"""How long to run a fab, and how often: defaults that follow its cycle time."""

import math
from dataclasses import dataclass
from statistics import fmean

from fabdispatch.datasets.fab.times import DAY
from fabdispatch.envs.fab.sim.engine import MAX_DAYS
from fabdispatch.envs.fab.sim.layout import Layout
from fabdispatch.envs.fab.sim.loads import expected_releases
from fabdispatch.errors import require_within
from fabdispatch.evaluation.seeds import TEST_SEEDS

# A policy inherits the warm-up's lots and queues, and takes about this long to replace them.
CYCLES_TO_SETTLE = 3
_MONTH = 30
_FEWEST_REPLICATIONS = 4


@dataclass(frozen=True)
class Lengths:
    """The lengths of a comparison.

    Attributes:
        warmup: Days under the model's own ranking, shared by all policies.
        settle: Days that each policy then runs for itself, unmeasured.
        days: The days that count.
        replications: How many seeds.
    """

    warmup: float
    settle: float
    days: float
    replications: int


def planned_cycle_days(layout: Layout) -> float:
    """The slowest lot type's cycle time, as far as the fab's file tells it.

    Args:
        layout: The fab.

    Returns:
        The type's lead time in days, held between two and five times its raw process time.
    """
    longest = 0.0
    for lots, raw in zip(layout.lot_types, layout.raw_process_times, strict=True):
        own = lots.due_factor * raw if lots.due_factor else lots.lead_time or 0.0
        lead_times = [release.lead_time or own for release in lots.releases]
        lead_times += [fmean(schedule.lead_time or [own]) for schedule in lots.schedules]
        lead_time = max(lead_times, default=own)
        longest = max(longest, min(max(lead_time, 2 * raw), 5 * raw))
    return longest / DAY


def default_lengths(
    layout: Layout,
    *,
    warmup: float | None = None,
    settle: float | None = None,
    days: float | None = None,
    replications: int | None = None,
    cycle_days: float | None = None,
) -> Lengths:
    """Fill in the lengths that are not given.

    Settling and the window each take three cycle times, rounded up to months of 30 days. Where
    one month holds four cycle times, the take-over is a small part of it, and nothing settles.
    Nor does it where releases end first, since the lots would be gone before the window began.
    A longer window is less noisy, so it gets fewer replications.

    Args:
        layout: The fab.
        warmup: Days of warm-up; by default, the model's. Zero asks for the fab as it stands, so
            `settle` is then zero too unless it is given.
        settle: Days that each policy runs before those that count.
        days: The days that count.
        replications: How many seeds.
        cycle_days: The fab's cycle time, if it is known; by default, the planned one.

    Returns:
        The given lengths, and defaults for the rest.
    """
    cycle = planned_cycle_days(layout) if cycle_days is None else cycle_days
    months = max(math.ceil(CYCLES_TO_SETTLE * cycle / _MONTH), 1)
    warmup_days = layout.warmup_days if warmup is None else warmup
    require_within("warmup", warmup_days, 0, MAX_DAYS)
    if settle is None:
        settle = 0 if warmup == 0 or 4 * cycle <= _MONTH else months * _MONTH
        start = (warmup_days + settle) * DAY
        if settle and not expected_releases(layout.fab, start, start + months * _MONTH * DAY):
            settle = 0
    if replications is None:
        replications = max(math.ceil(len(TEST_SEEDS) / months), _FEWEST_REPLICATIONS)
    return Lengths(
        warmup=warmup_days,
        settle=settle,
        days=months * _MONTH if days is None else days,
        replications=replications,
    )
