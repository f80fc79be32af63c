"""A user's table, from a DataFrame or a file: finding and reading the columns that are wanted."""

import os
import re
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from fbgym import checks
from fbgym.arrays import Labels
from fbgym.errors import DataError, SettingError
from fbgym.files import PathLike
from fbgym.tables.column import Column, column_of
from fbgym.tables.formats import Sheet, file_sheet, frame_sheet
from fbgym.tables.layout import Expected
from fbgym.tables.roles import Role, is_context, plain

Tabular: TypeAlias = pd.DataFrame | PathLike | zipfile.Path
ColumnName: TypeAlias = str | int | None  # a name, or a position from 0
ColumnNames: TypeAlias = Sequence[str | int] | str | None  # a list, or text with commas

_ROW_NUMBER = re.compile(r"(Unnamed: \d+|__index_level_\d+__)?")
_MOST_EVENT_KINDS = 12
_EVENTS = (
    r"(?i)^((page|product|item)?[ _]?view|hover|click|impression|scroll|(dis|un)?like|share|skip"
    r"|(add[ _]?to[ _]?)?cart|purchase|buy|pv|fav|play|open|close|dismiss|rate|watch|save"
    r"|true|false|yes|no)(e?d|s)?$"
)


@dataclass(frozen=True)
class Table:
    name: str
    header: Sequence[str]
    places: Mapping[str, int]  # the column of each role that was found
    sheet: Sheet
    unsure: Sequence[str] = ()  # roles that were guessed from a name with other meanings

    def others(self) -> list[int]:
        """The columns with no role, but for a row number that pandas or R wrote."""
        return [
            place
            for place, name in enumerate(self.header)
            if place not in self.places.values() and not _ROW_NUMBER.fullmatch(name)
        ]

    def named(self, names: object) -> list[int]:
        """The places of a list of columns, or of names with commas between them."""
        if isinstance(names, str) or not isinstance(names, Iterable):
            names = [] if names is None else str(names).split(",")
        roles = [Role(str(name), (), given=str(name).strip()) for name in names if name != ""]
        return list(_places(self.name, self.sheet, self.header, roles).values())

    def read(self, extra: Sequence[int] = ()) -> tuple[dict[str, Column], list[Column]]:
        """The roles' columns and the `extra` ones, without empty rows or repeats of the header."""
        places = sorted({*self.places.values(), *extra})
        cells = self.sheet.cells(places)
        columns = {
            place: column_of(self.name, self.header[place], cells.pop(0), self.sheet.decimal_commas)
            for place in places
        }
        pa.default_memory_pool().release_unused()  # NumPy cannot reuse what Arrow keeps
        dropped = np.all([column.equals("") for column in columns.values()], axis=0)
        if not all(column.name.isdecimal() for column in columns.values()):
            dropped |= np.all([column.equals(column.name) for column in columns.values()], axis=0)
        if dropped.all():
            raise DataError(f"{self.name} has a header but no rows")
        if dropped.any():
            columns = {place: column[~dropped] for place, column in columns.items()}
        roles = {role: columns[place] for role, place in self.places.items()}
        for role in {"user", "item"}.intersection(self.unsure):
            self._refuse_events(role, roles[role])
        return roles, [columns[place] for place in extra]

    def _refuse_events(self, role: str, column: Column) -> None:
        """A column `action` of views and hovers is no item, nor `member` of flags a user."""
        events = column.matches(_EVENTS)
        few = plain(column.name) == "action" and len(column.texts) <= _MOST_EVENT_KINDS
        if few and not all(is_context(self.header[place]) for place in self.others()):
            events = column.matches(r"^[\pL _-]{3,}$")  # any words, if another may be the item
        if events.mean() >= 0.5:
            column.refuse(
                events[column.codes],
                f"looks like a kind of event or a flag, not the {role}'s id. Name the {role}'s "
                f"column with {role}_column=, even if it is this one.",
            )


def open_table(
    argument: str,
    given: Tabular,
    roles: Sequence[Role],
    header: bool | None = None,
    ids: Labels | None = None,
) -> Table:
    """Find the roles' columns in the table that was passed as `argument`.

    `ids` are those that a table of edges or features refers to.
    """
    checks.one_of("header", header, (None, False, True))
    if isinstance(given, pd.DataFrame):
        name, sheet = f"The DataFrame given as {argument}", frame_sheet(given)
    elif isinstance(given, str | os.PathLike | zipfile.Path):
        path = given if isinstance(given, zipfile.Path) else Path(given).expanduser()
        known = () if ids is None else set(map(str, ids.tolist()))
        name, sheet = str(path), file_sheet(path, Expected(roles, header, known))
    else:
        raise SettingError(
            f"{argument} must be a DataFrame or the path of a table, not {type(given).__name__}"
        )
    names = [column.strip() for column in sheet.header]
    places = _places(name, sheet, names, roles)
    unsure = [
        role.name
        for role in roles
        if role.name in places and role.given is None
        if not role.is_surely(names[places[role.name]])
    ]
    return Table(name, names, places, sheet, unsure)


def _places(
    table: str, sheet: Sheet, header: Sequence[str], roles: Sequence[Role]
) -> dict[str, int]:
    places: dict[str, int] = {}
    given = {place for role in roles if role.given is not None for place in role.among(header)}
    for role in roles:
        # A column that the user gave to one role is not guessed for another.
        free = ["" if p in given and role.given is None else n for p, n in enumerate(header)]
        found = role.among(free)
        if len(found) > 1:
            raise DataError(
                f"{table} has {len(found)} columns {header[found[0]]!r}, at the positions {found}. "
                f"Keep one{f', or give its position as {role.name}_column=' * bool(role.spellings)}"
            )
        if found and (rivals := role.rivals(free, found[0])):
            names = " or ".join(map(repr, [header[found[0]], *rivals]))
            both = ', or join them with time_column="date,time"' * (role.name == "time")
            raise DataError(
                f"{table}: the {role.name} could be {names}. "
                f"Say which with {role.name}_column={both}"
            )
        if found and found[0] in places.values():
            raise DataError(f"{table}: {header[found[0]]!r} is named for two purposes")
        if found:
            places[role.name] = found[0]
        elif role.required or role.given is not None:
            matrix = " If it has a column for each item, make a row of each cell with pandas.melt"
            raise DataError(
                _not_found(table, sheet, header, role, roles) + matrix * (len(header) > 50)
            )
    return places


def _not_found(
    table: str, sheet: Sheet, header: Sequence[str], role: Role, roles: Sequence[Role]
) -> str:
    if role.position is not None:
        return f"{table} has no column {role.given}: its {len(header)} columns are counted from 0"
    sought = f"{role.name} column" if role.given is None else f"column {str(role.given)!r}"
    if list(header) != list(map(str, range(len(header)))):
        seen = ", ".join(repr(name[:30]) for name in header[:12])
        way_out = f"Name it with {role.name}_column=" if role.given is None else "Check the name."
        return f"{table} has no {sought}: its header reads {seen}. {way_out}"
    usual = sorted(roles, key=lambda role: role.name != "user")[: len(header)]
    example = ", ".join(f"{role.name}_column={place}" for place, role in enumerate(usual))
    begins = f" It begins:{sheet.first_lines}\n" if sheet.first_lines else " "
    return (
        f"{table} has no header that names its {sought}.{begins}"
        f"Give the columns by position, such as {example}"
    )
