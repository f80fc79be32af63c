"""A column of times, and the order that it puts rows in."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fbgym import checks
from fbgym.arrays import Floats, Ints
from fbgym.seeding import stable_stream
from fbgym.tables.column import Column, parsed

DATE_ORDERS = ("dmy", "mdy", "ymd")

_DAY = 86_400
_WAY_OUT = "Write times as numbers, or like 2024-01-31 15:04:05."
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_CLOCK = (  # a date, then an optional time of day; ctime puts the year last
    r"(?i)^(?P<date>.*?)(?:(?:^|[ T_:,]+|\bat )(?P<minute>\d\d?:\d\d|\d\d? ?[ap]\.?m\.?)"
    r"(?::(?P<second>\d\d(?:[.,]\d+)?))?(?P<suffix>.*?)(?P<year> \d{4})?)?$"
)
_DURATION = r"^(\d{0,8}([.,]\d*)?(e-\d+)?|\d+(:\d\d)+(\.\d+)?)$"
_ZONES = {"UTC": 0, "GMT": 0, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}
_ZONES |= {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_PLAIN_FORMATS = ("%Y %m %d", "%Y %m", "%Y %b %d", "%d %b %Y", "%b %d %Y", "%b %Y", "%b %d %y")
_FORMATS = {
    "dmy": ("%d %m %Y", "%d %m %y", "%d %b %y"),
    "mdy": ("%m %d %Y", "%m %d %y", "%d %b %y"),
    "ymd": ("%y %m %d", "%y %b %d"),
}
# Dates typed without separators. A spreadsheet drops the 0 of 01022024.
_CLOCK_DIGITS = r"((?:[01]\d|2[0-3])[0-5]\d(?:[0-5]\d)?)?"
_COMPACT = {
    "dmy": (rf"^(\d\d?)(\d\d)((?:19|20)\d\d){_CLOCK_DIGITS}$", r"^(\d\d?)(\d\d)(\d\d)()$"),
    "ymd": (rf"^((?:19|20)\d\d)(\d\d)(\d\d){_CLOCK_DIGITS}$", r"^(\d\d)(\d\d)(\d\d)()$"),
}


def moments(column: Column, date_order: str | None = None) -> Floats:
    """For each row, a number that grows with its time; NaN where that is missing."""
    checks.one_of("date_order", date_order, (None, *DATE_ORDERS))
    values, unread = _numbers(column)
    if not is_numeric(values, unread):
        return date_seconds(column, date_order, ranks_suffice=True)
    if np.isfinite(values).any() and (dates := _compact_dates(column, date_order)) is not None:
        return dates[column.codes]
    if unread.any():
        column.refuse(unread[column.codes], f"is not a time like the others. {_WAY_OUT}")
    positive = np.sort(values[values > 0])
    if len(positive) and positive[0] > 1e7 and (positive[1:] > 30 * positive[:-1]).any():
        values = unix_seconds(values)  # the column mixes units
        if (odd := (values > 0) & ((values < 3e8) | (values > 4.2e9))).any():  # 1979 to 2103
            column.refuse(odd[column.codes], f"is in another unit than other times. {_WAY_OUT}")
    elif len(positive) and positive[-1] >= 2**53:  # nanoseconds, too many for a float
        with suppress(pa.ArrowInvalid):
            values = _since_first(_present(column).cast(pa.int64()))
    return values[column.codes]


def event_times(column: Column, clock: Column | None, date_order: str | None) -> Floats:
    """As `moments`, for a date whose time of day may have a column of its own."""
    if clock is None:
        return moments(column, date_order)
    days, clocks = (
        pd.Series(moments(part, date_order)).rank(method="dense") for part in (column, clock)
    )
    return np.asarray(days * (clocks.max() + 1) + clocks)


def may_be_durations(column: Column, times: Floats, beside_a_time: bool) -> bool:
    """Whether a column holds small numbers that neither run with the rows nor count steps."""
    sample = replace(column, texts=column.texts[:100])
    if not (sample.missing() | sample.matches(_DURATION)).all():
        return False
    if any(_compact_dates(column, order) is not None for order in DATE_ORDERS):
        return False
    times = times[~np.isnan(times)]
    steps, (distinct, counts) = np.diff(times), np.unique(times, return_counts=True)
    in_order = (steps >= 0).all() or (steps <= 0).all()
    counter = len(distinct) > 2 and not np.ptp(np.diff(distinct)) and not np.ptp(counts[:-1])
    return len(distinct) > 1 and (beside_a_time or not (in_order or counter))


def unix_seconds(values: Floats) -> Floats:
    """From seconds, milli-, micro- or nanoseconds, by size: 1e11 seconds is the year 5138."""
    seconds: Floats = values / 1000.0 ** np.digitize(np.abs(values), [1e11, 1e14, 1e17])
    return seconds


def is_numeric(values: Floats, unread: Any) -> bool:
    return bool(np.isfinite(values).sum() >= unread.sum())


def _numbers(column: Column) -> tuple[Floats, Any]:
    """As `parsed`, but quick to see that millions of dates are no numbers."""
    if pc.all(pc.match_substring_regex(column.texts[:100], r"\d[-/:]\d")).as_py():
        return np.zeros(0), np.ones(1, dtype=bool)
    return parsed(column)


def date_seconds(
    column: Column, date_order: str | None = None, ranks_suffice: bool = False
) -> Floats:
    """Each row's date in seconds since 1970, or since any time if `ranks_suffice`."""
    texts = _present(column)
    for kind in pa.timestamp("ns", "UTC"), pa.timestamp("ns"):  # ISO 8601, the quick case
        with suppress(pa.ArrowInvalid):
            iso = pc.replace_substring(texts, " UTC", "Z")
            iso[:100].cast(kind)  # a cast that fails is slow
            exact = iso.cast(kind).cast(pa.int64())
            seconds = _since_first(exact) if ranks_suffice else _floats(exact) / 1e9
            return seconds[column.codes]
    parts = pc.extract_regex(texts.fill_null(""), _CLOCK).flatten()
    date, minute, second, suffix, year = (part.fill_null("") for part in parts)
    clock = _each_distinct(pc.binary_join_element_wise(minute, suffix, ""), _clock_seconds)
    second = pc.binary_join_element_wise("0", pc.replace_substring(second, ",", "."), "")
    clock += _floats(second.cast(pa.float64()))
    date = pc.binary_join_element_wise(date, year, "")
    if pc.all(pc.equal(date, "")).as_py() and ranks_suffice:  # times of day alone
        date = pc.if_else(texts.is_null(), "", pa.repeat("1970-01-01", len(date)))
    readings = [
        _each_distinct(date, _day_seconds, order) + clock
        for order in ([date_order] if date_order else DATE_ORDERS)
    ]
    best = max(readings, key=lambda reading: np.isfinite(reading).sum())
    if (wrong := np.isnan(best) & ~column.missing()).any():
        column.refuse(wrong[column.codes], f"is not a time like the others. {_WAY_OUT}")
    return _agreed(column, readings, ranks_suffice)[column.codes]


def _agreed(column: Column, readings: Sequence[Floats], ranks_suffice: bool) -> Floats:
    """The reading of the dates that the other plausible ones agree with."""
    most = max(np.isfinite(reading).sum() for reading in readings)
    complete = [reading for reading in readings if np.isfinite(reading).sum() == most]
    # Taking the day of 31/01/24 for its year would scatter one month over decades.
    spans = [np.ptp(reading[np.isfinite(reading)]) if most else 0 for reading in complete]
    limit = 2 * min(spans) + 366 * _DAY
    best, *others = (r for r, span in zip(complete, spans, strict=True) if span <= limit)
    for other in others:
        pair = [pd.Series(r).rank().to_numpy() if ranks_suffice else r for r in (best, other)]
        if (differs := (pair[0] != pair[1]) & np.isfinite(best)).any():
            way_out = 'Say which with date_order="dmy", "mdy" or "ymd".'
            column.refuse(
                differs[column.codes],
                "may start with the day or with the month or year. "
                + (way_out if ranks_suffice else "Write it in ISO 8601, like 2024-01-31."),
            )
    return best


def _compact_dates(column: Column, date_order: str | None) -> Floats | None:
    """The distinct cells' seconds, if all of them are dates such as 31012024 or 202401311504."""
    texts, readings = _present(column), []
    for order in [date_order] if date_order else DATE_ORDERS:
        for pattern in _COMPACT["ymd" if order == "ymd" else "dmy"]:
            for cells in texts[:100], texts:  # the first few rule out most columns
                fields = cells.to_pandas().str.removesuffix(".0").str.extract(pattern)
                dates = pa.array(fields[0] + " " + fields[1] + " " + fields[2]).fill_null("")
                seconds = _each_distinct(dates, _day_seconds, order)
                if np.isnan(seconds).sum() > cells.null_count:
                    break
            else:
                # Numbers of six digits often spell dates by chance, but then decades apart.
                if "19|20" in pattern or np.nanmax(seconds) - np.nanmin(seconds) < 1000 * _DAY:
                    hhmmss = fields[3].fillna("").str.ljust(6, "0").astype(float).to_numpy()
                    readings.append(seconds + hhmmss / 3)  # in order, and less than a day
    return _agreed(column, readings, ranks_suffice=True) if readings else None


def _day_seconds(dates: "pd.Series[str]", order: str) -> Floats:
    dates = dates.str.replace(
        r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b", "", regex=True
    )
    dates = dates.str.replace(r"([A-Za-z]{3})[A-Za-z]*", r" \1 ", regex=True)
    dates = dates.str.replace(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", regex=True)
    dates = dates.str.replace(r"[^0-9A-Za-z]+", " ", regex=True).str.strip()
    seconds = np.full(len(dates), np.nan)
    for format in (*_FORMATS[order], *_PLAIN_FORMATS):
        if (left := np.isnan(seconds) & (dates != "").to_numpy()).any():
            seconds[left] = _since_1970(dates[left], format)
    return seconds


def _clock_seconds(clocks: "pd.Series[str]") -> Floats:
    """Seconds from midnight UTC to a time such as 3:04 pm EST."""
    clocks = clocks.str.upper().str.replace(r"\.|\(.*\)|\[.*\]|(GMT|UTC)(?=[-+])", "", regex=True)
    for zone, hours in _ZONES.items():
        clocks = clocks.str.replace(rf"\b{zone}$", f"{hours:+03}:00", regex=True)
    clocks = clocks.str.replace(r"\s+|\u202f", " ", regex=True)
    readable = clocks.str.fullmatch(r"[\d:]* ?([AP]M)? ?(Z|[-+][\d:]+)? ?")
    return _since_1970(("1970-01-01 " + clocks).where(readable), "mixed")


def _since_1970(texts: "pd.Series[str]", format: str) -> Floats:
    times = pd.to_datetime(texts, format=format, utc=True, errors="coerce")
    return (times - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds().to_numpy()


def _each_distinct(texts: Any, parse: Any, *arguments: str) -> Floats:
    """Millions of times share a few thousand days and minutes."""
    encoded = texts.dictionary_encode()
    distinct = pd.Series(encoded.dictionary.to_pylist(), dtype=object)
    return np.array(parse(distinct, *arguments)[encoded.indices.to_numpy()])


def _present(column: Column) -> Any:
    """The distinct cells, with null for those that are missing."""
    short = np.asarray(pc.less(pc.binary_length(column.texts), 8))  # a search of all would be slow
    return pc.if_else(column.missing(), None, column.texts) if short.any() else column.texts


def _since_first(integers: Any) -> Floats:
    return _floats(pc.subtract(integers, pc.min(integers)))


def _floats(values: Any) -> Floats:
    return np.asarray(values.to_numpy(zero_copy_only=False), dtype=np.float64)


def time_order(times: Floats, contents: Iterable[Ints]) -> Ints:
    """The rows by time. Those of one time are shuffled, alike whatever order they came in.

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
