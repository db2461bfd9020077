"""Works out a reading: each column's kind and part, and which must be left out."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from fabdispatch.datasets.logs.reading import DAILY, DAY_FIRST, MONTH_FIRST, Reading, Role
from fabdispatch.datasets.logs.user.clocks import gives_order, relative, set_clocks
from fabdispatch.datasets.logs.user.kinds import (
    Sample,
    is_code,
    is_identifier,
    make_status,
    mark_codes,
    read_sample,
)
from fabdispatch.datasets.logs.user.leakage.choices import Choices
from fabdispatch.datasets.logs.user.leakage.one_column import row_order
from fabdispatch.datasets.logs.user.leakage.screening import screen
from fabdispatch.datasets.logs.user.odd_cells import FEW, unusual
from fabdispatch.datasets.logs.user.queues import Queues
from fabdispatch.datasets.logs.user.recorded import bookkeeping
from fabdispatch.datasets.tables.dates import SPREADSHEET, date_count
from fabdispatch.datasets.tables.table import Table
from fabdispatch.errors import InputError

_SAMPLE_CELLS = 6_000_000
_STRETCHES = 20  # A big log is sampled in stretches, since some tests follow lots and tools.


@dataclass(frozen=True)
class Options:
    """What the user said of the columns, in the table's own spelling. See `load_log`."""

    decision: str
    chosen: str
    rule: str | None
    ignore: Collection[str]
    keep: Collection[str]
    kinds: Mapping[str, str]
    day_first: bool | None

    def role(self, name: str) -> Role:
        """What is known of a column before its cells are read."""
        form = {True: DAY_FIRST, False: MONTH_FIRST, None: ""}[self.day_first]
        return Role(name, self.kinds.get(name, ""), form=form)


def infer(
    table: Table, queues: Queues, chosen: np.ndarray, proposed: np.ndarray | None, options: Options
) -> Reading:
    """The table's reading. `chosen` and `proposed` mark its rows, in its own order."""
    table, queues, rows = _thinned(table, queues)
    chosen, proposed = chosen[rows], None if proposed is None else proposed[rows]
    roles, samples = _read_columns(table, queues, options)
    _check_batches(table, samples, queues, chosen, options.decision)
    _screen_plain(samples, queues, chosen)
    own_time = _decision_as_time(table, queues, options)
    clock = set_clocks(samples + own_time, queues)
    origins = {sample.role.since for sample in samples}
    samples += [one for one in own_time if one is clock or one.name in origins]

    measured = {one: _measured(one, samples, queues) for one in samples if one.role.part}
    order = np.arange(len(queues))
    if clock and gives_order(clock.role, queues):
        order = np.argsort(clock.values[queues.first], kind="stable")
    choices = Choices(queues, chosen, order, _lots(samples, queues))
    notes = screen(table.source, measured, choices, proposed)
    mark_codes(samples, queues)

    roles |= {sample.name: sample.role for sample in samples}
    columns = tuple(roles[name] for name in table.names if name in roles)
    clock_name = clock.name if clock else None
    reading = Reading(options.decision, options.chosen, columns, clock_name, (*table.notes, *notes))
    if not any(role.part == "candidate" for role in columns):
        raise InputError(
            f"{table.source}: no usable column differs between the rows of a decision, so nothing "
            f"tells them apart. A log needs one row for each candidate.\n{reading}"
        )
    return reading


def _thinned(table: Table, queues: Queues) -> tuple[Table, Queues, np.ndarray]:
    """Decisions from all along a big log, and their rows in it, in grouped order."""
    share, grouped = _SAMPLE_CELLS / (len(table) * max(len(table.names), 15)), queues.rows
    if share < 1:
        stretches = np.array_split(np.arange(len(queues)), _STRETCHES)
        kept = [stretch[: max(3, int(share * len(stretch)))] for stretch in stretches]
        queues = queues.take(np.concatenate(kept))
        grouped, rows = queues.rows, np.sort(queues.rows)
        table, queues = table.take(rows), replace(queues, rows=np.searchsorted(rows, grouped))
    return replace(table, fetch=cache(table.fetch)), queues, grouped


def _read_columns(
    table: Table, queues: Queues, options: Options
) -> tuple[dict[str, Role], list[Sample]]:
    """The roles of the columns that are not even read, and samples of the others."""
    aside = bookkeeping(table, options.decision, options.rule)
    aside |= dict.fromkeys(options.ignore, "ignored")
    roles, samples = {}, []
    for name in table.names:
        if name in (options.decision, options.chosen):
            continue
        if name in aside and name not in options.keep:
            roles[name] = Role(name, reason=aside[name])
        elif not table.is_plain(name):
            roles[name] = Role(name, reason="neither text nor numbers")
        else:
            samples.append(read_sample(table, options.role(name), queues))
    # One column of a spreadsheet's dates, known by its heading, vouches for the others.
    if any(sample.role.form == SPREADSHEET for sample in samples):
        for index, sample in enumerate(samples):
            is_plain = sample.role.kind == "number" and not (sample.kind_given or is_code(sample))
            if is_plain and date_count(sample.values) == SPREADSHEET:
                samples[index] = read_sample(table, Role(sample.name, "timestamp"), queues)
    for sample in samples:
        sample.kept = sample.name in options.keep
    return roles, samples


def _check_batches(
    table: Table, samples: list[Sample], queues: Queues, chosen: np.ndarray, decision: str
) -> None:
    """Refuse batches that are two decisions under one id: only in them does a status vary."""
    counts = queues.count(chosen)
    batches, singles = counts > 1, (counts == 1) & (queues.sizes > 1)
    for sample in samples if batches.any() else ():
        moves = unusual(sample.values[queues.first][singles]) >= max(10, singles.sum() / 4)
        is_status = moves and sample.varies[singles].mean() <= FEW
        if is_status and sample.varies[batches].mean() > 0.5:
            first = np.flatnonzero(batches & sample.varies)[0]
            raise table.error(
                queues.rows[queues.first[first]],
                decision,
                f"decision {queues.ids[first]} has several chosen rows, and unlike the others it "
                f"has several values of {sample.name}; give each decision its own id",
            )


def _screen_plain(samples: list[Sample], queues: Queues, chosen: np.ndarray) -> None:
    """Leave out constants, row orders and identifiers."""
    for sample in samples:
        filled = ~np.isnan(sample.values)
        if not filled.any() or (filled.all() and len(sample.distinct) == 1):
            sample.leave_out("constant" if filled.any() else "empty")
        if sample.role.part == "candidate":
            if order := row_order(sample, queues, chosen):
                is_id = len(sample.distinct) == len(filled) and sample.whole
                sample.leave_out(order, kind="identifier" if is_id else sample.role.kind)
            # Reports write a status once, on a decision's first row.
            on_first = filled[queues.first]
            once = on_first.sum() == filled.sum() and on_first.mean() >= 0.95
            if once and chosen[queues.first][queues.sizes > 1].mean() < 0.75:
                make_status(sample, queues)
        if sample.role.part and is_identifier(sample, queues):
            sample.leave_out("an identifier", kind="identifier")


def _lots(samples: list[Sample], queues: Queues) -> np.ndarray | None:
    """What tells lots apart: an identifier or, without one, a time such as their arrival."""
    for kind in ("identifier", "timestamp"):
        naming = [
            sample
            for sample in samples
            if sample.role.kind == kind and not np.isnan(sample.values).any()
            if len(sample.distinct) < len(sample.values) and queues.all_differ(sample.values)
        ]
        if naming:
            return min(naming, key=lambda sample: len(sample.distinct)).values
    return None


def _decision_as_time(table: Table, queues: Queues, options: Options) -> list[Sample]:
    """Many logs have no decision id but the time itself."""
    try:
        sample = read_sample(table, options.role(options.decision), queues)
    except InputError:  # Ids need not be readable as anything.
        return []
    return [sample] if sample.role.kind == "timestamp" and np.isfinite(sample.values).all() else []


def _measured(sample: Sample, samples: list[Sample], queues: Queues) -> np.ndarray:
    """The values as a model will see them, but for the offset, which this sets."""
    role = sample.role
    if role.kind == "timestamp":
        origins = [one.values[queues.first] for one in samples if one.name == role.since]
        return relative(sample.values, origins[0] if origins else None, role.form == DAILY, queues)
    if role.kind == "number" and len(sample.distinct):
        middle = float(np.nanmedian(sample.values))
        if abs(middle) > 1e4 * np.ptp(sample.distinct) > 0:
            sample.update(offset=middle)
    return sample.values
