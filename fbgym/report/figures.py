"""Figures of means with their intervals. Each draws a table of agent, x, mean, low and high."""

import math
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from fbgym.arrays import Floats
from fbgym.experiments.ranking import Sample, Standing
from fbgym.experiments.statistics import half_width
from fbgym.files import atomically
from fbgym.report.style import Style, styles

COLUMN_WIDTH = 3.3  # inches, in a two-column paper
PAGE_WIDTH = 7.0
NOISY_START = 0.03  # a ratio over so small a share of the rounds is mostly noise, and is not drawn
_FEWEST_WINDOWS = 3
_LONGEST_LABEL = 48
_PLAIN_SVG: Any = {"svg.fonttype": "none", "svg.hashsalt": ""}
_TRUETYPE: Any = {"pdf.fonttype": 42, "ps.fonttype": 42}
_NUMBERS = ticker.FuncFormatter(lambda value, _: f"{round(value, 9):z,.10g}".replace("-", "−"))
_UNDATED: dict[str, dict[str, None]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


class PaperFigure(Figure):
    """Embeds TrueType fonts however it is saved: journals refuse Type 3, matplotlib's default."""

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with mpl.rc_context(_TRUETYPE):
            super().savefig(*args, **kwargs)

    def _repr_png_(self) -> bytes:
        """A notebook shows it even if pyplot was never imported."""
        self.savefig(image := BytesIO(), format="png", dpi=150)
        return image.getvalue()


def save_figure(figure: Figure, path: Path) -> None:
    """In the format that the suffix names. The same figure always gives the same bytes."""
    kind = path.suffix[1:]
    with atomically(path) as draft, mpl.rc_context(_PLAIN_SVG), warnings.catch_warnings():
        if kind == "svg":  # the browser's fonts draw the text
            warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(draft, format=kind, dpi=200, metadata=_UNDATED.get(kind))


def save_pages(figures: Iterable[Figure], path: Path) -> None:
    """A PDF with a page for each figure."""
    with (
        atomically(path) as draft,
        mpl.rc_context(_TRUETYPE),
        PdfPages(draft, metadata=_UNDATED["pdf"]) as pages,
    ):
        for figure in figures:
            pages.savefig(figure)


def new_figure(
    n_plots: int = 1, width: float | None = None, share_y: bool = False, height: float = 0
) -> tuple[PaperFigure, list[Axes]]:
    """One plot at a column's width, or a grid at a page's, in type that is readable in print."""
    n_columns = 2 if n_plots == 4 else min(n_plots, 3)
    n_rows = math.ceil(n_plots / n_columns)
    width = width or (COLUMN_WIDTH if n_plots == 1 else PAGE_WIDTH)
    height = height or n_rows * (1.1 + 0.36 * width / n_columns)
    figure = PaperFigure(figsize=(width, height), layout="constrained")
    plots = list(figure.subplots(n_rows, n_columns, sharey=share_y, squeeze=False).flat)
    for axes in plots[n_plots:]:
        axes.remove()
    for axes in plots[:n_plots]:
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(which="both", labelsize=7)
        axes.yaxis.set_major_formatter(_NUMBERS)
    return figure, plots[:n_plots]


def label_axes(axes: Axes, title: str, x_label: str, y_label: str = "") -> None:
    axes.set_title(title, fontsize=8)
    axes.set_xlabel(x_label, fontsize=8)
    axes.set_ylabel(y_label, fontsize=8)


def add_legend(figure: Figure) -> None:
    """Below the plots, in as many columns as fit. The figure grows to make room."""
    lines = {str(line.get_label()): line for axes in figure.axes for line in axes.lines}
    if labels := [label for label in lines if not label.startswith("_")]:
        handles = [lines[label] for label in labels]
        width, height = figure.get_size_inches()
        n_columns = int(
            np.clip(width // (0.5 + 0.05 * min(max(map(len, labels)), _LONGEST_LABEL)), 1, 4)
        )
        figure.set_size_inches(width, height + 0.15 * math.ceil(len(labels) / n_columns))
        layout = {"ncols": n_columns, "handlelength": 3, "columnspacing": 1, "fontsize": 7}
        figure.legend(
            handles,
            list(map(_shortened, labels)),
            loc="outside lower center",
            frameon=False,
            **layout,
        )


def curve_table(ranked: Sequence[Standing]) -> pd.DataFrame:
    """Each agent's mean curve with its 95% interval over seeds."""
    windowed, parts = _is_windowed(ranked), []
    for standing in ranked:
        curves = [run.windows if windowed else run.curve for run in standing.sample.runs]
        parts.append(mean_curve(standing.agent, curves, standing.sample))
    return pd.concat(parts, ignore_index=True)


def mean_curve(agent: str, curves: Sequence[Floats], sample: Sample | None = None) -> pd.DataFrame:
    """From a curve (x, y) for each seed, at the points of the one that ends first."""
    x = min((x for x, _ in curves), key=lambda x: x[-1])
    values = np.array([np.interp(x, *curve) for curve in curves])
    mean = values.mean(axis=0)
    width = half_width(values) if sample is None or sample.enough_evidence else np.nan
    return pd.DataFrame(
        {"agent": agent, "x": x.astype(int), "mean": mean}
        | {"low": mean - width, "high": mean + width}
    )


def curves_figure(
    by_task: Mapping[str, Sequence[Standing]],
    looks: Mapping[str, Style],
    width: float | None = None,
    legend: bool = True,
) -> PaperFigure:
    figure, plots = new_figure(len(by_task), width)
    for axes, (task, ranked) in zip(plots, by_task.items(), strict=True):
        table = curve_table(ranked)
        if ranked[0].sample.runs[0].higher_is_better:
            table = table[table["x"] >= NOISY_START * table["x"].max()]
        draw_curves(axes, table, looks)
        x_label = "accepted events" if _is_windowed(ranked) else "scored rounds"
        label_axes(axes, literal(task), x_label, score_label(ranked[0].sample))
    if legend:
        add_legend(figure)
    return figure


def leaders_figure(
    ranked: Sequence[Standing], looks: Mapping[str, Style], width: float
) -> PaperFigure:
    """A few curves, named at their ends, on the scale of their later rounds."""
    figure = curves_figure({"": ranked}, looks, width, legend=False)
    [axes], table = figure.axes, curve_table(ranked)
    later = table[table["x"] >= table["x"].max() / 4]
    low, high = later[["low", "mean"]].min().min(), later[["high", "mean"]].max().max()
    if ranked[0].sample.runs[0].higher_is_better and low < high:
        axes.set_ylim(low - 0.05 * (high - low), high + 0.05 * (high - low))
    bottom, top = axes.get_ylim()
    ends = table.groupby("agent")["mean"].last().fillna(bottom).sort_values()
    # Push the names apart, upwards, and then down again as far as they rose above the plot.
    steps = 0.065 * np.arange(len(ends))
    heights = np.maximum.accumulate((ends.to_numpy() - bottom) / (top - bottom) - steps)
    heights = heights.clip(max=0.98 - steps[-1]) + steps
    for (agent, end), height in zip(ends.items(), heights, strict=True):
        color = looks[str(agent)].color
        axes.annotate(
            _shortened(literal(str(agent)), 22),
            (table["x"].max(), end),
            (1.02, height),
            textcoords="axes fraction",
            va="center",
            fontsize=7,
            arrowprops={"arrowstyle": "-", "color": color, "lw": 0.6, "relpos": (0, 0.5)},
        )
    return figure


def speed_figure(
    by_task: Mapping[str, Sequence[Standing]],
    looks: Mapping[str, Style],
    width: float | None = None,
) -> PaperFigure:
    figure, plots = new_figure(len(by_task), width)
    for axes, (task, ranked) in zip(plots, by_task.items(), strict=True):
        rows = [
            {"agent": each.agent, "x": each.sample.speed, **vars(each.score)} for each in ranked
        ]
        draw_points(axes, table := pd.DataFrame(rows), looks, joined=False)
        log_scale(axes, axes.xaxis)
        if not ranked[0].sample.runs[0].higher_is_better and spans_decades(table["mean"]):
            log_scale(axes, axes.yaxis)
        is_taken = any(each.sample.runs[0].taken_from for each in ranked)
        x_label = "rounds a second" + "\n(taken entries were timed elsewhere)" * is_taken
        label_axes(axes, literal(task), x_label, score_label(ranked[0].sample))
    add_legend(figure)
    return figure


def sweep_figure(by_task: Mapping[str, Sequence[Standing]], key: str) -> PaperFigure:
    """A plot for each task, and a line for each agent, at each value of the other swept settings.
    An agent that the setting does not concern is a level line."""
    rows, y_labels = defaultdict[str, list[dict[str, Any]]](list), {}
    for standing in (standing for ranked in by_task.values() for standing in ranked):
        run = standing.sample.runs[0]
        titles = {"env": run.env_id, "agent": run.name}
        for other in (other for other in run.swept if other != key):
            setting = f" {other.rpartition('.')[2]}={run.swept[other]}"
            titles["env" if other.startswith("env.") else "agent"] += setting
        place = {"agent": titles["agent"], "x": run.swept.get(key), "is_swept": key in run.swept}
        rows[titles["env"]].append(place | vars(standing.score))
        y_labels[titles["env"]] = score_label(standing.sample)
    looks = styles(sorted({row["agent"] for own in rows.values() for row in own}))
    figure, plots = new_figure(len(rows))
    for axes, (title, own) in zip(plots, rows.items(), strict=True):
        if swept := [row for row in own if row["is_swept"]]:
            table = pd.DataFrame(swept)
            to_scale = all(type(row["x"]) in (int, float) for row in swept)
            table["x"] = table["x"] if to_scale else [str(row["x"]) for row in swept]
            draw_points(axes, table.sort_values("x"), looks, joined=to_scale)
            if to_scale and spans_decades(table["x"]):
                log_scale(axes, axes.xaxis)
        for row in (row for row in own if not row["is_swept"]):
            look = looks[row["agent"]]
            line = look.line(linewidth=1.1, markersize=3.5)
            axes.axhline(row["mean"], label=literal(row["agent"]), **line)
            if math.isfinite(row["low"]):
                axes.axhspan(row["low"], row["high"], fc=look.color, alpha=0.12)
        label_axes(axes, literal(title), literal(key.removeprefix("env.")), y_labels[title])
    add_legend(figure)
    return figure


def draw_curves(axes: Axes, table: pd.DataFrame, looks: Mapping[str, Style] | None = None) -> None:
    looks = looks or styles(table["agent"])
    opacity = 0.15 if table["agent"].nunique() < 6 else 0.08
    for turn, (agent, curve) in enumerate(table.groupby("agent", sort=False)):
        look, gap = looks[str(agent)], max(1, len(curve) // 8)
        line = look.line(linewidth=1.1, markersize=3.5)
        line["markevery"] = 3 * turn % gap, gap
        axes.plot(curve["x"], curve["mean"], label=literal(str(agent)), **line)
        axes.fill_between(curve["x"], curve["low"], curve["high"], fc=look.color, alpha=opacity)
    axes.xaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(_NUMBERS)


def draw_points(
    axes: Axes, table: pd.DataFrame, looks: Mapping[str, Style] | None = None, joined: bool = True
) -> None:
    """Numbers are placed to scale. At a category, agents stand side by side."""
    looks, groups = looks or styles(table["agent"]), table.groupby("agent", sort=False)
    places, to_scale = pd.Index(table["x"].unique()), table["x"].dtype.kind in "iuf"
    for turn, (agent, own) in enumerate(groups):
        look, x = looks[str(agent)], own["x"].to_numpy()
        if not to_scale:
            shift = min(0.12, 0.4 / groups.ngroups) * (turn - (groups.ngroups - 1) / 2)
            x = places.get_indexer(pd.Index(x)) + shift
        line = look.line(linewidth=1.1, markersize=4, joined=joined)
        axes.plot(x, own["mean"], label=literal(str(agent)), **line)
        axes.vlines(x, own["low"], own["high"], color=look.color, linewidth=0.9)
    if not to_scale:
        axes.set_xticks(range(len(places)), [literal(x).replace(", ", "\n") for x in places])


def spans_decades(values: pd.Series) -> bool:
    return bool(0 < 10 * values.min() <= values.max())


def log_scale(axes: Axes, axis: Axis) -> None:
    """With ticks in plain numbers."""
    axes.set(**{"xscale" if axis is axes.xaxis else "yscale": "log"})
    low, high = axis.get_view_interval()
    steps = (1,) if high > 30 * low else (1, 2, 5) if high > 4 * low else None
    axis.set_major_locator(ticker.LogLocator(subs=steps) if steps else ticker.MaxNLocator(4))
    axis.set_major_formatter(_NUMBERS)
    axis.set_minor_locator(ticker.NullLocator())


def score_label(sample: Sample) -> str:
    run = sample.runs[0]
    return f"{literal(run.metric)}\n({'higher' if run.higher_is_better else 'lower'} is better)"


def literal(text: str) -> str:
    """Text that matplotlib shows as it is: not as mathematics, nor hidden from a legend."""
    return text.replace("$", r"\$").replace("_", " _", text.startswith("_"))


def _shortened(label: str, longest: int = _LONGEST_LABEL) -> str:
    """Both ends stay, since a path starts a long name and settings end it."""
    half = longest // 2
    if len(label) <= longest:
        return label
    return label[: half - 1] + "…" + literal(label[-half:].replace(r"\$", "$"))


def _is_windowed(ranked: Sequence[Standing]) -> bool:
    """A replay's curve is by windows of accepted events, if every run has a few."""
    runs = (run for standing in ranked for run in standing.sample.runs)
    return all(run.windows.shape[1] >= _FEWEST_WINDOWS for run in runs)
