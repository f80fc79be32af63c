"""One thing has one id, two things have two, and a gap is nobody."""

import json

import numpy as np
import pandas as pd
import pytest

from fbgym.errors import DataError
from fbgym.tables.column import labels
from fbgym.tables.own_interactions import load_interactions
from fbgym.tables.own_log import load_log
from tests.tables.reading import clicks_of, column, edges_in, saved


@pytest.mark.parametrize(
    ("cells", "ids", "places"),
    [
        ((10, 9, 10), [9, 10], [1, 0, 1]),
        (("10", "9"), ["9", "10"], [1, 0]),
        ((10.0, np.nan, 9.0), [9, 10], [1, -1, 0]),
        (("10.0", "", "9.0"), ["9", "10"], [1, -1, 0]),
        (("1", "1.0", "1.00", "1,0", '="1"', "x"), ["1", "x"], [0, 0, 0, 0, 0, 1]),
        (("1", "1.000", "12.000", "1234.000"), ["1", "12", "1234"], [0, 0, 1, 2]),
        (("1e+05", "100000", "1.250000000000000000e+02"), ["125", "100000"], [1, 1, 0]),
        ((1, 1.0, "1"), ["1"], [0, 0, 0]),
        (("1", "999", "1.000"), ["1", "999", "1000"], [0, 1, 2]),
        (("7", "1,400", "2,000,001", ""), ["7", "1400", "2000001"], [0, 1, 2, -1]),
        (("7", "8", "Total"), ["7", "8"], [0, 1, -1]),
        (("Total", "Shell", "Total"), ["Shell", "Total"], [1, 0, 1]),
        ((10**12, 2 * 10**17), [10**12, 2 * 10**17], [0, 1]),
        ((9780000000000, 9780000000001), [9780000000000, 9780000000001], [0, 1]),
        (("1.1", "1.10"), ["1.1", "1.10"], [0, 1]),
        (("12e3", "12E3", "a9f0"), ["12E3", "12e3", "a9f0"], [1, 0, 2]),
        ((7, "007"), ["007", "7"], [1, 0]),
        ((2**70, 2**70 + 1), [str(2**70), str(2**70 + 1)], [0, 1]),
        (("caf\u00e9", "cafe\u0301", "\u00a0café\u200b"), ["café"], [0, 0, 0]),
        (("\ud55c", "\u1112\u1161\u11ab"), ["\ud55c"], [0, 0]),
        (("10", "NA", "Null"), ["10"], [0, -1, -1]),
        (("u1", "NULL", r"\N", "nan", "None", "#N/A", "[NULL]", "NA"), ["u1"], [0] + [-1] * 7),
        (("Nan", "Nat", "Bob"), ["Bob", "Nan", "Nat"], [1, 2, 0]),
        (("FR", "NA", ""), ["FR", "NA"], [0, 1, -1]),
    ],
)
def test_ids_keep_their_meaning(cells, ids, places):
    assert [part.tolist() for part in labels(column(*cells))] == [ids, places]


@pytest.mark.parametrize(
    "cells",
    [
        ("9.78E+12", "439023483"),
        ("9,78E+12", "x"),
        ("9.780439023e+12", "1"),
        ("1.2E+05", "7"),
        ("9.78E12", "9.79E12", "439023483"),
        (2.0**60, 1.0),
        (9.78e12, 9.78e12, 439023483.0),
        ("9780440000000", "9780000000000", "034545104X"),
        ("1234567890123450000", "1234567890123460000", "7"),
        ("1234567890123456768.0", "1"),
        tuple(np.float32([2**24 + 1, 5])),
    ],
)
def test_ids_that_were_rounded_are_refused(cells):
    with pytest.raises(DataError, match="rounded"):
        labels(column(*cells))


@pytest.mark.parametrize("cells", [([1, 2], [3]), ("[1, 2]", "[3]"), ("['a', 'b']", "[]")])
def test_lists_of_ids_are_refused_with_the_way_to_make_rows_of_them(cells):
    with pytest.raises(DataError, match="explode"):
        labels(column(*cells))


def test_a_workbook_keeps_isbns_and_refuses_ids_of_over_15_digits(tmp_path):
    path, isbns = tmp_path / "a.xlsx", [9780439023481, 9780439023498]
    pd.DataFrame({"user": 1, "item": isbns}).to_excel(path)
    assert clicks_of(path) == {(1, isbn) for isbn in isbns}
    pd.DataFrame({"user": 1, "item": [10**17 + 1, 10**17 + 2]}).to_excel(path)
    with pytest.raises(DataError, match="rounded"):
        clicks_of(path)


def test_missing_ids_are_counted(tmp_path):
    data = load_interactions(saved(tmp_path, "user,item\nu1,a\nNULL,b\n\\N,a\nnan,b\nu2,NULL\n"))
    assert (data.user_ids.tolist(), data.item_ids.tolist()) == (["u1"], ["a"])
    assert data.notes == ("Rows dropped for a missing user, item or rating: 4",)


def test_every_table_spells_an_id_alike(tmp_path):
    data = load_interactions(
        pd.DataFrame({"user": [1, 2], "item": ["caf\u00e9", "tea"]}),
        graph=saved(tmp_path, "user,friend\n1.0,2\nNULL,1\n"),
        item_features=pd.DataFrame({"item": ["cafe\u0301", "tea"], "kind": ["a", "b"]}),
    )
    assert edges_in(data) == {(1, 2), (2, 1)}
    np.testing.assert_array_equal(data.item_features, np.eye(2))
    log = pd.DataFrame(
        {"item": ["1.0", "2"], "click": 1, "candidates": ["[1, 2.0]", "[1.0, 2, nan]"]}
    )
    assert load_log(log).pools.tolist() == [[0, 1]]


@pytest.mark.parametrize(
    "write", ["|".join, ";".join, list, str, json.dumps, lambda x: str(np.array(x))]
)
def test_candidates_may_be_titles(write):
    titles = ["'Til Dawn", "(500) Days", "Film, The", "Heat (1995)"]
    pools = [titles, titles[::-1], titles[2:3]]
    log = pd.DataFrame({"item": "Film, The", "click": 1, "candidates": list(map(write, pools))})
    data = load_log(log)
    assert (data.item_ids.tolist(), data.n_events) == (titles, 3)
    assert data.pools.tolist() == [[0, 1, 2, 3], [2, -1, -1, -1]]
    assert load_log(log[2:]).item_ids.tolist() == ["Film, The"]
