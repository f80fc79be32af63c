"""Coordinates in which a refit's Hessian is near the identity, so that a few steps solve it."""

from typing import NamedTuple

import numpy as np

from fbgym.arrays import Floats
from fbgym_agents.fusion.design import Design


class Preconditioner(NamedTuple):
    """A diagonal scaling, and one step of block elimination between items and global weights.

    A global weight on a feature and the weights of the items that have that feature can explain
    the same rewards. So a step in the first comes with the opposite step in the second.
    """

    user_scales: Floats
    item_scales: Floats
    item_design: Design
    contexts: Floats  # of the items' rows
    coupling: Floats  # (rows, global rows): the share of a global step that the item undoes

    def matvec(self, flat: Floats) -> tuple[Floats, Floats]:
        """The steps in the users' means and in the items' that these coordinates stand for."""
        cut, n_global = self.user_scales.size, self.coupling.shape[1]
        of_users = flat[:cut].reshape(self.user_scales.shape) * self.user_scales
        of_items = flat[cut:].reshape(self.item_scales.shape) * self.item_scales
        undone = self.coupling * (self.contexts @ of_users[:n_global].T)
        of_items[:, -n_global:] -= self.item_design.rmatvec(undone)
        return of_users, of_items

    def rmatvec(self, of_users: Floats, of_items: Floats) -> Floats:
        """The transpose of `matvec`. It overwrites its arguments."""
        n_global = self.coupling.shape[1]
        undone = self.coupling * self.item_design.matvec(of_items)[:, -n_global:]
        of_users[:n_global] -= undone.T @ self.contexts
        of_users *= self.user_scales
        of_items *= self.item_scales
        return np.concatenate([of_users, of_items], axis=None)
