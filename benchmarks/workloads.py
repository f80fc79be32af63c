"""The work that asv, pytest-benchmark and the speed targets time.

Each function prepares, and returns the call to be timed. Only public names reach the agents.
"""

from array import array
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import gymnasium as gym
import numpy as np
from scipy import sparse

from fbgym import Agent, Observation, evaluate, make_agent
from fbgym.envs.fingerprint import source_of
from fbgym.envs.sources.maxcut import max_cut
from fbgym.execution.loop import play

Work: TypeAlias = Callable[[], object]

WORLDS = {"simulator": "SyntheticFactor-v0", "diverse": "SyntheticDiverse-v0"}
N_RECORDED = 500


def world_size(scale: int) -> dict[str, Any]:
    return {"n_users": 100 * scale, "n_items": 1000 * scale}


def playing(agent: str, env_id: str, **env_kwargs: Any) -> Work:
    """A whole run: making the environment and the agent, and every round."""
    return partial(evaluate, agent, env_id, [0], env_kwargs=env_kwargs)


def episode(agent: str, env: gym.Env[Any, Any]) -> Work:
    """A run in an environment that is already made. Making the agent is part of it."""
    problem = source_of(env).problem
    return lambda: play(env, make_agent(agent, problem), 0, array("H"))


def stepping(env: gym.Env[Any, Any], n_steps: int) -> Work:
    def work() -> None:
        step = env.step
        env.reset(seed=0)
        for count in range(n_steps):
            _, _, terminated, truncated, _ = step(count & 1)
            if terminated or truncated:
                env.reset()

    return work


def vector_stepping(n_copies: int, n_steps: int, mode: str = "vector_entry_point") -> Work:
    envs = gym.make_vec(WORLDS["simulator"], n_copies, mode)
    actions = np.arange(n_copies) & 1

    def work() -> None:
        envs.reset(seed=0)
        for _ in range(n_steps):
            envs.step(actions)

    return work


def cutting(scale: int) -> Work:
    """The max-cut of a random graph, which at scale 1 has about the size of Last.fm's."""
    n_users, n_edges = 2000 * scale, 12_000 * scale
    ends = np.random.RandomState(0).randint(n_users, size=(2, n_edges))
    graph = sparse.triu(sparse.coo_array((np.ones(n_edges), tuple(ends)), (n_users, n_users)), 1)
    return partial(max_cut, sparse.csc_array(graph + graph.T))


def acting(name: str, env_id: str, **env_kwargs: Any) -> Work:
    agent, rounds = _practised(name, env_id, env_kwargs)
    return lambda: [agent.act(obs) for obs, _, _ in rounds]


def updating(name: str, env_id: str, **env_kwargs: Any) -> Work:
    agent, rounds = _practised(name, env_id, env_kwargs)

    def work() -> None:
        for obs, action, reward in rounds:
            agent.update(obs, action, reward)

    return work


def _practised(
    name: str, env_id: str, env_kwargs: dict[str, Any]
) -> tuple[Agent, list[tuple[Observation, int, float]]]:
    """An agent that has played some rounds, and those rounds."""
    env = gym.make(env_id, **env_kwargs)
    agent, rounds = make_agent(name, source_of(env).problem), []
    obs, _ = env.reset(seed=0)
    for _ in range(N_RECORDED):
        action = agent.act(obs)
        following, reward, *_ = env.step(action)
        rounds.append((obs, action, float(reward)))
        agent.update(*rounds[-1])
        obs = following
    return agent, rounds
