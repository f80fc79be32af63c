"""A short proof that two machines or releases play the same rounds."""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from fbgym.datasets.cache import content_key
from fbgym.envs.rounds import combine, first
from fbgym.envs.source import Source
from fbgym.errors import SettingError
from fbgym.seeding import stable_stream

_ROUNDS = 20_000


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
    """Covers the sizes, the data, the graph, the features and the seed's first 20,000 rounds."""
    source = source_of(env)
    problem = source.problem
    rounds = combine(list(first(_ROUNDS, source.episode(seed))), np.concatenate)
    sizes = [problem.n_users, problem.n_items, problem.n_features, problem.horizon]
    integers = [sizes, rounds.users, rounds.items, rounds.accepted, rounds.scored]
    if source.testing_users is not None:
        integers.append(source.testing_users)
    probe = _probe(problem.n_users)
    floats = [
        source.item_features,
        problem.influence @ probe,
        problem.adjacency @ probe,
        rounds.rewards,
        rounds.weights,
        rounds.baselines,
        rounds.means,
        rounds.user_features,
    ]
    parts = [source.digest.encode(), *(np.asarray(part, "<i8").tobytes() for part in integers)]
    return Fingerprint(
        content_key(parts)[:32], tuple(_sketch(part) for part in floats if part is not None)
    )


def _probe(size: int) -> Any:
    return stable_stream(0, "fingerprint").uniform(-1, 1, size)


def _sketch(values: Any) -> float:
    """A fixed random projection, scaled to the size of a typical value."""
    return round(float(values.ravel() @ _probe(values.size) / np.sqrt(max(values.size, 1))), 8)
