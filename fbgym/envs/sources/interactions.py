"""Rounds from a table of clicks: candidates are dealt, enter fresh, or hide a planted click."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from fbgym import checks
from fbgym.arrays import Bools, Ints
from fbgym.datasets.cache import content_key
from fbgym.envs.rounds import Rounds, answered
from fbgym.envs.source import (
    BLOCK,
    MAX_CANDIDATES,
    REWARD_RATIO,
    Source,
    horizon_within,
    longest_row,
)
from fbgym.envs.sources.clicked import ClickedPairs
from fbgym.envs.sources.graphs import renumbered_views
from fbgym.envs.sources.halves import half_of_items, half_of_users, restricted
from fbgym.envs.sources.numbering import neutral_start, renumbering
from fbgym.envs.sources.sampling import distinct_items, permutations
from fbgym.errors import SettingError
from fbgym.problem import Problem
from fbgym.tables.interactions import Interactions

N_CANDIDATES = 25
POOL_SIZE = 1250
DEFAULT_HORIZON = 200_000
_MOST_REDRAWS = 500_000


def interaction_source(
    data: Interactions,
    candidates: str = "dealt",
    n_candidates: int | None = None,
    pool_size: int = POOL_SIZE,
    split: str | None = None,
    horizon: int | None = None,
) -> Source:
    """The rounds of a table, or of the half of it that `split` names."""
    checks.one_of("candidates", candidates, ("dealt", "fresh", "planted"))
    if split is not None or candidates == "fresh":
        data, n_candidates = _playable_part(data, candidates, n_candidates, pool_size, split)
    n_users, n_items = len(data.user_ids), len(data.item_ids)
    if n_candidates is None:
        most_clicks = np.bincount(data.click_users).max() if candidates == "planted" else 1
        n_candidates = _default_candidates(n_items - int(most_clicks) + 1)
    n_candidates = checks.count("n_candidates", n_candidates, most=min(n_items, MAX_CANDIDATES))
    popularity = np.bincount(data.click_items, minlength=n_items)
    # Each half has its own shuffle, so an index in one says nothing of that index in the other.
    half = "" if split is None else f"{split} "
    user_order = renumbering(n_users, f"{half}users")
    shuffled = renumbering(n_items, f"{half}items")
    pool_size = max(POOL_SIZE, n_candidates) if candidates == "planted" else pool_size
    ranked = np.argsort(-popularity[shuffled], kind="stable")  # ties fall by the shuffle
    pool = ranked[: pool_length(n_items, pool_size, n_candidates)]
    start = neutral_start(popularity[shuffled], pool, n_candidates)
    item_order, pool = np.roll(shuffled, -start), (pool - start) % n_items
    user_index, item_index = np.argsort(user_order), np.argsort(item_order)
    clicked = ClickedPairs(
        user_index[data.click_users], item_index[data.click_items], n_users, n_items
    )
    users, items = clicked.pairs()

    if candidates == "dealt":
        arrivals = np.full(n_users, len(pool) // n_candidates)
        if (n_bytes := 8 * arrivals.sum()) > 1e8:
            checks.fits_in_memory("Dealing this pool", n_bytes, "Lower pool_size.")
        draw = partial(_deal, clicked, n_users, pool, n_candidates)
    elif candidates == "fresh":
        arrivals = np.full(n_users, n_items // n_candidates - 1)
        draw = partial(_fresh, clicked, n_users, n_items, n_candidates)
    else:
        arrivals = np.bincount(users, minlength=n_users)
        if (spare := n_items - arrivals.max()) < n_candidates - 1:
            raise SettingError(
                f"Planting needs {n_candidates - 1} unclicked items for every user, but user "
                f"{data.user_ids[user_order[arrivals.argmax()]]} has {spare}. "
                'Lower n_candidates, or use candidates="dealt".'
            )
        # A round is drawn by rejection, whose last slot finds few items that it may still take.
        if n_candidates * n_items / (spare - n_candidates + 2) > _MOST_REDRAWS:
            raise SettingError(
                f"Planting {n_candidates:,} candidates among the {spare:,} items that one user "
                "has not clicked would take too long. "
                'Lower n_candidates, or use candidates="dealt".'
            )
        draw = partial(_plant, clicked, users, items, n_items, n_candidates)

    influence, adjacency = renumbered_views(data.graph, user_order)
    features = data.item_features[item_order].astype(np.float32, order="C")
    return Source(
        problem=Problem(
            n_users=n_users,
            n_items=n_items,
            n_candidates=n_candidates,
            n_features=features.shape[1],
            horizon=horizon_within(horizon, int(arrivals.sum()), DEFAULT_HORIZON),
            influence=influence,
            adjacency=adjacency,
            clicks=True,
            max_feature_norm=longest_row(features),
        ),
        metric=REWARD_RATIO,
        item_features=features,
        draw=draw,
        arrivals=arrivals,
        evolves=candidates == "fresh",
        user_ids=data.user_ids[user_order],
        item_ids=data.item_ids[item_order],
        item_names=None if data.item_names is None else data.item_names[item_order],
        digest=content_key(part.astype("<i4").tobytes() for part in (users, items)),
        notes=data.notes,
    )


def pool_length(n_items: int, pool_size: int, n_candidates: int) -> int:
    """The pool is rounded down to whole rounds."""
    size = min(checks.count("pool_size", pool_size, least=n_candidates), n_items)
    return size - size % n_candidates


def _default_candidates(available: int) -> int:
    """The usual number, or as many as a small table can fill."""
    return min(N_CANDIDATES, max(2, available))


def _playable_part(
    data: Interactions, candidates: str, n_candidates: int | None, pool_size: int, split: str | None
) -> tuple[Interactions, int | None]:
    """The table cut down to a half's users and to the items that can be offered to them."""
    users: Ints = np.arange(len(data.user_ids))
    shuffled = renumbering(len(data.item_ids), "items")
    popularity = np.bincount(data.click_items, minlength=len(shuffled))
    items = shuffled[np.argsort(-popularity[shuffled], kind="stable")]
    if split is not None:
        users, items = half_of_users(len(users), split), half_of_items(items, split)
    if candidates != "planted":
        available = min(checks.count("pool_size", pool_size), len(items))
        most = available // 2 if candidates == "fresh" else available
        if n_candidates is None:
            n_candidates = _default_candidates(most)
        if checks.count("n_candidates", n_candidates) > most:
            need = "twice n_candidates" if candidates == "fresh" else "n_candidates"
            raise SettingError(
                f"The pool has {available:,} items, and candidates={candidates!r} needs at least "
                f"{need}. Lower n_candidates from {n_candidates:,} to {most:,} or less."
            )
        items = items[: pool_length(len(items), pool_size, n_candidates)]
    part = restricted(data, np.sort(users), np.sort(items))
    if not len(part.click_users):
        raise SettingError(f"The table is too small to halve: its {split} half has no click")
    return part, n_candidates


def _fresh(
    clicked: ClickedPairs, n_users: int, n_items: int, n_live: int, rng: np.random.RandomState
) -> Iterator[Rounds]:
    """Users arrive in a cycle, and a window of live items slides along a shuffled queue.

    The window moves by its own length in one cycle, so each item meets each user at most once.
    """
    cycle, queue = rng.permutation(n_users), rng.permutation(n_items)
    n_rounds = n_users * (n_items // n_live - 1)
    for start in range(0, n_rounds, BLOCK):
        rounds = np.arange(start, min(start + BLOCK, n_rounds))
        users, oldest = cycle[rounds % n_users], rounds * n_live // n_users
        items = queue.take(permutations(rng, len(rounds), n_live) + oldest[:, None])
        rewards = clicked.holds(users, items).astype(np.float64)
        yield answered(users, items, rewards, means=rewards)


def _deal(
    clicked: ClickedPairs, n_users: int, pool: Ints, n_candidates: int, rng: np.random.RandomState
) -> Iterator[Rounds]:
    """Offer every user each item of the pool exactly once."""
    n_hands = len(pool) // n_candidates
    order = np.arange(n_users * n_hands, dtype=np.min_scalar_type(n_users * n_hands))
    rng.shuffle(order)
    # A user's deck is shuffled when they first arrive, so a short episode is cheap.
    decks = np.empty((min(n_users, BLOCK), len(pool)), dtype=np.min_scalar_type(len(pool)))
    deck_of, n_decks = np.full(n_users, -1), 0
    for start in range(0, len(order), BLOCK):
        users, hands = np.divmod(order[start : start + BLOCK].astype(np.int64), n_hands)
        newcomers = np.unique(users[deck_of[users] < 0])
        if n_decks + len(newcomers) > len(decks):
            decks.resize((min(n_users, len(decks) * 5 // 4 + BLOCK), len(pool)), refcheck=False)
        for user in newcomers.tolist():
            decks[n_decks], deck_of[user], n_decks = (
                rng.permutation(len(pool)),
                n_decks,
                n_decks + 1,
            )
        rows = deck_of[users] * n_hands + hands
        items = pool.take(decks.reshape(-1, n_candidates).take(rows, axis=0))
        rewards = clicked.holds(users, items).astype(np.float64)
        yield answered(users, items, rewards, means=rewards)


def _plant(
    clicked: ClickedPairs,
    click_users: Ints,
    click_items: Ints,
    n_items: int,
    n_candidates: int,
    rng: np.random.RandomState,
) -> Iterator[Rounds]:
    """Make a round of every click, among items that its user never clicked."""
    order = np.arange(len(click_users), dtype=np.min_scalar_type(len(click_users)))
    rng.shuffle(order)
    for start in range(0, len(order), BLOCK):
        clicks = order[start : start + BLOCK]
        users, rows = click_users[clicks], np.arange(len(clicks))
        items = np.empty((len(clicks), n_candidates), dtype=np.int64)
        items[:, 1:] = distinct_items(
            rng, len(clicks), n_candidates - 1, n_items, partial(_already, clicked, users)
        )
        slots = rng.randint(n_candidates, size=len(clicks), dtype=np.int64)
        items[:, 0] = items[rows, slots]
        items[rows, slots] = click_items[clicks]
        rewards = np.zeros(items.shape)
        rewards[rows, slots] = 1
        yield answered(users, items, rewards, means=rewards)


def _already(clicked: ClickedPairs, users: Ints, rounds: Ints, items: Ints) -> Bools:
    return clicked.holds(users[rounds], items)
