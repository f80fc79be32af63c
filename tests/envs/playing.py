"""An episode, played step by step or read from the source."""

from array import array

import numpy as np
import pandas as pd

from fbgym.envs.fingerprint import source_of
from fbgym.envs.rounds import combine
from fbgym.execution.loop import play, stored_actions
from fbgym.registry import agent_class
from fbgym.seeding import agent_stream


def episode(env, seed=0, policy=lambda obs: 0):
    """Every round's observation, action, reward and info, as columns."""
    obs, _ = env.reset(seed=seed)
    rows, over = [], False
    while not over:
        action = policy(obs)
        following, reward, terminated, over, info = env.step(action)
        assert terminated is False
        rows.append(obs | info | {"action": action, "reward": reward})
        obs = following
    return {key: np.array([row[key] for row in rows]) for key in rows[0]}


def rounds_of(env, seed=0):
    return combine(list(source_of(env).episode(seed)), np.concatenate)


def assert_same_rounds(one, other):
    assert one.keys() == other.keys()
    for key in one:
        np.testing.assert_array_equal(one[key], other[key], err_msg=key)


def likes(n_users=23, n_items=61):
    """A random table in which the item with a lower id is more popular."""
    chances = np.linspace(0.7, 0.1, n_items)
    users, items = np.nonzero(np.random.default_rng(0).random((n_users, n_items)) < chances)
    return pd.DataFrame({"user": 100 + users, "item": 1000 + items})


def run(env, agent, seed=0, **params):
    """The stored actions and the tally of a run in this process. `agent` may be a name."""
    problem, actions = source_of(env).problem, array("H")
    if isinstance(agent, str):
        agent = agent_class(agent)(problem, agent_stream(seed), **params)
    tally = play(env, agent, seed, actions)
    return stored_actions(problem, actions), tally


def score(env, agent, seed=0, **params):
    return float(source_of(env).metric.score(run(env, agent, seed, **params)[1].totals()))


class Spy:
    """Picks the first candidate, and notes what it is asked and told."""

    def __init__(self, problem=None, rng=None):
        self.calls = []

    @property
    def updates(self):
        return [call[1:] for call in self.calls if call[0] == "update"]

    def act(self, obs):
        self.calls.append(("act", obs["mask"].tolist()))
        return int(obs["mask"].argmax())

    def update(self, obs, action, reward):
        self.calls.append(("update", obs["user"], obs["items"][action], reward))
