"""Anyone's dispatching log: a table with one row for each candidate, and any column names."""

from fabdispatch.datasets.logs.user.loading import apply_reading, load_log

__all__ = ["apply_reading", "load_log"]
