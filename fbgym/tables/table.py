"""A user's table, from a DataFrame or a file: finding and reading the columns that are wanted."""

import os
import re
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from fbgym import checks
from fbgym.arrays import Bools, Labels
from fbgym.errors import DataError, SettingError
from fbgym.files import PathLike
from fbgym.tables.column import Column, column_of
from fbgym.tables.formats import Sheet, file_sheet, frame_sheet
from fbgym.tables.layout import Expected
from fbgym.tables.roles import ITEM, Role, is_context, plain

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
    sheet: Sheet
    places: Mapping[str, int] = field(default_factory=dict)  # the column of each role found
    unsure: Sequence[str] = ()  # roles that were guessed from a name with other meanings

    def with_roles(self, roles: Sequence[Role]) -> "Table":
        places: dict[str, int] = {}
        given = {at for role in roles if role.given is not None for at in role.among(self.header)}
        # A column that the user gave to one role is not guessed for another.
        free = ["" if place in given else name for place, name in enumerate(self.header)]
        for role in roles:
            place = self._place(role, free if role.given is None else self.header)
            if place is None and (role.required or role.given is not None):
                raise DataError(self._not_found(role, roles))
            if place is not None and place in places.values():
                raise DataError(f"{self.name}: {self.header[place]!r} is named for two purposes")
            if place is not None:
                places[role.name] = place
        found = (role for role in roles if role.name in places)
        unsure = [role.name for role in found if not role.is_surely(self.header[places[role.name]])]
        return replace(self, places=places, unsure=unsure)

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
        return list(self.with_roles(roles).places.values())

    def listed(self, places: Sequence[int]) -> str:
        """The first few of these columns' names, for a note."""
        more = f" and {len(places) - 5} more" * (len(places) > 5)
        return ", ".join(repr(self.header[place]) for place in places[:5]) + more

    def item_role(self) -> Role:
        """The item under the name that it has here, for other tables to look for first."""
        return ITEM.called(self.header[self.places["item"]])

    def read(
        self, extra: Sequence[int] = (), checked: bool = True
    ) -> tuple[dict[str, Column], list[Column]]:
        """The roles' columns and the `extra` ones, without empty rows or repeats of the header."""
        places = sorted({*self.places.values(), *extra})
        cells = self.sheet.cells(places)
        columns = {
            place: column_of(self.name, self.header[place], cells.pop(0), self.sheet.decimal_commas)
            for place in places
        }
        pa.default_memory_pool().release_unused()  # NumPy cannot reuse what Arrow keeps
        dropped = np.all([column.equals("") for column in columns.values()], axis=0)
        dropped |= self._repeated_headers(list(columns.values()))
        if dropped.all():
            raise DataError(f"{self.name} has a header but no rows")
        if dropped.any():
            columns = {place: column[~dropped] for place, column in columns.items()}
        roles = {role: columns[place] for role, place in self.places.items()}
        for role in "user", "item":
            if checked and role in self.unsure:
                self._refuse_events(role, roles[role])
        return roles, [columns[place] for place in extra]

    def first_rows(self) -> list[Column]:
        """The start of each column that has no role."""
        others = self.others()
        cells = self.sheet.cells(others) if others else []
        return [
            column_of(self.name, self.header[p], c[:100])
            for p, c in zip(others, cells, strict=True)
        ]

    def _repeated_headers(self, columns: list[Column]) -> Bools:
        """Joined files leave their headers among the rows."""
        columns = [column for column in columns if column.name] or columns
        names = {_name_pattern(column.name) for column in columns}
        rows = np.full(
            len(columns[0].codes), any(c.name and not c.name.isdecimal() for c in columns)
        )
        for column in sorted(columns, key=lambda column: len(column.texts)):  # the quickest first
            if not (rows.any() and (named := column.matches("|".join(names))).any()):
                return np.zeros_like(rows)
            rows &= named[column.codes]
        for column in columns:
            if (moved := rows & ~column.matches(_name_pattern(column.name))[column.codes]).any():
                column.refuse(moved, "starts a second header, whose columns are in another order.")
        return rows

    def _place(self, role: Role, header: Sequence[str]) -> int | None:
        found = role.among(header)
        if len(found) > 1:
            raise DataError(
                f"{self.name} has {len(found)} columns {header[found[0]]!r}, at {found}. "
                f"Keep one{f', or give its position as {role.name}_column=' * bool(role.spellings)}"
            )
        if found and (rivals := role.rivals(header, found[0])):
            names = " or ".join(map(repr, [header[found[0]], *rivals]))
            both = ', or join them with time_column="date,time"' * (role.name == "time")
            raise DataError(
                f"{self.name}: the {role.name} could be {names}. "
                f"Say which with {role.name}_column={both}"
            )
        return found[0] if found else None

    def _not_found(self, role: Role, roles: Sequence[Role]) -> str:
        width = len(self.header)
        if role.position is not None:
            return f"{self.name} has no column {role.given}: it has {width}, counted from 0"
        sought = f"{role.name} column" if role.given is None else f"column {str(role.given)!r}"
        melt = "\nIf it has a column for each item, make rows of them with pandas.melt" * (
            width > 50
        )
        if list(self.header) != list(map(str, range(width))):
            seen = ", ".join(repr(name[:30]) for name in self.header[:12])
            way_out = (
                f"Name it with {role.name}_column=" if role.given is None else "Check the name."
            )
            return f"{self.name} has no {sought}: its header reads {seen}. {way_out}{melt}"
        usual = sorted(roles, key=lambda role: role.name != "user")[: min(width, 3)]
        example = ", ".join(f"{role.name}_column={place}" for place, role in enumerate(usual))
        begins = f" It begins:{self.sheet.first_lines}\n" if self.sheet.first_lines else " "
        return (
            f"{self.name} has no header that names its {sought}.{begins}"
            f"Give the columns by position, such as {example}{melt}"
        )

    def _refuse_events(self, role: str, column: Column) -> None:
        """A column `action` of views and hovers is no item, nor `member` of flags a user."""
        events = column.matches(_EVENTS)
        few = plain(column.name) == "action" and len(column.texts) <= _MOST_EVENT_KINDS
        rivals = not all(is_context(self.header[place]) for place in self.others())
        if few and rivals and not {"propensity", "candidates"} & self.places.keys():
            rewarded = {"click", "rating"} & self.places.keys()  # then numbers are a bandit's arms
            events = column.matches(r"^[\pL _-]{3,}$" if rewarded else "")
        elif rivals and plain(column.name) == "arm":  # of an experiment, and not of a bandit
            events = events | column.matches(r"(?i)^(control|treat|variant|holdout|test)")
        if events.mean() >= 0.5:
            column.refuse(
                events[column.codes],
                f"looks like a kind of event or a flag, not the {role}'s id. Name the {role}'s "
                f"column with {role}_column=, even if it is this one.",
            )


def _name_pattern(name: str) -> str:
    """Matches the name in any case, and with or without "id"."""
    letters = r"[\W_]*".join(filter(str.isalnum, plain(name).removesuffix("id") or name))
    return rf"(?i:^[\W_]*{letters}([\W_]*id)?[\W_]*(:\w+)?$)"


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
    known = () if ids is None else set(map(str, ids.tolist()))
    return open_without_roles(argument, given, Expected(roles, header, known)).with_roles(roles)


def open_without_roles(argument: str, given: Tabular, expected: Expected) -> Table:
    if isinstance(given, pd.DataFrame):
        name, sheet = f"The DataFrame given as {argument}", frame_sheet(given)
    elif isinstance(given, str | os.PathLike | zipfile.Path):
        path = given if isinstance(given, zipfile.Path) else Path(given).expanduser()
        name, sheet = str(path), file_sheet(path, expected)
    else:
        raise SettingError(
            f"{argument} must be a DataFrame or the path of a table, not {type(given).__name__}"
        )
    return Table(name, [column.strip() for column in sheet.header], sheet)
