"""Users in different components of a graph learn nothing from each other."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from fbgym.arrays import Floats, Ints, Matrix
from fbgym_agents.linalg import UserPosterior
from fbgym_agents.linalg.independent import IndependentPosterior


def components(weights: Matrix) -> tuple[Ints, Ints]:
    """Each node's component, and each component's size."""
    labels = connected_components(sparse.csr_array(weights), directed=False)[1]
    return labels, np.bincount(labels)


class SeparatePosterior:
    """One posterior for each component, which `build` makes from that component's weights.

    User u is the node `columns[u]` of `weights`, which the users of one group share.
    """

    def __init__(
        self,
        columns: Sequence[int],
        weights: Matrix,
        size: int,
        ridge: float,
        build: Callable[[Floats], UserPosterior],
    ) -> None:
        self.size = size
        labels, counts = components(weights)
        isolated = np.flatnonzero(counts[labels] == 1).tolist()
        alone = IndependentPosterior(max(1, len(isolated)), size, ridge)
        parts_of: dict[int, tuple[UserPosterior, int]] = {
            u: (alone, at) for at, u in enumerate(isolated)
        }
        order = np.argsort(labels, kind="stable")
        blocks = sparse.csr_array(weights)[order][:, order]
        for end, count in zip(counts.cumsum()[counts > 1], counts[counts > 1], strict=True):
            members = slice(end - count, end)
            part = build(blocks[members, members].toarray())
            parts_of |= {column: (part, at) for at, column in enumerate(order[members].tolist())}
        self._part_of = [parts_of[column] for column in columns]

    def of(self, user: int) -> Floats:
        part, index = self._part_of[user]
        return part.of(index)

    def learn(self, user: int, context: Floats, reward: float) -> Floats:
        part, index = self._part_of[user]
        return part.learn(index, context, reward)

    def influencers(self, user: int) -> tuple[Floats, Floats]:
        part, index = self._part_of[user]
        return part.influencers(index)
