"""Each term of the model helps on simulated ratings where its effect is planted."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.studies.matrix_factorization import read_ratings, rmse, split
from fbgym_agents.factorization.estimator import MatrixFactorization

N_USERS, N_ITEMS, RANK, N_ROWS = 300, 80, 2, 9000
DAY = 86_400
PLAIN = {
    "n_factors": 4,
    "regularization": 3.0,
    "trait_regularization": 1.0,
    "time_regularization": 1.0,
    "bias_regularization": 1.0,
    "biases": False,
    "implicit": False,
    "temporal": False,
    "confidence": False,
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def random_rows(rng, n_users=N_USERS):
    return pd.DataFrame(
        {
            "user": rng.integers(n_users, size=N_ROWS),
            "item": rng.integers(N_ITEMS, size=N_ROWS),
            "time": rng.uniform(0, 900 * DAY, N_ROWS),
        }
    )


def appeal(rng, table, tastes):
    return (tastes * rng.normal(size=(N_ITEMS, RANK))[table["item"]]).sum(axis=1)


def error_ratio(rng, table, truth, noise=0.2, **switches):
    """The held-out error with the switches over the error without."""
    fitting, _ = split(table.assign(rating=truth + noise * rng.normal(size=len(table))))
    _, held_out = split(table.assign(rating=truth))
    return rmse(fitting, held_out, **PLAIN | switches) / rmse(fitting, held_out, **PLAIN)


def test_factors_find_a_planted_low_rank(rng):
    table = random_rows(rng)
    truth = appeal(rng, table, rng.normal(size=(N_USERS, RANK))[table["user"]])
    assert error_ratio(rng, table, truth, n_factors=0) > 4


def test_biases_help_where_users_and_items_have_offsets(rng):
    table = random_rows(rng, n_users=2000)
    truth = rng.normal(size=2000)[table["user"]] + rng.normal(size=N_ITEMS)[table["item"]]
    assert error_ratio(rng, table, truth, biases=True) < 0.8


def test_implicit_feedback_helps_where_what_users_rate_tells_their_taste(rng):
    table = random_rows(rng, n_users=2000)
    tribe = table["user"].to_numpy() % 8
    shelf = (tribe + rng.integers(2, size=N_ROWS)) % 8  # a tribe rates from two shelves of eight
    table["item"] = table["item"] // 8 * 8 + shelf
    truth = appeal(rng, table, rng.normal(size=(8, RANK))[tribe])
    assert error_ratio(rng, table, truth, noise=0.7, implicit=True) < 0.8


def test_attributes_help_where_they_decide_taste(rng):
    table = random_rows(rng, n_users=2000)
    table["job"] = np.array(list("abcde"))[table["user"] % 5]
    truth = appeal(rng, table, rng.normal(size=(5, RANK))[table["user"] % 5])
    assert error_ratio(rng, table, truth, attributes=["job"]) < 0.4


def test_a_new_user_is_served_by_their_attributes(rng):
    table = random_rows(rng)
    table["job"] = table["user"] % 5
    table["rating"] = appeal(rng, table, rng.normal(size=(5, RANK))[table["job"]])
    known, new = table[table["user"] >= 40], table[table["user"] < 40]
    assert rmse(known, new, attributes=["job"]) < 0.3 * rmse(known, new)


@pytest.mark.parametrize("effect", ["item periods", "user drift", "user days", "taste drift"])
def test_temporal_dynamics_help_where_ratings_move_with_time(rng, effect):
    table = random_rows(rng)
    if effect == "user days":
        table["time"] = (table["user"] + 100 * rng.integers(3, size=N_ROWS) + 0.5) * DAY
    users, items, days = table["user"], table["item"], table["time"].to_numpy() / DAY
    drift = np.sign(days - 450) * np.abs(days / 450 - 1) ** 0.4
    truth = {
        "item periods": rng.normal(size=(N_ITEMS, 3))[items, (days // 300).astype(int)],
        "user drift": rng.normal(size=N_USERS)[users] * drift,
        "user days": rng.normal(size=(N_USERS, 900))[users, days.astype(int)],
        "taste drift": appeal(rng, table, rng.normal(size=(N_USERS, RANK))[users]) * drift,
    }[effect]
    assert error_ratio(rng, table, truth, temporal=True, n_time_bins=6) < 0.5


@pytest.mark.parametrize("solver", ["sgd", "als"])
def test_confidences_help_where_some_ratings_are_noise(rng, solver):
    table = random_rows(rng)
    truth = appeal(rng, table, rng.normal(size=(N_USERS, RANK))[table["user"]])
    noise = rng.choice([0.3, 3.0], N_ROWS)
    table["confidence"] = 0.3 / noise**2
    assert error_ratio(rng, table, truth, noise, confidence=True, solver=solver) < 0.4


def test_counting_unseen_pairs_ranks_a_users_own_kind_of_item_first(rng):
    table = random_rows(rng).drop(columns="time").assign(rating=1.0, confidence=5.0)
    table = table[table["user"] % 3 == table["item"] % 3]
    model = MatrixFactorization(solver="als", unseen_confidence=1, n_factors=2).fit(table)
    pairs = pd.MultiIndex.from_product([model.users_, model.items_], names=["user", "item"])
    unseen = pairs.difference(pd.MultiIndex.from_frame(table[["user", "item"]])).to_frame()
    best = unseen.iloc[np.argsort(-model.predict(unseen))].drop_duplicates("user")
    assert (best["user"] % 3 == best["item"] % 3).mean() > 0.98


def test_the_defaults_beat_0_850_on_movielens():
    archive = Path(os.environ.get("FBGYM_DATA", ""), "ml-latest-small.zip")
    if not archive.exists():
        pytest.skip("needs ml-latest-small.zip in $FBGYM_DATA")
    training, held_out = split(read_ratings(archive))
    assert rmse(training, held_out) <= 0.850
    assert rmse(training.drop(columns="time"), held_out) <= 0.850
