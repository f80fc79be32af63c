import pickle

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import fbgym
from fbgym.errors import SettingError
from tests.envs.playing import rounds_of
from tests.offline.logs import Prefers, simulated_log

CLICKS = "SyntheticFactorClick-v0"
SMALL = {"n_items": 12, "n_candidates": 4, "n_users": 25, "horizon": 4000}


class Coin:
    """Random, and silent about it: it shows the lowest item 70% of the time, else the highest."""

    def __init__(self, problem, rng):
        self.rng = rng

    def act(self, obs):
        return int(obs["items"].argmin() if self.rng.random() < 0.7 else obs["items"].argmax())

    def update(self, obs, action, reward):
        pass


class OpenCoin(Coin):
    def probabilities(self, obs):
        items = obs["items"]
        return 0.7 * (items == items.min()) + 0.3 * (items == items.max())


@pytest.mark.parametrize("agent", [Coin, OpenCoin, "item-ucb", "item-ts", "als-egreedy"])
def test_inverse_propensities_count_every_rank_of_candidate_once(agent):
    log = fbgym.record_log(agent, CLICKS, epsilon=0.5, env_kwargs=SMALL)
    offered = np.sort(log["candidates"].str.split("|", expand=True).astype(int))
    counts = (offered == log[["item"]].to_numpy()) / log[["propensity"]].to_numpy()
    errors = counts.std(axis=0) / np.sqrt(len(log))
    assert (np.abs(counts.mean(axis=0) - 1) < 3.5 * errors).all()


def test_an_agents_own_probabilities_are_mixed_with_the_exploration():
    log = fbgym.record_log(OpenCoin, CLICKS, epsilon=0.2, env_kwargs=SMALL | {"horizon": 300})
    np.testing.assert_allclose(np.unique(log["propensity"].round(9)), [0.05, 0.29, 0.61])


def test_the_rows_are_the_tasks_own_rounds_and_follow_the_seed():
    arguments = SMALL | {"horizon": 1500}
    log = fbgym.record_log("item-ucb", CLICKS, seed=3, env_kwargs=arguments)
    env = gym.make(CLICKS, world_seed=3, **arguments).unwrapped
    rounds = rounds_of(env, 3)
    np.testing.assert_array_equal(log["user"], env.user_ids[rounds.users])
    picked = env.item_ids[rounds.items] == log[["item"]].to_numpy()
    np.testing.assert_array_equal(log["click"], rounds.rewards[picked])
    assert log.equals(fbgym.record_log("item-ucb", CLICKS, seed=3, env_kwargs=arguments))
    assert not log.equals(fbgym.record_log("item-ucb", CLICKS, seed=4, env_kwargs=arguments))


@pytest.mark.parametrize(
    ("env_id", "arguments"),
    [
        (CLICKS, SMALL | {"horizon": 600}),
        ("SyntheticDiverse-v0", {"horizon": 600}),
        ("SyntheticDrift-v0", {"horizon": 600, "batch_size": 70}),
        ("SyntheticDiverseWarm-v0", {"horizon": 600}),
        ("YahooReplaySim-v0", {"horizon": 15_000, "n_groups": 4}),
        ("Replay-v0", {"log": simulated_log(4000)}),
    ],
)
def test_replay_and_estimate_read_the_log_as_a_frame_or_a_file(env_id, arguments, tmp_path):
    log = fbgym.record_log("item-ucb", env_id, epsilon=0.5, env_kwargs=arguments)
    log.to_csv(tmp_path / "log.csv", index=False)
    log.to_parquet(tmp_path / "log.parquet")
    assert gym.make("Replay-v0", log=log).unwrapped.problem.horizon == len(log) > 200
    table = fbgym.estimate("random", log)
    assert table["value"]["logging"] == pytest.approx(log.iloc[:, 3].mean())
    for name in "log.csv", "log.parquet":
        pd.testing.assert_frame_equal(fbgym.estimate("random", tmp_path / name), table)


def test_the_logging_agent_learns_unless_it_is_told_not_to():
    arguments = {"env_kwargs": {"log": simulated_log(20_000)}, "params": {"alpha": 0.5}}
    learning = fbgym.record_log("item-ucb", "Replay-v0", **arguments)
    still = fbgym.record_log("item-ucb", "Replay-v0", learn=False, **arguments)
    assert (learning["item"] == "eel").mean() > 0.6
    assert (still["item"] == "eel").mean() == pytest.approx(0.2, abs=0.02)


def test_a_policy_has_weights_of_one_on_its_own_log():
    policy = Prefers(1, 2, 3, 4, 5)
    log = fbgym.record_log(policy, "Replay-v0", epsilon=0, env_kwargs={"log": simulated_log(3000)})
    table = fbgym.estimate(policy, log)
    assert table["max_weight"]["ips"] == pytest.approx(1)
    assert table["value"]["ips"] == pytest.approx(log["click"].mean())


def test_a_trained_agent_plays_as_a_copy_and_only_on_its_own_numbering():
    agent = fbgym.make_agent("item-ucb", gym.make(CLICKS, **SMALL).unwrapped.problem)
    before = pickle.dumps(agent)
    fbgym.record_log(agent, CLICKS, env_kwargs=SMALL | {"horizon": 100})
    assert pickle.dumps(agent) == before
    with pytest.raises(SettingError, match="numbers users and items differently"):
        fbgym.record_log(agent, CLICKS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"epsilon": 0}, "nothing can be estimated"),
        ({"env_kwargs": {"slate_size": 2}}, "shows slates"),
        ({"epsilon": 1.5}, "epsilon must be from 0 to 1"),
        ({"env_kwargs": {"max_episode_steps": 5}}, "TimeLimit"),
    ],
)
def test_what_cannot_be_recorded_is_refused_with_the_reason(arguments, message):
    with pytest.raises(SettingError, match=message):
        fbgym.record_log("item-ucb", CLICKS, **arguments)
