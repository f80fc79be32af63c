"""CLUB (Gentile, Li and Zappella 2014): users share a model until their own ones drift apart.

Each user has a ridge regression (M_i, b_i, w_i) from T_i updates, and is served by the pooled one
of their connected component in a graph that starts complete. After an update, the user's edges
with ‖w_u − w_j‖ > c_u + c_j are deleted, where c_i = α₂ √((1 + ln(1 + T_i)) / (1 + T_i)).
"""

import math
from typing import ClassVar

import numpy as np

from fbgym import Problem, Range, SearchSpace, checks
from fbgym.arrays import Floats, Ints
from fbgym_agents.factorucb import FactorModel
from fbgym_agents.linalg.components import ShrinkingGraph
from fbgym_agents.linalg.independent import IndependentPosterior
from fbgym_agents.linalg.ridge import condition, prior_posteriors


class CLUB(FactorModel):
    """Scores x · M⁻¹b + α √(xᵀM⁻¹x · ln(t + 1)), with M and b pooled over the user's cluster.

    That is `FactorModel`'s bound with no latent factors, on a posterior that pools users.
    """

    search_space: ClassVar[SearchSpace] = {
        "alpha": Range(0.001, 2.0, log=True),
        "alpha_split": Range(0.03, 30.0, log=True),
    }

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        alpha: float = 0.1,
        alpha_split: float = 1.0,
    ) -> None:
        self._alpha = checks.number("alpha", alpha)
        self._clustered = ClusteredPosterior(
            problem, rng, checks.number("alpha_split", alpha_split)
        )
        self._round = 1
        super().__init__(problem, rng, self._clustered, alpha * math.sqrt(math.log(2)))

    @property
    def clusters(self) -> Ints:
        """Each user's cluster."""
        return self._clustered.graph.components.copy()

    def _learn(self, user: int, item: int, z: Floats, reward: float) -> None:
        self.users.learn(user, z, reward)
        self._round += 1
        self.user_width = self._alpha * math.sqrt(math.log(self._round + 1))


class ClusteredPosterior(IndependentPosterior):
    """One model for each connected component of a graph that loses edges."""

    def __init__(self, problem: Problem, rng: np.random.Generator, alpha_split: float) -> None:
        n_users, size = problem.n_users, problem.n_features
        super().__init__(n_users, size, ridge=1.0)
        self.graph = ShrinkingGraph(n_users, rng)
        self._cluster_of = self.graph.components.tolist()
        self._alpha_split = alpha_split
        self._own = prior_posteriors(n_users, size, ridge=1.0)
        self._counts = [0] * n_users
        self._radii = np.full(n_users, alpha_split)

    def of(self, user: int) -> Floats:
        posterior: Floats = self._posteriors[self._cluster_of[user]]
        return posterior

    def learn(self, user: int, context: Floats, reward: float) -> Floats:
        pooled = super().learn(self._cluster_of[user], context, reward)
        condition(self._own[user], context, reward)
        self._counts[user] += 1
        seen = 1 + self._counts[user]
        self._radii[user] = self._alpha_split * math.sqrt((1 + math.log(seen)) / seen)
        for old, new, members in self.graph.separate(user, self._own, self._radii):
            self._split(old, new, members)
        return pooled

    def _split(self, old: int, new: int, members: Ints) -> None:
        """Move the members' sums from one cluster to another."""
        moved = _sums(self._own[members]).sum(axis=0)
        self._posteriors[old] = _posterior(_sums(self._posteriors[old]) - moved)
        self._posteriors[new] = _posterior(moved)
        for member in members:
            self._cluster_of[member] = new


def _sums(posteriors: Floats) -> Floats:
    """For each posterior: the rows of M − I, and then b."""
    grams = np.linalg.inv(posteriors[..., :-1, :])
    return np.concatenate(
        [grams - np.eye(grams.shape[-1]), posteriors[..., -1:, :] @ grams], axis=-2
    )


def _posterior(sums: Floats) -> Floats:
    covariance = np.linalg.inv(sums[:-1] + np.eye(sums.shape[1]))
    return np.vstack([(covariance + covariance.T) / 2, covariance @ sums[-1]])
