"""Many independent ridge regressions, read and updated one round or one batch at a time.

A posterior over D weights is a (D + 1, D) array: A⁻¹ in its first D rows, and the mean A⁻¹b in its
last. A `model` is the index of one posterior, or an array with an index for each round of a batch.
"""

from typing import Any

import numpy as np

from fbgym import checks
from fbgym.arrays import Floats, Ints
from fbgym_agents.linalg import kernels
from fbgym_agents.linalg.kernels import condition

__all__ = ["DiscountedRidgeModels", "RidgeModels", "condition", "prior_posteriors", "ridge_models"]


def prior_posteriors(count: int, size: int, ridge: float) -> Floats:
    """`count` posteriors with A = ridge · I and b = 0."""
    n_bytes = 8 * count * (size + 1) * size
    checks.fits_in_memory(f"{count:,} models of {size} weights", n_bytes, "Use fewer features.")
    return np.tile(np.eye(size + 1, size) / ridge, (count, 1, 1))


def ridge_models(count: int, size: int, ridge: float, discount: float) -> "RidgeModels":
    if discount == 1:
        return RidgeModels(count, size, ridge)
    return DiscountedRidgeModels(count, size, ridge, discount)


class RidgeModels:
    """Each update changes A⁻¹ by Sherman and Morrison's formula, at a cost of D²."""

    def __init__(self, count: int, size: int, ridge: float) -> None:
        self._posteriors = prior_posteriors(count, size, ridge)

    def add(self, model: Any, context: Floats, reward: Any) -> None:
        """A += x xᵀ and b += reward · x."""
        add: Any = kernels.add if context.ndim == 1 else kernels.add_each
        add(self._posteriors, model, context, reward)

    def upper_bounds(self, model: Any, items: Ints, features: Floats, alpha: float) -> Floats:
        """Each slot's x · θ + alpha √(xᵀ A⁻¹ x), or −∞ if it is padded."""
        scores = np.empty(items.shape)
        bounds: Any = kernels.bounds if items.ndim == 1 else kernels.bounds_each
        bounds(self._solved(model), model, items, features, alpha, scores)
        return scores

    def sample(
        self, model: Any, items: Ints, features: Floats, alpha: float, normals: Floats
    ) -> Floats:
        """Each slot's x · θ, for θ = A⁻¹b + alpha · L normals, where L Lᵀ = A⁻¹."""
        scores = np.empty(items.shape)
        sample: Any = kernels.sample if items.ndim == 1 else kernels.sample_each
        sample(self._solved(model), model, items, features, alpha, normals, scores)
        return scores

    def disjoint_bounds(self, models: Ints, context: Floats, alpha: float) -> Floats:
        """The same bound for one context x under each slot's own model; −∞ for model −1."""
        scores = np.empty(models.shape)
        bounds = kernels.disjoint_bounds if models.ndim == 1 else kernels.disjoint_bounds_each
        bounds(self._solved(models), models, context, alpha, scores)
        return scores

    def _solved(self, models: Any) -> Floats:
        """All the posteriors, of which at least these are up to date."""
        return self._posteriors


class DiscountedRidgeModels(RidgeModels):
    """Every update, of whichever model, multiplies the weight of all earlier ones by `discount`.

    The sums are kept, and a model is solved afresh when it is read, at a cost of D³. Since A never
    falls below ridge · I and no inverse is carried forward, rounding errors cannot build up.
    """

    def __init__(self, count: int, size: int, ridge: float, discount: float) -> None:
        super().__init__(count, size, ridge)
        self._ridge, self._discount = ridge, discount
        self._sums = np.zeros_like(self._posteriors)  # rows of Σ x xᵀ, then Σ r x, at `_summed_at`
        self._summed_at, self._solved_at = np.zeros(count, np.int64), np.zeros(count, np.int64)
        self._now = 0  # updates so far

    def add(self, model: Any, context: Floats, reward: Any) -> None:
        steps = np.atleast_1d(model), np.atleast_2d(context), np.atleast_1d(reward)
        kernels.add_discounted(self._sums, self._summed_at, self._now, self._discount, *steps)
        self._now += len(steps[0])

    def _solved(self, models: Any) -> Floats:
        sums = self._sums, self._summed_at, self._now, self._discount
        kernels.solve(*sums, self._ridge, np.ravel(models), self._solved_at, self._posteriors)
        return self._posteriors
