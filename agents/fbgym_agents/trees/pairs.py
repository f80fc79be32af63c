"""Sums for each pair of a user and an item, in memory that grows only with the pairs seen."""

import numpy as np

from fbgym.arrays import Floats, Ints
from fbgym.jit import kernel

_EMPTY = -1


class PairSums:
    """The count and the sum of the values added to each pair: a hash table with linear probing."""

    def __init__(self, n_items: int) -> None:
        self._n_items, self._n_pairs = n_items, 0
        self._keys, self._sums = np.full(64, _EMPTY), np.zeros((64, 2), np.float32)

    def of(self, user: int, items: Ints) -> Floats:
        """(items, 2): the count and the sum."""
        return _look_up(self._keys, self._sums, user * self._n_items, items)

    def add(self, users: Ints, item: int, value: float) -> None:
        while 2 * (self._n_pairs + len(users)) > len(self._keys):
            self._keys, self._sums = _doubled(self._keys, self._sums)
        self._n_pairs += _add(self._keys, self._sums, users * self._n_items + item, value)


@kernel
def _position(keys: Ints, key: int) -> int:
    """Where the key is, or the empty place where it belongs. The table's size is a power of 2."""
    at = (key * 0x2545F4914F6CDD1D >> 29) & (len(keys) - 1)
    while keys[at] != key and keys[at] != _EMPTY:
        at = (at + 1) & (len(keys) - 1)
    return at


@kernel
def _look_up(keys: Ints, sums: Floats, first_key: int, items: Ints) -> Floats:
    found = np.zeros((len(items), 2), np.float32)
    for slot, item in enumerate(items):
        if item >= 0:
            at = _position(keys, first_key + item)
            found[slot, 0], found[slot, 1] = sums[at, 0], sums[at, 1]
    return found


@kernel
def _add(keys: Ints, sums: Floats, added: Ints, value: float) -> int:
    n_new = 0
    for key in added:
        at = _position(keys, key)
        n_new += keys[at] == _EMPTY
        keys[at] = key
        sums[at, 0] += 1
        sums[at, 1] += value
    return n_new


@kernel
def _doubled(keys: Ints, sums: Floats) -> tuple[Ints, Floats]:
    new_keys, new_sums = np.full(2 * len(keys), _EMPTY), np.zeros((2 * len(keys), 2), np.float32)
    for old, key in enumerate(keys):
        if key != _EMPTY:
            at = _position(new_keys, key)
            new_keys[at], new_sums[at, 0], new_sums[at, 1] = key, sums[old, 0], sums[old, 1]
    return new_keys, new_sums
