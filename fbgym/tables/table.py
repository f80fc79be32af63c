"""A user's table, from a DataFrame or a file: finding and reading the columns that are wanted."""

import os
import re
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from fbgym.errors import DataError, DataNotFoundError, SettingError
from fbgym.files import PathLike
from fbgym.tables.column import Column, column_of
from fbgym.tables.roles import Role
from fbgym.tables.table_file import Reader, open_file

Tabular: TypeAlias = pd.DataFrame | PathLike | zipfile.Path


@dataclass(frozen=True)
class Table:
    name: str
    header: Sequence[str]
    places: Mapping[str, int]  # of each role that was found
    _read: Reader

    def others(self) -> list[int]:
        """The columns with no role, but for a row number that pandas or R wrote."""
        return [
            place
            for place, name in enumerate(self.header)
            if place not in self.places.values() and not re.fullmatch(r"(Unnamed: \d+)?", name)
        ]

    def named(self, names: object) -> list[int]:
        """The places of a list of columns, or of names with commas between them."""
        if isinstance(names, str) or not isinstance(names, Iterable):
            names = str(names).split(",")
        roles = [Role(str(name), (), given=name) for name in names if name != ""]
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


def open_table(argument: str, given: Tabular, roles: Sequence[Role]) -> Table:
    """Find the roles' columns in the table that was passed as `argument`."""
    read: Reader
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
        header, read = open_file(path, roles)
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
