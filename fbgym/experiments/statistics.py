"""Confidence intervals and paired tests.

A sample is a matrix with a row for each seed. On a simulator it has one column, the scores. On
real data it has a column for each block of that data (a group of users, or a period of a log),
which holds jackknife pseudo-values. A paired comparison is the difference of two such matrices.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from fbgym.arrays import Floats

LEVEL = 0.05  # of every test; intervals cover 95%


@dataclass(frozen=True)
class Estimate:
    """A mean and its 95% interval, whose ends are NaN when there is too little evidence."""

    mean: float
    low: float = np.nan
    high: float = np.nan

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


def mean_estimate(sample: ArrayLike) -> Estimate:
    """Student's t interval, for independent values or for a matrix of seeds by blocks."""
    mean, error, degrees = _moments(sample)
    width = float(special.stdtrit(degrees, 1 - LEVEL / 2) * error)
    return Estimate(mean, mean - width, mean + width)


def p_value(differences: ArrayLike) -> float:
    """Of the two-sided t-test that their mean is 0. NaN when there is no interval."""
    mean, error, degrees = _moments(differences)
    if error == 0:
        return float(mean == 0)
    return float(2 * special.stdtr(degrees, -abs(mean) / error))


def holm(p_values: ArrayLike) -> Floats:
    """P-values adjusted for being tested together, by Holm's step-down method."""
    raw = np.asarray(p_values, dtype=np.float64)
    order, adjusted = raw.argsort(), np.empty_like(raw)
    adjusted[order] = np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1)).clip(max=1)
    return adjusted


def half_width(samples: Floats) -> Floats:
    """Of the 95% interval at each point of a curve, from samples of shape (seeds, points)."""
    n = len(samples)
    if n < 2:
        return np.full(samples.shape[1:], np.nan)
    error = samples.std(axis=0, ddof=1) / np.sqrt(n)
    return np.asarray(special.stdtrit(n - 1, 1 - LEVEL / 2) * error)


def pseudo_values(statistic: Callable[[Floats], Floats], blocks: Floats, whole: float) -> Floats:
    """The delete-a-block jackknife of one run, centred on `whole`, the statistic of all blocks.

    Each block is a row of totals that starts with its number of rounds. What remains without a
    block is scaled up to the whole run's rounds, so that sums such as regret stay comparable.
    """
    remaining = blocks.sum(axis=0) - blocks
    with np.errstate(divide="ignore", invalid="ignore"):
        left_out = statistic(remaining * (blocks[:, 0].sum() / remaining[:, :1]))
        return np.asarray(whole + (len(blocks) - 1) * (left_out.mean() - left_out))


def _moments(sample: ArrayLike) -> tuple[float, float, float]:
    """The mean, its standard error, and that error's degrees of freedom."""
    values = np.asarray(sample, dtype=np.float64).squeeze()
    if not values.size or not np.isfinite(values).all():
        return np.nan, np.nan, np.nan
    mean = float(values.mean())
    if values.ndim < 2:
        n = values.size
        return mean, float(values.std(ddof=1) / np.sqrt(n)) if n > 1 else np.nan, n - 1
    # Seeds and blocks are crossed random effects. The variance of the seeds' means and that of the
    # blocks' means both hold the residual noise, so it is taken out of their sum once.
    (n_seeds, n_blocks), by_seed, by_block = values.shape, values.mean(axis=1), values.mean(axis=0)
    degrees = np.array([n_seeds - 1, n_blocks - 1])
    variances = np.array([by_seed.var(ddof=1) / n_seeds, by_block.var(ddof=1) / n_blocks])
    residuals = values - by_seed[:, None] - by_block + mean
    noise = (residuals**2).sum() / degrees.prod() / values.size
    variance = variances.sum() - min(noise, variances.min())
    if not variance:
        return mean, 0.0, float(degrees.min())
    satterthwaite = variance**2 / (variances**2 / degrees).sum()
    return mean, float(np.sqrt(variance)), float(max(satterthwaite, degrees.min()))
