"""The connected components of a graph that only loses edges."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from fbgym.arrays import Floats, Ints
from fbgym.jit import kernel

_MOST_FOR_COMPLETE = 500  # users; with more, the graph starts random


class ShrinkingGraph:
    """Starts complete or, for many users, with each edge present with probability 3 ln N / N."""

    def __init__(self, n_users: int, rng: np.random.Generator) -> None:
        if n_users <= _MOST_FOR_COMPLETE:
            pairs = sparse.coo_array(np.ones((n_users, n_users)))
        else:
            pairs = sparse.random_array(
                (n_users, n_users), density=3 * math.log(n_users) / n_users, rng=rng
            )
        upper = sparse.triu(pairs, k=1)
        graph = sparse.csr_array(upper + upper.T)
        self._n_components, components = connected_components(graph, directed=False)
        self.components: Ints = components.astype(np.int64)
        # User u's neighbours are the first `_degrees[u]` from `_starts[u]` on.
        self._starts = graph.indptr.astype(np.int64)
        self._degrees = np.diff(self._starts)
        self._neighbours = graph.indices.astype(np.int64)
        self._sides = np.zeros(n_users, dtype=np.int8)
        self._queues = np.empty((2, n_users), dtype=np.int64)

    def neighbours(self, user: int) -> Ints:
        return self._neighbours[self._starts[user] :][: self._degrees[user]].copy()

    def separate(
        self, user: int, posteriors: Floats, radii: Floats
    ) -> Iterator[tuple[int, int, Ints]]:
        """Delete the user's edges to those whose means are further off than their radii allow.

        Yields the old label, the new label and the members of each component that breaks away.
        """
        edges = self._starts, self._degrees, self._neighbours
        while size := _cut_until_split(*edges, user, posteriors, radii, self._sides, self._queues):
            members = self._queues[0, :size]
            old, new = int(self.components[members[0]]), self._n_components
            self.components[members] = new
            self._n_components += 1
            yield old, new, members


@kernel
def _cut_until_split(
    starts: Ints,
    degrees: Ints,
    neighbours: Ints,
    user: int,
    posteriors: Floats,
    radii: Floats,
    sides: Ints,
    queues: Ints,
) -> int:
    """The size of the first part to break away, whose members are left in `queues[0]`; or 0."""
    for edge in range(starts[user] + degrees[user] - 1, starts[user] - 1, -1):
        other, distance = neighbours[edge], 0.0
        for column in range(posteriors.shape[2]):
            distance += (posteriors[user, -1, column] - posteriors[other, -1, column]) ** 2
        if distance > (radii[user] + radii[other]) ** 2:
            _unlink(starts, degrees, neighbours, user, other)
            _unlink(starts, degrees, neighbours, other, user)
            size = _smaller_part(starts, degrees, neighbours, user, other, sides, queues)
            if size:
                return size
    return 0


@kernel
def _unlink(starts: Ints, degrees: Ints, neighbours: Ints, user: int, other: int) -> None:
    degrees[user] -= 1
    for edge in range(starts[user], starts[user] + degrees[user]):
        if neighbours[edge] == other:
            neighbours[edge] = neighbours[starts[user] + degrees[user]]


@kernel
def _smaller_part(
    starts: Ints, degrees: Ints, neighbours: Ints, one: int, other: int, sides: Ints, queues: Ints
) -> int:
    """Search from both users in turn, until the searches meet (0) or one runs out (its size)."""
    queues[0, 0], queues[1, 0], sides[one], sides[other] = one, other, 1, 2
    visited, found = np.zeros(2, np.int64), np.ones(2, np.int64)
    side, met = 0, False
    while not met and visited[side] < found[side]:
        user = queues[side, visited[side]]
        visited[side] += 1
        for neighbour in neighbours[starts[user] : starts[user] + degrees[user]]:
            met |= sides[neighbour] == 2 - side
            if sides[neighbour] == 0:
                sides[neighbour] = side + 1
                queues[side, found[side]] = neighbour
                found[side] += 1
        side = 1 - side
    for searched in range(2):
        for user in queues[searched, : found[searched]]:
            sides[user] = 0
    if met:
        return 0
    for place in range(found[side]):
        queues[0, place] = queues[side, place]
    return int(found[side])
