"""From an episode's totals to its score."""

from typing import Any, SupportsFloat

import gymnasium as gym

from fbgym.envs.fingerprint import source_of
from fbgym.envs.tally import Tally


def tally_of(env: gym.Env[Any, Any]) -> Tally:
    """The episode's totals, as the environment under all wrappers counts them from now on."""
    source_of(env)  # refuses another library's environment
    inner: Any = env.unwrapped
    tally: Tally = inner.tally()
    return tally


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
        tally_of(env)

    @property
    def score(self) -> float:
        """The score of the episode so far."""
        return float(self._metric.score(tally_of(self).totals()))

    @property
    def accepted(self) -> int:
        """How many scored rounds were accepted."""
        return int(tally_of(self).totals().accepted)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        if terminated or truncated:
            info.update(
                score=self.score, metric=self.metric, higher_is_better=self.higher_is_better
            )
        return obs, reward, terminated, truncated, info
