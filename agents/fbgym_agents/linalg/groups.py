"""Grouping users by the graph, for when the exact state of all of them would be too large."""

import warnings
from importlib import metadata
from typing import Any

import numpy as np
from scipy import sparse

from fbgym.arrays import Ints, Matrix, Sparse
from fbgym.datasets.cache import content_key, prepared

_LARGE_GRAPH = 4000  # users; above this, factorising the Laplacian takes too long


def spectral_groups(adjacency: Matrix, n_groups: int) -> Ints:
    """Each user's group, below `n_groups`. It takes seconds, so it is kept in the disk cache."""
    graph: Any = sparse.csc_array(adjacency)
    libraries = [metadata.version(name) for name in ("numpy", "scipy", "scikit-learn")]
    parts = (graph.indptr, graph.indices, graph.data, np.array([str(n_groups), *libraries]))
    key = content_key(part.tobytes() for part in parts)
    return prepared("user-groups-1", key, lambda: {"groups": _cluster(graph, n_groups)})["groups"]


def between_groups(adjacency: Matrix, groups: Ints) -> Any:
    """Hᵀ (adjacency + I) H, where H is the membership matrix."""
    users = np.arange(len(groups))
    members = sparse.csr_array((np.ones(len(groups)), (users, groups)))
    return sparse.csc_array(members.T @ sparse.csr_array(adjacency) @ members + members.T @ members)


def _cluster(graph: Sparse, n_groups: int) -> Ints:
    from sklearn.cluster import spectral_clustering

    n_users = graph.shape[0]
    if n_groups == 1:
        return np.zeros(n_users, dtype=np.int64)
    indexes = graph.indices.astype(np.int32), graph.indptr.astype(np.int32)
    large = n_users > _LARGE_GRAPH
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about several components and rough vectors; both serve
        groups: Ints = spectral_clustering(
            sparse.csr_array((graph.data, *indexes), shape=graph.shape),
            n_clusters=n_groups,
            assign_labels="cluster_qr",  # k-means puts half of Last.fm in one group
            eigen_solver="lobpcg" if large else "arpack",
            eigen_tol=0.03 if large else "auto",
            random_state=0,
        )
    return groups
