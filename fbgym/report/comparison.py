"""The outcome of a comparison: a table for the terminal, and files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from rich import box
from rich.table import Table
from rich.text import Text

from fbgym.envs.source import CLICK_RATE_RATIO
from fbgym.execution.jobs import Run
from fbgym.experiments.evaluate import run_table
from fbgym.experiments.statistics import Estimate, standings
from fbgym.report.curves import curve_table, save_curves
from fbgym.report.text import digits_for, interval, number, write_csv


def standings_table(runs: Sequence[Run]) -> Table:
    ranked, metric = standings(runs), runs[0].metric
    n_seeds, is_replay = len(ranked[0].runs), metric == CLICK_RATE_RATIO
    digits = digits_for(abs(ranked[0].score.mean))
    over = "stretches of the log" if runs[0].real_log else f"{n_seeds} seed" + "s" * (n_seeds > 1)
    table = Table(
        title=Text(f"{runs[0].env_id}: {metric.name}, {metric.direction}"),
        caption=f"Intervals are 95%, over {over}. Differences are paired; ≈ marks a tie.",
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        collapse_padding=True,
    )
    table.add_column("agent", overflow="fold")
    for heading in ["score", "interval", "minus the best", "accepted" if is_replay else "rounds/s"]:
        table.add_column(heading, justify="right", no_wrap=True)
    for standing in ranked:
        own = standing.runs
        last = [run.totals.accepted if is_replay else run.steps / run.seconds for run in own]
        table.add_row(
            Text(standing.agent + (f" ({len(own)} of {n_seeds} seeds)" * (len(own) < n_seeds))),
            number(standing.score.mean, digits),
            interval(standing.score, digits),
            "best" if standing.behind_best is None else _difference(standing.behind_best, digits),
            number(float(np.median(last)), 0),
        )
    return table


def _difference(estimate: Estimate, digits: int) -> str:
    mean = number(estimate.mean, digits, "+")
    if not np.isfinite(estimate.low):
        return mean
    tie = "" if estimate.excludes_zero else "≈ "
    return f"{tie}{mean} ± {number((estimate.high - estimate.low) / 2, digits)}"


def write_comparison(runs: Sequence[Run], folder: Path) -> list[Path]:
    paths = [folder / name for name in ("runs.csv", "curves.csv", "curves.png")]
    write_csv(run_table(runs), paths[0])
    write_csv(curve_table(runs), paths[1])
    save_curves(runs, paths[2])
    return paths
