"""Finding a table's header among the titles above it, and with it the separator."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from fabdispatch.datasets.tables.names import fold
from fabdispatch.datasets.tables.roles import Role

SEPARATORS = "\t;,|"
MAX_TITLE_LINES = 100


class Record(NamedTuple):
    """The cells of a row that stands on `line` to `last_line`, counted from 1."""

    line: int
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


@dataclass(frozen=True)
class Wanted:
    """The columns by which a header is known: exact names, and roles."""

    names: Sequence[str] = ()
    roles: Sequence[Role] = ()

    def count_in(self, cells: Sequence[str]) -> int:
        """How many of them are among these cells."""
        texts = {fold(cell): cell for cell in cells if any(map(str.isalpha, cell))}
        named = sum(fold(name) in texts for name in self.names)
        return named + sum(any(map(role.fits, texts.values())) for role in self.roles)

    def all_in(self, cells: Sequence[str]) -> bool:
        """Whether all that a table needs are among these cells."""
        needed = Wanted(self.names, [role for role in self.roles if role.required])
        return needed.count_in(cells) == len(needed.names) + len(needed.roles)


@dataclass(frozen=True)
class Header:
    """A row of headings, and how well it fits: the number of wanted columns, then its shape."""

    record: Record
    separator: str
    wanted_count: int
    even_cells: int  # In rows of the commonest width, which the right separator makes many.

    @property
    def names(self) -> list[str]:
        return self.record.cells


def records(lines: Iterable[str], separator: str, first_line: int = 1) -> Iterator[Record]:
    """Each row that holds anything. Lines keep their ends, since a quoted cell may span several."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = first_line
    for cells in reader:
        last_line = first_line + reader.line_num - 1
        if any(cells := [cell.strip() for cell in cells]):
            yield Record(line, last_line, cells)
        line = last_line + 1


def header_among(rows: Sequence[Record], wanted: Wanted, separator: str = "") -> Header | None:
    """The first row with the most wanted columns or, if none has any, the first full row."""
    if not rows:
        return None
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    width, count = max(widths.items(), key=lambda pair: pair[0] * pair[1], default=(1, 0))
    full = min(width, max(row.filled for row in rows))
    # A spreadsheet pads its titles with empty cells, and a header may have a few.
    best = next(row for row in rows if len(row.cells) >= full and row.filled >= 2 / 3 * full)
    most = wanted.count_in(best.cells)
    for row in rows:
        found = wanted.count_in(row.cells)
        follows_remark = best.cells[0].startswith("#") and not row.cells[0].startswith("#")
        # One word that fits a role may be a title's or a machine's name.
        if found > max(most, 0 if wanted.names else 1) or (follows_remark and found == most > 0):
            best, most = row, found
    return Header(best, separator, most, width * count)


def find_header(lines: Sequence[str], wanted: Wanted) -> Header | None:
    """The header among a text file's first lines, under the separator that fits best."""
    headers = []
    # A heading in quotes may span lines, but a title's stray quote must not swallow the header.
    cuts: list[list[tuple[int, Sequence[str]]]] = [[(1, lines)]]
    if any('"' in line for line in lines):
        cuts.append([(number, [line]) for number, line in enumerate(lines, 1)])
    for cut, separator in product(cuts, SEPARATORS):
        rows: list[Record] = []
        with suppress(csv.Error):
            rows.extend(row for first, part in cut for row in records(part, separator, first))
        if header := header_among(rows, wanted, separator):
            headers.append(header)
    return max(
        headers,
        key=lambda header: (header.wanted_count, len(header.names) > 1, header.even_cells),
        default=None,
    )
