"""The test of each claim: paired margins, and the bounds that the claim puts on them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

import numpy as np

from fbgym.arrays import Floats
from fbgym.reproduction import plan
from fbgym.reproduction.evidence import Evidence
from fbgym.reproduction.plan import AGENTS, ALS, CLUB, COLIN, FACTORUCB, GOBLIN, NO_GRAPH, PTS
from fbgym.reproduction.verdicts import Margin

EARLY = 0.1  # of the rounds
# The last quarter's regret over the second's: 1 if regret is linear, and 0.65 if it grows as √t.
SUBLINEAR, LINEAR = (-math.inf, 0.8), (0.8, math.inf)
COMPARABLE = 0.8, 1.25  # bounds on the ratio of two regrets

CONTEXTUAL = GOBLIN, COLIN, CLUB
EVERY_DIMENSION = [plan.with_dimension(dimension).label for dimension in plan.DIMENSIONS]
_FIRST_SHARES = 0.01, 0.02, 0.03


def lead(
    evidence: Evidence, experiment: str, agent: str, rival: str, start: float = 0, end: float = 1
) -> Floats:
    """By how much the agent's score is better than the rival's."""
    ours, theirs = (evidence.scores(experiment, each, start, end) for each in (agent, rival))
    return evidence.runs[experiment][0].metric.sign * (ours - theirs)


def beat(
    experiments: Sequence[str],
    agents: Iterable[str],
    rivals: Iterable[str],
    evidence: Evidence,
    end: float = 1,
) -> Iterator[Margin]:
    for experiment, agent, rival in product(experiments, agents, rivals):
        if agent != rival:
            where = f" ({experiment.rpartition('-')[2]})" if len(experiments) > 1 else ""
            leads = lead(evidence, experiment, agent, rival, 0, end)
            yield Margin(f"lead of {agent} over {rival}{where}", leads)


def growth(
    bounds: tuple[float, float], experiment: str, agents: Iterable[str], evidence: Evidence
) -> Iterator[Margin]:
    for agent in agents:
        second, last = (evidence.scores(experiment, agent, at, at + 0.25) for at in (0.25, 0.75))
        yield Margin(f"regret of {agent}, last quarter over second", last / second, *bounds)


def top_is_harder(evidence: Evidence) -> Iterator[Margin]:
    for label in EVERY_DIMENSION:
        margins = evidence.scores("top", label) - evidence.scores("bottom", label)
        yield Margin(f"regret of {label}, top minus bottom", margins)


def comparable(evidence: Evidence) -> Iterator[Margin]:
    for agent in (FACTORUCB, NO_GRAPH):
        theory = evidence.scores("widths", plan.with_widths(agent, plan.THEORY).label)
        ratios = theory / evidence.scores("widths", agent)
        yield Margin(f"regret of {agent}, theory over tuned", ratios, *COMPARABLE)


def catch_up(evidence: Evidence) -> Iterator[Margin]:
    for rival in (PTS, NO_GRAPH):
        early = lead(evidence, "yahoo", FACTORUCB, rival, 0, EARLY)
        late = lead(evidence, "yahoo", FACTORUCB, rival, 0.75, 1)
        yield Margin(f"lead of {FACTORUCB} over {rival}, early minus late", early - late)


def _gain(evidence: Evidence, data: str, agent: str) -> Floats:
    return evidence.scores(f"{data}-warm", agent) - evidence.scores(f"{data}-cold", agent)


def factors_gain_most(evidence: Evidence) -> Iterator[Margin]:
    for agent, rival in product((FACTORUCB, PTS, ALS), CONTEXTUAL):
        margins = _gain(evidence, "yahoo", agent) - _gain(evidence, "yahoo", rival)
        yield Margin(f"gain of {agent} minus that of {rival}", margins)


def graphs_gain(evidence: Evidence) -> Iterator[Margin]:
    for agent in (FACTORUCB, GOBLIN, COLIN):
        yield Margin(f"gain of {agent} in reward over random", _gain(evidence, "lastfm", agent))


def best_in_bin(experiment: str, measure: str, place: int, evidence: Evidence) -> Iterator[Margin]:
    table = evidence.popularity(experiment)
    samples = table[table["bin"] == place].groupby("agent")[measure]
    for rival in (agent for agent in AGENTS if agent != FACTORUCB):
        ours, theirs = (np.array(samples.get_group(agent)) for agent in (FACTORUCB, rival))
        yield Margin(f"lead of {FACTORUCB} over {rival} in {measure}", ours - theirs)


def _improved(evidence: Evidence, start: str, agent: str, share: float) -> Floats:
    table = evidence.improvement(f"lastfm-{start}")
    return np.array(100 * table[(table["agent"] == agent) & (table["share"] == share)]["better"])


def improves_most(evidence: Evidence) -> Iterator[Margin]:
    for start, rival, share in product(("cold", "warm"), (NO_GRAPH, COLIN), _FIRST_SHARES):
        ours, theirs = (_improved(evidence, start, agent, share) for agent in (FACTORUCB, rival))
        yield Margin(f"lead over {rival} in points, {start}, at {share:.0%}", ours - theirs)


def warm_improves_more(evidence: Evidence) -> Iterator[Margin]:
    for share in _FIRST_SHARES:
        warm, cold = (_improved(evidence, start, FACTORUCB, share) for start in ("warm", "cold"))
        yield Margin(f"warm minus cold in points, at {share:.0%}", warm - cold)
