"""The size of the exploration bonus, exploration · √(V log(1 + future · V)) for a variance V.

That form approximates a finite-horizon Gittins index. `future` is the precision that an item's
remaining picks could add, so the bonus fades when there is little time left to use what is learned.
"""

import numpy as np

from fbgym import Problem
from fbgym_agents.fusion.history import Appearances

# An item that meets new rivals in each round is tried at no cost when they are weak. One in a fixed
# pool never is, so the bonus grows by this factor times the share of all items that a round offers.
_FIXED_POOL = 1.7
_LAGS, _RECENT = 4, 2000  # a pick repeats if it is among the last few; the share is of recent picks
_PENDING = 0.5  # a pending pick lowers the bonus as this share of a reward would


class Bonus:
    """It reads only which items were rewarded and when, and never which were offered."""

    def __init__(self, problem: Problem, exploration: float) -> None:
        on_offer = min(problem.n_candidates / problem.n_items, 1)
        self._exploration = exploration * (1 + _FIXED_POOL * on_offer)
        self._horizon, self._n_slots = problem.horizon, problem.n_candidates
        self._precision = 1.0  # that a reward adds, on average
        self._n_rewarded, self._lifetime, self._persistence = 1, 0.0, 0.0

    @property
    def pending_precision(self) -> float:
        return _PENDING * self._precision

    def settings(self, n_updates: int) -> tuple[float, float]:
        """`exploration` and `future`."""
        left = self._horizon - n_updates
        picks = left / self._n_rewarded if left > 0 else 0.0  # if they are spread evenly
        # An item that stays on offer can be picked in every round of its life.
        stay = left if left < self._lifetime else self._lifetime
        if stay > picks:
            picks += self._persistence * (stay - picks)
        return self._exploration, picks * self._precision

    def learn(self, seen: Appearances, n_distinct: int, precision: float) -> None:
        """From the items of a refit's rounds, and the mean precision that their rewards added."""
        self._precision, self._n_rewarded = precision, n_distinct
        self._lifetime = self._n_slots * len(seen.rounds) / n_distinct  # by Little's law
        picks = seen.indexes[seen.rounds[-_RECENT:]]
        repeats = np.zeros(len(picks), dtype=bool)
        for lag in range(1, _LAGS + 1):
            repeats[lag:] |= picks[lag:] == picks[:-lag]
        self._persistence = float(repeats.mean())  # near 1 only where items stay on offer
