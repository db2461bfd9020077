"""Independent tasks on a Dask cluster. A task carries all that it needs, so no disk is shared."""

import pickle
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any

import cloudpickle

from fabdispatch import __version__
from fabdispatch._util.own_modules import own_modules, pickled_by_value
from fabdispatch.errors import InputError, require_extra

_SECONDS_TO_CONNECT = 5


@contextmanager
def connected(address: str) -> Iterator[Any]:
    distributed = require_extra("cluster", "distributed", "running on a cluster")
    try:
        client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler answers at {address} ({error}); start one with `dask scheduler`, "
            "and give the address that it prints"
        ) from None
    with client:
        if not client.nthreads():
            print(f"Waiting for a worker: run `dask worker {address}`", file=sys.stderr)
        yield client


def _carry_out(version: str, packed: bytes) -> bytes:
    if version != __version__:
        raise InputError(f"a worker has fabdispatch {__version__}; install {version} there too")
    return cloudpickle.dumps(pickle.loads(packed)())


def on_cluster(
    client: Any, function: Callable[..., Any], tasks: Sequence[Any], ordered: bool
) -> Iterator[Any]:
    """Dask runs a dead worker's tasks again elsewhere. Few are out at once, to cap memory."""
    import distributed
    from distributed.comm import CommClosedError

    to_do, out, modules = iter(tasks), deque[Any](), own_modules()
    try:
        while True:
            room = 4 * max(sum(client.nthreads().values()), 1) - len(out)
            for task in islice(to_do, max(room, 0)):
                # Unpickled, Dask would take tuples among the arguments for tasks of its own.
                packed = pickled_by_value(partial(function, *task), modules)
                out.append(client.submit(_carry_out, __version__, packed, pure=False))
            if not out:
                return
            future = out[0] if ordered else next(distributed.as_completed(out, loop=client.loop))
            out.remove(future)
            yield pickle.loads(future.result())
    except (distributed.CancelledError, distributed.KilledWorker, CommClosedError) as error:
        raise InputError(f"the cluster failed: {str(error).strip() or repr(error)}") from error
