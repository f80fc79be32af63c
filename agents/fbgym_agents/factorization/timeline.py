"""What a rating's time means to the model: a drift, an item's period and a user's day."""

import numpy as np
import pandas as pd

from fbgym.arrays import Floats, Ints

_DRIFT_EXPONENT = 0.4


class Timeline:
    """The times of the training rows. A user or item of -1 is unseen, and so is an answer of -1."""

    def __init__(self, users: Ints, items: Ints, days: Floats, n_bins: int) -> None:
        spans = pd.Series(days).groupby(users).agg(["min", "mean", "max"])
        self._first, self._middle, self._last = spans.to_numpy().T
        half_span = np.maximum(self._middle - self._first, self._last - self._middle)
        self._half_span = np.where(self._last > self._first, half_span, np.inf)
        self._edges = np.linspace(days.min(), days.max(), n_bins + 1)[1:-1]
        self.item_periods = self._period_keys(items, days).unique()
        self.user_days = self._day_keys(users, days).unique()

    def drift(self, users: Ints, days: Floats) -> Floats:
        """sign(t − t̄)|t − t̄|^0.4, scaled into [−1, 1] and constant outside the user's history."""
        gap = np.clip(days, self._first[users], self._last[users]) - self._middle[users]
        drift = np.sign(gap) * np.abs(gap / self._half_span[users]) ** _DRIFT_EXPONENT
        return np.where(users >= 0, drift, 0.0)

    def item_period(self, items: Ints, days: Floats) -> Ints:
        return self.item_periods.get_indexer(self._period_keys(items, days))

    def user_day(self, users: Ints, days: Floats) -> Ints:
        return self.user_days.get_indexer(self._day_keys(users, days))

    def _period_keys(self, items: Ints, days: Floats) -> pd.Index:
        return _pair_keys(items, np.searchsorted(self._edges, days))

    def _day_keys(self, users: Ints, days: Floats) -> pd.Index:
        return _pair_keys(users, np.floor(days).astype(np.int64))


def _pair_keys(members: Ints, times: Ints) -> pd.Index:
    return pd.Index((members << 32) + times)
