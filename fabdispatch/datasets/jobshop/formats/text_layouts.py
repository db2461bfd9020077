"""The benchmark layouts: the OR-Library's machine and duration pairs, and Taillard's matrices."""

from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from fabdispatch.datasets.jobshop.formats.blocks import Block, Line, find_blocks, is_flexible
from fabdispatch.datasets.jobshop.formats.constraints import ALTERNATIVES, not_modelled
from fabdispatch.datasets.jobshop.instance import MAX_DURATION, Instance
from fabdispatch.datasets.jobshop.known import recognised
from fabdispatch.datasets.jobshop.limits import duration_fault, stem_of
from fabdispatch.errors import InputError

END_OF_JOB = [-1, -1]


def read_numbers(path: Path, lines: list[str]) -> list[Instance]:
    """The instances in a file of either layout."""
    if is_flexible(path, lines):
        fault = f"this is a flexible job shop: it gives {not_modelled(ALTERNATIVES)}"
        raise InputError(f"{path}: {fault}. If it is not, end each job's line with -1 -1")
    blocks = list(find_blocks(path, lines))
    if not blocks:
        raise InputError(
            f"{path}: holds no job shop; expected a line with the numbers of jobs and machines and "
            "then a line for each job, or a table headed job, machine, duration"
        )
    instances = []
    for position, block in enumerate(blocks, 1):
        instance = _read_block(block)
        name = f"{stem_of(path)}-{position}"
        if block.header.values[2:] and (known := recognised(instance)):
            instance, name = known.given_to(instance), known.name  # Newer than the file's bounds.
        elif bounds := block.header.values[4:]:
            instance = replace(
                instance, best_known=bounds[0] or None, lower_bound=bounds[1] or None
            )
        if len(blocks) == 1:
            name = stem_of(path) if block.name_is_comment else block.name or stem_of(path)
        else:
            name = block.name or name
        instances.append(replace(instance, name=name))
    return instances


def _read_block(block: Block) -> Instance:
    if block.labels:
        return _matrices(block)
    rows, jobs, machines = block.rows, block.jobs, block.machines
    wrapped = _wrapped_pairs(block)
    # Most, not all, so that a matrix with one bad row is blamed for that row.
    like_matrices = sum(len(row.values) == machines for row in rows) > len(rows) / 2
    if len(rows) <= jobs or not like_matrices:
        return wrapped or _pairs(block)
    try:
        matrices = _matrices(block)
    except InputError as fault:
        with suppress(InputError):
            return wrapped or _pairs(block)
        raise fault from None
    if wrapped and wrapped != matrices:
        raise block.error(
            block.header,
            "this fits two layouts: machine and duration pairs with each job on two lines, and a "
            "matrix of times above one of machines; put each job on one line, or head the matrices "
            "Times and Machines",
        )
    return matrices


def _instance(block: Block, routes: list[Line], times: list[Line], first: int) -> Instance:
    """`first` is the number that the layout gives its first machine, where the file fits both."""
    low = min(min(row.values) for row in routes)
    high = max(max(row.values) for row in routes)
    first = 0 if low == 0 else 1 if high == block.machines else first
    last = first + block.machines - 1
    for route, row in zip(routes, times, strict=True):
        for machine in (min(route.values), max(route.values)):
            if not first <= machine <= last:
                fault = f"there is no machine {machine}: the header promises {first} to {last}"
                hint = "; each pair is a machine, then a duration" * (route.number == row.number)
                raise block.error(route, fault + hint)
        if min(row.values) < 0 or max(row.values) > MAX_DURATION:
            raise block.error(row, next(filter(None, map(duration_fault, row.values))))
    return Instance(
        np.array(list(chain.from_iterable(row.values for row in routes))) - first,
        np.array(list(chain.from_iterable(row.values for row in times))),
        np.cumsum([0, *(len(row.values) for row in routes)]),
        block.machines,
        str(block.path),
    )


def _from_pairs(block: Block, rows: list[Line]) -> Instance:
    routes = [Line(number, values[::2]) for number, values in rows]
    return _instance(block, routes, [Line(number, values[1::2]) for number, values in rows], 0)


def _pairs(block: Block) -> Instance:
    """A line of pairs for each job."""
    jobs, machines = block.jobs, block.machines
    if len(block.rows) < jobs:
        fault = f"the header promises {jobs} jobs, but only {len(block.rows)} follow"
        raise block.error(block.header, f"{fault}; is the file cut off?")
    rows, marked = [], []
    for number, values in block.rows[:jobs]:
        marked.append(values[-2:] == END_OF_JOB)
        rows.append(row := Line(number, values[:-2] if marked[-1] else values))
        if len(row.values) % 2 or not row.values:
            fault = f"expected pairs of machine and duration, got {len(row.values)} numbers"
            if len(values) == machines:
                fault += "; if these are times, the matrix of machines is missing"
            raise block.error(row, fault)
    *others, last = (len(row.values) // 2 for row in rows)
    # Jobs may be uneven, so only a last one that is unlike all the others gives a cut away.
    if others and not marked[-1] and len(block.rows) == jobs:
        if all(marked[:-1]):
            raise block.error(rows[-1], "this job alone lacks its -1 -1; is the file cut off?")
        if block.unterminated and last < machines and set(others) == {machines}:
            fault = f"the file seems cut off, after {last} of this job's {machines} operations"
            raise block.error(rows[-1], f"{fault}; if the job is complete, add a line break")
    instance = _from_pairs(block, rows)
    _check_rest(block, block.rows[jobs:], instance)
    return instance


def _wrapped_pairs(block: Block) -> Instance | None:
    """Pairs with line breaks anywhere. Only jobs that visit each machine once can be told apart."""
    width = 2 * block.machines
    total = sum(len(row.values) for row in block.rows)
    if len(block.rows) == block.jobs or total != block.jobs * width:
        return None
    values = list(chain.from_iterable(row.values for row in block.rows))
    rows = [Line(0, values[start : start + width]) for start in range(0, total, width)]
    if all(len(set(row.values[::2])) == block.machines for row in rows):
        with suppress(InputError):
            return _from_pairs(block, rows)
    return None


def _matrices(block: Block) -> Instance:
    """A row of durations for each job, then a row of machines for each."""
    jobs, rows, labels = block.jobs, block.rows, block.labels
    if len(rows) < 2 * jobs:
        fault = f"the header promises {jobs} rows of times and {jobs} of machines"
        raise block.error(block.header, f"{fault}, but only {len(rows)} rows follow")
    for row in rows[: 2 * jobs]:
        if len(row.values) != block.machines:
            fault = f"the header promises {block.machines} numbers a row, got {len(row.values)}"
            raise block.error(row, fault)
    swapped = labels.get("machines") == 0 or labels.get("times") == jobs
    order = ("machines", "times") if swapped else ("times", "machines")
    if any(labels.get(label, at) != at for label, at in zip(order, (0, jobs), strict=True)):
        fault = f"the header promises {jobs} rows under Times and {jobs} under Machines"
        raise block.error(block.header, f"{fault}, but they are divided otherwise")
    matrix = dict(zip(order, (rows[:jobs], rows[jobs : 2 * jobs]), strict=True))
    instance = _instance(block, matrix["machines"], matrix["times"], 1)
    _check_rest(block, rows[2 * jobs :], instance)
    return instance


def _check_rest(block: Block, rest: list[Line], instance: Instance) -> None:
    """Only a solution may follow: a makespan and, perhaps, each machine's operations in order."""
    if not rest:
        return
    makespan, *orders = (row.values for row in rest)
    longest_job = np.add.reduceat(instance.durations, instance.offsets[:-1]).max()
    if len(makespan) == 1 and longest_job <= makespan[0] <= instance.durations.sum():
        if not orders or sorted(chain(*orders)) == list(range(len(instance.durations))):
            return
        raise block.error(rest[1], "this solution does not list each operation once; remove it")
    raise block.error(
        rest[0],
        f"the header on line {block.header.number} promises {block.jobs} jobs, but more numbers "
        "follow; correct it or, if another instance starts here, put 'instance NAME' above",
    )
