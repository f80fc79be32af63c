"""Each item's discounted number of picks and total reward."""

from typing import Any

import numpy as np

from fbgym.arrays import Floats, Ints
from fbgym.jit import kernel

_PICKS, _TOTAL = range(2)
_LARGEST_WEIGHT = 1e100


class ItemTotals:
    """An update costs the same for any number of items, with or without a discount.

    Old sums are not shrunk at every update. New rewards get a weight that grows by 1 / discount
    instead, and sums are divided by the current weight as they are read.
    """

    def __init__(self, n_items: int, discount: float) -> None:
        self._discount = max(discount, 1 / _LARGEST_WEIGHT)
        # A row (picks, total) for each item, one for all items together, and a last one that
        # holds their sum of squared deviations from the mean, and the current weight.
        self._sums = np.zeros((n_items + 2, 2))
        self._sums[-1, 1] = 1

    def add(self, item: Any, reward: Any) -> None:
        """One update, or arrays of them in order."""
        (_add if type(item) is int else _add_each)(self._sums, item, reward, self._discount)

    def of(self, items: Ints) -> tuple[Floats, Floats]:
        """The picks and the total of each of these items."""
        sums = self._sums[:-1].take(items, axis=0) / self._sums[-1, 1]
        return sums[..., _PICKS], sums[..., _TOTAL]

    def pooled(self) -> tuple[float, float, float]:
        """The number of all rewards, their mean and their variance."""
        (picks, total), (squares, weight) = self._sums[-2:].tolist()
        return (picks / weight, total / picks, squares / picks) if picks else (0.0, 0.0, 0.0)

    def upper_bounds(self, items: Ints, prior_picks: float, alpha: float) -> Floats:
        """total / n + alpha / √n, with n = picks + prior_picks; −∞ for a padded slot."""
        bounds = np.empty(items.shape)
        _upper_bounds(self._sums, items, prior_picks, alpha, bounds)
        return bounds


@kernel
def _add(sums: Floats, item: int, reward: float, discount: float) -> None:
    weight = sums[-1, 1] / discount
    sums[-1, 1] = weight
    if weight > _LARGEST_WEIGHT:
        for row in range(len(sums)):
            for column in range(2):
                sums[row, column] /= weight
        weight = 1.0
    n_all = sums[-2, _PICKS]
    if n_all > 0:  # Welford's update
        deviation = reward - sums[-2, _TOTAL] / n_all
        sums[-1, 0] += deviation**2 / (1 / weight + 1 / n_all)
    for row in item, len(sums) - 2:
        sums[row, _PICKS] += weight
        sums[row, _TOTAL] += weight * reward


@kernel
def _add_each(sums: Floats, items: Any, rewards: Any, discount: float) -> None:
    for t in range(len(items)):
        _add(sums, items[t], rewards[t], discount)


@kernel
def _upper_bounds(sums: Floats, items: Ints, prior_picks: float, alpha: float, out: Floats) -> None:
    scale, bounds = 1 / sums[-1, 1], out.reshape(out.size)
    for slot, item in enumerate(items.flat):
        if not -1 <= item < len(sums) - 2:
            raise ValueError("The observation holds an item beyond the Problem's n_items")
        picks = prior_picks + scale * sums[item, _PICKS]
        bound = (scale * sums[item, _TOTAL] + alpha * np.sqrt(picks)) / picks
        bounds[slot] = bound if item >= 0 else -np.inf
