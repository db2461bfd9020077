"""Find the blocks of numbers in a benchmark file, among its titles, comments and labels."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from fabdispatch.datasets.jobshop.instance import MAX_OPERATIONS
from fabdispatch.datasets.jobshop.limits import SMALLER_UNIT, check_size
from fabdispatch.errors import InputError

# A machine, a duration and a place in an appended solution for each operation, and some to spare.
MAX_NUMBERS = 4 * MAX_OPERATIONS

# A spreadsheet's #N/A or #DIV/0! is no comment: skipping it would shorten a job unnoticed.
COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?](?!\w))|//|^\s*%")
NAME = re.compile(r"\W*instance[\s:,;]+(\w[\w.-]*)\W*", re.IGNORECASE)
LABEL = re.compile(
    r"\W*(?:(?:processing )?(?P<times>time|duration)s?|machines?(?: order| sequence)?)\W*",
    re.IGNORECASE,
)
WHOLE = re.compile(r"([+-]?\d{1,18})(?:[.,]00?|\.0*)?")
NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,]*(?:[eE][+-]?\d+)?")
SPACED = re.compile(r"\d [ ]*[+-]?\d")
BLANKS = str.maketrans(';|"\t\xa0\ufeff\x1a', " " * 7)


class Line(NamedTuple):
    number: int
    values: list[int]


@dataclass(eq=False)
class Block:
    """A header that gives the numbers of jobs and machines, and the rows of numbers below it."""

    path: Path
    header: Line
    name: str | None
    name_is_comment: bool
    rows: list[Line] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)  # The row that each one stands above.
    unterminated: bool = False  # The file stops in the last row, with no line break.

    @property
    def jobs(self) -> int:
        return self.header.values[0]

    @property
    def machines(self) -> int:
        return self.header.values[1]

    def error(self, line: Line, message: str) -> InputError:
        return InputError(f"{self.path}, line {line.number}: {message}")

    def is_short(self) -> bool:
        return len(self.rows) < self.jobs * (2 if self.labels else 1)


def _cells(text: str) -> list[str]:
    text = text.translate(BLANKS)
    if "," not in text:
        return text.split()
    # Where something else separates the numbers, a comma inside one marks decimals or thousands.
    if SPACED.search(text):
        return [cell for cell in re.split(r",*\s[\s,]*", text.strip(", ")) if cell]
    return text.replace(",", " ").split()


def _numbers(cells: list[str], where: str, expected: bool) -> list[int] | None:
    """The numbers on a line, or None for a title. `expected` says that numbers are due here."""
    if "".join(cells).isdecimal() and max(map(len, cells)) <= 18:
        return list(map(int, cells))
    wholes = [WHOLE.fullmatch(cell) for cell in cells]
    if all(wholes):
        return [int(whole[1]) for whole in wholes if whole]
    numeric = sum(bool(NUMBER.fullmatch(cell)) for cell in cells)
    if numeric < (1 if expected else 0.75 * len(cells)) or (len(cells) == 1 and not expected):
        return None
    cell = cells[wholes.index(None)]
    fault = f"{where}: expected a whole number of at most 18 digits, got {cell!r:.40}"
    if NUMBER.fullmatch(cell) and ("." in cell or "," in cell):
        fault += f"; {SMALLER_UNIT}, and no thousands separator"
    raise InputError(fault)


def _start(path: Path, header: Line, name: str | None, name_is_comment: bool) -> Block:
    block = Block(path, header, name, name_is_comment)
    if len(header.values) not in (2, 4, 6):
        fault = "expected a header with the numbers of jobs and machines, such as '10 5'"
        raise block.error(
            header,
            f"{fault}, or a table headed job, machine, duration; flexible job shops are not read",
        )
    check_size(block.jobs, block.machines, f"{path}, line {header.number}")
    return block


def is_flexible(path: Path, lines: list[str]) -> bool:
    """Whether a file is in the .fjs layout: jobs of operations, each with a count of options."""
    rows = (cells for text in lines if (cells := _cells(COMMENT.split(text, maxsplit=1)[0])))
    header = next((cells for cells in rows if all(map(NUMBER.fullmatch, cells))), [])
    if len(header) not in (2, 3) or not (header[0].isdecimal() and len(header[0]) < 9):
        return False
    jobs, most_options = int(header[0]), 0
    for cells in islice(rows, jobs):
        if not ("".join(cells).isdecimal() and max(map(len, cells)) <= 18):
            return False
        operations, *rest = map(int, cells)
        at = 0
        while operations and at < len(rest) and rest[at]:
            most_options = max(most_options, rest[at])
            operations, at = operations - 1, at + 1 + 2 * rest[at]
        if operations or at != len(rest) or not rest:
            return False
    # A single line of pairs can fit by chance.
    is_marked = len(header) == 3 or ".fjs" in path.name.casefold()
    return most_options > 0 if is_marked else most_options > 1 and jobs > 1


def find_blocks(path: Path, lines: list[str]) -> Iterator[Block]:
    """Each instance's block. Words end one only once it has the rows its header promises."""
    block, name, name_is_comment, count = None, None, False, 0
    for number, text in enumerate(lines, 1):
        content = COMMENT.split(text, maxsplit=1)[0]
        if named := NAME.fullmatch(text):
            if block:
                yield block
            block, name, name_is_comment = None, named[1], content != text
            continue
        if not (cells := _cells(content)):
            continue
        if (count := count + len(cells)) > MAX_NUMBERS:
            raise InputError(f"{path}: holds more than the limit of {MAX_NUMBERS:,} numbers")
        values = _numbers(cells, f"{path}, line {number}", bool(block and block.is_short()))
        if block is None:
            if values:
                block, name = _start(path, Line(number, values), name, name_is_comment), None
        elif values:
            block.rows.append(Line(number, values))
            block.unterminated = number == len(lines)
        elif label := LABEL.fullmatch(content):
            block.labels.setdefault("times" if label["times"] else "machines", len(block.rows))
        elif not block.is_short() or content.strip().casefold().startswith("nb of jobs"):
            yield block
            block = None
    if block:
        yield block
    elif name and not name_is_comment and count:
        raise InputError(f"{path}, line {len(lines)}: the file ends before instance {name} starts")
