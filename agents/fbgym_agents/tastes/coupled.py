"""The exact posterior of users who influence one another.

The state is r blocks of D numbers, of which each taste is a fixed mixture. Its covariance is
large, so rank-one updates are held back and applied together in one symmetric BLAS call:

    true covariance = stored covariance − heldᵀ held
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy.linalg import blas

from fbgym import checks
from fbgym.arrays import Floats
from fbgym.jit import kernel


class _CoupledTastes(ABC):
    def __init__(self, n_users: int, prior: Floats, size: int, n_held: int) -> None:
        """`prior` is the covariance between blocks."""
        self.size, self._n_users = size, n_users
        n_blocks = len(prior)
        check_state(n_blocks, size)
        self._mean = np.zeros((n_blocks, size))
        self._covariance = np.zeros((n_blocks * size, n_blocks * size))
        for row in range(size):  # prior ⊗ I
            self._covariance[row::size, row::size] = prior
        self._held = np.zeros((n_held, n_blocks * size))
        self._n_held = 0
        # For the user who was read last: its belief, and each held update's effect on it.
        self._read: int | None = None
        self._belief = np.zeros((size + 1, size))
        self._effects = np.zeros((len(self._held), size))

    def belief(self, user: int) -> Floats:
        if user != self._read:
            if not 0 <= user < self._n_users:
                raise IndexError(f"User {user} is beyond the Problem's n_users")
            self._read_user(user)
            self._read = user
        return self._belief

    def learn(self, user: int, context: Floats, reward: float) -> Floats:
        belief, n_held = self.belief(user), self._n_held
        self._stored_gain(user, context, self._held[n_held])
        _hold(self._held, n_held, self._effects, self._mean, belief, context, reward)
        self._read, self._n_held = None, n_held + 1
        if self._n_held == len(self._held):
            # To BLAS our rows are columns, so this fills our lower triangle.
            blas.dsyrk(-1.0, self._held.T, 1.0, self._covariance.T, overwrite_c=True)
            self._n_held = 0
            self._after_batch()
        return belief

    def influencers(self, user: int) -> tuple[Floats, Floats]:
        to_thetas, mixing = self._own_coordinates
        return to_thetas @ self._mean, mixing[:, user]

    @abstractmethod
    def _read_user(self, user: int) -> None:
        """Fill `_belief` and `_effects`."""

    @abstractmethod
    def _stored_gain(self, user: int, context: Floats, out: Floats) -> None:
        """The stored covariance between the state and context · taste, for the user just read."""

    @abstractmethod
    def _after_batch(self) -> None: ...

    @cached_property
    @abstractmethod
    def _own_coordinates(self) -> tuple[Floats, Floats]:
        """The map from the state's blocks to the rows θ_j, and W."""


class FullRankTastes(_CoupledTastes):
    """The state is the tastes themselves, so a round reads only one user's rows."""

    def __init__(self, mixing: Floats, size: int, ridge: float) -> None:
        super().__init__(len(mixing), mixing.T @ mixing / ridge, size, n_held=64)
        self._mixing = mixing

    def _read_user(self, user: int) -> None:
        _read_block(
            self._covariance,
            self._mean,
            self._held,
            self._n_held,
            user,
            self._effects,
            self._belief,
        )

    def _stored_gain(self, user: int, context: Floats, out: Floats) -> None:
        _block_gain(self._covariance, user, context, out)

    def _after_batch(self) -> None:
        pass

    @cached_property
    def _own_coordinates(self) -> tuple[Floats, Floats]:
        return np.linalg.pinv(self._mixing.T, rcond=1e-10), self._mixing


class LowRankTastes(_CoupledTastes):
    """With W = basis @ loadings for an orthonormal basis of r columns, the state is Θ @ basis."""

    def __init__(self, basis: Floats, loadings: Floats, size: int, ridge: float) -> None:
        super().__init__(len(basis), np.eye(len(loadings)) / ridge, size, n_held=128)
        self._basis = basis
        self._loadings = np.ascontiguousarray(loadings.T)  # a row for each user
        n_blocks, n_users = loadings.shape
        self._by_block = np.zeros((n_blocks, n_blocks * size * size))  # see `_arrange_by_block`
        # The stored covariance of the state with each taste. One product for all users after
        # each batch beats a pass through memory each round, unless users far outnumber its rounds.
        self._for_all = n_users <= 4 * len(self._held)
        self._cross = np.zeros((n_users if self._for_all else 1, n_blocks * size * size))
        self._after_batch()

    def _read_user(self, user: int) -> None:
        _read_mixture(
            self._by_block,
            self._cross,
            self._loadings,
            self._mean,
            self._held,
            self._n_held,
            user,
            self._effects,
            self._belief,
        )

    def _stored_gain(self, user: int, context: Floats, out: Floats) -> None:
        np.dot(self._cross[user if self._for_all else 0].reshape(len(out), -1), context, out=out)

    def _after_batch(self) -> None:
        _arrange_by_block(self._covariance, self.size, self._by_block)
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


@kernel
def _hold(
    held: Floats,
    n_held: int,
    effects: Floats,
    mean: Floats,
    belief: Floats,
    context: Floats,
    reward: float,
) -> None:
    """Turn the stored gain in `held[n_held]` into the next held update, and move the means."""
    gain = held[n_held]
    if n_held:
        earlier = (effects[:n_held] @ context) @ held[:n_held]
        for cell in range(len(gain)):
            gain[cell] -= earlier[cell]
    spread = belief @ context
    total_variance = 1 + spread[:-1] @ context
    step, scale = (reward - spread[-1]) / total_variance, 1 / np.sqrt(total_variance)
    means = mean.reshape(-1)
    for cell in range(len(gain)):
        means[cell] += step * gain[cell]
        gain[cell] *= scale
    for column in range(len(context)):
        belief[-1, column] += step * spread[column]


@kernel
def _allow_for_held(effects: Floats, belief: Floats) -> None:
    if len(effects):
        lost, cells = (effects.T @ effects).reshape(-1), belief.reshape(-1)
        for cell in range(len(lost)):
            cells[cell] -= lost[cell]


@kernel
def _read_block(
    lower: Floats,
    mean: Floats,
    held: Floats,
    n_held: int,
    block: int,
    effects: Floats,
    belief: Floats,
) -> None:
    size = mean.shape[1]
    start = block * size
    for row in range(size):
        belief[size, row] = mean[block, row]
        for column in range(row + 1):
            belief[row, column] = belief[column, row] = lower[start + row, start + column]
    for update in range(n_held):
        effect = held[update, start : start + size]
        for column in range(size):
            effects[update, column] = effect[column]
    _allow_for_held(effects[:n_held], belief)


@kernel
def _block_gain(lower: Floats, block: int, context: Floats, out: Floats) -> None:
    """The block's columns times `context`, for a symmetric matrix given by its lower triangle."""
    size = len(context)
    start = block * size
    out[: start + size] = 0
    for offset in range(size):
        row = lower[start + offset]
        for column in range(start + offset):
            out[column] += context[offset] * row[column]
    for index in range(start, len(out)):
        part, total = lower[index, start:], 0.0
        for column in range(min(size, index - start + 1)):
            total += part[column] * context[column]
        out[index] = total + (out[index] if index < start + size else 0.0)


@kernel
def _read_mixture(
    by_block: Floats,
    cross: Floats,
    loadings: Floats,
    mean: Floats,
    held: Floats,
    n_held: int,
    user: int,
    effects: Floats,
    belief: Floats,
) -> None:
    weights, (n_blocks, size) = loadings[user], mean.shape
    own = cross[user if len(cross) > 1 else 0]
    if len(cross) == 1:
        np.dot(weights, by_block, own)
    np.dot(weights, own.reshape(n_blocks, size * size), belief[:size].reshape(size * size))
    np.dot(weights, mean, belief[size])
    updates = held.reshape(len(held), n_blocks, size)
    for update in range(n_held):
        np.dot(weights, updates[update], effects[update])
    _allow_for_held(effects[:n_held], belief)


@kernel
def _arrange_by_block(lower: Floats, size: int, by_block: Floats) -> None:
    """From a lower triangle, make row i the covariance of the state with block i, flattened."""
    n_blocks = len(by_block)
    source = lower.reshape(n_blocks, size, n_blocks, size)
    target = by_block.reshape(n_blocks, n_blocks, size, size)
    for i in range(n_blocks):
        for j in range(i + 1):
            for a in range(size):
                for b in range(size if j < i else a + 1):
                    target[j, i, a, b] = target[i, j, b, a] = source[i, a, j, b]
