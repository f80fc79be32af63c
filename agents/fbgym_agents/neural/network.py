"""A network of one hidden layer, on the ids and the features of a user and an item.

    a = P_u + Uᵀc,   b = Q_i + Vᵀx,   h = (relu(a + b), ½(a + b)², a ⊙ b),   f = w·h

A third of the units take each of the three forms. P and Q are embeddings, c is the user's context,
and x is a constant followed by the item's features.

PyTorch differentiates it for training. Picking needs a gradient for every candidate, so for that
a kernel gives them all in closed form.
"""

from typing import NamedTuple

import numpy as np
import torch

from fbgym import Problem, checks
from fbgym.arrays import Floats, Ints
from fbgym.jit import kernel


class Activations(NamedTuple):
    """One user's inputs and several items', with what the network makes of each item."""

    user_row: int  # in `Network.weights`
    item_rows: Ints
    c: Floats
    x: Floats
    f: Floats
    h: Floats  # ∂f/∂w
    df_da: Floats  # ∂f/∂P_u, and ∂f/∂U is its outer product with c
    df_db: Floats  # ∂f/∂Q_i, and ∂f/∂V is its outer product with x


class Network:
    """`weights` has a column for each unit. Its rows are U, V and w (the dense rows), P and Q."""

    def __init__(
        self, problem: Problem, rng: np.random.Generator, context_size: int, width: int
    ) -> None:
        self.context_size, self.n_dense = context_size, context_size + problem.n_features + 2
        self.first_item = self.n_dense + problem.n_users
        n_rows, n_units = self.first_item + problem.n_items, 3 * width
        checks.fits_in_memory("The network", 8 * n_rows * n_units, "Lower width.")
        self.weights = np.zeros((n_rows, n_units), np.float32)
        # Units start in equal pairs with opposite output weights, so that f starts at 0.
        drawn = rng.normal(0, 0.2, (self.n_dense - 1, n_units // 2))
        drawn[0] *= 4  # the biases, through which an item's embedding speaks to every user
        self.weights[: self.n_dense - 1] = drawn.repeat(2, axis=1)
        self.weights[self.n_dense - 1] = np.resize([0.8, -0.8], n_units) / np.sqrt(n_units)

    def activations(self, user: int, c: Floats, items: Ints, x: Floats) -> Activations:
        user_row, item_rows = self.n_dense + user, self.first_item + items
        found = _activations(self.weights, user_row, item_rows, c, x)
        return Activations(user_row, item_rows, c, x, *found)

    def for_each_row(self, dense: float, users: float, items: float) -> Floats:
        values = np.full(len(self.weights), items, np.float32)
        values[: self.first_item], values[: self.n_dense] = users, dense
        return values

    def rows_of(self, users: Ints, items: Ints) -> Ints:
        """The rows of `weights` that these pairs read: the dense ones, the users', the items'."""
        dense = np.arange(self.n_dense)
        return np.concatenate([dense, self.n_dense + users, self.first_item + items])

    def forward(
        self, rows: torch.Tensor, inputs: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """f and h for several pairs, from their `rows_of` the weights and their inputs (c, x)."""
        sizes = [self.context_size, self.n_dense - 1 - self.context_size]
        c, x = inputs.split(sizes, dim=1)
        u, v, w, p, q = rows.split([*sizes, 1, len(inputs), len(inputs)])
        a, b = p.addmm(c, u).chunk(3, dim=1), q.addmm(x, v).chunk(3, dim=1)
        h = torch.cat([(a[0] + b[0]).relu(), (a[1] + b[1]).square() / 2, a[2] * b[2]], dim=1)
        return h.mv(w.view(-1)), h


@kernel
def _activations(
    weights: Floats, user_row: int, item_rows: Ints, c: Floats, x: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    output_row, width = len(c) + x.shape[1], weights.shape[1] // 3
    a = (weights[user_row] + c @ weights[: len(c)]).reshape(3, width)
    w, all_b = weights[output_row].reshape(3, width), x @ weights[len(c) : output_row]
    found = np.empty((3, len(x), 3, width), np.float32)
    h, df_da, df_db = found[0], found[1], found[2]
    for slot, item_row in enumerate(item_rows):
        for unit in range(3 * width):
            all_b[slot, unit] += weights[item_row, unit]
        b = all_b[slot].reshape(3, width)
        for unit in range(width):
            is_on = np.float32(a[0, unit] + b[0, unit] > 0)
            h[slot, 0, unit] = is_on * (a[0, unit] + b[0, unit])
            df_da[slot, 0, unit] = df_db[slot, 0, unit] = w[0, unit] * is_on
        for unit in range(width):
            total = a[1, unit] + b[1, unit]
            h[slot, 1, unit] = total * total / np.float32(2)
            df_da[slot, 1, unit] = df_db[slot, 1, unit] = w[1, unit] * total
        for unit in range(width):
            h[slot, 2, unit] = a[2, unit] * b[2, unit]
            df_da[slot, 2, unit] = w[2, unit] * b[2, unit]
            df_db[slot, 2, unit] = w[2, unit] * a[2, unit]
    flat = found.reshape(3, len(x), 3 * width)
    f = np.empty(len(x), np.float32)
    for slot in range(len(x)):  # BLAS would round equal rows differently, and so break ties
        f[slot] = np.dot(flat[0, slot], weights[output_row])
    return f, flat[0], flat[1], flat[2]
