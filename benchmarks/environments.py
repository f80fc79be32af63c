"""Preparing data, and making and stepping environments."""

import shutil
from contextlib import suppress
from functools import partial

import gymnasium as gym
import numpy as np
from scipy import sparse

from benchmarks import workloads
from benchmarks.common import SCALES, SIZES, Timed, peak_bytes, version_of
from benchmarks.inputs import Inputs, find_inputs, has_one_size
from fbgym.envs.sources.maxcut import max_cut

version = version_of("environments", "inputs", "r6a", "workloads")

CACHED = ["KuaiRec-v0", "LastFM-v0", "MovieLens-v0", "YahooReplay-v0"]
ENV_IDS = [
    *CACHED,
    "Interactions-v0",
    "KuaiRecFresh-v0",
    "KuaiRecFreshBatched-v0",
    "LastFMFresh-v0",
    "LastFMSlate-v0",
    "LastFMStrict-v0",
    "LastFMStrict-v1",
    "MovieLens-v1",
    "OpenBanditReplay-v0",
    "Replay-v0",
    "SyntheticDiverse-v0",
    "SyntheticDiverseCold-v0",
    "SyntheticDiverseWarm-v0",
    "SyntheticDrift-v0",
    "SyntheticFactor-v0",
    "SyntheticFactorClick-v0",
    "YahooReplaySim-v0",
]


class _FromInputs(Timed):
    param_names = ("env", "size")
    params = (ENV_IDS, SIZES)

    def setup_cache(self) -> Inputs:
        """Compiles and fills the cache in a process of its own, which no peak then counts."""
        inputs = find_inputs()
        inputs.use_cache()
        for scale in SCALES.values():
            inputs.write(scale)
            gym.make("YahooReplay-v0", **inputs.arguments("YahooReplay-v0", scale))
        for env_id in ENV_IDS:
            with suppress(NotImplementedError):
                gym.make(env_id, **inputs.arguments(env_id)).reset(seed=0)
        return inputs


class Make(_FromInputs):
    """Up to the first observation, with prepared data in the cache."""

    def setup(self, inputs: Inputs, env_id: str, size: str) -> None:
        if size != "usual" and has_one_size(env_id):
            raise NotImplementedError(f"{env_id} has one size")
        inputs.use_cache()
        self.arguments = inputs.arguments(env_id, SCALES[size])

    def time_make(self, inputs: Inputs, env_id: str, size: str) -> None:
        gym.make(env_id, **self.arguments).reset(seed=0)

    def peakmem_make(self, inputs: Inputs, env_id: str, size: str) -> None:
        self.time_make(inputs, env_id, size)


class Prepare(Make):
    """The same with an empty cache. YahooReplay-v0 reads a simulated file."""

    params = (CACHED, SIZES)

    def setup(self, inputs: Inputs, env_id: str, size: str) -> None:
        super().setup(inputs, env_id, size)
        shutil.rmtree(inputs.use_cache("empty"), ignore_errors=True)


class Step(_FromInputs):
    """5,000 rounds. Tenfold has ten times the rounds, and the data where that can grow."""

    def setup(self, inputs: Inputs, env_id: str, size: str) -> None:
        inputs.use_cache()
        env = gym.make(env_id, **inputs.arguments(env_id, SCALES[size]))
        self.step = workloads.stepping(env, 5000 * SCALES[size])

    def time_step(self, *_: object) -> None:
        self.step()

    def track_peak_memory(self, *_: object) -> int:
        return peak_bytes(self.step)


class Vector(Timed):
    """200 steps of 32 or 320 copies of the simulator, beside Gymnasium's `SyncVectorEnv`."""

    param_names = ("mode", "size")
    params = (["vector_entry_point", "sync"], SIZES)

    def setup(self, mode: str, size: str) -> None:
        self.step = workloads.vector_stepping(32 * SCALES[size], 200, mode)

    def time_step(self, *_: str) -> None:
        self.step()

    def track_peak_memory(self, *_: str) -> int:
        return peak_bytes(self.step)


class MaxCut(Timed):
    """The max-cut of a random graph, whose usual size is about that of Last.fm's."""

    param_names = ("size",)
    params = (SIZES,)

    def setup(self, size: str) -> None:
        n_users, n_edges = 2000 * SCALES[size], 12_000 * SCALES[size]
        ends = np.random.RandomState(0).randint(n_users, size=(2, n_edges))
        edges = sparse.coo_array((np.ones(n_edges), tuple(ends)), (n_users, n_users))
        upper = sparse.triu(edges, 1)
        self.cut = partial(max_cut, sparse.csc_array(upper + upper.T))

    def time_cut(self, size: str) -> None:
        self.cut()

    def track_peak_memory(self, size: str) -> int:
        return peak_bytes(self.cut)
