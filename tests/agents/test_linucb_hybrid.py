import numpy as np
import pytest

import fbgym
from tests.agents import plain

ALPHA, SHARED, OWN = 0.7, 0.5, 3.0


class JointRidge:
    """One dense ridge regression on the shared weights and every item's, solved each round."""

    def __init__(self, context_of, size, n_features):
        self.context_of, self.size, self.n_shared = context_of, size, size * (1 + n_features)
        self.gram = np.diag([SHARED] * self.n_shared + [OWN] * (size * plain.N_ITEMS))
        self.moment = np.zeros(len(self.gram))

    def design(self, obs):
        x = self.context_of(obs).astype(float)
        return np.array(
            [
                [*np.kron(x, [1, *features]), *np.kron(np.eye(plain.N_ITEMS)[item], x)]
                for item, features in zip(obs["items"], obs["features"], strict=True)
            ]
        )

    def scores(self, obs):
        rows = self.design(obs)
        solved = np.linalg.solve(self.gram, rows.T).T
        return solved @ self.moment + ALPHA * np.sqrt((solved * rows).sum(axis=1))

    def update(self, obs, action, reward):
        row = self.design(obs)[action]
        self.gram += np.outer(row, row)
        self.moment += reward * row


@pytest.mark.parametrize(
    ("n_features", "n_user_features", "graph_dim"), [(4, 0, 0), (4, 3, 2), (0, 1, 1)]
)
def test_its_bounds_are_those_of_one_dense_ridge_regression(n_features, n_user_features, graph_dim):
    problem = plain.problem(n_features=n_features, n_user_features=n_user_features)
    settings = {"alpha": ALPHA, "lambda_shared": SHARED, "lambda_item": OWN, "graph_dim": graph_dim}
    agent, rng = fbgym.make_agent("linucb-hybrid", problem, **settings), np.random.default_rng(0)
    assert n_user_features < agent.context_size <= 1 + graph_dim + n_user_features
    played = [
        (obs | {"user_features": rng.random(n_user_features, np.float32)}, action, reward)
        for obs, action, reward in plain.rounds(80, n_features=n_features)
    ]
    reference = JointRidge(agent.context_of, agent.context_size, n_features)
    plain.assert_same_scores(agent, reference, played)


def test_a_context_ends_with_the_users_features_and_a_wrong_number_is_refused():
    agent = fbgym.make_agent("linucb-hybrid", plain.problem(n_user_features=2), graph_dim=0)
    obs, *_ = next(plain.rounds(1))
    assert agent.context_of(obs | {"user_features": np.array([0.5, 3])}).tolist() == [1, 0.5, 3]
    with pytest.raises(ValueError, match="n_user_features"):
        agent.act(obs | {"user_features": np.ones(3)})
    with pytest.raises(ValueError, match="features do not have the shape"):
        agent.act(obs | {"user_features": np.ones(2), "features": np.ones((plain.N_SLOTS, 9))})
