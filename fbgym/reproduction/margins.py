"""The test of each claim: paired margins, and the bounds that the claim puts on them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

import numpy as np

from fbgym.arrays import Floats
from fbgym.reproduction import plan
from fbgym.reproduction.plan import AGENTS, ALS, CLUB, COLIN, FACTORUCB, GOBLIN, NO_GRAPH, PTS
from fbgym.reproduction.results import Results
from fbgym.reproduction.verdicts import Margin

EARLY = 0.1  # of the rounds
# The last quarter's regret over the second's: 1 if regret is linear, and 0.65 if it grows as √t.
SUBLINEAR, LINEAR = (-math.inf, 0.8), (0.8, math.inf)
COMPARABLE = 0.8, 1.25  # bounds on the ratio of two regrets

CONTEXTUAL = GOBLIN, COLIN, CLUB
EVERY_DIMENSION = [plan.with_dimension(dimension).label for dimension in plan.DIMENSIONS]
_FIRST_SHARES = 0.01, 0.02, 0.03


def lead(
    results: Results, experiment: str, agent: str, rival: str, start: float = 0, end: float = 1
) -> Floats:
    """By how much the agent's score is better than the rival's."""
    ours, theirs = (results.scores(experiment, each, start, end) for each in (agent, rival))
    return ours - theirs if results.runs[experiment][0].metric.higher_is_better else theirs - ours


def beat(
    experiments: Sequence[str],
    agents: Iterable[str],
    rivals: Iterable[str],
    results: Results,
    end: float = 1,
) -> Iterator[Margin]:
    for experiment, agent, rival in product(experiments, agents, rivals):
        if agent != rival:
            where = f" ({experiment.rpartition('-')[2]})" if len(experiments) > 1 else ""
            leads = lead(results, experiment, agent, rival, 0, end)
            yield Margin(f"lead of {agent} over {rival}{where}", leads)


def growth(
    bounds: tuple[float, float], experiment: str, agents: Iterable[str], results: Results
) -> Iterator[Margin]:
    for agent in agents:
        second, last = (results.scores(experiment, agent, at, at + 0.25) for at in (0.25, 0.75))
        yield Margin(f"regret of {agent}, last quarter over second", last / second, *bounds)


def top_is_harder(results: Results) -> Iterator[Margin]:
    for label in EVERY_DIMENSION:
        margins = results.scores("top", label) - results.scores("bottom", label)
        yield Margin(f"regret of {label}, top minus bottom", margins)


def comparable(results: Results) -> Iterator[Margin]:
    for agent in (FACTORUCB, NO_GRAPH):
        theory = results.scores("widths", plan.with_widths(agent, plan.THEORY).label)
        ratios = theory / results.scores("widths", agent)
        yield Margin(f"regret of {agent}, theory over tuned", ratios, *COMPARABLE)


def catch_up(results: Results) -> Iterator[Margin]:
    for rival in (PTS, NO_GRAPH):
        early = lead(results, "yahoo", FACTORUCB, rival, 0, EARLY)
        late = lead(results, "yahoo", FACTORUCB, rival, 0.75, 1)
        yield Margin(f"lead of {FACTORUCB} over {rival}, early minus late", early - late)


def _gain(results: Results, data: str, agent: str) -> Floats:
    return results.scores(f"{data}-warm", agent) - results.scores(f"{data}-cold", agent)


def factors_gain_most(results: Results) -> Iterator[Margin]:
    for agent, rival in product((FACTORUCB, PTS, ALS), CONTEXTUAL):
        margins = _gain(results, "yahoo", agent) - _gain(results, "yahoo", rival)
        yield Margin(f"gain of {agent} minus that of {rival}", margins)


def graphs_gain(results: Results) -> Iterator[Margin]:
    for agent in (FACTORUCB, GOBLIN, COLIN):
        yield Margin(f"gain of {agent} in reward over random", _gain(results, "lastfm", agent))


def best_in_bin(experiment: str, measure: str, place: int, results: Results) -> Iterator[Margin]:
    table = results.popularity(experiment)
    samples = table[table["bin"] == place].groupby("agent")[measure]
    for rival in (agent for agent in AGENTS if agent != FACTORUCB):
        ours, theirs = (np.array(samples.get_group(agent)) for agent in (FACTORUCB, rival))
        yield Margin(f"lead of {FACTORUCB} over {rival} in {measure}", ours - theirs)


def _improved(results: Results, start: str, agent: str, share: float) -> Floats:
    table = results.improvement(f"lastfm-{start}")
    return np.array(100 * table[(table["agent"] == agent) & (table["share"] == share)]["better"])


def improves_most(results: Results) -> Iterator[Margin]:
    for start, rival, share in product(("cold", "warm"), (NO_GRAPH, COLIN), _FIRST_SHARES):
        ours, theirs = (_improved(results, start, agent, share) for agent in (FACTORUCB, rival))
        yield Margin(f"lead over {rival} in points, {start}, at {share:.0%}", ours - theirs)


def warm_improves_more(results: Results) -> Iterator[Margin]:
    for share in _FIRST_SHARES:
        warm, cold = (_improved(results, start, FACTORUCB, share) for start in ("warm", "cold"))
        yield Margin(f"warm minus cold in points, at {share:.0%}", warm - cold)
