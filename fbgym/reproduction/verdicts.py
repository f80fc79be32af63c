"""Judging a claim from paired samples."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeAlias

import numpy as np

from fbgym.arrays import Floats
from fbgym.evaluation.statistics import Estimate, mean_estimate
from fbgym.reproduction.panels import PANELS
from fbgym.reproduction.results import Results

# What is compared, and a sample of margins that the claim says are above 0.
Margin: TypeAlias = tuple[str, Floats]


class Verdict(StrEnum):
    HOLDS = "holds"
    FAILS = "does not hold"
    UNDECIDED = "undecided"
    NO_DATA = "not testable without the data"


@dataclass(frozen=True)
class Claim:
    figure: str
    text: str
    margins: Callable[[Results], Iterable[Margin]]


@dataclass(frozen=True)
class Judgement:
    claim: Claim
    verdict: Verdict
    margins: Sequence[tuple[str, Estimate]] = ()  # the weakest first
    remark: str = ""  # why the verdict is not the one that the margins give


def judge(claim: Claim, results: Results) -> Judgement:
    experiments, plan = PANELS[claim.figure].experiments, results.plan
    if any(name in plan.left_out for name in experiments):
        return Judgement(claim, Verdict.NO_DATA)
    if results.why_missing(experiments):
        return Judgement(claim, Verdict.UNDECIDED, remark="A run failed.")
    margins = [(what, _estimate(sample)) for what, sample in claim.margins(results)]
    margins.sort(key=lambda margin: _strength(margin[1]))
    shown = verdict_of([estimate for _, estimate in margins])
    if experiments[0].startswith("yahoo") and not plan.yahoo_days:
        runs = "short runs on the simulated log" if plan.quick else "the simulated log"
        return Judgement(claim, Verdict.NO_DATA, margins, f"On {runs}: {shown}.")
    if plan.quick:
        return Judgement(claim, Verdict.UNDECIDED, margins, f"On short runs: {shown}.")
    return Judgement(claim, shown, margins)


def verdict_of(margins: Sequence[Estimate]) -> Verdict:
    """A claim holds if every 95% interval is above 0, and fails if any is below."""
    if any(margin.high < 0 for margin in margins):
        return Verdict.FAILS
    return Verdict.HOLDS if all(margin.low > 0 for margin in margins) else Verdict.UNDECIDED


def _estimate(sample: Floats) -> Estimate:
    return mean_estimate(sample[np.isfinite(sample)])


def _strength(margin: Estimate) -> float:
    """The mean in half-widths: above 1 for a sure lead, and below −1 for a sure loss."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.nan_to_num(np.divide(margin.mean, margin.high - margin.mean)))
