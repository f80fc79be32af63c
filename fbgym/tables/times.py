"""A column of times, and the order that it puts rows in."""

import warnings
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

from fbgym.arrays import Floats, Ints
from fbgym.seeding import stable_stream
from fbgym.tables.column import Column, parsed

_WAY_OUT = "Write times as numbers, or like 2024-01-31 15:04:05."
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def moments(column: Column) -> Floats:
    """For each row, a number that grows with its time; NaN where that is missing."""
    for kind in pa.int64(), pa.timestamp("ns", "UTC"), pa.timestamp("ns"):  # the quick cases
        with suppress(pa.ArrowInvalid):
            exact = column.texts.cast(kind).cast(pa.int64()).to_numpy()
            return np.asarray(exact - exact.min(), dtype=np.float64)[column.codes]
    values, unread = parsed(column)
    if unread.sum() > np.isfinite(values).sum():
        values, unread = _dates(column), unread | np.isfinite(values)
    if (wrong := unread & np.isnan(values)).any():
        column.refuse(wrong[column.codes], f"is not a time like the others. {_WAY_OUT}")
    return values[column.codes]


def _dates(column: Column) -> Floats:
    """The dates' ranks, under the format that reads the most of them."""
    texts = column.texts.to_pandas().mask(column.missing())
    with warnings.catch_warnings(action="ignore"):  # that a date does not suit `dayfirst`
        guesses = {guess_datetime_format(texts.dropna().iloc[0], first) for first in (False, True)}
    formats = ["ISO8601", *sorted(f for f in guesses if f and not f.startswith("%Y-%d"))]
    readings = [pd.to_datetime(texts, format=f, utc=True, errors="coerce").rank() for f in formats]
    best = max(readings, key=pd.Series.count)
    for other in readings:
        if other.count() == best.count() and not other.equals(best):
            differs = (other != best).to_numpy()[column.codes]
            column.refuse(differs, f"may start with the day or with the month. {_WAY_OUT}")
    return np.asarray(best, dtype=np.float64)


def time_order(times: Floats, contents: Iterable[Ints]) -> Ints:
    """Rows of one time are shuffled, alike whatever order they came in.

    Sorting them by what they hold would put the clicks, or the showings of an item, together.
    """
    if (np.diff(times) > 0).all():
        return np.arange(len(times))
    ranks = np.unique(times, return_inverse=True)[1]  # alike however the times were written
    hashes = ranks.astype(np.uint64)
    for content in contents:
        hashes = (hashes ^ (hashes >> np.uint64(32))) * _MIXER + content.astype(np.uint64)
    order = np.argsort(hashes)[stable_stream(0, "ties in time").permutation(len(times))]
    # Distinct keys need no stable sort, which is several times slower.
    return order[np.argsort(ranks[order] * len(order) + np.arange(len(order)))]
