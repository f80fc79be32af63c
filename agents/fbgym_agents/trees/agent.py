"""The agent: describe each candidate, predict its reward, and refit as the history grows."""

from typing import ClassVar

import numpy as np

from fbgym import Observation, Problem, Range, SearchSpace, checks
from fbgym.arrays import Floats
from fbgym_agents.contexts import ContextualAgent, without_padding
from fbgym_agents.moments import RewardMoments
from fbgym_agents.rows import Rows
from fbgym_agents.trees.counters import ITEM_LIFT, ITEM_NOVELTY, Counters
from fbgym_agents.trees.model import Model

_FIRST_FIT = 100  # rewards; until then an item's lift stands in for the prediction


class BoostedTrees(ContextualAgent):
    """Boosted trees on counters and features, with a bonus that falls with an item's picks."""

    search_space: ClassVar[SearchSpace] = {
        "alpha": Range(0.02, 8.0, log=True),
        "prior_picks": Range(0.3, 100.0, log=True),
        "learning_rate": Range(0.03, 0.6, log=True),
        "n_leaves": Range(3, 16, log=True),
        "tree_share": Range(0.1, 1.0),
    }

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        alpha: float = 0.5,
        prior_picks: float = 5.0,
        learning_rate: float = 0.13,
        n_leaves: int = 10,
        n_trees: int = 30,
        tree_share: float = 0.5,
        refit_growth: float = 1.3,
        graph_dim: int = 16,
    ) -> None:
        super().__init__(problem, rng, graph_dim)
        self._alpha = checks.number("alpha", alpha)
        self._growth = checks.number("refit_growth", refit_growth, least=1)
        prior_picks = checks.positive("prior_picks", prior_picks)
        self.counters = Counters(problem, self.context_size, prior_picks)
        self.model = Model(
            problem.clicks,
            checks.count("n_trees", n_trees),
            checks.count("n_leaves", n_leaves, least=2),
            checks.positive("learning_rate", learning_rate),
            checks.number("tree_share", tree_share, most=1),
        )
        self.history = Rows(self.counters.n_columns + 1)  # the reward is the last column
        self._rewards = RewardMoments()
        self._next_fit: float = _FIRST_FIT

    def scores(self, obs: Observation) -> Floats:
        rows = self._describe(obs, slice(None))
        predicted = self.model.predict(rows) if self.model.is_fitted else rows[:, ITEM_LIFT]
        scores = predicted / self._rewards.deviation + self._alpha * rows[:, ITEM_NOVELTY]
        return without_padding(scores, obs["items"])

    def update(self, obs: Observation, action: int, reward: float) -> None:
        if (item := self.shown_item(obs, action, reward)) < 0:
            return
        # The row is stored before the counters see the reward, so no label leaks into its features.
        [row], stored = self._describe(obs, slice(action, action + 1)), self.history.add()
        stored[:-1], stored[-1] = row, reward
        self._rewards.add(reward)
        self.counters.add(obs["user"], item, row, float(reward) - self._rewards.mean)
        if len(self.history) >= self._next_fit:
            self._next_fit = len(self.history) * self._growth
            seed = int(self.rng.integers(2**31))
            self.model.fit(self.history.array[:, :-1], self.history.array[:, -1], seed)

    def _describe(self, obs: Observation, slots: slice) -> Floats:
        context, items, features = self.context_of(obs), self.items_of(obs), self.features_of(obs)
        return self.counters.describe(obs["user"], context, items[slots], features[slots])
