"""Whether a log can speak for a policy: its support, and its effective sample size."""

from dataclasses import dataclass

import numpy as np

from fbgym.arrays import Floats
from fbgym.offline.estimators import Terms
from fbgym.offline.intervals import Clusters, skew_slope, sum_of_squares

MIN_EFFECTIVE_ROWS = 30
MIN_EFFECTIVE_CLICKS = 5
MAX_UNSUPPORTED = 0.01  # a smaller share of picks only widens the intervals
_MAX_EXCESS = 0.05  # of the weights' mean over 1; below this, only ips is much affected
_ROUNDING = 1e-4  # of propensities and probabilities
_CERTAINTY = 0.9999  # the level of the test that the weights' mean is 1


@dataclass(frozen=True)
class Verdict:
    ess: float  # Kish's effective sample size, (Σw)² / Σw²
    max_weight: float
    unsupported: float  # the share of the policy's picks on which the log is silent
    note: str = ""
    has_value: bool = True
    has_interval: bool = True


def judge(terms: Terms, clusters: Clusters) -> Verdict:
    """Right propensities give the weights a mean of 1, less the picks that the log never shows."""
    weights = terms.weights
    mean = clusters.mean(weights)
    low, high = clusters.interval(mean, _CERTAINTY, [skew_slope(weights) / len(weights)])
    unsupported = 1 - mean.value if high + terms.unsupported < 1 - _ROUNDING else terms.unsupported
    measures = _effective_size(weights), float(weights.max()), unsupported
    if unsupported > MAX_UNSUPPORTED:
        note = (
            f"No estimate: about {unsupported:.0%} of the policy's picks are items that the log "
            "never shows there, or too seldom to have a record of. Log with more exploration."
        )
        return Verdict(*measures, note, has_value=False, has_interval=False)
    excess = (
        f"the weights' mean is {mean.value:.3g} and should be 1. The propensities are too small, "
        "the log omits some candidates or was sampled by outcome, or the policy was fitted on it."
    )
    if low > 1 and mean.value > 1 + _MAX_EXCESS:
        return Verdict(*measures, f"No interval: {excess}", has_interval=False)
    if lack := _too_thin(terms, measures[0]):
        return Verdict(*measures, f"No interval: the log is too thin. {lack}", has_interval=False)
    if low > 1 + MAX_UNSUPPORTED:
        return Verdict(*measures, f"ips is too high, since {excess}")
    if unsupported:
        note = f"The intervals allow for {unsupported:.2%} of picks that the log never shows."
        return Verdict(*measures, note)
    return Verdict(*measures)


def _too_thin(terms: Terms, ess: float) -> str | None:
    """What the log is worth beside what is needed, if that is too little."""
    if ess < MIN_EFFECTIVE_ROWS:
        return f"Its effective sample size is {int(ess)}, and {MIN_EFFECTIVE_ROWS} are needed."
    outcome, rare = "with", terms.rewards != 0
    if np.mean(terms.rewards == 1) > 0.5:
        outcome, rare = "without", terms.rewards != 1
    # The clicks to expect at the log's own rate. Going by the policy's would keep only the
    # intervals that luck had raised, so those count only if they are plenty.
    expected = ess * rare.mean()
    plenty = _effective_size(terms.weights[rare]) >= 4 * MIN_EFFECTIVE_CLICKS
    if expected >= MIN_EFFECTIVE_CLICKS or plenty:
        return None
    return (
        f"Its effective sample has {np.floor(10 * expected) / 10:.1f} rows {outcome} a click, and "
        f"{MIN_EFFECTIVE_CLICKS} are needed."
    )


def _effective_size(weights: Floats) -> float:
    return float(weights.sum()) ** 2 / (sum_of_squares(weights) or 1)
