"""A short proof that two machines or releases play the same rounds."""

import hashlib
import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from fbgym.envs.rounds import first
from fbgym.envs.source import Source
from fbgym.errors import SettingError
from fbgym.seeding import stable_stream

_ROUNDS = 20_000
_INTEGERS = "users", "items", "accepted", "scored", "patience"
_FLOATS = "rewards", "weights", "baselines", "means", "user_features"


@dataclass(frozen=True)
class Fingerprint:
    """A hash of the integers, and sketches of the floats, whose last bits depend on the BLAS."""

    integers: str
    floats: tuple[float, ...]

    def matches(self, other: "Fingerprint") -> bool:
        return (
            self.integers == other.integers
            and len(self.floats) == len(other.floats)
            and np.allclose(self.floats, other.floats, rtol=1e-5, atol=1e-5)
        )


def source_of(env: gym.Env[Any, Any]) -> Source:
    source = getattr(env.unwrapped, "source", None)
    if not isinstance(source, Source):
        raise SettingError(f"{env.unwrapped} is not an fbgym environment; see `fbgym list`")
    return source


def fingerprint(env: gym.Env[Any, Any], seed: int = 0) -> Fingerprint:
    """Covers the sizes, the data, the graph, the features and the seed's first 20,000 rounds.

    Where items or tastes change during an episode, it covers all the rounds.
    """
    source = source_of(env)
    problem = source.problem
    hashes: dict[str, Any] = defaultdict(hashlib.sha256)
    sketches: dict[str, _Sketch] = defaultdict(_Sketch)

    def add(integers: dict[str, Any], floats: dict[str, Any]) -> None:
        for name, values in integers.items():
            if values is not None:
                hashes[name].update(np.ascontiguousarray(values, "<i8"))
        for name, values in floats.items():
            if values is not None:
                sketches[name].add(values)

    hashes["data"].update(source.digest.encode())
    probe = _probes().uniform(-1, 1, problem.n_users)
    add(
        {"sizes": [problem.n_users, problem.n_items, problem.n_features, problem.horizon]},
        {
            "features": source.item_features,
            "influence": problem.influence @ probe,
            "adjacency": problem.adjacency @ probe,
        },
    )
    for block in first(problem.horizon if source.evolves else _ROUNDS, source.episode(seed)):
        add(*({name: getattr(block, name) for name in names} for names in (_INTEGERS, _FLOATS)))
    add({"testing_users": source.testing_users}, {})
    if problem.batch_size or problem.slate_size:
        add({"steps": [problem.batch_size or 0, problem.slate_size or 0]}, {})
    digest = hashlib.sha256(b"".join(each.digest() for each in hashes.values()))
    return Fingerprint(digest.hexdigest()[:32], tuple(each.value for each in sketches.values()))


def _probes() -> np.random.RandomState:
    return stable_stream(0, "fingerprint")


class _Sketch:
    """A fixed random projection of a stream of numbers, scaled to the size of a typical one."""

    def __init__(self) -> None:
        self._probes, self._total, self._size = _probes(), 0.0, 0

    def add(self, values: Any) -> None:
        self._total += float(values.ravel() @ self._probes.uniform(-1, 1, values.size))
        self._size += values.size

    @property
    def value(self) -> float:
        return round(self._total / math.sqrt(max(self._size, 1)), 8)
