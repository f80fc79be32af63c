"""The floor of every comparison."""

import numpy as np

from fbgym import Observation, Problem
from fbgym_agents.choice import Chooser


class Random:
    """Picks uniformly among the candidates and learns nothing."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self._chooser = Chooser(rng)

    def act(self, obs: Observation) -> int:
        return self._chooser.any(obs)

    def update(self, obs: Observation, action: int, reward: float) -> None:
        pass
