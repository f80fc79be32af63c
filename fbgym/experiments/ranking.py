"""The one rule by which agents are ranked on a task: in a comparison, a board or a reproduction."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fbgym.arrays import Floats
from fbgym.experiments.statistics import LEVEL, Estimate, holm, mean_estimate, p_value
from fbgym.experiments.summary import Summary


@dataclass(frozen=True)
class Sample:
    """One agent's runs on one task, in the order of their seeds."""

    runs: Sequence[Summary]

    @property
    def seeds(self) -> list[int]:
        return [run.seed for run in self.runs]

    @property
    def speed(self) -> float:
        """The median of the rounds a second."""
        return float(np.median([run.speed for run in self.runs]))

    @cached_property
    def scores(self) -> Floats:
        return np.array([run.score for run in self.runs])

    @cached_property
    def values(self) -> Floats:
        return stacked([run.values for run in self.runs])

    @cached_property
    def enough_evidence(self) -> bool:
        # One run on a table says nothing of the luck in learning, however many its users.
        repeated = len(self.runs) > 1 or self.runs[0].resampled == "time"
        return repeated and all(run.enough_evidence for run in self.runs)

    @cached_property
    def estimate(self) -> Estimate:
        if not self.enough_evidence:
            return Estimate(float(self.scores.mean()))
        return mean_estimate(self.values)

    def minus(self, other: "Sample") -> Floats:
        """Paired differences. They cover the seeds alone if either sample lacks the blocks."""
        if self.values.shape != other.values.shape:
            return self.scores - other.scores
        return self.values - other.values


@dataclass(frozen=True)
class Standing:
    agent: str
    sample: Sample
    rank: int | None = None  # none without every seed, or with too little evidence
    is_best: bool = False  # the leader, and all that are not significantly worse
    gap: Estimate | None = None  # its score minus the leader's
    p_value: float = np.nan  # of that gap, adjusted by Holm's method
    is_complete: bool = True  # whether it has every seed

    @property
    def score(self) -> Estimate:
        return self.sample.estimate


def stacked(rows: Sequence[Floats]) -> Floats:
    """Runs' pseudo-values as a matrix; their means alone if the runs have different blocks."""
    if len({len(row) for row in rows}) > 1:
        return np.array([[row.mean()] for row in rows])
    return np.array(rows)


def samples_of(runs: Iterable[Summary]) -> dict[str, Sample]:
    groups = defaultdict(list)
    for run in runs:
        groups[run.agent].append(run)
    return {agent: Sample(sorted(own, key=lambda run: run.seed)) for agent, own in groups.items()}


def standings(samples: Mapping[str, Sample], seeds: Collection[int] = ()) -> list[Standing]:
    """From best to worst, followed by those that cannot be ranked.

    `seeds` are those that every agent should have; by default, all that any has.
    """
    seeds = sorted(seeds or {seed for sample in samples.values() for seed in sample.seeds})
    order = sorted(samples, key=lambda agent: _loss(samples[agent]))
    complete = [agent for agent in order if samples[agent].seeds == seeds]
    ranked = [agent for agent in complete if samples[agent].enough_evidence]
    # Nobody wins without a rival, or while an agent of unknown worth has a better score.
    has_winner = len(ranked) > 1 and ranked[0] == complete[0]

    def test(leader: str, rival: str) -> float:
        return p_value(samples[rival].minus(samples[leader]))

    found: list[Standing] = []
    for agent, (rank, p) in ranks(ranked, test).items():
        gap = mean_estimate(samples[agent].minus(samples[ranked[0]])) if found else None
        found.append(Standing(agent, samples[agent], rank, has_winner and not p < LEVEL, gap, p))
    rest = [agent for agent in dict.fromkeys([*complete, *order]) if agent not in ranked]
    return found + [Standing(each, samples[each], is_complete=each in complete) for each in rest]


def ranks(order: Sequence[str], test: Callable[[str, str], float]) -> dict[str, tuple[int, float]]:
    """Each agent's rank, and the adjusted p-value of its gap to the first, from the best down.

    An agent shares the rank above it unless that rank's leader beats it. Each leader is tested
    against all below it, with Holm's correction. `test(leader, rival)` gives a raw p-value.
    """
    found: dict[str, tuple[int, float]] = {}
    rank, beaten, against_first = 0, set(order), dict[str, float]()
    for place, agent in enumerate(order):
        if agent in beaten:
            rivals = order[place + 1 :]
            adjusted = dict(zip(rivals, holm([test(agent, each) for each in rivals]), strict=True))
            rank, beaten = place + 1, {rival for rival, p in adjusted.items() if p < LEVEL}
            against_first = against_first or adjusted
        found[agent] = rank, float(against_first.get(agent, np.nan))
    return found


def _loss(sample: Sample) -> float:
    mean = sample.estimate.mean
    return np.inf if not np.isfinite(mean) else -mean if sample.runs[0].higher_is_better else mean
