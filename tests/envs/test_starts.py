import itertools

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import fbgym
from fbgym.envs.sources.maxcut import max_cut
from tests.envs.playing import assert_same_rounds, episode


def cut_weight(adjacency, side):
    return adjacency[side][:, ~side].sum()


@given(seed=st.integers(0, 999), n_users=st.integers(3, 9))
def test_the_cut_of_a_small_weighted_graph_is_within_5_percent_of_the_best_of_all(seed, n_users):
    upper = np.triu(np.random.default_rng(seed).choice([0.1, 0.2, 0.5, 1], (n_users, n_users)), 1)
    adjacency = upper + upper.T
    sides = map(np.array, itertools.product([False, True], repeat=n_users))
    best = max(cut_weight(adjacency, side) for side in sides)
    assert cut_weight(adjacency, max_cut(adjacency)) >= 0.95 * best


def test_user_zero_learns_and_users_without_edges_alternate():
    edge = sparse.coo_array(([1.0, 1.0], ([1, 4], [4, 1])), shape=(7, 7))
    side = max_cut(edge)
    assert side[[0, 2, 3, 5, 6]].tolist() == [True, False, True, False, True]
    assert side[1] != side[4]


def test_the_cut_of_lastfm_holds_at_least_8450_friendships(lastfm_folder):
    env = gym.make("LastFMCold-v0").unwrapped
    assert env.problem.adjacency[env.learning_users][:, env.testing_users].sum() >= 8450


@pytest.mark.parametrize(
    "family", ["SyntheticFactor", "SyntheticDiverse", "YahooReplaySim", "LastFM", "LastFMStrict"]
)
def test_warm_scores_exactly_the_rounds_that_cold_plays(family, request):
    if family.startswith("LastFM"):
        request.getfixturevalue("lastfm_folder")
    whole, cold, warm = (
        gym.make(f"{family}{start}-v0", horizon=horizon)
        for start, horizon in [("", 4000), ("Cold", 3000), ("Warm", 3000)]
    )
    parent, alone, after = episode(whole, 5), episode(cold, 5), episode(warm, 5)
    testing = np.isin(parent["user"], cold.unwrapped.testing_users)
    count = cold.unwrapped.problem.horizon
    assert_same_rounds(alone, {key: part[testing][:count] for key, part in parent.items()})
    assert_same_rounds(alone, {key: part[after["scored"]] for key, part in after.items()})
    assert np.isin(after["user"][~after["scored"]], warm.unwrapped.learning_users).all()
    assert len(after["user"]) == warm.unwrapped.problem.horizon == 3000
    if family == "YahooReplaySim":
        np.testing.assert_array_equal(after["user"], parent["user"][:3000])
    else:
        assert after["scored"][-count:].all()
    assert cold.unwrapped.problem.n_users == whole.unwrapped.problem.n_users


def test_a_graph_that_cannot_be_cut_gets_a_clear_error():
    with pytest.raises(fbgym.SettingError, match="only one"):
        gym.make("SyntheticDiverseCold-v0", n_users=1)
    with pytest.raises(fbgym.SettingError, match="no edges"):
        max_cut(np.zeros((4, 4)))
