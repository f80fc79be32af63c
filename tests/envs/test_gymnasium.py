"""The environments under Gymnasium's own tools."""

import copy
import pickle
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers import FlattenObservation, RecordEpisodeStatistics

import fbgym
from fbgym.envs.catalog import CATALOG
from tests.envs.playing import assert_same_rounds, episode

SIMULATED = [env_id for env_id in CATALOG if env_id.startswith("Synthetic")]
LASTFM = ["LastFM-v0", "LastFMStrictCold-v0", "LastFMSlateWarm-v0"]
KINDS = ["SyntheticFactor-v0", "SyntheticDiverseWarm-v0", "YahooReplaySimCold-v0"]


@pytest.mark.filterwarnings("error", "ignore:.*is out of date")
@pytest.mark.parametrize("env_id", SIMULATED + LASTFM)
def test_gymnasiums_checker_has_no_complaint(env_id, request):
    if env_id in LASTFM:
        request.getfixturevalue("lastfm_folder")
    check_env(gym.make(env_id).unwrapped)


@pytest.mark.parametrize("action", [-1, 10, 1.0, "1", None, True, np.array([1, 2])], ids=repr)
def test_an_action_outside_the_space_raises_and_costs_no_round(action):
    env = gym.make("SyntheticFactor-v0", horizon=1)
    env.reset(seed=0)
    with pytest.raises(ValueError, match="from 0 to 9"):
        env.step(action)
    assert env.step(np.int32(9))[3] is True


def test_a_step_needs_a_running_episode():
    env = gym.make("SyntheticFactor-v0", horizon=3)
    for _ in range(2):
        with pytest.raises(gym.error.ResetNeeded):
            env.step(0)
        assert len(episode(env)["user"]) == 3


@pytest.mark.parametrize("env_id", KINDS)
def test_an_agent_may_keep_or_spoil_its_observations(env_id):
    def spoil(obs):
        seen.append(copy.deepcopy(obs))
        for key in obs.keys() - {"user"}:
            obs[key][...] = 0
        return 1

    env, seen = gym.make(env_id, horizon=2600), []
    kept, spoiled = episode(env, policy=lambda obs: 1), episode(env, policy=spoil)
    assert all(obs in env.observation_space for obs in seen[::100])
    assert_same_rounds(kept, spoiled | {key: [obs[key] for obs in seen] for key in seen[0]})


@pytest.mark.parametrize("env_id", KINDS)
@pytest.mark.parametrize("n_copies", [None, 2])
def test_a_pickle_from_mid_episode_plays_on_the_same(env_id, n_copies):
    make = gym.make if n_copies is None else lambda *a, **k: gym.make_vec(*a, n_copies, **k)
    env, action = make(env_id, horizon=5000), 2 if n_copies is None else [2, 3]
    env.reset(seed=4)
    for _ in range(1100):
        env.step(action)
    twin = pickle.loads(pickle.dumps(env))
    for _ in range(300):
        np.testing.assert_equal(twin.step(action), env.step(action))
    np.testing.assert_equal(twin.reset(), env.reset())


def test_standard_wrappers_work():
    env = RecordEpisodeStatistics(FlattenObservation(gym.make("SyntheticFactor-v0", horizon=5)))
    obs, _ = env.reset(seed=0)
    steps = [env.step(0) for _ in range(5)]
    assert obs.shape == (100 + 10 + 10 * 20 + 10,)
    assert steps[-1][4]["episode"]["r"] == pytest.approx(sum(step[1] for step in steps))


@pytest.mark.parametrize(
    ("env_id", "mode"), [*((kind, "sync") for kind in KINDS), ("SyntheticFactorClick-v0", "async")]
)
def test_the_native_vector_environment_equals_gymnasiums_across_episodes(env_id, mode):
    native = gym.make_vec(env_id, 3, horizon=1300)
    theirs = gym.make_vec(env_id, 3, vectorization_mode=mode, horizon=1300)
    assert not isinstance(native, gym.vector.SyncVectorEnv)
    np.testing.assert_equal(native.reset(seed=7), theirs.reset(seed=7))
    native.action_space.seed(0)
    steps = []
    for _ in range(1340):
        actions = native.action_space.sample()
        steps.append((native.step(actions), theirs.step(actions)))
    for ours, expected in steps[::7] + steps[1295:]:  # late, to show that none was overwritten
        np.testing.assert_equal(ours, expected)
    assert steps[0][0][0] in native.observation_space
    theirs.close()


@pytest.mark.parametrize("actions", [[0, 10], [0], [0.0, 1.0], [-1, 0]], ids=str)
def test_the_vector_environment_refuses_bad_actions(actions):
    env = gym.make_vec("SyntheticFactor-v0", 2)
    env.reset(seed=[5, 9])
    with pytest.raises(ValueError, match="2 slots from 0 to 9"):
        env.step(actions)


def test_rendering_shows_the_round_under_the_artists_names(lastfm_folder):
    env = gym.make("LastFM-v0", render_mode="ansi", data_dir=lastfm_folder)
    env.reset(seed=0)
    obs, *_ = env.step(0)
    rows = (
        line.split("\t")
        for line in Path(lastfm_folder, "artists.dat").read_text("utf-8").splitlines()
    )
    names = {row[0]: row[1] for row in rows}
    heading, *lines = env.render().splitlines()
    assert heading == f"Round 2 of 92,834: user {env.unwrapped.user_ids[obs['user']]}"
    for line, item in zip(lines, env.unwrapped.item_ids[obs["items"]], strict=True):
        assert line.endswith(names[str(item)])
    assert str(lastfm_folder) in env.spec.to_json()


def test_the_problem_cannot_be_changed_by_an_agent():
    problem = gym.make("SyntheticFactor-v0").unwrapped.problem
    with pytest.raises(ValueError, match="read-only"):
        problem.influence[0, 0] = 1
    with pytest.raises(AttributeError):
        problem.horizon = 1


@pytest.mark.parametrize(
    ("influence", "adjacency", "cause"),
    [
        ([[0.5, 0.5], [0.1, 0.9]], [[0, 1], [1, 0]], "sum to 1"),
        ([[2, 0], [-1, 1]], [[0, 1], [1, 0]], "0 or more"),
        (np.eye(2), [[0, 1], [0, 0]], "symmetric"),
        (np.eye(2), np.ones((2, 2)), "self-loops"),
        (np.eye(3), np.zeros((2, 2)), "2 × 2"),
    ],
)
def test_a_problem_refuses_a_graph_that_breaks_its_rules(influence, adjacency, cause):
    with pytest.raises(fbgym.SettingError, match=cause):
        fbgym.Problem(2, 5, 3, 4, 10, influence, adjacency)
