"""Read a file of job shops in whichever layout it has, and write the OR-Library's."""

import re
import unicodedata
from pathlib import Path

from fabdispatch._util.files import PathLike, read_text, replacing
from fabdispatch.datasets.jobshop.formats.json_layouts import read_json
from fabdispatch.datasets.jobshop.formats.planner_table import (
    find_layout,
    missing_column,
    read_planner_table,
)
from fabdispatch.datasets.jobshop.formats.text_layouts import read_numbers
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.limits import MAX_LINES, MAX_MEGABYTES
from fabdispatch.errors import InputError

JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[{\[\]])')
LABELS_HEADER = re.compile(r"(?=.*\bformat\b)(?=.*\bchecksum\b)(?=.*\bupper\b)")
JSON_REMARK = re.compile(r"^[ \t]*(//|#|```).*", re.MULTILINE)


def read_instances(path: Path) -> list[Instance]:
    """The instances in a file. Its content decides the layout, whatever it is called."""
    try:
        text = read_text(path, MAX_MEGABYTES)
    except OSError as fault:
        raise InputError(f"{path}: cannot be read ({fault.strerror})") from None
    if text.count("\n") > MAX_LINES:
        raise InputError(f"{path}: longer than the limit of {MAX_LINES:,} lines")
    if JSON_START.match(bare := JSON_REMARK.sub("", text) if "{" in text else text):
        return read_json(path, bare)
    # An accent can be stored in two ways, and names must match whichever was used.
    lines = unicodedata.normalize("NFC", text).split("\n")
    if any(LABELS_HEADER.match(line[:1000].casefold()) for line in lines[:100]):
        raise InputError(f"{path} holds efficiency labels, not a job shop")
    layout = find_layout(lines)
    if layout and not layout.missing:
        return [read_planner_table(path, lines, layout)]
    try:
        return read_numbers(path, lines)
    except InputError:
        if layout:
            raise missing_column(path, layout) from None
        raise


def write_instance(instance: Instance, path: PathLike) -> None:
    """Save in the OR-Library layout, which has no place for names or bounds."""
    lines = [f"{instance.job_count} {instance.machine_count}"]
    lines += [" ".join(f"{machine} {time}" for machine, time in job) for job in instance.jobs]
    with replacing(path) as temporary:
        temporary.write_text("\n".join(lines) + "\n", encoding="utf-8", newline="\n")
