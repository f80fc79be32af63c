"""The users and the items of the history, each as a linear map from beliefs to weights."""

import numpy as np
from scipy import sparse

from fbgym.arrays import Floats, Ints
from fbgym_agents.fusion.history import Appearances
from fbgym_agents.fusion.rounds import Model


class Loads:
    """A matrix from beliefs to rows: dense for the beliefs that all share, then sparse."""

    def __init__(self, dense: Floats, rest: "sparse.csr_array[np.float32]") -> None:
        self._dense, self._rest, self._transposed = dense, rest, rest.T

    def squared(self) -> "Loads":
        return Loads(self._dense**2, self._rest.power(2))

    def spread(self, by_belief: Floats) -> Floats:
        n_shared = self._dense.shape[1]
        by_row: Floats = self._rest @ by_belief[n_shared:]
        if n_shared:
            by_row += self._dense @ by_belief[:n_shared]
        return by_row

    def gather(self, by_row: Floats) -> Floats:
        rest: Floats = self._transposed @ by_row
        return np.vstack([self._dense.T @ by_row, rest]) if self._dense.shape[1] else rest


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
        self.kinds, self.priors = kinds, priors[kinds]
        self._beliefs, self._touched = beliefs, touched

    def variances(self) -> Floats:
        variances: Floats = self.priors / (1 + self.priors * self.precisions)
        return variances

    def save(self) -> None:
        self._beliefs[self._touched, 0] = self.means
        self._beliefs[self._touched, 1] = self.precisions


def user_side(model: Model, appearances: Appearances) -> Side:
    rounds, users, features = appearances.arrays()
    known = _with_constant(model.places[users], _rescaled(features, model.user_scaling))
    n_users, n_shared = len(model.places), known.shape[1]
    graph = sparse.csr_array((model.closeness, model.neighbours, model.starts), (n_users, n_users))
    near = graph[users]
    givers, columns = np.unique(near.indices, return_inverse=True)
    keepers, own = _memberships(users)
    passed_on = sparse.csr_array((near.data, columns, near.indptr), (len(users), len(givers)))
    loads = Loads(known, sparse.csr_array(sparse.hstack([passed_on, own])))
    shared = np.arange(n_shared)
    touched = np.r_[shared, n_shared + givers, n_shared + n_users + keepers]
    kinds = np.r_[shared, np.repeat([n_shared, n_shared + 1], [len(givers), len(keepers)])]
    return Side(rounds, known, loads, model.tastes, touched, model.taste_priors, kinds)


def item_side(model: Model, appearances: Appearances) -> Side:
    rounds, items, features = appearances.arrays()
    known = _with_constant(_rescaled(features, model.item_scaling))
    touched, own = _memberships(items)
    loads, kinds = Loads(known[:, :0], own), np.zeros_like(touched)
    return Side(rounds, known, loads, model.appeals, touched, model.appeal_priors, kinds)


def _memberships(indexes: Ints) -> tuple[Ints, "sparse.csr_array[np.float32]"]:
    distinct, columns = np.unique(indexes, return_inverse=True)
    ones = np.ones(len(indexes), np.float32)
    return distinct, sparse.csr_array((ones, columns, np.arange(len(indexes) + 1)))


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
