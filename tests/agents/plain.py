"""A small world, and the agents' algorithms stated plainly, with dense solves."""

import numpy as np

import fbgym

N_USERS, N_ITEMS, N_FEATURES, N_LATENT, N_SLOTS = 12, 31, 4, 3, 5


def influence(rank, n_users=N_USERS, seed=0):
    """An asymmetric W of the given rank."""
    rng = np.random.default_rng(seed)
    weights = rng.random((n_users, rank)) ** 3 @ rng.random((rank, n_users)) ** 3
    return weights / weights.sum(axis=0)


def problem(weights=None, n_features=N_FEATURES, **fields):
    weights = influence(N_USERS) if weights is None else weights
    adjacency = (weights + weights.T) * (1 - np.eye(len(weights))) / 2
    return fbgym.Problem(
        len(weights), N_ITEMS, N_SLOTS, n_features, 1000, weights, adjacency, **fields
    )


def observation(user, items, item_features):
    items = np.asarray(items, dtype=np.int64)
    mask = (items >= 0).astype(np.int8)
    features = (item_features[items] * mask[:, None]).astype(np.float32)
    return {"user": user, "items": items, "features": features, "mask": mask}


def rounds(count, n_users=N_USERS, n_features=N_FEATURES, seed=1):
    """Observations, each with an arbitrary action and reward."""
    rng = np.random.default_rng(seed)
    features = rng.normal(0, 0.4, (N_ITEMS, n_features))
    for _ in range(count):
        items = rng.choice(N_ITEMS, N_SLOTS, replace=False)
        obs = observation(int(rng.integers(n_users)), items, features)
        yield obs, int(rng.integers(N_SLOTS)), float(rng.normal(0.5))


def assert_same_scores(agent, reference, played, tolerance=1e-6):
    for obs, action, reward in played:
        np.testing.assert_allclose(agent.scores(obs), reference.scores(obs), rtol=0, atol=tolerance)
        agent.update(obs, action, reward)
        reference.update(obs, action, reward)


class DenseFactorUCB:
    """Algorithm 1 of the paper, solving with A and each C every round."""

    def __init__(
        self,
        mixing,
        n_features=N_FEATURES,
        initial_factors=None,
        alpha_user=0.0,
        alpha_item=0.0,
        lambda_user=1.0,
        lambda_item=1.0,
        user_bound=np.inf,
        item_bound=np.inf,
    ):
        self.mixing, self.d = mixing, n_features
        self.v = np.zeros((N_ITEMS, 0)) if initial_factors is None else initial_factors.copy()
        self.alpha_user, self.alpha_item = alpha_user, alpha_item
        self.user_bound, self.item_bound = user_bound, item_bound
        n_latent = self.v.shape[1]
        self.a = lambda_user * np.eye(len(mixing) * (n_features + n_latent))
        self.b = np.zeros(len(self.a))
        self.c = np.array([lambda_item * np.eye(n_latent)] * N_ITEMS)
        self.e = np.zeros_like(self.v)

    def taste(self, user):
        thetas = np.linalg.solve(self.a, self.b).reshape(len(self.mixing), -1)
        for theta in thetas:
            if np.linalg.norm(theta) > self.user_bound:
                theta *= self.user_bound / np.linalg.norm(theta)
        return self.mixing[:, user] @ thetas

    def widths(self, item):
        return self.alpha_user, self.alpha_item

    def scores(self, obs):
        taste, inverse, scores = self.taste(obs["user"]), np.linalg.inv(self.a), []
        for item, x in zip(obs["items"], obs["features"], strict=True):
            z = np.concatenate([x, self.v[item]])
            g, latent = np.kron(self.mixing[:, obs["user"]], z), taste[self.d :]
            bonuses = np.sqrt([g @ inverse @ g, latent @ np.linalg.solve(self.c[item], latent)])
            scores.append(z @ taste + bonuses @ self.widths(item))
        return scores

    def update(self, obs, action, reward):
        item, x = obs["items"][action], obs["features"][action].astype(float)
        g = np.kron(self.mixing[:, obs["user"]], np.concatenate([x, self.v[item]]))
        self.a += np.outer(g, g)
        self.b += reward * g
        observed, latent = np.split(self.taste(obs["user"]), [self.d])
        self.c[item] += np.outer(latent, latent)
        self.e[item] += latent * (reward - x @ observed)
        self.v[item] = np.linalg.solve(self.c[item], self.e[item])
        if x @ x + self.v[item] @ self.v[item] > self.item_bound**2:
            self.v[item] *= np.sqrt(self.item_bound**2 - x @ x) / np.linalg.norm(self.v[item])
