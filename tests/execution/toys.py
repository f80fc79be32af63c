"""Agents that misbehave, and a world small enough to run them in."""

import os
import time
from pathlib import Path

WORLD = {"n_users": 9, "n_items": 31, "n_features": 4, "n_candidates": 5, "horizon": 300}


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
    """Notes each start in a folder, and waits there while the file `hold` exists."""

    def __init__(self, problem, rng, folder, free=0):
        self.slot = int(rng.integers(problem.n_candidates))
        log = Path(folder, "starts")
        with log.open("a") as file:
            file.write(f"{os.getpid()} {os.getppid()}\n")
        while len(starts(folder)) > free and Path(folder, "hold").exists():
            time.sleep(0.02)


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
