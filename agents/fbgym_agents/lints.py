"""Linear Thompson sampling (Agrawal and Goyal 2013)."""

from typing import ClassVar

import numpy as np

from fbgym import Problem
from fbgym.arrays import Floats
from fbgym_agents.base import BatchAgent, Rounds
from fbgym_agents.linucb import LinUCB


class LinTS(LinUCB):
    """LinUCB's regressions, scored as x · θ under one draw of θ from N(A⁻¹b, α² A⁻¹)."""

    draws_only_on_ties: ClassVar[bool] = False
    act_batch = BatchAgent.act_batch

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        alpha_user: float = 0.1,
        lambda_user: float = 0.3,
        discount: float = 1.0,
    ) -> None:
        super().__init__(problem, rng, alpha_user, lambda_user, discount)

    def scores(self, obs: Rounds) -> Floats:
        model, items = self._model_of(obs), obs["items"]
        normals = self.rng.standard_normal((*items.shape[:-1], self.problem.n_features))
        return self.models.sample(model, items, obs["features"], self.alpha_user, normals)
