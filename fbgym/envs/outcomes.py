"""What a pick or a slate earns. The environments, the tally and histories all look it up here."""

from typing import Any

import numpy as np

from fbgym.arrays import Ints
from fbgym.envs.rounds import Rounds


class Outcomes:
    """The outcome of every possible action in a block of rounds."""

    def __init__(self, rounds: Rounds) -> None:
        self.rounds = rounds
        self.regrets = rounds.regrets() if rounds.patience is None else None  # by slot
        self.chances = rounds.rewards if rounds.means is None else rounds.means

    def of(self, actions: Ints, start: int = 0) -> dict[str, Any]:
        """Fresh arrays of `rewards` and of each key of `info`, for the rounds from `start`."""
        block, rows = self.rounds, slice(start, start + len(actions))
        found: dict[str, Any] = {
            "scored": block.scored[rows].copy(),
            "baseline": block.baselines[rows].copy(),
        }
        if block.patience is None:
            picked = np.arange(rows.start, rows.stop), actions
            found["rewards"], found["accepted"] = block.rewards[picked], block.accepted[picked]
            found["weight"] = block.weights[picked]
            if self.regrets is not None:
                found["regret"] = self.regrets[picked]
            return found

        from fbgym.envs.cascade import read_slates

        slates = np.ascontiguousarray(actions, dtype=np.int64)
        found["rewards"], found["n_read"], expected = read_slates(
            block.rewards, self.chances, block.patience, start, slates
        )
        found["accepted"] = found["n_read"] > 0
        found["weight"] = found["accepted"].astype(np.float64)
        if block.best_slates is not None:
            found["regret"] = np.maximum(block.best_slates[rows] - expected, 0)
        return found
