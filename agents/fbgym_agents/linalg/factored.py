"""An approximation for graphs of any size: one covariance for each θ_j, and none between them."""

import numpy as np
from scipy import sparse

from fbgym.arrays import Floats, Matrix
from fbgym_agents.linalg.kernels import condition_mixed, mix
from fbgym_agents.linalg.ridge import prior_posteriors


class FactoredPosterior:
    """A round costs degree × D², whatever the number of users."""

    def __init__(self, influence: Matrix, size: int, ridge: float) -> None:
        self.size = size
        columns = sparse.csc_array(influence)
        self._graph = (
            columns.indptr.astype(np.int64),
            columns.indices.astype(np.int64),
            columns.data.copy(),
        )
        self._posteriors = prior_posteriors(influence.shape[0], size, ridge)
        self._mixed = np.empty((size + 1, size))
        self._mixed_for: int | None = None

    def of(self, user: int) -> Floats:
        if user != self._mixed_for:
            mix(self._posteriors, *self._graph, user, self._mixed)
            self._mixed_for = user
        return self._mixed

    def learn(self, user: int, context: Floats, reward: float) -> Floats:
        mixed = self.of(user)
        condition_mixed(self._posteriors, *self._graph, user, mixed, context, reward)
        self._mixed_for = None
        return mixed

    def influencers(self, user: int) -> tuple[Floats, Floats]:
        starts, rows, weights = self._graph
        edges = slice(starts[user], starts[user + 1])
        return self._posteriors[rows[edges], -1], weights[edges]
