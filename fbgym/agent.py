"""What an agent sees, what it must do, and how it declares what may be tuned."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NotRequired, Protocol, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray


class Observation(TypedDict):
    """One round. The arrays are fresh: an agent may keep or change them."""

    user: int
    items: NDArray[np.int64]  # (C,), in random order; -1 pads
    features: NDArray[np.float32]  # (C, d)
    mask: NDArray[np.int8]  # (C,), 1 where the slot holds a candidate
    user_features: NotRequired[NDArray[np.float32]]  # (p,)


# Several rounds: the keys of an `Observation`, each an array with a leading axis for the round.
Batch: TypeAlias = Mapping[str, NDArray[Any]]


class Agent(Protocol):
    """Any class with these two methods and `__init__(problem, rng, **params)`."""

    def act(self, obs: Observation) -> int:
        """The slot to show."""

    def update(self, obs: Observation, action: int, reward: float) -> None:
        """Learn from the reward of any slot, whether `act` chose it or not."""


# Each optional method of an agent, and the methods that it is called in place of.
_STANDS_IN_FOR = {
    "scores": {"act"},
    "probabilities": {"act"},
    "act_batch": {"act", "scores"},
    "update_batch": {"update"},
}


def optional_method(agent: object, name: str) -> Callable[..., Any] | None:
    """The agent's `scores`, `probabilities`, `act_batch` or `update_batch`, if it may be used.

    It may not where it is inherited and a method that it stands in for is overridden, since
    calling it would bypass the override. The caller then falls back on `act` or `update`.
    """
    for owner in (agent, *type(agent).__mro__):
        defined = getattr(owner, "__dict__", {})
        if name in defined:
            break
        if not _STANDS_IN_FOR[name].isdisjoint(defined):
            return None
    method = getattr(agent, name, None)
    return method if callable(method) else None


def rounds_of(batch: Batch) -> list[Observation]:
    """The observation of each round of a batch."""
    columns = {**batch, "user": batch["user"].tolist()}
    rounds: Any = [
        dict(zip(columns, row, strict=False)) for row in zip(*columns.values(), strict=True)
    ]
    return list(rounds)


@dataclass(frozen=True)
class Range:
    """The values that tuning may try: whole numbers if both ends are `int`."""

    low: float
    high: float
    log: bool = False


# An agent's optional `search_space`: for each parameter, a range or a tuple of choices.
SearchSpace: TypeAlias = Mapping[str, Range | tuple[str | float | bool | None, ...]]
