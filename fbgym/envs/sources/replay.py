"""Rounds from a click log, by the unbiased replay of Li et al. 2011.

The log showed an item with chance p from a pool of K, so its lift over a uniform choice is pK.
A match is accepted with chance (least lift) / pK. Every candidate is then accepted equally
often, (least lift) / K of the time, and an accepted event weighs the inverse of that.
In a uniform log every lift is 1: each match is accepted, and weighs K.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fbgym import checks
from fbgym.arrays import Ints, Matrix
from fbgym.datasets.cache import content_key
from fbgym.envs.rounds import Rounds, logged
from fbgym.envs.source import (
    BLOCK,
    CLICK_RATE_RATIO,
    MAX_CANDIDATES,
    Source,
    horizon_within,
    longest_row,
)
from fbgym.envs.sources.graphs import adjacency_of, renumbered_views
from fbgym.envs.sources.numbering import renumbering
from fbgym.envs.sources.sampling import shuffled_slots
from fbgym.errors import DataError
from fbgym.problem import Problem
from fbgym.tables.log import ClickLog, Events

_NO_ANSWER = -2
_FEW_ACCEPTED = 0.1  # a least lift below this gets a note


def replay_source(log: ClickLog, horizon: int | None = None) -> Source:
    if log.n_events == 0:
        raise DataError("The log has no usable event. " + " ".join(log.notes))
    horizon = horizon_within(horizon, log.n_events)
    n_users, n_items = len(log.user_ids), len(log.item_ids)
    n_candidates = checks.count("the largest pool", log.pools.shape[1], most=MAX_CANDIDATES)
    user_order, item_order = renumbering(n_users, "users"), renumbering(n_items, "items")
    influence, adjacency = _graphs(log, user_order)
    features = log.item_features[item_order].astype(np.float32, order="C")
    sizes = np.count_nonzero(log.pools >= 0, axis=1)
    opening = next(iter(log.stretches))
    least_lift = 1.0 if opening.propensities is None else _least_lift(log, sizes)
    notes = log.notes
    if least_lift < _FEW_ACCEPTED:
        notes += (
            f"The smallest propensity is {least_lift:.2g} of a uniform choice's, so an agent has "
            f"only {least_lift:.2g} times the accepted events that a uniform log would give.",
        )
    return Source(
        problem=Problem(
            n_users=n_users,
            n_items=n_items,
            n_candidates=n_candidates,
            n_features=features.shape[1],
            horizon=horizon,
            influence=influence,
            adjacency=adjacency,
            n_user_features=0 if opening.user_features is None else opening.user_features.shape[1],
            clicks=True,
            max_feature_norm=longest_row(features),
        ),
        metric=CLICK_RATE_RATIO,
        item_features=features,
        draw=_Replay(
            log=log,
            sizes=sizes,
            least_lift=least_lift,
            user_index=np.argsort(user_order),
            item_index=np.append(np.argsort(item_order), -1),
            item_order=item_order,
        ),
        arrivals=_arrivals(log, horizon)[user_order],
        user_feature_limit=log.user_feature_limit or _largest_user_feature(log),
        in_log_order=True,
        real_log=log.real,
        user_ids=log.user_ids[user_order],
        item_ids=log.item_ids[item_order],
        digest=log.digest or content_key(_integers(log)),
        notes=notes,
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class _Replay:
    log: ClickLog
    sizes: Ints  # of each pool
    least_lift: float
    user_index: Ints  # the log's numbers to ours
    item_index: Ints  # likewise; its last entry takes -1 to -1
    item_order: Ints  # ours to the log's

    def __call__(self, rng: np.random.RandomState) -> Iterator[Rounds]:
        for events in self.log.stretches:
            for start in range(0, len(events), BLOCK):
                yield self._rounds(events[start : start + BLOCK], rng)

    def _rounds(self, events: Events, rng: np.random.RandomState) -> Rounds:
        items = shuffled_slots(rng, self.item_index.take(self.log.pools.take(events.pools, axis=0)))
        shown, sizes = self.item_index.take(events.shown), self.sizes.take(events.pools)
        baselines = clicks = np.array(events.clicks, dtype=np.float64)
        if events.propensities is not None:
            lifts = events.propensities * sizes
            shown[rng.random_sample(len(events)) * lifts > self.least_lift] = _NO_ANSWER
            baselines = clicks / lifts
        means = None
        if self.log.truth is not None:
            means = self.log.truth(events, self.item_order.take(items)) * (items >= 0)
        described = events.user_features
        return logged(
            self.user_index.take(events.users),
            items,
            shown,
            clicks,
            weights=sizes / self.least_lift,
            baselines=baselines,
            means=means,
            user_features=None if described is None or not described.size else described,
        )


def _graphs(log: ClickLog, order: Ints) -> tuple[Matrix, Matrix]:
    if log.graph is None and log.influence is not None:
        influence = log.influence[np.ix_(order, order)]
        return influence, adjacency_of(influence)
    return renumbered_views(log.graph, order)


def _arrivals(log: ClickLog, horizon: int) -> Ints:
    arrivals = np.zeros(len(log.user_ids), dtype=np.int64)
    for events in log.stretches:
        arrivals += np.bincount(events.users[:horizon], minlength=len(arrivals))
        horizon -= len(events)
        if horizon <= 0:
            break
    return arrivals


def _least_lift(log: ClickLog, sizes: Ints) -> float:
    """Over the whole log, so that the rounds do not depend on the horizon."""
    return min(
        float((events.propensities * sizes[events.pools]).min())
        for events in log.stretches
        if events.propensities is not None
    )


def _largest_user_feature(log: ClickLog) -> float:
    tables = (events.user_features for events in log.stretches)
    largest = (np.abs(table).max(initial=1) for table in tables if table is not None)
    return float(np.float32(max(largest, default=1)))


def _integers(log: ClickLog) -> Iterator[bytes]:
    yield log.pools.astype("<i4").tobytes()
    for events in log.stretches:
        for column in (events.users, events.pools, events.shown, events.clicks):
            yield column.astype("<i4").tobytes()
