"""The linear agents: `FactorModel` with no latent factors, over different tastes."""

from typing import ClassVar

import numpy as np

from fbgym import Observation, Problem, Range, SearchSpace, checks
from fbgym.arrays import Floats, Ints
from fbgym.jit import kernel
from fbgym_agents.factorucb import FactorModel
from fbgym_agents.tastes.graph import influence_tastes, laplacian_tastes
from fbgym_agents.tastes.independent import IndependentTastes

_RIDGE = {"lambda_user": Range(0.01, 30.0, log=True)}
_SPACE = {"alpha_user": Range(0.01, 2.0, log=True), **_RIDGE}


class LinUCB(FactorModel):
    """One ridge regression for each user (Li et al. 2010)."""

    search_space: ClassVar[SearchSpace] = _SPACE

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        alpha_user: float = 0.2,
        lambda_user: float = 0.3,
    ) -> None:
        ridge = checks.positive("lambda_user", lambda_user)
        tastes = IndependentTastes(self._models(problem.n_users), problem.n_features, ridge)
        super().__init__(problem, rng, tastes, alpha_user)

    def _models(self, n_users: int) -> list[int]:
        return list(range(n_users))


class SharedLinUCB(LinUCB):
    """One ridge regression for all users."""

    def _models(self, n_users: int) -> list[int]:
        return [0] * n_users


class Greedy(LinUCB):
    """LinUCB with no bonus: it never explores."""

    search_space: ClassVar[SearchSpace] = _RIDGE

    def __init__(
        self, problem: Problem, rng: np.random.Generator, lambda_user: float = 1.0
    ) -> None:
        super().__init__(problem, rng, alpha_user=0.0, lambda_user=lambda_user)


class LinTS(LinUCB):
    """Linear Thompson sampling (Agrawal and Goyal 2013): acts on a draw from N(A⁻¹b, α² A⁻¹).

    `scores` gives the estimates, with no draw and no bonus.
    """

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        alpha_user: float = 0.1,
        lambda_user: float = 0.3,
    ) -> None:
        super().__init__(problem, rng, alpha_user=0.0, lambda_user=lambda_user)
        self._rng, self._spread = rng, checks.number("alpha_user", alpha_user)

    def act(self, obs: Observation) -> int:
        belief = self.tastes.belief(obs["user"])
        normals = self._rng.standard_normal(self.tastes.size)
        drawn = _sampled_scores(obs["items"], obs["features"], belief, self._spread, normals)
        return self.chooser.best(drawn, obs["mask"])


@kernel
def _sampled_scores(
    items: Ints, features: Floats, belief: Floats, alpha: float, normals: Floats
) -> Floats:
    """The slots' rewards under one draw of the weights from N(mean, α² covariance)."""
    size = len(normals)
    if features.shape != (len(items), size):
        raise ValueError("The observation's features do not have the shape that the Problem gives")
    weights = belief[size].copy()
    if size:
        weights += alpha * (np.linalg.cholesky(belief[:size]) @ normals)
    return np.where(items >= 0, features.astype(np.float64) @ weights, -np.inf)


class CoLin(FactorModel):
    """Tastes mixed by the influence graph W (Wu et al. 2016)."""

    search_space: ClassVar[SearchSpace] = _SPACE

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        alpha_user: float = 0.2,
        lambda_user: float = 0.1,
        n_groups: int | None = None,
    ) -> None:
        ridge = checks.positive("lambda_user", lambda_user)
        tastes, self.chosen_params = influence_tastes(problem, problem.n_features, ridge, n_groups)
        super().__init__(problem, rng, tastes, alpha_user)


class GOBLin(FactorModel):
    """Tastes smoothed by the graph's Laplacian (Cesa-Bianchi, Gentile and Zappella 2013)."""

    search_space: ClassVar[SearchSpace] = {**_SPACE, "gamma": Range(0.001, 1000.0, log=True)}

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        alpha_user: float = 0.2,
        lambda_user: float = 0.1,
        gamma: float = 1.0,
        n_groups: int | None = None,
    ) -> None:
        ridge, gamma = checks.positive("lambda_user", lambda_user), checks.number("gamma", gamma)
        tastes, self.chosen_params = laplacian_tastes(
            problem, problem.n_features, ridge, n_groups, gamma
        )
        super().__init__(problem, rng, tastes, alpha_user)
