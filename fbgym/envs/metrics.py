"""Metrics: each turns an episode's totals into a score."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fbgym import checks
from fbgym.errors import SettingError


class Totals(NamedTuple):
    """Sums over scored rounds. Each is a number, or an array of such sums."""

    rounds: Any
    accepted: Any
    reward: Any
    weighted_reward: Any
    weight: Any
    baseline: Any  # a random policy's expected reward
    regret: Any  # NaN where the truth is unknown


_BUILT_IN: dict[str, "Metric"] = {}


@dataclass(frozen=True)
class Metric:
    """A score and how to read it. Write `formula` in arithmetic that also works on arrays."""

    name: str
    higher_is_better: bool
    formula: Callable[[Totals], Any] = field(default=None, compare=False, repr=False)  # type: ignore[assignment]
    # A random policy's score. None has it worked out from each episode's rounds.
    chance: float | None = field(default=None, compare=False)
    bounds: tuple[float, float] = field(default=(-math.inf, math.inf), compare=False)
    cumulative: bool = field(default=False, compare=False)  # it never falls during an episode
    # It rests on a replay's accepted events: curves go by windows of them, and few mean noise.
    replayed: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        if not callable(self.formula):  # as a stored run of format 1 names it
            vars(self).update(vars(metric_named(self.name)))
        elif self.name in _BUILT_IN and self.formula is not _BUILT_IN[self.name].formula:
            raise SettingError(f"{self.name!r} is a built-in metric. Give yours another name.")

    @property
    def direction(self) -> str:
        return "higher is better" if self.higher_is_better else "lower is better"

    @property
    def sign(self) -> int:
        """What to multiply a score by so that higher is better."""
        return 1 if self.higher_is_better else -1

    def score(self, totals: ArrayLike) -> Any:
        """The score of each row of totals; NaN where there is nothing to divide by."""
        columns = np.moveaxis(np.asarray(totals, dtype=np.float64), -1, 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.formula(Totals(*columns))


def metric_named(name: str) -> Metric:
    """A built-in metric. Any other name is refused."""
    return _BUILT_IN[checks.known("metric", name, _BUILT_IN)]


def is_built_in(metric: Metric) -> bool:
    return metric.name in _BUILT_IN


def _regret(totals: Totals) -> Any:
    return totals.regret


def _over_random(totals: Totals) -> Any:
    return (totals.weighted_reward / totals.weight) / (totals.baseline / totals.rounds)


REGRET = Metric("cumulative regret", False, _regret, bounds=(0, math.inf), cumulative=True)
REWARD_RATIO = Metric("reward over random", True, _over_random, chance=1, bounds=(0, math.inf))
CLICK_RATE_RATIO = Metric(
    "click rate over random", True, _over_random, chance=1, bounds=(0, math.inf), replayed=True
)
_BUILT_IN.update({metric.name: metric for metric in (REGRET, REWARD_RATIO, CLICK_RATE_RATIO)})
