import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import fbgym
from tests.agents import plain


def make(clicks=True, **settings):
    ridges = {"lambda_shared": 0.5, "lambda_user": 4.0, "lambda_item": 2.0, "graph_dim": 0}
    return fbgym.make_agent("logistic-ts", plain.problem(clicks=clicks), **ridges | settings)


def design(agent, obs):
    """A row for each slot, over all the weights."""
    c, user = agent.context_of(obs), np.eye(plain.N_USERS)[obs["user"]]
    xs = np.column_stack([np.ones(plain.N_SLOTS), obs["features"]])
    items = np.eye(plain.N_ITEMS)[obs["items"]]
    return np.array(
        [
            np.concatenate([np.kron(c, x), np.kron(user, x), np.kron(item, c)])
            for x, item in zip(xs, items, strict=True)
        ]
    )


def means_and_variances(agent):
    blocks = agent.shared, agent.of_users, agent.of_items
    return np.concatenate([block.reshape(-1, 2) for block in blocks]).T


def scikit_learns_mode(rows, clicks, variances):
    """Scaling a column by its prior's deviation makes the penalty the plain one."""
    fit = LogisticRegression(C=1, fit_intercept=False, tol=1e-10, max_iter=1000)
    return fit.fit(rows * np.sqrt(variances), clicks).coef_[0] * np.sqrt(variances)


@pytest.mark.parametrize("click", [0, 1])
def test_one_click_gives_scikit_learns_mode_and_the_curvature_there(click):
    agent, (obs, action, _) = make(graph_dim=2), next(plain.rounds(1))
    row, (_, prior) = design(agent, obs)[action], means_and_variances(agent)
    agent.update(obs, action, click)
    means, variances = means_and_variances(agent)
    mode = scikit_learns_mode([row, 0 * row], [click, 1 - click], prior)  # it wants both classes
    np.testing.assert_allclose(means, mode, atol=1e-6)
    chance = expit(row @ mode)
    np.testing.assert_allclose(1 / variances, 1 / prior + chance * (1 - chance) * row**2, rtol=1e-6)


def test_after_many_clicks_it_predicts_nearly_as_scikit_learns_fit_of_them_all():
    agent, rng = make(), np.random.default_rng(0)
    _, prior = means_and_variances(agent)
    truth, rows, clicks = rng.normal(0, np.sqrt(prior)), [], []
    for obs, action, _ in plain.rounds(3000):
        rows.append(design(agent, obs)[action])
        clicks.append(float(rng.random() < expit(rows[-1] @ truth)))
        agent.update(obs, action, clicks[-1])
    means, mode = means_and_variances(agent)[0], scikit_learns_mode(np.array(rows), clicks, prior)
    ours, theirs, true = (expit(np.array(rows) @ weights) for weights in (means, mode, truth))
    assert np.abs(ours - theirs).mean() < 0.5 * np.abs(theirs - true).mean()
    assert np.abs(ours - true).mean() < 1.15 * np.abs(theirs - true).mean()


def test_scores_are_distributed_as_the_logits_of_one_draw_of_all_the_weights():
    agent = make(alpha=0.6, graph_dim=2)
    for obs, action, reward in plain.rounds(40):
        agent.update(obs, action, float(reward > 0.5))
    rows, (means, variances) = design(agent, obs), means_and_variances(agent)
    draws = np.array([agent.scores(obs) for _ in range(20_000)])
    covariance = 0.6**2 * (rows * variances) @ rows.T
    np.testing.assert_allclose(draws.mean(axis=0), rows @ means, atol=0.02)
    np.testing.assert_allclose(np.cov(draws.T), covariance, atol=0.04 * covariance.max())


def test_the_unit_of_real_rewards_does_not_matter():
    stars, percent = make(clicks=False), make(clicks=False)
    for obs, action, reward in plain.rounds(50):
        stars.update(obs, action, reward)
        percent.update(obs, action, 20 * reward + 7)
    np.testing.assert_allclose(stars.scores(obs), percent.scores(obs))
