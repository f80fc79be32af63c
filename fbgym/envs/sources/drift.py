"""Drift for the simulators: tastes turn gradually, and a shared trend changes abruptly."""

import math
from collections.abc import Iterator
from itertools import count

import numpy as np

from fbgym.arrays import Floats
from fbgym.envs.source import BLOCK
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
        # Each pair of coordinates is a complex number, which turns at a speed of its own.
        self._paired = rng.permutation(size)[: size - size % 2].reshape(2, -1).T.ravel()
        self._speeds = drift * np.pi / 2 / QUARTER_TURN * rng.uniform(0.5, 1.5, size // 2)
        self._turns = np.exp(1j * np.arange(BLOCK)[:, None] * self._speeds)
        self._changes = _change_points(rng, TREND_LIFETIME / drift, size)
        self._trend: Floats = np.zeros(size)
        self._next_change, self._next_trend = next(self._changes)

    def moved(self, tastes: Floats, start: int) -> Floats:
        """Row i of `tastes`, as it will be in round `start + i`. It has at most `BLOCK` rows."""
        pairs = tastes.take(self._paired, axis=1).view(np.complex128)
        pairs *= self._turns[: len(tastes)] * np.exp(1j * start * self._speeds)
        moved = tastes.copy()
        moved[:, self._paired] = pairs.view(np.float64)
        moved += self._trend
        while self._next_change <= start + len(tastes) - 1:
            moved[math.ceil(self._next_change) - start :] += self._next_trend - self._trend
            self._trend = self._next_trend
            self._next_change, self._next_trend = next(self._changes)
        return moved


def _change_points(
    rng: np.random.RandomState, lifetime: float, size: int
) -> Iterator[tuple[float, Floats]]:
    """When each trend starts, and its vector: once in each period, at a random point of it."""
    for period in count():
        start = (period + rng.uniform(0.25, 0.75)) * lifetime
        yield start, TREND_SIZE / np.sqrt(size) * rng.standard_normal(size)
