"""Neural Linear (Riquelme, Tucker and Snoek 2018): Thompson sampling on the last layer."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import linalg

from fbgym import Observation, Range, SearchSpace, checks
from fbgym.arrays import Floats
from fbgym.jit import kernel
from fbgym_agents.contexts import without_padding
from fbgym_agents.neural.agent import NeuralAgent
from fbgym_agents.neural.network import Activations

_PRIOR_SHAPE = _PRIOR_SCALE = 6.0  # of the noise variance's inverse gamma prior
_CHUNK = 1024  # rounds of the history that pass through the network at a time


@dataclass(eq=False)
class NeuralLinear(NeuralAgent):
    """Thompson sampling on a Bayesian last layer of a trained network.

    target = f + δ·h + noise, with δ ~ N(0, σ² / `lambda_output`) and σ² inverse gamma.
    So the last layer, w + δ, has a prior that is centred on the network's own. A reward updates
    the posterior at once, and as the history grows by `refit_growth` it is computed afresh, from
    the hidden units as they then are.
    """

    search_space: ClassVar[SearchSpace] = {
        "alpha": Range(0.1, 10.0, log=True),
        **NeuralAgent.search_space,
    }

    alpha: float = 1.0
    lambda_output: float = 3000.0
    refit_growth: float = 1.2

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.number("alpha", self.alpha)
        checks.number("refit_growth", self.refit_growth, least=1)
        ridge = checks.positive("lambda_output", self.lambda_output)
        self.posterior = LastLayer(self.network.weights.shape[1], ridge)
        self._next_refit = 0.0

    def scores(self, obs: Observation) -> Floats:
        found = self.activations(obs)
        draws = found.f + found.h @ self.posterior.sample(self.rng, self.alpha)
        return without_padding(draws, obs["items"])

    def _observe(self, shown: Activations, target: float) -> None:
        self.posterior.add(shown.h[0], target - shown.f.item())

    def _train(self) -> None:
        super()._train()
        if (n_rounds := self.rewards.count) >= self._next_refit:
            self._next_refit = n_rounds * self.refit_growth
            starts = range(0, n_rounds, _CHUNK)
            chunks = (self._rows(start, min(start + _CHUNK, n_rounds)) for start in starts)
            self.posterior.reset(sum(rows.T @ rows for rows in chunks), n_rounds)

    def _rows(self, start: int, stop: int) -> Floats:
        _, weights, inputs, targets = self.examples(np.arange(start, stop))
        f, h = self.network.forward(weights, inputs)
        return np.column_stack([h.cpu().numpy(), (targets - f).cpu().numpy()]).astype(np.float64)


class LastLayer:
    """Bayesian linear regression of y on h, with an unknown noise variance, in square-root form.

    It keeps the Cholesky factor [[R, z], [0, s]] of the prior plus Σ (h, y)(h, y)ᵀ. The weights'
    precision is RᵀR / σ², their mean is R⁻¹z, and σ² has the scale s² / 2.
    """

    def __init__(self, size: int, ridge: float) -> None:
        self._prior = np.append(np.full(size, ridge), 2 * _PRIOR_SCALE)
        self.reset(0, 0)

    def reset(self, gram: Floats | int, count: int) -> None:
        """Start afresh from Σ (h, y)(h, y)ᵀ over `count` rounds."""
        self._factor = np.ascontiguousarray(linalg.cholesky(gram + np.diag(self._prior)))
        self._count = count

    def add(self, h: Floats, y: float) -> None:
        _rotate_in(self._factor, h, y)
        self._count += 1

    def sample(self, rng: np.random.Generator, alpha: float) -> Floats:
        """σ² and then the weights, whose deviations `alpha` scales."""
        variance = self._factor.item(-1) ** 2 / 2 / rng.gamma(_PRIOR_SHAPE + self._count / 2)
        noise = rng.normal(0, alpha * math.sqrt(variance), len(self._factor) - 1)
        return _solve(self._factor, noise)


@kernel
def _rotate_in(factor: Floats, h: Floats, y: float) -> None:
    """Add (h, y)(h, y)ᵀ to factorᵀ factor, by Givens rotations."""
    added = np.array([h[at] if at < len(h) else y for at in range(len(factor))])
    for at in range(len(factor)):
        row, rest = factor[at, at:], added[at:]
        length = math.sqrt(row[0] ** 2 + rest[0] ** 2)
        cosine, sine = row[0] / length, rest[0] / length
        for k in range(len(row)):
            row[k], rest[k] = cosine * row[k] + sine * rest[k], cosine * rest[k] - sine * row[k]


@kernel
def _solve(factor: Floats, noise: Floats) -> Floats:
    """R⁻¹(z + noise), by back substitution."""
    solution = factor[:-1, -1] + noise
    for at in range(len(solution) - 1, -1, -1):
        row, known, total = factor[at, at + 1 :], solution[at + 1 :], solution[at]
        for k in range(len(known)):
            total -= row[k] * known[k]
        solution[at] = total / factor[at, at]
    return solution
