"""The routes in a planner's table: each row's job and machine, and the order of a job's rows."""

import re
from dataclasses import dataclass

import numpy as np

from fabdispatch.datasets.jobshop.formats.constraints import (
    ALTERNATIVES,
    constraint_named,
    not_modelled,
)
from fabdispatch.datasets.jobshop.formats.planner import headings
from fabdispatch.datasets.jobshop.formats.planner.sheet import (
    Sheet,
    codes_of,
    count,
    pairs_of,
    settles,
)
from fabdispatch.datasets.jobshop.limits import natural_order
from fabdispatch.datasets.tables.names import ask, fold, words
from fabdispatch.datasets.tables.parsing import is_blank
from fabdispatch.datasets.tables.roles import option

_NUMBER = re.compile(r"-?\d+([.,]\d+)?")
_SURE_LIST = re.compile(r"[;|\n]|^[\[{].*,|^(any|all|\*)$| (or|oder|ou) ")
_LIST_MARK = re.compile(r"\s*(?:[,/+&]| (?:and|und|et|o|y|e) )\s*")
_NUMBERED_LIST = re.compile(r"([^\W\d]*)\d+( \1\d+)+")  # "M1 M2"
_STEP_WORDS = {"step", "seq", "sequence", "order", "ord", "rank", "position", "op", "operation"}
_ROW_WORDS = {"no", "nr", "n", "number", "line", "row", "index", "id", "priority", "prio"}


@dataclass(frozen=True)
class Names:
    """Each row's job or machine, as an index into `names`."""

    codes: np.ndarray
    names: tuple[str, ...]


@dataclass(frozen=True)
class Routes:
    """Each row's job and machine, and the rows job by job in the order in which they run."""

    jobs: Names
    machines: Names
    order: np.ndarray


def _named(texts: list[str], ordered: list[str]) -> Names:
    codes = dict(zip(ordered, codes_of(ordered).tolist(), strict=True))
    names = {code: text for text, code in reversed(codes.items())}
    return Names(np.array([codes[text] for text in texts]), (*(names[c] for c in sorted(names)),))


def read_jobs(sheet: Sheet) -> Names:
    """The jobs as they first appear, unless they are simply numbered from 0 or 1."""
    fitting = sheet.fitting(headings.JOB)
    for name in fitting:
        _fill_down(sheet, name)
    chosen = _job_columns(sheet, fitting)
    sheet.take("job", chosen)
    texts = [" ".join(cells) for cells in zip(*map(sheet.filled, chosen), strict=True)]
    ordered = list(dict.fromkeys(texts))
    for first in (0, 1):
        if set(ordered) == set(numbered := [str(first + job) for job in range(len(ordered))]):
            ordered = numbered
    return _named(texts, ordered)


def _fill_down(sheet: Sheet, name: str) -> None:
    """People often write a job's name on its first row alone."""
    texts = sheet.cells[name]
    written = list(filter(None, texts))
    if texts[0] and len(set(written)) == len(written) < len(texts):
        for row in range(1, len(texts)):
            texts[row] = texts[row] or texts[row - 1]
        sheet.notes.append(f"An empty cell under {name} repeats the one above.")


def _job_columns(sheet: Sheet, fitting: list[str]) -> list[str]:
    """Of an order, a part and a batch, the one that tells jobs apart; or two together."""
    codes = {name: codes_of(sheet.cells[name]) for name in fitting}
    for name in filter(headings.ORDER.fits, fitting):  # It may number each job's steps.
        better, worse = fitting[: fitting.index(name)], fitting[fitting.index(name) + 1 :]
        sorts = any(_order_by(sheet, name, codes[other]) is not None for other in better)
        if sorts or any(counts_steps(sheet, name, codes[other]) for other in worse):
            fitting = better + worse
    best, *others = fitting
    # A name on each row, beside one that groups rows, may be an operation's own work order.
    rows = len(sheet.table)
    if count(codes[best]) == rows and any(1 < count(codes[other]) < rows for other in others):
        raise sheet.either("job", fitting)
    if all(settles(codes[best], codes[other]) for other in others):
        return [best]
    for step in (*sheet.fitting(headings.STEP), *sheet.fitting(headings.OPERATION)):
        steps = codes_of(sheet.cells[step])
        if count(steps) < rows and count(pairs_of(codes[best], steps)) == rows:
            return [best]
        for other in others:
            both = pairs_of(codes[best], codes[other])
            if count(both) < rows and count(pairs_of(both, steps)) == rows:
                return [other] if settles(codes[other], codes[best]) else [best, other]
    raise sheet.either("job", fitting)


def read_machines(sheet: Sheet) -> Names:
    """The machines in order of name."""
    best, *others = fitting = sheet.fitting(headings.ANY_MACHINE)
    texts = sheet.filled(best)
    machines = _named(texts, sorted(dict.fromkeys(texts), key=natural_order))
    for other in others:
        codes = codes_of(sheet.cells[other])
        is_coarser, is_finer = settles(machines.codes, codes), settles(codes, machines.codes)
        is_group = headings.MACHINE_GROUP.fits(other)
        # A machine's work centre adds nothing, nor does a tool that never leaves its machine.
        adds_nothing = is_coarser if is_group else is_finer and not headings.RESOURCE.fits(other)
        if not ((is_coarser and is_finer) or (headings.MACHINE.fits(best) and adds_nothing)):
            raise sheet.either("machine", fitting)
    sheet.take("machine", [best], others)
    _refuse_lists(sheet, best, machines)
    return machines


def _refuse_lists(sheet: Sheet, column: str, machines: Names) -> None:
    known = set(map(fold, machines.names))
    blanks = is_blank(machines.names)
    for code, name in enumerate(machines.names):
        parts, spaced = _LIST_MARK.split(text := fold(name)), text.split()
        stems = {re.sub(r"(\d+|.)$", "", part) for part in parts}
        is_list = (
            _SURE_LIST.search(name.casefold())
            or (len(parts) > 1 and (len(stems) == 1 or known.intersection(parts)))
            or (len(spaced) > 1 and (known.issuperset(spaced) or _NUMBERED_LIST.fullmatch(text)))
        )
        may_be_list = re.search("[,/]", name) and "machine" not in sheet.given
        if not (blanks[code] or is_list or may_be_list):
            continue
        row = int((machines.codes == code).argmax())
        if blanks[code]:
            raise sheet.table.error(row, column, f"expected a machine, got {name!r}")
        fault = f"{name!r:.60} {'lists' if is_list else 'could list'} {not_modelled(ALTERNATIVES)}"
        if is_list:
            raise sheet.table.error(row, column, f"{fault}; give each operation one machine")
        fix = f"{option('machine', column)}, if that is one machine's name"
        raise ask(sheet.table.where(row, column), fault, fix)


def _ranks(sheet: Sheet, name: str, jobs: np.ndarray) -> np.ndarray | None:
    """What sorts a column of steps such as 10, "Op10", "J1-2" or "B". None if they are names."""
    texts = sheet.cells[name]
    distinct = set(texts) - {""}
    if all(map(_NUMBER.fullmatch, distinct)):
        numbers = {text: float(text.replace(",", ".")) for text in distinct}
        if not any(re.fullmatch(r"\d+\.10", text) and text[:-1] in distinct for text in distinct):
            return np.array([numbers.get(text, np.nan) for text in texts])  # Not 1.1 to 1.10.
    elif not all(len(text) == 1 and text.isascii() for text in distinct):
        filled = np.flatnonzero([*map(bool, texts)])
        prefixes = codes_of(re.split(r"\d", text)[0] for text in texts)[filled]
        if not (
            all(re.search(r"\d", text) for text in distinct) and settles(jobs[filled], prefixes)
        ):
            return None
    keys = {text: natural_order(text.replace(" ", "")) for text in distinct}
    ranks = {key: rank for rank, key in enumerate(sorted(set(keys.values())))}
    return np.array([ranks[keys[text]] if text else np.nan for text in texts])


def _order_by(sheet: Sheet, name: str, jobs: np.ndarray) -> np.ndarray | None:
    """The rows job by job, if a column could sort each job's rows with no ties."""
    ranks = _ranks(sheet, name, jobs)
    if ranks is None or np.isnan(ranks).any() or count(jobs) == len(jobs):
        return None
    order = np.lexsort((ranks, jobs))
    return None if _ties(order, ranks, jobs).any() else order


def _ties(order: np.ndarray, ranks: np.ndarray, jobs: np.ndarray) -> np.ndarray:
    """Which rows in `order` have the job and the rank of the next."""
    return (np.diff(jobs[order]) == 0) & (np.diff(ranks[order]) == 0)


def counts_steps(sheet: Sheet, name: str, jobs: np.ndarray) -> bool:
    """Whether a column counts each job's rows, as 1, 2, 3 or 10, 20, 30 do."""
    prefix = re.split(r"\d", sheet.cells[name][0])[0]  # As in "Op10" or "Task 2".
    texts = [text.removeprefix(prefix) for text in sheet.cells[name]]
    if not all(text.isdecimal() and len(text) < 10 for text in texts):
        return False
    values = np.array(list(map(int, texts)))
    order = np.lexsort((values, jobs))
    same_job = np.diff(jobs[order]) == 0
    strides, firsts = np.diff(values[order])[same_job], values[order][np.r_[True, ~same_job]]
    is_regular = count(strides) == 1 and count(firsts) == 1
    return is_regular and strides[0] in (1, 5, 10, 100) and firsts[0] in (0, strides[0])


def read_order(sheet: Sheet, jobs: np.ndarray, machines: np.ndarray) -> np.ndarray:
    """The rows job by job: in order of step if a column gives one, or else as they stand."""
    fitting = sheet.fitting(headings.STEP)
    if "step" not in sheet.given:
        fitting += sheet.fitting(headings.OPERATION)
        orders = sheet.fitting(headings.ORDER)
        fitting += [name for name in orders if _order_by(sheet, name, jobs) is not None]
    ranks = {name: rank for name in fitting if (rank := _ranks(sheet, name, jobs)) is not None}
    for name in fitting:
        is_number = np.array([bool(_NUMBER.fullmatch(text)) for text in sheet.cells[name]])
        if name not in ranks and is_number.mean() > (0 if headings.STEP.fits(name) else 0.5):
            sheet.table.refuse(~is_number, name, "a step's number", "correct it")
    sure = [name for name in ranks if _is_surely_the_step(sheet, name, jobs)]
    orders_by = {name: np.lexsort((rank, jobs)) for name, rank in ranks.items()}
    if any((orders_by[name] != orders_by[sure[0]]).any() for name in sure):
        raise sheet.either("step", sure)
    if sure:
        order = orders_by[sure[0]]
        _refuse_repeats(sheet, sure[0], ranks[sure[0]], jobs, machines)
        sheet.take("step", sure[:1])
    elif sheet.given.get("step"):
        raise sheet.table.error(None, fitting[0], "expected steps such as 10, 20 or Op10, Op20")
    else:
        order = np.argsort(jobs, kind="stable")
        sheet.notes.append("Each job's rows run from top to bottom.")
    if "step" not in sheet.given and not any(map(headings.STEP.fits, sure)):
        _check_other_orders(sheet, fitting, jobs, order)
        if not sure:
            _check_names(sheet, fitting, jobs, machines)
    return order


def _is_surely_the_step(sheet: Sheet, name: str, jobs: np.ndarray) -> bool:
    """An operation's number may be a code from a catalogue, unless it runs as steps do."""
    if "step" in sheet.given or headings.STEP.fits(name) or counts_steps(sheet, name, jobs):
        return True
    is_alone = not any(
        _ranks(sheet, step, jobs) is not None for step in sheet.fitting(headings.STEP)
    )
    in_fives = (re.fullmatch(r"(op\W*)?\d*[05]|op\W*\d+", text, re.I) for text in sheet.cells[name])
    return is_alone and all(in_fives)


def _refuse_repeats(
    sheet: Sheet, name: str, steps: np.ndarray, jobs: np.ndarray, machines: np.ndarray
) -> None:
    texts, order = sheet.filled(name), np.lexsort((steps, jobs))
    if (repeats := _ties(order, steps, jobs)).any():
        first, second = order[repeats.argmax() :][:2]
        place = f"{sheet.table.place} {sheet.table.places[first]}"
        fault = f"this job already has a step {texts[first]}, on {place}"
        if machines[first] != machines[second]:
            fault += f": that gives it {not_modelled(ALTERNATIVES)}"
        raise sheet.table.error(second, name, f"{fault}; give each step one row and one machine")


def _check_other_orders(
    sheet: Sheet, fitting: list[str], jobs: np.ndarray, order: np.ndarray
) -> None:
    """Ask about a column that could be the order of steps, and would change the routes."""
    for name in sheet.free:
        said = set(words(name))
        is_suspect = name in fitting or said & _STEP_WORDS or said <= _ROW_WORDS
        is_suspect = (is_suspect or counts_steps(sheet, name, jobs)) and not constraint_named(name)
        other = _order_by(sheet, name, jobs) if is_suspect else None
        if other is not None and (other != order).any():
            doubt = f"{name} could be the order of each job's steps, and would change the routes"
            raise ask(sheet.table.where(), doubt, option("step", name), option("ignore", name))


def _check_names(sheet: Sheet, fitting: list[str], jobs: np.ndarray, machines: np.ndarray) -> None:
    """Without steps, an operation that a job names twice may be one with a choice of machines."""
    described = sheet.fitting(headings.DESCRIPTION)
    for name in fitting or described:
        names = codes_of(texts := sheet.cells[name])
        if name in described and settles(jobs, names):
            continue  # It describes the job.
        seen: dict[tuple[int, int], int] = {}
        for row, key in enumerate(zip(jobs.tolist(), names.tolist(), strict=True)):
            if texts[row] and machines[seen.setdefault(key, row)] != machines[row]:
                doubt = f"this job has {texts[row]!r:.60} twice: its rows could be "
                doubt += f"{not_modelled(ALTERNATIVES)}, or run one after another"
                fix = f"{option('step', 'none')}, if they all run"
                raise ask(sheet.table.where(row, name), doubt, fix)
