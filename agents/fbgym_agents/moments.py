"""The running mean and standard deviation of the rewards."""

import math


class RewardMoments:
    """They let an agent's settings mean the same whatever the rewards' unit."""

    def __init__(self) -> None:
        self.count, self.mean = 0, 0.0
        self.deviation = 1.0  # until two rewards differ
        self._squares = 0.0

    def add(self, reward: float) -> None:
        """Welford's update."""
        self.count += 1
        change = float(reward) - self.mean
        self.mean += change / self.count
        self._squares += change * (float(reward) - self.mean)
        self.deviation = math.sqrt(self._squares / self.count) or 1.0

    def standardised(self, reward: float) -> float:
        return (float(reward) - self.mean) / self.deviation
