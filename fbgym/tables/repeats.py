"""The variance that repeated pages add to the counts of what a log showed.

A server may show one random page several times, from a cache or on a reload. That is no bias, but
the counts vary more than those of independent draws. Repeats are told from a skewed policy by their
range: they make nearby events alike, while a skew makes distant events just as alike.

An event's covariance here is twice that with the earlier events of its context. Added to the
events' own variances, these sum to the variance of a count.
"""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from fbgym.arrays import Floats, Ints
from fbgym.tables.log import Events

_MAX_DESIGN_EFFECT = 20  # the most that repeats may multiply a variance by
_MAX_SHARE_IN_LONE_RUNS = 0.6
_MIN_DISTANT_SHARE = 0.05  # of a context's pairs of events
_SIGNIFICANT = 4  # standard errors


def repeat_covariances(
    context: Ints, events: Events, weights: Floats, by_user: bool
) -> Iterator[Floats]:
    """The covariances under each pattern of repeats that the log clearly has; often none.

    A policy that follows a user's session also makes that user's nearby events alike, so `by_user`
    asks for exact repeats, unless the rows are evidently whole pages without positions.
    """
    context = context.astype(np.int64)
    reach = max(16, len(events) // (25 if by_user else 250))  # how many events a repeat may lag
    runs, persistence = _runs(context, events, reach)
    patterns: Iterable[Floats] = ()
    if not by_user or persistence < -_SIGNIFICANT:
        patterns = _nearby_matches(context, events, weights, reach)
    if persistence > _SIGNIFICANT:
        patterns = chain([2 * _Pairs(runs, weights).within(len(events))], patterns)
    for covariances in patterns:
        if 0 < covariances.sum() <= (_MAX_DESIGN_EFFECT - 1) * (weights @ weights):
            yield covariances


def _runs(context: Ints, events: Events, reach: int) -> tuple[Ints, float]:
    """Each event's run of one item at one position, and the z-score of their persistence.

    Independent draws, however skewed, give the items A A B and A B A equally often. Repeats favour
    the first, and pages of distinct items with no positions the second.
    """
    if events.positions is not None:
        context = context * (int(events.positions.max()) + 1) + events.positions
    order = np.argsort(context, kind="stable")
    shown = events.shown[order]
    follows = (np.diff(context[order]) == 0) & (np.diff(order) <= reach)
    repeats = follows & (np.diff(shown) == 0)
    runs = np.empty_like(order)
    runs[order] = np.append(0, np.cumsum(~repeats))
    if repeats.sum() >= 0.9 * follows.sum():  # a session is one page, perhaps reloaded
        return runs, np.inf if repeats.sum() <= _MAX_SHARE_IN_LONE_RUNS * len(events) else 0.0
    changes = follows[:-1] & follows[1:] & ~repeats[1:]
    aab, aba = np.sum(changes & repeats[:-1]), np.sum(changes & (shown[2:] == shown[:-2]))
    return runs, float((aab - aba) / np.sqrt(max(1, aab + aba)))


def _nearby_matches(context: Ints, events: Events, weights: Floats, reach: int) -> Iterator[Floats]:
    """For each window, the matching pairs within it, beyond the rate of the pairs just outside."""
    pairs = _Pairs(context, weights)
    matches = _Pairs(context * (int(events.shown.max()) + 1) + events.shown, weights)
    windows = [4**power for power in range(1, len(events).bit_length() // 2 + 2)]
    windows = sorted({*windows, reach})
    n_pairs, n_matches = ([each.within(w).sum() for w in windows] for each in (pairs, matches))
    for near, window in enumerate(windows[: windows.index(reach) + 1]):
        # The comparison reaches out until it holds as many pairs as the window does.
        far = min(int(np.searchsorted(n_pairs, 2 * n_pairs[near])), len(windows) - 1)
        distant = n_pairs[far] - n_pairs[near]
        if distant <= _MIN_DISTANT_SHARE * n_pairs[far]:
            return
        rate = (n_matches[far] - n_matches[near]) / distant
        excess = n_matches[near] - rate * n_pairs[near]
        variance = n_matches[far] * n_pairs[near] / distant * (weights**2).sum() ** 2
        if excess * weights.sum() > _SIGNIFICANT * np.sqrt(variance):
            yield 2 * (matches.within(window) - rate * pairs.within(window))


class _Pairs:
    """Pairs of events of one group. A pair weighs the product of its events' weights."""

    def __init__(self, groups: Ints, weights: Floats) -> None:
        self._order = np.argsort(groups, kind="stable")
        ranks = np.append(0, np.cumsum(np.diff(groups[self._order]) != 0))
        self._keys = ranks * 2 * len(groups) + self._order  # groups lie a whole log apart
        self._weights = weights[self._order]
        self._before = np.cumsum(self._weights) - self._weights

    def within(self, window: int) -> Floats:
        """For each event, the weight of its pairs with the `window` events before it."""
        firsts = self._keys.searchsorted(self._keys - min(window, len(self._keys)))
        totals = np.empty(len(self._keys))
        totals[self._order] = self._weights * (self._before - self._before[firsts])
        return totals
