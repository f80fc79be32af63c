"""A user's table, from a DataFrame or a file: finding its header and reading its columns."""

import csv
import io
import os
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from fbgym.datasets.column import Column, column_of
from fbgym.datasets.locate import Folder, reading
from fbgym.errors import DataError, DataNotFoundError, SettingError
from fbgym.files import PathLike

Tabular: TypeAlias = pd.DataFrame | PathLike | zipfile.Path
_Reader: TypeAlias = Callable[[list[int]], list[Any]]  # columns' places to their cells

_SEPARATORS = ",;\t| "
_LINES_ABOVE_HEADER = 100


@dataclass(frozen=True)
class Role:
    """What a column is for, and what people call it."""

    name: str
    spellings: tuple[str, ...]  # the earliest that is found is taken
    required: bool = True
    given: object = None  # the column that the user named
    kinds: tuple[str, ...] = ()  # things of which a table must hold only one, or say which it means

    def called(self, name: object) -> "Role":
        return replace(self, given=name)

    def or_called(self, *names: object) -> "Role":
        """With more spellings, such as the column's name in another table."""
        more = (str(name) for name in names if name is not None)
        return replace(self, spellings=(*self.spellings, *more))

    def among(self, header: Sequence[str]) -> list[int]:
        if self.given is not None and str(self.given) in header:
            return [place for place, name in enumerate(header) if name == str(self.given)]
        names = [plain(name) for name in header]
        for spelling in map(plain, self.spellings if self.given is None else [str(self.given)]):
            if spelling in names:
                return [place for place, name in enumerate(names) if name == spelling]
        return []

    def rivals(self, header: Sequence[str], found: int) -> list[str]:
        """A column of each kind, if the one that was found is itself only guessed from its kind."""
        columns = {plain(name).removesuffix("id"): name for name in header}
        guessed = self.given is None and plain(header[found]).removesuffix("id") in self.kinds
        return [columns[kind] for kind in self.kinds if guessed and kind in columns]


@dataclass(frozen=True)
class Table:
    name: str
    header: Sequence[str]
    places: Mapping[str, int]  # of each role that was found
    _read: _Reader

    def others(self) -> list[int]:
        """The columns with no role, but for a row number that pandas or R wrote."""
        return [
            place
            for place, name in enumerate(self.header)
            if place not in self.places.values() and not re.fullmatch(r"(Unnamed: \d+)?", name)
        ]

    def named(self, names: object) -> list[int]:
        """The places of a list of columns, or of names with commas between them."""
        listed = names if isinstance(names, list | tuple) else str(names).split(",")
        roles = [Role(str(name), (), given=name) for name in listed if name != ""]
        return list(_places(self.name, self.header, roles).values())

    def read(self, extra: Sequence[int] = ()) -> tuple[dict[str, Column], list[Column]]:
        """The roles' columns and the `extra` ones, without empty rows or repeats of the header."""
        places = sorted({*self.places.values(), *extra})
        columns = {
            place: column_of(self.name, self.header[place], cells)
            for place, cells in zip(places, self._read(places), strict=True)
        }
        pa.default_memory_pool().release_unused()  # NumPy cannot reuse what Arrow keeps
        empty = np.all([column.equals("") for column in columns.values()], axis=0)
        heading = np.all([column.equals(column.name) for column in columns.values()], axis=0)
        if not (kept := ~(empty | heading)).any():
            raise DataError(f"{self.name} has a header but no rows")
        if not kept.all():
            columns = {place: column[kept] for place, column in columns.items()}
        roles = {role: columns[place] for role, place in self.places.items()}
        return roles, [columns[place] for place in extra]


def plain(name: str) -> str:
    """`userId`, `User ID` and `user_id` are one name."""
    return re.sub(r"[\W_]", "", name.casefold()) or name


def open_table(argument: str, given: Tabular, roles: Sequence[Role]) -> Table:
    """Find the roles' columns in the table that was passed as `argument`."""
    read: _Reader
    if isinstance(given, pd.DataFrame):
        levels = [level for level in given.index.names if level not in (None, *given.columns)]
        frame = given.reset_index(levels) if levels else given
        name, header = f"The DataFrame given as {argument}", list(map(str, frame.columns))
        read = partial(_frame_cells, frame)
    elif isinstance(given, str | os.PathLike | zipfile.Path):
        path = given if isinstance(given, zipfile.Path) else Path(given).expanduser()
        name = str(path)
        if not path.exists():
            raise DataNotFoundError(f"{path}, given as {argument}, does not exist")
        header, read = _open_file(path, roles)
    else:
        raise SettingError(
            f"{argument} must be a DataFrame or the path of a CSV, TSV or Parquet file, "
            f"not {type(given).__name__}"
        )
    header = [column.strip() for column in header]
    return Table(name, header, _places(name, header, roles), read)


def as_found(role: Role, argument: str, given: Tabular, roles: Sequence[Role]) -> Role:
    """The role under the name that it has in this table, for other tables to look for first."""
    table = open_table(argument, given, roles)
    return role.called(table.header[table.places[role.name]])


def _places(table: str, header: Sequence[str], roles: Sequence[Role]) -> dict[str, int]:
    places: dict[str, int] = {}
    for role in roles:
        found = role.among(header)
        if len(found) > 1:
            raise DataError(f"{table} has {len(found)} columns {header[found[0]]!r}. Keep one.")
        if found and len(rivals := role.rivals(header, found[0])) > 1:
            raise DataError(
                f"{table}: the {role.name} could be {' or '.join(map(repr, rivals))}. "
                f"Say which with {role.name}_column="
            )
        if found and found[0] in places.values():
            raise DataError(f"{table}: {header[found[0]]!r} is named for two purposes")
        if found:
            places[role.name] = found[0]
        elif role.required or role.given is not None:
            seen = ", ".join(repr(name[:30]) for name in header[:12])
            sought, way_out = (
                (f"{role.name} column", f"name the column with {role.name}_column=")
                if role.given is None
                else (f"column {str(role.given)!r}", "check the name")
            )
            raise DataError(
                f"{table} has no {sought}: its header reads {seen}. "
                f"If that is data, add a header row; otherwise {way_out}"
            )
    return places


def _frame_cells(frame: pd.DataFrame, places: list[int]) -> list[Any]:
    return [frame.iloc[:, place] for place in places]


@contextmanager
def _stream(path: Folder) -> Iterator[Any]:
    """The file's bytes, unpacked if its name ends in .gz, .bz2 or .zst."""
    try:
        with (
            reading(path),
            pa.input_stream(str(path)) if isinstance(path, Path) else path.open("rb") as stream,
        ):
            yield stream
    except (pa.ArrowException, UnicodeError, csv.Error) as error:
        raise DataError(
            f"Cannot read {path}: {str(error)[:200]}. It must be Parquet, or CSV or TSV in UTF-8 "
            "with as many cells in each row as in the header; gzip needs a name that ends in .gz"
        ) from error


def _open_file(path: Folder, roles: Sequence[Role]) -> tuple[list[str], _Reader]:
    with _stream(path) as stream:
        if stream.read(4) == b"PAR1":
            header = pa.parquet.read_schema(str(path)).names
            return header, partial(_parquet_cells, path, header)
    with _stream(path) as stream:
        text = io.TextIOWrapper(stream, encoding="utf-8-sig")
        lines = [text.readline(2**20) for _ in range(_LINES_ABOVE_HEADER + 1)]
        rows = [
            (number, separator, next(csv.reader([line], delimiter=separator)))
            for number, line in enumerate(lines)
            for separator in _SEPARATORS
            if line.strip(_SEPARATORS + "\n")
            and (separator != " " or not re.search("[,;\t]", line))
        ]
    if not rows:
        raise DataError(f"{path} is empty")

    def likeness(row: tuple[int, str, list[str]]) -> tuple[bool, int, bool]:
        found = sum(bool(role.among(row[2])) for role in roles)
        # A title, such as "user item ratings", is split at spaces; the table below it is not.
        return row[1] == rows[-1][1] or row[1] != " ", found, len(row[2]) > 1

    number, separator, header = max(rows, key=likeness)
    return header, partial(_text_cells, path, number + 1, separator, len(header))


def _parquet_cells(path: Folder, header: list[str], places: list[int]) -> list[Any]:
    with _stream(path):
        return list(pa.parquet.read_table(str(path), columns=[header[p] for p in places]).columns)


def _text_cells(path: Folder, skip: int, separator: str, width: int, places: list[int]) -> Any:
    kinds = {str(place): pa.string() if place in places else pa.binary() for place in range(width)}
    with _stream(path) as stream:
        reader = pa.csv.open_csv(
            stream,
            # One thread holds one block of the file at a time, however wide the table.
            pa.csv.ReadOptions(skip_rows=skip, column_names=list(kinds), use_threads=False),
            pa.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                invalid_row_handler=lambda row: "error" if row.text.strip(_SEPARATORS) else "skip",
            ),
            pa.csv.ConvertOptions(column_types=kinds),
        )
        blocks = [_unswallowed(path, block, separator).select(places) for block in reader]
    return [
        pa.chunked_array([b.column(at) for b in blocks], pa.string()) for at in range(len(places))
    ]


def _unswallowed(path: Folder, block: Any, separator: str) -> Any:
    """A stray quote makes one cell of the rows below it. Prose has a space after its commas."""
    mark, n_marks = f"\\x{ord(separator):02x}", min(block.num_columns - 1, 8)
    row = f"[^\\r\\n]*({mark}([^ \\r\\n{mark}][^\\r\\n{mark}]*)?){{{n_marks},}}"
    for cells in block.columns:
        text = bytes(cells.buffers()[-1] or b"")
        if b"\n" in text or b"\r" in text:  # few columns have any, so few are searched
            rows_within = pc.match_substring_regex(cells, f"[\\r\\n]{row}[\\r\\n]+({row}|$)")
            if culprits := cells.filter(rows_within).cast(pa.binary())[:1].to_pylist():
                raise DataError(
                    f"{path}: the quotation mark before {culprits[0].splitlines()[0][:40]!r} is "
                    "not closed on its line, so the rows below it would be lost. Remove it, or "
                    "save the table with a program that quotes its cells."
                )
    return block
