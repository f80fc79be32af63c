"""The test and tuning halves of a table, which share no user and no item."""

from dataclasses import replace

import numpy as np

from fbgym import checks
from fbgym.arrays import Ints
from fbgym.errors import SettingError
from fbgym.seeding import stable_stream
from fbgym.tables.interactions import Interactions

SPLITS = ("test", "tune")


def half_of_users(n_users: int, split: str) -> Ints:
    """The users of one half, by a fixed shuffle. With an odd number, tuning gets the last."""
    side = SPLITS.index(checks.one_of("split", split, SPLITS))
    if n_users < 2:
        raise SettingError(f"split={split!r} halves the users, but the table has only one")
    shuffled = stable_stream(0, "halve users").permutation(n_users)
    return np.split(shuffled, [n_users // 2])[side]


def half_of_items(ranked: Ints, split: str) -> Ints:
    """One item from each pair of neighbours in `ranked`, by a fixed coin toss.

    An item's half does not depend on the protocol, so one task's tuning half is disjoint from
    the test half of every task on the same table.
    """
    side = SPLITS.index(checks.one_of("split", split, SPLITS))
    n_pairs = len(ranked) // 2
    if n_pairs < 2:
        raise SettingError(
            f"split={split!r} needs at least 4 items, and the table has {len(ranked)}"
        )
    tosses = stable_stream(0, "halve items").randint(2, size=n_pairs, dtype=np.int64)
    return ranked[2 * np.arange(n_pairs) + (tosses ^ side)]


def restricted(data: Interactions, users: Ints, items: Ints) -> Interactions:
    """The table of these users and items alone, numbered in the order given."""
    click_users = _new_numbers(users, len(data.user_ids)).take(data.click_users)
    click_items = _new_numbers(items, len(data.item_ids)).take(data.click_items)
    kept = (click_users >= 0) & (click_items >= 0)
    return replace(
        data,
        user_ids=data.user_ids[users],
        item_ids=data.item_ids[items],
        click_users=click_users[kept],
        click_items=click_items[kept],
        item_features=data.item_features[items],
        graph=None if data.graph is None else data.graph[users][:, users],
        item_names=None if data.item_names is None else data.item_names[items],
    )


def _new_numbers(kept: Ints, size: int) -> Ints:
    numbers = np.full(size, -1, dtype=np.int32)
    numbers[kept] = np.arange(len(kept))
    return numbers
