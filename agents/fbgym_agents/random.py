"""The floor of every comparison."""

from typing import Any

from fbgym import Observation
from fbgym.arrays import Floats
from fbgym_agents.base import BaseAgent


class Random(BaseAgent):
    """Picks uniformly among the candidates and learns nothing."""

    def act(self, obs: Observation) -> Any:
        """A slot or, where the problem has slates, a whole slate."""
        if (size := self.problem.slate_size) is None:
            return self.chooser.any(obs)
        return (self.rng.random(len(obs["mask"])) - obs["mask"]).argsort()[:size]

    def probabilities(self, obs: Observation) -> Floats:
        chances: Floats = obs["mask"] / obs["mask"].sum()
        return chances

    def update(self, obs: Observation, action: int, reward: float) -> None:
        pass
