"""Where a click depends on the product of two features, and items are hardly ever seen twice."""

from functools import cache

import numpy as np
import pytest

import fbgym

N_USERS, N_ITEMS, N_SLOTS, N_FEATURES, N_ROUNDS = 20, 100_000, 10, 5, 8000


@cache
def regret(name):
    rng = np.random.default_rng(0)
    features = rng.uniform(-1, 1, (N_ITEMS, N_FEATURES)).astype(np.float32)
    chances = 0.5 + 0.45 * features[:, 1] * features[:, 3]
    graphs = np.eye(N_USERS), np.zeros((N_USERS, N_USERS))
    problem = fbgym.Problem(N_USERS, N_ITEMS, N_SLOTS, N_FEATURES, N_ROUNDS, *graphs, clicks=True)
    agent, mask, lost = fbgym.make_agent(name, problem), np.ones(N_SLOTS, np.int8), 0.0
    users, offers = (
        rng.integers(N_USERS, size=N_ROUNDS),
        rng.integers(N_ITEMS, size=(N_ROUNDS, N_SLOTS)),
    )
    for user, items, luck in zip(users.tolist(), offers, rng.random(N_ROUNDS), strict=True):
        obs = {"user": user, "items": items, "features": features[items], "mask": mask}
        action = agent.act(obs)
        agent.update(obs, action, float(luck < chances[items[action]]))
        lost += chances[items].max() - chances[items[action]]
    return lost


@pytest.mark.parametrize("name", ["trees", "neural-linear", "neural-ucb", "neural-ts"])
def test_it_has_under_half_the_regret_of_a_linear_model(name):
    if name != "trees":
        pytest.importorskip("torch", reason="needs the extra `neural`")
    assert regret(name) < 0.5 * regret("linucb-shared")
