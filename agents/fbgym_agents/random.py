"""The floor of every comparison."""

from fbgym import Observation
from fbgym.arrays import Floats
from fbgym_agents.base import BaseAgent


class Random(BaseAgent):
    """Picks uniformly among the candidates and learns nothing."""

    def act(self, obs: Observation) -> int:
        return self.chooser.any(obs)

    def probabilities(self, obs: Observation) -> Floats:
        chances: Floats = obs["mask"] / obs["mask"].sum()
        return chances

    def update(self, obs: Observation, action: int, reward: float) -> None:
        pass
