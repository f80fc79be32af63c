"""W = I: users who share nothing."""

import numpy as np

from fbgym.arrays import Floats
from fbgym_agents.linalg.ridge import condition, prior_posteriors


class IndependentPosterior:
    def __init__(self, n_users: int, size: int, ridge: float) -> None:
        self.size = size
        self._posteriors = prior_posteriors(n_users, size, ridge)

    def of(self, user: int) -> Floats:
        posterior: Floats = self._posteriors[user]
        return posterior

    def learn(self, user: int, context: Floats, reward: float) -> Floats:
        posterior: Floats = self._posteriors[user]
        condition(posterior, context, reward)
        return posterior

    def influencers(self, user: int) -> tuple[Floats, Floats]:
        return self.of(user)[-1:], np.ones(1)
