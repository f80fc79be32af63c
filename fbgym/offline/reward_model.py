"""The reward model of `dm` and `dr`: additive random effects, cross-fitted.

    q = mean + position + user + item + user features × item + item features × user + (user, item)

Each term is a slope for each of its keys, shrunk towards 0 by a variance estimated from the data,
so a term that the log does not support vanishes. Its cost does not grow with the number of items.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fbgym.arrays import Floats, Ints
from fbgym.offline.intervals import MIN_USERS, periods_of
from fbgym.tables.log import Events

N_FOLDS = 5
_N_SWEEPS = 3
_MAX_WORK = 2e7  # rows × terms for each fold; a longer log is sampled
_MAX_TESTED = 1_000_000  # rows
_MAX_TABLE = 2e6  # a term with more coefficients than this is left out


def folds_of(events: Events, propensities: Floats, has_user_ids: bool) -> Ints:
    """Periods of the log in turn, so that a repeated page stays in one fold and users are known.

    Where users are shown the same item again and again, a user's other rows give a row's item
    away, so each user stays in one fold.
    """
    n_users = int(events.users.max()) + 1 if has_user_ids else 0
    if n_users >= MIN_USERS and _items_stick_to_users(events, propensities):
        order = np.random.default_rng(0).permutation(n_users)
        folds: Ints = (order % N_FOLDS).astype(np.uint8)[events.users]
        return folds
    sizes = np.diff(periods_of(len(events)))
    return np.repeat(np.arange(len(sizes), dtype=np.uint8) % N_FOLDS, sizes)


def _items_stick_to_users(events: Events, propensities: Floats) -> bool:
    """A fresh draw repeats the user's last item with its propensity, if that is on offer."""
    keys = events.users[:_MAX_TESTED].astype(np.int64)
    if events.positions is not None:
        keys = keys * (int(events.positions.max()) + 1) + events.positions[:_MAX_TESTED]
    order = np.argsort(keys, kind="stable")
    repeats = (np.diff(events.shown[order]) == 0) / propensities[order[1:]]
    excess = repeats[np.diff(keys[order]) == 0] - 1  # its mean is then at most 0
    return bool(excess.sum() > 4 * np.sqrt(np.sum(excess**2)))


class CrossFitted:
    """Predicts each event by a model that was fitted on the other folds."""

    def __init__(self, events: Events, folds: Ints, n_users: int, item_features: Floats) -> None:
        self._folds = folds
        self._models = [
            RewardModel(events, np.flatnonzero(self._folds != fold), n_users, item_features)
            for fold in range(N_FOLDS)
        ]

    def predict(self, start: int, events: Events, items: Ints) -> Floats:
        """(rows, slots): the expected reward of `items`, for the events from number `start` on."""
        folds, predictions = self._folds[start : start + len(events)], np.empty(items.shape)
        for fold, model in enumerate(self._models):
            if len(rows := np.flatnonzero(folds == fold)):
                predictions[rows] = model.predict(events[rows], items[rows])
        return predictions


@dataclass(frozen=True, eq=False)
class _Term:
    coefficients: Floats  # one for each key; a view of the model's own table
    keys: Ints  # of each row
    covariate: Floats  # of each row


class RewardModel:
    def __init__(self, events: Events, rows: Ints, n_users: int, item_features: Floats) -> None:
        n_items, n_features = item_features.shape
        n_described = 0 if events.user_features is None else events.user_features.shape[1]
        # Each side's features start with a constant 1, whose slopes are the plain effects.
        self._item_features = _with_constant(item_features - item_features.mean(axis=0))
        self._shared_user_slopes = np.zeros(1 + n_described)
        self._shared_item_slopes = np.zeros(1 + n_features)
        self._item_slopes = _slopes(n_items, n_described)  # on the user's features
        self._user_slopes = _slopes(n_users, n_features)  # on the item's features
        self._positions = np.zeros(1 if events.positions is None else events.positions.max() + 1)
        dense = n_users * n_items <= min(_MAX_TABLE, 10 * len(events))
        self._pairs = np.zeros((n_users, n_items)) if dense else None
        self._range = events.clicks.min(), events.clicks.max()
        n_terms = 5 + 2 * (n_described + n_features)
        if len(rows) * n_terms > _MAX_WORK:
            luck = np.random.default_rng(0).random(len(rows), np.float32)
            rows = rows[luck < _MAX_WORK / n_terms / len(rows)]
        fitted = events[rows]
        self._mean = fitted.clicks.sum(dtype=np.float64) / max(1, len(fitted))
        self._centre = 0 if fitted.user_features is None else fitted.user_features.mean(axis=0)
        _backfit(list(self._terms(fitted)), fitted.clicks - self._mean)

    def predict(self, events: Events, items: Ints) -> Floats:
        described, users = self._described(events), events.users
        own = self._user_slopes[users]
        by_event = self._mean + described @ self._shared_user_slopes
        if events.positions is not None:
            by_event += self._positions[events.positions]
        tastes = np.tile(self._shared_item_slopes, (len(events), 1))
        tastes[:, : own.shape[1]] += own
        left = np.hstack([described[:, : self._item_slopes.shape[1]], tastes])
        if len(self._item_features) <= 8 * items.shape[1]:  # one product for all items is quicker
            of_all = left @ np.hstack([self._item_slopes, self._item_features]).T
            predictions = np.take_along_axis(of_all, items, axis=1)
        else:
            right = np.concatenate([self._item_slopes[items], self._item_features[items]], axis=2)
            predictions = np.einsum("if,icf->ic", left, right)
        predictions += by_event[:, None]
        if self._pairs is not None:
            predictions += self._pairs[users[:, None], items]
        bounded: Floats = predictions.clip(*self._range, out=predictions)
        return bounded

    def _described(self, events: Events) -> Floats:
        if events.user_features is None:
            return np.ones((len(events), 1))
        return _with_constant(events.user_features - self._centre)

    def _terms(self, events: Events) -> Iterator[_Term]:
        """From the coarsest to the finest."""
        users, items = events.users.astype(np.intp), events.shown.astype(np.intp)
        described, features = self._described(events).T.copy(), self._item_features[items].T.copy()
        ones, everyone = described[0], np.zeros_like(users)
        if events.positions is not None:
            yield _Term(self._positions, events.positions, ones)
        for slopes, table in (
            (self._shared_user_slopes, described),
            (self._shared_item_slopes, features),
        ):
            for column, covariate in enumerate(table):
                yield _Term(slopes[column : column + 1], everyone, covariate)
        for column in range(max(len(described), len(features))):
            if column < self._item_slopes.shape[1]:
                yield _Term(self._item_slopes[:, column], items, described[column])
            if column < self._user_slopes.shape[1]:
                yield _Term(self._user_slopes[:, column], users, features[column])
        if self._pairs is not None:
            yield _Term(self._pairs.reshape(-1), users * self._pairs.shape[1] + items, ones)


def _with_constant(features: Floats) -> Floats:
    return np.column_stack([np.ones(len(features)), features])


def _slopes(n_keys: int, n_features: int) -> Floats:
    return np.zeros((n_keys, 1 + n_features if n_keys * n_features <= _MAX_TABLE else 1))


def _backfit(terms: list[_Term], residuals: Floats) -> None:
    """Refit each term in turn to what the others leave. The first sweep sets its shrinkage."""
    active = []
    for term in terms:
        if (gains := _gains(term, residuals)) is not None:
            _refit(term, gains, residuals)
            active.append((term, gains))
    for term, gains in active * (_N_SWEEPS - 1):
        residuals += term.coefficients[term.keys] * term.covariate
        _refit(term, gains, residuals)


def _refit(term: _Term, gains: Floats, residuals: Floats) -> None:
    term.coefficients[:] = gains * np.bincount(term.keys, term.covariate * residuals, len(gains))
    residuals -= term.coefficients[term.keys] * term.covariate


def _gains(term: _Term, residuals: Floats) -> Floats | None:
    """1 / (Σx² + noise / prior variance) for each key; None if the prior variance seems to be 0.

    That variance is a moment estimate, from how far the residuals of one key's rows agree.
    """
    products, squares = term.covariate * residuals, term.covariate**2
    sums, sums_of_squares, sizes, fourths = (
        np.bincount(term.keys, values, len(term.coefficients))
        for values in (products, products**2, squares, squares**2)
    )
    scales = 1 / (sizes + squares.sum() / max(1, len(squares)) + 1e-300)
    agreement, n_pairs = scales @ (sums**2 - sums_of_squares), scales @ (sizes**2 - fourths)
    if agreement <= 0 or n_pairs <= 1e-9 * sizes.sum():
        return None
    gains: Floats = 1 / (sizes + np.mean(residuals**2) * n_pairs / agreement)
    return gains
