"""Anyone's dispatching log: a table with one row for each candidate, and any column names."""

from collections.abc import Iterable, Mapping
from typing import Any

from fabdispatch.datasets.log import Log
from fabdispatch.datasets.log_files import read_log
from fabdispatch.datasets.user_logs.reading import Reading

__all__ = ["Reading", "load_log"]


def load_log(
    source: Any,
    decision: str | None = None,
    chosen: str | None = None,
    ignore: Iterable[str] = (),
    kinds: Mapping[str, str] | None = None,
) -> Log:
    return (source if isinstance(source, Log) else read_log(source)).without(ignore)
