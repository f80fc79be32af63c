"""Draws that several sources share."""

from collections.abc import Callable

import numpy as np

from fbgym.arrays import Bools, Ints


def distinct_items(
    rng: np.random.RandomState,
    n_rounds: int,
    n_slots: int,
    n_items: int,
    forbidden: Callable[[Ints, Ints], Bools] | None = None,
) -> Ints:
    """For each round, `n_slots` distinct uniform items in random order.

    `forbidden(rounds, items)` marks the items that those rounds must not offer.
    """
    if 2 * n_slots > n_items and forbidden is None:  # redrawing would take long
        return np.argsort(rng.random_sample((n_rounds, n_items)), kind="stable")[:, :n_slots]
    items = rng.randint(n_items, size=(n_rounds, n_slots), dtype=np.int32)
    unsure, trial = np.arange(n_rounds), items
    while len(unsure):
        rows, slots = _repeats(trial, n_items)
        if forbidden is not None:
            barred = np.flatnonzero(forbidden(unsure, trial))
            rows, slots = np.divmod(np.union1d(rows * n_slots + slots, barred), n_slots)
        items[unsure[rows], slots] = rng.randint(n_items, size=len(rows), dtype=np.int32)
        unsure = unsure[np.unique(rows)]
        trial = items[unsure]
    return items.astype(np.int64)


def _repeats(items: Ints, n_items: int) -> tuple[Ints, Ints]:
    """The row and slot of each item that an earlier slot of its row also holds."""
    n_slots = items.shape[1]
    bits = n_slots.bit_length()
    kind = np.int32 if n_items << bits < 2**31 else np.int64
    keys = (items.astype(kind) << bits) | np.arange(n_slots, dtype=kind)
    keys.sort()
    ordered = keys.ravel() >> bits
    later = np.flatnonzero(ordered[1:] == ordered[:-1]) + 1
    later = later[later % n_slots > 0]
    return later // n_slots, keys.ravel()[later] & ((1 << bits) - 1)


def permutations(rng: np.random.RandomState, n_rounds: int, n_slots: int) -> Ints:
    """For each round, the numbers below `n_slots` in random order."""
    low_bits = np.uint32((1 << n_slots.bit_length()) - 1)
    keys = rng.randint(2**32, size=(n_rounds, n_slots), dtype=np.uint32)
    keys &= ~low_bits
    keys |= np.arange(n_slots, dtype=np.uint32)  # one sort, with no ties left to the machine
    keys.sort()
    return keys & low_bits


def shuffled_slots(rng: np.random.RandomState, items: Ints) -> Ints:
    """Each row's candidates in random order, with its padding last."""
    keys = rng.randint(2**31, size=items.shape, dtype=np.uint32).astype(np.int64)
    keys |= (items < 0) << 31
    packed = (keys << 31) | (items + 1)  # one sort, with no ties left to the machine
    packed.sort()
    shuffled: Ints = (packed & (2**31 - 1)) - 1
    return shuffled
