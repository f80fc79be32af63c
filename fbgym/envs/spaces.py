"""Observations and actions: their spaces, and how they are built and checked."""

import operator
import reprlib
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space

from fbgym.arrays import Ints
from fbgym.envs.rounds import Rounds
from fbgym.envs.source import Source
from fbgym.problem import Problem


class InvalidActionError(gym.error.InvalidAction, ValueError):
    """An action outside the action space, or a slate that repeats a slot in the run loop."""


def observation_space(source: Source) -> spaces.Space[Any]:
    problem = source.problem
    limit = float(np.abs(source.item_features).max(initial=1))
    parts: dict[str, spaces.Space[Any]] = {
        "user": spaces.Discrete(problem.n_users),
        "items": spaces.Box(-1, problem.n_items - 1, (problem.n_candidates,), np.int64),
        "features": spaces.Box(-limit, limit, (problem.n_candidates, problem.n_features)),
        "mask": spaces.MultiBinary(problem.n_candidates),
    }
    if problem.n_user_features:
        limit = source.user_feature_limit
        parts["user_features"] = spaces.Box(-limit, limit, (problem.n_user_features,))
    one_round = spaces.Dict(parts)
    return one_round if problem.batch_size is None else batch_space(one_round, problem.batch_size)


def observe(source: Source, rounds: Rounds, rows: slice = slice(None)) -> dict[str, Any]:
    """Fresh arrays with a row for each round."""
    items = rounds.items[rows].astype(np.int64, order="C")
    observations = {
        "user": rounds.users[rows].astype(np.int64),
        "items": items,
        "features": source.features_of(items),
        "mask": (items >= 0).view(np.int8),
    }
    if rounds.user_features is not None:
        observations["user_features"] = rounds.user_features[rows].astype(np.float32, order="C")
    return observations


def observe_each(source: Source, rounds: Rounds, rows: slice) -> Iterator[dict[str, Any]]:
    """An observation for each round. They are rows of arrays that nothing else refers to."""
    users, *others = observe(source, rounds, rows).values()
    columns = zip(users.tolist(), *others, strict=False)
    if rounds.user_features is None:  # literals build faster than `dict(zip(...))`
        return ({"user": u, "items": i, "features": f, "mask": m} for u, i, f, m in columns)
    return (
        {"user": u, "items": i, "features": f, "mask": m, "user_features": described}
        for u, i, f, m, described in columns
    )


def action_shape(problem: Problem) -> tuple[int, ...]:
    return tuple(size for size in (problem.batch_size, problem.slate_size) if size is not None)


def action_space(problem: Problem) -> spaces.Space[Any]:
    if shape := action_shape(problem):
        return spaces.MultiDiscrete(np.full(shape, problem.n_candidates))
    return spaces.Discrete(problem.n_candidates)


def checked_slot(action: Any, n_slots: int) -> int:
    try:
        if not isinstance(action, bool) and 0 <= operator.index(action) < n_slots:
            return int(action)
    except TypeError:
        pass
    raise InvalidActionError(
        f"The action must be a slot, a whole number from 0 to {n_slots - 1}, "
        f"not {action!r}. Return the position in obs['items'], not the item."
    )


def checked_slots(actions: Any, shape: tuple[int, ...], n_slots: int) -> Ints:
    """A copy of an array of slots, as int64."""
    try:
        slots = np.asarray(actions)
    except ValueError:  # rows of different lengths
        slots = np.empty(0)
    if slots.shape == shape and slots.dtype.kind in "iu":
        slots = slots.astype(np.int64, order="C")
        if slots.ndim == 1 and len(slots) < 32:  # Python is quicker than NumPy for a slate
            listed = sorted(slots.tolist())
            if listed[0] >= 0 and listed[-1] < n_slots:
                return slots
        elif slots.view(np.uint64).max() < n_slots:  # a negative slot is then too large
            return slots
    raise InvalidActionError(
        f"The action must be {' × '.join(map(str, shape))} slots from 0 to {n_slots - 1}, "
        f"not {reprlib.repr(actions)}"
    )
