"""The design matrix that maps a posterior's rows to the weights of the history's users or items."""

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

    def matvec(self, terms: Floats) -> Floats:
        return _product(self.rows, self.columns, self.values, self.shape[0], terms)

    def rmatvec(self, terms: Floats) -> Floats:
        return _product(self.columns, self.rows, self.values, self.shape[1], terms)


class Design(NamedTuple):
    """Dense in the columns of the global weights, which come first, and sparse in the others."""

    dense: Floats
    factors: tuple[Entries, ...]  # of the sparse part, in the order that they apply; none for I

    def squared(self) -> "Design":
        """Each entry squared, given that each is a single product of the factors' entries."""
        factors = (factor._replace(values=factor.values**2) for factor in self.factors)
        return Design(self.dense**2, tuple(factors))

    def matvec(self, by_column: Floats) -> Floats:
        """The product with `by_column`, which may be a view of it."""
        n_global = self.dense.shape[1]
        by_row = by_column[n_global:]
        for factor in self.factors:
            by_row = factor.matvec(by_row)
        if n_global:
            by_row += self.dense @ by_column[:n_global]
        return by_row

    def rmatvec(self, by_row: Floats) -> Floats:
        """The transpose of `matvec`."""
        by_column = by_row
        for factor in reversed(self.factors):
            by_column = factor.rmatvec(by_column)
        if self.dense.shape[1]:
            return np.concatenate([self.dense.T @ by_row, by_column])
        return by_column


@kernel
def _product(rows: Ints, columns: Ints, values: Floats, n_rows: int, terms: Floats) -> Floats:
    sums = np.zeros((n_rows, terms.shape[1]), np.float32)
    for entry in range(len(values)):
        row, column, value = rows[entry], columns[entry], values[entry]
        for k in range(terms.shape[1]):
            sums[row, k] += value * terms[column, k]
    return sums
