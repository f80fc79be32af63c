"""How each agent is drawn: the same in every figure, and told apart without colour."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import cycle
from typing import Any, Literal

from matplotlib.axes import Axes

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
# Four colours against three shapes: twelve styles, and neighbours differ in both.
_OTHERS = [
    Style(color, linestyle, marker)
    for color, (linestyle, marker) in zip(
        ["#e6007e", "#6a00f4", "#00b32c", "#555555"] * 3,
        [("-", "3"), (_DASHED, "H"), (_DASH_DOT, "2")] * 4,
        strict=True,
    )
]


def styles(agents: Iterable[str]) -> dict[str, Style]:
    """Agents that are not built in take the spare styles, in the order of their names."""
    spare = cycle(_OTHERS)
    return {agent: _BUILT_IN.get(agent) or next(spare) for agent in sorted(set(agents))}


def quiet_frame(axes: Axes, grid: Literal["both", "y"] = "both") -> None:
    axes.grid(axis=grid, alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def literal(text: str) -> str:
    """Text that matplotlib shows as it is: not as mathematics, nor hidden from a legend."""
    return text.replace("$", r"\$").replace("_", " _", text.startswith("_"))
