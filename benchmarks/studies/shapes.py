"""Each agent's speed at shapes of the simulator that nothing was tuned to."""

from collections.abc import Iterator
from typing import Any

import gymnasium as gym

from benchmarks.clock import cpu_seconds
from benchmarks.studies.effort import Effort
from benchmarks.workloads import WORLDS, episode, playing
from fbgym import SettingError

SHAPES: dict[str, dict[str, Any]] = {
    "usual": {},
    "d = 5": {"n_features": 5},
    "d = 200": {"n_features": 200},
    "2 candidates": {"n_candidates": 2},
    "500 candidates": {"n_candidates": 500},
    "10 users": {"n_users": 10},
    "10,000 users": {"n_users": 10_000},
}


def shape_table(effort: Effort) -> Iterator[str]:
    horizon, env_id = effort.of(2000), WORLDS["simulator"]
    envs = [gym.make(env_id, horizon=horizon, **shape) for shape in SHAPES.values()]
    yield f"Microseconds a round over {horizon:,} rounds, the making of the agent included"
    yield f"| Agent | {' | '.join(SHAPES)} |\n|---|{'--:|' * len(SHAPES)}"
    for agent in effort.agents:
        playing(agent, env_id, horizon=100)()  # compiles
        yield f"| {agent} | {' | '.join(_cell(agent, env, horizon, effort) for env in envs)} |"


def _cell(agent: str, env: gym.Env[Any, Any], horizon: int, effort: Effort) -> str:
    try:
        seconds = min(cpu_seconds(episode(agent, env)) for _ in range(effort.repeats))
    except SettingError:  # such as a state too large for memory
        return "refused"
    return f"{1e6 * seconds / horizon:,.1f}"
