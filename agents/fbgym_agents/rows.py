"""A table that grows by one row at a time."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


class Rows:
    """Its capacity doubles when it is full, so a row costs the same however many there are."""

    def __init__(self, width: int, dtype: DTypeLike = np.float32) -> None:
        self._buffer = np.zeros((64, width), dtype)
        self._count = 0

    def __len__(self) -> int:
        return self._count

    @property
    def array(self) -> NDArray[Any]:
        return self._buffer[: self._count]

    def add(self) -> NDArray[Any]:
        """A new row of zeros, to be filled in place."""
        if self._count == len(self._buffer):
            self._buffer = np.concatenate([self._buffer, np.zeros_like(self._buffer)])
        self._count += 1
        row: NDArray[Any] = self._buffer[self._count - 1]
        return row
