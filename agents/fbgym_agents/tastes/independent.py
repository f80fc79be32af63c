"""W = I, and its kin: small problems that share nothing."""

from collections.abc import Sequence

import numpy as np

from fbgym.arrays import Floats
from fbgym_agents.beliefs import condition, prior_beliefs


class IndependentTastes:
    """User u has the model `models[u]`."""

    def __init__(self, models: Sequence[int], size: int, ridge: float) -> None:
        self.size = size
        self._models = models
        self._beliefs = prior_beliefs(max(models) + 1, size, ridge)

    def belief(self, user: int) -> Floats:
        belief: Floats = self._beliefs[self._models[user]]
        return belief

    def learn(self, user: int, context: Floats, reward: float) -> Floats:
        belief: Floats = self._beliefs[self._models[user]]
        condition(belief, context, reward)
        return belief

    def influencers(self, user: int) -> tuple[Floats, Floats]:
        return self.belief(user)[-1:], np.ones(1)
