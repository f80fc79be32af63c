"""A bandit over items, which ignores users and features."""

import math
from typing import ClassVar

import numpy as np

from fbgym import Observation, Problem, Range, SearchSpace, checks
from fbgym.arrays import Floats
from fbgym_agents.choice import Chooser
from fbgym_agents.feedback import finite


class ItemUCB:
    """Each item's mean reward, shrunk towards 0, plus a bonus that falls with its picks."""

    search_space: ClassVar[SearchSpace] = {
        "alpha": Range(0.01, 2.0, log=True),
        "prior_picks": Range(0.1, 100.0, log=True),
    }

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        alpha: float = 0.2,
        prior_picks: float = 1.0,
    ) -> None:
        self._alpha = checks.number("alpha", alpha)
        self._picks = [checks.positive("prior_picks", prior_picks)] * problem.n_items
        self._totals = [0.0] * problem.n_items
        self._bounds = np.full(problem.n_items + 1, alpha / math.sqrt(prior_picks))
        self._bounds[-1] = -np.inf  # what a padded slot's -1 finds
        self._chooser = Chooser(rng)

    def scores(self, obs: Observation) -> Floats:
        return self._bounds[obs["items"]]

    def act(self, obs: Observation) -> int:
        return self._chooser.best(self.scores(obs), obs["mask"])

    def update(self, obs: Observation, action: int, reward: float) -> None:
        if (item := obs["items"].item(action)) >= 0:
            self._totals[item] += finite(reward)
            self._picks[item] += 1
            picks = self._picks[item]
            self._bounds[item] = self._totals[item] / picks + self._alpha / math.sqrt(picks)
