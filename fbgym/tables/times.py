"""A column of times, and the order that it puts rows in."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fbgym import checks
from fbgym.arrays import Floats, Ints
from fbgym.seeding import stable_stream
from fbgym.tables.column import Column, parsed

Texts: TypeAlias = "pd.Series[str]"

DATE_ORDERS = {"dmy": "%d %m %Y", "mdy": "%m %d %Y", "ymd": "%Y %m %d"}
DAY = 86_400

_UNLIKE = "is not a time like the others. Write times as numbers, or like 2024-01-31 15:04:05."
_PLAIN_DATES = (
    "%Y %m %d",
    "%Y %m",
    "%m %Y",
    "%Y %b %d",
    "%d %b %Y",
    "%b %d %Y",
    "%b %Y",
    "%b %d %y",
)
_DATE_AND_CLOCK = (  # C's ctime puts the year last
    r"(?i)^(?P<date>.*?)(?:(?:^|[ T_:,]+|\bat )(?P<minute>\d\d?:\d\d|\d\d? ?[ap]\.?m\.?)"
    r"(?::(?P<second>\d\d(?:[.,]\d+)?))?(?P<suffix>.*?)(?P<year> \d{4})?)?$"
)
_MONTH_AND_YEAR = r"^(0?[1-9]|1[0-2])\.(19|20)\d\d$"  # these two also read as decimals
_SHORT_DATE = r"^([0-2]?\d|3[01])\.\d\d?$"
_ZONES = {"UTC": 0, "GMT": 0, "Z": 0, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}
_ZONES |= {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def moments(column: Column, date_order: str | None = None, order_only: bool = True) -> Floats:
    """Each row's time in seconds since 1970, or NaN where it has none.

    With `order_only`, any number that grows with the time will do. Then dates that may be read in
    two ways are accepted if both give one order.
    """
    checks.one_of("date_order", date_order, (None, *DATE_ORDERS))
    orders, texts = [date_order] if date_order else list(DATE_ORDERS), _present(column)
    if texts.null_count == len(texts):
        return np.full(len(column.codes), np.nan)
    for kind in pa.timestamp("ns", "UTC"), pa.timestamp("ns"):  # ISO 8601, the quick case
        with suppress(pa.ArrowInvalid):
            for cells in texts.drop_null()[:100], texts:  # a cast that fails is slow
                exact = pc.replace_substring(cells, " UTC", "Z").cast(kind).cast(pa.int64())
            return (_since_first(exact) if order_only else _floats(exact) / 1e9)[column.codes]
    sample = replace(column, texts=texts.drop_null()[:100])
    values, unread = parsed(sample)
    if unread.sum() > np.isfinite(values).sum() or sample.matches(_MONTH_AND_YEAR).all():
        readings = _spelled_dates(texts, orders)
    elif sample.matches(_SHORT_DATE).all() and (
        sample.matches(r"^0\d").any() or re.search("(?i)date|day|month", column.name)
    ):
        column.refuse(~column.missing()[column.codes], "may be part of a date. Write it in full.")
    elif not (readings := _dates_in_digits(texts, orders)):
        return _numbers(column, order_only)[column.codes]
    return _agreed(column, readings, order_only)[column.codes]


def _numbers(column: Column, order_only: bool) -> Floats:
    """Unix times are told apart by size: 1e11 is the year 5138 in seconds, 1973 in milliseconds."""
    values, unread = parsed(column)
    if unread.any():
        column.refuse(unread[column.codes], _UNLIKE)
    if "E" in column.texts[int(np.nan_to_num(values).argmax())].as_py():
        rounded = column.matches(r"^\d([.,]\d{1,5})?E\+(09|1\d)$")
        if rounded.any():
            column.refuse(rounded[column.codes], "is a time that a spreadsheet has rounded.")
    if (values > 3e8).any() and not ((values != 0) & (values != -1) & (values <= 3e8)).any():
        values = np.where(values > 0, values, np.nan)  # among Unix times, 0 and -1 stand for none
    seconds: Floats = values / 1000.0 ** np.digitize(np.abs(values), [1e11, 1e14, 1e17])
    large = np.sort(values[values > 1e4])
    if (large[1:] > np.maximum(30 * large[:-1], 3e8)).any():  # the column mixes units
        if (odd := (values > 1e4) & ((seconds < 3e8) | (seconds > 4.2e9))).any():  # 1979 to 2103
            column.refuse(odd[column.codes], f"is in another unit, or {_UNLIKE}")
        return seconds
    if order_only and (large >= 2**53).any():  # nanoseconds have more digits than a float
        with suppress(pa.ArrowInvalid):
            return _since_first(_present(column).cast(pa.int64()))
    return values if order_only else seconds


def _dates_in_digits(texts: Any, orders: Sequence[str]) -> dict[str, Floats]:
    """The readings of numbers such as 31012024 or 202401311504, if they are dates."""
    readings = {}
    for order in orders:
        for cells in texts.drop_null()[:100], texts:  # the first few rule out most columns
            digits = cells.to_pandas().str.removesuffix(".0")
            digits = digits.mask(digits.str.len() % 2 == 1, "0" + digits)  # spreadsheets drop a 0
            date, lengths = DATE_ORDERS[order].replace(" ", ""), digits.str.len()
            formats = {6: date.lower(), 8: date, 12: f"{date}%H%M", 14: f"{date}%H%M%S"}
            seconds = np.fmax.reduce(
                [_parse(digits.where(lengths == n), f) for n, f in formats.items()]
            )
            seconds[(seconds < -2.2e9) | (seconds > 4.1e9)] = np.nan  # outside 1900 to 2099
            dates = seconds[np.isfinite(seconds)]
            if len(dates) < digits.count() * (0.7 if lengths.min() > 6 else 1):
                break
            # Numbers of six digits often spell dates by chance, but then decades apart.
            if lengths.min() == 6 and np.ptp(dates) > 1000 * DAY:
                break
        else:
            readings[order] = seconds
    return readings


def _spelled_dates(texts: Any, orders: Sequence[str]) -> dict[str, Floats]:
    """Days and times of day are parsed apart, since millions of times share a few thousand."""
    texts = pc.replace_substring_regex(texts, r"^(\d{8})[T ](\d\d)(\d\d)(\d\d)", r"\1 \2:\3:\4")
    parts = pc.extract_regex(texts.fill_null(""), _DATE_AND_CLOCK).flatten()
    date, minute, second, suffix, year = (part.fill_null("") for part in parts)
    clock = _each_distinct(_clock_seconds, minute, suffix)
    clock += _floats(_joined("0", pc.replace_substring(second, ",", ".")).cast(pa.float64()))
    if not pc.max(date).as_py():  # times of day alone
        return {orders[0]: np.where(pc.equal(minute, ""), np.nan, clock)}
    return {o: _each_distinct(partial(_day_seconds, order=o), date, year) + clock for o in orders}


def _day_seconds(dates: Texts, order: str) -> Floats:
    for pattern, plain in (
        (r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b| utc$", ""),
        (r"([A-Za-z]{3})[A-Za-z]*", r" \1 "),
        (r"^(\d\d?)(\d\d)(19\d\d|20\d\d)$", r"\1 \2 \3"),
        (r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3"),
        (r"[^0-9A-Za-z]+", " "),
    ):
        dates = dates.str.replace(pattern, plain, regex=True).str.strip()
    own = DATE_ORDERS[order]
    formats = own, own.lower(), "%y %b %d" if order == "ymd" else "%d %b %y", *_PLAIN_DATES
    seconds: Floats = pd.DataFrame([_parse(dates, f) for f in formats]).bfill().to_numpy()[0]
    return seconds


def _clock_seconds(clocks: Texts) -> Floats:
    """Seconds from midnight UTC to a time such as 3:04 pm EST."""
    clocks = clocks.str.upper().str.replace(
        r"[.\s]|\(.*\)|\[.*\]|(GMT|UTC)(?=[-+])", "", regex=True
    )
    parts = clocks.str.extract(r"^([\d:]*(?:[AP]M)?)([-+][\d:]+)?([A-Z/_]*)$")
    zones = parts[2].where(parts[1].isna(), "").replace("", "UTC")
    hours = zones.map(_ZONES).fillna(0 if zones[clocks != ""].nunique() == 1 else np.nan)
    times = _parse("1970-01-01 " + parts[0] + parts[1].fillna(""), "mixed")
    return times - 3600 * hours.to_numpy(float)


def _agreed(column: Column, readings: dict[str, Floats], order_only: bool) -> Floats:
    """The one reading of the dates that every plausible order of day, month and year gives."""
    most = max(np.isfinite(seconds).sum() for seconds in readings.values())
    full = {order: r for order, r in readings.items() if np.isfinite(r).sum() == most}
    best = next(iter(full.values()))
    if (wrong := np.isnan(best) & ~np.asarray(_present(column).is_null())).any():
        column.refuse(wrong[column.codes], _UNLIKE)
    spans = {order: np.nanmax(seconds) - np.nanmin(seconds) for order, seconds in full.items()}
    if spans.get("ymd", 0) > 2 * min(spans.values()) + 366 * DAY:
        del full["ymd"]  # taking the day of 31/01/24 for its year scatters a month over decades
    for other in full.values():
        if order_only and not np.array_equal(best, other, equal_nan=True):
            differs = pd.Series(best).rank().to_numpy() != pd.Series(other).rank().to_numpy()
        else:
            differs = best != other
        if (differs := differs & np.isfinite(best)).any():
            way_out = 'Say which with date_order="dmy", "mdy" or "ymd".'
            column.refuse(
                differs[column.codes],
                "may start with the day or with the month or year. "
                + (way_out if order_only else "Write it in ISO 8601, like 2024-01-31."),
            )
    return best


def _parse(texts: Texts, format: str) -> Floats:
    times = pd.to_datetime(texts, format=format, utc=True, errors="coerce")
    return (times - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds().to_numpy()


def _each_distinct(parse: Callable[[Texts], Floats], *parts: Any) -> Floats:
    encoded = _joined(*parts).dictionary_encode()
    distinct = pd.Series(encoded.dictionary.to_pylist(), dtype=object)
    return np.array(parse(distinct)[encoded.indices.to_numpy()])


def _joined(*parts: Any) -> Any:
    return pc.binary_join_element_wise(*parts, "")


def _present(column: Column) -> Any:
    """The distinct cells, with null for those that are missing."""
    short = np.asarray(pc.less(pc.binary_length(column.texts), 8))  # a search of all would be slow
    return pc.if_else(column.missing(), None, column.texts) if short.any() else column.texts


def _since_first(integers: Any) -> Floats:
    return _floats(pc.subtract(integers, pc.min(integers)))


def _floats(values: Any) -> Floats:
    return np.asarray(values.to_numpy(zero_copy_only=False), dtype=np.float64)


def event_times(column: Column, clock: Column | None, date_order: str | None) -> Floats:
    """As `moments`, for a date whose time of day may have a column of its own."""
    if clock is None:
        return moments(column, date_order)
    days = pd.Series(moments(column, date_order)).rank(method="dense")
    clocks = pd.Series(moments(clock, "ymd")).rank(method="dense")  # 101112 stays a number's order
    return np.asarray(days * (clocks.max() + 1) + clocks)


def may_be_durations(column: Column) -> bool:
    """Whether a column holds small numbers, or minutes and seconds."""
    sample = replace(column, texts=column.texts[:100])
    short = sample.matches(r"^-?(\d{0,8}([.,]\d*)?(e-\d+)?|\d+(:\d\d)+(\.\d+)?)$")
    dates = _dates_in_digits(_present(sample), list(DATE_ORDERS))
    return bool((sample.missing() | short).all()) and not dates


def looks_like_times(column: Column) -> bool:
    """Whether a column holds dates, or Unix times since 2001."""
    timed = column.matches(
        r"^(1\d{9}(\d{3})*(\.\d+)?|20\d\d[01]\d[0-3]\d)$|\d[-/. ]\w+[-/., ]+\d\d"
    )
    return bool(2 * timed.sum() > len(timed))


def runs_with_rows(times: Floats) -> bool:
    """Whether the times are sorted, or count steps of one size."""
    times = times[~np.isnan(times)]
    steps, (distinct, counts) = np.diff(times), np.unique(times, return_counts=True)
    counter = len(distinct) > 2 and not np.ptp(np.diff(distinct)) and not np.ptp(counts[:-1])
    return bool(counter or (steps >= 0).all() or (steps <= 0).all())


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
