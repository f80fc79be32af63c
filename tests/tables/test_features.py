import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fbgym.errors import DataError
from fbgym.tables.own_features import FeatureChoice, read_item_features
from fbgym.tables.roles import ITEM


def features_of(n_items=None, names=None, **columns):
    frame = pd.DataFrame(columns)
    if "item" not in frame:
        frame["item"] = range(len(frame))
    return read_item_features(frame, ITEM, np.arange(n_items or len(frame)), FeatureChoice(names))


def test_numbers_are_standardized_whatever_their_scale():
    small, large = np.array([1.0, 2, 3, 6]), np.array([4.0, 1, 0, 3])
    expected = np.column_stack([(x - x.mean()) / x.std() for x in (small, large)])
    features, _ = features_of(a=small * 1e-200, b=large * 1e300)
    np.testing.assert_allclose(features, expected / np.linalg.norm(expected, axis=1).max(), 0, 1e-9)


def test_one_huge_number_does_not_flatten_the_others():
    features, _ = features_of(price=[*range(20), 1e15])
    assert np.ptp(features[:20]) > 0.4


@given(st.lists(st.tuples(st.floats(), st.text("ab |,-")), min_size=1))
def test_features_are_always_finite_and_no_longer_than_one(rows):
    numbers, tags = zip(*rows, strict=True)
    features, _ = features_of(number=numbers, tags=tags)
    assert (np.linalg.norm(features, axis=1) <= 1 + 1e-9).all()


def test_categories_are_one_hot_and_tags_are_split():
    np.testing.assert_array_equal(features_of(kind=["b", "a", "B"])[0], [[0, 1], [1, 0], [0, 1]])
    for tags in ["x|y", "y", "x"], [["x", "y"], ["y"], ["x"]], ["Y, X", "y", "x"]:
        np.testing.assert_allclose(features_of(tags=tags)[0], [[0.5**0.5] * 2, [0, 1], [1, 0]])


def test_very_many_categories_come_down_to_25_that_keep_like_items_alike():
    kinds = np.random.default_rng(0).zipf(1.3, 3000)
    features, _ = features_of(
        kind=[f"k{kind}" for kind in kinds], name=map("n{}".format, range(3000))
    )
    assert features.shape == (3000, 25)
    first, second = features[kinds == 1], features[kinds == 2]
    assert first[0] @ first[1] == pytest.approx(1)
    assert first[0] @ second[0] < 0.1


def test_every_gap_is_filled_and_counted():
    features, notes = features_of(5, item=[0, 0, 1, 2, 3, 99], size=[0, 2, 3, np.inf, np.nan, 7])
    np.testing.assert_allclose(features.ravel(), [-1, 1, 0, 0, 0])
    assert [note.split(": ")[1] for note in notes] == ["1", "1", "1", "2"]


def test_columns_can_be_chosen_and_their_order_does_not_matter():
    a, b = [1, 2, 4], ["x", "y", "x"]
    both = features_of(a=a, b=b)[0]
    np.testing.assert_array_equal(features_of(b=b, a=a)[0], both)
    np.testing.assert_array_equal(features_of(names="a, B", a=a, b=b, c=a)[0], both)


def test_numbers_with_marks_or_units_are_not_misread_in_silence():
    with pytest.raises(DataError, match="thousands mark"):
        features_of(price=["12.5", "80", "1,234.5"])
    assert "remove the units" in features_of(price=["$12.50", "$80", "$3"])[1][0]


def test_features_of_other_items_altogether_are_refused():
    with pytest.raises(DataError, match="no known item"):
        features_of(item=["a", "b"], size=[1, 2])


@pytest.mark.parametrize("vectors", [[[0.5, -1], [2e-7, 3.25]], ["[0.5, -1]", "[2e-07  3.25]"]])
def test_a_column_of_vectors_is_not_taken_for_words(vectors):
    with pytest.raises(DataError, match=r"'embedding', data row 1: .* a column of its own"):
        features_of(embedding=vectors)


def test_lists_of_whole_numbers_are_tags():
    np.testing.assert_array_equal(features_of(tags=[[7, 7], [9, 9]])[0], np.eye(2))


def test_cells_without_a_word_give_no_feature():
    assert features_of(tags=["[\t]", "(\n)"])[0].shape == (2, 0)


def test_columns_can_be_chosen_by_a_dataframes_own_index():
    features, _ = features_of(names=pd.Index(["a", "b"]), a=[1, 2], b=[4, 3], c=[5, 6])
    np.testing.assert_array_equal(features, features_of(a=[1, 2], b=[4, 3])[0])


@pytest.mark.parametrize(
    "name",
    ["category_id", "categoryId", "brandid", "genre", "zip_code", "cat2", "class:token", "Dept No"],
)
@pytest.mark.parametrize("codes", [[1, 2, 3, 900], [1.0, 2.0, 3.0, 900.0], [-1, 1, 2, 3]])
def test_codes_are_categories(name, codes):
    features, notes = features_of(**{name: codes})
    np.testing.assert_array_equal(features @ features.T, np.eye(4))
    assert "read as categories" in notes[0]


@pytest.mark.parametrize("name", ["year", "n_tags", "tag_count", "amount_paid", "paid", "humid"])
def test_counts_and_amounts_are_magnitudes(name):
    assert features_of(**{name: [1, 2, 3, 900]})[0].shape == (4, 1)


def test_a_dataframes_categorical_is_categories_and_the_user_has_the_last_word():
    assert features_of(shade=pd.Categorical([1, 2, 3]))[0].shape == (3, 3)
    frame, ids = pd.DataFrame({"item": range(3), "x": [1, 2, 3], "type": [4, 5, 7]}), np.arange(3)
    for choice, width in (FeatureChoice(categories="x"), 6), (FeatureChoice(numbers="type"), 2):
        assert read_item_features(frame, ITEM, ids, choice)[0].shape == (3, width)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("genre_ids", ["1,5", "5", "1"]),
        ("tags", ["1,500", "500", "1"]),
        ("x", ["1, 5", "5", "1"]),
        ("x", ["1|5", "5", "1"]),
        ("x", ["[1,5]", "[5]", "[1]"]),
        ("x:token_seq", ["1 5", "5", "1"]),
    ],
)
def test_lists_of_codes_are_tags(name, cells):
    expected = [[0.5**0.5] * 2, [0, 1], [1, 0]]
    np.testing.assert_allclose(features_of(**{name: cells})[0], expected)


def test_a_comma_that_may_be_decimal_needs_a_choice_unless_the_name_says():
    with pytest.raises(DataError, match=r"category_columns=.*number_columns="):
        features_of(x=["1,5", "2,7", "3"])
    prices = features_of(price=["1,5", "2,7", "3"])[0]
    np.testing.assert_array_equal(prices, features_of(price=[1.5, 2.7, 3])[0])


@pytest.mark.parametrize(
    "rare",
    [
        np.arange(1000) == 0,
        np.arange(1000) != 0,
        np.where(np.arange(1000) < 3, 10.0 ** np.arange(1000).clip(0, 6), 0),
        np.where(np.arange(1000) < 30, np.arange(1000), 0),
        np.where(np.arange(1000) == 0, 1e6, np.arange(1000) % 10 == 1),
        np.where(np.arange(1000) < 2, np.arange(1000), np.nan),
    ],
)
def test_a_rare_value_does_not_shrink_the_other_items_features(rare):
    sizes = np.random.default_rng(0).uniform(size=1000)
    alone, beside = (features_of(a=sizes, **more)[0][:, 0] for more in ({}, {"b": rare}))
    assert beside.std() > 0.45 * alone.std()


def test_features_with_tied_components_are_the_same_with_another_blas_kernel(tmp_path, monkeypatch):
    code = """
import sys, numpy as np, pandas as pd
from fbgym.tables.own_interactions import load_interactions
items = np.arange(600)
tables = [
    {"a": items % 60}, {"a": items % 30, "b": items // 30}, {"a": items % 26}, {"a": items // 2},
    {"a": items % 40, "b": items % 40, "x": items % 7 / 2}, {"a": items % 13, "b": items % 13},
    {"a": (items % 60) // (1 + (items % 60 < 20))}, {"a": np.where(items < 90, items // 3, None)},
]
np.savez(sys.argv[1], *(
    load_interactions(
        pd.DataFrame({"user": 0, "item": items}),
        item_features=pd.DataFrame({"item": items} | table),
        category_columns=[name for name in table if name != "x"],
    ).item_features
    for table in tables
))
"""
    command = [sys.executable, "-c", code, tmp_path / "old"]
    subprocess.run(command, env=os.environ | {"OPENBLAS_CORETYPE": "Nehalem"}, check=True)
    monkeypatch.setattr(sys, "argv", ["", tmp_path / "own"])
    exec(code, {})
    own, old = (np.load(tmp_path / f"{name}.npz") for name in ("own", "old"))
    for table in own:
        np.testing.assert_allclose(old[table], own[table], rtol=0, atol=1e-7, err_msg=table)
