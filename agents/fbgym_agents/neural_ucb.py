"""NeuralUCB (Zhou, Li and Gu 2020), with the diagonal approximation of their experiments."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from fbgym import Observation, Range, SearchSpace, checks
from fbgym.arrays import Floats, Ints
from fbgym.jit import kernel
from fbgym_agents.contexts import without_padding
from fbgym_agents.neural.agent import NeuralAgent
from fbgym_agents.neural.network import Activations


@dataclass(eq=False)
class NeuralUCB(NeuralAgent):
    """A network's prediction, plus a bonus from its gradient in the weights.

    score = f + α √(Σ g² / Z), where g is f's gradient in the weights. Z is `precisions`: it starts
    at each weight's λ, and an update adds m g², for m hidden units. With that factor the variance
    of a row whose gradients are alike falls as 1 / its picks, as it would under the full matrix.
    """

    search_space: ClassVar[SearchSpace] = {
        "alpha": Range(0.1, 10.0, log=True),
        **NeuralAgent.search_space,
    }

    alpha: float = 1.5

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("alpha", self.alpha)
        self.precisions = self.ridges[:, None].repeat(self.network.weights.shape[1], axis=1)

    def predict(self, obs: Observation) -> tuple[Floats, Floats]:
        """Each slot's f and √(Σ g² / Z)."""
        found = self.activations(obs)
        return found.f, _deviations(self.precisions, *found)

    def scores(self, obs: Observation) -> Floats:
        means, deviations = self.predict(obs)
        return without_padding(means + self.alpha * deviations, obs["items"])

    def _observe(self, shown: Activations, target: float) -> None:
        _add_squared_gradient(self.precisions, *shown)


@kernel
def _deviations(
    precisions: Floats,
    user_row: int,
    item_rows: Ints,
    c: Floats,
    x: Floats,
    f: Floats,
    h: Floats,
    df_da: Floats,
    df_db: Floats,
) -> Floats:
    """A layer's gradient is an outer product, so its Σ g² / Z is one product of matrices."""
    one = np.float32(1)
    inverse = one / precisions[: len(c) + x.shape[1] + 1]
    of_a = (c * c) @ inverse[: len(c)] + one / precisions[user_row]
    of_b, of_w = (x * x) @ inverse[len(c) : -1], inverse[-1]
    variances = np.empty(len(f), np.float32)
    for slot, item_row in enumerate(item_rows):
        total = np.float32(0)
        for unit in range(len(of_w)):
            total += h[slot, unit] ** 2 * of_w[unit] + df_da[slot, unit] ** 2 * of_a[unit]
            total += df_db[slot, unit] ** 2 * (of_b[slot, unit] + one / precisions[item_row, unit])
        variances[slot] = total
    return np.sqrt(variances)


@kernel
def _add_squared_gradient(
    precisions: Floats,
    user_row: int,
    item_rows: Ints,
    c: Floats,
    x: Floats,
    f: Floats,
    h: Floats,
    df_da: Floats,
    df_db: Floats,
) -> None:
    one = np.ones(1, np.float32)
    _add_squares(precisions, 0, c, df_da[0])
    _add_squares(precisions, len(c), x[0], df_db[0])
    _add_squares(precisions, len(c) + x.shape[1], one, h[0])
    _add_squares(precisions, user_row, one, df_da[0])
    _add_squares(precisions, item_rows[0], one, df_db[0])


@kernel
def _add_squares(precisions: Floats, first_row: int, inputs: Floats, slopes: Floats) -> None:
    n_units = np.float32(len(slopes))
    for at, value in enumerate(inputs):
        row = precisions[first_row + at]
        for unit in range(len(slopes)):
            row[unit] += n_units * (value * slopes[unit]) ** 2
