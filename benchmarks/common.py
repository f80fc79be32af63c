"""What every asv benchmark shares: sizes, agents, the clock and the version."""

import ast
import time
import tomllib
import tracemalloc
from collections.abc import Callable
from hashlib import sha256
from importlib.metadata import entry_points
from pathlib import Path

SCALES = {"usual": 1, "tenfold": 10}
SIZES = list(SCALES)

_HERE = Path(__file__).parent

# The checkout's entry points, not the installed commit's: asv pairs parameters by position,
# so the list must be the same for every commit that is measured.
_PROJECT = tomllib.loads((_HERE.parent / "pyproject.toml").read_text("utf-8"))["project"]
AGENTS = sorted(_PROJECT["entry-points"]["fbgym.agents"])


class Timed:
    """One call a sample, in CPU time, after a call that compiles."""

    timer = time.process_time
    number = 1
    warmup_time = 1e-6
    repeat = (5, 8, 1.0)  # at least, at most, and the seconds after which the least will do
    unit = "bytes"  # of a `track_` beside the timings


def require_agent(name: str) -> None:
    points = entry_points(group="fbgym.agents")
    if name not in points.names:
        raise NotImplementedError(f"this commit has no agent {name}")
    try:
        points[name].load()
    except ModuleNotFoundError as error:
        if error.name not in ("torch", "vowpalwabbit"):
            raise
        raise NotImplementedError(f"{name} needs {error.name}") from None


def require_env(env_id: str) -> None:
    from gymnasium import registry

    import fbgym  # noqa: F401, which registers the ids

    if env_id not in registry:
        raise NotImplementedError(f"this commit has no environment {env_id}")


def peak_bytes(work: Callable[[], object]) -> int:
    """The most that a second call holds at once. Resident size would be mostly libraries."""
    work()
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def version_of(*modules: str) -> str:
    """A hash of these modules' code. asv's own would miss a change to a shared workload."""
    texts = ((_HERE / f"{name}.py").read_text("utf-8") for name in ("common", *modules))
    return sha256("\n".join(ast.unparse(ast.parse(text)) for text in texts).encode()).hexdigest()
