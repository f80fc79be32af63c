"""Who and what the past rounds were about, with each distinct user or item kept once."""

from array import array

import numpy as np

from fbgym.arrays import Floats, Ints


class Appearances:
    """The users, or the items, of past rounds. One whose features change gets another row."""

    def __init__(self) -> None:
        self._rows: dict[tuple[int, bytes], int] = {}
        self._by_round = array("i")

    def add(self, index: int, features: Floats) -> None:
        self._by_round.append(self._rows.setdefault((index, features.tobytes()), len(self._rows)))

    def arrays(self) -> tuple[Ints, Ints, Floats]:
        """Each round's row, and each row's index and features."""
        indexes, features = zip(*self._rows, strict=True)
        table = np.frombuffer(b"".join(features), np.float32).reshape(len(indexes), -1)
        return np.array(self._by_round), np.array(indexes), table
