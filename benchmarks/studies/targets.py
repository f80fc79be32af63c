"""The speed and memory targets that need no other library, each with the figure reached.

Times are CPU time on one thread, at best of the repeats, unless a line says otherwise.
"""

import argparse
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from timeit import timeit

import gymnasium as gym
import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks import workloads
from benchmarks.clock import best_of
from benchmarks.inputs import find_inputs
from benchmarks.startup import run_python
from benchmarks.studies.effort import Effort, at_least, under
from benchmarks.studies.own_data import in_new_process
from benchmarks.studies.shapes import shape_table
from benchmarks.workloads import WORLDS, Work, episode, playing, stepping
from fbgym import SettingError, checks, evaluate
from fbgym.envs.fingerprint import source_of
from fbgym.envs.sources.maxcut import max_cut
from fbgym.registry import built_in_agents, registered_agents

SIMULATOR, DIVERSE = WORLDS["simulator"], WORLDS["diverse"]


def require_lastfm() -> None:
    find_inputs().arguments("LastFM-v0")


def megabytes(max_rss: int) -> float:
    return max_rss * (1 if sys.platform == "darwin" else 1024) / 1e6


def memory(effort: Effort) -> Iterator[str]:
    require_lastfm()
    playing_lastfm = "fbgym.evaluate('factorucb', 'LastFM-v0', 1, None, dict(horizon={}))"
    run_python("import fbgym", playing_lastfm.format(10))  # prepares and compiles
    peak = run_python(
        "import fbgym, resource",
        playing_lastfm.format(effort.of(92_834)),
        "print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)",
    )
    yield under("factorucb on LastFM-v0, peak MB of the process", megabytes(int(peak)), 500)


def large(effort: Effort) -> Iterator[str]:
    size = max(100, effort.of(100_000))
    building, ratio, peak = in_new_process(_large_world, effort, size)
    yield under(f"building a diverse world of {size:,} users and items, seconds", building, 90)
    yield under("factorucb-sparse there, peak MB of the process", peak, 2000)
    yield at_least("its rounds a second, over those with 100 users", ratio, 0.5)


def _large_world(effort: Effort, size: int) -> tuple[float, float, float]:
    """Each run has a new agent, and its making is in the clock. The worlds are made once."""

    with threadpool_limits(1):
        small = gym.make(DIVERSE, horizon=effort.of(200_000))
        started = time.process_time()
        big = gym.make(DIVERSE, horizon=effort.of(200_000), n_users=size, n_items=size)
        building = time.process_time() - started
        few, many = effort.seconds(*(episode("factorucb-sparse", env) for env in (small, big)))
    return building, few / many, megabytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


def _against_cartpole(effort: Effort, what: str, work: Work, n_rounds: int, goal: float) -> str:
    n_steps = effort.of(50_000)
    cartpole, seconds = effort.seconds(stepping(gym.make("CartPole-v1"), n_steps), work)
    rate, unit = n_rounds / seconds, n_steps / cartpole
    what = f"{what}, {rate:,.0f} a second, over CartPole-v1's {unit:,.0f}"
    return at_least(what, rate / unit, goal)


def step(effort: Effort) -> Iterator[str]:
    n_steps = effort.of(90_000)
    for env_id in (SIMULATOR, "LastFM-v0"):
        if env_id != SIMULATOR:
            require_lastfm()
        work = stepping(gym.make(env_id), n_steps)
        yield _against_cartpole(effort, f"env.step on {env_id}", work, n_steps, 3)


def _agent(agent: str, env_id: str, horizon: int, goal: float, effort: Effort) -> Iterator[str]:
    horizon = effort.of(horizon)
    work = playing(agent, env_id, horizon=horizon)
    yield _against_cartpole(effort, f"{agent} on {env_id}", work, horizon, goal)


def vector(effort: Effort) -> Iterator[str]:
    stepping_256 = partial(workloads.vector_stepping, 256, effort.of(1024))
    native, sync = effort.seconds(stepping_256(), stepping_256("sync"))
    yield at_least("256 copies, speed over SyncVectorEnv's", sync / native, 10)


def importing(effort: Effort) -> Iterator[str]:
    program = "import gymnasium, timeit; print(timeit.timeit('import fbgym', number=1))"
    seconds = min(float(run_python(program)) for _ in range(effort.repeats))
    yield under("import fbgym after gymnasium, wall ms", 1000 * seconds, 50)


def _wall_seconds(work: Work) -> float:
    return timeit(work, setup="gc.enable()", number=1)


def helping(effort: Effort) -> Iterator[str]:
    ask = partial(subprocess.check_output, [sys.executable, "-m", "fbgym", "--help"])
    seconds = min(_wall_seconds(ask) for _ in range(effort.repeats))
    yield under("fbgym --help, wall seconds", seconds, 0.5)


def make(effort: Effort) -> Iterator[str]:
    require_lastfm()
    (seconds,) = effort.seconds(partial(gym.make, "LastFM-v0"))
    yield under("making a prepared LastFM-v0 again, seconds", seconds, 0.3)
    program = (
        "import gymnasium, fbgym, time; started = time.process_time()",
        "gymnasium.make('LastFM-v0'); print(time.process_time() - started)",
    )
    seconds = min(float(run_python(*program)) for _ in range(effort.repeats))
    yield under("and first in a new process, with the imports that it needs", seconds, 0.3)


def workers(effort: Effort) -> Iterator[str]:
    """Starting the workers is in the clock. It needs two idle cores."""
    playing("factorucb", DIVERSE, horizon=10)()
    runs = partial(evaluate, "factorucb", DIVERSE, 10, {}, {"horizon": effort.of(20_000)})
    timers = {count: partial(_wall_seconds, partial(runs, workers=count)) for count in (1, 2)}
    seconds = best_of(effort.repeats, timers)
    what = f"ten runs of factorucb on {DIVERSE}, wall speed of two workers over one"
    yield at_least(f"{what} ({seconds[1]:.1f} s)", seconds[1] / seconds[2], 1.7)


def cut(effort: Effort) -> Iterator[str]:
    require_lastfm()
    graph = source_of(gym.make("LastFM-v0")).problem.adjacency
    (seconds,) = effort.seconds(partial(max_cut, graph))
    side, (users, friends) = max_cut(graph), sparse.triu(graph).nonzero()
    n_cut = int(np.count_nonzero(side[users] != side[friends]))
    yield at_least(f"friendships cut, of Last.fm's {len(users):,}", n_cut, 8450)
    yield under("the max-cut, seconds", seconds, 2)


# The first two come first because a child's peak memory starts at its parent's.
TARGETS: dict[str, Callable[[Effort], Iterator[str]]] = {
    "memory": memory,
    "large": large,
    "step": step,
    "linucb": partial(_agent, "linucb", SIMULATOR, 20_000, 0.7),
    "factorucb": partial(_agent, "factorucb", SIMULATOR, 20_000, 0.08),
    "replay": partial(_agent, "factorucb", "YahooReplaySim-v0", 1_000_000, 1),
    "vector": vector,
    "import": importing,
    "help": helping,
    "make": make,
    "workers": workers,
    "max-cut": cut,
    "shapes": shape_table,
}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.studies.targets", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(TARGETS)}")
    parser.add_argument("--scale", type=float, default=1.0, help="of the rounds; less for a trial")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--agents", nargs="+", default=built_in_agents(), help="for shapes")
    options = parser.parse_args(arguments)
    try:
        chosen = [checks.known("target", name, TARGETS) for name in options.names or TARGETS]
        scale = checks.number("--scale", options.scale, least=1e-4, most=1)
        agents = [checks.known("agent", name, registered_agents()) for name in options.agents]
        effort = Effort(scale, checks.count("--repeats", options.repeats), agents)
    except SettingError as error:
        parser.error(str(error))
    if scale < 1:
        print(f"A trial at {scale:g} of the size. The targets are for the whole.")
    for name in sorted(set(chosen), key=list(TARGETS).index):
        try:
            with threadpool_limits(1):
                for line in TARGETS[name](effort):
                    print(line, flush=True)
        except NotImplementedError as reason:
            print(f"{name}: skipped, because {reason}")


if __name__ == "__main__":
    main()
