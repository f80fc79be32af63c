"""What an agent sees, what it must do, and how it declares what may be tuned."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NotRequired, Protocol, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray


class Observation(TypedDict):
    """One round. The arrays are fresh: an agent may keep or change them."""

    user: int
    items: NDArray[np.int64]  # (C,), in random order; -1 pads
    features: NDArray[np.float32]  # (C, d)
    mask: NDArray[np.int8]  # (C,), 1 where the slot holds a candidate
    user_features: NotRequired[NDArray[np.float32]]  # (p,)


class Agent(Protocol):
    """Any class with these two methods and `__init__(problem, rng, **params)`."""

    def act(self, obs: Observation) -> int:
        """The slot to show."""

    def update(self, obs: Observation, action: int, reward: float) -> None:
        """Learn from the reward of any slot, whether `act` chose it or not."""


@dataclass(frozen=True)
class Range:
    """The values that tuning may try: whole numbers if both ends are `int`."""

    low: float
    high: float
    log: bool = False


# An agent's optional `search_space`: for each parameter, a range or a tuple of choices.
SearchSpace: TypeAlias = Mapping[str, Range | tuple[str | float | bool | None, ...]]
