"""Independent random streams from one seed."""

import zlib

import numpy as np

from fbgym import checks


def _sequence(seed: int, purpose: str) -> np.random.SeedSequence:
    seed = checks.count(f"the {purpose} seed", seed, least=0)
    return np.random.SeedSequence(seed, spawn_key=(zlib.crc32(purpose.encode()),))


def stable_stream(seed: int, purpose: str) -> np.random.RandomState:
    """The stream for `purpose`. Unlike `Generator`'s, these draws are frozen across releases."""
    return np.random.RandomState(np.random.PCG64(_sequence(seed, purpose)))


def agent_stream(seed: int) -> np.random.Generator:
    """An agent's generator. It is seeded with a hash, so the world's seed cannot be read off it."""
    return np.random.default_rng(_sequence(seed, "agent").generate_state(4))
