"""The rounds so far, with the features of each distinct user and item kept once."""

from array import array
from typing import NamedTuple

import numpy as np

from fbgym.arrays import Floats, Ints


class Appearances(NamedTuple):
    """The users, or the items, of some rounds. One whose features change has several rows."""

    rounds: Ints  # each round's row
    indexes: Ints  # each row's user or item
    features: Floats


class Log:
    """New rounds are only appended, and are matched to their rows when the log is next read."""

    def __init__(self, n_features: int) -> None:
        self._indexes, self._features = array("q"), bytearray()
        self._record = np.dtype([("index", np.int64), ("features", np.float32, (n_features,))])
        self._rows: dict[bytes, int] = {}  # from a record to its row
        self._rounds = array("I")

    def add(self, index: int | Ints, features: Floats) -> None:
        """One round, or arrays of several. The features must be float32."""
        if isinstance(index, int):
            self._indexes.append(index)
        else:
            self._indexes.fromlist(index.tolist())
        self._features += features.tobytes()

    def since(self, start: int) -> Appearances:
        """The rounds from this one on."""
        new, rows = np.empty(len(self._indexes), self._record), self._rows
        new["index"] = self._indexes
        new["features"] = np.frombuffer(self._features, np.float32).reshape(new["features"].shape)
        self._indexes, self._features = array("q"), bytearray()
        keys = new.view(f"V{new.itemsize}").tolist()
        self._rounds.extend([rows.setdefault(key, len(rows)) for key in keys])
        records, rounds = (
            np.frombuffer(b"".join(rows), self._record),
            np.array(self._rounds[start:]),
        )
        if start:
            kept, renumbered = np.unique_inverse(rounds)
            records, rounds = records[kept], renumbered.astype(np.uint32)
        return Appearances(rounds, records["index"].copy(), records["features"].copy())
