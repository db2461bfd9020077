"""Independent tasks on all cores, or on a cluster."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from joblib import Parallel, cpu_count, delayed

from fabdispatch.errors import require_within

if TYPE_CHECKING:
    from distributed import Client

T = TypeVar("T")
Workers: TypeAlias = "int | Client | None"  # A number of processes; None is one for each core.


def is_cluster(workers: Workers) -> bool:
    return hasattr(workers, "nthreads")


def worker_count(workers: Any) -> int:
    if workers is None:
        return cpu_count()
    if is_cluster(workers):
        return max(sum(workers.nthreads().values()), 1)
    require_within("workers", workers, 1, 1024)
    return workers


def in_order(function: Callable[..., T], tasks: Sequence[Any], workers: Workers) -> Iterator[T]:
    """Call `function(*task)` for each task. One worker, or one task, runs in this process."""
    return _run(function, tasks, workers, ordered=True)


def as_finished(function: Callable[..., T], tasks: Sequence[Any], workers: Workers) -> Iterator[T]:
    """As `in_order`, but no result waits for a slower one before it."""
    return _run(function, tasks, workers, ordered=False)


def _run(function: Callable[..., T], tasks: Sequence[Any], workers: Workers, ordered: bool) -> Any:
    if is_cluster(workers):
        from fabdispatch._util.cluster import on_cluster

        return on_cluster(workers, function, tasks, ordered)
    jobs = max(min(worker_count(workers), len(tasks)), 1)
    how = "generator" if ordered else "generator_unordered"
    # Without max_nbytes, joblib would hand large arrays over read-only.
    pool = Parallel(jobs, return_as=how, batch_size=1, max_nbytes=None)
    return pool(delayed(function)(*task) for task in tasks)
