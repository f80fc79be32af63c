"""What an agent is told in advance."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from fbgym import checks
from fbgym.arrays import Matrix
from fbgym.errors import SettingError


@dataclass(frozen=True, eq=False)
class Problem:
    """The sizes of a task and its user graph. It holds no hidden truth.

    A dense matrix stays a NumPy array and a sparse one becomes a `scipy.sparse.csc_array`;
    both are read-only.
    """

    n_users: int
    n_items: int
    n_candidates: int
    n_features: int
    horizon: int
    influence: Matrix  # W: column u weighs those who influence user u, and sums to 1
    adjacency: Matrix  # symmetric, no self-loops
    n_user_features: int = 0
    clicks: bool = False  # whether every reward is 0 or 1
    max_feature_norm: float | None = None  # the longest feature vector, where it is known
    batch_size: int | None = None  # rounds that are picked before any of their rewards is known
    slate_size: int | None = None  # slots in an ordered slate

    def __post_init__(self) -> None:
        for name in ("n_users", "n_items", "n_candidates", "horizon"):
            checks.count(name, getattr(self, name))
        for name in ("n_features", "n_user_features"):
            checks.count(name, getattr(self, name), least=0)
        for name in ("influence", "adjacency"):
            object.__setattr__(self, name, _frozen(name, getattr(self, name), self.n_users))
        if not np.allclose(self.influence.sum(axis=0), 1, atol=1e-4):
            raise SettingError("Each column of influence must sum to 1. Is it transposed?")
        if self.adjacency.diagonal().any():
            raise SettingError("adjacency must have no self-loops: clear its diagonal")
        probe = np.sqrt(np.arange(1.0, self.n_users + 1))  # spares a users × users difference
        if not np.allclose(self.adjacency @ probe, probe @ self.adjacency):
            raise SettingError("adjacency must be symmetric: add its transpose")


def _frozen(name: str, given: Any, n_users: int) -> Matrix:
    matrix: Matrix
    if hasattr(given, "tocsc"):
        matrix = sparse.csc_array(given, dtype=np.float64, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        weights = matrix.data
    else:
        matrix = weights = np.asarray(given, dtype=np.float64).view()
    if matrix.shape != (n_users, n_users):
        raise SettingError(f"{name} must be {n_users} × {n_users}, not {matrix.shape}")
    if weights.size and not (weights.min() >= 0 and np.isfinite(weights.max())):
        raise SettingError(f"{name} must hold finite weights of 0 or more")
    weights.flags.writeable = False
    return matrix
