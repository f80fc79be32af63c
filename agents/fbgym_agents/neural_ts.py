"""Neural Thompson sampling (Zhang, Zhou, Li and Gu 2021)."""

from dataclasses import dataclass

from fbgym import Observation
from fbgym.arrays import Floats
from fbgym_agents.contexts import without_padding
from fbgym_agents.neural_ucb import NeuralUCB


@dataclass(eq=False)
class NeuralTS(NeuralUCB):
    """A draw around a network's prediction, whose variance comes from its gradient.

    Each slot's score is drawn independently from N(f, α² Σ g² / Z), with NeuralUCB's g and Z.
    """

    alpha: float = 0.2

    def scores(self, obs: Observation) -> Floats:
        means, deviations = self.predict(obs)
        draws = means + deviations * self.rng.normal(0, self.alpha, len(means))
        return without_padding(draws, obs["items"])
