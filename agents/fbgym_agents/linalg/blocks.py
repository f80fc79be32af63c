"""The kernels of `coupled`, on a state of r blocks of D numbers.

`mean` is (r, D), and `lower` is the lower triangle of the stored covariance. A row of `pending` is
a rank-one update that has yet to be subtracted from it, and the same row of `projections` is that
update's projection on one user's preference vector. A `gain` is an unnormalised Kalman gain: the
covariance of the state with a round's expected reward.
"""

import numpy as np

from fbgym.arrays import Floats
from fbgym.jit import kernel


@kernel
def defer(
    pending: Floats,
    n_pending: int,
    projections: Floats,
    mean: Floats,
    posterior: Floats,
    context: Floats,
    reward: float,
) -> None:
    """Turn the stored gain in `pending[n_pending]` into the next update, and move the means."""
    gain = pending[n_pending]
    if n_pending:
        earlier = (projections[:n_pending] @ context) @ pending[:n_pending]
        for cell in range(len(gain)):
            gain[cell] -= earlier[cell]
    own_gain = posterior @ context
    total_variance = 1 + own_gain[:-1] @ context
    step, scale = (reward - own_gain[-1]) / total_variance, 1 / np.sqrt(total_variance)
    means = mean.reshape(-1)
    for cell in range(len(gain)):
        means[cell] += step * gain[cell]
        gain[cell] *= scale
    for column in range(len(context)):
        posterior[-1, column] += step * own_gain[column]


@kernel
def _allow_for_pending(projections: Floats, posterior: Floats) -> None:
    if len(projections):
        reduction, cells = (projections.T @ projections).reshape(-1), posterior.reshape(-1)
        for cell in range(len(reduction)):
            cells[cell] -= reduction[cell]


@kernel
def read_block(
    lower: Floats,
    mean: Floats,
    pending: Floats,
    n_pending: int,
    block: int,
    projections: Floats,
    posterior: Floats,
) -> None:
    """Fill `posterior` and `projections` for a user who is one block of the state."""
    size = mean.shape[1]
    start = block * size
    for row in range(size):
        posterior[size, row] = mean[block, row]
        for column in range(row + 1):
            posterior[row, column] = posterior[column, row] = lower[start + row, start + column]
    for update in range(n_pending):
        projection = pending[update, start : start + size]
        for column in range(size):
            projections[update, column] = projection[column]
    _allow_for_pending(projections[:n_pending], posterior)


@kernel
def block_gain(lower: Floats, block: int, context: Floats, out: Floats) -> None:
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
def read_mixture(
    by_block: Floats,
    cross: Floats,
    loadings: Floats,
    mean: Floats,
    pending: Floats,
    n_pending: int,
    user: int,
    projections: Floats,
    posterior: Floats,
) -> None:
    """Fill `posterior` and `projections` for a user who mixes the blocks by `loadings[user]`."""
    weights, (n_blocks, size) = loadings[user], mean.shape
    own = cross[user if len(cross) > 1 else 0]
    if len(cross) == 1:
        np.dot(weights, by_block, own)
    np.dot(weights, own.reshape(n_blocks, size * size), posterior[:size].reshape(size * size))
    np.dot(weights, mean, posterior[size])
    updates = pending.reshape(len(pending), n_blocks, size)
    for update in range(n_pending):
        np.dot(weights, updates[update], projections[update])
    _allow_for_pending(projections[:n_pending], posterior)


@kernel
def arrange_by_block(lower: Floats, size: int, by_block: Floats) -> None:
    """From a lower triangle, make row i the covariance of the state with block i, flattened."""
    n_blocks = len(by_block)
    source = lower.reshape(n_blocks, size, n_blocks, size)
    target = by_block.reshape(n_blocks, n_blocks, size, size)
    for i in range(n_blocks):
        for j in range(i + 1):
            for a in range(size):
                for b in range(size if j < i else a + 1):
                    target[j, i, a, b] = target[i, j, b, a] = source[i, a, j, b]
