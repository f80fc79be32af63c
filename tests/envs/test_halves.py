"""Halves and fresh items, on a user's own table."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fbgym
from fbgym.envs.sources.interactions import interaction_source
from fbgym.tables.own_interactions import load_interactions
from tests.envs.playing import assert_same_rounds, episode, likes, rounds_of

TABLE = likes()


def make(env_id="Interactions-v0", interactions=TABLE, **arguments):
    return gym.make(env_id, interactions=interactions, **arguments).unwrapped


@pytest.mark.parametrize("candidates", ["dealt", "fresh", "planted"])
def test_the_halves_are_disjoint_and_keep_their_own_labels_features_and_edges(candidates):
    edges = pd.DataFrame({"source": np.arange(100, 122), "target": np.arange(101, 123)})
    features = pd.DataFrame({"item": np.arange(1000, 1061), "size": np.arange(61.0)})
    more = {"graph": edges, "item_features": features, "candidates": candidates, "n_candidates": 5}
    test, tune = (make(split=split, **more) for split in ("test", "tune"))
    assert sorted([*test.user_ids, *tune.user_ids]) == list(range(100, 123))
    assert len({*test.item_ids, *tune.item_ids}) == 2 * len(test.item_ids) == 60
    clicked = set(TABLE.itertuples(index=False, name=None))
    for half in (test, tune):
        rounds = rounds_of(half)
        for user, items, rewards in zip(rounds.users, rounds.items, rounds.rewards, strict=True):
            pairs = [(half.user_ids[user], item) for item in half.item_ids[items]]
            assert rewards.tolist() == [pair in clicked for pair in pairs]
        neighbours = abs(half.user_ids[:, None] - half.user_ids) == 1
        np.testing.assert_array_equal(half.problem.adjacency.toarray() > 0, neighbours)
        assert (np.diff(half.source.item_features[half.item_ids.argsort(), 0]) > 0).all()


def test_each_pair_of_like_popularity_gives_one_item_to_each_half():
    table = pd.DataFrame(
        [(u, i) for i in range(20) for u in range(20 - i)], columns=["user", "item"]
    )
    for split in ("test", "tune"):
        half = make(interactions=table, split=split, n_candidates=2, pool_size=8)
        assert sorted(half.item_ids // 2) == list(range(8))


@given(n_users=st.integers(1, 12), n_live=st.integers(1, 7), seed=st.integers(0, 99))
def test_a_fresh_item_lives_for_one_cycle_of_users(n_users, n_live, seed):
    data = load_interactions(likes(n_users, 61))
    source = interaction_source(data, "fresh", n_live)
    [rounds] = source.episode(seed)
    assert sorted(rounds.users[:n_users]) == list(range(n_users))
    np.testing.assert_array_equal(rounds.users[n_users:], rounds.users[:-n_users])
    assert all(len(set(row)) == n_live for row in rounds.items)
    entries = []
    for item in np.unique(rounds.items):
        alive = np.flatnonzero((rounds.items == item).any(axis=1))
        assert alive[-1] - alive[0] + 1 == len(alive) <= n_users
        assert len(alive) == n_users or alive[0] == 0 or alive[-1] == len(rounds) - 1
        entries += [alive[0]] if alive[0] else []
    gaps = np.diff(np.sort(entries))
    assert (abs(gaps - n_users / n_live) < 1).all()


def test_a_slot_says_nothing_of_a_fresh_items_age():
    rounds = rounds_of(
        make(interactions=likes(4, 8000), candidates="fresh", n_candidates=4, pool_size=8000)
    )
    newest = (rounds.items[1:, :, None] != rounds.items[:-1, None, :]).all(axis=2)
    assert newest.mean(axis=0) == pytest.approx([0.25] * 4, abs=0.02)


@pytest.mark.parametrize(
    ("env_id", "arguments"),
    [
        ("Interactions-v0", {"interactions": TABLE, "candidates": "fresh", "n_candidates": 3}),
        ("Interactions-v0", {"interactions": TABLE, "candidates": "fresh", "slate_size": 2}),
        ("SyntheticDrift-v0", {"horizon": 1500}),
    ],
)
def test_a_warm_start_keeps_time_in_order_and_scores_colds_rounds(env_id, arguments):
    action = [0, 1] if "slate_size" in arguments else 0
    whole, cold, warm = (
        episode(gym.make(env_id, start=start, **arguments), 2, lambda obs: action)
        for start in (None, "cold", "warm")
    )
    assert_same_rounds(cold, {key: part[warm["scored"]] for key, part in warm.items()})
    n = len(whole["user"]) * 8 // 10  # at the end, one group may have had its share
    np.testing.assert_array_equal(warm["items"][:n], whole["items"][:n])
    assert len(warm["user"]) == len(whole["user"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"split": "train"}, "split must be one of 'test', 'tune'"),
        ({"split": "test", "interactions": likes(1)}, "has only one"),
        ({"split": "test", "interactions": likes(9, 3)}, "at least 4 items"),
        ({"split": "test", "n_candidates": 31}, "The pool has 30 items"),
        ({"candidates": "fresh", "n_candidates": 31}, "twice n_candidates"),
        ({"drift": 1}, "no such tastes"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(arguments, cause):
    with pytest.raises(fbgym.SettingError, match=cause):
        make(**arguments)
