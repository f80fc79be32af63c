"""From rewards and `info` to a score."""

from math import nan
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from fbgym.arrays import Floats
from fbgym.envs.fingerprint import source_of
from fbgym.envs.metrics import Metric
from fbgym.envs.metrics import Totals as Totals

WINDOW = 2000  # accepted events in one point of a replay's curve
_MOST_MARKS = 256


def score_of(metric: Metric, totals: Floats) -> Any:
    """The score of each row of totals; NaN where there is nothing to divide by."""
    return metric.score(totals)


def is_windowed(metric: Metric, windows: Floats) -> bool:
    """A replay's curve is by windows of accepted events, if it has a few."""
    return metric.replayed and len(windows) > 2


class Tally:
    """Running totals, noted at evenly spaced rounds and after each window of accepted events."""

    def __init__(self) -> None:
        self._rounds = self._accepted = 0
        self._reward = self._weighted = self._weight = self._baseline = self._regret = 0.0
        self._marks: list[Totals] = []
        self._windows: list[Totals] = []
        self._stride = self._next_mark = 1

    def add(self, reward: float, info: dict[str, Any]) -> None:
        if not info["scored"]:
            return
        self._rounds += 1
        self._weight += info["weight"]
        self._baseline += info["baseline"]
        self._regret += info["regret"] if "regret" in info else nan  # noqa: SIM401 - faster
        if info["accepted"]:
            self._accepted += 1
            self._reward += reward
            self._weighted += reward * info["weight"]
            if not self._accepted % WINDOW:
                self._windows.append(self.totals())
        if self._rounds == self._next_mark:
            self._marks.append(self.totals())
            if len(self._marks) == _MOST_MARKS:
                self._marks, self._stride = self._marks[1::2], 2 * self._stride
            self._next_mark += self._stride

    def totals(self) -> Totals:
        return Totals(
            self._rounds,
            self._accepted,
            self._reward,
            self._weighted,
            self._weight,
            self._baseline,
            self._regret,
        )

    def marks(self) -> Floats:
        """Rows of totals; the last is for all the rounds."""
        earlier = [mark for mark in self._marks if mark.rounds < self._rounds]
        return np.array([*earlier, self.totals()], dtype=np.float64)

    def windows(self) -> Floats:
        return np.array(self._windows, dtype=np.float64).reshape(-1, len(Totals._fields))


class RecordScore(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Keeps the score that `fbgym.evaluate` would give, for a loop of your own.

    The last step's `info` also gains `score`, `metric` and `higher_is_better`.
    """

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        self._metric = source_of(env).metric
        self.metric = self._metric.name
        self.higher_is_better = self._metric.higher_is_better
        self._tally = Tally()

    @property
    def score(self) -> float:
        """The score of the episode so far."""
        return float(score_of(self._metric, np.array(self._tally.totals(), dtype=np.float64)))

    @property
    def accepted(self) -> int:
        """How many scored rounds were accepted."""
        return int(self._tally.totals().accepted)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._tally = Tally()
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        self._tally.add(float(reward), info)
        if terminated or truncated:
            info.update(
                score=self.score, metric=self.metric, higher_is_better=self.higher_is_better
            )
        return obs, reward, terminated, truncated, info
