"""The model before any reward."""

import numpy as np

from fbgym import Problem, checks
from fbgym.arrays import Ints
from fbgym_agents.fusion.graph import embedding, neighbours
from fbgym_agents.fusion.online import Model
from fbgym_agents.fusion.variances import Variances

# First guesses at the variances, in squared logits. Features have a mean squared length of 1.
_USER_WEIGHTS = {  # for each kind of row: (of its bias, of its weight on one feature or factor)
    "constant": (10.0, 0.12),
    "embedding": (0.03, 1.2),
    "user feature": (0.03, 0.2),
    "neighbour": (0.005, 0.03),
    "own": (0.05, 0.14),
    "own, with no graph": (1.0, 0.3),  # nothing else can then tell users apart
}
_ITEM_BIAS, _COVARIATE_WEIGHT, _LATENT_FACTOR = 1.0, 0.08, 0.16  # an item's weights
_REAL_REWARDS = 0.5  # scales them to standardised rewards


def prior_model(
    problem: Problem, n_latent: int, graph_dim: int, n_neighbours: int, scale: float
) -> tuple[Model, Variances, Variances]:
    """The model, and the prior variances of its user weights and of its item weights."""
    n_users, n_items = problem.n_users, problem.n_items
    scale *= 1 if problem.clicks else _REAL_REWARDS
    embedded = embedding(problem.adjacency, graph_dim)
    # The constant, each octave of the embedding, and the user features have a variance each.
    octaves = 1 + np.log2(1 + np.arange(embedded.shape[1]) / 2).astype(np.int64)
    bands = np.r_[0, octaves, np.full(problem.n_user_features, octaves.max(initial=0) + 1)]
    of_users = _user_variances(bands, n_latent, problem, scale)
    observed = scale * np.where(bands, _COVARIATE_WEIGHT, _ITEM_BIAS)
    of_items = Variances(
        np.r_[[_LATENT_FACTOR] * n_latent, observed][None],
        np.r_[np.zeros(n_latent, dtype=np.int64), 1 + bands][None],
    )
    user_shape = len(bands) + 2 * n_users, 2, of_users.guesses.shape[1]
    item_shape = n_items, 2, of_items.guesses.shape[1]
    checks.fits_in_memory(
        f"fusion's model of {n_users:,} users and {n_items:,} items",
        4.0 * (np.prod(user_shape) + np.prod(item_shape)),
        "Use fewer features, or a lower latent_dim or graph_dim.",
    )
    model = Model(
        np.zeros(user_shape, np.float32),
        of_users.guesses.astype(np.float32, order="C"),
        np.zeros(item_shape, np.float32),
        of_items.guesses.astype(np.float32, order="C"),
        embedded,
        *neighbours(problem.influence, n_neighbours),
        user_scaling=np.zeros((3, problem.n_user_features), np.float32),
        item_scaling=np.zeros((3, problem.n_features), np.float32),
    )
    return model, of_users, of_items


def _user_variances(bands: Ints, n_latent: int, problem: Problem, scale: float) -> Variances:
    """A latent factor is like any feature, so the weights on both share a variance."""
    own = "own" if problem.adjacency.sum() else "own, with no graph"
    n_features = problem.n_user_features
    covariates = ["embedding"] * (len(bands) - 1 - n_features) + ["user feature"] * n_features
    kinds = ["constant", *covariates, "neighbour", own]
    columns = np.r_[[1] * n_latent, 0, [1] * problem.n_features].astype(np.int64)
    guesses = scale * np.array([_USER_WEIGHTS[kind] for kind in kinds])[:, columns]
    ties = 1 + 2 * np.r_[bands, bands.max() + 1, bands.max() + 2][:, None] + columns
    guesses[0, :n_latent] = ties[0, :n_latent] = 0  # a factor that all like is the item's bias
    return Variances(guesses, ties)
