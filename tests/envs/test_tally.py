"""Scores come from the environment's own rewards, whatever wraps it."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers

import fbgym
from tests.envs.playing import Spy, episode, likes, run

CLICKS = {"interactions": likes(47, 600), "n_candidates": 4}


def running_totals(played):
    scored = {key: column[played["scored"]] for key, column in played.items()}
    reward, weight = scored["reward"], scored["weight"]
    terms = [np.ones(len(reward)), scored["accepted"], reward, reward * weight, weight]
    return np.cumsum([*terms, scored["baseline"], scored["regret"]], axis=1).T, scored["user"]


@pytest.mark.parametrize("batch_size", [None, 70])
@pytest.mark.parametrize(
    ("env_id", "arguments"),
    [
        ("InteractionsWarm-v0", CLICKS),
        ("SyntheticDiverse-v0", {"horizon": 4096}),
        ("YahooReplaySim-v0", {"horizon": 255}),
    ],
)
def test_the_tally_is_the_running_sum_of_info(env_id, arguments, batch_size):
    expected, _ = running_totals(episode(gym.make(env_id, **arguments)))
    _, tally = run(gym.make(env_id, batch_size=batch_size, **arguments), Spy())
    checkpoints = tally.checkpoints()
    np.testing.assert_array_equal(checkpoints, expected[checkpoints[:, 0].astype(int) - 1])
    assert 128 <= len(checkpoints) <= 256
    assert checkpoints[-1, 0] == len(expected)
    assert (np.diff(checkpoints[:-1, 0]) == checkpoints[0, 0]).all()
    np.testing.assert_array_equal(tally.windows(), expected[1999::2000])


def test_groups_are_sums_over_fixed_sets_of_users():
    env = gym.make("Interactions-v0", **CLICKS)
    running, users = running_totals(episode(env))
    terms = np.diff(running, axis=0, prepend=0)
    expected = [terms[users % 20 == group].sum(axis=0) for group in range(20)]
    np.testing.assert_allclose(run(env, Spy())[1].groups(), expected)
    for env_id in ("SyntheticDiverse-v0", "YahooReplaySim-v0"):
        assert run(gym.make(env_id, horizon=9), Spy())[1].groups().shape == (0, 7)


@pytest.mark.parametrize("more", [{}, {"slate_size": 1}, {"batch_size": 1}], ids=str)
def test_a_wrapper_that_scales_rewards_changes_what_is_learned_but_not_the_score(more):
    env = gym.make("Interactions-v0", horizon=300, **CLICKS, **more)
    plain, scaled = Spy(), Spy()
    expected = run(env, plain)[1].checkpoints()
    found = run(wrappers.TransformReward(env, lambda reward: 10 * reward), scaled)[1].checkpoints()
    np.testing.assert_array_equal(found, expected)
    assert [10 * paid for *_, paid in plain.updates] == [paid for *_, paid in scaled.updates]


def test_a_wrapper_that_changes_only_the_sum_of_a_batch_is_refused():
    env = gym.make("SyntheticDiverse-v0", batch_size=5)
    with pytest.raises(fbgym.SettingError, match=r"info\['rewards'\]"):
        run(wrappers.TransformReward(env, lambda reward: 10 * reward), Spy())


class EndsAtStep7(gym.Wrapper):
    steps = 0

    def step(self, action):
        obs, reward, _, truncated, info = self.env.step(action)
        self.steps += 1
        return obs, reward, self.steps == 7, truncated, info


@pytest.mark.parametrize("wrap", [EndsAtStep7, lambda env: wrappers.TimeLimit(env, 7)])
@pytest.mark.parametrize("more", [{}, {"slate_size": 2}, {"batch_size": 3}], ids=str)
def test_a_wrapper_may_end_the_episode(wrap, more):
    actions, tally = run(wrap(gym.make("SyntheticDiverse-v0", **more)), Spy())
    short = gym.make("SyntheticDiverse-v0", horizon=7 * more.get("batch_size", 1), **more)
    np.testing.assert_array_equal(tally.checkpoints(), run(short, Spy())[1].checkpoints())
    assert len(actions) == tally.totals().rounds


def test_record_score_starts_again_when_autoreset_does():
    env = fbgym.RecordScore(wrappers.Autoreset(gym.make("SyntheticDiverse-v0", horizon=3)))
    env.reset(seed=0)
    infos = [env.step(0)[4] for _ in range(7)]
    for one_episode in (infos[:3], infos[4:]):
        assert one_episode[-1]["score"] == sum(info["regret"] for info in one_episode)
