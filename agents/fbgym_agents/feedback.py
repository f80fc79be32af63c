"""What every learning agent checks before an update."""

import math


def finite(reward: float) -> float:
    """One NaN would spoil a model for good."""
    if not math.isfinite(reward):
        raise ValueError(f"The reward must be a finite number, not {reward}")
    return float(reward)
