"""Timing by CPU time, which other work on the machine disturbs least."""

import time
from collections.abc import Callable, Hashable, Mapping
from timeit import timeit
from typing import TypeVar

Name = TypeVar("Name", bound=Hashable)


def least_seconds(repeats: int, works: Mapping[Name, Callable[[], object]]) -> dict[Name, float]:
    """Each work's least CPU time. They take turns, so that a slow spell falls on all alike."""
    turns = [
        {name: timeit(work, "gc.enable()", time.process_time, 1) for name, work in works.items()}
        for _ in range(repeats)
    ]
    return {name: min(turn[name] for turn in turns) for name in works}
