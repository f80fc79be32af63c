"""A panel's table as a figure, in PNG and PDF."""

from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from fbgym.files import atomically
from fbgym.report.curves import draw_curves
from fbgym.report.style import literal, quiet_frame, styles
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
    are_points = panel.kind in ("steps", "categories")
    if panel.kind == "ratios":
        table = table[table["x"] >= _NOISY_START * table["x"].max()]
    parts = list(table.groupby("part", sort=False)) if "part" in table else [("", table)]
    figure = Figure(figsize=(7, 4.4), layout="constrained")
    plots = figure.subplots(1, len(parts), sharey=True, squeeze=False)[0]
    for axes, (name, part) in zip(plots, parts, strict=True):
        if are_points:
            _draw_points(axes, part, joined=panel.kind == "steps")
        else:
            _draw_over_time(axes, part)
        axes.set(title=str(name), xlabel=panel.x_label)
        axes.yaxis.set_major_formatter(_NUMBERS)
    plots[0].set_ylabel(panel.y_label)
    if are_points:
        plots[0].set_ylim(bottom=0)
    elif panel.kind != "totals":
        _frame_means(plots[0], table)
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


def _frame_means(axes: Axes, table: pd.DataFrame) -> None:
    """Leave room for a typical interval, so that a few wide ones do not flatten the curves."""
    room = 1.2 * (table["high"] - table["mean"]).median()
    if room > 0:
        axes.set_ylim(table["mean"].min() - room, table["mean"].max() + room)


def _draw_over_time(axes: Axes, table: pd.DataFrame) -> None:
    draw_curves(axes, table)
    for band in axes.collections:  # seven may lie on top of each other
        band.set_alpha(0.08)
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
        line = look.line(linewidth=1.2, markersize=5, joined=joined)
        axes.plot(x, own["mean"], label=literal(str(agent)), **line)
        axes.vlines(x, own["low"], own["high"], color=look.color, linewidth=1)
    axes.set_xticks(range(len(places)), [str(x).replace(", ", "\n") for x in places])
    quiet_frame(axes, grid="y")
