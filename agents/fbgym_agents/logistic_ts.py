"""Thompson sampling for logistic regression (Chapelle and Li 2011, Algorithm 3)."""

import math
from typing import ClassVar

import numpy as np

from fbgym import Observation, Problem, Range, SearchSpace, checks
from fbgym.arrays import Floats, Ints
from fbgym.jit import kernel
from fbgym_agents.contexts import ContextualAgent, without_padding
from fbgym_agents.moments import RewardMoments


class LogisticTS(ContextualAgent):
    """Thompson sampling for logistic regression on ids, features and their products.

    logit = cᵀ W x + θ_u·x + a_i·c, with an independent Gaussian posterior for each weight.

    c is the user's context, and x a constant followed by the item's features. `shared` (W),
    `of_users` (θ) and `of_items` (a) hold the means and the variances along their last axis.
    """

    search_space: ClassVar[SearchSpace] = {
        "alpha": Range(0.003, 2.0, log=True),
        "lambda_shared": Range(0.01, 100.0, log=True),
        "lambda_user": Range(0.03, 1000.0, log=True),
        "lambda_item": Range(0.03, 300.0, log=True),
    }

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        alpha: float = 0.1,
        lambda_shared: float = 1.0,
        lambda_user: float = 3.0,
        lambda_item: float = 1.0,
        graph_dim: int = 16,
    ) -> None:
        super().__init__(problem, rng, graph_dim)
        self._alpha = checks.number("alpha", alpha)
        c_size, x_size = self.context_size, 1 + problem.n_features
        self.shared = _prior(c_size, x_size, checks.positive("lambda_shared", lambda_shared))
        self.of_users = _prior(problem.n_users, x_size, checks.positive("lambda_user", lambda_user))
        self.of_items = _prior(problem.n_items, c_size, checks.positive("lambda_item", lambda_item))
        self._rewards = RewardMoments()

    def scores(self, obs: Observation) -> Floats:
        """The logits under one draw of the weights, whose deviations `alpha` scales."""
        c, items, features = self.context_of(obs), self.items_of(obs), self.features_of(obs)
        noise = self.rng.normal(0, self._alpha, 1 + features.shape[1] + len(items))
        of_user = self.of_users[obs["user"]]
        logits = _drawn_logits(self.shared, of_user, self.of_items, c, items, features, noise)
        return without_padding(logits, items)

    def update(self, obs: Observation, action: int, reward: float) -> None:
        if (item := self.shown_item(obs, action, reward)) < 0:
            return
        c, features = self.context_of(obs), self.features_of(obs)[action]
        if not self.problem.clicks:
            self._rewards.add(reward)
            reward = self._rewards.standardised(reward)
        weights = self.shared, self.of_users[obs["user"]], self.of_items[item]
        _laplace_update(*weights, c, features, float(reward), self.problem.clicks)


def _prior(n_rows: int, n_columns: int, precision: float) -> Floats:
    n_bytes = 16 * n_rows * n_columns
    checks.fits_in_memory(
        f"{n_rows:,} models of {n_columns} weights", n_bytes, "Use fewer features."
    )
    return np.tile([0.0, 1 / precision], (n_rows, n_columns, 1))


@kernel
def _drawn_logits(
    shared: Floats,
    of_user: Floats,
    of_items: Floats,
    c: Floats,
    items: Ints,
    features: Floats,
    noise: Floats,
) -> Floats:
    """Weights that enter every logit only through their sum are drawn as that sum."""
    slopes = np.empty(len(of_user))  # a draw of Wᵀc + θ_u
    for column in range(len(slopes)):
        mean, variance = of_user[column, 0], of_user[column, 1]
        for row in range(len(c)):
            mean += c[row] * shared[row, column, 0]
            variance += c[row] ** 2 * shared[row, column, 1]
        slopes[column] = mean + math.sqrt(variance) * noise[column]
    logits = np.empty(len(items))
    for slot, item in enumerate(items):
        mean, variance = slopes[0], 0.0
        for column in range(features.shape[1]):
            mean += slopes[1 + column] * features[slot, column]
        for row in range(len(c)):
            mean += c[row] * of_items[item, row, 0]
            variance += c[row] ** 2 * of_items[item, row, 1]
        logits[slot] = mean + math.sqrt(variance) * noise[len(slopes) + slot]
    return logits


@kernel
def _laplace_update(
    shared: Floats,
    of_user: Floats,
    of_item: Floats,
    c: Floats,
    features: Floats,
    reward: float,
    is_click: bool,
) -> None:
    """Move the means to the posterior's mode, and add the curvature there to the precisions."""
    outer = np.empty((len(c), len(of_user)))  # c xᵀ: its first row is x, and its first column c
    for row in range(len(c)):
        for column in range(len(of_user)):
            outer[row, column] = c[row] * (features[column - 1] if column else 1.0)
    blocks = (
        (shared.reshape(-1, 2), outer.reshape(-1)),
        (of_user, outer[0]),
        (of_item, outer[:, 0].copy()),
    )
    mean = variance = 0.0  # of the logit
    for weights, inputs in blocks:
        for at in range(len(inputs)):
            mean += weights[at, 0] * inputs[at]
            variance += weights[at, 1] * inputs[at] ** 2
    if is_click:
        gradient = _gradient_at_mode(mean, variance, reward)
        curvature = (reward - gradient) * (1 - reward + gradient)  # p (1 − p)
    else:
        gradient, curvature = (reward - mean) / (1 + variance), 1.0
    for weights, inputs in blocks:
        for at in range(len(inputs)):
            weights[at, 0] += weights[at, 1] * inputs[at] * gradient
            weights[at, 1] /= 1 + weights[at, 1] * curvature * inputs[at] ** 2


@kernel
def _gradient_at_mode(mean: float, variance: float, click: float) -> float:
    """The log-likelihood's gradient g = click − logistic(mean + variance · g), by bisection."""
    low, high = click - 1, click
    for _ in range(32):
        middle = (low + high) / 2
        chance = 1 / (1 + math.exp(-mean - variance * middle))
        low, high = (middle, high) if click - chance > middle else (low, middle)
    return (low + high) / 2
