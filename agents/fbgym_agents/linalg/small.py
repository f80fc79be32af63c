"""The exact posterior when the state is tiny, as on replays, where most rounds only read it."""

import numpy as np

from fbgym.arrays import Floats
from fbgym.jit import kernel
from fbgym_agents.linalg.ridge import condition, prior_posteriors


def is_small(loadings: Floats, size: int) -> bool:
    rank, n_users = loadings.shape
    return bool(rank * size <= 96 and n_users * rank**2 <= 1_000_000)


class SmallPosterior:
    """One posterior of Θ @ basis, where W = basis @ loadings and the basis is orthonormal."""

    def __init__(self, basis: Floats, loadings: Floats, size: int, ridge: float) -> None:
        self.size = size
        self._basis, self._loadings = basis, loadings.T.copy()
        rank = len(loadings)
        self._state = prior_posteriors(1, rank * size, ridge)[0]
        # A user's posterior is Σ w_i w_j (covariance of blocks i, j) above Σ w_i (mean of block i):
        # one product of a row of `_mixtures` with `_parts`, which has a row for each i ≥ j.
        firsts, seconds = np.tril_indices(rank)
        self._mixtures = np.vstack([loadings[firsts] * loadings[seconds], loadings]).T.copy()
        self._parts = np.zeros((self._mixtures.shape[1], (size + 1) * size))
        self._posterior = np.empty((size + 1, size))
        _arrange(self._state, rank, size, self._parts)

    def of(self, user: int) -> Floats:
        _mix(self._mixtures, user, self._parts, self._posterior)
        return self._posterior

    def learn(self, user: int, context: Floats, reward: float) -> Floats:
        weights = self._loadings[user]
        condition(self._state, (weights[:, None] * context).ravel(), reward)
        _arrange(self._state, len(weights), self.size, self._parts)
        return self.of(user)

    def influencers(self, user: int) -> tuple[Floats, Floats]:
        means = self._state[-1].reshape(-1, self.size)
        return self._basis @ means, self._basis @ self._loadings[user]


@kernel
def _mix(mixtures: Floats, user: int, parts: Floats, posterior: Floats) -> None:
    np.dot(mixtures[user], parts, posterior.reshape(posterior.size))


@kernel
def _arrange(state: Floats, rank: int, size: int, parts: Floats) -> None:
    blocks = state[:-1].reshape(rank, size, rank, size)
    means, rows = state[-1].reshape(rank, size), parts.reshape(len(parts), size + 1, size)
    row = 0
    for i in range(rank):
        for j in range(i + 1):
            for a in range(size):
                for b in range(size):
                    rows[row, a, b] = blocks[i, a, j, b] + (i != j) * blocks[j, a, i, b]
            row += 1
    for i in range(rank):
        for b in range(size):
            rows[row + i, size, b] = means[i, b]
