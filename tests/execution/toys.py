"""Agents that misbehave, and a world small enough to run them in."""

import os
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import psutil

from fbgym.execution.executor import Executor
from fbgym.execution.jobs import AgentConfig, Job, Run, Task
from fbgym.seeding import agent_stream

WORLD = {"n_users": 9, "n_items": 31, "n_features": 4, "n_candidates": 5, "horizon": 300}
ENV = "SyntheticDiverse-v0"


def agent_text(slot, top=""):
    """The source of a class Mine, which always picks the value of the expression `slot`."""
    return f"""
import importlib, os, pathlib
import fbgym
from tests.execution.toys import Fixed
{top}
class Mine(Fixed):
    COLUMN = 1
    def __init__(self, problem, rng, setting=None):
        self.slot = int({slot})
"""


def run_of(agent, params=None, env_id=ENV, env_kwargs=WORLD, seed=0, **options):
    with Executor(**options) as executor:
        [run] = executor.run(
            [Job(Task(env_id, env_kwargs), AgentConfig(agent, params or {}), seed)]
        )
    assert isinstance(run, Run), f"{run}\n{run.traceback}"
    return run


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Fixed:
    def __init__(self, problem, rng, slot=0):
        self.slot = slot

    def act(self, obs):
        return self.slot

    def update(self, obs, action, reward):
        pass


class Unlucky(Fixed):
    """Goes wrong in round 7 of the seeds whose first draw is below `share`."""

    def __init__(self, problem, rng, fault="raise", share=0.5):
        self.fault = fault if rng.random() < share else None
        self.round = 0

    def act(self, obs):
        self.round += 1
        print("chatter on standard output")
        if self.round < 7 or self.fault is None:
            return 0
        if self.fault == "raise":
            raise KeyError("lost")
        if self.fault == "die":
            os._exit(9)
        if self.fault == "hang":
            time.sleep(600)
        return 99


class Overtaken(Fixed):
    """Reads its slot from a file, which is then edited to say 2."""

    def __init__(self, problem, rng, path):
        self.slot = int(path.read_text())
        path.write_text("2")


class Logged(Fixed):
    """Notes each start in a folder. On the seeds after the first `free`, it waits while the
    file hold-FREE is there."""

    def __init__(self, problem, rng, folder, free=0):
        self.slot = int(rng.integers(problem.n_candidates))
        with Path(folder, "starts").open("a") as file:
            file.write(f"{os.getpid()} {os.getppid()}\n")
        if rng.bit_generator.seed_seq.entropy.tolist() not in map(_entropy, range(free)):
            while os.access(Path(folder, f"hold-{free}"), os.F_OK):
                time.sleep(0.02)


def _entropy(seed):
    return agent_stream(seed).bit_generator.seed_seq.entropy.tolist()


class OwnsAPool(Fixed):
    def __init__(self, problem, rng, folder, then):
        self.pool, self.slot = ProcessPoolExecutor(1), 0
        Path(folder, "child").write_text(str(self.pool.submit(os.getpid).result()))
        if then == "dies":
            os._exit(3)
        time.sleep(600 if then == "hangs" else 0)


def starts(folder):
    """The process and its parent, for each run of `Logged` that has started."""
    log = Path(folder, "starts")
    lines = log.read_text().splitlines() if log.exists() else []
    return [tuple(map(int, line.split())) for line in lines]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.02)
