"""Steps on the rows of the network that some rounds read, and on no others."""

import numpy as np

from fbgym.arrays import Floats, Ints
from fbgym.jit import kernel
from fbgym_agents.neural.network import Activations, Network

_OUTPUT_RATE = 0.2  # of the other dense rows' rate, since each output weight moves f far more
_FIRST_SQUARE = 14.0  # where Adagrad's sums of squared gradients start
_REPLAY_RATE = 0.3  # the part of a Gauss-Newton step that an embedding takes on a replayed round


class Optimiser:
    """Minimises ½ Σ (f − target)² over the history, plus ½ λ ‖row − its start‖² for each row.

    The dense rows follow Adagrad. An embedding takes Gauss-Newton steps, with one curvature for all
    its weights: λ + Σ ‖∂f/∂row‖² over the rounds that read it.
    """

    def __init__(self, network: Network, learning_rate: float, ridges: Floats) -> None:
        """`ridges` holds each row's λ."""
        self._start = network.weights[: network.n_dense].copy()
        self._rates = np.full((network.n_dense, 1), learning_rate, np.float32)
        self._rates[-1] *= _OUTPUT_RATE
        self._squares = np.full_like(self._start, _FIRST_SQUARE)
        self._ridges, self._curvatures = ridges.copy(), ridges.astype(np.float64)
        self._reads, self._n_rounds = np.zeros(len(ridges), np.int64), 0

    def add_round(self, weights: Floats, shown: Activations, target: float) -> None:
        """A round joins the history, and its two embeddings learn from it at once."""
        self._n_rounds += 1
        rows, residual = (shown.user_row, shown.item_rows.item()), target - shown.f.item()
        slopes = shown.df_da[0], shown.df_db[0]
        _fit_round(weights, self._curvatures, self._reads, rows, slopes, residual)

    def step(self, weights: Floats, rows: Ints, gradient: Floats) -> None:
        """`rows` are a minibatch's `Network.rows_of`, and `gradient` its loss's in each of them.

        A row's penalty is spread over the rounds that read it.
        """
        n_dense = len(self._start)
        share = (len(rows) - n_dense) / 2 / self._n_rounds
        dense = gradient[:n_dense] + share * self._ridges[0] * (weights[:n_dense] - self._start)
        self._squares += dense**2
        weights[:n_dense] -= self._rates * dense / np.sqrt(self._squares)
        rows, gradient = rows[n_dense:], gradient[n_dense:]
        ridges, rates = (
            self._ridges[rows] / self._reads[rows],
            _REPLAY_RATE / self._curvatures[rows],
        )
        _descend(weights, rows, gradient, ridges, rates)


@kernel
def _fit_round(
    weights: Floats,
    curvatures: Floats,
    reads: Ints,
    rows: tuple[int, int],
    slopes: tuple[Floats, Floats],
    residual: float,
) -> None:
    squares = np.dot(slopes[0], slopes[0]), np.dot(slopes[1], slopes[1])
    residual /= 1 + squares[0] / curvatures[rows[0]] + squares[1] / curvatures[rows[1]]
    for side, row in enumerate(rows):
        step, slope = np.float32(residual / curvatures[row]), slopes[side]
        for unit in range(len(slope)):
            weights[row, unit] += step * slope[unit]
        curvatures[row] += squares[side]
        reads[row] += 1


@kernel
def _descend(weights: Floats, rows: Ints, gradient: Floats, ridges: Floats, rates: Floats) -> None:
    for at, row in enumerate(rows):
        ridge, rate = np.float32(ridges[at]), np.float32(rates[at])
        for unit in range(weights.shape[1]):
            weights[row, unit] -= rate * (gradient[at, unit] + ridge * weights[row, unit])
