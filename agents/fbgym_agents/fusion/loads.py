"""The linear map from beliefs to the weights of the history's users, or of its items."""

from typing import NamedTuple

import numpy as np

from fbgym.arrays import Floats, Ints
from fbgym.jit import kernel


class Entries(NamedTuple):
    """A sparse matrix. SciPy's would take longer to make than a short history takes to refit."""

    rows: Ints
    columns: Ints
    values: Floats
    shape: tuple[int, int]

    def transposed(self) -> "Entries":
        return Entries(self.columns, self.rows, self.values, self.shape[::-1])

    def times(self, terms: Floats) -> Floats:
        return _product(self.rows, self.columns, self.values, self.shape[0], terms)


class Loads(NamedTuple):
    """Dense for the beliefs that all share, which come first, and sparse for the others."""

    dense: Floats
    stages: tuple[Entries, ...]  # the sparse part's factors, in the order that they apply

    @property
    def n_distinct(self) -> int:
        """The users, or the items, that the rows are of."""
        return self.stages[-1].shape[1]

    def squared(self) -> "Loads":
        """Each entry squared. No two paths through the stages may meet."""
        stages = (stage._replace(values=stage.values**2) for stage in self.stages)
        return Loads(self.dense**2, tuple(stages))

    def spread(self, by_belief: Floats) -> Floats:
        n_shared = self.dense.shape[1]
        by_row = by_belief[n_shared:]
        for stage in self.stages:
            by_row = stage.times(by_row)
        if n_shared:
            by_row += self.dense @ by_belief[:n_shared]
        return by_row

    def gather(self, by_row: Floats) -> Floats:
        """The transpose of `spread`."""
        by_belief = by_row
        for stage in reversed(self.stages):
            by_belief = stage.transposed().times(by_belief)
        return np.vstack([self.dense.T @ by_row, by_belief]) if self.dense.shape[1] else by_belief


@kernel
def _product(rows: Ints, columns: Ints, values: Floats, n_rows: int, terms: Floats) -> Floats:
    sums = np.zeros((n_rows, terms.shape[1]), np.float32)
    for entry in range(len(values)):
        row, column, value = rows[entry], columns[entry], values[entry]
        for k in range(terms.shape[1]):
            sums[row, k] += value * terms[column, k]
    return sums
