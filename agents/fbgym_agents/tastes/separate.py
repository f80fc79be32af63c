"""Users in different components of a graph learn nothing from each other."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components

from fbgym.arrays import Floats
from fbgym_agents.tastes import Tastes


class SeparateTastes:
    """One posterior for each component, which `build` makes from that component's weights."""

    def __init__(
        self, columns: Sequence[int], weights: Floats, build: Callable[[Floats], Tastes]
    ) -> None:
        n_components, labels = connected_components(weights > 0, directed=False)
        places: dict[int, tuple[Tastes, int]] = {}
        for label in range(n_components):
            members = np.flatnonzero(labels == label)
            part = build(weights[np.ix_(members, members)])
            places |= {column: (part, place) for place, column in enumerate(members.tolist())}
        self.size = part.size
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
