import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

import fbgym
from fbgym.envs.sources import synthetic
from fbgym.envs.sources.sampling import distinct_items
from tests.envs.playing import assert_same_rounds, episode

SIZES = {"n_users": 13, "n_items": 37, "n_features": 4, "n_latent": 3, "n_candidates": 6}


def every_slot(env, seed=0):
    return [episode(env, seed, lambda obs, slot=slot: slot) for slot in range(env.action_space.n)]


@pytest.mark.parametrize("env_id", ["SyntheticFactor-v0", "SyntheticDiverse-v0"])
def test_the_graph_is_made_of_the_same_thetas_that_pay_the_rewards(env_id):
    env = gym.make(env_id, **SIZES | {"n_latent": 0}, noise=0, horizon=600)
    played, weights = episode(env), sparse.csc_array(env.unwrapped.problem.influence).toarray()
    tastes = np.array(
        [
            np.linalg.lstsq(played["features"][own, 0], played["reward"][own])[0]
            for own in played["user"] == np.arange(13)[:, None]
        ]
    )
    # Thetas of length 1 with w_ij ∝ θ_i · θ_j have θ_i · θ_j = w_ij / w_jj.
    products, kept = weights / weights.diagonal(), weights > 0
    if env_id == "SyntheticFactor-v0":
        np.testing.assert_allclose(tastes @ tastes.T, weights.T @ products @ weights, atol=1e-5)
    else:
        thetas = np.linalg.solve(weights.T, tastes)
        np.testing.assert_allclose((thetas @ thetas.T)[kept], products[kept], atol=1e-3)


def test_a_rounds_candidates_share_one_noise_draw_and_regret_ignores_it():
    noisy, exact = (
        every_slot(gym.make("SyntheticFactor-v0", **SIZES, noise=noise, horizon=2000))
        for noise in (0.3, 0)
    )
    means = np.array([played["reward"] for played in exact])
    noises = np.array([played["reward"] for played in noisy]) - means
    assert np.ptp(noises, axis=0).max() < 1e-12
    assert noises.std() == pytest.approx(0.3, rel=0.05)
    np.testing.assert_allclose([played["regret"] for played in noisy], means.max(axis=0) - means)


def test_clicks_come_with_the_chance_that_the_expected_reward_gives():
    def best_first(obs):
        return int(obs["features"].sum(axis=1).argmax())

    clicks = episode(gym.make("SyntheticFactorClick-v0", **SIZES), policy=best_first)
    exact = episode(gym.make("SyntheticFactor-v0", **SIZES, noise=0), policy=best_first)
    assert set(clicks["reward"]) == {0, 1}
    assert clicks["reward"].mean() == pytest.approx((1 + exact["reward"].mean()) / 2, abs=0.01)
    assert exact["reward"].mean() > 0.1


def test_hiding_the_top_components_leaves_less_to_see_than_hiding_the_bottom():
    top, bottom, none = (
        gym.make("SyntheticFactor-v0", **kwargs).unwrapped.source.item_features
        for kwargs in ({}, {"hidden": "bottom"}, {"n_features": 25, "n_latent": 0})
    )
    np.testing.assert_allclose(np.linalg.norm(none, axis=1), 1, rtol=1e-6)
    np.testing.assert_array_equal(top, none[:, 5:])
    np.testing.assert_array_equal(bottom, none[:, :20])
    assert none[:, :5].var() > 3 * none[:, -5:].var()


def test_the_diverse_graph_keeps_each_users_ten_closest():
    thetas = np.random.default_rng(0).normal(size=(4500, 3))
    nearest = synthetic._nearest(thetas, 10)[::450]
    np.testing.assert_array_equal(nearest, np.argsort(-thetas[::450] @ thetas.T)[:, :10])
    influence = gym.make("SyntheticDiverse-v0").unwrapped.problem.influence
    assert set(np.diff(influence.indptr)) == {10}
    assert influence.diagonal().all()


def test_a_large_world_pays_the_same_without_its_table_of_rewards(monkeypatch):
    with_table = episode(gym.make("SyntheticDiverse-v0", **SIZES, horizon=50))
    monkeypatch.setattr(synthetic, "_LARGEST_TABLE", 0)
    without = episode(gym.make("SyntheticDiverse-v0", **SIZES, horizon=50))
    np.testing.assert_allclose(without["reward"], with_table["reward"], atol=1e-12)


def test_the_world_seed_fixes_the_world_and_the_reset_seed_the_rounds():
    def play(world_seed, seed, horizon=1500):
        env = gym.make("SyntheticFactor-v0", **SIZES, world_seed=world_seed, horizon=horizon)
        return episode(env, seed)

    base, other_world, other_rounds = play(0, 0), play(1, 0), play(0, 1)
    assert_same_rounds(play(0, 0, horizon=70), {key: part[:70] for key, part in base.items()})
    np.testing.assert_array_equal(base["items"], other_world["items"])
    assert not np.allclose(base["features"], other_world["features"])
    assert not np.array_equal(base["items"], other_rounds["items"])


@given(n_items=st.integers(1, 60), share=st.floats(0, 1), seed=st.integers(0, 99))
def test_candidates_are_distinct(n_items, share, seed):
    n_slots = max(1, round(share * n_items))
    items = distinct_items(np.random.RandomState(seed), 40, n_slots, n_items)
    assert all(len(set(row)) == n_slots and set(row) <= set(range(n_items)) for row in items)


@pytest.mark.parametrize("n_items", [4, 7])
def test_every_ordered_choice_of_candidates_is_equally_likely(n_items):
    items = distinct_items(np.random.RandomState(0), 60_000, 3, n_items)
    _, counts = np.unique(items, axis=0, return_counts=True)
    assert len(counts) == n_items * (n_items - 1) * (n_items - 2)
    assert stats.chisquare(counts).pvalue > 1e-3


@pytest.mark.parametrize(
    ("kwargs", "cause"),
    [
        ({"n_user": 5}, "Did you mean 'n_users'"),
        ({"n_candidates": 11, "n_items": 10}, "n_candidates must be from 1 to 10"),
        ({"hidden": "middle"}, "'top', 'bottom'"),
        ({"noise": -1}, "noise must be at least 0"),
        ({"horizon": 0}, "horizon must be from 1 to"),
        ({"world_seed": -1}, "seed must be at least 0"),
        ({"n_users": 900_000}, "SyntheticDiverse-v0"),
    ],
)
def test_wrong_arguments_are_refused_by_name(kwargs, cause):
    with pytest.raises(fbgym.SettingError, match=cause):
        gym.make("SyntheticFactor-v0", **kwargs)
