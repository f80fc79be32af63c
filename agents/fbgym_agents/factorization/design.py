"""From a table's rows to the terms of the model's formula."""

from collections.abc import Collection, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from fbgym.arrays import Floats, Ints
from fbgym.tables.column import labels, places_among
from fbgym_agents.factorization import columns
from fbgym_agents.factorization.ratings import Ratings
from fbgym_agents.factorization.sgd import Inputs
from fbgym_agents.factorization.timeline import Timeline

Rows: TypeAlias = "sparse.csr_array[np.float64]"


class Biases:
    """Lays the biases of the chosen terms end to end in one vector."""

    def __init__(
        self, ratings: Ratings, terms: Collection[str], days: Floats | None, n_time_bins: int
    ) -> None:
        self.sizes: dict[str, int] = {}
        self._timeline = None
        if "biases" in terms:
            self.sizes |= {"user": ratings.n_users, "item": ratings.n_items}
        if days is not None:
            self._timeline = Timeline(ratings.users, ratings.items, days, n_time_bins)
            self.sizes |= {
                "user drift": ratings.n_users,
                "user day": len(self._timeline.user_days),
                "item period": len(self._timeline.item_periods),
            }

    def inputs(self, users: Ints, items: Ints, days: Floats | None) -> Inputs:
        """A bias that was not fitted, or needs a time that is not given, has an input of 0."""
        members = {"user": users, "item": items}
        drift: Floats = np.zeros(len(users))
        if self._timeline is not None and days is not None:
            drift = self._timeline.drift(users, days)
            members["user drift"] = users
            members["user day"] = self._timeline.user_day(users, days)
            members["item period"] = self._timeline.item_period(items, days)
        slots = np.zeros((len(users), len(self.sizes)), np.int64)
        inputs = np.zeros(slots.shape, np.float32)
        start = 0
        for column, (kind, size) in enumerate(self.sizes.items()):
            if kind in members:
                slots[:, column] = start + members[kind].clip(0)
                inputs[:, column] = drift if kind == "user drift" else members[kind] >= 0
            start += size
        return Inputs(slots, inputs, drift)


def implicit_feedback(ratings: Ratings) -> Rows:
    """Users × items: |N(u)|^(-1/2) for each item in N(u)."""
    rated = _membership(ratings.users, ratings.items, (ratings.n_users, ratings.n_items))
    counts = np.diff(rated.indptr)
    rated.data /= np.sqrt(np.repeat(counts, counts))
    return rated


class Attributes:
    """Numbers the values of some columns. An empty cell, or a missing column, is no attribute."""

    def __init__(self, table: pd.DataFrame, names: Sequence[str]) -> None:
        self._values = {name: labels(columns.column(table, name))[0] for name in names}
        self.size = sum(map(len, self._values.values()))

    def held(self, table: pd.DataFrame, owners: Ints, n_owners: int) -> Rows:
        """Owners × attributes: 1 where any row of that owner has the attribute."""
        held = [sparse.csr_array((n_owners, 0))]
        for name, values in self._values.items():
            filled = table if name in table else table.assign(**{name: None})
            codes = places_among(values, columns.column(filled, name))
            known = codes >= 0
            held.append(_membership(owners[known], codes[known], (n_owners, len(values))))
        return sparse.hstack(held, format="csr")


def _membership(rows: Ints, members: Ints, shape: tuple[int, int]) -> Rows:
    matrix = sparse.csr_array((np.ones(len(rows)), (rows, members)), shape=shape)
    matrix.data[:] = 1  # repeats were summed
    return matrix
