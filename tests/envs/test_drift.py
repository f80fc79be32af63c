"""Tastes that turn, and trends that change."""

import gymnasium as gym
import numpy as np
import pytest

import fbgym
from fbgym.envs.sources import drift
from tests.envs.playing import rounds_of, score


def means_over_time(**arguments):
    """(rounds, items): the expected rewards of a world's only user."""
    sizes = {"n_users": 1, "n_items": 30, "n_candidates": 30, "horizon": 3000}
    rounds = rounds_of(gym.make("SyntheticDrift-v0", **sizes | arguments))
    return np.take_along_axis(rounds.means, rounds.items.argsort(axis=1), axis=1)


def test_without_drift_it_is_the_diverse_world():
    still = gym.make("SyntheticDrift-v0", drift=0, horizon=20_000)
    assert fbgym.fingerprint(still).matches(fbgym.fingerprint(gym.make("SyntheticDiverse-v0")))
    assert not np.diff(means_over_time(drift=0), axis=0).any()


def test_expected_rewards_creep_every_round_and_jump_once_a_period():
    moves = abs(np.diff(means_over_time(drift=10), axis=0)).max(axis=1)
    assert (np.flatnonzero(moves > 0.02) // 1000).tolist() == [0, 1, 2]
    assert 0 < np.sort(moves)[0] < np.sort(moves)[-4] < 0.002


def test_drift_scales_time():
    np.testing.assert_allclose(
        means_over_time(drift=10)[::2], means_over_time(drift=20, horizon=1500), atol=1e-12
    )


def test_turning_keeps_the_angles_between_users_and_so_the_graph():
    tastes = np.random.default_rng(0).standard_normal((4, 7))
    path = drift.Drift(1, 7, 0)
    moved = np.vstack([path.moved(row[None], 2000) for row in tastes])  # before the first trend
    assert abs(moved - tastes).max() > 0.1
    np.testing.assert_allclose(moved @ moved.T, tastes @ tastes.T)


def test_a_fingerprint_notices_a_change_after_round_20_000(monkeypatch):
    env = gym.make("SyntheticDrift-v0", drift=0.125, n_candidates=2, horizon=60_000)
    before, early = fbgym.fingerprint(env), rounds_of(env).means[:20_000]
    monkeypatch.setattr(drift, "TREND_SIZE", 0.4)
    np.testing.assert_array_equal(rounds_of(env).means[:20_000], early)
    assert not fbgym.fingerprint(env).matches(before)


def test_forgetting_wins_back_much_of_what_drift_costs():
    def regret(speed, discount=1.0):
        env = gym.make(
            "SyntheticDrift-v0", drift=speed, n_users=25, horizon=10_000, world_seed=1000
        )
        return score(env, "linucb", 1000, discount=discount)

    still, drifting, forgetful = regret(0), regret(4), regret(4, discount=0.9988)
    assert drifting > 1.5 * still
    assert drifting - forgetful > 0.35 * (drifting - still)


@pytest.mark.parametrize("value", [-1, float("nan"), "fast", 1e6])
def test_a_bad_drift_is_refused(value):
    with pytest.raises(fbgym.SettingError, match="drift must be"):
        gym.make("SyntheticDrift-v0", drift=value)
