"""How much a target's measurement does, and how its result is worded."""

from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.clock import least_seconds
from benchmarks.workloads import Work


@dataclass(frozen=True)
class Effort:
    scale: float
    repeats: int
    agents: Sequence[str]

    def of(self, count: int) -> int:
        return max(2, round(count * self.scale))

    def seconds(self, *works: Work) -> list[float]:
        """After a call of each that compiles."""
        for work in works:
            work()
        return least_seconds(self.repeats, *works)


def at_least(what: str, reached: float, goal: float) -> str:
    return f"{what}: {reached:,.4g}; at least {goal:,g}: {'met' if reached >= goal else 'MISSED'}"


def under(what: str, reached: float, goal: float) -> str:
    return f"{what}: {reached:,.4g}; under {goal:g}: {'met' if reached < goal else 'MISSED'}"
