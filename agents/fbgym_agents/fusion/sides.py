"""The users and the items of the history, each with the beliefs that make their weights."""

import numpy as np

from fbgym.arrays import Floats, Ints
from fbgym_agents.fusion.history import Appearances
from fbgym_agents.fusion.loads import Entries, Loads
from fbgym_agents.fusion.rounds import Model
from fbgym_agents.fusion.sweeps import Rows

_LEAST_PRIOR = np.float32(1e-12)  # stands for a variance of 0, which has no inverse


class Side:
    """A copy of the beliefs that the history touches, so that a refit's cost follows its length."""

    def __init__(
        self,
        rounds: Ints,
        known: Floats,
        loads: Loads,
        beliefs: Floats,
        touched: Ints,
        priors: Floats,
        kinds: Ints,
    ) -> None:
        self.rounds = rounds  # each round's row
        self.known = known  # each row's context, after the latent part
        self.loads, self.squared_loads = loads, loads.squared()
        self.means, self.precisions = beliefs[touched, 0], beliefs[touched, 1]
        self.kinds = kinds  # each belief's row of `priors`
        self.ridges = (1 / np.maximum(priors, _LEAST_PRIOR)).take(kinds, axis=0)
        self._beliefs, self._touched = beliefs, touched

    def variances(self) -> Floats:
        variances: Floats = 1 / (self.ridges + self.precisions)
        return variances

    def rows(self, n_latent: int) -> Rows:
        weights = self.loads.spread(self.means)
        variances = self.squared_loads.spread(self.variances())
        return Rows(self.rounds, weights, variances, np.hstack([weights[:, :n_latent], self.known]))

    def save(self) -> None:
        self._beliefs[self._touched, 0] = self.means
        self._beliefs[self._touched, 1] = self.precisions


def user_side(model: Model, appearances: Appearances) -> Side:
    rounds, indexes, features = appearances.arrays()
    known = _with_constant(model.places[indexes], _rescaled(features, model.user_scaling))
    users, to_rows = _memberships(indexes)
    sources, to_users = _sources_of(users, model)
    n_shared = known.shape[1]
    touched = np.concatenate([np.arange(n_shared), n_shared + sources])
    kinds = np.minimum(touched, n_shared) + (touched >= n_shared + len(model.places))
    loads = Loads(known, (to_users, to_rows))
    return Side(rounds, known, loads, model.tastes, touched, model.taste_priors, kinds)


def item_side(model: Model, appearances: Appearances) -> Side:
    rounds, indexes, features = appearances.arrays()
    known = _with_constant(_rescaled(features, model.item_scaling))
    items, to_rows = _memberships(indexes)
    loads, kinds = Loads(known[:, :0], (to_rows,)), np.zeros_like(items)
    return Side(rounds, known, loads, model.appeals, items, model.appeal_priors, kinds)


def _memberships(indexes: Ints) -> tuple[Ints, Entries]:
    """The distinct indexes, and the matrix that gives each row the weights of its own."""
    distinct, columns = np.unique(indexes, return_inverse=True)
    rows, ones = np.arange(len(indexes)), np.ones(len(indexes), np.float32)
    return distinct, Entries(rows, columns, ones, (len(indexes), len(distinct)))


def _sources_of(users: Ints, model: Model) -> tuple[Ints, Entries]:
    """The distinct sources of these users, and the matrix of their loads."""
    ends = model.starts[users + 1]
    counts = ends - model.starts[users]
    rows = np.repeat(np.arange(len(users)), counts)
    edges = np.arange(len(rows)) + (ends - counts.cumsum())[rows]
    distinct, columns = np.unique(model.sources[edges], return_inverse=True)
    return distinct, Entries(rows, columns, model.loads[edges], (len(users), len(distinct)))


def _with_constant(*parts: Floats) -> Floats:
    return np.hstack([np.ones((len(parts[0]), 1), np.float32), *parts])


def _rescaled(features: Floats, scaling: Floats) -> Floats:
    """The features, centred and of mean squared length 1. `scaling` is set to do the same."""
    scaling[0] = features.mean(axis=0, dtype=np.float64)
    centred = features - scaling[0]
    spread = np.sqrt(np.square(centred, dtype=np.float64).sum() / len(features))
    scaling[1] = 1 / spread if spread > 0 else 0
    rescaled: Floats = centred * scaling[1]
    return rescaled
