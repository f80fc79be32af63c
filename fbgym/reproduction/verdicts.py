"""Judging a claim from paired samples."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from fbgym.arrays import Floats
from fbgym.experiments.statistics import Estimate, mean_estimate
from fbgym.reproduction.evidence import Evidence
from fbgym.reproduction.panels import PANELS


class Verdict(StrEnum):
    HOLDS = "holds"
    FAILS = "does not hold"
    UNDECIDED = "undecided"
    NO_DATA = "not testable without the data"


_WORST_FIRST = Verdict.FAILS, Verdict.UNDECIDED, Verdict.HOLDS


@dataclass(frozen=True)
class Margin:
    """A sample of paired comparisons, and the bounds within which a claim puts their mean."""

    what: str
    sample: Floats
    above: float = 0
    below: float = math.inf

    @property
    def estimate(self) -> Estimate:
        return mean_estimate(self.sample[np.isfinite(self.sample)])

    @property
    def verdict(self) -> Verdict:
        low, high = self.estimate.low, self.estimate.high
        if high < self.above or low > self.below:
            return Verdict.FAILS
        return Verdict.HOLDS if self.above < low and high < self.below else Verdict.UNDECIDED

    def strength(self) -> tuple[int, float]:
        mean = self.estimate.mean
        return _WORST_FIRST.index(self.verdict), min(mean - self.above, self.below - mean)


@dataclass(frozen=True)
class Claim:
    figure: str
    text: str
    margins: Callable[[Evidence], Iterable[Margin]]


@dataclass(frozen=True)
class Judgement:
    claim: Claim
    verdict: Verdict
    margins: Sequence[Margin] = ()  # the weakest first
    remark: str = ""  # why the verdict is not the one that the margins give


def judge(claim: Claim, evidence: Evidence) -> Judgement:
    """A claim gets the verdict of its weakest margin, if these runs can decide it at all."""
    experiments, plan = PANELS[claim.figure].experiments, evidence.plan
    if any(name in plan.left_out for name in experiments):
        return Judgement(claim, Verdict.NO_DATA)
    if evidence.why_missing(experiments):
        return Judgement(claim, Verdict.UNDECIDED, remark="A run failed.")
    margins = sorted(claim.margins(evidence), key=Margin.strength)
    shown = margins[0].verdict
    if experiments[0].startswith("yahoo") and not plan.yahoo_days:
        seen = "too short to tell" if plan.quick else shown
        return Judgement(claim, Verdict.NO_DATA, margins, f"On the simulated log: {seen}.")
    if plan.quick:
        return Judgement(claim, Verdict.UNDECIDED, margins, "The runs are too short to tell.")
    return Judgement(claim, shown, margins)
