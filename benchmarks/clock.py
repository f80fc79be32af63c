"""Timing by CPU time, which other work on the machine disturbs least."""

import time
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import TypeVar

Name = TypeVar("Name", bound=Hashable)


def cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def best_of(repeats: int, timers: Mapping[Name, Callable[[], float]]) -> dict[Name, float]:
    """Each timer's least result. They take turns, so that a slow spell falls on all alike."""
    turns = [{name: timer() for name, timer in timers.items()} for _ in range(repeats)]
    return {name: min(turn[name] for turn in turns) for name in timers}


def least_seconds(repeats: int, *works: Callable[[], object]) -> list[float]:
    """Each work's least CPU time, as they take turns."""
    timers = {index: partial(cpu_seconds, work) for index, work in enumerate(works)}
    return list(best_of(repeats, timers).values())
