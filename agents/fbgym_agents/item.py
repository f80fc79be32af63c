"""Bandits over items, which ignore users and features: UCB, greedy and Thompson sampling.

Each keeps an item's number of picks n and its total reward s. With a `discount` γ below 1, both
are multiplied by γ at every update, of whichever item (Garivier and Moulines 2011).
"""

from typing import Any, ClassVar

import numpy as np

from fbgym import Problem, Range, SearchSpace, checks
from fbgym.arrays import Floats
from fbgym_agents.base import DISCOUNTS, BatchAgent, Rounds, checked_discount
from fbgym_agents.linalg.totals import ItemTotals

_ALPHA = Range(0.003, 3.0, log=True)
_SPACE: SearchSpace = {"prior_picks": Range(0.03, 1000.0, log=True), "discount": DISCOUNTS}


class ItemUCB(BatchAgent):
    """Scores s / (n + k) + α / √(n + k), as if each item had k = `prior_picks` rewards of 0."""

    search_space: ClassVar[SearchSpace] = {"alpha": _ALPHA, **_SPACE}
    act_batch = BatchAgent.act_batch

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        alpha: float = 0.2,
        prior_picks: float = 1.0,
        discount: float = 1.0,
    ) -> None:
        super().__init__(problem, rng)
        self.alpha = checks.number("alpha", alpha)
        self.prior_picks = checks.positive("prior_picks", prior_picks)
        self.totals = ItemTotals(problem.n_items, checked_discount(discount))

    def scores(self, obs: Rounds) -> Floats:
        return self.totals.upper_bounds(obs["items"], self.prior_picks, self.alpha)

    def _learn(self, obs: Rounds, shown: Any, item: Any, reward: Any) -> None:
        self.totals.add(item, reward)


class ItemGreedy(ItemUCB):
    """`ItemUCB` with no bonus: it never explores on purpose."""

    search_space: ClassVar[SearchSpace] = _SPACE

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        prior_picks: float = 1.0,
        discount: float = 1.0,
    ) -> None:
        super().__init__(problem, rng, 0.0, prior_picks, discount)


class ItemTS(ItemUCB):
    """Thompson sampling: Beta-Bernoulli for clicks, and Gaussian for real rewards.

    The prior is worth `prior_picks` rewards of `prior_mean`, by default the mean of all rewards
    so far. `alpha` scales the posterior's standard deviation (Chapelle and Li 2011).
    """

    search_space: ClassVar[SearchSpace] = {
        "alpha": Range(0.03, 3.0, log=True),
        "prior_mean": Range(0.003, 0.7, log=True),
        **_SPACE,
    }
    act_batch = BatchAgent.act_batch

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        alpha: float = 1.0,
        prior_picks: float = 2.0,
        prior_mean: float | None = None,
        discount: float = 1.0,
    ) -> None:
        super().__init__(problem, rng, checks.positive("alpha", alpha), prior_picks, discount)
        if prior_mean is not None and problem.clicks:
            checks.positive("prior_mean", prior_mean, below=1)
        elif prior_mean is not None:
            checks.number("prior_mean", prior_mean, least=-np.inf)
        self.prior_mean = prior_mean

    def scores(self, obs: Rounds) -> Floats:
        picks, total = self.totals.of(self.items_of(obs))
        n_all, mean_of_all, variance_of_all = self.totals.pooled()
        if self.problem.clicks:
            mean_of_all = (n_all * mean_of_all + 1) / (n_all + 2)  # never 0 or 1
        prior_mean = mean_of_all if self.prior_mean is None else self.prior_mean
        picks += self.prior_picks
        total += self.prior_picks * prior_mean
        if self.problem.clicks:
            draws = self.rng.beta(total / self.alpha**2, (picks - total) / self.alpha**2)
        else:
            deviation = self.alpha * np.sqrt(variance_of_all / picks)
            draws = total / picks + deviation * self.rng.standard_normal(picks.shape)
        return np.where(obs["items"] >= 0, draws, -np.inf)

    def _learn(self, obs: Rounds, shown: Any, item: Any, reward: Any) -> None:
        if self.problem.clicks and np.any(abs(reward - 0.5) > 0.5):
            raise ValueError(f"The reward must be 0 or 1, as the Problem has clicks, not {reward}")
        self.totals.add(item, reward)
