"""Preparing and replaying a simulated R6A day of the real size, against gzip and CartPole.

Times are CPU seconds. Needs Linux, gzip, and 400 MB in the temporary folder.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import gymnasium as gym

from benchmarks.r6a import simulate_day
from fbgym.envs.fingerprint import source_of

MAKE = "import sys, gymnasium; gymnasium.make('fbgym:YahooReplay-v0', data_dir=sys.argv[1])"


def write_day(folder: Path, n_events: int) -> Path:
    return simulate_day(1, n_events).write(folder)


def cost(*command: str | Path) -> tuple[float, float]:
    """The CPU seconds and the peak megabytes of a whole process."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3


def step_seconds(env: gym.Env[object, int], n_steps: int) -> float:
    env.reset(seed=0)
    started = time.process_time()
    for step in range(n_steps):
        _, _, terminated, truncated, _ = env.step(step & 1)
        if terminated or truncated:
            env.reset()
    return (time.process_time() - started) / n_steps


def measure(scratch: Path, n_events: int) -> None:
    os.environ["FBGYM_CACHE"] = str(scratch / "warm-up")
    cost(sys.executable, "-c", MAKE, write_day(scratch / "small", 1000).parent)  # compiles
    with ProcessPoolExecutor(1) as pool:  # a child's peak memory starts at its parent's
        path = pool.submit(write_day, scratch / "day", n_events).result()
    os.environ["FBGYM_CACHE"] = str(scratch / "cache")
    unpacking, _ = cost("gzip", "-dc", path)
    print(f"{n_events:,} simulated events, {path.stat().st_size / 1e6:.0f} MB gzipped")
    print(f"gzip -dc: {unpacking:.1f} s")
    for name in ("first gym.make", "later gym.make"):
        seconds, peak = cost(sys.executable, "-c", MAKE, path.parent)
        print(f"{name}: {seconds:.1f} s, {seconds / unpacking:.2f} of gzip's, peak {peak:.0f} MB")
    stored = sum(file.stat().st_size for file in (scratch / "cache").glob("*/*"))
    print(f"cache: {stored / n_events:.1f} bytes an event")

    cartpole = step_seconds(gym.make("CartPole-v1"), 200_000)
    print(f"CartPole-v1: {1e6 * cartpole:.1f} µs a step")
    for env in (gym.make("YahooReplay-v0", data_dir=path.parent), gym.make("YahooReplaySim-v0")):
        seconds = step_seconds(env, min(1_000_000, source_of(env).problem.horizon))
        print(f"{env}: {1e6 * seconds:.1f} µs a step, {seconds / cartpole:.2f} of CartPole's")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=4_600_000)
    n_events = parser.parse_args().events
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch), n_events)
