"""GOB.Lin (Cesa-Bianchi, Gentile and Zappella 2013): LinUCB with a graph Laplacian prior.

It is CoLin with (I + γL)^(−1/2) in place of W, where L is the Laplacian of the adjacency matrix.
"""

from typing import ClassVar

import numpy as np

from fbgym import Problem, Range, SearchSpace, checks
from fbgym_agents.colin import CoLin
from fbgym_agents.factorucb import FactorModel
from fbgym_agents.linalg.graph import laplacian_posterior


class GOBLin(FactorModel):
    """Ridge regressions that are pulled towards those of the user's neighbours."""

    search_space: ClassVar[SearchSpace] = {
        **CoLin.search_space,
        "gamma": Range(0.0003, 100_000.0, log=True),
    }

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        alpha_user: float = 0.2,
        lambda_user: float = 0.1,
        gamma: float = 1.0,
        n_groups: int | None = None,
    ) -> None:
        size, ridge = problem.n_features, checks.positive("lambda_user", lambda_user)
        gamma = checks.number("gamma", gamma)
        users, self.chosen_params = laplacian_posterior(problem, size, ridge, n_groups, gamma)
        super().__init__(problem, rng, users, alpha_user)
