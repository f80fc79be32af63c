"""The exact posterior of users who influence one another.

The state is r blocks of D numbers, and each user's preference vector φ is a fixed mixture of them.
Its covariance is large, so rank-one updates are deferred and applied in one symmetric BLAS call:

    true covariance = stored covariance − pendingᵀ pending
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy.linalg import blas

from fbgym import checks
from fbgym.arrays import Floats
from fbgym_agents.linalg import blocks


class _CoupledPosterior(ABC):
    def __init__(self, prior: Floats, size: int, batch: int) -> None:
        """`prior` is the covariance between blocks."""
        self.size = size
        n_blocks = len(prior)
        check_state(n_blocks, size)
        self._mean = np.zeros((n_blocks, size))
        self._covariance = np.zeros((n_blocks * size, n_blocks * size))
        for row in range(size):  # prior ⊗ I
            self._covariance[row::size, row::size] = prior
        self._pending = np.zeros((batch, n_blocks * size))
        self._n_pending = 0
        # For the user who was read last: its posterior, and each pending update's projection on it.
        self._read: int | None = None
        self._posterior = np.zeros((size + 1, size))
        self._projections = np.zeros((batch, size))

    def of(self, user: int) -> Floats:
        if user != self._read:
            self._read_user(user)
            self._read = user
        return self._posterior

    def learn(self, user: int, context: Floats, reward: float) -> Floats:
        posterior, n_pending = self.of(user), self._n_pending
        self._stored_gain(user, context, self._pending[n_pending])
        blocks.defer(
            self._pending, n_pending, self._projections, self._mean, posterior, context, reward
        )
        self._read, self._n_pending = None, n_pending + 1
        if self._n_pending == len(self._pending):
            # To BLAS our rows are columns, so this fills our lower triangle.
            blas.dsyrk(-1.0, self._pending.T, 1.0, self._covariance.T, overwrite_c=True)
            self._n_pending = 0
            self._after_batch()
        return posterior

    def influencers(self, user: int) -> tuple[Floats, Floats]:
        to_thetas, mixing = self._own_coordinates
        return to_thetas @ self._mean, mixing[:, user]

    @abstractmethod
    def _read_user(self, user: int) -> None:
        """Fill `_posterior` and `_projections`."""

    @abstractmethod
    def _stored_gain(self, user: int, context: Floats, out: Floats) -> None:
        """The stored covariance between the state and context · φ, for the user just read."""

    @abstractmethod
    def _after_batch(self) -> None:
        """Refresh whatever is derived from the stored covariance."""

    @cached_property
    @abstractmethod
    def _own_coordinates(self) -> tuple[Floats, Floats]:
        """The map from the state's blocks to the rows θ_j, and W."""


class FullRankPosterior(_CoupledPosterior):
    """The state is the users' φ themselves, so a round reads only one user's rows."""

    def __init__(self, mixing: Floats, size: int, ridge: float) -> None:
        super().__init__(mixing.T @ mixing / ridge, size, batch=64)
        self._mixing = mixing

    def _read_user(self, user: int) -> None:
        blocks.read_block(
            self._covariance,
            self._mean,
            self._pending,
            self._n_pending,
            user,
            self._projections,
            self._posterior,
        )

    def _stored_gain(self, user: int, context: Floats, out: Floats) -> None:
        blocks.block_gain(self._covariance, user, context, out)

    def _after_batch(self) -> None:
        pass

    @cached_property
    def _own_coordinates(self) -> tuple[Floats, Floats]:
        return np.linalg.pinv(self._mixing.T, rcond=1e-10), self._mixing


class LowRankPosterior(_CoupledPosterior):
    """With W = basis @ loadings for an orthonormal basis of r columns, the state is Θ @ basis."""

    def __init__(self, basis: Floats, loadings: Floats, size: int, ridge: float) -> None:
        super().__init__(np.eye(len(loadings)) / ridge, size, batch=128)
        self._basis = basis
        self._loadings = np.ascontiguousarray(loadings.T)  # a row for each user
        n_blocks, n_users = loadings.shape
        self._by_block = np.zeros((n_blocks, n_blocks * size * size))  # see `arrange_by_block`
        # The stored covariance of the state with each φ. One product for all users after
        # each batch beats a pass through memory each round, unless users far outnumber its rounds.
        self._for_all = n_users <= 4 * len(self._pending)
        self._cross = np.zeros((n_users if self._for_all else 1, n_blocks * size * size))
        self._after_batch()

    def _read_user(self, user: int) -> None:
        blocks.read_mixture(
            self._by_block,
            self._cross,
            self._loadings,
            self._mean,
            self._pending,
            self._n_pending,
            user,
            self._projections,
            self._posterior,
        )

    def _stored_gain(self, user: int, context: Floats, out: Floats) -> None:
        np.dot(self._cross[user if self._for_all else 0].reshape(len(out), -1), context, out=out)

    def _after_batch(self) -> None:
        blocks.arrange_by_block(self._covariance, self.size, self._by_block)
        if self._for_all:
            np.dot(self._loadings, self._by_block, out=self._cross)

    @cached_property
    def _own_coordinates(self) -> tuple[Floats, Floats]:
        return self._basis, self._basis @ self._loadings.T


def check_state(n_blocks: int, size: int) -> None:
    checks.fits_in_memory(
        f"The exact state of {n_blocks:,} users with {size} weights each",
        8 * (n_blocks * size) ** 2,
        "Lower n_groups, or use factorucb-sparse.",
    )
