"""What the graph says of each user: a place in it, and their closest neighbours."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from fbgym.arrays import Floats, Ints, Matrix

_SHIFT = 0.3  # added to the spectrum, so that powers favour its positive end
_FAINT = 0.003  # a coordinate this small, in root mean square, is dropped


class Neighbours(NamedTuple):
    """Sparse rows, one for each user: who influences them, by weights of length 1."""

    starts: Ints
    users: Ints
    weights: Floats


def closest_neighbours(influence: Matrix, most: int) -> Neighbours:
    n_users = influence.shape[0]
    blocks = []
    for start in range(0, n_users, step := 256 if isinstance(influence, np.ndarray) else n_users):
        block = sparse.csr_array(influence[:, start : start + step].T)
        for row in np.flatnonzero(np.diff(block.indptr) > most):
            weights = block.data[block.indptr[row] : block.indptr[row + 1]]
            weights[np.argsort(-weights, kind="stable")[most:]] = 0
        block.eliminate_zeros()
        blocks.append(block)
    kept = sparse.csr_array(sparse.vstack(blocks))
    lengths = np.repeat(np.sqrt(kept.power(2).sum(axis=1)), np.diff(kept.indptr))
    starts, users = kept.indptr.astype(np.int64), kept.indices.astype(np.int64)
    return Neighbours(starts, users, (kept.data / lengths).astype(np.float32))


def embedding(adjacency: Matrix, size: int) -> Floats:
    """(users, at most `size`): centred, uncorrelated coordinates, the widest first.

    Users in one community lie close together. A graph with no communities gives no coordinates.
    """
    if size == 0 or adjacency.sum() == 0:
        return np.zeros((adjacency.shape[0], 0), dtype=np.float32)
    values, vectors = _leading_eigenvectors(adjacency, size + 1)
    places = vectors * (values.clip(min=0) / values.max()) ** 2
    lengths = np.linalg.norm(places, axis=1, keepdims=True)
    places /= np.maximum(lengths, 1e-3 * lengths.mean())  # a user with no edge stays at 0
    places -= places.mean(axis=0)
    variances, axes = np.linalg.eigh(places.T @ places / len(places))
    widest = axes[:, variances > _FAINT**2][:, ::-1][:, :size]
    return np.ascontiguousarray(places @ widest, dtype=np.float32)


def _leading_eigenvectors(adjacency: Matrix, count: int) -> tuple[Floats, Floats]:
    """Of the normalised adjacency, by subspace iteration, whose cost is fixed on any graph."""
    degrees = np.asarray(adjacency.sum(axis=0))
    # Adding the mean degree keeps small, loose components from taking the leading vectors.
    scale = (degrees + degrees.mean())[:, None] ** -0.5
    basis = np.random.default_rng(0).standard_normal((len(degrees), count + count // 2))
    for _ in range(6):
        for _ in range(10):
            basis = scale * (adjacency @ (scale * basis)) + _SHIFT * basis
        basis = np.linalg.qr(basis).Q
    values, rotation = np.linalg.eigh((scale * basis).T @ (adjacency @ (scale * basis)))
    return values[-count:], basis @ rotation[:, -count:]
