"""What can be learned of a task's rewards: simple predictors, judged on data held out from them.

The candidates of one episode are split into folds, and each is predicted from the other folds. A
predictor is a non-negative blend of signals, and earns the reward of its top pick in each round.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import optimize, sparse, stats
from sklearn.utils.extmath import randomized_svd

from fbgym.arrays import Bools, Floats, Ints
from fbgym.envs.rounds import combine
from fbgym.envs.source import Source

_MOST_CANDIDATES = 1_500_000  # of the episode, from its start
_MOST_OF_A_LOG = 10_000_000  # which has a reward for only one candidate a round
_FOLDS = 4
_RANK = 8  # of the collaborative signal
_MOST_FEATURES = 64  # principal components that are kept
_PRIOR_REWARDS = 10.0  # every mean is shrunk as if by this many average rewards


@dataclass(frozen=True)
class Gain:
    """Of one predictor over another, in reward a round."""

    mean: float
    p_value: float  # one-sided


class Predictors:
    """Each property is a policy: the chance of every slot of every round."""

    def __init__(self, source: Source, seed: int) -> None:
        is_log = source.in_log_order or source.real_log
        blocks, n_candidates, most = [], 0, _MOST_OF_A_LOG if is_log else _MOST_CANDIDATES
        for block in source.episode(seed):
            blocks.append(block[block.accepted.sum(axis=1) > 0])
            if (n_candidates := n_candidates + blocks[-1].items.size) > most:
                break
        rounds = combine(blocks, np.concatenate)
        self._problem, self._offered = source.problem, rounds.items >= 0
        self._rounds, self._slots = self._offered.nonzero()
        # From here on, an array has an entry for each candidate of each round.
        self._users, self._items = rounds.users[self._rounds], rounds.items[self._offered]
        self._weights = (rounds.weights * rounds.accepted)[self._offered]
        self._weights /= self._weights[self._weights > 0].mean() if len(rounds) else 1
        rewards = rounds.rewards[self._offered]
        self._rewards = rewards - self._weights @ rewards / max(self._weights.sum(), 1)
        self._item_features = _whitened(source.item_features)
        self._contexts = None if rounds.user_features is None else _whitened(rounds.user_features)
        self._rng = np.random.default_rng(seed)
        # Tests treat users as independent, or blocks of rounds where there are few users.
        self._clusters = self._rounds // 100 if self._problem.n_users < 10 else self._users
        # A log answers for one item a round, and may know no users, so there a round is the unit.
        self._pair_folds = self._folds(
            self._rounds if is_log else self._users * self._problem.n_items + self._items
        )

    @cached_property
    def random(self) -> Floats:
        return np.asarray(1 / self._offered.sum(axis=1)[self._rounds])

    @cached_property
    def impersonal(self) -> Floats:
        """Knows each item's mean reward and its features, and nothing of the user."""
        return self._top_picks(self._on_pairs[:2], self._pair_folds)

    @cached_property
    def personal(self) -> Floats:
        """Also knows the user's other rewards, their features and their neighbours' rewards."""
        return self._top_picks(self._on_pairs, self._pair_folds)

    @cached_property
    def social(self) -> Floats:
        """Knows the items and the neighbours' rewards, but none of the user's own."""
        return self._top_picks(self._on_pairs[:5], self._pair_folds)

    @cached_property
    def by_content(self) -> Floats:
        """Knows an item by its features alone: it has seen none of that item's rewards."""

        def signals(weights: Floats, held: Bools) -> list[Floats]:
            tastes = self._tastes(self._matrix(weights * self._rewards), weights)
            return [self._by_shared_taste(weights, held), self._by_taste(tastes, held)]

        folds = self._folds(self._items)
        return self._top_picks(self._out_of_fold(signals, folds), folds)

    def gain(self, policy: Floats, other: Floats, over_items: bool = False) -> Gain:
        """It is tested over users. With `over_items` it must also hold over items, so that a few
        items whose features happen to suit their rewards cannot decide."""
        earned = (policy - other) * self._weights * self._rewards
        units = [self._clusters, self._items] if over_items else [self._clusters]
        p_value = max(_p_value(earned, clusters) for clusters in units)
        return Gain(float(earned.sum() / max(self.random @ self._weights, 1)), p_value)

    @cached_property
    def _neighbours(self) -> sparse.csr_array:
        """Takes the mean over each user's neighbours."""
        graph = sparse.csr_array(self._problem.adjacency)
        return sparse.csr_array(graph.multiply(1 / graph.sum(axis=1).clip(min=1e-12)[:, None]))

    @cached_property
    def _on_pairs(self) -> Floats:
        return self._out_of_fold(self._signals, self._pair_folds)

    def _signals(self, weights: Floats, held: Bools) -> list[Floats]:
        """Two of the item, three of the user's neighbours, and the rest of the user."""
        users, items, n_items = self._users[held], self._items[held], self._problem.n_items
        counts = np.bincount(self._items, weights, n_items) + _PRIOR_REWARDS
        item_means = np.bincount(self._items, weights * self._rewards, n_items) / counts
        excess = weights * (self._rewards - item_means[self._items])
        residuals, neighbours = self._matrix(excess), self._neighbours
        tastes = self._tastes(residuals, weights)
        left, sizes, right = randomized_svd(residuals, min(_RANK, *residuals.shape), random_state=0)
        factors = left * sizes
        signals = [
            item_means[items],
            self._by_shared_taste(weights, held),
            _entries(neighbours, residuals, users, items),
            self._by_taste(neighbours @ tastes, held),
            _dots((neighbours @ factors)[users], right.T[items]),
            self._by_taste(tastes, held),
            _dots(factors[users], right.T[items]),
        ]
        if self._contexts is not None:
            shape = n_items, len(self._contexts)
            by_round = sparse.csr_array((excess, (self._items, self._rounds)), shape=shape)
            slopes = by_round @ self._contexts / counts[:, None]
            signals.append(_dots(slopes[items], self._contexts[self._rounds[held]]))
        return signals

    def _by_shared_taste(self, weights: Floats, held: Bools) -> Floats:
        totals = np.bincount(self._items, weights * self._rewards, self._problem.n_items)
        taste = totals @ self._item_features / (weights.sum() + _PRIOR_REWARDS)
        return np.asarray((self._item_features @ taste)[self._items[held]])

    def _tastes(self, rewards: sparse.csr_array, weights: Floats) -> Floats:
        """With whitened features, this is close to each user's ridge regression."""
        counts = np.bincount(self._users, weights, self._problem.n_users) + _PRIOR_REWARDS
        return np.asarray(rewards @ self._item_features / counts[:, None])

    def _by_taste(self, tastes: Floats, held: Bools) -> Floats:
        return _dots(tastes[self._users[held]], self._item_features[self._items[held]])

    def _matrix(self, values: Floats) -> sparse.csr_array:
        shape = self._problem.n_users, self._problem.n_items
        return sparse.csr_array((values, (self._users, self._items)), shape=shape)

    def _folds(self, keys: Ints) -> Ints:
        distinct, indices = np.unique(keys, return_inverse=True)
        return np.asarray((self._rng.permutation(len(distinct)) % _FOLDS)[indices])

    def _out_of_fold(
        self, signals: Callable[[Floats, Bools], Sequence[Floats]], folds: Ints
    ) -> Floats:
        """A row for each signal, in which no entry has seen a reward of its own fold."""
        parts = [signals(self._weights * (folds != fold), folds == fold) for fold in range(_FOLDS)]
        found = np.empty((len(parts[0]), len(folds)))
        found[:, folds.argsort(kind="stable")] = np.hstack(parts)
        return found

    def _top_picks(self, signals: Floats, folds: Ints) -> Floats:
        """Ties share their round. Each fold's blend is fitted on the other folds."""
        scores = np.full(self._offered.shape, -np.inf)
        for fold in range(_FOLDS):
            held = folds == fold
            weighted = signals * (self._weights * ~held)
            blend = _non_negative_fit(weighted @ signals.T, weighted @ self._rewards)
            scores[self._rounds[held], self._slots[held]] = blend @ signals[:, held]
        top = scores == scores.max(axis=1, keepdims=True)
        return np.asarray((top / top.sum(axis=1, keepdims=True))[self._offered])


def _non_negative_fit(gram: Floats, moments: Floats) -> Floats:
    """Least squares from its normal equations."""
    sizes = np.sqrt(gram.diagonal()) + 1e-300
    root = np.linalg.cholesky(gram / sizes / sizes[:, None] + 1e-9 * np.eye(len(gram)))
    return np.asarray(optimize.nnls(root.T, np.linalg.solve(root, moments / sizes))[0] / sizes)


def _whitened(features: Floats) -> Floats:
    """Centred, uncorrelated and of variance 1."""
    centred = features - features.mean(axis=0, dtype=np.float64) if len(features) else features
    centred = centred / np.abs(centred).max(axis=0, initial=1e-6)
    variances, axes = np.linalg.eigh(centred.T @ centred / max(len(centred), 1))
    kept = (variances > 1e-8).nonzero()[0][-_MOST_FEATURES:]
    return np.asarray(centred @ (axes[:, kept] / np.sqrt(variances[kept])))


def _dots(left: Floats, right: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", left, right))


def _entries(
    neighbours: sparse.csr_array, matrix: sparse.csr_array, users: Ints, items: Ints
) -> Floats:
    """(neighbours @ matrix)[users, items], for a few users at a time, since it may be dense."""
    found, order = np.zeros(len(users)), users.argsort(kind="stable")
    step = max(1, 4_000_000 // matrix.shape[1])
    for chunk in np.split(order, np.flatnonzero(np.diff(users[order] // step)) + 1):
        distinct, indices = np.unique(users[chunk], return_inverse=True)
        found[chunk] = (neighbours[distinct] @ matrix).toarray()[indices, items[chunk]]
    return found


def _p_value(earned: Floats, clusters: Ints) -> float:
    sums = np.bincount(clusters, earned)[np.bincount(clusters) > 0]
    if len(sums) < 2 or np.allclose(sums, sums[0], atol=1e-12):
        return float(not (len(sums) > 1 and sums[0] > 1e-12))
    return float(stats.ttest_1samp(sums, 0, alternative="greater").pvalue)
