"""The agents that keep one model for each item."""

import numpy as np
import pytest

import fbgym
from tests.agents import plain


def test_item_ucb_matches_a_hand_calculation():
    agent = fbgym.make_agent("item-ucb", plain.problem(), alpha=0.6, prior_picks=1)
    obs = plain.observation(0, [4, 9, 2, -1, -1], np.zeros((plain.N_ITEMS, plain.N_FEATURES)))
    for reward in (1, 0, 1):
        agent.update(obs, 1, reward)
    assert agent.scores(obs) == pytest.approx([0.6, 2 / 4 + 0.6 / 2, 0.6, -np.inf, -np.inf])


@pytest.mark.parametrize("n_user_features", [0, 6])
def test_linucb_disjoint_is_a_ridge_regression_for_each_item(n_user_features):
    problem, rng = plain.problem(n_user_features=n_user_features), np.random.default_rng(0)
    agent = fbgym.make_agent("linucb-disjoint", problem, alpha_item=0.4, lambda_item=0.7)
    size = n_user_features or 1
    a, b = np.array([0.7 * np.eye(size)] * plain.N_ITEMS), np.zeros((plain.N_ITEMS, size))
    for obs, action, reward in plain.rounds(200):
        x = np.ones(1)
        if n_user_features:
            obs["user_features"] = rng.random(size, dtype=np.float32)
            x = obs["user_features"].astype(float)
        expected = [
            x @ np.linalg.solve(a[item], b[item]) + 0.4 * np.sqrt(x @ np.linalg.solve(a[item], x))
            for item in obs["items"]
        ]
        np.testing.assert_allclose(agent.scores(obs), expected, atol=1e-9)
        agent.update(obs, action, reward)
        a[obs["items"][action]] += np.outer(x, x)
        b[obs["items"][action]] += reward * x
