"""An episode, played step by step or read from the source."""

import numpy as np

from fbgym.envs.fingerprint import source_of
from fbgym.envs.rounds import combine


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
