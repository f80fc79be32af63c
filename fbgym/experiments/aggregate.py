"""Performance over several tasks, after Agarwal et al., "Deep Reinforcement Learning at the Edge
of the Statistical Precipice" (2021). Samples are given task by task, in one order for all agents.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

from fbgym.arrays import Floats
from fbgym.experiments.ranking import Sample, ranks, stacked
from fbgym.experiments.statistics import LEVEL, Estimate
from fbgym.seeding import stable_stream

_RESAMPLES = 2000
_MOST_SCORES = 10**7  # resampled at once

METHOD = (
    "IQM is the interquartile mean of all runs' normalised scores, where a random policy has 0 and "
    "the oracle 1. Its 95% interval is from a bootstrap stratified by task."
)


@dataclass(frozen=True)
class Overall:
    agent: str
    score: Estimate  # the interquartile mean of its normalised scores
    rank: int | None = None  # none with too little evidence
    is_best: bool = False


def has_anchors(sample: Sample) -> bool:
    """Whether its scores can be normalised, which takes an oracle that beats chance."""
    return all(np.isfinite(run.normalised).all() for run in sample.runs)


def overall(samples: Mapping[str, Sequence[Sample]]) -> list[Overall]:
    """Agents from best to worst, ranked as on one task, with p-values from the paired bootstrap."""
    scores, resampled = {}, {}
    for agent, own in samples.items():
        strata = [stacked([run.normalised for run in sample.runs]) for sample in own]
        scores[agent], resampled[agent] = _bootstrap(_interquartile_mean, strata, own)

    def test(leader: str, rival: str) -> float:
        gap = scores[leader].mean - scores[rival].mean
        error = np.std(resampled[leader] - resampled[rival])
        return float(2 * special.ndtr(-gap / error)) if error else float(gap == 0)

    order = sorted(scores, key=lambda agent: -scores[agent].mean)
    ranked = ranks([agent for agent in order if len(resampled[agent])], test)
    has_winner = len(ranked) > 1 and order[0] in ranked
    return [
        Overall(agent, scores[agent], rank, has_winner and not p < LEVEL)
        for agent, (rank, p) in ranked.items()
    ] + [Overall(agent, scores[agent]) for agent in order if agent not in ranked]


def probability_of_improvement(ours: Sequence[Sample], theirs: Sequence[Sample]) -> Estimate:
    """The chance that ours scores better on a random task and seed. A tie counts as half."""
    strata = [
        mine.minus(other).reshape(len(mine.runs), -1) * (1 if mine.runs[0].higher_is_better else -1)
        for mine, other in zip(ours, theirs, strict=True)
    ]
    found, _ = _bootstrap(_share_of_wins, strata, [*ours, *theirs])
    return Estimate(*np.clip([found.mean, found.low, found.high], 0, 1).tolist())


def _interquartile_mean(strata: Sequence[Floats]) -> Floats:
    scores = np.concatenate(strata, axis=-1)
    scores.sort(axis=-1)
    cut = scores.shape[-1] // 4
    return np.asarray(scores[..., cut : scores.shape[-1] - cut].mean(axis=-1))


def _share_of_wins(strata: Sequence[Floats]) -> Floats:
    wins = [(1 + np.sign(leads.round(9)).mean(axis=-1)) / 2 for leads in strata]
    return np.asarray(np.mean(wins, axis=0))


def _bootstrap(
    statistic: Callable[[Sequence[Floats]], Floats],
    strata: Sequence[Floats],
    samples: Sequence[Sample],
) -> tuple[Estimate, Floats]:
    """A percentile interval, and the resampled statistic. Every agent gets the same resampling.

    Each id's seeds are resampled on their own, but alike at all the points of a sweep. Groups of
    users are resampled alike on all tasks, since tasks on one data set share their users.
    """
    value = float(statistic([values.mean(axis=1) for values in strata]))
    if not all(sample.enough_evidence for sample in samples):
        return Estimate(value), np.zeros(0)
    size = int(np.clip(_MOST_SCORES // sum(map(len, strata)), 200, _RESAMPLES))
    drawn, sizes = [], {}
    for values, sample in zip(strata, samples, strict=False):  # a pair's samples come twice
        (n_seeds, n_blocks), env_id = values.shape, sample.runs[0].env_id
        sizes[env_id] = n_seeds if n_seeds > 1 else n_blocks
        stream = stable_stream(list(sizes).index(env_id), "bootstrap of seeds")
        seeds = stream.randint(n_seeds, size=(size, n_seeds), dtype=np.int32)
        means = np.einsum("rb,sb->rs", _block_weights(n_blocks)[:size], values)
        drawn.append(np.take_along_axis(means, seeds, axis=1))
    # Resampling n values understates their variance by (n − 1) / n, and treats it as known. The
    # spread is widened for both, as it is in Student's interval.
    n = np.array(list(sizes.values()))
    degrees = min([(n - 1).sum(), *(v.shape[1] - 1 for v in strata if v.shape[1] > 1)])
    student = special.stdtrit(degrees, 1 - LEVEL / 2) / special.ndtri(1 - LEVEL / 2)
    resampled = value + (statistic(drawn) - value) * student * np.sqrt(n.min() / (n.min() - 1))
    return Estimate(value, *np.quantile(resampled, [LEVEL / 2, 1 - LEVEL / 2]).tolist()), resampled


@cache
def _block_weights(n_blocks: int) -> Floats:
    evenly = [1 / n_blocks] * n_blocks
    return stable_stream(0, "bootstrap").multinomial(n_blocks, evenly, _RESAMPLES) / n_blocks
