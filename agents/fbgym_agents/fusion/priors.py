"""The model before any reward."""

import numpy as np

from fbgym import Problem, checks
from fbgym.arrays import Ints
from fbgym_agents.fusion.graph import embedding, sources
from fbgym_agents.fusion.rounds import Model
from fbgym_agents.fusion.variances import Variances

# First guesses at the variances, in squared logits. Features have a mean squared length of 1.
_TASTES = {  # (of a bias, of the taste for one feature or factor)
    "everyone": (10.0, 0.12),
    "place": (0.03, 1.2),
    "user feature": (0.03, 0.2),
    "passed on": (0.005, 0.03),
    "kept": (0.05, 0.14),
    "kept, with no graph": (1.0, 0.3),  # nothing else can then tell users apart
}
_ITEM_BIAS, _APPEAL, _FACTOR = 1.0, 0.08, 0.16
_REAL_REWARDS = 0.5  # scales them to standardised rewards


def prior_model(
    problem: Problem, n_latent: int, graph_dim: int, n_neighbours: int, scale: float
) -> tuple[Model, Variances, Variances]:
    """The model, and the variances of its tastes and of its appeals."""
    n_users, n_items = problem.n_users, problem.n_items
    scale *= 1 if problem.clicks else _REAL_REWARDS
    places = embedding(problem.adjacency, graph_dim)
    # The constant, each octave of the graph's coordinates, and the features have a variance each.
    octaves = 1 + np.log2(1 + np.arange(places.shape[1]) / 2).astype(np.int64)
    bands = np.r_[0, octaves, np.full(problem.n_user_features, octaves.max(initial=0) + 1)]
    tastes = _taste_variances(bands, n_latent, problem, scale)
    appeals = Variances(
        np.r_[[_FACTOR] * n_latent, scale * np.where(bands, _APPEAL, _ITEM_BIAS)][None],
        np.r_[np.zeros(n_latent, dtype=np.int64), 1 + bands][None],
    )
    taste_shape = len(bands) + 2 * n_users, 2, tastes.guesses.shape[1]
    appeal_shape = n_items, 2, appeals.guesses.shape[1]
    checks.fits_in_memory(
        f"fusion's model of {n_users:,} users and {n_items:,} items",
        4.0 * (np.prod(taste_shape) + np.prod(appeal_shape)),
        "Use fewer features, or a lower latent_dim or graph_dim.",
    )
    model = Model(
        np.zeros(taste_shape, np.float32),
        tastes.guesses.astype(np.float32),
        np.zeros(appeal_shape, np.float32),
        appeals.guesses.astype(np.float32),
        places,
        *sources(problem.influence, n_neighbours),
        user_scaling=np.zeros((2, problem.n_user_features), np.float32),
        item_scaling=np.zeros((2, problem.n_features), np.float32),
    )
    return model, tastes, appeals


def _taste_variances(bands: Ints, n_latent: int, problem: Problem, scale: float) -> Variances:
    """A hidden factor is like any feature, so the tastes for both share a variance."""
    kept = "kept" if problem.adjacency.sum() else "kept, with no graph"
    n_known = problem.n_user_features
    traits = ["place"] * (len(bands) - 1 - n_known) + ["user feature"] * n_known
    kinds = ["everyone", *traits, "passed on", kept]
    columns = np.r_[[1] * n_latent, 0, [1] * problem.n_features].astype(np.int64)
    guesses = scale * np.array([_TASTES[kind] for kind in kinds])[:, columns]
    ties = 1 + 2 * np.r_[bands, bands.max() + 1, bands.max() + 2][:, None] + columns
    guesses[0, :n_latent] = ties[0, :n_latent] = 0  # a factor that all like is the item's bias
    return Variances(guesses, ties)
