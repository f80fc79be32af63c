"""LinUCB (Li, Chu, Langford and Schapire 2010): ridge regression with an upper confidence bound.

    score    x · θ + α √(xᵀ A⁻¹ x),   with θ = A⁻¹ b
    update   A += x xᵀ;   b += r x,   starting from A = λI and b = 0

With a `discount` γ below 1, a reward from k updates ago has the weight γᵏ in A and b, while λI
keeps its full weight (Russac, Vernade and Cappé 2019).
"""

from typing import Any, ClassVar

import numpy as np

from fbgym import Problem, Range, SearchSpace, checks
from fbgym.arrays import Floats
from fbgym_agents.base import DISCOUNTS, BatchAgent, Rounds, checked_discount
from fbgym_agents.linalg.ridge import ridge_models

ALPHAS, LAMBDAS = Range(0.002, 3.0, log=True), Range(0.003, 300.0, log=True)


class LinUCB(BatchAgent):
    """One ridge regression for each user, on the item's features."""

    search_space: ClassVar[SearchSpace] = {
        "alpha_user": ALPHAS,
        "lambda_user": LAMBDAS,
        "discount": DISCOUNTS,
    }
    draws_only_on_ties: ClassVar[bool] = True
    act_batch = BatchAgent.act_batch

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        alpha_user: float = 0.2,
        lambda_user: float = 0.3,
        discount: float = 1.0,
    ) -> None:
        super().__init__(problem, rng)
        self.alpha_user = checks.number("alpha_user", alpha_user)
        ridge, discount = checks.positive("lambda_user", lambda_user), checked_discount(discount)
        self.models = ridge_models(self._n_models(), problem.n_features, ridge, discount)

    def scores(self, obs: Rounds) -> Floats:
        model = self._model_of(obs)
        return self.models.upper_bounds(model, obs["items"], obs["features"], self.alpha_user)

    def _learn(self, obs: Rounds, shown: Any, item: Any, reward: Any) -> None:
        self.models.add(self._model_of(obs), obs["features"][shown], reward)

    def _n_models(self) -> int:
        return self.problem.n_users

    _model_of = BatchAgent.user_of


class SharedLinUCB(LinUCB):
    """One ridge regression for all users."""

    def _n_models(self) -> int:
        return 1

    def _model_of(self, obs: Rounds) -> Any:
        return 0 * self.user_of(obs)


class Greedy(LinUCB):
    """LinUCB with no bonus: it never explores on purpose."""

    search_space: ClassVar[SearchSpace] = {"lambda_user": LAMBDAS, "discount": DISCOUNTS}

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        lambda_user: float = 1.0,
        discount: float = 1.0,
    ) -> None:
        super().__init__(problem, rng, 0.0, lambda_user, discount)


class DisjointLinUCB(BatchAgent):
    """One ridge regression for each item, on the user's features or else on a constant."""

    search_space: ClassVar[SearchSpace] = {
        "alpha_item": ALPHAS,
        "lambda_item": Range(0.03, 1000.0, log=True),
        "discount": DISCOUNTS,
    }
    act_batch = BatchAgent.act_batch

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        alpha_item: float = 0.2,
        lambda_item: float = 1.0,
        discount: float = 1.0,
    ) -> None:
        super().__init__(problem, rng)
        self.alpha_item = checks.number("alpha_item", alpha_item)
        ridge, discount = checks.positive("lambda_item", lambda_item), checked_discount(discount)
        self.models = ridge_models(problem.n_items, problem.n_user_features or 1, ridge, discount)
        self._constant = np.ones(1, np.float32)

    def scores(self, obs: Rounds) -> Floats:
        return self.models.disjoint_bounds(obs["items"], self._context(obs), self.alpha_item)

    def _learn(self, obs: Rounds, shown: Any, item: Any, reward: Any) -> None:
        self.models.add(item, self._context(obs), reward)

    def _context(self, obs: Rounds) -> Any:
        if self.problem.n_user_features:
            return obs["user_features"]
        return self._constant if obs["items"].ndim == 1 else np.ones_like(obs["items"][:, :1], "f")
