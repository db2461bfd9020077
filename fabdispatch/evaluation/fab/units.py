"""The unit in which a comparison shows its times. Its data stays in days and hours."""

from typing import NamedTuple


class TimeUnit(NamedTuple):
    """A unit's name, its symbol, and how many of it make a day."""

    name: str
    symbol: str
    per_day: int


DAYS = TimeUnit("days", "d", 1)
HOURS = TimeUnit("hours", "h", 24)
MINUTES = TimeUnit("minutes", "min", 1440)


def unit_for(days: float | None) -> TimeUnit:
    """The unit in which people would say a time of this many days."""
    if days is None or days >= 1:
        return DAYS
    return HOURS if days * HOURS.per_day >= 2 else MINUTES
