"""Works out a reading: each column's kind and part, and which must be left out."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache

import numpy as np

from fabdispatch.datasets.logs.reading import Reading, Role
from fabdispatch.datasets.logs.user.clocks import NOW, relative, set_clocks
from fabdispatch.datasets.logs.user.giveaways import Choices
from fabdispatch.datasets.logs.user.kinds import (
    Sample,
    could_be_days,
    is_code,
    is_identifier,
    mark_codes,
    read_sample,
)
from fabdispatch.datasets.logs.user.overrides import Rules, proposal_notes
from fabdispatch.datasets.logs.user.queues import Queues
from fabdispatch.datasets.logs.user.recorded import bookkeeping, rule_picks
from fabdispatch.datasets.logs.user.table import Table
from fabdispatch.datasets.logs.user.timestamps import COUNT, DAILY, SERIAL
from fabdispatch.errors import InputError

_SAMPLE_CELLS = 6_000_000


def infer(
    table: Table,
    queues: Queues,
    picks: np.ndarray,
    keys: Reading,
    ignore: Collection[str],
    kinds: Mapping[str, str],
    rule: str | None,
) -> Reading:
    """Fill in `keys`, a reading that names only the decision and chosen columns."""
    table, queues, picks = _thinned(table, queues, picks)
    choices = Choices(queues, picks)
    aside = bookkeeping(table, keys.decision, rule) | dict.fromkeys(ignore, "ignored")
    roles: dict[str, Role] = {}
    samples = []
    for name in table.names:
        if name in (keys.decision, keys.chosen):
            continue
        if name in aside and name not in kinds:
            roles[name] = Role(name, reason=aside[name])
        elif not table.is_plain(name):
            roles[name] = Role(name, reason="neither text nor numbers")
        else:
            samples.append(read_sample(table, name, kinds.get(name), queues))
    _share_day_numbers(samples, table, queues)
    varying = [sample for sample in samples if sample.role.part == "candidate"]
    candidates = _screen(samples, choices)
    varying = [sample for sample in varying if sample.role.part != "status"]
    proposed = rule_picks(table, rule, queues)
    rules = Rules(varying, queues, picks, proposed)
    for sample in samples:
        if sample.role.part:
            sample.leave_out(rules.record(sample))

    timed = _decision_as_clock(table, keys.decision, kinds, queues)
    clock = set_clocks(samples + timed, queues)
    samples += [s for s in timed if s is clock or any(o.role.since == s.role.name for o in samples)]
    notes = _measure(samples, candidates, choices)
    notes += proposal_notes(varying, queues, picks) if proposed is None else ()
    mark_codes(samples, queues)

    roles |= {sample.role.name: sample.role for sample in samples}
    columns = tuple(roles[name] for name in table.names if name in roles)
    warnings = [sample.warning for sample in samples if sample.warning]
    reading = replace(keys, columns=columns, notes=(*table.notes, *warnings, *notes))
    if not any(role.part == "candidate" for role in columns):
        raise InputError(
            f"{table.source}: no usable column differs between the rows of a decision, so nothing "
            f"tells them apart. A log needs one row for each candidate.\n{reading}"
        )
    return replace(reading, clock=clock.role.name if clock else None)


def _share_day_numbers(samples: list[Sample], table: Table, queues: Queues) -> None:
    """One column of spreadsheet dates, known by its name, vouches for the others."""
    for index, sample in enumerate(samples if any(s.role.form == SERIAL for s in samples) else ()):
        plain = sample.role.kind == "number" and not (sample.named or is_code(sample))
        if plain and could_be_days(sample):
            dates = read_sample(table, sample.role.name, "timestamp", queues)
            samples[index] = replace(dates, named=False)


def _screen(samples: list[Sample], choices: Choices) -> list[Sample]:
    """Leave out constants, giveaways and identifiers; return what a status column could echo."""
    queues = choices.queues
    candidates = [sample for sample in samples if sample.role.part == "candidate"]
    for sample in samples:
        if len(np.unique(sample.values)) == 1:
            sample.leave_out("constant" if len(sample.filled) else "empty", "")
    for sample in candidates:
        order = choices.row_order(sample)
        sample.leave_out(order, "identifier" if order == "a row number" else None)
        sample.leave_out(choices.mirror(sample, sample.values))
        if sample.role.part and _on_first_rows(sample, queues):
            sample.update(part="status")
            sample.values = queues.each(queues.low(sample.values))
    # The decision's time equals a start time filled in for the chosen lot, and is no echo of it.
    candidates = [s for s in candidates if s.role.part == "candidate" or s.role.kind == "number"]
    candidates = [s for s in candidates if not s.role.reason.startswith("gives")]
    for sample in samples:
        for other in candidates if sample.role.part == "status" else ():
            if not _is_start(sample, other):
                sample.leave_out(choices.echo(sample, sample.values[queues.first], other))
    for sample in samples:
        if sample.role.part and is_identifier(sample, queues):
            sample.leave_out("an identifier", "identifier")
    return candidates


def _measure(samples: list[Sample], candidates: list[Sample], choices: Choices) -> list[str]:
    """Judge the features as the model will see them, and return notes on the strongest."""
    queues, notes = choices.queues, []
    origins = {sample.role.name: sample for sample in samples}
    for sample in [sample for sample in samples if sample.role.part]:
        values, role = sample.values, sample.role
        if role.kind == "timestamp":
            origin = queues.low(origins[role.since].values) if role.since else None
            values = relative(values, origin, role.form == DAILY, queues)
            if role.since:
                sample.leave_out(_after_the_choice(sample, values, candidates, choices))
            if role.part == "candidate":
                sample.leave_out(choices.afterwards(sample, values, _slack(sample)))
        elif role.kind == "number" and len(sample.filled):
            middle = float(np.median(sample.filled))
            if abs(middle) > 1e4 * np.ptp(sample.filled) > 0:
                sample.update(offset=middle)
        if sample.role.part == "candidate" and (note := choices.strength(sample, values)):
            notes.append(note)
    return notes


def _thinned(table: Table, queues: Queues, picks: np.ndarray) -> tuple[Table, Queues, np.ndarray]:
    """Whole decisions from all along a big log: they show its columns as well as all would."""
    share = _SAMPLE_CELLS / (len(table) * max(len(table.names), 15))
    if share < 1:
        count = min(len(queues), max(50, int(share * len(queues))))
        kept = np.sort(np.random.default_rng(0).choice(len(queues), count, replace=False))
        queues, picks = queues.take(kept), picks[kept]
        rows = np.sort(queues.rows)
        table, queues = table.take(rows), replace(queues, rows=np.searchsorted(rows, queues.rows))
    return replace(table, fetch=cache(table.fetch)), queues, picks


def _on_first_rows(sample: Sample, queues: Queues) -> bool:
    """Whether this is a status column as reports write it: once, on a decision's first row."""
    filled = ~np.isnan(sample.values)
    return bool(filled.sum() == filled[queues.first].sum() >= 0.95 * len(queues))


def _is_start(status: Sample, other: Sample) -> bool:
    """Whether `other` is when each lot went on to start, which makes `status` an honest clock."""
    if status.role.kind != other.role.kind or status.role.kind == "category":
        return False
    # The cells alone cannot tell this from the chosen lot's arrival in a FIFO log.
    starts = re.search(r"\b(start|begin|dispatch|track|move)", other.words)
    queued = re.search(r"\b(arriv|queue|enter|entry|due|releas|wait)", other.words)
    named = starts or NOW.fullmatch(status.words)
    return bool(named and not queued) and not (other.values < status.values).any()


def _decision_as_clock(
    table: Table, name: str, kinds: Mapping[str, str], queues: Queues
) -> list[Sample]:
    """Many logs have no decision id but the time itself."""
    try:
        sample = read_sample(table, name, kinds.get(name), queues)
    except InputError:  # Ids need not be readable as anything.
        return []
    is_time = sample.role.kind == "timestamp" and len(sample.filled) == len(sample.values)
    return [sample] if is_time else []


def _slack(sample: Sample) -> float:
    """How far apart two records of one moment may be."""
    return 0 if sample.role.form == COUNT else 1 / 60


def _after_the_choice(
    sample: Sample, elapsed: np.ndarray, candidates: list[Sample], choices: Choices
) -> str:
    """Why a time, seen from the decision's own, shows what happened next, if it does."""
    if sample.role.part == "candidate":
        # A start time that is also filled in for the lots that started later.
        slack = _slack(sample)
        if (elapsed < -slack).mean() > 0.01:
            return ""
        now = choices.mirror(sample, np.where(np.abs(elapsed) <= slack, 0, elapsed))
        return now and "gives the choice away: the chosen row's is the decision's own time"
    # An end time, which is the decision's time plus the chosen lot's process time.
    own = elapsed[choices.queues.first]
    scales = [(1, 1e-6)] if sample.role.form == COUNT else [(n, n / 3600) for n in (1, 60, 3600)]
    reasons = (
        choices.echo(sample, own * scale, other, slack)
        for other in candidates
        if other.role.kind == "number"
        for scale, slack in scales
    )
    return next(filter(None, reasons), "")
