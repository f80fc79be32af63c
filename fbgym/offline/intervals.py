"""Confidence intervals for a mean or a ratio of means, when rows are dependent and skewed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from fbgym.arrays import Floats, Ints

MIN_USERS = 10  # fewer are taken as given, and not as a sample of users
N_PERIODS = 200


@dataclass(frozen=True, eq=False)
class Estimate:
    """A value with its jackknife deviations: how far it falls when each group is left out."""

    value: float
    by_cluster: Floats
    by_period: Floats

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The paired difference."""
        return Estimate(
            self.value - other.value,
            self.by_cluster - other.by_cluster,
            self.by_period - other.by_period,
        )


def periods_of(n_rows: int) -> Ints:
    """The first row of each period of the log, and then the number of rows."""
    n_periods = min(N_PERIODS, n_rows)
    return np.arange(n_periods + 1) * n_rows // n_periods


class Clusters:
    """The two ways in which rows may be alike: by having one user, or by being close in time."""

    def __init__(self, n_rows: int, users: Ints | None) -> None:
        self._periods = periods_of(n_rows)
        self._users: Ints | None = None  # without them, each row is a cluster
        self._sizes: Floats | float = 1.0
        self._degrees_of_freedom = max(1.0, n_rows - 1)
        if users is not None and np.count_nonzero(counts := np.bincount(users)) >= MIN_USERS:
            self._users = (np.cumsum(counts > 0) - 1)[users]
            self._sizes = sizes = counts[counts > 0].astype(np.float64)
            self._degrees_of_freedom = max(2.0, n_rows**2 / sum_of_squares(sizes) - 1)

    def mean(self, values: Floats, divisors: Floats | None = None) -> Estimate:
        """The sum of `values` over that of `divisors`, which by default are all 1."""
        total = len(values) if divisors is None else divisors.sum()
        sizes = (self._sizes, np.diff(self._periods)) if divisors is None else self._sums(divisors)
        with np.errstate(divide="ignore", invalid="ignore"):
            value = values.sum() / total
            by_cluster, by_period = (
                (sums - value * size) / (total - size)
                for sums, size in zip(self._sums(values), sizes, strict=True)
            )
            return Estimate(float(value), by_cluster, by_period)

    def interval(
        self, estimate: Estimate, level: float, slopes: Sequence[float] = ()
    ) -> tuple[float, float]:
        """A score interval, like Wilson's for a count of clicks.

        A skewed estimate's variance grows with its mean, at a slope of the third moment over the
        second. The ends solve (θ - value)² = t² (variance + slope × (θ - value)). Each takes the
        most cautious of the sample's own slope and of `slopes`.
        """
        deviations, steps = estimate.by_cluster, np.diff(estimate.by_period)
        # Successive differences see repeated pages, and are blind to a slow drift.
        variances = (
            sum_of_squares(deviations) * (1 - 1 / len(deviations)),
            sum_of_squares(steps) / 2,
        )
        if not np.isfinite(variances).all():
            return np.nan, np.nan
        t_squared = special.stdtrit(self._degrees_of_freedom, (1 + level) / 2) ** 2
        slopes = [skew_slope(deviations), *slopes]
        outwards = np.array([-min(slopes), max(slopes)])
        # An end is drawn in only half as far, since Wilson's is too close for one or two clicks.
        shifts = t_squared / 2 * np.maximum(outwards, outwards / 2)
        below, above = shifts + np.sqrt(shifts**2 + t_squared * max(variances))
        return estimate.value - below, estimate.value + above

    def _sums(self, values: Floats) -> tuple[Floats, Floats]:
        by_cluster = values if self._users is None else np.bincount(self._users, values)
        return by_cluster, np.add.reduceat(values, self._periods[:-1])  # type: ignore[return-value]


def skew_slope(values: Floats) -> float:
    """Σx³ / Σx², or 0 if every value is 0."""
    return float(np.einsum("i,i,i", values, values, values)) / (sum_of_squares(values) or 1)


def sum_of_squares(values: Floats) -> float:
    return float(np.einsum("i,i", values, values))  # BLAS would spend longer on waking its threads
