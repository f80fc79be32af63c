"""The numbers behind the figures: a mean and its 95% interval for each `agent` and `x`.

A figure with several plots has a column `part`, which holds their titles.
"""

from collections.abc import Callable
from dataclasses import asdict

import numpy as np
import pandas as pd

from fbgym.arrays import Floats
from fbgym.envs.metrics import Totals
from fbgym.execution.jobs import Run
from fbgym.experiments.statistics import mean_estimate
from fbgym.report.figures import curve_table, mean_curve
from fbgym.reproduction import plan
from fbgym.reproduction.evidence import Evidence


def learning_curves(experiment: str, evidence: Evidence) -> pd.DataFrame:
    return curve_table(evidence.standings(experiment))


def dimensions(evidence: Evidence) -> pd.DataFrame:
    rows = [
        {"part": f"{hidden} five components hidden", "agent": agent, "x": dimension}
        | _estimate(evidence.scores(hidden, label))
        for hidden in ("top", "bottom")
        for dimension in plan.DIMENSIONS
        for agent, label in [
            (plan.FACTORUCB, plan.with_dimension(dimension).label),
            (plan.GOBLIN, plan.GOBLIN),
        ]
    ]
    return pd.DataFrame(rows)


def widths(evidence: Evidence) -> pd.DataFrame:
    rows = []
    for agent in (plan.FACTORUCB, plan.NO_GRAPH):
        labels = {
            f"{pair[0]}, {pair[1]}": plan.with_widths(agent, pair).label for pair in plan.GRID
        }
        labels["tuned" if evidence.plan.tuned else "default"] = agent
        labels["theory"] = plan.with_widths(agent, plan.THEORY).label
        rows += [
            {"agent": agent, "x": name} | _estimate(evidence.scores("widths", label))
            for name, label in labels.items()
        ]
    return pd.DataFrame(rows)


def warm_minus_cold(data: str, curve: Callable[[Run], Floats], evidence: Evidence) -> pd.DataFrame:
    """Both starts score the same rounds, so their runs have the same checkpoints."""
    cold, warm = (evidence.by_agent(f"{data}-{start}") for start in ("cold", "warm"))
    parts = []
    for agent in (agent for agent in cold if agent in warm):
        pairs = zip(warm[agent], cold[agent], strict=True)
        gains = [np.array([a.checkpoints[:, 0], curve(a) - curve(b)]) for a, b in pairs]
        parts.append(mean_curve(agent, gains))
    return pd.concat(parts, ignore_index=True)


def score_so_far(run: Run) -> Floats:
    return run.curve()[1]


def reward_so_far(run: Run) -> Floats:
    return np.asarray(Totals(*run.checkpoints.T).reward)


def by_popularity(experiment: str, measure: str, evidence: Evidence) -> pd.DataFrame:
    return _summary(evidence.popularity(experiment), "bin", measure)


def improvement(evidence: Evidence) -> pd.DataFrame:
    shown = [plan.FACTORUCB, plan.NO_GRAPH, plan.COLIN, *evidence.plan.extra_agents]
    parts = []
    for start in ("cold", "warm"):
        table = evidence.improvement(f"lastfm-{start}")
        table = table[table["agent"].isin(shown)].assign(
            share=lambda rows: rows["share"].map("{:.0%}".format),
            better=lambda rows: 100 * rows["better"],
        )
        parts.append(_summary(table, "share", "better").assign(part=f"{start} start"))
    return pd.concat(parts, ignore_index=True)


def _summary(table: pd.DataFrame, x: str, measure: str) -> pd.DataFrame:
    groups = table.groupby(["agent", x], sort=False)[measure]
    rows = [
        {"agent": agent, "x": place} | _estimate(np.array(own)) for (agent, place), own in groups
    ]
    return pd.DataFrame(rows)


def _estimate(sample: Floats) -> dict[str, object]:
    return asdict(mean_estimate(sample[np.isfinite(sample)]))
