"""What every agent loses on fixed seeds. Higher is worse, and one commit always gives one value."""

import math
from collections.abc import Mapping
from typing import Any

from benchmarks.common import AGENTS, SCALES, SIZES, require_agent, require_env, version_of
from benchmarks.inputs import Inputs, find_inputs
from fbgym import evaluate

version = version_of("regret")

_COSTLY = {"colin", "factorucb", "goblin"}  # they play a quarter of the rounds

_WORLDS = {"simulator": "SyntheticFactor-v0", "diverse": "SyntheticDiverse-v0"}

# Where candidates change every round, an agent that never explores sees enough anyway. With the
# same ten on offer, it keeps to the first that pays.
_FIXED_ARMS = {"n_users": 3, "n_items": 10, "n_candidates": 10, "n_latent": 0, "horizon": 1500}


def finite(value: float) -> float:
    """asv takes a NaN for a skipped benchmark, and would not flag it."""
    if not math.isfinite(value):
        raise ArithmeticError(f"The result is {value}")
    return float(value)


def _horizon(agent: str, size: str, usual: int) -> int:
    return usual * SCALES[size] // (4 if agent in _COSTLY else 1)


def _regret(agent: str, env_id: str, n_seeds: int, env_kwargs: Mapping[str, Any]) -> float:
    runs = evaluate(agent, env_id, n_seeds, env_kwargs=env_kwargs)
    return finite(runs["regret"].mean(skipna=False))


class Simulated:
    param_names = ("agent", "world", "size")
    params = (AGENTS, list(_WORLDS), SIZES)
    unit = "regret"

    def setup(self, agent: str, *_: str) -> None:
        require_agent(agent)

    def track_regret(self, agent: str, world: str, size: str) -> float:
        return _regret(agent, _WORLDS[world], 3, {"horizon": _horizon(agent, size, 2000)})


class Exploration:
    param_names = ("agent",)
    params = (AGENTS,)
    unit = "regret"

    def setup(self, agent: str) -> None:
        require_agent(agent)

    def track_regret(self, agent: str) -> float:
        return _regret(agent, _WORLDS["simulator"], 5, _FIXED_ARMS)


class Drift:
    param_names = ("agent",)
    params = (AGENTS,)
    unit = "regret"

    def setup(self, agent: str) -> None:
        require_agent(agent)
        require_env("SyntheticDrift-v0")

    def track_regret(self, agent: str) -> float:
        return _regret(agent, "SyntheticDrift-v0", 1, {"horizon": _horizon(agent, "usual", 8000)})


class LastFM:
    param_names = ("agent", "size")
    params = (AGENTS, SIZES)
    unit = "missed clicks"

    def setup_cache(self) -> Inputs:
        return find_inputs()

    def setup(self, inputs: Inputs, agent: str, size: str) -> None:
        require_agent(agent)
        inputs.use_cache()
        self.env_kwargs = inputs.arguments("LastFM-v0") | {"horizon": _horizon(agent, size, 9000)}

    def track_missed_clicks(self, inputs: Inputs, agent: str, size: str) -> float:
        """Every round offers exactly one artist that the user listened to."""
        run = evaluate(agent, "LastFM-v0", [0], env_kwargs=self.env_kwargs).iloc[0]
        return finite(run["steps"] - run["reward"])
