"""The paper's figures: what each needs, shows and is called."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import pandas as pd
from matplotlib.figure import Figure

from fbgym import checks
from fbgym.report import figures
from fbgym.reproduction import tables
from fbgym.reproduction.evidence import Evidence
from fbgym.reproduction.plan import Plan

RANKING = "ranking"  # asked for like a figure
RANKED = (("simulator", "diverse"), ("lastfm", "strict"))  # the paper's experiment, and a harder

_WIDTH = 5.2  # inches
_POPULARITY = "items by popularity, in fifths of all clicks (1 is the most popular)"


@dataclass(frozen=True)
class Panel:
    title: str  # {log} stands for the name of the click log
    experiments: tuple[str, ...]
    numbers: Callable[[Evidence], pd.DataFrame]
    x_label: str
    y_label: str
    kind: Literal["totals", "ratios", "windows", "steps", "categories"]

    def title_in(self, plan: Plan) -> str:
        return self.title.format(log=log_name(plan))

    def figure(self, table: pd.DataFrame, title: str) -> Figure:
        """Draws the table that `numbers` gave."""
        if self.kind == "ratios":
            table = table[table["x"] >= figures.NOISY_START * table["x"].max()]
        parts = list(table.groupby("part", sort=False)) if "part" in table else [("", table)]
        figure, plots = figures.new_figure(len(parts), _WIDTH, share_y=True, height=3)
        are_points = self.kind in ("steps", "categories")
        for axes, (name, part) in zip(plots, parts, strict=True):
            if are_points:
                figures.draw_points(axes, part.astype({"x": str}), joined=self.kind == "steps")
            else:
                figures.draw_curves(axes, part)
            figures.label_axes(axes, str(name), self.x_label, self.y_label * (axes is plots[0]))
        # Room for a typical interval, so that a few wide ones do not flatten the curves.
        room = 1.2 * (table["high"] - table["mean"]).median()
        if are_points:
            plots[0].set_ylim(bottom=0)
        elif self.kind != "totals" and room > 0:
            plots[0].set_ylim(table["mean"].min() - room, table["mean"].max() + room)
        if table["mean"].min() < 0:
            plots[0].axhline(0, color="black", linewidth=0.6)
        figure.suptitle(title, fontsize=8)
        figures.add_legend(figure)
        return figure


PANELS = {
    "1a": Panel(
        "Regret on the simulator",
        ("simulator",),
        partial(tables.learning_curves, "simulator"),
        "rounds",
        "cumulative regret",
        "totals",
    ),
    "1b": Panel(
        "Latent dimension on the simulator, where the true one is 5",
        ("top", "bottom"),
        tables.dimensions,
        "latent dimension of factorucb",
        "cumulative regret at the end",
        "steps",
    ),
    "1c": Panel(
        "Exploration weights on the simulator",
        ("widths",),
        tables.widths,
        r"user weight $\alpha^u$ (above) and item weight $\alpha^a$ (below)",
        "cumulative regret at the end",
        "categories",
    ),
    "2a": Panel(
        "Click rate on {log}",
        ("yahoo",),
        partial(tables.learning_curves, "yahoo"),
        "accepted events",
        "click rate over random, in windows of 2,000",
        "windows",
    ),
    "2b": Panel(
        "Reward on Last.fm",
        ("lastfm",),
        partial(tables.learning_curves, "lastfm"),
        "rounds",
        "cumulative reward over random",
        "ratios",
    ),
    "2c": Panel(
        "Warm start minus cold start on {log}",
        ("yahoo-cold", "yahoo-warm"),
        partial(tables.warm_minus_cold, "yahoo", tables.score_so_far),
        "visits of the testing group",
        "gain in click rate over random, so far",
        "ratios",
    ),
    "2d": Panel(
        "Warm start minus cold start on Last.fm",
        ("lastfm-cold", "lastfm-warm"),
        partial(tables.warm_minus_cold, "lastfm", tables.reward_so_far),
        "rounds of the testing group",
        "gain in cumulative reward",
        "totals",
    ),
    "3a": Panel(
        "Precision by popularity on {log}",
        ("yahoo",),
        partial(tables.by_popularity, "yahoo", "precision"),
        _POPULARITY,
        "precision",
        "steps",
    ),
    "3b": Panel(
        "Precision by popularity on Last.fm",
        ("lastfm",),
        partial(tables.by_popularity, "lastfm", "precision"),
        _POPULARITY,
        "precision",
        "steps",
    ),
    "3c": Panel(
        "Recall by popularity on Last.fm",
        ("lastfm",),
        partial(tables.by_popularity, "lastfm", "recall"),
        _POPULARITY,
        "recall",
        "steps",
    ),
    "3d": Panel(
        "Users served better than by PTS on Last.fm",
        ("lastfm-cold", "lastfm-warm"),
        tables.improvement,
        "first rounds of the testing group",
        "improved users, % of those who have arrived",
        "steps",
    ),
}
EVERYTHING = (*PANELS, RANKING)


def chosen_figures(names: Iterable[str] | None) -> list[str]:
    """All of them by default. "1a", "1(a)" and "1A" are one figure, and "1" is 1a to 1c."""
    chosen = set()
    for name in names or EVERYTHING:
        plain = re.sub(r"[\s()]", "", name.lower())
        family = [figure for figure in PANELS if figure[0] == plain]
        chosen.update(family or [checks.known("figure", plain, EVERYTHING)])
    return [figure for figure in EVERYTHING if figure in chosen]


def experiments_of(figures: Iterable[str]) -> set[str]:
    needs = {name: panel.experiments for name, panel in PANELS.items()} | {RANKING: sum(RANKED, ())}
    return {experiment for figure in figures for experiment in needs[figure]}


def log_name(plan: Plan) -> str:
    days = list(plan.yahoo_days)
    if not days:
        return "a simulated log (not Yahoo's data)"
    if len(days) == 1:
        return f"Yahoo, day {days[0]}"
    unbroken = days[-1] - days[0] == len(days) - 1
    return "Yahoo, days " + (f"{days[0]} to {days[-1]}" if unbroken else ", ".join(map(str, days)))
