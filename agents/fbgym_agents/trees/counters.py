"""What the rewards so far say of a user and an item, as a row of numbers for the trees.

A lift is the sum of the rewards less those expected, over the picks plus `prior_picks`.
"""

import math

import numpy as np

from fbgym import Problem
from fbgym.arrays import Floats, Ints
from fbgym.jit import kernel
from fbgym_agents.fusion.graph import heaviest
from fbgym_agents.linalg.ridge import condition, prior_posteriors
from fbgym_agents.trees.pairs import PairSums

# The columns of a row. The item's features and the user's context follow them.
(
    ITEM_LIFT,
    ITEM_NOVELTY,  # 1 / √(1 + picks)
    USER_LIFT,
    USER_NOVELTY,
    PAIR_LIFT,  # of this user on this item
    NEIGHBOURS_LIFT,  # of the user's neighbours on this item
    NEIGHBOURS_PICKS,
    ITEM_BY_CONTEXT,  # the item's lift among users of like context
    CONTENT,  # a ridge regression on the item's features, over all users
    CONTENT_BY_USER,  # one for this user
    CONTENT_BY_NEIGHBOURS,  # the sum of the neighbours'
    CONTENT_BY_CONTEXT,  # one for users of like context
    CONTENT_PRODUCTS,  # one over all users, on the leading features and their products
) = range(N_COUNTERS := 13)

_MOST_NEIGHBOURS = 30
_RIDGE = 3.0
_MOST_MULTIPLIED = 8  # features, which makes 45 terms


class Counters:
    def __init__(self, problem: Problem, context_size: int, prior_picks: float) -> None:
        n_users, n_items, n_features = problem.n_users, problem.n_items, problem.n_features
        self.n_columns = N_COUNTERS + n_features + context_size
        self._n_features = n_features
        near = heaviest(problem.adjacency, _MOST_NEIGHBOURS)
        self._neighbours = np.split(near.indices.astype(np.int64), near.indptr[1:-1])
        # Each last axis holds a ratio's denominator and numerator.
        self._users = np.tile([prior_picks, 0.0], (n_users, 1))
        self._items = np.tile([prior_picks, 0.0], (n_items, context_size, 1))
        self._crossed = np.tile([_RIDGE, 0.0], (context_size, n_features, 1))
        self._prior_picks = prior_picks
        self._own_pairs, self._neighbours_pairs = PairSums(n_items), PairSums(n_items)
        self._ridges = prior_posteriors(n_users + 1, n_features, _RIDGE)  # the last is everyone's
        n_terms = len(_quadratic_terms(np.zeros(n_features, np.float32)))
        [self._quadratic] = prior_posteriors(1, n_terms, _RIDGE)

    def describe(self, user: int, context: Floats, items: Ints, features: Floats) -> Floats:
        rows = np.empty((len(items), self.n_columns), np.float32)
        _describe_ids(rows, self._users[user], self._items, self._prior_picks, context, items)
        _describe_pairs(
            rows, self._own_pairs.of(user, items), self._neighbours_pairs.of(user, items)
        )
        neighbours = self._neighbours[user]
        _describe_content(rows, self._ridges, self._crossed, user, neighbours, context, features)
        _describe_products(rows, self._quadratic[-1], features)
        return rows

    def add(self, user: int, item: int, row: Floats, excess: float) -> None:
        """Count a pick that `row` described, whose reward was `excess` above the mean of all."""
        features = row[N_COUNTERS : N_COUNTERS + self._n_features].astype(np.float64)
        residual = _add(self._users[user], self._items[item], self._crossed, row, features, excess)
        self._own_pairs.add(np.array([user]), item, residual)
        self._neighbours_pairs.add(self._neighbours[user], item, residual)
        condition(self._quadratic, _quadratic_terms(features), excess)
        condition(self._ridges[-1], features, excess)
        condition(self._ridges[user], features, residual)


@kernel
def _describe_ids(
    rows: Floats, of_user: Floats, of_items: Floats, prior: float, context: Floats, items: Ints
) -> None:
    for slot, item in enumerate(items):
        row, of_item = rows[slot], of_items[item]
        row[ITEM_LIFT] = of_item[0, 1] / of_item[0, 0]
        row[ITEM_NOVELTY] = 1 / math.sqrt(1 + of_item[0, 0] - prior)
        row[USER_LIFT] = of_user[1] / of_user[0]
        row[USER_NOVELTY] = 1 / math.sqrt(1 + of_user[0] - prior)
        row[ITEM_BY_CONTEXT] = 0
        for at in range(1, len(context)):
            row[ITEM_BY_CONTEXT] += context[at] * of_item[at, 1] / of_item[at, 0]
        for at in range(len(context)):
            row[len(row) - len(context) + at] = context[at]


@kernel
def _describe_pairs(rows: Floats, own: Floats, neighbours: Floats) -> None:
    for slot in range(len(rows)):
        rows[slot, PAIR_LIFT] = own[slot, 1] / (own[slot, 0] + 1)
        rows[slot, NEIGHBOURS_LIFT] = neighbours[slot, 1] / (neighbours[slot, 0] + 2)
        rows[slot, NEIGHBOURS_PICKS] = math.log1p(neighbours[slot, 0])


@kernel
def _describe_content(
    rows: Floats,
    ridges: Floats,
    crossed: Floats,
    user: int,
    neighbours: Ints,
    context: Floats,
    features: Floats,
) -> None:
    n_features = features.shape[1]
    weights = np.zeros((4, n_features))  # for the four columns from CONTENT on
    for column in range(n_features):
        weights[0, column], weights[1, column] = ridges[-1, -1, column], ridges[user, -1, column]
    for neighbour in neighbours:
        for column in range(n_features):
            weights[2, column] += ridges[neighbour, -1, column] / math.sqrt(len(neighbours))
    for at in range(1, len(context)):
        for column in range(n_features):
            weights[3, column] += context[at] * crossed[at, column, 1] / crossed[at, column, 0]
    for slot in range(len(rows)):
        for kind in range(len(weights)):
            total = 0.0
            for column in range(n_features):
                total += weights[kind, column] * features[slot, column]
            rows[slot, CONTENT + kind] = total
        for column in range(n_features):
            rows[slot, N_COUNTERS + column] = features[slot, column]


@kernel
def _describe_products(rows: Floats, weights: Floats, features: Floats) -> None:
    for slot in range(len(rows)):
        rows[slot, CONTENT_PRODUCTS] = np.dot(weights, _quadratic_terms(features[slot]))


@kernel
def _quadratic_terms(features: Floats) -> Floats:
    """The products of any two among a constant and the leading features."""
    size = 1 + min(len(features), _MOST_MULTIPLIED)
    terms, at = np.empty(size * (size + 1) // 2), 0
    for first in range(size):
        factor = features[first - 1] if first else 1.0
        for second in range(first + 1):
            terms[at] = factor * (features[second - 1] if second else 1.0)
            at += 1
    return terms


@kernel
def _add(
    of_user: Floats, of_item: Floats, crossed: Floats, row: Floats, features: Floats, excess: float
) -> float:
    """Gives the residual: what neither the user's lift nor the item's explains."""
    context, residual = row[N_COUNTERS + len(features) :], excess - row[USER_LIFT] - row[ITEM_LIFT]
    of_user[0] += 1
    of_user[1] += excess - row[ITEM_LIFT]
    of_item[0, 0] += 1
    of_item[0, 1] += excess - row[USER_LIFT]
    for at in range(1, len(context)):
        of_item[at, 0] += context[at] ** 2
        of_item[at, 1] += context[at] * (residual - row[ITEM_BY_CONTEXT])
        for column in range(len(features)):
            product = context[at] * features[column]
            crossed[at, column, 0] += product**2
            crossed[at, column, 1] += product * (residual - row[CONTENT_BY_CONTEXT])
    return float(residual)
