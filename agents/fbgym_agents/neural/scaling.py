"""Bringing a network's inputs to a standard size, whatever their unit."""

import numpy as np

from fbgym.arrays import Floats
from fbgym.jit import kernel


class Scaler:
    """Centres vectors, scales them to a mean square length of `length`², and puts a 1 before them.

    All coordinates share one factor, so principal components keep their order of importance.
    """

    def __init__(self, size: int, length: float) -> None:
        self._length, self._count = length, 0
        self._sums, self._squares = np.zeros(size), np.zeros(size)
        self._centre, self._factor = np.zeros(size, np.float32), 1.0

    def add(self, vectors: Floats) -> None:
        self._count += len(vectors)
        self._sums += vectors.sum(axis=0, dtype=np.float64)
        self._squares += np.square(vectors, dtype=np.float64).sum(axis=0)
        means, mean_squares = self._sums / self._count, self._squares / self._count
        variance = (mean_squares - means**2).sum()
        self._centre = means.astype(np.float32)
        if variance > 1e-12 * mean_squares.sum():  # or else they differ only by rounding
            self._factor = self._length / float(variance) ** 0.5

    def __call__(self, vectors: Floats) -> Floats:
        return _scaled(vectors, self._centre, self._factor)


@kernel
def _scaled(vectors: Floats, centre: Floats, factor: float) -> Floats:
    scaled = np.ones((len(vectors), 1 + len(centre)), np.float32)
    for row in range(len(vectors)):
        for column in range(len(centre)):
            scaled[row, 1 + column] = factor * (vectors[row, column] - centre[column])
    return scaled
