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


_BUILT_IN = {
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
_OTHERS = [
    Style(color, linestyle, marker)
    for linestyle, marker in [("-", "*"), (_DASHED, "H"), (_DASH_DOT, "8")]
    for color in ("#000000", "#e6007e", "#6a00f4", "#00b32c")
]


def styles(agents: Iterable[str]) -> dict[str, Style]:
    """Agents that are not built in take the spare styles, in the order of their names."""
    spare = cycle(_OTHERS)
    return {agent: _BUILT_IN.get(agent) or next(spare) for agent in sorted(set(agents))}


def literal(text: str) -> str:
    """Text that matplotlib shows as it is: not as mathematics, nor hidden from a legend."""
    return text.replace("$", r"\$").replace("_", " _", text.startswith("_"))
