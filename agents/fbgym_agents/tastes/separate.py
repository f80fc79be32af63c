"""Users in different components of a graph learn nothing from each other."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from fbgym.arrays import Floats, Ints, Matrix
from fbgym_agents.tastes import Tastes
from fbgym_agents.tastes.independent import IndependentTastes


def components(weights: Matrix) -> tuple[Ints, Ints]:
    """Each node's component, and each component's size."""
    labels = connected_components(sparse.csr_array(weights), directed=False)[1]
    return labels, np.bincount(labels)


class SeparateTastes:
    """One posterior for each component, which `build` makes from that component's weights.

    User u is the node `columns[u]` of `weights`, which the users of one group share.
    """

    def __init__(
        self,
        columns: Sequence[int],
        weights: Matrix,
        size: int,
        ridge: float,
        build: Callable[[Floats], Tastes],
    ) -> None:
        self.size = size
        labels, counts = components(weights)
        loners = np.flatnonzero(counts[labels] == 1).tolist()
        alone = IndependentTastes(range(max(1, len(loners))), size, ridge)
        places: dict[int, tuple[Tastes, int]] = {u: (alone, at) for at, u in enumerate(loners)}
        order = np.argsort(labels, kind="stable")
        blocks = sparse.csr_array(weights)[order][:, order]
        for end, count in zip(counts.cumsum()[counts > 1], counts[counts > 1], strict=True):
            members = slice(end - count, end)
            part = build(blocks[members, members].toarray())
            places |= {column: (part, at) for at, column in enumerate(order[members].tolist())}
        self._places = [places[column] for column in columns]

    def belief(self, user: int) -> Floats:
        part, place = self._places[user]
        return part.belief(place)

    def learn(self, user: int, context: Floats, reward: float) -> Floats:
        part, place = self._places[user]
        return part.learn(place, context, reward)

    def influencers(self, user: int) -> tuple[Floats, Floats]:
        part, place = self._places[user]
        return part.influencers(place)
