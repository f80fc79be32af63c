"""The columns of a table of ratings, read by the rules of `fbgym.tables`, with no gap allowed."""

from typing import Any

import numpy as np
import pandas as pd

from fbgym.arrays import Floats, Ints, Labels
from fbgym.errors import DataError
from fbgym.tables.column import Column, column_of, labels, numbers, places_among
from fbgym.tables.roles import ITEM, RATING, USER, Role
from fbgym.tables.table import open_table
from fbgym.tables.times import DAY, moments

_ROLES = {"user": USER, "item": ITEM, "rating": RATING, "time": Role("time", ("timestamp",), False)}


def as_table(rows: Any, n_columns: tuple[int, ...] = (2, 3)) -> pd.DataFrame:
    """A DataFrame with the model's column names. An array's are user, item and rating."""
    if not isinstance(rows, pd.DataFrame) or isinstance(rows.columns, pd.RangeIndex):
        if np.ndim(rows) != 2 or np.shape(rows)[1] not in n_columns:
            raise DataError(
                "X must be a DataFrame with named columns, or an array of user and item, with the "
                "rating in y or else in a third column"
            )
        return pd.DataFrame(rows).rename(columns=dict(enumerate(_ROLES)))
    wanted = [role for name, role in _ROLES.items() if name not in rows]
    found = open_table("X", rows, wanted)
    cells = found.sheet.cells(list(found.places.values()))
    return rows.assign(**{name: c.array for name, c in zip(found.places, cells, strict=True)})


def column(table: pd.DataFrame, name: str) -> Column:
    if (copies := list(table.columns).count(name)) != 1:
        found = ", ".join(map(repr, table.columns))
        raise DataError(f"X needs one column named {name!r} and has {copies}. It has {found}.")
    return column_of("The table of ratings", name, table[name])


def numbered_ids(table: pd.DataFrame, name: str) -> tuple[Ints, Labels]:
    """Each row's number, and the distinct ids in order of appearance."""
    ids, places = labels(cells := column(table, name))
    if (places < 0).any():
        cells.refuse(places < 0, "is not an id. Correct the row, or drop it.")
    codes, firsts = pd.factorize(places)
    return codes, ids[firsts]


def known_ids(table: pd.DataFrame, name: str, known: "pd.Index[Any]") -> Ints:
    """Each row's position in `known`, or -1."""
    codes, ids = numbered_ids(table, name)
    return places_among(known.to_numpy(), column_of("X", name, pd.Series(ids))).astype(np.int64)[
        codes
    ]


def finite(table: pd.DataFrame, name: str, least: float = -np.inf) -> Floats:
    values = _as_they_are(table, name)
    values = numbers(column(table, name)) if values is None else values
    if (wrong := ~(np.isfinite(values) & (values >= least))).any():
        wanted = "a finite number" if least < 0 else f"a number of {least:g} or more"
        column(table, name).refuse(wrong, f"is not {wanted}. Correct the row, or drop it.")
    return values


def days(table: pd.DataFrame) -> Floats:
    """The `time` column as days since 1970. Times without a zone are taken as UTC."""
    seconds = _as_they_are(table, "time")
    if seconds is None or not ((seconds > 1e8) & (seconds < 1e10)).all():  # not plain Unix seconds
        seconds = moments(column(table, "time"), order_only=False)
    if (gaps := np.isnan(seconds)).any():
        column(table, "time").refuse(gaps, "is not a time. Correct the row, or drop it.")
    return seconds / DAY


def _as_they_are(table: pd.DataFrame, name: str) -> Floats | None:
    """A column of numbers needs no parsing."""
    cells = table.get(name)
    numeric = isinstance(cells, pd.Series) and cells.dtype.kind in "iuf"
    return table[name].to_numpy(np.float64, na_value=np.nan) if numeric else None
