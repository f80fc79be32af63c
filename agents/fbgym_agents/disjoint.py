"""LinUCB with disjoint models (Li et al. 2010), the published reference on Yahoo's logs."""

from typing import ClassVar

import numpy as np

from fbgym import Observation, Problem, Range, SearchSpace, checks
from fbgym.arrays import Floats
from fbgym_agents.beliefs import condition, own_upper_bounds, prior_beliefs
from fbgym_agents.choice import Chooser
from fbgym_agents.feedback import finite

_CONSTANT = np.ones(1)


class DisjointLinUCB:
    """One ridge regression for each item, on the user's features or else on a constant."""

    search_space: ClassVar[SearchSpace] = {
        "alpha_item": Range(0.01, 2.0, log=True),
        "lambda_item": Range(0.1, 100.0, log=True),
    }

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        alpha_item: float = 0.2,
        lambda_item: float = 1.0,
    ) -> None:
        self._alpha = checks.number("alpha_item", alpha_item)
        ridge = checks.positive("lambda_item", lambda_item)
        self._beliefs = prior_beliefs(problem.n_items, problem.n_user_features or 1, ridge)
        self._has_features = problem.n_user_features > 0
        self._chooser = Chooser(rng)

    def scores(self, obs: Observation) -> Floats:
        return own_upper_bounds(obs["items"], self._beliefs, self._context(obs), self._alpha)

    def act(self, obs: Observation) -> int:
        return self._chooser.best(self.scores(obs), obs["mask"])

    def update(self, obs: Observation, action: int, reward: float) -> None:
        if (item := obs["items"][action]) >= 0:
            condition(self._beliefs[item], self._context(obs), finite(reward))

    def _context(self, obs: Observation) -> Floats:
        return obs["user_features"].astype(np.float64) if self._has_features else _CONSTANT
