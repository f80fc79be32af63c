"""Intervals and paired differences."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from fbgym.arrays import Floats
from fbgym.envs.source import CLICK_RATE_RATIO, Metric
from fbgym.execution.jobs import Run
from fbgym.execution.score import score_of
from fbgym.seeding import stable_stream

_STRETCHES = 32  # of a real log's time, which the bootstrap resamples
_RESAMPLES = 2000
_ENOUGH_CLICKS = 400  # with fewer, chance alone moves a click rate by more than 10%


@dataclass(frozen=True)
class Estimate:
    """A mean and its 95% interval, whose ends are NaN when there is too little to tell."""

    mean: float
    low: float
    high: float

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


@dataclass(frozen=True)
class Standing:
    agent: str
    runs: Sequence[Run]
    score: Estimate
    behind_best: Estimate | None  # this agent minus the best, on the seeds that both finished


def half_width(samples: Floats) -> Floats:
    """Of the 95% interval for the mean over the first axis, by Student's t."""
    n = len(samples)
    if n < 2:
        return np.full(samples.shape[1:], np.nan)
    width: Floats = special.stdtrit(n - 1, 0.975) * samples.std(axis=0, ddof=1) / np.sqrt(n)
    return width


def mean_estimate(values: ArrayLike) -> Estimate:
    samples = np.asarray(values, dtype=np.float64)
    mean, width = float(samples.mean()) if len(samples) else np.nan, float(half_width(samples))
    return Estimate(mean, mean - width, mean + width)


def score_estimate(runs: Sequence[Run], minus: Sequence[Run] = ()) -> Estimate:
    """The mean score, less that of the run of the same seed in `minus` if it is given."""
    others = {run.seed: run for run in minus}
    runs = [run for run in runs if not minus or run.seed in others]
    over_seeds = mean_estimate(
        [run.score - (others[run.seed].score if minus else 0) for run in runs]
    )
    if not (runs and runs[0].real_log):
        return over_seeds
    theirs = _pooled([others[run.seed] for run in runs]) if minus else None
    return Estimate(over_seeds.mean, *interval_over_time(runs[0].metric, _pooled(runs), theirs))


def interval_over_time(
    metric: Metric, marks: Floats, minus: Floats | None = None
) -> tuple[float, float]:
    """The 95% interval of a real log's score, or of a paired difference, from running totals."""
    resampled = _bootstrap(metric, marks) - (0 if minus is None else _bootstrap(metric, minus))
    known = resampled[np.isfinite(resampled)]
    low, high = np.percentile(known, [2.5, 97.5]).tolist() if len(known) else (np.nan, np.nan)
    return low, high


def by_agent(runs: Sequence[Run]) -> Mapping[str, list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[run.agent].append(run)
    return groups


def standings(runs: Sequence[Run]) -> list[Standing]:
    """The agents from best to worst. One that lacks some seeds cannot be the best."""
    groups = by_agent(runs)
    scores = {agent: score_estimate(own) for agent, own in groups.items()}
    sign = -1 if runs[0].metric.higher_is_better else 1
    losses = {agent: np.nan_to_num(sign * scores[agent].mean, nan=np.inf) for agent in groups}
    order = sorted(groups, key=lambda agent: (-len(groups[agent]), losses[agent]))
    best = groups[order[0]]
    return [
        Standing(
            agent,
            groups[agent],
            scores[agent],
            None if groups[agent] is best else score_estimate(groups[agent], minus=best),
        )
        for agent in order
    ]


def cautions(runs: Sequence[Run]) -> list[str]:
    """What a reader must know beside these scores."""
    said = list(dict.fromkeys(note for run in runs for note in run.notes))
    clicks = float(np.median([run.totals.reward for run in runs]))
    if runs[0].metric == CLICK_RATE_RATIO and clicks < _ENOUGH_CLICKS:
        said.append(
            f"Too few accepted clicks to tell agents apart: a typical run has {clicks:.0f}, "
            f"and about {_ENOUGH_CLICKS} are needed to know a click rate to within 10%."
        )
    return said


def _pooled(runs: Sequence[Run]) -> Floats:
    """Added over seeds: the log's own uncertainty is one that more seeds do not shrink."""
    marks: Floats = np.sum([run.marks for run in runs], axis=0)
    return marks


def _bootstrap(metric: Metric, marks: Floats) -> Floats:
    """Scores of logs made of resampled stretches of time, the same stretches for every agent."""
    ends = np.unique(np.linspace(-1, len(marks) - 1, _STRETCHES + 1)[1:].clip(0).astype(int))
    stretches = np.diff(marks[ends], axis=0, prepend=0)
    evenly = np.full(len(ends), 1 / len(ends))
    counts = stable_stream(0, "bootstrap").multinomial(len(ends), evenly, size=_RESAMPLES)
    scores: Floats = score_of(metric, counts @ stretches)
    return scores
