"""CLUB (Gentile, Li and Zappella 2014): users share a model until their own ones drift apart."""

import math
from typing import ClassVar

import numpy as np

from fbgym import Problem, Range, SearchSpace, checks
from fbgym.arrays import Floats, Ints
from fbgym_agents.beliefs import condition, prior_beliefs
from fbgym_agents.components import ShrinkingGraph
from fbgym_agents.factorucb import FactorModel
from fbgym_agents.tastes.independent import IndependentTastes


class CLUB(FactorModel):
    """Scores x · M⁻¹b + α √(xᵀM⁻¹x · ln(t + 1)), with M and b pooled over the user's cluster."""

    search_space: ClassVar[SearchSpace] = {
        "alpha": Range(0.003, 1.0, log=True),
        "alpha_split": Range(0.1, 10.0, log=True),
    }

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        alpha: float = 0.1,
        alpha_split: float = 1.0,
    ) -> None:
        self._alpha = checks.number("alpha", alpha)
        self._pooled = ClusteredTastes(problem, rng, checks.number("alpha_split", alpha_split))
        self._round = 1
        super().__init__(problem, rng, self._pooled, alpha * math.sqrt(math.log(2)))

    @property
    def clusters(self) -> Ints:
        """Each user's cluster."""
        return self._pooled.graph.components.copy()

    def _learn(self, user: int, item: int, context: Floats, reward: float) -> None:
        self.tastes.learn(user, context, reward)
        self._round += 1
        self.user_width = self._alpha * math.sqrt(math.log(self._round + 1))


class ClusteredTastes(IndependentTastes):
    """One model for each connected component of a graph that loses edges."""

    def __init__(self, problem: Problem, rng: np.random.Generator, alpha_split: float) -> None:
        n_users, size = problem.n_users, problem.n_features
        super().__init__(range(n_users), size, ridge=1.0)
        self.graph = ShrinkingGraph(n_users, rng)
        self._models = self._cluster_of = self.graph.components.tolist()
        self._alpha_split = alpha_split
        self._own = prior_beliefs(n_users, size, ridge=1.0)
        self._counts = [0] * n_users
        self._radii = np.full(n_users, alpha_split)

    def learn(self, user: int, context: Floats, reward: float) -> Floats:
        if user < 0:  # the graph's kernels check no bounds
            raise IndexError(f"User {user} is beyond the Problem's n_users")
        pooled = super().learn(user, context, reward)
        condition(self._own[user], context, reward)
        self._counts[user] += 1
        seen = 1 + self._counts[user]
        self._radii[user] = self._alpha_split * math.sqrt((1 + math.log(seen)) / seen)
        for old, new, members in self.graph.separate(user, self._own, self._radii):
            self._split(old, new, members)
        return pooled

    def _split(self, old: int, new: int, members: Ints) -> None:
        """Move the members' evidence from one cluster to another."""
        moved = _evidence(self._own[members]).sum(axis=0)
        self._beliefs[old] = _belief(_evidence(self._beliefs[old]) - moved)
        self._beliefs[new] = _belief(moved)
        for member in members:
            self._cluster_of[member] = new


def _evidence(beliefs: Floats) -> Floats:
    """M − I above b, for each belief."""
    grams = np.linalg.inv(beliefs[..., :-1, :])
    return np.concatenate([grams - np.eye(grams.shape[-1]), beliefs[..., -1:, :] @ grams], axis=-2)


def _belief(evidence: Floats) -> Floats:
    covariance = np.linalg.inv(evidence[:-1] + np.eye(evidence.shape[1]))
    return np.vstack([(covariance + covariance.T) / 2, covariance @ evidence[-1]])
