"""Who and what the past rounds were about, with each distinct user or item kept once."""

from array import array

import numpy as np

from fbgym.arrays import Floats, Ints


class Appearances:
    """The users, or the items, of past rounds. One whose features change gets another row."""

    def __init__(self) -> None:
        self._rows: dict[tuple[int, bytes], int] = {}
        self._by_round, self._indexes, self._features = array("I"), array("q"), array("f")

    def add(self, index: int, features: Floats) -> None:
        packed = features.tobytes()
        self._by_round.append(self._rows.setdefault((index, packed), len(self._rows)))
        if len(self._rows) > len(self._indexes):
            self._indexes.append(index)
            self._features.frombytes(packed)

    def arrays(self) -> tuple[Ints, Ints, Floats]:
        """Each round's row, and each row's index and features."""
        features = np.array(self._features).reshape(len(self._indexes), -1)
        return np.array(self._by_round), np.array(self._indexes), features
