"""The agents that keep one model for each item."""

import numpy as np
import pytest
from scipy import stats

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


def taught(name, rewards, clicks, **params):
    """An agent that has seen these rewards of items 0, 1, ..., and a round that offers them."""
    agent = fbgym.make_agent(name, plain.problem(clicks=clicks), **params)
    obs = plain.observation(0, [0, 1, 2, -1, -1], np.zeros((plain.N_ITEMS, plain.N_FEATURES)))
    for slot, own in enumerate(rewards):
        for reward in own:
            agent.update(obs, slot, reward)
    return agent, obs


def test_item_greedy_scores_the_shrunk_mean():
    agent, obs = taught("item-greedy", [[1, 0, 1], [0]], clicks=True, prior_picks=2)
    assert agent.scores(obs)[:3] == pytest.approx([2 / 5, 0, 0])


def test_item_ts_draws_from_the_beta_posterior_of_clicks():
    agent, obs = taught("item-ts", [[1, 0, 1], [0]], clicks=True, prior_picks=4, prior_mean=0.25)
    draws = np.array([agent.scores(obs) for _ in range(3000)])
    for slot, shape in enumerate([(3, 4), (1, 4), (1, 3)]):
        assert stats.kstest(draws[:, slot], stats.beta(*shape).cdf).pvalue > 1e-3


def test_item_ts_draws_from_a_gaussian_in_the_units_of_real_rewards():
    rewards = [[300.0, 500.0, 400.0], [100.0]]
    agent, obs = taught("item-ts", rewards, clicks=False, prior_picks=2, alpha=0.5)
    draws, pooled = np.array([agent.scores(obs) for _ in range(3000)]), np.hstack(rewards)
    for slot, own in enumerate([*rewards, []]):
        picks = len(own) + 2
        posterior = stats.norm(
            (sum(own) + 2 * pooled.mean()) / picks, pooled.std() / 2 / picks**0.5
        )
        assert stats.kstest(draws[:, slot], posterior.cdf).pvalue > 1e-3
