"""How each agent is drawn: the same in every figure, and told apart without colour."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import cycle
from typing import Any

_DOTTED, _DASHED, _DASH_DOT, _LONG = (0, (1, 1.5)), (0, (4, 2)), (0, (5, 2, 1, 2)), (0, (8, 2))


@dataclass(frozen=True)
class Style:
    color: str
    linestyle: Any
    marker: str
    weight: float = 1  # a heavier one is thicker, and lies on top

    def line(self, linewidth: float, markersize: float, joined: bool = True) -> dict[str, Any]:
        """The keywords of `Axes.plot`."""
        return {
            "color": self.color,
            "linestyle": self.linestyle if joined else "none",
            "marker": self.marker,
            "linewidth": self.weight * linewidth,
            "markersize": self.weight * markersize,
            "zorder": 1 + self.weight,
        }


_BUILT_IN = {
    "fusion": Style("#000000", "-", "*", weight=1.7),
    "factorucb": Style("#d55e00", "-", "o"),
    "factorucb-no-graph": Style("#e69f00", _DASHED, "s"),
    "colin": Style("#0072b2", _DASH_DOT, "^"),
    "goblin": Style("#56b4e9", _LONG, "v"),
    "club": Style("#009e73", _DOTTED, "D"),
    "pts": Style("#cc79a7", _DASHED, "X"),
    "als-egreedy": Style("#7f6000", _DASH_DOT, "P"),
    "factorucb-sparse": Style("#882255", _LONG, "p"),
    "linucb": Style("#332288", "-", "<"),
    "linucb-shared": Style("#44aa99", _DASHED, ">"),
    "linucb-disjoint": Style("#117733", _LONG, "d"),
    "lints": Style("#aa4499", _DOTTED, "h"),
    "greedy": Style("#999933", _DOTTED, "1"),
    "mf": Style("#cc6677", _DASH_DOT, "x"),
    "item-ucb": Style("#6699cc", "-", "+"),
    "random": Style("#999999", _DOTTED, "."),
}
# Okabe and Ito's colours, less the yellow, which is faint on white.
_COLORS = ("#d55e00", "#0072b2", "#009e73", "#000000", "#cc79a7", "#e69f00", "#56b4e9")
_LINES = ("-", _DASHED, _DASH_DOT, _DOTTED, _LONG)
_MARKERS = "os^Dv*PX<>phd"


def styles(agents: Iterable[str]) -> dict[str, Style]:
    """Agents without a style of their own get, in order, a line and marker that no other has."""
    looks = {agent: _BUILT_IN.get(agent) for agent in agents}
    taken = [look for look in looks.values() if look]
    shapes = [
        (_LINES[turn % len(_LINES)], _MARKERS[turn % len(_MARKERS)])
        for turn in range(len(_LINES) * len(_MARKERS))
    ]
    free = [each for each in shapes if each not in [(s.linestyle, s.marker) for s in taken]]
    free.sort(key=lambda shape: shape[1] in [look.marker for look in taken])
    colors = sorted(_COLORS, key=lambda color: color in [look.color for look in taken])
    spare = (Style(color, *shape) for color, shape in zip(cycle(colors), cycle(free)))
    return {agent: look or next(spare) for agent, look in looks.items()}
