"""Every list of times here has the order second, third, first."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fbgym.errors import DataError
from fbgym.tables.times import moments
from tests.tables.reading import column, played_order

DATES = pd.to_datetime(["2024-02-01", "2024-01-02", "2024-01-13"])


@pytest.mark.parametrize(
    "times",
    [
        ("100", "9", "10"),
        ("1,5", "0,25", "1"),
        (2**62 + 2, 2**62, 2**62 + 1),
        (1700000120, 1700000000000, 1700000060000),
        (1700000120.5, 1700000000000000, 1700000060000000000),
        (1022024, 30012024, 31012024),
        ("01022024", "30012024", "31012024"),
        (1012024, 12302023, 12312023),
        (20240201, 20231231, 20240113),
        ("010224", "300124", "310124"),
        ("010220240900", "310120240900", "310120241000"),
        (20240201, 202401020900, 20240113090000),
        ("2024-02-01", "2023-12-31 23:00", "2024-01-13T08:00:00.5"),
        ("2024-01-01 09:00-05:00", "2024-01-01 12:00+02:00", "2024-01-01 11:00+00:00"),
        ("2024-11-03 02:10:00 UTC", "2024-11-03 01:30:00 UTC", "2024-11-03 01:30:00.123 UTC"),
        ("2024-11-03 01:10:00 EST", "2024-11-03 01:30:00 EDT", "2024-11-03 05:40:00 GMT"),
        ("2024-01-01 12:00:00 +0000 UTC", "2024-01-01 12:00:00 +0200 EET", "2024-01-01 11:00 utc"),
        ("01.02.2024", "02.01.2024", "13.01.2024"),
        ("01/02/24", "30/01/24", "31/01/24"),
        ("01/01/00", "30/12/99", "31/12/99"),
        ("2/1/2024 09:00", "1/2/2024 09:00", "1/13/2024 09:00"),
        ("1/13/24 1:00 PM", "1/13/24 12:30 AM", "1/13/24 12:30 PM"),
        ("2024-01-13 1pm", "2024-01-13 9:05:07 a.m.", "2024-01-13 11:00\u202fam"),
        ("1:00 PM", "12:30 AM", "9:00"),
        ("1-Feb-24", "30-Jan-24", "31-Jan-24"),
        ("February 1st, 2024", "Jan 2, 2024 at 3:04 PM", "13 January 2024"),
        ("02 1, 2014", "12 30, 2013", "01 13, 2014"),
        (
            "Thu Feb 01 00:00:00 +0000 2024",
            "Tue Jan  2 00:00:00 2024",
            "Sat, 13 Jan 2024 08:00 GMT",
        ),
        ("01/Feb/2024:00:00:00 +0000", "02/Jan/2024:00:00:00 +0000", "13/Jan/2024:00:00:00 +0000"),
        ("20240201T000000Z", "20240102T090000Z", "20240102T100000Z"),
        ("2024/2/1", "2024/1/2", "2024/1/13"),
        ("2024年2月1日", "2024年1月2日", "2024年1月13日"),
        ("2024-01-13 10:30 IST", "2024-01-13 09:15 IST", "2024-01-13 09:45 IST"),
        ("01022024 09:00", "31012024 09:00", "31012024 10:00"),
        ("01.2024", "11.2023", "12.2023"),
        ("2024-02", "2023-12", "2024-01"),
        DATES,
        DATES.tz_localize("Asia/Tokyo"),
        DATES.date,
        DATES.to_period("D"),
        pd.PeriodIndex(["2024Q2", "2023Q4", "2024Q1"], freq="Q"),
        pd.to_timedelta([100, 9, 10], "h"),
    ],
    ids=lambda times: str(times[0]),
)
def test_times_are_ordered_as_times_and_not_as_text(times):
    assert played_order(times) == [1, 2, 0]


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    st.lists(st.integers(0, 10**6), min_size=2, max_size=8, unique=True),
    st.sampled_from(["%d/%m/%y %I:%M %p", "%m-%d-%Y %H:%M UTC", "%d%m%Y%H%M", "%y.%m.%d %H:%M"]),
)
def test_dates_are_in_their_true_order_or_refused(minutes, format):
    times = (pd.Timestamp("2023-01-01") + pd.to_timedelta(minutes, "min")).strftime(format)
    order = {"d": "dmy", "m": "mdy", "y": "ymd"}[format[1]]
    assert played_order(times, date_order=order) == np.argsort(minutes).tolist()
    try:
        outcome = played_order(times)
    except DataError as error:
        outcome = "date_order=" in str(error)
    assert outcome in (True, np.argsort(minutes).tolist())


@pytest.mark.parametrize("times", [("01/02/2024", "02/01/2024"), ("01022024", "02012024")])
def test_dates_that_could_be_in_two_orders_need_a_choice(times):
    with pytest.raises(DataError, match=r"day or with the month.*date_order="):
        played_order(times)
    assert played_order(times, date_order="dmy") == [1, 0]
    assert played_order(times, date_order="mdy") == [0, 1]


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (("1700000120", "2023-11-14 22:13:20", "2023-11-14"), "'1700000120' is not a time"),
        (("30.01", "31.01", "01.02"), "part of a date"),
        (("2024-01-01", "soon"), "'soon' is not a time"),
        (("13/01/2024", "14/01/2024", "01/15/2024"), "'01/15/2024' is not a time like"),
        (("2024-01-01 10:00 XYZT", "2024-01-01 11:00 UTC"), "XYZT' is not a time"),
        ((20240131, 20240130, 1700000000), "unit"),
        ((45322.5, 1700000000, 1700000060), "unit"),
        ((30012024, 31012024, 1022024, 32012024), "'32012024' is not a time like"),
        (("1.70E+12", "1.71E+12", "1.70E+12"), "rounded"),
    ],
)
def test_a_time_unlike_the_others_is_refused(times, cause):
    with pytest.raises(DataError, match=cause):
        played_order(times)


def test_0_among_unix_times_is_no_time():
    assert played_order([1700000009, 0, 1700000001]) == [1, 0]  # of the two items left


def test_plain_numbers_are_not_taken_for_dates():
    for start in 0, 10_000, 100_000, 1_000_000, 10_000_000, 881_250_949:
        numbers = start + np.random.default_rng(0).permutation(500) * 7
        assert np.argsort(moments(column(*numbers))).tolist() == np.argsort(numbers).tolist()


@pytest.mark.parametrize("durations", [[40, 30, 2, 1], [4.5, 0.2, 3.0, 1], ["0:40", "0:02"] * 2])
@pytest.mark.parametrize("other", ["created_at", "happened"])
def test_a_duration_called_time_never_orders_the_events(durations, other):
    others = {other: [f"2024-01-0{day}" for day in (2, 1, 3, 4)]}
    with pytest.raises(DataError, match=r"may be a duration.*time_column="):
        played_order(durations, "time", others)
    assert played_order(durations, "time", others, time_column=other) == [1, 0, 2, 3]
    assert played_order(durations, "time", others, time_column=False) == [0, 1, 2, 3]


def test_a_column_called_time_is_used_where_it_holds_times_or_counts_steps():
    for times in [3, 1, 2], [1700000003, 1700000000, 1700000001], DATES:
        assert played_order(times, "time") == [1, 2, 0]
    with pytest.raises(DataError, match="may be a duration"):
        played_order([40, 2, 30, 1], "time")


def test_a_date_and_a_time_of_day_can_be_joined():
    dates = {"date": ["2024-01-02", "2024-01-01", "2024-01-01"]}
    assert played_order(["8:00", "9:00", "1:00 pm"], "time", dates, time_column="date,time") == [
        1,
        2,
        0,
    ]
