"""A set of (user, item) pairs, with a membership test for whole arrays."""

import numpy as np

from fbgym.arrays import Bools, Ints

_LARGEST_EXACT = 1 << 22  # pairs; beyond this, a table of all of them no longer stays in cache


class ClickedPairs:
    """Binary search in sorted keys, after a Bloom filter of one hash has ruled out most pairs.

    A small table's filter has a cell for every pair, so it is exact and no search is needed.
    """

    def __init__(self, users: Ints, items: Ints, n_users: int, n_items: int) -> None:
        self._n_items, self._exact = n_items, n_users * n_items <= _LARGEST_EXACT
        self._keys = np.sort(users.astype(np.int64) * n_items + items)
        n_cells = n_users * n_items if self._exact else 32 * len(users)
        self._filter = np.zeros(1 << min(27, n_cells.bit_length()), dtype=bool)
        self._filter[self._keys & (len(self._filter) - 1)] = True

    def pairs(self) -> tuple[Ints, Ints]:
        """The users and the items, in order."""
        return np.divmod(self._keys, self._n_items)

    def holds(self, users: Ints, items: Ints) -> Bools:
        """Whether each of the (B,) users clicked each of their (B, C) items."""
        keys = users[:, None].astype(np.int64) * self._n_items + items
        if self._exact:
            return self._filter.take(keys)
        held = self._filter.take(keys & (len(self._filter) - 1))
        maybe = np.flatnonzero(held)
        sought = keys.take(maybe)
        held.put(maybe, self._keys.take(self._keys.searchsorted(sought), mode="clip") == sought)
        return held
