"""The work that asv, pytest-benchmark and the peers' benchmark time, through public names.

A function whose name ends in -ing prepares, and returns the call to be timed.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import gymnasium as gym
import numpy as np

from fbgym import Agent, Observation, make_agent

Work: TypeAlias = Callable[[], object]

WORLDS = {"simulator": "SyntheticFactor-v0", "diverse": "SyntheticDiverse-v0"}
N_RECORDED = 500


def world_size(scale: int) -> dict[str, Any]:
    return {"n_users": 100 * scale, "n_items": 1000 * scale}


def play(name: Any, env: gym.Env[Any, Any], seed: int = 0, **params: Any) -> float:
    """Build an agent, play an episode in this process, and give the regret.

    `fbgym.evaluate` plays in another process, out of sight of a CPU clock and of tracemalloc.
    """
    agent = make_agent(name, env.get_wrapper_attr("problem"), seed, **params)
    act, update, step = agent.act, agent.update, env.step
    obs, _ = env.reset(seed=seed)
    reward: Any
    regret, over = 0.0, False
    while not over:
        action = act(obs)
        following, reward, _, over, info = step(action)
        update(obs, action, reward)
        regret += info["regret"]
        obs = following
    return regret


def playing(name: str, env_id: str, **env_kwargs: Any) -> Work:
    env = gym.make(env_id, **env_kwargs)
    return lambda: play(name, env)


def stepping(env: gym.Env[Any, Any], n_rounds: int) -> Work:
    """Two actions in turn: slots 0 and 1, or slates and batches that start with them."""
    problem = getattr(env.unwrapped, "problem", None)
    batch_size, slate_size = (getattr(problem, size, None) for size in ("batch_size", "slate_size"))
    actions: list[Any] = [slot + np.arange(slate_size) if slate_size else slot for slot in (0, 1)]
    if batch_size:
        actions = [np.array([action] * batch_size) for action in actions]

    def work() -> None:
        step = env.step
        env.reset(seed=0)
        for count in range(n_rounds // (batch_size or 1)):
            _, _, terminated, truncated, _ = step(actions[count & 1])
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


def acting(name: str, env_id: str, **env_kwargs: Any) -> Work:
    agent, rounds = _trained(name, env_id, env_kwargs)
    return lambda: [agent.act(obs) for obs, _, _ in rounds]


def updating(name: str, env_id: str, **env_kwargs: Any) -> Work:
    agent, rounds = _trained(name, env_id, env_kwargs)

    def work() -> None:
        for obs, action, reward in rounds:
            agent.update(obs, action, reward)

    return work


def _trained(
    name: str, env_id: str, env_kwargs: dict[str, Any]
) -> tuple[Agent, list[tuple[Observation, int, float]]]:
    """An agent that has played some rounds, and those rounds."""
    env = gym.make(env_id, **env_kwargs)
    agent, rounds = make_agent(name, env.get_wrapper_attr("problem")), []
    obs, _ = env.reset(seed=0)
    for _ in range(N_RECORDED):
        action = agent.act(obs)
        following, reward, *_ = env.step(action)
        rounds.append((obs, action, float(reward)))
        agent.update(*rounds[-1])
        obs = following
    return agent, rounds
