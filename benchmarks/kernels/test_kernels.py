"""The hot kernels under pytest-benchmark, on asv's workloads: `pytest benchmarks/kernels`."""

import time

import gymnasium as gym
import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from benchmarks import workloads
from benchmarks.common import AGENTS
from benchmarks.workloads import WORLDS, Work

pytestmark = pytest.mark.benchmark(timer=time.process_time)

every_agent = pytest.mark.parametrize("agent", AGENTS)
every_world = pytest.mark.parametrize("world", WORLDS)


def measure(benchmark: BenchmarkFixture, group: str, work: Work) -> None:
    """A fixed count of calls, since an agent's state moves on with each."""
    benchmark.group = group
    benchmark.pedantic(work, rounds=10, warmup_rounds=1)  # type: ignore[no-untyped-call]


@every_world
@every_agent
def test_act(benchmark: BenchmarkFixture, agent: str, world: str) -> None:
    group = f"{workloads.N_RECORDED} acts, {world}"
    measure(benchmark, group, workloads.acting(agent, WORLDS[world]))


@every_world
@every_agent
def test_update(benchmark: BenchmarkFixture, agent: str, world: str) -> None:
    group = f"{workloads.N_RECORDED} updates, {world}"
    measure(benchmark, group, workloads.updating(agent, WORLDS[world]))


@pytest.mark.parametrize("env_id", [*WORLDS.values(), "YahooReplaySim-v0"])
def test_step(benchmark: BenchmarkFixture, env_id: str) -> None:
    measure(benchmark, "5,000 steps", workloads.stepping(gym.make(env_id), 5000))


def test_vector_step(benchmark: BenchmarkFixture) -> None:
    measure(benchmark, "200 steps of 32 copies", workloads.vector_stepping(32, 200))
