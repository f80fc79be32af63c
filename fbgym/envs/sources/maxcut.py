"""Splitting a graph's users in two, so that the most weight runs between the sides."""

import numpy as np
from scipy import sparse

from fbgym import checks
from fbgym.arrays import Bools, Floats, Ints, Matrix
from fbgym.errors import SettingError
from fbgym.jit import kernel
from fbgym.seeding import stable_stream

_RESOLUTION = 1000  # the heaviest edge's weight, once weights are whole numbers
_MOST_SWEEPS = 3000
_MOST_VISITS = 100_000_000  # sweeps × (users + edges), which bounds the time on large graphs


def max_cut(adjacency: Matrix) -> Bools:
    """Which users are on the side of user 0. Users with no edge go to each side in turn.

    Simulated annealing on whole-number weights, so the cut is the same on every machine.
    """
    if (n_bytes := 48 * adjacency.size) > 1e8:  # `size` counts only a sparse matrix's edges
        checks.fits_in_memory("Cutting this user graph", n_bytes, "Use fewer users or edges.")
    graph = sparse.csr_array(adjacency)
    n_users = graph.shape[0]
    if n_users < 2:
        raise SettingError("A cold or warm start splits the users in two, but there is only one")
    if graph.count_nonzero() == 0:
        raise SettingError("A cold or warm start cuts the user graph, but this one has no edges")
    weights = np.rint(graph.data / graph.data.max() * _RESOLUTION).clip(min=1).astype(np.int64)
    starts, neighbours = graph.indptr.astype(np.int64), graph.indices.astype(np.int64)

    rng = stable_stream(0, "max-cut")
    sides = 2 * rng.randint(2, size=n_users, dtype=np.int64) - 1
    fields = sparse.csr_array((weights, neighbours, starts), graph.shape) @ sides
    n_sweeps = int(np.clip(_MOST_VISITS // (n_users + graph.nnz), 30, _MOST_SWEEPS))
    for temperature in weights.sum() / len(weights) * np.linspace(1.6, 0.1, n_sweeps):
        tolerated = np.floor(temperature * rng.standard_exponential(n_users))
        _sweep(starts, neighbours, weights, sides, fields, tolerated)
    while _sweep(starts, neighbours, weights, sides, fields, np.full(n_users, -1.0)):
        pass

    loners = np.flatnonzero(np.diff(starts) == 0)
    sides[loners] = sides[0] * (-1) ** np.arange(len(loners))
    with_user_zero: Bools = sides == sides[0]
    return with_user_zero


@kernel
def _sweep(
    starts: Ints, neighbours: Ints, weights: Ints, sides: Ints, fields: Ints, tolerated: Floats
) -> int:
    """A Metropolis sweep: flip each user whose flip lowers the cut by at most `tolerated`.

    `fields` is weights @ sides, and is kept up to date.
    """
    moves = 0
    for user in range(len(sides)):
        if -sides[user] * fields[user] <= tolerated[user]:
            sides[user] = -sides[user]
            for edge in range(starts[user], starts[user + 1]):
                fields[neighbours[edge]] += 2 * sides[user] * weights[edge]
            moves += 1
    return moves
