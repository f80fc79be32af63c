"""The separator and the header of a text table, judged from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from fbgym.errors import DataError
from fbgym.tables.column import MISSING
from fbgym.tables.roles import Role, is_known_name

COMMENT = re.compile(r"[#%]+( |$)")
SPLITTERS: dict[str, Callable[[str], list[str]]] = {
    "::": lambda line: line.split("::"),
    "white space": str.split,
    "two or more spaces": re.compile(r"\s{2,}|\t").split,
}
_PUNCTUATION = ("::", "\t", ";", ",", "|")  # the earliest wins a tie
_SPACES = (" ", "white space", "two or more spaces")
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")
_DATE = re.compile(r"\d+[-/.:]\d+[-/.:]\d.*")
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
        return f"{'header on' if headed else 'no header, data from'} line {self.first_line + 1}"


class _Row(NamedTuple):
    start: int  # its lines are start to end - 1
    end: int
    cells: list[str]
    comment: bool

    def types(self) -> tuple[str, ...]:
        return tuple(map(_type_of, self.cells))


def _type_of(cell: str) -> str:
    if re.match(MISSING, cell):
        return "missing"
    return "number" if _NUMBER.fullmatch(cell) else "date" if _DATE.match(cell) else "text"


def find_layout(name: str, lines: list[str], expected: Expected) -> Layout:
    if any("\0" in line for line in lines):
        raise DataError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252")
    splits = [_Split(lines, separator, expected) for separator in (*_PUNCTUATION, *_SPACES)]
    split = max(splits, key=_Split.plausibility)
    if not split.body:
        raise DataError(f"{name} is empty")
    header, first = split.named_header, split.full[0] if split.full else split.body[0]
    positions = list(map(str, range(split.width)))
    if header is None and (split.has_header(name) if expected.header is None else expected.header):
        header = first
    if header is not None:
        names = (header.cells + [""] * split.width)[: split.width]
        return Layout(split.separator, names, header.start, header.end)
    # A row of numbers is never a title, even if it lacks a cell.
    start = min(row.start for row in split.rows if row is first or set(row.types()) == {"number"})
    note = f"The first row of {name} is read as data. If it numbers the columns, pass header=True"
    doubt = first.cells == positions and expected.header is None and not expected.ids
    return Layout(split.separator, positions, start, start, (note,) * doubt)


class _Split:
    """The lines as one separator would split them."""

    def __init__(self, lines: list[str], separator: str, expected: Expected) -> None:
        self.separator, self.expected = separator, expected
        self.rows = [row for row in _rows(lines, separator) if any(row.cells)]
        self.votes: Counter[int] = Counter()
        for rank, row in enumerate(self.rows):  # later rows count more, since titles come first
            self.votes[len(row.cells)] += 0 if row.comment else min(rank + 1, 20)
        self.width = max(self.votes, key=self.votes.__getitem__, default=0)
        self.body = [row for row in self.rows if len(row.cells) == self.width and not row.comment]
        self.full = [row for row in self.body if sum(map(bool, row.cells)) > max(1, self.width / 3)]
        data = self.body[max(1, len(self.body) // 2) :][-20:]
        self.data_types = {row.types() for row in data}
        by_column = [set(types) - {"missing"} for types in zip(*self.data_types, strict=True)]
        self.typed = [
            place for place, types in enumerate(by_column) if types and "text" not in types
        ]
        self.used = max((place + 1 for place, types in enumerate(by_column) if types), default=0)
        candidates = self.rows[: _LINES_ABOVE_HEADER + 1] if self.width > 1 else []
        scores = [(self._roles_named(at), not row.comment) for at, row in enumerate(candidates)]
        best = max(scores, default=(0, False))
        self.n_named = 0 if expected.header is False else best[0]
        self.named_header = candidates[scores.index(best)] if self.n_named else None

    def plausibility(self) -> tuple[bool, int, bool, float]:
        evenness = self.votes[self.width] / (self.votes.total() or 1)
        all_numbers = self.data_types == {("number",) * self.width}
        if self.separator in _SPACES:  # they also stand inside cells, and pad aligned columns
            evenness -= 0.3 + 0.01 * any("" in row.cells for row in self.body)
        return self.width > 1, self.n_named, all_numbers, evenness

    def _roles_named(self, at: int) -> int:
        """How many roles a row names, or 0 if it cannot be the header."""
        row, roles = self.rows[at], self.expected.roles
        n_filled = max(place + 1 for place, cell in enumerate(row.cells) if cell)
        named = {
            place: role
            for role in roles
            if role.required or role.given is not None or len(roles) == 1
            for place in role.named_in(row.cells)[:1]
        }
        if not named or n_filled > self.width or len(row.cells) < self.used:
            return 0
        others = [other.cells for other in self.body if other.cells != row.cells]
        for place in named:  # words such as "member" and "article" are data if they recur
            word = row.cells[place]
            recurs = any(cells[place] == word for cells in others)
            if word in self.expected.ids or (recurs and not named[place].is_surely(word)):
                return 0
        above = [other for other in self.full if other.start < row.start]
        if self._is_like_data(row):  # as the header "item,0,1,2" is
            sure = all(role.is_surely(row.cells[place]) for place, role in named.items())
            return len(named) if sure and not above else 0
        if above:  # they are titles only if this row is plainly a header
            plain = 0 < self._n_labels(row) == len(self.typed) or all(map(is_known_name, row.cells))
            if not plain or (above[-1].end == row.start and self._is_like_data(above[-1])):
                return 0
        return len(named)

    def has_header(self, name: str) -> bool:
        """Whether the first full row, which names no role, is a header all the same."""
        if not self.full:
            return True
        row, roles = self.full[0], self.expected.roles
        numbered = [cell for cell in row.cells if cell] == list(map(str, range(len(row.cells))))
        if row.cells[:2] == ["", "0"] or (
            numbered and self.data_types and not self._is_like_data(row)
        ):
            return True  # pandas writes such headers for a DataFrame with no column names
        if self.expected.ids:
            ends = [role.position or 0 for role in roles[:2]]
            cells = [cell for place, cell in enumerate(row.cells) if place in ends]
            return not any(c in self.expected.ids or _type_of(c) != "text" for c in cells)
        if {"number", "date"} & set(row.types()) and self._n_labels(row) < 2:
            return False
        if self._n_labels(row) == 1 and any(role.position is not None for role in roles):
            raise DataError(
                f"{name}: the first row, {', '.join(row.cells)[:100]}, may be a header or data. "
                "Say which with header=True or header=False."
            )
        return self._n_labels(row) > 0

    def _is_like_data(self, row: _Row) -> bool:
        return row.types() in self.data_types and bool({"number", "date"} & set(row.types()))

    def _n_labels(self, row: _Row) -> int:
        """The row's cells of text that stand above columns of numbers or dates."""
        return sum(kind == "text" for place, kind in enumerate(row.types()) if place in self.typed)


def _rows(lines: list[str], separator: str) -> list[_Row]:
    comments = [bool(COMMENT.match(line)) for line in lines]
    bare = [
        line.lstrip("#% ").replace('"', "") if comment else line[:100_000]
        for line, comment in zip(lines, comments, strict=True)
    ]
    if split := SPLITTERS.get(separator):
        parsed = [(number + 1, split(line.strip())) for number, line in enumerate(bare)]
    else:
        reader, parsed = csv.reader(bare, delimiter=separator), []
        with suppress(csv.Error):  # a cell that runs on, under the wrong separator
            parsed.extend((reader.line_num, cells) for cells in reader)
    starts = [0, *(end for end, _ in parsed)]
    return [
        _Row(start, end, [cell.strip() for cell in cells], comments[start])
        for start, (end, cells) in zip(starts, parsed, strict=False)
    ]
