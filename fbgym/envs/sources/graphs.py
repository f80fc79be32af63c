"""The two views of a user graph that a `Problem` holds."""

from typing import Any

import numpy as np
from scipy import sparse

from fbgym.arrays import Ints, Matrix, Sparse


def unit_columns(weights: Any) -> Matrix:
    """Dense or sparse weights, scaled so that each column sums to 1."""
    scaled: Matrix = weights / weights.sum(axis=0)
    return scaled


def adjacency_of(weights: Any) -> Matrix:
    """The weights made symmetric, without their diagonal."""
    both_ways = weights + weights.T
    both_ways /= 2
    if isinstance(both_ways, np.ndarray):
        np.fill_diagonal(both_ways, 0)
        return both_ways
    return sparse.csc_array(both_ways - sparse.diags_array(both_ways.diagonal()))


def renumbered_views(graph: "Sparse | None", order: Ints) -> tuple[Matrix, Matrix]:
    """W and the adjacency of a data set's graph, in our numbering. With none, users are alone."""
    n_users = len(order)
    edges = sparse.csc_array((n_users, n_users)) if graph is None else graph[order][:, order]
    return unit_columns(edges + sparse.eye_array(n_users)), adjacency_of(edges)
