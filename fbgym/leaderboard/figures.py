"""A board's two figures: learning curves, and score against speed."""

import warnings
from collections import Counter
from collections.abc import Sequence
from io import StringIO

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fbgym.envs.source import Metric
from fbgym.leaderboard.ranking import Place
from fbgym.leaderboard.submission import CURVE_POINTS
from fbgym.report.curves import draw_curves, mean_curve
from fbgym.report.style import literal, quiet_frame, styles

_LONGEST_LABEL = 24


def board_figures(metric: Metric, places: Sequence[Place]) -> dict[str, str]:
    """Each figure as SVG, under its file's ending."""
    named = dict(zip(_labels(places), places, strict=True))
    figures = {}
    for ending, draw in [("curves", _draw_curves), ("speed", _draw_speed)]:
        # Narrow, with the legend below, so that it can be read on a phone.
        figure = Figure(figsize=(4.6, 3.5))
        axes = figure.add_axes((0.15, 0.14, 0.83, 0.84))
        draw(axes, named)
        axes.set_ylabel(metric.name)
        scores = [place.score.mean for place in places]
        if not metric.higher_is_better and 0 < 10 * min(scores) < max(scores):
            axes.set_yscale("log")
            _plain_numbers(axes.yaxis)
        figure.legend(loc="upper center", bbox_to_anchor=(0.52, 0), ncols=2, frameon=False)
        figures[ending] = _svg(figure)
    return figures


def _draw_curves(axes: Axes, named: dict[str, Place]) -> None:
    parts = []
    for label, place in named.items():
        results = place.filed.submission.results
        curves = np.array([result.curve for result in results], dtype=np.float64)
        rounds = np.mean([result.sums.rounds for result in results])
        x = np.arange(1, CURVE_POINTS + 1) * rounds / CURVE_POINTS
        parts.append(mean_curve(label, x, curves))
    draw_curves(axes, pd.concat(parts))
    axes.set_xlabel("scored rounds")
    axes.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))


def _draw_speed(axes: Axes, named: dict[str, Place]) -> None:
    looks = styles(named)
    for label, place in named.items():
        speed, look = place.filed.submission.speed, looks[label]
        axes.vlines(speed, place.score.low, place.score.high, color=look.color, linewidth=1)
        point = look.line(linewidth=1, markersize=6, joined=False)
        axes.plot(speed, place.score.mean, label=literal(label), **point)
    axes.set(xlabel="rounds a second", xscale="log")
    _plain_numbers(axes.xaxis)
    quiet_frame(axes)


def _plain_numbers(axis: "mpl.axis.Axis") -> None:
    low, high = axis.get_view_interval()
    steps = (1,) if high > 100 * low else (1, 2, 5) if high > 4 * low else None
    axis.set_major_locator(ticker.LogLocator(subs=steps) if steps else ticker.MaxNLocator(4))
    axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axis.set_minor_locator(ticker.NullLocator())


def _labels(places: Sequence[Place]) -> list[str]:
    """Short enough for a legend. Those that would be alike gain their row in the table."""
    names = [place.filed.submission.entry.name for place in places]
    short = [name[:_LONGEST_LABEL] + "…" * (len(name) > _LONGEST_LABEL) for name in names]
    counts = Counter(short)
    return [name + f" (row {row})" * (counts[name] > 1) for row, name in enumerate(short, 1)]


def _svg(figure: Figure) -> str:
    text = StringIO()
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser's fonts draw the text
        figure.savefig(text, format="svg", bbox_inches="tight", metadata={"Date": None})
    return text.getvalue()
