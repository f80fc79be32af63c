"""What the graph says of each user: a spectral embedding, and their closest neighbours."""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse

from fbgym.arrays import Floats, Ints, Matrix

_BLOCK = 256  # columns of a dense graph that are made sparse at a time
_SHIFT = 0.3  # added to the spectrum, so that powers favour its positive end
_NEGLIGIBLE = 0.003  # a coordinate this small, in root mean square, is dropped


class Neighbours(NamedTuple):
    """A CSR matrix with a row for each user, which mixes the neighbours' weights and their own."""

    starts: Ints
    columns: Ints  # j for neighbour j, and n_users + u for the user's own
    mixing: Floats  # the neighbours' have length 1, and the user's own is 1


def neighbours(influence: Matrix, most_neighbours: int) -> Neighbours:
    n_users = influence.shape[0]
    step = _BLOCK if isinstance(influence, np.ndarray) else n_users
    blocks = [influence[:, start : start + step].T for start in range(0, n_users, step)]
    near = sparse.csr_array(sparse.vstack([heaviest(block, most_neighbours) for block in blocks]))
    near.data /= np.repeat(np.sqrt(near.power(2).sum(axis=1)), np.diff(near.indptr))
    both = sparse.hstack([near, sparse.eye_array(n_users, format="csr")], format="csr")
    return Neighbours(
        both.indptr.astype(np.int64), both.indices.astype(np.int64), both.data.astype(np.float32)
    )


def heaviest(weights: Any, most: int) -> "sparse.csr_array[np.float64]":
    """The largest `most` of each row."""
    kept: sparse.csr_array[np.float64] = sparse.csr_array(weights, copy=True)
    for row in np.flatnonzero(np.diff(kept.indptr) > most):
        entries = kept.data[kept.indptr[row] : kept.indptr[row + 1]]
        entries[np.argsort(-entries, kind="stable")[most:]] = 0
    kept.eliminate_zeros()
    return kept


def embedding(adjacency: Matrix, size: int) -> Floats:
    """(users, at most `size`): centred, uncorrelated coordinates, the widest first.

    Users in one community lie close together. A graph with no communities gives no coordinates.
    """
    if size == 0 or adjacency.sum() == 0:
        return np.zeros((adjacency.shape[0], 0), dtype=np.float32)
    values, vectors = _leading_eigenvectors(adjacency, size + 1)
    points = vectors * (values.clip(min=0) / values.max()) ** 2
    lengths = np.linalg.norm(points, axis=1, keepdims=True)
    points /= np.maximum(lengths, 1e-3 * lengths.mean())  # a user with no edge stays at 0
    points -= points.mean(axis=0)
    variances, axes = np.linalg.eigh(points.T @ points / len(points))
    widest = axes[:, variances > _NEGLIGIBLE**2][:, ::-1][:, :size]
    return np.ascontiguousarray(points @ widest, dtype=np.float32)


def _leading_eigenvectors(adjacency: Matrix, count: int) -> tuple[Floats, Floats]:
    """Of the normalised adjacency, by subspace iteration, whose cost is fixed on any graph."""
    degrees = np.asarray(adjacency.sum(axis=0))
    # Adding the mean degree keeps small, loose components from taking the leading vectors.
    scale = sparse.diags_array(((degrees + degrees.mean()) ** -0.5).astype(np.float32))
    normalised: Any = scale @ adjacency.astype(np.float32) @ scale
    shape = len(degrees), count + count // 4
    basis = np.random.default_rng(0).standard_normal(shape, np.float32)
    for _ in range(5):
        for _ in range(8):
            basis = normalised @ basis + _SHIFT * basis
        basis = linalg.qr(basis, mode="economic")[0]
    values, rotation = np.linalg.eigh(basis.T @ (normalised @ basis))
    return values[-count:], basis @ rotation[:, -count:]
