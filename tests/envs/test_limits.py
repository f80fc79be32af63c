"""Huge sizes are played in little memory, or refused before any work."""

import tracemalloc

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import fbgym
from fbgym.envs.sources.maxcut import max_cut


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"n_users": 10**6}, "n_users must be at most 200,000"),
        ({"n_users": 150_000, "n_features": 95}, "n_users must be at most 100,000"),
        ({"horizon": 10**12}, "horizon must be from 1 to 1,000,000,000"),
        ({"n_features": 10_000}, r"n_features \+ n_latent must be from 1 to 4,000"),
        ({"n_items": 10**7, "n_features": 3000}, "This world needs"),
        ({"n_candidates": 1000, "batch_size": 10**5}, "One step would show"),
    ],
)
def test_what_is_too_large_is_refused(arguments, cause):
    with pytest.raises(fbgym.SettingError, match=cause):
        gym.make("SyntheticDiverse-v0", **arguments)


def test_planting_nearly_every_item_in_each_round_is_refused():
    table = pd.DataFrame({"user": range(5000), "item": range(5000)})
    with pytest.raises(fbgym.SettingError, match="would take too long"):
        gym.make("Interactions-v0", interactions=table, candidates="planted", n_candidates=5000)


def test_a_graph_too_dense_to_cut_is_refused():
    with pytest.raises(fbgym.SettingError, match="Cutting this user graph needs"):
        max_cut(np.broadcast_to(1.0, (10**6, 10**6)))


def test_too_many_copies_are_refused():
    with pytest.raises(fbgym.SettingError, match="Lower num_envs"):
        gym.make_vec("SyntheticDiverse-v0", 65_536, n_candidates=1000)


def test_many_candidates_with_many_features_need_no_block_of_features():
    env = gym.make("SyntheticDiverse-v0", n_items=20_000, n_candidates=400, n_features=200)
    tracemalloc.start()
    env.reset(seed=0)
    obs, *_ = env.step(0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert obs["features"].shape == (400, 200)
    assert peak < 1024 * obs["features"].nbytes / 10
