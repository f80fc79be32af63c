"""Learning curves."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fbgym.arrays import Floats, Ints
from fbgym.execution.jobs import Run
from fbgym.execution.score import is_windowed
from fbgym.experiments.statistics import half_width, standings
from fbgym.files import atomically
from fbgym.report.style import literal, quiet_frame, styles


def curve_table(runs: Sequence[Run]) -> pd.DataFrame:
    """Each agent's mean curve with its 95% interval over seeds: agent, x, mean, low, high."""
    windowed = _all_windowed(runs)
    parts = []
    for standing in standings(runs):
        curves = [run.curve(windowed) for run in standing.runs]
        x = min((x for x, _ in curves), key=len)
        values = np.array([y[: len(x)] for _, y in curves])
        parts.append(mean_curve(standing.agent, x.astype(int), values))
    return pd.concat(parts, ignore_index=True)


def mean_curve(agent: str, x: Floats | Ints, samples: Floats) -> pd.DataFrame:
    """One agent's rows of such a table, from samples of shape (seeds, len(x))."""
    mean, width = samples.mean(axis=0), half_width(samples)
    return pd.DataFrame(
        {"agent": agent, "x": x, "mean": mean, "low": mean - width, "high": mean + width}
    )


def draw_curves(axes: Axes, table: pd.DataFrame) -> None:
    """Draw a table shaped like `curve_table`'s."""
    looks = styles(table["agent"])
    for rank, (agent, curve) in enumerate(table.groupby("agent", sort=False)):
        look, gap = looks[str(agent)], max(1, len(curve) // 8)
        axes.plot(
            curve["x"],
            curve["mean"],
            label=literal(str(agent)),
            markevery=(3 * rank % gap, gap),
            **look.line(linewidth=1.4, markersize=4.5),
        )
        axes.fill_between(curve["x"], curve["low"], curve["high"], fc=look.color, alpha=0.15)
    quiet_frame(axes)


def save_curves(runs: Sequence[Run], path: Path) -> None:
    table, metric = curve_table(runs), runs[0].metric
    if metric.higher_is_better:  # a ratio over the first few rounds is mostly noise
        table = table[table["x"] >= 0.01 * table["x"].max()]
    figure = Figure(figsize=(9, 5), layout="constrained")
    axes = figure.subplots()
    draw_curves(axes, table)
    axes.set(
        title=literal(f"{runs[0].env_id}: mean and 95% interval over seeds"),
        xlabel="accepted events" if _all_windowed(runs) else "scored rounds",
        ylabel=f"{metric.name} ({metric.direction})",
    )
    figure.legend(loc="outside right upper", frameon=False, handlelength=3.5)
    with atomically(path) as draft:
        figure.savefig(draft, format=path.suffix[1:], dpi=150)


def _all_windowed(runs: Sequence[Run]) -> bool:
    return all(is_windowed(run.metric, run.windows) for run in runs)
