"""The parts of FactorUCB that its analysis needs and practice leaves off."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fbgym import SettingError, checks
from fbgym.arrays import Floats
from fbgym_agents.linalg import UserPosterior


class ProjectedPosterior:
    """Means come from a copy of Θ with no column longer than `bound`. A and b stay exact."""

    def __init__(self, users: UserPosterior, bound: float) -> None:
        self.size = users.size
        self._users, self._bound = users, bound

    def of(self, user: int) -> Floats:
        thetas, weights = self.influencers(user)
        posterior = self._users.of(user).copy()
        posterior[-1] = weights @ thetas
        return posterior

    def learn(self, user: int, context: Floats, reward: float) -> Floats:
        self._users.learn(user, context, reward)
        return self.of(user)

    def influencers(self, user: int) -> tuple[Floats, Floats]:
        thetas, weights = self._users.influencers(user)
        lengths = np.linalg.norm(thetas, axis=1, keepdims=True)
        return thetas * (self._bound / np.maximum(lengths, self._bound)), weights


def check_item_bound(bound: float, longest_features: float) -> None:
    # Features are float32, so a length of 1 may come out a little short.
    if bound <= longest_features * (1 + 1e-6):
        raise SettingError(
            f"item_bound must be above the longest feature vector, {longest_features:.6g}; "
            f"{bound:g} would force the latent factors to 0"
        )


def shrink_factors(factors: Floats, features: Floats, bound: float) -> None:
    """Shrink v in place until ‖(x, v)‖ ≤ bound."""
    check_item_bound(bound, math.sqrt(features @ features))
    room, length = math.sqrt(bound**2 - features @ features), math.sqrt(factors @ factors)
    if length > room:
        factors *= room / length


@dataclass(frozen=True)
class Lemma:
    """The widths of the paper's Lemma 1: `confidence` + `convergence`."""

    noise: float  # σ
    delta: float  # δ
    als_scale: float  # c
    als_rate: float  # q

    def __post_init__(self) -> None:
        checks.number("noise", self.noise)
        checks.positive("delta", self.delta, below=1)
        checks.number("als_scale", self.als_scale)
        checks.positive("als_rate", self.als_rate, below=1)

    def first_width(
        self, alpha: float | Literal["theory"], ridge: float, bound: float | None
    ) -> float:
        """The width before any update, for an `alpha` as FactorUCB takes it."""
        return self.confidence(0, ridge, bound) if alpha == "theory" else alpha

    def confidence(self, log_det_ratio: float, ridge: float, bound: float | None) -> float:
        """σ √(log(det A / det λI) + 2 log(1/δ)) + √λ · bound. With no bound given, it is 1."""
        root = math.sqrt(log_det_ratio - 2 * math.log(self.delta))
        return self.noise * root + math.sqrt(ridge) * (bound or 1)

    def convergence(self, t: int) -> float:
        """c q (1 − qᵗ) / (1 − q)."""
        return self.als_scale * self.als_rate * (1 - self.als_rate**t) / (1 - self.als_rate)
