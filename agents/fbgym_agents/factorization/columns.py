"""Checked columns of a table of ratings."""

import numpy as np
import pandas as pd
from pandas.api import types

from fbgym.arrays import Bools, Floats, Ints
from fbgym.errors import DataError

_LATEST_SECOND = 1e11  # the year 5138; as milliseconds it is 1973


def require(table: pd.DataFrame, *names: str) -> None:
    if not isinstance(table, pd.DataFrame):
        raise DataError(f"Ratings come as a pandas DataFrame, not as {type(table).__name__}")
    for name in names:
        copies = list(table.columns).count(name)
        if copies != 1:
            found = ", ".join(map(repr, table.columns)) or "none"
            raise DataError(
                f"The table needs one column named {name!r} and has {copies}. "
                f"Its columns: {found}. Add or rename one."
            )


def numbered_ids(table: pd.DataFrame, name: str) -> tuple[Ints, pd.Index]:
    """Each row's number, and the distinct ids in order of appearance."""
    require(table, name)
    codes, ids = pd.factorize(table[name])
    _refuse(table[name], codes < 0, "an id")
    return codes, pd.Index(np.asarray(ids)).infer_objects()


def known_ids(table: pd.DataFrame, name: str, known: pd.Index) -> Ints:
    """Each row's position in `known`, or -1."""
    codes, ids = numbered_ids(table, name)
    kinds = [_kind(index) for index in (ids, known)]
    if len(ids) and len(known) and set(kinds) == {"text", "numbers"}:
        raise DataError(
            f"Column {name!r} holds {kinds[0]}, but the model was fitted on {kinds[1]}, "
            "so no id would be recognised. Convert the column."
        )
    return known.get_indexer(ids)[codes]


def numbers(table: pd.DataFrame, name: str) -> Floats:
    require(table, name)
    values = pd.to_numeric(table[name], errors="coerce").to_numpy(np.float64, na_value=np.nan)
    _refuse(table[name], ~np.isfinite(values), "a finite number")
    return values


def confidences(table: pd.DataFrame) -> Floats:
    values = numbers(table, "confidence")
    _refuse(table["confidence"], values < 0, "a number of 0 or more")
    if not values.any():
        raise DataError("Every confidence is 0, which leaves nothing to fit")
    return values


def days(table: pd.DataFrame) -> Floats:
    """The `time` column as days since 1970. Times without a zone are taken as UTC."""
    require(table, "time")
    column = table["time"]
    if _kind(pd.Index(column)) == "numbers":
        seconds = numbers(table, "time")
        _refuse(column, np.abs(seconds) > _LATEST_SECOND, "Unix seconds (not milliseconds)")
    else:
        spelled = column.astype(str) if column.dtype == object else column
        moments = pd.to_datetime(spelled, utc=True, format="ISO8601", errors="coerce")
        _refuse(column, moments.isna().to_numpy(), "a datetime, Unix seconds or ISO 8601 text")
        seconds = (moments - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()
    return seconds / 86_400


def _kind(index: pd.Index) -> str:
    if types.is_numeric_dtype(index.infer_objects()):
        return "numbers"
    return "text" if index.inferred_type == "string" else "other"


def _refuse(column: pd.Series, bad: Bools, wanted: str) -> None:
    if bad.any():
        label, value = next(iter(column[bad].items()))
        raise DataError(
            f"Column {column.name!r} must hold {wanted} in every row, but row {label} holds "
            f"{value!r} ({bad.sum():,} of {len(bad):,} rows are bad). Mend or drop those rows."
        )
