"""CoLin (Wu, Wang, Gu and Wang 2016): LinUCB for users who influence one another.

User u's preference vector is Θ w_u, where w_u is a column of the influence matrix W. That is
FactorUCB with no latent factors. With g = w_u ⊗ x:

    score    g · A⁻¹b + α √(gᵀ A⁻¹ g)
    update   A += g gᵀ;   b += r g
"""

from typing import ClassVar

import numpy as np

from fbgym import Problem, SearchSpace, checks
from fbgym_agents.factorucb import FactorModel
from fbgym_agents.linalg.graph import influence_posterior
from fbgym_agents.linucb import ALPHAS, LAMBDAS


class CoLin(FactorModel):
    """Ridge regressions that are mixed by the influence graph."""

    search_space: ClassVar[SearchSpace] = {"alpha_user": ALPHAS, "lambda_user": LAMBDAS}

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        alpha_user: float = 0.2,
        lambda_user: float = 0.1,
        n_groups: int | None = None,
    ) -> None:
        size, ridge = problem.n_features, checks.positive("lambda_user", lambda_user)
        users, self.chosen_params = influence_posterior(problem, size, ridge, n_groups)
        super().__init__(problem, rng, users, alpha_user)
