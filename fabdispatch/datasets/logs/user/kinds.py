"""What a column holds, judged from its cells and its name: not yet whether it may be used."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from fabdispatch.datasets.logs.log import MISSING
from fabdispatch.datasets.logs.reading import Role
from fabdispatch.datasets.logs.user.cells import Parsed, read_categories, read_flags
from fabdispatch.datasets.logs.user.numbers import read_numbers
from fabdispatch.datasets.logs.user.odd_cells import FEW, nearly_constant, settle
from fabdispatch.datasets.logs.user.queues import Queues
from fabdispatch.datasets.logs.user.table import Table, is_text, spread
from fabdispatch.datasets.logs.user.timestamps import COUNT, DAILY, SERIAL, number_form, read_times

LABEL = "label"  # The form of a category that names a decision's rows: air, bus, car.
_FEW, _MANY = 50, 2000  # Distinct values.

_THINGS = "lot|job|order|wafer|batch|part|item|task|row|case|person|individual|customer|event"
_SETS = "alt|alternative|option|mode|brand|tool|machine|recipe|product|family|route|operator"
_CODE = re.compile(rf"(.* )?(u?u?id|key|serial)|({_SETS}|{_THINGS}) ?(id|no|nr|number|code|#)?")
_SERIAL = re.compile(r"(.* )?(no|nr|num|number|index|idx|code|#)")
_LENGTH = re.compile(r"\b(wait\w*|duration|elapsed|remaining|proc\w*|setup|age|cycle|slack)\b")
_POINT = re.compile(r"\b(at|since|until|start\w*|end|arriv\w*|due)\b")
_DATED = re.compile(r"date|time|stamp|\b(now|day|clock|deadline|enter|creat|releas|queued)")


@dataclass(eq=False)
class Sample:
    """A column of the decisions that a reading is worked out from, in grouped order."""

    role: Role
    values: np.ndarray  # float64: numbers, hours or category codes, and NaN where missing.
    categories: tuple[str, ...] = ()
    named: bool = False  # The user gave its kind, and so wants it used.
    warning: str = ""

    @property
    def filled(self) -> np.ndarray:
        return self.values[~np.isnan(self.values)]

    @property
    def whole(self) -> bool:
        return self.role.kind == "number" and bool((self.filled % 1 == 0).all())

    @property
    def words(self) -> str:
        """The name as lower-case words: "LotID" and "lot_id" are both "lot id"."""
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.role.name)
        return " ".join(re.findall(r"[^\W_]+|#", spaced.casefold()))

    def update(self, **changes: str | float) -> None:
        self.role = replace(self.role, **changes)  # type: ignore[arg-type]

    def leave_out(self, reason: str, kind: str | None = None) -> None:
        """Act on a `reason`, if there is one. Giving a new `kind` says that it is no danger."""
        if reason and self.role.part and not self.named:
            self.update(part="", reason=reason, since="", kind=kind or self.role.kind)
        elif reason and self.role.part and kind is None:
            self.warning = f"{self.role.name} is used because you named it, but beware: {reason}."


def read_sample(table: Table, name: str, kind: str | None, queues: Queues) -> Sample:
    """Stray cells count as missing here. They are refused later, if the column is used."""
    named, names = kind is not None, tuple[str, ...]()
    if kind in (None, "number", "timestamp"):
        kind, parsed = _measured(table, name, kind)
        if named:
            expected = "a number" if kind == "number" else "a time such as 2024-01-31 14:30"
            table.refuse(parsed.unreadable, name, expected, "correct or empty the cell")
    if kind == "category":
        parsed = read_flags(table, name)
        if not parsed.unreadable.any() and not named:
            names = ("false", "true")
        else:
            codes, names = read_categories(table[name], {})
            missing = codes == (names.index(MISSING) if MISSING in names else -1)
            parsed = Parsed(np.where(missing, np.nan, codes), missing)
    values = parsed.values[queues.rows]
    sample = Sample(Role(name, kind or "", form=parsed.form), values, names, named)
    if not is_code(sample) and (form := _time_form(sample)):
        parsed = read_times(table, name, form)
        role = Role(name, "timestamp", form=parsed.form)
        sample = Sample(role, parsed.values[queues.rows], named=named)
    sample.update(part="status" if _is_status(sample, queues) else "candidate")
    if sample.role.part == "status":
        is_time = sample.role.kind == "timestamp"
        sample.values = queues.each(settle(sample.values, queues, is_time))
    return sample


def could_be_days(sample: Sample) -> bool:
    """Whether these numbers span a few recent years, if they are a spreadsheet's dates."""
    days = sample.filled[sample.filled != 0]
    return bool(len(days) and 40_000 < days.min() <= days.max() < min(55_000, days.min() + 2000))


def _time_form(sample: Sample) -> str:
    """How a column of plain numbers counts time, if it does."""
    is_time = sample.role.form == COUNT
    if not (is_time or (sample.role.kind == "number" and not sample.named)):
        return ""
    if could_be_days(sample):
        dated = is_time or _DATED.search(sample.words) or _POINT.search(sample.words)
        return SERIAL if dated else ""
    return number_form(sample.values)


def _is_status(sample: Sample, queues: Queues) -> bool:
    if not nearly_constant(sample.values, queues, FEW):
        return False
    filled = queues.count(~np.isnan(sample.values))
    if ((filled == 0) | (filled == queues.sizes)).all():
        return True
    # With gaps, it takes many agreeing cells to tell a status from a sparse flag.
    return len(np.unique(sample.filled)) > 1 and (filled > 1).sum() > (filled > 0).sum() / 2


def _measured(table: Table, name: str, kind: str | None) -> tuple[str, Parsed]:
    cells = table[name]
    dated = pa.types.is_temporal(cells.type) and not pa.types.is_duration(cells.type)
    if kind == "timestamp" or (dated and not kind):
        return "timestamp", read_times(table, name)
    nothing = Parsed(np.empty(0), np.empty(0, bool))
    if kind is None and pa.types.is_boolean(cells.type):
        return "category", nothing
    numbers = read_numbers(table, name)
    if kind or not is_text(cells):
        return "number", numbers
    sample = spread(cells, 500)
    clocked = sum(":" in cell for cell in sample) > len(sample) / 2
    if _mostly(numbers) and not clocked:
        worded = any(cell.casefold() in ("true", "false") for cell in sample)
        return ("category", nothing) if worded else ("number", numbers)
    shape = re.compile(r"\d:\d\d|\d[-/. ]\w+[-/. ]\d|[a-z]{3}\.? \d.*\d{4}|\d{8}[t_ ]\d{6}", re.I)
    if sum(bool(shape.search(cell)) for cell in sample) >= len(sample) / 3:
        times = read_times(table, name)
        words = Sample(Role(name), np.empty(0)).words
        lasting = _LENGTH.search(words) and not _POINT.search(words)
        is_length = times.form == DAILY and (lasting or times.unreadable.any())
        if _mostly(times) and not (is_length and _better(numbers, times, bool(lasting))):
            return "timestamp", times
    return ("number", numbers) if _mostly(numbers) else ("category", nothing)


def _better(numbers: Parsed, times: Parsed, on_a_tie: bool) -> bool:
    return bool(numbers.unreadable.sum() < times.unreadable.sum() + on_a_tie)


def _mostly(parsed: Parsed) -> bool:
    """Whether what cannot be read looks like slips in a column of measurements."""
    good, bad = parsed.values[~np.isnan(parsed.values)], parsed.unreadable.sum()
    if bad <= max(0.05 * len(good), min(2, len(good) / 5)):
        return True
    return bool(bad < len(good) and len(np.unique(good)) > _FEW)


def is_code(sample: Sample) -> bool:
    """Whether these are whole numbers that name things, to judge by the column's name."""
    return sample.whole and bool(_CODE.fullmatch(sample.words))


def is_identifier(sample: Sample, queues: Queues) -> bool:
    """Whether the values name single things, so that nothing learned about them will recur."""
    numbered = is_code(sample) or (sample.whole and _SERIAL.fullmatch(sample.words))
    if sample.role.kind != "category" and not numbered:
        return False
    is_status = sample.role.part == "status"
    values = sample.values[queues.first] if is_status else sample.values
    values = values[~np.isnan(values)]
    count = len(np.unique(values))
    early, late = values[: len(values) * 6 // 10], values[len(values) * 8 // 10 :]
    if count > _MANY or (count > 8 and np.isin(late, early).mean() < 0.5):
        return True
    return count > _FEW and not is_status and _names_rows(sample, queues)


def _names_rows(sample: Sample, queues: Queues) -> bool:
    # In short queues, recipes from a long list rarely meet either; so the name must agree.
    return bool(re.search(rf"\b({_THINGS}|id)", sample.words)) and queues.all_differ(sample.values)


def mark_codes(samples: list[Sample], queues: Queues) -> None:
    """Turn numbers that name recurring things (tool 7, alternative 3) into categories."""
    numbers = [s for s in samples if s.role.part and s.whole and not s.named]
    codes = [s for s in numbers if is_code(s) or _lists_alternatives(s, queues)]
    for sample in numbers:
        # `current_recipe` must follow `recipe`, or the two could not be matched.
        if sample in codes or any(_akin(sample, code) for code in codes):
            sample.update(kind="category", form="")
    for sample in samples:
        plain = (sample.role.part, sample.role.kind, sample.role.form)
        if plain == ("candidate", "category", "") and queues.all_differ(sample.values):
            sample.update(form=LABEL)


def _lists_alternatives(sample: Sample, queues: Queues) -> bool:
    size = queues.sizes[0]
    fixed = size > 2 and (queues.sizes == size).all()
    return fixed and len(np.unique(sample.values)) == size and queues.all_differ(sample.values)


def _akin(sample: Sample, code: Sample) -> bool:
    shared = set(sample.words.split()) & set(code.words.split()) - {"id", "no", "nr", "number"}
    own, theirs = np.unique(sample.filled), np.unique(code.filled)
    return bool(shared) and len(np.intersect1d(own, theirs)) >= 0.8 * max(len(own), len(theirs))
