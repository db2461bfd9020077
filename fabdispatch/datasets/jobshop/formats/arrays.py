"""Sets of job shops as NumPy arrays, as L2D (Zhang et al. 2020) and its successors store them."""

from pathlib import Path
from tokenize import TokenError

import numpy as np

from fabdispatch.datasets.jobshop.instance import MAX_JOBS, Instance
from fabdispatch.datasets.jobshop.limits import stem_of
from fabdispatch.errors import InputError

NPY_START = b"\x93NUMPY"


def read_arrays(path: Path, plain: Path) -> list[Instance]:
    """The instances in `plain`, which is `path` unpacked. Machines count from 1, or from 0."""
    layout = "an array of instances x [durations, machines] x jobs x operations"
    try:
        # Mapping checks the stated size against the file's, and never unpickles.
        array = np.array(np.load(plain, mmap_mode="r", allow_pickle=False))
    except (ValueError, SyntaxError, TokenError, TypeError, OverflowError, EOFError):
        fault = "it is cut off, or holds Python objects, which are never loaded"
        raise InputError(f"{path}: expected {layout}, but {fault}") from None
    shops = array[None] if array.ndim == 3 else array
    if shops.ndim != 4 or shops.shape[1] != 2 or not shops.size or shops.dtype.kind not in "iuf":
        raise InputError(f"{path}: expected {layout}, got {array.dtype} of shape {array.shape}")
    if len(shops) > MAX_JOBS:
        raise InputError(f"{path}: more than the limit of {MAX_JOBS:,} instances")
    jobs, length = shops.shape[2:]
    first = 0 if shops[:, 1].min() == 0 else 1
    if not np.isin(shops[:, 1], np.arange(first, first + length)).all():
        fault = f"each instance's second matrix must hold machines {first} to {first + length - 1}"
        raise InputError(f"{path}: expected {layout}; {fault}")
    offsets, stem = np.arange(jobs + 1) * length, stem_of(path)
    instances = []
    for position, (durations, machines) in enumerate(shops, 1):
        name = f"{stem}-{position}" if len(shops) > 1 else stem
        try:
            instance = Instance(machines.ravel() - first, durations.ravel(), offsets, length, name)
        except InputError as fault:
            raise InputError(f"{path}: {fault}") from None
        instances.append(instance)
    return instances
