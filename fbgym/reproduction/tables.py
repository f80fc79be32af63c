"""The numbers behind the figures: a mean and its 95% interval for each `agent` and `x`.

A figure with several plots has a column `part`, which holds their titles.
"""

from collections.abc import Callable
from dataclasses import asdict

import numpy as np
import pandas as pd

from fbgym.arrays import Floats
from fbgym.execution.jobs import Run
from fbgym.execution.score import Totals
from fbgym.experiments.statistics import mean_estimate
from fbgym.report.curves import curve_table, mean_curve
from fbgym.reproduction import plan
from fbgym.reproduction.results import Results


def learning_curves(experiment: str, results: Results) -> pd.DataFrame:
    return curve_table(results.runs[experiment])


def dimensions(results: Results) -> pd.DataFrame:
    rows = [
        {"part": f"{hidden} five components hidden", "agent": agent, "x": dimension}
        | _estimate(results.scores(hidden, label))
        for hidden in ("top", "bottom")
        for dimension in plan.DIMENSIONS
        for agent, label in [
            (plan.FACTORUCB, plan.with_dimension(dimension).label),
            (plan.GOBLIN, plan.GOBLIN),
        ]
    ]
    return pd.DataFrame(rows)


def widths(results: Results) -> pd.DataFrame:
    rows = []
    for agent in (plan.FACTORUCB, plan.NO_GRAPH):
        labels = {
            f"{pair[0]}, {pair[1]}": plan.with_widths(agent, pair).label for pair in plan.GRID
        }
        labels["tuned" if results.plan.tuned else "default"] = agent
        labels["theory"] = plan.with_widths(agent, plan.THEORY).label
        rows += [
            {"agent": agent, "x": name} | _estimate(results.scores("widths", label))
            for name, label in labels.items()
        ]
    return pd.DataFrame(rows)


def warm_minus_cold(data: str, curve: Callable[[Run], Floats], results: Results) -> pd.DataFrame:
    """Both starts score the same rounds, so their runs have the same marks."""
    cold, warm = (results.by_agent(f"{data}-{start}") for start in ("cold", "warm"))
    parts = []
    for agent in (agent for agent in cold if agent in warm):
        pairs = zip(warm[agent], cold[agent], strict=True)
        curves = [(a.marks[:, 0], curve(a) - curve(b)) for a, b in pairs]
        # Each simulated world has its own testing group, and so its own number of rounds.
        x = min((x for x, _ in curves), key=lambda x: x[-1])
        gains = np.array([np.interp(x, *own) for own in curves])
        parts.append(mean_curve(agent, x.astype(int), gains))
    return pd.concat(parts, ignore_index=True)


def score_so_far(run: Run) -> Floats:
    return run.curve()[1]


def reward_so_far(run: Run) -> Floats:
    return np.asarray(Totals(*run.marks.T).reward)


def by_popularity(experiment: str, measure: str, results: Results) -> pd.DataFrame:
    return _summary(results.popularity(experiment), "bin", measure)


def improvement(results: Results) -> pd.DataFrame:
    shown = [plan.FACTORUCB, plan.NO_GRAPH, plan.COLIN, *results.plan.guests]
    parts = []
    for start in ("cold", "warm"):
        table = results.improvement(f"lastfm-{start}")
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
