"""The users and the items of the history, each with the posterior that makes their weights."""

import numpy as np

from fbgym.arrays import Floats, Ints
from fbgym_agents.fusion.design import Design, Entries
from fbgym_agents.fusion.history import Appearances
from fbgym_agents.fusion.online import Model
from fbgym_agents.fusion.passes import Rows

_LEAST_PRIOR = np.float32(1e-12)  # stands for a variance of 0, which has no inverse


class Side:
    """A copy of the part of a posterior that the history touches, which sets a refit's cost."""

    def __init__(
        self,
        seen: Appearances,
        observed: Floats,
        design: Design,
        posterior: Floats,
        touched: Ints,
        priors: Floats,
        prior_rows: Ints,
    ) -> None:
        self.rounds = seen.rounds
        self.n_distinct = int(np.count_nonzero(np.bincount(seen.indexes)))
        self.observed = observed  # each row's context, less the latent factors
        self.design, self.squared_design = design, design.squared()
        self.means, self.precisions = posterior[touched, 0], posterior[touched, 1]
        self.prior_rows = prior_rows  # for each row of `means`, its row of `priors`
        self.ridges = (1 / np.maximum(priors, _LEAST_PRIOR)).take(prior_rows, axis=0)
        self._posterior, self._touched = posterior, touched

    def variances(self) -> Floats:
        variances: Floats = 1 / (self.ridges + self.precisions)
        return variances

    def determined(self) -> Floats:
        """The share of each weight's precision that comes from the rewards: MacKay's γ."""
        determined: Floats = self.precisions * self.variances()
        return determined

    def rows(self, n_latent: int) -> Rows:
        weights = self.design.matvec(self.means)
        variances = self.squared_design.matvec(self.variances())
        contexts = np.concatenate([weights[:, :n_latent], self.observed], axis=1)
        return Rows(self.rounds, weights, variances, contexts)

    def save(self, forget_others: bool) -> None:
        """Write the copy back. The rest of the posterior may be reset to the prior."""
        if forget_others:
            self._posterior[:] = 0
        self._posterior[self._touched, 0] = self.means
        self._posterior[self._touched, 1] = self.precisions


def user_side(model: Model, seen: Appearances) -> Side:
    features = _standardised(seen.features, model.user_scaling)
    observed = _with_constant(model.embedding[seen.indexes], features)
    users, to_rows = _memberships(seen.indexes)
    columns, to_users = _mixing_of(users, model)
    n_global = observed.shape[1]
    touched = np.concatenate([np.arange(n_global), n_global + columns])
    prior_rows = np.minimum(touched, n_global) + (touched >= n_global + len(model.embedding))
    design = Design(observed, (to_users, *to_rows))
    return Side(seen, observed, design, model.user_weights, touched, model.user_priors, prior_rows)


def item_side(model: Model, seen: Appearances) -> Side:
    observed = _with_constant(_standardised(seen.features, model.item_scaling))
    items, to_rows = _memberships(seen.indexes)
    design, prior_rows = Design(observed[:, :0], to_rows), np.zeros_like(items)
    return Side(seen, observed, design, model.item_weights, items, model.item_priors, prior_rows)


def _memberships(indexes: Ints) -> tuple[Ints, tuple[Entries, ...]]:
    """The distinct indexes, and the matrix that gives each row its own, unless that is I."""
    distinct, columns = np.unique(indexes, return_inverse=True)
    if len(distinct) == len(indexes):
        return indexes, ()
    rows, ones = np.arange(len(indexes)), np.ones(len(indexes), np.float32)
    return distinct, (Entries(rows, columns, ones, (len(indexes), len(distinct))),)


def _mixing_of(users: Ints, model: Model) -> tuple[Ints, Entries]:
    """The columns of `graph.Neighbours` that these users have, and that part of the matrix."""
    ends = model.starts[users + 1]
    counts = ends - model.starts[users]
    rows = np.repeat(np.arange(len(users)), counts)
    edges = np.arange(len(rows)) + (ends - counts.cumsum())[rows]
    distinct, columns = np.unique(model.columns[edges], return_inverse=True)
    return distinct, Entries(rows, columns, model.mixing[edges], (len(users), len(distinct)))


def _with_constant(*parts: Floats) -> Floats:
    return np.hstack([np.ones((len(parts[0]), 1), np.float32), *parts])


def _standardised(features: Floats, scaling: Floats) -> Floats:
    scaled: Floats = ((features - scaling[0]) * scaling[1]).clip(-scaling[2], scaling[2])
    return scaled
