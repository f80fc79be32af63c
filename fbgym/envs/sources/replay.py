"""Rounds from a click log, by the rejection sampling of Li et al. 2011.

The log showed an item with propensity p, which is 1/K in a uniform pool of K. A pick that matches
it is accepted with probability min(p) / p. Any pick in any event is then accepted with probability
min(p), so an agent learns from the stream that it would meet live. An accepted event's weight in
the score is the inverse of that probability.

The published protocol for uniform logs accepts every match and weighs it by K. Its score is as
unbiased for a fixed policy, but a learning agent sees too many events from small pools.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fbgym import checks
from fbgym.arrays import Floats, Ints, Matrix
from fbgym.datasets.cache import content_key
from fbgym.envs.metrics import CLICK_RATE_RATIO, Metric, Totals
from fbgym.envs.rounds import Rounds, logged
from fbgym.envs.source import BLOCK, MAX_CANDIDATES, Source, horizon_within, longest_row
from fbgym.envs.sources.graphs import adjacency_of, renumbered_views
from fbgym.envs.sources.numbering import renumbering
from fbgym.envs.sources.sampling import shuffled_slots
from fbgym.errors import DataError
from fbgym.problem import Problem
from fbgym.tables.log import ClickLog, Events

_REJECTED = -2  # in place of the item shown; no slot holds it


def _mean_reward(totals: Totals) -> Any:
    return totals.weighted_reward / totals.weight


# For rewards that are not clicks. Their mean may be 0 or less, so a ratio to it would say nothing.
MEAN_REWARD = Metric("mean reward", True, _mean_reward, replayed=True)


def replay_source(log: ClickLog, horizon: int | None = None, published: bool = False) -> Source:
    """The replay of a log. With `published`, small pools are accepted more often than large."""
    if log.n_events == 0:
        raise DataError("The log has no usable event. " + " ".join(log.notes))
    horizon = horizon_within(horizon, log.n_events)
    n_users, n_items = len(log.user_ids), len(log.item_ids)
    n_candidates = checks.count("the largest pool", log.pools.shape[1], most=MAX_CANDIDATES)
    user_order, item_order = renumbering(n_users, "users"), renumbering(n_items, "items")
    influence, adjacency = _graphs(log, user_order)
    features = log.item_features[item_order].astype(np.float32, order="C")
    sizes = np.count_nonzero(log.pools >= 0, axis=1)
    opening = next(iter(log.blocks))
    scales = sizes if published else np.full_like(sizes, sizes.max())
    least, notes = 1.0, log.notes
    if opening.propensities is not None or (scales != sizes).any():
        least, kept = _rejection(log, sizes, scales)
        if 1 - kept > max(0.01, 1 / log.n_events):
            cause = "numbers of candidates" if opening.propensities is None else "propensities"
            notes += (f"The {cause} vary, so a replay keeps {100 * kept:.2g}% of the events",)
    clicks = opening.clicks.dtype.kind != "f" or all(
        np.isin(events.clicks, (0, 1)).all() for events in log.blocks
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
            clicks=clicks,
            max_feature_norm=longest_row(features),
        ),
        metric=CLICK_RATE_RATIO if clicks else MEAN_REWARD,
        item_features=features,
        draw=_Replay(
            log=log,
            sizes=sizes,
            scales=scales,
            least=least,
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
        digest=log.digest or content_key(_contents(log, clicks)),
        notes=notes,
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class _Replay:
    log: ClickLog
    sizes: Ints  # of each pool
    scales: Ints  # each pool's propensities are multiplied by this before they are compared
    least: float  # the smallest scaled propensity
    user_index: Ints  # from the log's numbers to the environment's
    item_index: Ints  # likewise; its last entry takes -1 to -1
    item_order: Ints  # from the environment's numbers to the log's

    def __call__(self, rng: np.random.RandomState) -> Iterator[Rounds]:
        for events in self.log.blocks:
            for start in range(0, len(events), BLOCK):
                yield self._rounds(events[start : start + BLOCK], rng)

    def _rounds(self, events: Events, rng: np.random.RandomState) -> Rounds:
        items = shuffled_slots(rng, self.item_index.take(self.log.pools.take(events.pools, axis=0)))
        shown, sizes = self.item_index.take(events.shown), self.sizes.take(events.pools)
        baselines = clicks = np.array(events.clicks, dtype=np.float64)
        scales = self.scales.take(events.pools)
        if events.propensities is not None or (scales != sizes).any():
            scaled = _scaled_propensities(events, sizes, scales)
            shown[rng.random_sample(len(events)) * scaled > self.least] = _REJECTED
        if events.propensities is not None:
            baselines = clicks / (events.propensities * sizes)
        means = None
        if self.log.truth is not None:
            means = self.log.truth(events, self.item_order.take(items)) * (items >= 0)
        described = events.user_features
        return logged(
            self.user_index.take(events.users),
            items,
            shown,
            clicks,
            weights=scales / self.least,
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
    for events in log.blocks:
        arrivals += np.bincount(events.users[:horizon], minlength=len(arrivals))
        horizon -= len(events)
        if horizon <= 0:
            break
    return arrivals


def _scaled_propensities(events: Events, sizes: Ints, scales: Ints) -> Floats:
    return scales / sizes if events.propensities is None else events.propensities * scales


def _rejection(log: ClickLog, sizes: Ints, scales: Ints) -> tuple[float, float]:
    """The smallest scaled propensity, and the share of events that rejection sampling keeps.

    Both cover the whole log, so that the rounds do not depend on the horizon.
    """
    least, inverses = np.inf, 0.0
    for events in log.blocks:
        scaled = _scaled_propensities(events, sizes[events.pools], scales[events.pools])
        least, inverses = scaled.min(initial=least), inverses + np.sum(1 / scaled)
    return float(least), float(least * inverses / log.n_events)


def _largest_user_feature(log: ClickLog) -> float:
    tables = (events.user_features for events in log.blocks)
    largest = (
        max(table.max(initial=1), -table.min(initial=0)) for table in tables if table is not None
    )
    return float(np.float32(max(largest, default=1)))


def _contents(log: ClickLog, clicks: bool) -> Iterator[bytes]:
    yield log.pools.astype("<i4").tobytes()
    for events in log.blocks:
        for column in (events.users, events.pools, events.shown):
            yield column.astype("<i4").tobytes()
        yield events.clicks.astype("<i4" if clicks else "<f4").tobytes()
