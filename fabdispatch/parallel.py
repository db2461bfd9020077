"""Independent tasks on all cores."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from joblib import Parallel, cpu_count, delayed

from fabdispatch.errors import require_within

T = TypeVar("T")


def worker_count(workers: int | None) -> int:
    if workers is None:
        return cpu_count()
    require_within("workers", workers, 1, 1024)
    return workers


def in_order(function: Callable[..., T], tasks: Sequence[Any], workers: int | None) -> Iterator[T]:
    """Call `function(*task)` for each task. One worker, or one task, runs in this process."""
    return _run(function, tasks, workers, "generator")


def as_finished(
    function: Callable[..., T], tasks: Sequence[Any], workers: int | None
) -> Iterator[T]:
    """As `in_order`, but no result waits for a slower one before it."""
    return _run(function, tasks, workers, "generator_unordered")


def _run(function: Callable[..., T], tasks: Sequence[Any], workers: int | None, how: str) -> Any:
    jobs = max(min(worker_count(workers), len(tasks)), 1)
    # Without max_nbytes, joblib would hand large arrays over read-only.
    pool = Parallel(jobs, return_as=how, batch_size=1, max_nbytes=None)
    return pool(delayed(function)(*task) for task in tasks)
