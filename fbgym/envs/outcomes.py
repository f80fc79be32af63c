"""What a pick or a slate earns. The environments, the tally and histories all look it up here."""

from typing import Any

import numpy as np

from fbgym.arrays import Floats, Ints
from fbgym.envs.rounds import Rounds


class Outcomes:
    """The outcome of every possible action in a block of rounds."""

    def __init__(self, rounds: Rounds) -> None:
        self.rounds = rounds
        self.best = rounds.best_means()  # None where the truth is unknown
        self.means = rounds.rewards if rounds.means is None else rounds.means

    def of(self, actions: Ints, start: int = 0) -> dict[str, Any]:
        """Fresh arrays of `rewards` and of each key of `info`, for the rounds from `start`."""
        block, rows = self.rounds, slice(start, start + len(actions))
        found: dict[str, Any] = {
            "scored": block.scored[rows].copy(),
            "baseline": block.baselines[rows].copy(),
        }
        if block.patience is None:
            n_slots = block.items.shape[1]
            cells = np.arange(rows.start * n_slots, rows.stop * n_slots, n_slots) + actions
            found["rewards"], expected = block.rewards.take(cells), self.means.take(cells)
            found["accepted"] = block.accepted.take(cells)
            found["weight"] = _taken(block.weights, cells)
        else:
            from fbgym.envs.cascade import read_slates  # it loads numba

            slates = np.ascontiguousarray(actions, dtype=np.int64)
            found["rewards"], found["n_read"], expected = read_slates(
                block.rewards, self.means, block.patience, start, slates
            )
            found["accepted"] = found["n_read"] > 0
            found["weight"] = found["accepted"].astype(np.float64)
            if self.best is not None:  # among slates that tie, rounding may put one above the best
                expected = np.minimum(expected, self.best[rows])
        if self.best is not None:
            found["regret"] = self.best[rows] - expected
        return found


def _taken(table: Floats, cells: Ints) -> Any:
    """`take` is quicker than `flat`, but would first expand a broadcast table."""
    return table.take(cells) if table.flags.c_contiguous else table.flat[cells]
