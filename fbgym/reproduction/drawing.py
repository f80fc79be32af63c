"""A panel's table as a figure, in PNG and PDF."""

from dataclasses import replace
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from fbgym.files import atomically
from fbgym.report.curves import draw_curves
from fbgym.report.style import literal, styles
from fbgym.reproduction.panels import Panel

_NOISY_START = 0.03  # a ratio over so few of the rounds is mostly noise, and is not drawn
_NUMBERS = FuncFormatter(lambda value, _: f"{round(value, 9) + 0:,.10g}".replace("-", "−"))


def save_figure(panel: Panel, table: pd.DataFrame, title: str, stem: Path) -> None:
    # Journals refuse Type 3 fonts, which are the default.
    with mpl.rc_context({"font.size": 9, "axes.titlesize": 9, "pdf.fonttype": 42}):
        figure = _figure(panel, table, title)
        for kind, undated in [("png", {}), ("pdf", {"CreationDate": None})]:
            with atomically(stem.with_suffix(f".{kind}")) as draft:
                figure.savefig(draft, format=kind, dpi=150, metadata=undated)


def _figure(panel: Panel, table: pd.DataFrame, title: str) -> Figure:
    parts = list(table.groupby("part", sort=False)) if "part" in table else [("", table)]
    figure = Figure(figsize=(7, 4.4), layout="constrained")
    plots = figure.subplots(1, len(parts), sharey=True, squeeze=False)[0]
    for axes, (name, part) in zip(plots, parts, strict=True):
        if panel.kind in ("totals", "ratios"):
            _draw_over_time(axes, part, from_start=panel.kind == "totals")
        else:
            _draw_points(axes, part, joined=panel.kind == "steps")
        axes.set(title=str(name), xlabel=panel.x_label)
        axes.yaxis.set_major_formatter(_NUMBERS)
    plots[0].set_ylabel(panel.y_label)
    figure.suptitle(title)
    handles, labels = plots[0].get_legend_handles_labels()
    n_columns = int(np.clip(90 // (max(map(len, labels)) + 4), 1, 4))
    figure.legend(
        handles,
        labels,
        loc="outside lower center",
        ncols=n_columns,
        frameon=False,
        handlelength=3.5,
    )
    return figure


def _draw_over_time(axes: Axes, table: pd.DataFrame, from_start: bool) -> None:
    draw_curves(axes, table if from_start else table[table["x"] >= _NOISY_START * table["x"].max()])
    axes.xaxis.set_major_formatter(_NUMBERS)
    if table["mean"].min() < 0:
        axes.axhline(0, color="black", linewidth=0.6)


def _draw_points(axes: Axes, table: pd.DataFrame, joined: bool) -> None:
    """Agents stand side by side at each x, so that their intervals do not hide each other."""
    places, looks = pd.Index(table["x"].unique()), styles(table["agent"])
    gap = min(0.12, 0.4 / len(looks))
    for rank, (agent, own) in enumerate(table.groupby("agent", sort=False)):
        look = looks[str(agent)]
        x = places.get_indexer(pd.Index(own["x"])) + gap * (rank - (len(looks) - 1) / 2)
        line = vars(look if joined else replace(look, linestyle="none"))
        axes.plot(x, own["mean"], label=literal(str(agent)), markersize=5, linewidth=1.2, **line)
        axes.vlines(x, own["low"], own["high"], color=look.color, linewidth=1)
    axes.set_xticks(range(len(places)), places.astype(str), fontsize=9 if joined else 8)
    axes.set_ylim(bottom=0)
    axes.grid(axis="y", alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
