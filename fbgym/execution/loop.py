"""The one run loop."""

from array import array
from typing import Any

import gymnasium as gym
import numpy as np

from fbgym.agent import Agent
from fbgym.arrays import Ints
from fbgym.execution.score import Tally
from fbgym.problem import Problem


def stored_actions(problem: Problem, actions: "array[int]") -> Ints:
    """What `play` appended, as a slot for each round or a row for each slate."""
    return np.asarray(actions, dtype=np.min_scalar_type(problem.n_candidates))


def play(env: gym.Env[Any, Any], agent: Agent, seed: int, actions: "array[int]") -> Tally:
    """Play one episode, appending to `actions`. The agent sees neither `env` nor `info`."""
    tally = Tally()
    act, update, step = agent.act, agent.update, env.step
    add, record = tally.add, actions.append
    obs, _ = env.reset(seed=seed)
    reward: Any
    over = False
    while not over:
        action = act(obs)
        following, reward, _, over, info = step(action)
        if info["accepted"]:
            update(obs, action, reward)
        add(reward, info)
        record(action)
        obs = following
    return tally
