"""MatrixFactorization as its users meet it."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import BaggingRegressor, VotingRegressor
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline

from fbgym import DataError, SettingError
from fbgym_agents.factorization.estimator import MatrixFactorization


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    users, items = rng.integers(23, size=700), rng.integers(17, size=700)
    return pd.DataFrame(
        {
            "user": users,
            "item": items,
            "rating": 3 + np.sin(users) + np.cos(users) * np.sin(items) + 0.05 * items,
            "time": rng.integers(1_500_000_000, 1_501_000_000, 700),
        }
    )


def fitted_values(table, **params):
    return MatrixFactorization(**params).fit(table).predict(table)


def test_a_clone_and_an_unpickled_copy_predict_the_same(table):
    model = MatrixFactorization(n_factors=3).set_params(n_epochs=7).fit(table)
    assert repr(model) == "MatrixFactorization(n_epochs=7, n_factors=3)"
    for copy in (clone(model).fit(table), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict(table), model.predict(table))


def test_grid_search_finds_the_better_setting_from_the_table_alone(table):
    folds = KFold(3, shuffle=True, random_state=0)
    search = GridSearchCV(MatrixFactorization(), {"regularization": [500, 2]}, cv=folds)
    assert search.fit(table).best_params_ == {"regularization": 2}


def test_ratings_may_come_as_y(table):
    model = MatrixFactorization().fit(table.drop(columns="rating"), table["rating"])
    np.testing.assert_array_equal(model.predict(table), fitted_values(table))


def as_datetimes(table):
    return pd.to_datetime(table["time"], unit="s")


@pytest.mark.parametrize(
    "change",
    [
        {"user": lambda table: "u" + table["user"].astype(str)},
        {"item": lambda table: table["item"].astype(str).astype("category")},
        {"item": lambda table: table["item"].astype("Int16")},
        {"rating": lambda table: table["rating"].astype(object)},
        {"time": as_datetimes},
        {"time": lambda table: as_datetimes(table).astype("datetime64[ns]")},
        {"time": lambda table: as_datetimes(table).astype(str)},
        {"time": lambda table: as_datetimes(table).dt.tz_localize("UTC").dt.tz_convert("Japan")},
        {"time": lambda table: table["time"].astype(object)},
        {"time": lambda table: table["time"] * np.where(table["user"] > 9, 1000, 1)},
        {"time": lambda table: as_datetimes(table).dt.strftime("%d/%m/%y %I:%M:%S %p UTC")},
        {"user": lambda table: table["user"].astype(str) + np.where(table["item"] > 9, ".0", "")},
        {"confidence": 1},
    ],
)
def test_another_spelling_of_the_table_gives_the_same_predictions(table, change):
    respelled = table.assign(**change).set_axis([0] * len(table))
    np.testing.assert_allclose(fitted_values(respelled), fitted_values(table), atol=1e-5)


@pytest.mark.parametrize("solver", ["sgd", "als"])
def test_the_scale_of_the_ratings_does_not_matter(table, solver):
    scaled = fitted_values(table.assign(rating=1000 * table["rating"] - 7), solver=solver)
    np.testing.assert_allclose((scaled + 7) / 1000, fitted_values(table, solver=solver), atol=1e-4)


@pytest.mark.parametrize("solver", ["sgd", "als"])
def test_unseen_users_and_items_get_what_the_biases_support(solver):
    table = pd.DataFrame({"user": list("aabb"), "item": list("xyxy"), "rating": [5, 4, 2, 1]})
    model = MatrixFactorization(solver=solver, bias_regularization=2, n_epochs=500).fit(table)
    asked = pd.DataFrame({"user": ["a", "new", "new"], "item": ["new", "y", "new"]})
    # Each bias is its two residuals' sum over 2 + 2.
    np.testing.assert_allclose(model.predict(asked), [3.75, 2.75, 3], atol=0.01)


def test_drift_stays_level_beyond_a_users_history(table):
    model = MatrixFactorization().fit(table.assign(rating=table["time"] / 1e5))
    past, future, far = (model.predict(table.assign(time=time)) for time in (0, 2e9, 9e9))
    assert (future > past).all()
    np.testing.assert_array_equal(far, future)


def test_heavy_tailed_ratings_are_fitted_without_diverging():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers([900, 700], size=(40_000, 2)), columns=["user", "item"])
    table["rating"] = rng.lognormal(0, 3, len(table))
    assert MatrixFactorization().fit(table).score(table) > 0.5


def test_one_huge_confidence_is_obeyed_and_does_not_upset_sgd(table):
    table["confidence"] = 1.0
    table.loc[0, ["rating", "confidence"]] = 0.0, 5000.0
    assert fitted_values(table, clip=False)[0] == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize("solver", ["sgd", "als"])
def test_one_row_can_be_fitted_and_no_rows_predicted(table, solver):
    model = MatrixFactorization(solver=solver).fit(table.head(1))
    np.testing.assert_allclose(model.predict(table), table.loc[0, "rating"])
    assert model.predict(table.head(0)).shape == (0,)


def test_an_empty_attribute_is_no_attribute(table):
    np.testing.assert_allclose(
        fitted_values(table.assign(job=None), attributes=["job"]), fitted_values(table)
    )


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("rating", np.nan, "'rating', data row 4: '' is not a finite number"),
        ("rating", "good", "data row 4: 'good' is not a number"),
        ("user", None, "'user', data row 4: '' is not an id"),
        ("confidence", -1, "0 or more"),
        ("time", None, "is not a time"),
        ("time", "01/02/2024", "is not a time like the others"),
    ],
)
def test_a_bad_cell_is_named(table, column, value, message):
    table = table.assign(confidence=1).astype(object)
    table.loc[3, column] = value
    with pytest.raises(DataError, match=message):
        MatrixFactorization().fit(table)


@pytest.mark.parametrize(
    ("params", "error", "message"),
    [
        ({"confidence": True}, DataError, "one column named 'confidence'"),
        ({"attributes": ["age"]}, DataError, "one column named 'age'"),
        ({"attributes": "age"}, SettingError, "list of columns"),
        ({"solver": "als", "temporal": True}, SettingError, "not temporal"),
        ({"unseen_confidence": 1}, SettingError, "solver='als'"),
        ({"implicit": "no"}, SettingError, "implicit must be one of"),
        ({"n_factors": 10**9}, SettingError, "fewer factors"),
        ({"learning_rate": 5}, SettingError, "learning_rate must be above 0 and below 1"),
        ({"learning_rate": 0.99, "n_factors": 0}, SettingError, "diverged.*Lower learning_rate"),
    ],
)
def test_a_failed_fit_names_its_cause_and_keeps_the_earlier_model(table, params, error, message):
    model = MatrixFactorization().fit(table)
    before = model.predict(table)
    with pytest.raises(error, match=message):
        model.set_params(**params).fit(table)
    np.testing.assert_array_equal(model.predict(table), before)


def test_misuse_is_refused(table):
    with pytest.raises(NotFittedError):
        MatrixFactorization().predict(table)
    with pytest.raises(DataError, match="no rows"):
        MatrixFactorization().fit(table.head(0))
    with pytest.raises(DataError, match="DataFrame"):
        MatrixFactorization().fit(table.to_numpy())
    with pytest.raises(DataError, match="day or with the month"):
        MatrixFactorization().fit(table.assign(time="01/02/2024"))


def test_ids_and_column_names_follow_the_rules_for_tables(table):
    model = MatrixFactorization().fit(
        table.set_axis(["userId", "movieId", "stars", "timestamp"], axis=1)
    )
    np.testing.assert_array_equal(model.predict(table.astype({"user": str})), fitted_values(table))


def test_arguments_and_attributes_have_scikit_learns_names(table):
    rows, ratings = table[["user", "item"]], table["rating"]
    model = MatrixFactorization().fit(X=rows, y=ratings.to_frame(), sample_weight=None)
    assert (model.n_features_in_, model.feature_names_in_.tolist()) == (2, ["user", "item"])
    assert model.score(X=rows, y=ratings) == r2_score(ratings, model.predict(X=rows))
    expected = model.predict(rows)
    for arguments in (rows.to_numpy(), list(ratings)), (table.to_numpy()[:, :3].tolist(),):
        np.testing.assert_array_equal(model.fit(*arguments).predict(rows.to_numpy()), expected)
        assert not hasattr(model, "feature_names_in_")


@pytest.mark.parametrize("solver", ["sgd", "als"])
def test_a_sample_weight_multiplies_the_confidence_and_0_removes_the_row(table, solver):
    weights = np.arange(len(table)) % 4
    model = MatrixFactorization(solver=solver).fit(table.assign(confidence=2), None, weights)
    other = clone(model).fit(table.assign(confidence=2 * weights)[weights > 0])
    np.testing.assert_array_equal(model.predict(table), other.predict(table))
    for wrong, cause in (-weights, "0 or more"), (weights[1:], "700 rows"), (0, "above 0"):
        with pytest.raises(DataError, match=cause):
            model.fit(table, sample_weight=wrong)


@pytest.mark.parametrize("kind", [np.random.RandomState, np.random.default_rng, np.int64])
def test_random_state_may_be_a_generator(table, kind):
    first, again, other = (fitted_values(table, random_state=kind(seed)) for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def test_a_scorer_gives_the_held_out_error_with_y_and_an_error_without(table):
    model, scoring = MatrixFactorization(n_factors=2), "neg_mean_squared_error"
    errors = cross_val_predict(model, table, cv=2) - table["rating"]
    scores = cross_val_score(model, table, table["rating"], scoring=scoring, cv=2)
    assert -scores.mean() == pytest.approx((errors**2).mean())
    search = GridSearchCV(make_pipeline(model), {}, scoring=scoring, cv=2)
    for without_y in partial(cross_val_score, model, scoring=scoring), search.fit:
        with pytest.raises(ValueError, match="needs the ratings as y"):
            without_y(table)


def test_it_works_inside_scikit_learns_meta_estimators(table):
    rows, ratings = table[["user", "item"]], table["rating"]
    model = MatrixFactorization(n_factors=2, n_epochs=5)
    for outer in (
        BaggingRegressor(model, 2, random_state=0),
        TransformedTargetRegressor(model, func=np.log, inverse_func=np.exp),
        VotingRegressor([("mf", model)]),
    ):
        assert outer.fit(rows, ratings).score(rows, ratings) > 0.5


def test_an_unseen_user_needs_no_attributes():
    table = pd.DataFrame({"user": [1, 1, 2], "item": [7, 8, 7], "rating": [5, 3, 2], "job": "a"})
    model, new = MatrixFactorization(attributes=["job"]).fit(table), table.assign(user=9)
    bare, empty = model.predict(new[["user", "item"]]), model.predict(new.assign(job=None))
    np.testing.assert_array_equal(bare, empty)


def test_an_attribute_that_was_empty_in_the_fit_is_ignored_when_it_is_given(table):
    model = MatrixFactorization(attributes=["job"]).fit(table.assign(job=np.nan))
    new = table.assign(user=99)
    np.testing.assert_array_equal(model.predict(new.assign(job="cook")), model.predict(new))
