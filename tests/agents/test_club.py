import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

import fbgym
from tests.agents import plain


class PlainCLUB:
    """Sums over the user's component, found afresh every round."""

    def __init__(self, edges, alpha, alpha_split):
        self.edges, self.alpha, self.alpha_split = edges, alpha, alpha_split
        self.m = np.array([np.eye(plain.N_FEATURES)] * len(edges))
        self.b = np.zeros((len(edges), plain.N_FEATURES))
        self.counts = np.zeros(len(edges))

    def clusters(self):
        return connected_components(self.edges)[1]

    def scores(self, obs):
        peers, identity = self.clusters() == self.clusters()[obs["user"]], np.eye(plain.N_FEATURES)
        inverse, x = np.linalg.inv(identity + (self.m[peers] - identity).sum(0)), obs["features"]
        variances = np.einsum("ca,ab,cb->c", x, inverse, x) * np.log(self.counts.sum() + 2)
        return x @ inverse @ self.b[peers].sum(0) + self.alpha * np.sqrt(variances)

    def update(self, obs, action, reward):
        user, x = obs["user"], obs["features"][action].astype(float)
        self.m[user] += np.outer(x, x)
        self.b[user] += reward * x
        self.counts[user] += 1
        w = np.linalg.solve(self.m, self.b[..., None])[..., 0]
        radii = self.alpha_split * np.sqrt((1 + np.log1p(self.counts)) / (1 + self.counts))
        apart = np.linalg.norm(w - w[user], axis=1) > radii + radii[user]
        self.edges[user, apart] = self.edges[apart, user] = False


def same_partition(one, other):
    return np.array_equal(one[:, None] == one, other[:, None] == other)


@pytest.mark.parametrize(("n_users", "alpha_split"), [(12, 0.75), (520, 0.08)], ids=str)
def test_club_matches_its_plain_statement_while_clusters_split(n_users, alpha_split):
    agent = fbgym.make_agent("club", plain.problem(np.eye(n_users)), alpha_split=alpha_split)
    edges = np.zeros((n_users, n_users), dtype=bool)
    for user in range(n_users):
        edges[user, agent.users.graph.neighbours(user)] = True
    expected_density = 1 - 1 / n_users if n_users == 12 else 3 * np.log(n_users) / n_users
    assert edges.mean() == pytest.approx(expected_density, rel=0.06)
    reference = PlainCLUB(edges, 0.1, alpha_split)
    plain.assert_same_scores(agent, reference, plain.rounds(130, n_users))
    assert same_partition(agent.clusters, reference.clusters())
    assert 2 < len(set(agent.clusters)) < n_users


def test_club_recovers_planted_clusters():
    planted, rng = np.arange(24) % 3, np.random.default_rng(0)
    tastes = np.eye(3, plain.N_FEATURES)[planted]
    agent = fbgym.make_agent("club", plain.problem(np.eye(24)))
    for obs, *_ in plain.rounds(6000, n_users=24):
        action = agent.act(obs)
        reward = obs["features"][action] @ tastes[obs["user"]] + rng.normal(0, 0.1)
        agent.update(obs, action, reward)
    assert same_partition(agent.clusters, planted)
