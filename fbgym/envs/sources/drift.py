"""Drift for the simulators: tastes turn gradually, and a shared trend changes abruptly."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from fbgym.arrays import Floats, Ints
from fbgym.seeding import stable_stream

QUARTER_TURN = 20_000  # the rounds in which an average pair of coordinates turns 90°, at drift=1
TREND_LIFETIME = 10_000  # the mean rounds between two change points, at drift=1
TREND_SIZE = 0.3  # the root mean square of the trend vector's length


class Drift:
    """The path of one world through time. Call it with consecutive blocks of rounds.

    Every taste vector undergoes the same rotation, which keeps their lengths and the angles
    between them, so the user graph stays true. A trend vector g is added to all of them, which
    adds (x, v) · g to an item's appeal for every user. It starts at 0.
    """

    def __init__(self, drift: float, size: int, world_seed: int) -> None:
        rng = stable_stream(world_seed, "drift")
        self._pairs = rng.permutation(size)[: size - size % 2].reshape(2, -1)
        self._speeds = drift * np.pi / 2 / QUARTER_TURN * rng.uniform(0.5, 1.5, size // 2)
        self._changes = _change_points(rng, TREND_LIFETIME / drift, size)
        self._trend: Floats = np.zeros(size)
        self._next_change, self._next_trend = next(self._changes)

    def moved(self, tastes: Floats, rounds: Ints) -> Floats:
        """For each round, the tastes of its user by then."""
        angles, (first, second) = rounds[:, None] * self._speeds, self._pairs
        cos, sin, moved = np.cos(angles), np.sin(angles), tastes.copy()
        moved[:, first] = cos * tastes[:, first] - sin * tastes[:, second]
        moved[:, second] = sin * tastes[:, first] + cos * tastes[:, second]
        trends = np.tile(self._trend, (len(rounds), 1))
        while self._next_change <= rounds[-1]:
            trends[rounds >= self._next_change] = self._trend = self._next_trend
            self._next_change, self._next_trend = next(self._changes)
        return moved + trends


def _change_points(
    rng: np.random.RandomState, lifetime: float, size: int
) -> Iterator[tuple[float, Floats]]:
    """When each trend starts, and its vector: once in each period, at a random point of it."""
    for period in count():
        start = (period + rng.uniform(0.25, 0.75)) * lifetime
        yield start, TREND_SIZE / np.sqrt(size) * rng.standard_normal(size)
