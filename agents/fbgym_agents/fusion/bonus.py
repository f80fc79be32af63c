"""The size of the exploration bonus, exploration · √(V log(1 + P · V)) for a variance V.

That form approximates a finite-horizon Gittins index. P is the precision that an item's remaining
picks could add, so the bonus fades when there is little time left to use what is learned.
"""

import numpy as np

from fbgym import Problem
from fbgym_agents.fusion.history import Appearances

# Where the candidates change each round, an item gets tried cheaply whenever the others are weak.
# In a fixed pool it never does, so the bonus grows with the share of all items that are on offer.
_FIXED_POOL = 1.7
# The repeat rate is the share of the last 2,000 picks whose item was among the 4 picks before.
_RECENT, _LAGS = 2000, 4
_PENDING = 0.5  # a pending pick lowers the bonus as this share of a reward would


class Bonus:
    """It reads only which items were rewarded and when, and never which were offered."""

    def __init__(self, problem: Problem, exploration: float) -> None:
        on_offer = min(problem.n_candidates / problem.n_items, 1)
        self._exploration = exploration * (1 + _FIXED_POOL * on_offer)
        self._horizon, self._n_slots = problem.horizon, problem.n_candidates
        self._precision = 1.0  # that a reward adds, on average
        self._n_rewarded, self._lifetime, self._repeat_rate = 1, 0.0, 0.0

    @property
    def pending_precision(self) -> float:
        return _PENDING * self._precision

    def settings(self, n_updates: int) -> tuple[float, float]:
        """The factor `exploration`, and the remaining precision P.

        An item's remaining picks lie between an even share of the rounds left and, if it stays on
        offer, every round of its lifetime. The repeat rate is near 1 only in the second case.
        """
        rounds_left = self._horizon - n_updates
        picks = rounds_left / self._n_rewarded if rounds_left > 0 else 0.0
        most_picks = rounds_left if rounds_left < self._lifetime else self._lifetime
        if most_picks > picks:
            picks += self._repeat_rate * (most_picks - picks)
        return self._exploration, picks * self._precision

    def learn(self, seen: Appearances, n_distinct: int, precision: float) -> None:
        """From the items of a refit's rounds, and the mean precision that their rewards added."""
        self._precision, self._n_rewarded = precision, n_distinct
        # Little's law: an item's lifetime is the number on offer over the rate of new items.
        self._lifetime = self._n_slots * len(seen.rounds) / n_distinct
        picks = seen.indexes[seen.rounds[-_RECENT:]]
        repeats = np.zeros(len(picks), dtype=bool)
        for lag in range(1, _LAGS + 1):
            repeats[lag:] |= picks[lag:] == picks[:-lag]
        self._repeat_rate = float(repeats.mean())
