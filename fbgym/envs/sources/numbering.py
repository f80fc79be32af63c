"""Numbering users and items so that an index says nothing."""

import numpy as np

from fbgym.arrays import Floats, Ints
from fbgym.seeding import stable_stream

_STARTS = 256


def renumbering(size: int, what: str) -> Ints:
    """A fixed shuffle: new index i is old index `result[i]`."""
    return stable_stream(0, f"renumber {what}").permutation(size)


def neutral_start(popularity: Ints, pool: Ints, n_candidates: int) -> int:
    """The rotation of the shuffled items under which picking the lowest index is nearest chance.

    Popularity is so skewed that a shuffle alone can leave such a policy 20% from chance.
    """
    starts = np.unique(np.arange(_STARTS) * len(popularity) // _STARTS)
    gaps = [
        _gaps_from_chance(popularity[offered], offered.searchsorted(starts), n_candidates)
        for offered in (np.sort(pool), np.arange(len(popularity)))  # when dealt, and when planted
    ]
    return int(starts[np.maximum(*gaps).round(9).argmin()])


def _gaps_from_chance(clicks: Ints, starts: Ints, n_candidates: int) -> Floats:
    """For each rotation, how far that policy's expected reward over random is from 1."""
    later = np.arange(len(clicks) - 1, 0, -1)
    # The chance that the k-th item is the lowest of a round, for k = 0, 1, ...
    lowest = np.cumprod([n_candidates / len(clicks), *(1 - (n_candidates - 1) / later).clip(0)])
    twice = np.tile(clicks / max(clicks.mean(), 1e-9), 2)
    return np.array([abs(twice[start:][: len(clicks)] @ lowest - 1) for start in starts])
