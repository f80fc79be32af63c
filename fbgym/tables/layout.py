"""The separator and the header of a text table, judged from its first lines.

General sniffers take a row of words for the header and skip the rows that do not fit. Here a
header has to name the columns that are sought, and no row that looks like data is skipped.
"""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from fbgym.errors import DataError
from fbgym.tables.column import MISSING
from fbgym.tables.roles import Role

COMMENT = re.compile(r"[#%]+( |$)")
RULE = re.compile(r"[-=+|:,;\s]*[-=]{3}[-=+|:,;\s]*$")  # under the header of a printed table
CELL_PATTERNS = {
    "white space": re.compile(r'"[^"]*"(?!\S)|\S+', re.ASCII),
    "two or more spaces": re.compile(r"\S+(?: \S+)*", re.ASCII),
}
SEPARATORS = ("::", "\t", ";", ",", "|", *CELL_PATTERNS)  # the earliest wins a tie
_TYPES = {
    "missing": MISSING,
    "number": r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?$",
    "date": r"(\d+[-/.:]){2}\d",
}
_LINES_ABOVE_HEADER = 100


@dataclass(frozen=True)
class Expected:
    """What the caller knows of a table, which helps to tell its header from its data."""

    roles: Sequence[Role]
    header: bool | None = None  # whether it has one, if the user said
    ids: Collection[str] = ()  # those of the main table, if this is a graph or features


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str]  # "0", "1", ... if there is none
    first_line: int  # counted from 0; titles and comments are above it
    first_data_line: int
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        headed = self.first_data_line > self.first_line
        start = "header on" if headed else "no header, data from"
        return f"separated by {self.separator!r}, {start} line {self.first_line + 1}"


class _Row(NamedTuple):
    start: int  # its lines are start to end - 1
    end: int
    cells: list[str]
    comment: bool

    def is_full(self) -> bool:
        return not self.comment and sum(map(bool, self.cells)) > 1


def find_layout(
    name: str, lines: list[str], expected: Expected, separators: Sequence[str]
) -> Layout:
    if lines and lines[0].startswith("%%MatrixMarket"):
        raise DataError(f"{name} is a Matrix Market file. Remove its first line and that of sizes.")
    sample = max((_Sample(lines, each, expected) for each in separators), key=_Sample.plausibility)
    if not sample.body:
        raise DataError(f"{name} is empty")
    row = sample.named_header or sample.first_row()
    headed = sample.named_header is not None or expected.header
    if headed is None:
        headed = sample.is_header(name, row)
    if headed:
        ruled = row.end < len(lines) and bool(RULE.match(lines[row.end]))
        return Layout(sample.separator, sample.names(row) or row.cells, row.start, row.end + ruled)
    positions = list(map(str, range(sample.width)))
    note = f"The first row of {name} is read as data. If it is a header, pass header=True"
    unsure = row.cells == positions or set(map(_type_of, row.cells)) <= {"text", "missing"}
    notes = (note,) if unsure and expected.header is None and not expected.ids else ()
    return Layout(sample.separator, positions, row.start, row.start, notes)


class _Sample:
    """The first lines, as one separator splits them."""

    def __init__(self, lines: list[str], separator: str, expected: Expected) -> None:
        self.lines, self.separator, self.expected = lines, separator, expected
        self.rows = [row for row in _rows(lines, separator) if any(row.cells)]
        self.votes: Counter[int] = Counter()
        for rank, row in enumerate(self.rows):  # later rows count more, since titles come first
            self.votes[len(row.cells)] += 0 if row.comment else min(rank + 1, 20)
        self.width = max(self.votes, key=self.votes.__getitem__, default=0)
        self.body = [row for row in self.rows if len(row.cells) == self.width and not row.comment]
        data = (row.cells for row in self.body[max(1, len(self.body) // 2) :][-20:])
        self.types = [set(map(_type_of, cells)) - {"missing"} for cells in zip(*data, strict=True)]
        self.numeric = [at for at, types in enumerate(self.types) if types and "text" not in types]
        self.n_named, self.named_header = self._best_named()

    def plausibility(self) -> tuple[bool, int, bool, float]:
        evenness = self.votes[self.width] / (self.votes.total() or 1)
        evenness -= 0.3 * (self.separator in CELL_PATTERNS)  # spaces also stand inside cells
        all_numbers = self.types == [{"number"}] * self.width
        return self.width > 1, self.n_named, all_numbers, evenness

    def names(self, row: _Row) -> list[str]:
        """A name for each column, or none if the row does not span the columns that are in use."""
        cells, used = row.cells, max((at + 1 for at, t in enumerate(self.types) if t), default=0)
        first = {" ": 0, '"': 1}.get(self.lines[row.start][0])  # pandas and R number their rows
        if len(cells) == used - 1 and first is not None:
            numbered = all(other.cells[0] == str(n) for n, other in enumerate(self.body, first))
            cells = [""] * numbered + cells
        spans = len(cells) >= used and not any(cells[self.width :])
        return (cells + [""] * self.width)[: self.width] if spans else []

    def _best_named(self) -> tuple[int, _Row | None]:
        """The row that names the most roles, among those above the data."""
        best, header, below_a_row = 0, None, False
        if self.width < 2 or self.expected.header is False:
            return best, header
        for row, following in zip(
            self.rows, [*self.rows[1:_LINES_ABOVE_HEADER], None], strict=False
        ):
            n_named = self._n_roles_named(row, below_a_row)
            if n_named > best or (n_named == best and header and header.comment):
                best, header = n_named, row
            if row.is_full() and len(row.cells) == self.width:
                below_a_row = True
                if self._is_like_data(row) and following and following.start == row.end:
                    break
        return best, header

    def _n_roles_named(self, row: _Row, below_a_row: bool) -> int:
        names, roles = self.names(row), self.expected.roles
        named = {
            place: role
            for role in roles
            if role.required or role.given is not None or len(roles) == 1
            for place in role.named_in(names)[:1]
        }
        sure = [role.is_surely(names[place]) for place, role in named.items()]
        n_labels, n_numbers = self._over_numbers(row, self.numeric)
        if any(names[place] in self.expected.ids for place in named):
            return 0
        if n_numbers > n_labels:  # as in the header "item,0,1,2"
            return len(named) if all(sure) and not below_a_row else 0
        by_position = any(role.position is not None for role in named.values())
        if n_labels or (any(sure) and not (by_position and below_a_row)):
            return len(named)
        # Words such as "member" and "article" may as well be data.
        others = [other.cells for other in self.body if other.cells != row.cells]
        recurs = any(cells[place] == names[place] for cells in others for place in named)
        return 0 if recurs or below_a_row else len(named)

    def first_row(self) -> _Row:
        """Titles are passed over only if they have one cell, or an empty line sets them apart."""
        starts = {row.start for row in self.rows}
        rows = (row for row in self.rows if len(row.cells) == self.width or row.end in starts)
        return next(filter(_Row.is_full, rows), self.body[0])

    def is_header(self, name: str, row: _Row) -> bool:
        """Whether the first row, which names no role, is a header all the same."""
        numbered = [cell for cell in row.cells if cell] == list(map(str, range(len(row.cells))))
        if row.cells[:2] == ["", "0"] or (numbered and {"text"} in self.types):
            return True  # pandas writes such headers for a DataFrame with no column names
        places = [role.position for role in self.expected.roles if role.position is not None]
        if ids := self.expected.ids:
            cells = [cell for place, cell in enumerate(row.cells) if place in (places or [0])]
            return all(cell not in ids and _type_of(cell) == "text" for cell in cells)
        n_labels, n_numbers = self._over_numbers(row, self.numeric)
        if self._over_numbers(row, places)[1] or (n_numbers and n_labels < 2):
            return False
        if places and (n_labels == 1 or n_numbers):
            raise DataError(
                f"{name}: the first row, {', '.join(row.cells)[:100]}, may be a header or data. "
                "Say which with header=True or header=False."
            )
        return n_labels > 0 or self.width == 1

    def _is_like_data(self, row: _Row) -> bool:
        cells = zip(map(_type_of, row.cells), self.types, strict=False)
        alike = all(kind == "missing" or kind in types or "text" in types for kind, types in cells)
        return alike and self._over_numbers(row, self.numeric)[1] > 0

    def _over_numbers(self, row: _Row, places: Collection[int]) -> tuple[int, int]:
        """How many of the row's cells at `places` are text, and how many numbers or dates."""
        types = Counter(_type_of(cell) for at, cell in enumerate(row.cells) if at in places)
        return types["text"], types["number"] + types["date"]


def _type_of(cell: str) -> str:
    return next((kind for kind, pattern in _TYPES.items() if re.match(pattern, cell)), "text")


def split_line(line: str, separator: str) -> list[str]:
    """For the separators that CSV readers lack."""
    if separator == "::":
        return line.split(separator)
    if separator == "white space" and line.isascii() and '"' not in line:  # the quick case
        return line.split()
    return [cell.strip('"') for cell in CELL_PATTERNS[separator].findall(line)]


def _rows(lines: list[str], separator: str) -> list[_Row]:
    comments = [bool(COMMENT.match(line) or RULE.match(line)) for line in lines]
    bare = [
        line.lstrip("#% ").replace('"', "") if comment else line[:100_000]
        for line, comment in zip(lines, comments, strict=True)
    ]
    if len(separator) > 1:
        parsed = [(number + 1, split_line(line, separator)) for number, line in enumerate(bare)]
    else:
        reader, parsed = csv.reader(bare, delimiter=separator, skipinitialspace=True), []
        with suppress(csv.Error):  # a cell that runs on, under the wrong separator
            parsed.extend((reader.line_num, cells) for cells in reader)
    starts = [0, *(end for end, _ in parsed)]
    return [
        _Row(start, end, [cell.strip() for cell in cells], comments[start])
        for start, (end, cells) in zip(starts, parsed, strict=False)
    ]
