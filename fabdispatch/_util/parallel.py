"""Independent tasks on all cores, or on a cluster.

joblib is imported on first use, since a job that stays in this process need not wait for it.
"""

import importlib
import os
import pickle
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from fabdispatch.errors import require_within

if TYPE_CHECKING:
    from distributed import Client

T = TypeVar("T")
Workers: TypeAlias = "int | Client | None"  # A number of processes; None is one for each core.


def is_cluster(workers: Workers) -> bool:
    distributed = sys.modules.get("distributed")  # Whoever has a client has imported it.
    return distributed is not None and isinstance(workers, distributed.Client)


def worker_count(workers: Any) -> int:
    if workers is None:
        from joblib import cpu_count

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
    processes = min(worker_count(workers), len(tasks))
    if processes <= 1:
        return (function(*task) for task in tasks)
    return _on_cores([partial(function, *task) for task in tasks], processes, ordered)


@dataclass(frozen=True)
class _Batch:
    """What the tasks of one call share with the process that made it."""

    token: bytes
    process: int
    folder: Path
    import_path: tuple[str, ...]


def _on_cores(calls: list[Callable[[], T]], processes: int, ordered: bool) -> Iterator[T]:
    from joblib import Parallel, delayed

    from fabdispatch._util.own_modules import own_modules, pickled_by_value

    batch, modules = _Batch(os.urandom(8), os.getpid(), Path.cwd(), tuple(sys.path)), own_modules()

    def pickled(call: Callable[[], T]) -> bytes:
        try:
            return pickled_by_value(call, modules)
        except (TypeError, pickle.PicklingError):  # It holds a lock or a connection, say.
            return pickled_by_value(call, {})  # The worker imports its module afresh.

    how = "generator" if ordered else "generator_unordered"
    pool = Parallel(processes, return_as=how, batch_size=1)
    for result, cautions in pool(delayed(_work)(batch, pickled(call)) for call in calls):
        for caution in cautions:
            warnings.warn(caution, stacklevel=1)
        yield result


def _work(batch: _Batch, call: bytes) -> tuple[Any, list[Any]]:
    """A task's result, and its warnings, which the caller's filters and wording should govern."""
    if batch.process != os.getpid():  # Under `joblib.parallel_config`, workers may be threads.
        _join(batch)
    with warnings.catch_warnings(record=True) as caught:
        result = pickle.loads(call)()
    return result, [warning.message for warning in caught]


@lru_cache(maxsize=1)
def _join(batch: _Batch) -> None:
    """Workers are reused for minutes. Once for each batch, forget what may have changed since."""
    from fabdispatch._util.own_modules import own_modules

    for name in own_modules():
        del sys.modules[name]
    os.chdir(batch.folder)
    sys.path[:] = batch.import_path
    importlib.invalidate_caches()
