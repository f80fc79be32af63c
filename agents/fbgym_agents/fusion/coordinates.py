"""Coordinates in which a refit's Hessian is near the identity, so that a few steps solve it."""

from typing import NamedTuple

import numpy as np

from fbgym.arrays import Floats
from fbgym_agents.fusion.loads import Loads


class Coordinates(NamedTuple):
    """Each mean has its own scale, and the items give way as the shared tastes move.

    A taste for a feature and the weights of the items that have it can explain the same rewards.
    Moved alone, either is held in place by the other.
    """

    user_scales: Floats
    item_scales: Floats
    item_loads: Loads
    contexts: Floats  # of the items' rows
    yielding: Floats  # (rows, shared tastes): the share of a move that the row's item takes back

    def to_moves(self, flat: Floats) -> tuple[Floats, Floats]:
        """The changes to the users' means and to the items'."""
        cut, n_shared = self.user_scales.size, self.yielding.shape[1]
        of_users = flat[:cut].reshape(self.user_scales.shape) * self.user_scales
        of_items = flat[cut:].reshape(self.item_scales.shape) * self.item_scales
        taken_back = self.yielding * (self.contexts @ of_users[:n_shared].T)
        of_items[:, -n_shared:] -= self.item_loads.gather(taken_back)
        return of_users, of_items

    def from_forces(self, on_users: Floats, on_items: Floats) -> Floats:
        """The transpose of `to_moves`. It overwrites its arguments."""
        n_shared = self.yielding.shape[1]
        handed_on = self.yielding * self.item_loads.spread(on_items)[:, -n_shared:]
        on_users[:n_shared] -= handed_on.T @ self.contexts
        on_users *= self.user_scales
        on_items *= self.item_scales
        return np.concatenate([on_users, on_items], axis=None)
