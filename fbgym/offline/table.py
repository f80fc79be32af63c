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
_MIN_SHARE_OF_VARIANCE = 0.25
_VALUE = ["value", "low", "high"]
_DIFFERENCE = ["difference", "difference_low", "difference_high"]


@dataclass(frozen=True, eq=False)
class _Policy:
    terms: Terms
    verdict: Verdict


def estimate_table(
    policies: Mapping[str, Terms], clusters: Clusters, baseline: str, level: float
) -> pd.DataFrame:
    """A row for each policy and estimator, with the logging policy's own value after each's."""
    rewards = next(iter(policies.values())).rewards
    ones = np.ones(len(rewards))
    # With weights of 1 and the rewards for predictions, every estimator is the mean reward.
    everyone = {**policies, LOGGING: Terms(rewards, ones, rewards, rewards)}
    judged = {name: _Policy(terms, judge(terms, clusters)) for name, terms in everyone.items()}
    intervals = _Intervals(clusters, level, rewards)
    own = _rows(judged[LOGGING], None, intervals, ["snips"])["snips"]
    rows: dict[tuple[str, str], list[float | str]] = {}
    for name in policies:
        found = _rows(judged[name], None if name == baseline else judged[baseline], intervals)
        rows |= {(name, estimator): row for estimator, row in (found | {LOGGING: own}).items()}
    index = pd.MultiIndex.from_tuples(rows, names=["policy", "estimator"])
    columns = [*_VALUE, *_DIFFERENCE, "ess", "max_weight", "note"]
    return pd.DataFrame(list(rows.values()), index, columns)


class _Intervals:
    """Intervals that allow for rewards that the heaviest rows might have had, and did not."""

    def __init__(self, clusters: Clusters, level: float, rewards: Floats) -> None:
        self.clusters, self._level = clusters, level
        self._reach = np.array([min(0, rewards.min()), max(0, rewards.max())])
        self._raw_skew, self._centred_skew = map(skew_slope, (rewards, rewards - rewards.mean()))

    def around(
        self, estimate: Estimate, estimator: str, heaviest: Floats, unsupported: Floats
    ) -> Floats:
        """`heaviest` is from `_heaviest`; `unsupported` has a signed share for each policy."""
        slopes = heaviest * (self._raw_skew if estimator == "ips" else self._centred_skew)
        ends = np.array(self.clusters.interval(estimate, self._level, slopes.tolist()))
        # Only ips counts an unsupported pick as 0. The others impute something within the range.
        reach = self._reach if estimator == "ips" else np.ptp(self._reach) * np.array([-1, 1])
        widened: Floats = ends + np.sort(np.outer(unsupported, reach)).sum(axis=0)
        return widened


def _rows(
    policy: _Policy,
    baseline: _Policy | None,
    intervals: _Intervals,
    estimators: tuple[str, ...] | list[str] = ESTIMATORS,
) -> dict[str, list[float | str]]:
    verdict, clusters = policy.verdict, intervals.clusters
    shares = np.array([verdict.unsupported, -baseline.verdict.unsupported if baseline else 0])
    heaviest = _heaviest(policy.terms.weights)
    if baseline:
        heaviest_gaps = _heaviest(policy.terms.weights - baseline.terms.weights)
    found: dict[str, Floats] = {}  # [value, difference] × [estimate, low, high]
    for estimator in sorted(estimators, key=BIASED.__contains__):
        cells = found[estimator] = np.full((2, 3), np.nan)
        own = policy.terms.estimate(estimator, clusters)
        gap = own - baseline.terms.estimate(estimator, clusters) if baseline else None
        cells[:, 0] = own.value, gap.value if gap else np.nan
        if estimator in BIASED:  # the log vouches for these no further than it does for dr
            cells[:, 1] = np.minimum(cells[:, 0], found["dr"][:, 1])
            cells[:, 2] = np.maximum(cells[:, 0], found["dr"][:, 2])
            continue
        cells[0, 1:] = intervals.around(own, estimator, heaviest, shares[:1])
        if gap:
            cells[1, 1:] = intervals.around(gap, estimator, heaviest_gaps, shares)
    withheld = np.array([_withheld(verdict)] * 2)
    if baseline:
        withheld[1] |= _withheld(baseline.verdict)
    measures: list[float | str] = [verdict.ess, verdict.max_weight, verdict.note]
    return {
        estimator: [*np.where(withheld, np.nan, found[estimator]).ravel().tolist(), *measures]
        for estimator in estimators
    }


def _withheld(verdict: Verdict) -> list[bool]:
    return [not verdict.has_value, not verdict.has_interval, not verdict.has_interval]


def _heaviest(weights: Floats) -> Floats:
    """The share of the log that a typical heavy row stands for, on each side of 0 that matters."""
    sides = weights.clip(min=0), weights.clip(max=0)
    floor = _MIN_SHARE_OF_VARIANCE * sum_of_squares(weights)
    return np.array(
        [skew_slope(side) / len(side) for side in sides if sum_of_squares(side) > floor]
    )
