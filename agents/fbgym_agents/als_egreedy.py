"""Alternating least squares with ε-greedy exploration, a baseline of the FactorUCB paper."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from fbgym import Observation, Problem, Range, SearchSpace, checks
from fbgym.arrays import Floats
from fbgym_agents.choice import tied_for_best
from fbgym_agents.factorucb import LAMBDAS, FactorModel, context_size
from fbgym_agents.linalg.independent import IndependentPosterior


class ALSEpsilonGreedy(FactorModel):
    """FactorUCB's model with no graph and no bonus, and with chance ε a uniform pick."""

    search_space: ClassVar[SearchSpace] = {"epsilon": Range(0.0003, 0.5, log=True), **LAMBDAS}

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        latent_dim: int = 5,
        epsilon: float = 0.02,
        lambda_user: float = 1.0,
        lambda_item: float = 0.2,
        initial_factors: ArrayLike | None = None,
    ) -> None:
        self.epsilon = checks.number("epsilon", epsilon, most=1)
        ridge = checks.positive("lambda_user", lambda_user)
        users = IndependentPosterior(problem.n_users, context_size(problem, latent_dim), ridge)
        super().__init__(problem, rng, users, 0.0, 0.0, lambda_item, initial_factors)

    def act(self, obs: Observation) -> int:
        scores = self.scores(obs)
        explores = self.chooser.uniform() < self.epsilon
        return self.chooser.any(obs) if explores else self.chooser.best(scores, obs["mask"])

    def probabilities(self, obs: Observation) -> Floats:
        offered, best = obs["mask"], tied_for_best(np.asarray(self.scores(obs)), obs["mask"])
        chances: Floats = self.epsilon * offered / offered.sum()
        chances[best] += (1 - self.epsilon) / best.sum()
        return chances
