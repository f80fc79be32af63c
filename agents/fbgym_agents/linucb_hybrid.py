"""LinUCB with hybrid linear models (Li, Chu, Langford and Schapire 2010, Algorithm 2)."""

from typing import ClassVar

import numpy as np

from fbgym import Observation, Problem, Range, SearchSpace, checks
from fbgym.arrays import Floats, Ints
from fbgym.jit import kernel
from fbgym_agents.contexts import ContextualAgent, without_padding
from fbgym_agents.linalg.ridge import condition, prior_posteriors


class HybridLinUCB(ContextualAgent):
    """LinUCB with weights β that all items share, and weights θ_a for each item a.

    E[r] = z·β + x·θ_a, where x is the user's context, and z the outer product of x with a
    constant and the item's features.
    """

    search_space: ClassVar[SearchSpace] = {
        "alpha": Range(0.01, 5.0, log=True),
        "lambda_shared": Range(0.03, 1000.0, log=True),
        "lambda_item": Range(0.1, 1000.0, log=True),
        "graph_dim": (0, 8),
    }

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        alpha: float = 0.4,
        lambda_shared: float = 3.0,
        lambda_item: float = 10.0,
        graph_dim: int = 8,
    ) -> None:
        super().__init__(problem, rng, graph_dim)
        self._alpha = checks.number("alpha", alpha)
        self.posterior = HybridPosterior(
            problem.n_items,
            self.context_size * (1 + problem.n_features),
            self.context_size,
            checks.positive("lambda_shared", lambda_shared),
            checks.positive("lambda_item", lambda_item),
        )

    def scores(self, obs: Observation) -> Floats:
        x = self.context_of(obs)
        z = _outer(x, self.features_of(obs))
        means, deviations = self.posterior.predict(self.items_of(obs), z, x)
        return without_padding(means + self._alpha * deviations, obs["items"])

    def update(self, obs: Observation, action: int, reward: float) -> None:
        if (item := self.shown_item(obs, action, reward)) >= 0:
            x = self.context_of(obs)
            z = _outer(x, self.features_of(obs)[action : action + 1])
            self.posterior.update(item, z, x, float(reward))


class HybridPosterior:
    """The exact joint posterior, as that of β and those of each θ_a given β.

    It keeps the paper's matrices in solved form, so that a round inverts nothing.
    """

    def __init__(
        self, n_items: int, z_size: int, x_size: int, shared_ridge: float, item_ridge: float
    ) -> None:
        n_bytes = 8 * n_items * x_size * z_size
        checks.fits_in_memory(f"A hybrid model of {n_items:,} items", n_bytes, "Lower graph_dim.")
        self._shared = prior_posteriors(1, z_size, shared_ridge)[0]  # A_0⁻¹ and A_0⁻¹ b_0
        self._own = prior_posteriors(n_items, x_size, item_ridge)  # A_a⁻¹ and A_a⁻¹ b_a
        self._cross = np.zeros((n_items, x_size, z_size))  # A_a⁻¹ B_a

    def predict(self, items: Ints, z: Floats, x: Floats) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of each item's expected reward."""
        means, variances, slopes, _ = _given_shared(self._own, self._cross, items, z, x)
        return _over_shared(self._shared, means, variances, slopes)

    def update(self, item: int, z: Floats, x: Floats, reward: float) -> None:
        mean, variance, slope, gain = _given_shared(self._own, self._cross, np.array([item]), z, x)
        # With θ_a integrated out, the reward observes slope·β under noise of this deviation.
        noise = (1 + variance.item()) ** 0.5
        condition(self._shared, slope[0] / noise, (reward - mean.item()) / noise)
        condition(self._own[item], x.astype(np.float64), reward)
        self._cross[item] += gain.T / noise**2 * slope


@kernel
def _outer(x: Floats, features: Floats) -> Floats:
    z = np.empty((len(features), len(x), 1 + features.shape[1]))
    for slot in range(len(features)):
        for row in range(len(x)):
            z[slot, row, 0] = x[row]
            for column in range(features.shape[1]):
                z[slot, row, 1 + column] = x[row] * features[slot, column]
    return z.reshape(len(features), -1)


@kernel
def _given_shared(
    own: Floats, cross: Floats, items: Ints, z: Floats, x: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Given β, a slot's expected reward has the mean `means + slopes·β` and these variances.

    The slopes are z − B_aᵀ A_a⁻¹ x, and the gains A_a⁻¹ x.
    """
    means, variances, slopes = np.zeros(len(items)), np.zeros(len(items)), z.copy()
    gains = np.zeros((len(items), len(x)))
    for slot, item in enumerate(items):
        for row in range(len(x)):
            for column in range(len(x)):
                gains[slot, row] += own[item, row, column] * x[column]
            means[slot] += own[item, -1, row] * x[row]
            variances[slot] += gains[slot, row] * x[row]
            slope, coupling, weight = slopes[slot], cross[item, row], x[row]
            for column in range(len(slope)):
                slope[column] -= weight * coupling[column]
    return means, variances, slopes, gains


@kernel
def _over_shared(
    shared: Floats, means: Floats, variances: Floats, slopes: Floats
) -> tuple[Floats, Floats]:
    """Integrate β out, and give the means and the standard deviations."""
    products = slopes @ shared.T
    for slot in range(len(means)):
        variance = variances[slot]
        for column in range(slopes.shape[1]):
            variance += products[slot, column] * slopes[slot, column]
        variances[slot] = max(variance, 0.0)
    return means + products[:, -1], np.sqrt(variances)
