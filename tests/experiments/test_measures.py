from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fbgym
from fbgym.envs.rounds import answered, logged
from fbgym.envs.source import REWARD_RATIO, Source
from fbgym.execution.executor import Executor
from fbgym.execution.jobs import AgentConfig, Job, Task

# Six rounds of three slots, among four users and five items.
USERS = np.array([0, 1, 0, 2, 1, 0])
ITEMS = np.array([[4, 1, 0], [4, 2, 3], [1, 2, 4], [4, 0, 3], [1, 4, -1], [2, 0, 1]])
CLICKS = np.array([[1, 0, 0], [1, 0, 0], [1, 0, 0], [1, 0, 0], [1, 0, 0], [1, 0, 0]], float)
CLICK_WORLD = {"n_users": 7, "n_items": 31, "n_features": 4, "n_latent": 3, "n_candidates": 5}


def env_of(rounds, **fields):
    problem = fbgym.Problem(
        n_users=4,
        n_items=5,
        n_candidates=3,
        n_features=2,
        horizon=6,
        influence=np.eye(4),
        adjacency=np.zeros((4, 4)),
        clicks=True,
    )
    source = Source(
        problem=problem,
        metric=REWARD_RATIO,
        item_features=np.zeros((5, 2), np.float32),
        draw=lambda rng: iter([rounds[:4], rounds[4:]]),
        arrivals=np.ones(4, int),
        **fields,
    )
    return SimpleNamespace(unwrapped=SimpleNamespace(source=source))


def history_of(actions, **fields):
    env = env_of(answered(USERS, ITEMS, CLICKS, CLICKS), **fields)
    return fbgym.history_of_actions(env, 0, actions)


def test_precision_and_recall_match_a_count_by_hand():
    # Picks: 4 (hit), 2, 1 (hit), 4 (hit), 4, 0. Clicks on offer: 4 thrice, 1 twice, 2 once.
    history = history_of([0, 1, 0, 0, 1, 1], item_ids=np.array(list("abcde")))
    table = fbgym.item_measures(history)
    assert table["item"].tolist() == [4, 1, 2, 0, 3]
    assert table["id"].tolist() == list("ebcad")
    assert table["popularity"].tolist() == [3, 2, 1, 0, 0]
    assert table["picks"].tolist() == [3, 1, 1, 1, 0]
    np.testing.assert_allclose(table["precision"], [2 / 3, 1, 0, 0, np.nan])
    np.testing.assert_allclose(table["recall"], [2 / 3, 1 / 2, 0, np.nan, np.nan])


def test_bins_hold_equal_shares_of_the_clicks_and_pool_their_items():
    table = fbgym.popularity_measures(history_of([0, 1, 0, 0, 1, 1]), n_bins=2)
    assert table[["bin", "items", "popularity"]].to_numpy().tolist() == [[1, 1, 3], [2, 4, 3]]
    np.testing.assert_allclose(table[["precision", "recall"]], [[2 / 3, 2 / 3], [1 / 3, 1 / 3]])


def test_a_bin_that_one_item_skips_is_empty():
    table = fbgym.popularity_measures(history_of([0] * 6), n_bins=4)
    assert table["items"].tolist() == [1, 0, 1, 3]
    assert table["precision"].isna().tolist() == [False, True, False, False]


def test_improved_users_match_a_count_by_hand():
    ours, theirs = history_of([0, 1, 0, 0, 1, 1]), history_of([1, 0, 0, 0, 1, 0])
    np.testing.assert_allclose(fbgym.user_measures(ours)["reward"], [2 / 3, 0, 1])
    table = fbgym.improved_users(ours, theirs, shares=[1 / 6, 0.5, 1])
    assert table["users"].tolist() == [1, 2, 3]
    np.testing.assert_allclose(table[["better", "worse"]], [[1, 0], [1 / 2, 1 / 2], [0, 1 / 3]])


def test_a_share_with_no_round_has_no_users():
    table = fbgym.improved_users(history_of([0] * 6), history_of([1] * 6), shares=[0.01])
    assert table["users"].tolist() == [0]
    assert table["better"].isna().all()


def test_a_replay_counts_accepted_events_by_weight_and_has_no_recall():
    shown, clicks = np.array([4, 4, 2, 4, 1, 0]), np.array([1.0, 0, 1, 1, 1, 0])
    weights = np.array([3.0, 6, 3, 3, 2, 3])
    rounds = logged(USERS, ITEMS, shown, clicks, weights=weights, baselines=clicks)
    env = env_of(rounds, in_log_order=True)
    history = fbgym.history_of_actions(env, 0, [0, 0, 0, 1, 2, 1])  # the fifth pick is padding
    assert history.rounds.tolist() == [0, 1, 4, 5]
    table = fbgym.item_measures(history).set_index("item")
    assert table.loc[4, ["popularity", "picks", "hits"]].tolist() == [2, 2, 1]
    assert table.loc[4, "precision"] == pytest.approx(3 / 9)
    assert table["picks"].sum() == 3
    assert table["recall"].isna().all()


@given(seed=st.integers(0, 99), n_steps=st.integers(1, 60), n_bins=st.integers(1, 9))
def test_bins_lose_no_pick_and_no_click(seed, n_steps, n_bins):
    env = gym.make("SyntheticFactorClick-v0", horizon=60, **CLICK_WORLD)
    env.reset(seed=seed)
    actions = np.random.default_rng(seed).integers(5, size=n_steps)
    clicks = sum(env.step(action)[1] for action in actions)
    table = fbgym.popularity_measures(fbgym.history_of_actions(env, seed, actions), n_bins)
    assert table[["items", "picks", "hits"]].sum().tolist() == [31, n_steps, clicks]


@pytest.mark.parametrize("env_id", ["SyntheticDiverseWarm-v0", "YahooReplaySimWarm-v0"])
def test_a_history_holds_what_a_plain_loop_sees_in_the_scored_rounds(env_id):
    env, rng = gym.make(env_id, horizon=2500), np.random.default_rng(0)
    (obs, _), seen, actions, over = env.reset(seed=3), [], [], False
    while not over:
        actions.append(rng.choice(np.flatnonzero(obs["mask"])))
        user, item = obs["user"], obs["items"][actions[-1]]
        obs, reward, _, over, info = env.step(actions[-1])
        if info["scored"] and info["accepted"]:
            seen.append((user, item, reward))
    history = fbgym.history_of_actions(env, 3, actions)
    assert list(zip(history.users, history.items, history.rewards, strict=True)) == seen
    table = fbgym.user_measures(history)
    assert dict(table[["user", "rounds"]].to_numpy()) == Counter(user for user, *_ in seen)


@pytest.fixture(scope="module")
def run():
    task = Task("SyntheticFactor-v0", {"horizon": 200})
    return Executor().run([Job(task, AgentConfig("random"), seed=2)])[0]


def test_a_run_is_rebuilt_in_the_world_of_its_seed(run):
    history = fbgym.history_of_run(run)
    assert history.rewards.sum() == pytest.approx(run.totals.reward)


@pytest.mark.parametrize(
    "wrong",
    [{"world_seed": 5}, {"horizon": 200, "noise": 0.2}, {"horizon": 200, "n_candidates": 3}],
)
def test_a_run_is_refused_with_other_arguments_than_its_own(run, wrong):
    with pytest.raises(fbgym.SettingError, match="env_kwargs that it was made with"):
        fbgym.history_of_run(run, wrong)


def test_precision_is_refused_where_rewards_are_not_clicks(run):
    with pytest.raises(fbgym.SettingError, match="not clicks"):
        fbgym.item_measures(fbgym.history_of_run(run))


def test_histories_of_different_rounds_are_not_compared():
    rounds = answered(USERS, ITEMS, CLICKS, CLICKS)
    other = fbgym.history_of_actions(env_of(replace(rounds, users=USERS[::-1])), 0, [0] * 6)
    with pytest.raises(fbgym.SettingError, match="different rounds"):
        fbgym.improved_users(history_of([0] * 6), other)


@pytest.mark.parametrize("actions", [[], [0.5], [[0, 1]], [3], [-1], [0] * 7])
def test_actions_that_no_episode_could_have_are_refused(actions):
    with pytest.raises(fbgym.SettingError, match="action"):
        history_of(actions)
