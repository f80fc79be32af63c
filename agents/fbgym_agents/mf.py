"""Offline practice, played online: fit a matrix factorization now and then, and exploit it."""

import math
from array import array
from typing import ClassVar

import numpy as np

from fbgym import Observation, Problem, Range, SearchSpace, checks
from fbgym.arrays import Floats
from fbgym_agents.base import ScoringAgent
from fbgym_agents.factorization.als import fit_als
from fbgym_agents.factorization.ratings import Ratings


class RefittedMF(ScoringAgent):
    """Plays the best b_i + q_i·p_u of its last fit, and never explores on purpose.

    It refits when its log has grown by the factor `growth`, so all the fits together cost a fixed
    multiple of the last.
    """

    search_space: ClassVar[SearchSpace] = {
        "latent_dim": Range(1, 20),
        "regularization": Range(0.5, 200.0, log=True),
        "bias_regularization": Range(0.03, 100.0, log=True),
        "growth": Range(1.015, 1.5, log=True),
    }

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        latent_dim: int = 5,
        regularization: float = 10.0,
        bias_regularization: float = 3.0,
        growth: float = 1.2,
        n_sweeps: int = 8,
    ) -> None:
        super().__init__(problem, rng)
        self._rank = checks.count("latent_dim", latent_dim, least=0, most=1000)
        self._regularization = checks.number("regularization", regularization, least=1e-6)
        self._bias_regularization = checks.positive("bias_regularization", bias_regularization)
        self._growth = checks.number("growth", growth, least=1.01, most=100)
        self._n_sweeps = checks.count("n_sweeps", n_sweeps)
        self._log = array("d")  # user, item, reward, user, ...
        self._next_fit = 1
        # A last column holds the item's bias, against a 1 for the user.
        self._users = np.zeros((problem.n_users, self._rank + 1))
        self._users[:, -1] = 1
        self._items = np.zeros((problem.n_items + 1, self._rank + 1))
        self._items[-1, -1] = -np.inf  # what a padded slot's -1 finds

    def scores(self, obs: Observation) -> Floats:
        """Each slot's predicted reward, less the user's usual one, in standard deviations."""
        factors = self._items.take(self.items_of(obs), axis=0)
        scores: Floats = factors.dot(self._users[self.user_of(obs)])
        return scores

    def update(self, obs: Observation, action: int, reward: float) -> None:
        if (item := self.shown_item(obs, action, reward)) < 0:
            return
        self._log.extend((obs["user"], item, reward))
        if len(self._log) >= 3 * self._next_fit:
            self._refit()
            self._next_fit = math.ceil(self._next_fit * self._growth)

    def _refit(self) -> None:
        log = np.array(self._log).reshape(-1, 3)
        users, items = log[:, :2].T.astype(np.int64)
        sizes = self._n_users, self._n_items
        ratings, _, _ = Ratings(*sizes, users, items, log[:, 2], np.ones(len(log))).standardized()
        # From a fresh start: factors that an early fit shrank to 0 would stay there.
        user_side, item_side = fit_als(
            ratings,
            self.rng,
            n_factors=self._rank,
            n_sweeps=self._n_sweeps,
            regularization=self._regularization,
            bias_regularization=self._bias_regularization,
        )
        self._users[:, :-1] = user_side.factors
        self._items[:-1] = np.column_stack([item_side.factors, item_side.biases])
