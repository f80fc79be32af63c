"""Both solvers against dense statements of the objective that they minimise."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

from fbgym_agents.factorization.als import fit_als
from fbgym_agents.factorization.estimator import MatrixFactorization
from fbgym_agents.factorization.ratings import Ratings

N_USERS, N_ITEMS, N_FACTORS, N_ROWS = 7, 5, 2, 60


def ridge(inputs, targets, weights, penalties):
    gram = inputs.T @ (weights[:, None] * inputs) + np.diag(penalties)
    return np.linalg.solve(gram, inputs.T @ (weights * targets))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(1, 60), st.sampled_from([0.0, 0.4]), st.booleans())
def test_an_als_sweep_is_a_dense_ridge_regression_for_each_item_and_user(
    seed, n_rows, unseen, biased
):
    rng = np.random.default_rng(seed)
    users, items = rng.integers(N_USERS, size=n_rows), rng.integers(N_ITEMS, size=n_rows)
    values, confidences = rng.normal(size=n_rows), rng.uniform(0, 3, n_rows)
    ratings = Ratings(N_USERS, N_ITEMS, users, items, values, confidences, unseen, -0.3)
    (before, _), (user_side, item_side) = (
        fit_als(
            ratings,
            np.random.default_rng(0),
            n_factors=N_FACTORS,
            n_sweeps=n_sweeps,
            regularization=0.2,
            bias_regularization=0.7 if biased else None,
        )
        for n_sweeps in (1, 2)
    )

    seen = set(zip(users, items, strict=True))
    rows = list(zip(users, items, values, confidences, strict=True))
    rows += [(*pair, -0.3, unseen) for pair in np.ndindex(N_USERS, N_ITEMS) if pair not in seen]
    users, items, values, confidences = map(np.array, zip(*rows, strict=True))
    for side, own, other, partners in (
        (item_side, items, before, users),
        (user_side, users, item_side, items),
    ):
        inputs = np.column_stack([other.factors[partners], np.full(len(rows), biased)])
        targets = values - other.biases[partners]
        for member, found in enumerate(np.column_stack([side.factors, side.biases])):
            expected = ridge(inputs, targets, confidences * (own == member), [0.2, 0.2, 0.7])
            np.testing.assert_allclose(found, expected, atol=1e-10)


@pytest.fixture
def table():
    rng = np.random.default_rng(1)
    users, items = rng.integers(N_USERS, size=N_ROWS), rng.integers(N_ITEMS, size=N_ROWS)
    return pd.DataFrame(
        {
            "user": users,
            "item": items,
            "rating": 3 + np.sin(users * items) + rng.normal(0, 0.3, N_ROWS),
            "confidence": rng.choice([0.5, 1, 6], N_ROWS, p=[0.5, 0.4, 0.1]),
            "time": (rng.integers(4, size=N_ROWS) * 9 + rng.random(N_ROWS)) * 86_400,
            "job": users % 3,
        }
    )


def slow_fit(table, whole):
    """The formula of the docs, term by term, handed to a general optimiser."""
    users, items, weights = (table[name].to_numpy() for name in ("user", "item", "confidence"))
    mean = np.average(table["rating"], weights=weights)
    spread = np.sqrt(np.average((table["rating"] - mean) ** 2, weights=weights))
    days = table["time"] / 86_400
    gap = days - days.groupby(users).transform("mean")
    drift = np.sign(gap) * gap.abs() ** 0.4
    drift = (drift / drift.abs().groupby(users).transform("max")).fillna(0).to_numpy()
    day, period = (days // 9).to_numpy(int), pd.cut(days, 3, labels=False).to_numpy()
    touched = pd.crosstab(users, items).to_numpy() > 0
    touched = touched / np.sqrt(touched.sum(axis=1, keepdims=True))
    shapes_and_penalties = {
        "user": ((N_USERS,), 2.0),
        "item": ((N_ITEMS,), 2.0),
        "p": ((N_USERS, N_FACTORS), 3.0),
        "q": ((N_ITEMS, N_FACTORS), 3.0),
        "x": ((N_ITEMS, N_FACTORS), 1.5),
        "y": ((3, N_FACTORS), 1.5),
        "slope": ((N_USERS,), 2.0),
        "day": ((N_USERS, 4), 2.0),
        "period": ((N_ITEMS, 3), 4.0),
        "a": ((N_USERS, N_FACTORS), 4.0),
    }
    shapes, penalties = zip(*shapes_and_penalties.values(), strict=True)
    sizes = [np.prod(shape) for shape in shapes]
    penalty = np.repeat(penalties, sizes)

    def formula(flat):
        parts = map(np.reshape, np.split(flat, np.cumsum(sizes)[:-1]), shapes)
        b_user, b_item, p, q, x, y, slope, b_day, b_period, a = parts
        bias, taste = b_user[users] + b_item[items], p[users]
        if whole:
            bias = bias + slope[users] * drift + b_day[users, day] + b_period[items, period]
            taste = taste + (touched @ x)[users] + y[users % 3] + drift[:, None] * a[users]
        return bias + (q[items] * taste).sum(axis=1)

    standard = (table["rating"].to_numpy() - mean) / spread
    best = minimize(
        lambda flat: weights @ (standard - formula(flat)) ** 2 + penalty @ flat**2,
        np.random.default_rng(0).normal(0, 0.1, sum(sizes)),
        method="L-BFGS-B",
        options={"maxfun": 10**6},
    )
    return mean + spread * formula(best.x)


@pytest.mark.parametrize(("solver", "whole"), [("als", False), ("sgd", False), ("sgd", True)])
def test_the_fit_reaches_the_minimum_of_the_stated_objective(table, solver, whole):
    model = MatrixFactorization(
        solver=solver,
        n_factors=N_FACTORS,
        n_epochs=3000 if solver == "sgd" else 200,
        learning_rate=0.01,
        regularization=3.0,
        bias_regularization=2.0,
        trait_regularization=1.5,
        time_regularization=4.0,
        n_time_bins=3,
        implicit=whole,
        temporal=whole,
        attributes=["job"] if whole else [],
        clip=False,
    )
    found = model.fit(table).predict(table)
    assert np.abs(model.item_factors_).max() > 0.3
    np.testing.assert_allclose(found, slow_fit(table, whole), atol=0.003)


def test_counting_unseen_pairs_is_the_same_as_listing_them(table):
    table = table.head(20).drop(columns=["time", "job"])
    every = pd.merge(table[["user"]], table[["item"]], how="cross").drop_duplicates()
    listed = table.merge(every, how="right").fillna({"rating": 0.0, "confidence": 0.3})
    assert len(listed) > len(table)
    shared = {"solver": "als", "n_factors": 3, "regularization": 1, "n_epochs": 300, "clip": False}
    np.testing.assert_allclose(
        MatrixFactorization(unseen_confidence=0.3, **shared).fit(table).predict(every),
        MatrixFactorization(**shared).fit(listed).predict(every),
        atol=1e-6,
    )
