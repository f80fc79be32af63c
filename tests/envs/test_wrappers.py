"""Gymnasium's wrappers, and ours for deep reinforcement learning."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers import vector

from fbgym.wrappers import ForDeepRL, RecordScore
from tests.envs.playing import episode, likes

ID = "SyntheticDiverse-v0"
KINDS = [{}, {"batch_size": 2, "slate_size": 3}]


def features(env):
    return wrappers.TransformObservation(
        env, lambda obs: obs["features"], env.observation_space["features"]
    )


def pixels(env):
    return wrappers.AddRenderObservation(env)


# All but those for Atari, continuous actions, other array libraries, a screen or a video codec.
SINGLE = {
    "AddRenderObservation": lambda env: wrappers.AddRenderObservation(env, render_only=False),
    "AddWhiteNoise": lambda env: wrappers.AddWhiteNoise(env, 0.1),
    "Autoreset": wrappers.Autoreset,
    "ClipReward": lambda env: wrappers.ClipReward(env, 0, 0.1),
    "DelayObservation": lambda env: wrappers.DelayObservation(env, 1),
    "DiscretizeObservation": lambda env: wrappers.DiscretizeObservation(
        wrappers.FlattenObservation(features(env)), 2
    ),
    "DtypeObservation": lambda env: wrappers.DtypeObservation(features(env), np.float64),
    "FilterObservation": lambda env: wrappers.FilterObservation(env, ["user", "mask"]),
    "FlattenObservation": wrappers.FlattenObservation,
    "FrameStackObservation": lambda env: wrappers.FrameStackObservation(env, 2),
    "GrayscaleObservation": lambda env: wrappers.GrayscaleObservation(pixels(env)),
    "MaxAndSkipObservation": lambda env: wrappers.MaxAndSkipObservation(features(env), 2),
    "NormalizeObservation": lambda env: wrappers.NormalizeObservation(features(env)),
    "NormalizeReward": wrappers.NormalizeReward,
    "ObstructView": lambda env: wrappers.ObstructView(env, 0.1, 2),
    "OrderEnforcing": wrappers.OrderEnforcing,
    "PassiveEnvChecker": wrappers.PassiveEnvChecker,
    "RecordEpisodeStatistics": wrappers.RecordEpisodeStatistics,
    "RenderCollection": wrappers.RenderCollection,
    "RepeatAction": lambda env: wrappers.RepeatAction(env, 2),
    "RescaleObservation": lambda env: wrappers.RescaleObservation(
        features(env), *np.float32([0, 1])
    ),
    "ReshapeObservation": lambda env: wrappers.ReshapeObservation(
        features(env), (env.observation_space["features"].low.size,)
    ),
    "StickyAction": lambda env: wrappers.StickyAction(env, 0.5),
    "TimeAwareObservation": wrappers.TimeAwareObservation,
    "TimeLimit": lambda env: wrappers.TimeLimit(env, 2),
    "TransformAction": lambda env: wrappers.TransformAction(env, lambda slot: 2 - slot, None),
    "TransformObservation": features,
    "TransformReward": lambda env: wrappers.TransformReward(env, abs),
}
VECTOR = {
    "ClipReward": lambda env: vector.ClipReward(env, 0, 0.1),
    "DictInfoToList": vector.DictInfoToList,
    "DtypeObservation": lambda env: vector.DtypeObservation(
        vector.FlattenObservation(env), np.float32
    ),
    "FilterObservation": lambda env: vector.FilterObservation(env, ["user", "mask"]),
    "FlattenObservation": vector.FlattenObservation,
    "NormalizeObservation": lambda env: vector.NormalizeObservation(vector.FlattenObservation(env)),
    "NormalizeReward": vector.NormalizeReward,
    "RecordEpisodeStatistics": vector.RecordEpisodeStatistics,
    "RescaleObservation": lambda env: vector.RescaleObservation(
        vector.FlattenObservation(env), 0, 1
    ),
    "TransformAction": lambda env: vector.TransformAction(env, lambda slots: 2 - slots),
    "TransformObservation": lambda env: vector.TransformObservation(env, dict),
    "TransformReward": lambda env: vector.TransformReward(env, abs),
}
SMALL = {"n_users": 4, "n_items": 9, "n_candidates": 3, "n_features": 2, "horizon": 7}


@pytest.mark.parametrize("more", KINDS, ids=str)
@pytest.mark.parametrize("name", [name for name in SINGLE if name in wrappers.__all__])
def test_a_wrapper_plays_two_episodes_and_leaves_the_score_right(name, more):
    inner = wrappers.RecordEpisodeStatistics(
        gym.make(ID, render_mode="rgb_array", **SMALL, **more), stats_key="inner"
    )
    env = RecordScore(SINGLE[name](inner))
    for seed in (0, 1):
        obs, _ = env.reset(seed=seed)
        over = False
        while not over:
            assert obs in env.observation_space
            obs, _, _, over, info = env.step(env.action_space.sample())
        assert info["score"] == env.score >= 0
        assert env.unwrapped.tally().totals().reward == pytest.approx(inner.episode_returns)


@pytest.mark.parametrize("more", KINDS, ids=str)
@pytest.mark.parametrize("name", VECTOR)
def test_a_vector_wrapper_gives_what_it_does_on_gymnasiums_own_copies(name, more):
    native, theirs = (
        VECTOR[name](gym.make_vec(ID, 2, mode, **SMALL, **more)) for mode in (None, "sync")
    )
    np.testing.assert_equal(native.reset(seed=3), theirs.reset(seed=3))
    for _ in range(9):
        actions = native.action_space.sample()
        np.testing.assert_equal(native.step(actions)[:4], theirs.step(actions)[:4])


def test_time_aware_observation_counts_to_the_horizon():
    env = wrappers.TimeAwareObservation(gym.make(ID, horizon=4), flatten=False, normalize_time=True)
    assert episode(env)["time"].ravel().tolist() == [0, 0.25, 0.5, 0.75]


def test_the_vector_environment_takes_a_time_limit():
    native, theirs = (gym.make_vec(ID, 2, mode, max_episode_steps=3) for mode in (None, "sync"))
    np.testing.assert_equal(native.reset(seed=0), theirs.reset(seed=0))
    for step in range(9):
        np.testing.assert_equal(found := native.step([0, 1]), theirs.step([0, 1]))
        assert found[3].all() == (step % 4 == 2)


def test_a_picture_shows_each_round():
    env = gym.make(ID, render_mode="rgb_array")
    env.reset(seed=0)
    first = env.render()
    env.step(0)
    assert (first.dtype, first.shape) == (np.uint8, env.render().shape)
    assert (first != env.render()).any()


@pytest.mark.filterwarnings("error", "ignore:.*different from the unwrapped")
@pytest.mark.parametrize("more", [*KINDS, {"slate_size": 2}, {"batch_size": 5}], ids=str)
def test_for_deep_rl_passes_the_checker_and_only_renames(more):
    plain, env = gym.make(ID, **more), ForDeepRL(gym.make(ID, **more))
    check_env(env, skip_render_check=True)
    (expected, _), (obs, _) = plain.reset(seed=0), env.reset(seed=0)
    expected["candidates"] = expected.pop("items")
    np.testing.assert_equal(obs, expected)
    action = plain.action_space.sample()
    np.testing.assert_equal(
        env.step(action.ravel() if more else action)[1:], plain.step(action)[1:]
    )


def test_for_deep_rl_masks_padding_and_drops_empty_features():
    env = ForDeepRL(gym.make("YahooReplaySim-v0", horizon=50))
    obs, _ = env.reset(seed=0)
    assert not obs["mask"].all()
    assert env.action_masks().tolist() == (obs["candidates"] >= 0).tolist()
    env = ForDeepRL(gym.make("Interactions-v0", interactions=likes(), batch_size=99, slate_size=2))
    assert set(env.reset(seed=0)[0]) == {"user", "candidates", "mask"}
    assert env.action_masks().tolist() == [True] * env.action_space.nvec.sum()
