"""The parts of FactorUCB that its analysis needs and practice leaves off."""

import math
from dataclasses import dataclass

import numpy as np

from fbgym import SettingError, checks
from fbgym.arrays import Floats
from fbgym_agents.tastes import Tastes


class ProjectedTastes:
    """Tastes read from a copy of Θ whose columns are no longer than `bound`. A and b stay exact."""

    def __init__(self, tastes: Tastes, bound: float) -> None:
        self.size = tastes.size
        self._tastes, self._bound = tastes, bound

    def belief(self, user: int) -> Floats:
        thetas, weights = self.influencers(user)
        belief = self._tastes.belief(user).copy()
        belief[-1] = weights @ thetas
        return belief

    def learn(self, user: int, context: Floats, reward: float) -> Floats:
        self._tastes.learn(user, context, reward)
        return self.belief(user)

    def influencers(self, user: int) -> tuple[Floats, Floats]:
        thetas, weights = self._tastes.influencers(user)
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

    def confidence(self, log_det_ratio: float, ridge: float, bound: float | None) -> float:
        """σ √(log(det A / det λI) + 2 log(1/δ)) + √λ · bound. With no bound given, it is 1."""
        spread = math.sqrt(log_det_ratio - 2 * math.log(self.delta))
        return self.noise * spread + math.sqrt(ridge) * (bound or 1)

    def convergence(self, t: int) -> float:
        """c q (1 − qᵗ) / (1 − q)."""
        return self.als_scale * self.als_rate * (1 - self.als_rate**t) / (1 - self.als_rate)
