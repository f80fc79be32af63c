"""A simulated news log in the shape of Yahoo's, with a known click model. It is not Yahoo's data.

A visitor belongs to five segments by shares, which are their features. A segment's log click
rate on an article adds up the article's hidden quality, its observed features' appeal to that
segment, and the product of hidden factors of both.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fbgym.arrays import Floats, Ints
from fbgym.datasets.cache import content_key
from fbgym.seeding import stable_stream
from fbgym.tables.groups import group_users
from fbgym.tables.log import ClickLog, Events

N_EVENTS = 1_000_000
N_ARTICLES = 60
N_SEGMENTS = 5
SMALLEST_POOL, LARGEST_POOL = 19, 25
CLICK_RATE = 0.03

_N_VISITORS = 4000
_N_LATENT = 3
_QUALITY, _AFFINITY, _LATENT = 0.25, 1.0, 0.45  # the three terms' sizes
_BLOCK = 1 << 14  # events drawn at a time, each block from a stream of its own


def simulate_log(world_seed: int, n_groups: int) -> ClickLog:
    rng = stable_stream(world_seed, "news")
    visitors = memberships(rng, _N_VISITORS, concentration=0.15)
    articles = memberships(rng, N_ARTICLES, concentration=0.6)
    pools = changing_pools(rng, N_ARTICLES)
    rates = _segment_rates(rng, articles)
    offered = (pools >= 0) / np.count_nonzero(pools >= 0, axis=1, keepdims=True) / len(pools)
    rates *= CLICK_RATE / np.sum(offered * (visitors[:, 1:].mean(axis=0) @ rates)[pools])
    groups = group_users(visitors, n_groups)
    world = _World(world_seed, visitors, groups.of(visitors), pools, rates.clip(max=0.5).round(6))
    return ClickLog(
        blocks=world,
        n_events=N_EVENTS,
        pools=pools,
        user_ids=np.arange(len(groups)),
        item_ids=np.arange(N_ARTICLES),
        item_features=articles,
        influence=groups.influence(),
        truth=world.click_chances,
        real=False,
        digest=content_key(part.astype("<i4").tobytes() for part in (world.groups, pools)),
        user_feature_limit=1.0,
    )


def memberships(rng: np.random.RandomState, n_rows: int, concentration: float) -> Floats:
    """Features as R6A has them: a constant 1, then five shares that sum to 1, to six places."""
    shares = rng.dirichlet(np.full(N_SEGMENTS, concentration), n_rows).round(6)
    return np.column_stack([np.ones(n_rows), shares]).astype(np.float32)


def changing_pools(rng: np.random.RandomState, n_articles: int) -> Ints:
    """One pool after another: each adds the next article, or drops one of the five oldest."""
    live = list(range(SMALLEST_POOL + 1))
    pools = [live.copy()]
    while live[-1] < n_articles - 1:
        if len(live) == SMALLEST_POOL or (len(live) < LARGEST_POOL and rng.random_sample() < 0.45):
            live.append(live[-1] + 1)
        else:
            live.pop(rng.randint(5))
        pools.append(live.copy())
    return np.array([pool + [-1] * (LARGEST_POOL - len(pool)) for pool in pools])


def _segment_rates(rng: np.random.RandomState, articles: Floats) -> Floats:
    """(segments, articles): click rates, up to a common factor."""
    quality = rng.standard_normal(len(articles))
    tastes = rng.standard_normal((N_SEGMENTS, _N_LATENT))
    tastes -= tastes.mean(axis=0)
    tastes /= np.linalg.norm(tastes, axis=1, keepdims=True)
    hidden = tastes @ rng.standard_normal((_N_LATENT, len(articles)))
    observed = articles[:, 1:].T.astype(np.float64)
    rates: Floats = np.exp(_QUALITY * quality + _AFFINITY * observed + _LATENT * hidden)
    return rates


@dataclass(frozen=True, eq=False)
class _World:
    """Draws the log's events whenever it is iterated, so that none has to be kept."""

    seed: int
    visitors: Floats  # (n_visitors, 6)
    groups: Ints  # of each visitor
    pools: Ints  # they last equally long
    rates: Floats  # (segments, articles)

    def __iter__(self) -> Iterator[Events]:
        sizes = np.count_nonzero(self.pools >= 0, axis=1)
        chances = self.visitors[:, 1:] @ self.rates
        for start in range(0, N_EVENTS, _BLOCK):
            rng = stable_stream(self.seed, f"events from {start}")
            times = np.arange(start, min(start + _BLOCK, N_EVENTS))
            pools = times * len(self.pools) // N_EVENTS
            visitors = rng.randint(len(self.visitors), size=len(times), dtype=np.int64)
            slots, luck = rng.random_sample((2, len(times)))
            shown = self.pools[pools, (slots * sizes[pools]).astype(np.int64)]
            yield Events(
                users=self.groups[visitors],
                pools=pools,
                shown=shown,
                clicks=(luck < chances[visitors, shown]).view(np.uint8),
                user_features=self.visitors.take(visitors, axis=0),
            )

    def click_chances(self, events: Events, items: Ints) -> Floats:
        assert events.user_features is not None
        of_all = events.user_features[:, 1:] @ self.rates
        chances: Floats = of_all.take(items + of_all.shape[1] * np.arange(len(items))[:, None])
        return chances
