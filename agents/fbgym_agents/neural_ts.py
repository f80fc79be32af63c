"""Neural Thompson sampling (Zhang, Zhou, Li and Gu 2021)."""

from dataclasses import dataclass
from typing import ClassVar

from fbgym import Observation, Range, SearchSpace
from fbgym.arrays import Floats
from fbgym_agents.contexts import without_padding
from fbgym_agents.neural_ucb import NeuralUCB


@dataclass(eq=False)
class NeuralTS(NeuralUCB):
    """A draw around a network's prediction, whose variance comes from its gradient.

    Each slot's score is drawn independently from N(f, α² Σ g² / Z), with NeuralUCB's g and Z.
    """

    search_space: ClassVar[SearchSpace] = {
        **NeuralUCB.search_space,
        "alpha": Range(0.01, 3.0, log=True),
    }

    alpha: float = 0.35

    def scores(self, obs: Observation) -> Floats:
        means, deviations = self.predict(obs)
        draws = means + deviations * self.rng.normal(0, self.alpha, len(means))
        return without_padding(draws, obs["items"])
