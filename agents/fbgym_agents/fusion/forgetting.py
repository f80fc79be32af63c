"""How long a memory the rewards support. A reward that is k updates old weighs exp(−k / memory).

If a weight drifts linearly, a fit with memory M has a squared bias that grows as M², and a variance
that falls as 1 / M. Their sum is least where the score test for a trend in the residuals has a
fixed excess z² − 1, and that excess grows as M³. So one test gives the next memory.
"""

import numpy as np

from fbgym.arrays import Floats
from fbgym_agents.fusion.passes import Rows, trends
from fbgym_agents.fusion.refit import Fit
from fbgym_agents.fusion.sides import Side

_BEST_EXCESS, _LEAST_EXCESS = 2.5, 0.5  # below the least, there is no evidence of drift
_RECOVERY = 1.7  # the factor by which the memory then grows at each refit
_SHORTEST = 500.0  # updates
_PRIOR_FREEDOM = 20  # degrees of freedom with z² = 0, so that a few weights cannot decide


def next_memory(memory: float, sides: tuple[Side, Side], fit: Fit, weights: Floats) -> float:
    """From a refit with this memory, whose rounds had these weights."""
    if len(weights) < _SHORTEST:
        return memory
    excess = -1 + max(
        _mean_z_squared(side, own, other, fit.gradients, weights)
        for side, own, other in zip(sides, fit.rows, fit.rows[::-1], strict=True)
    )
    if excess < _LEAST_EXCESS:
        return memory * _RECOVERY
    times = np.arange(len(weights))
    # The memory whose exponential weights would show a trend as strongly as these do, cubed.
    cubed = 4 * np.square(weights * (times - np.average(times, weights=weights))).sum()
    return max(float(np.cbrt(cubed * _BEST_EXCESS / excess)), _SHORTEST)


def _mean_z_squared(
    side: Side, own: Rows, other: Rows, gradients: Floats, weights: Floats
) -> float:
    """Over the side's weights, as far as the rewards determine each. About 1 if none drifts."""
    sums, squares = trends(own, other, gradients, weights)
    variances = side.squared_design.rmatvec(squares) + np.float32(1e-20)
    z_squared, determined = side.design.rmatvec(sums) ** 2 / variances, side.determined()
    return float(np.vdot(determined, z_squared) / (determined.sum() + _PRIOR_FREEDOM))
