"""Ratings as arrays, and the units in which both solvers see them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fbgym.arrays import Floats, Ints


@dataclass(frozen=True)
class Ratings:
    n_users: int
    n_items: int
    users: Ints
    items: Ints
    values: Floats
    confidences: Floats
    unseen_confidence: float = 0.0  # the weight of each pair that has no row
    unseen_value: float = 0.0

    def merged(self) -> Self:
        """One row a pair, sorted by user. The squared error changes only by a constant."""
        pairs, pair_of_row = np.unique(self.users * self.n_items + self.items, return_inverse=True)
        confidences = np.bincount(pair_of_row, self.confidences).astype(np.float64)
        totals = np.bincount(pair_of_row, self.confidences * self.values)
        values = np.divide(totals, confidences, out=np.zeros(len(pairs)), where=confidences > 0)
        users, items = np.divmod(pairs, self.n_items)
        return replace(self, users=users, items=items, values=values, confidences=confidences)

    def standardized(self) -> tuple[Self, float, float]:
        """These ratings at mean 0 and variance 1, then their former mean and standard deviation."""
        values, weights = self.values, self.confidences
        if self.unseen_confidence:
            n_unseen = self.n_users * self.n_items - len(self.merged().values)
            values = np.append(values, self.unseen_value)
            weights = np.append(weights, self.unseen_confidence * n_unseen)
        mean = float(np.average(values, weights=weights))
        scale = float(np.sqrt(np.average((values - mean) ** 2, weights=weights))) or 1.0
        standard = replace(
            self,
            values=(self.values - mean) / scale,
            unseen_value=(self.unseen_value - mean) / scale,
        )
        return standard, mean, scale


def group_starts(groups: Ints, n_groups: int) -> Ints:
    """Once rows are sorted by group, group g has rows starts[g] to starts[g + 1]."""
    return np.append(0, np.cumsum(np.bincount(groups, minlength=n_groups)))
