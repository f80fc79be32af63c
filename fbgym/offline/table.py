"""The table of estimates: each policy's values, and its paired differences from a baseline."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fbgym.arrays import Floats
from fbgym.offline.estimators import BIASED, ESTIMATORS, Terms
from fbgym.offline.intervals import Clusters, Estimate, skew_slope, sum_of_squares
from fbgym.offline.trust import Verdict, judge

LOGGING = "logging"  # the policy that wrote the log
_COLUMNS = [
    *("value", "low", "high"),
    *("difference", "difference_low", "difference_high"),
    *("ess", "max_weight", "note"),
]
_MIN_SHARE_OF_VARIANCE = 0.25
_MISSING = (np.nan,) * 3


def estimate_table(
    policies: Mapping[str, Terms], clusters: Clusters, baseline: str, level: float
) -> pd.DataFrame:
    """A row for each policy and estimator, with the logging policy's own value after each's."""
    rewards = next(iter(policies.values())).rewards
    # With weights of 1 and the rewards for predictions, every estimator is the mean reward.
    everyone = {**policies, LOGGING: Terms(rewards, np.ones(len(rewards)), rewards, rewards)}
    verdicts = {name: judge(terms, clusters) for name, terms in everyone.items()}
    contrasts = _Contrasts(everyone, verdicts, clusters, level)
    measures = {name: (each.ess, each.max_weight, each.note) for name, each in verdicts.items()}
    logging_row = (*contrasts.of(LOGGING)["snips"], *_MISSING, *measures[LOGGING])
    rows = {}
    for name in policies:
        values, differences = contrasts.of(name), {}
        if name != baseline:
            differences = contrasts.of(name, minus=baseline)
        for estimator, value in values.items():
            rows[name, estimator] = (*value, *differences.get(estimator, _MISSING), *measures[name])
        rows[name, LOGGING] = logging_row
    index = pd.MultiIndex.from_tuples(rows, names=["policy", "estimator"])
    return pd.DataFrame(list(rows.values()), index, _COLUMNS)


@dataclass(frozen=True, eq=False)
class _Contrasts:
    """A policy's value, or its difference from another's, as (estimate, low, high)."""

    terms: Mapping[str, Terms]
    verdicts: Mapping[str, Verdict]
    clusters: Clusters
    level: float

    def of(self, name: str, minus: str | None = None) -> dict[str, tuple[float, ...]]:
        """By estimator."""
        verdicts = [self.verdicts[each] for each in (name, minus) if each is not None]
        if not all(verdict.has_value for verdict in verdicts):
            return dict.fromkeys(ESTIMATORS, _MISSING)
        has_interval = all(verdict.has_interval for verdict in verdicts)
        weights = self.terms[name].weights
        heaviest = _heaviest(weights if minus is None else weights - self.terms[minus].weights)
        unsupported = np.multiply([each.unsupported for each in verdicts], [1, -1][: len(verdicts)])
        values, ends = {}, {}
        for estimator in ESTIMATORS:
            estimate = self.terms[name].estimate(estimator, self.clusters)
            if minus is not None:
                estimate -= self.terms[minus].estimate(estimator, self.clusters)
            values[estimator], ends[estimator] = estimate.value, (np.nan, np.nan)
            if has_interval and estimator not in BIASED:
                ends[estimator] = self._interval(estimate, estimator, heaviest, unsupported)
        for estimator in BIASED if has_interval else ():  # the log vouches only for dr's interval
            low, high = ends["dr"]
            ends[estimator] = min(low, values[estimator]), max(high, values[estimator])
        return {estimator: (value, *ends[estimator]) for estimator, value in values.items()}

    def _interval(
        self, estimate: Estimate, estimator: str, heaviest: Floats, unsupported: Floats
    ) -> tuple[float, float]:
        """It allows for the rewards that heavy rows, or unsupported picks, might have had."""
        rewards = self.terms[LOGGING].rewards
        errors = np.array([min(0, rewards.min()), max(0, rewards.max())])  # ips imputes 0
        if estimator != "ips":  # the others centre the rewards, and impute within their range
            rewards, errors = rewards - rewards.mean(), np.ptp(errors) * np.array([-1, 1])
        slopes = heaviest * skew_slope(rewards)
        low, high = self.clusters.interval(estimate, self.level, slopes.tolist())
        below, above = np.sort(np.outer(unsupported, errors)).sum(axis=0)
        return low + below, high + above


def _heaviest(weights: Floats) -> Floats:
    """The share of the log that a typical heavy row stands for, on each side of 0 that matters."""
    sides = weights.clip(min=0), weights.clip(max=0)
    floor = _MIN_SHARE_OF_VARIANCE * sum_of_squares(weights)
    return np.array(
        [skew_slope(side) / len(side) for side in sides if sum_of_squares(side) > floor]
    )
