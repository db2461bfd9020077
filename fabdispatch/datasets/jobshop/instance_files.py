"""Read a file of job shops in whichever layout it has, and write the OR-Library's."""

import re
import unicodedata
from pathlib import Path

from fabdispatch._util.files import (
    WORKBOOK_STARTS,
    PathLike,
    read_text,
    replacing,
    starts_with,
    unpacked,
)
from fabdispatch.datasets.jobshop.formats.arrays import NPY_START, read_arrays
from fabdispatch.datasets.jobshop.formats.json_layouts import read_json
from fabdispatch.datasets.jobshop.formats.text_layouts import read_numbers
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.known import with_known_bounds
from fabdispatch.datasets.jobshop.limits import MAX_LINES, MAX_MEGABYTES
from fabdispatch.datasets.tables.header import MAX_TITLE_LINES, Wanted, find_header
from fabdispatch.datasets.tables.roles import Columns
from fabdispatch.errors import InputError

JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[{\[\]])')
LABELS_HEADER = re.compile(r"(?=.*\bformat\b)(?=.*\bchecksum\b)(?=.*\bupper\b)")
JSON_REMARK = re.compile(r"^[ \t]*(//|#|```).*", re.MULTILINE)
THREE_HEADINGS = re.compile(r"(?:[^\W\d_][^\t;,|]{0,200}[\t;,|]+\W{0,9}){2}[^\W\d_]")


def read_instances(path: Path, columns: Columns = (), sheet: str | None = None) -> list[Instance]:
    """The instances in a file. Its content decides the layout, whatever it is called."""
    with unpacked(path, MAX_MEGABYTES) as plain:
        if starts_with(plain, NPY_START):
            instances = read_arrays(path, plain)
        elif starts_with(plain, b"PAR1", *WORKBOOK_STARTS):
            instances = _read_table(path, columns, sheet)
        else:
            instances = _read_text(path, columns, sheet)
    return list(map(with_known_bounds, instances))


def _read_text(path: Path, columns: Columns, sheet: str | None) -> list[Instance]:
    text = read_text(path, MAX_MEGABYTES)
    if text.count("\n") > MAX_LINES:
        raise InputError(f"{path}: longer than the limit of {MAX_LINES:,} lines")
    if JSON_START.match(bare := JSON_REMARK.sub("", text) if "{" in text else text):
        return read_json(path, bare)
    lines = unicodedata.normalize("NFC", text).split("\n")
    head = [f"{line[:10_000]}\n" for line in lines[:MAX_TITLE_LINES] if not line.startswith("#")]
    if any(LABELS_HEADER.match(line[:1000].casefold()) for line in head):
        raise InputError(f"{path} holds efficiency labels, not a job shop")
    if not any(map(THREE_HEADINGS.search, head)):
        return read_numbers(path, lines)
    # The table reader is imported late, since it takes longer than reading a benchmark file.
    from fabdispatch.datasets.jobshop.formats.planner.headings import REQUIRED

    header = find_header(head, Wanted(roles=REQUIRED))
    if header and header.wanted_count < len(REQUIRED):
        try:
            return read_numbers(path, lines)
        except InputError:
            # A benchmark file has captions too, but they stand above few rows as wide.
            if header.even_cells < len(header.names) * sum(map(bool, map(str.strip, head))) / 2:
                raise
    return _read_table(path, columns, sheet)


def _read_table(path: Path, columns: Columns, sheet: str | None) -> list[Instance]:
    from fabdispatch.datasets.jobshop.formats.planner.table import read_planner_table

    return [read_planner_table(path, columns, sheet)]


def write_instance(instance: Instance, path: PathLike) -> None:
    """Save in the OR-Library layout, which has no place for names, bounds or a unit.

    Args:
        instance: The instance. Fractional times are written as its whole ticks, under a remark.
        path: The file to write.
    """
    lines = [f"{instance.job_count} {instance.machine_count}"]
    if instance.ticks_per_unit != 1:
        lines.insert(0, f"# {instance.ticks_per_unit} ticks make 1 {instance.unit or 'unit'}")
    lines += [" ".join(f"{machine} {time}" for machine, time in job) for job in instance.jobs]
    with replacing(path) as temporary:
        temporary.write_text("\n".join(lines) + "\n", encoding="utf-8", newline="\n")
