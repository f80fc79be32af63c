"""Setting up the libraries that keep state of their own, so that it cannot decide a run."""

import sys
from collections.abc import Callable
from typing import Any

from fbgym.execution.packages import is_library
from fbgym.execution.snapshot import Snapshot
from fbgym.seeding import stable_stream


def preparations(seed: int) -> dict[str, Callable[[Any], None]]:
    """What to do with each module once it is loaded.

    A fork copies the state of the global generators, which would give every seed the same draws.
    """
    number = int(stable_stream(seed, "global generators").randint(2**31))

    def seed_numba(helpers: Any) -> None:
        for state in helpers.rnd_get_np_state_ptr(), helpers.rnd_get_py_state_ptr():
            helpers.rnd_seed(state, number)

    return {
        "random": lambda random: random.seed(number),
        "numpy.random": lambda random: random.seed(number),
        "torch": lambda torch: torch.default_generator.manual_seed(number),
        "numba._helperlib": seed_numba,
        "numba.core.caching": _cache_by_globals,
    }


def prepare_loaded(seed: int) -> None:
    for name, prepare in preparations(seed).items():
        if name in sys.modules:
            prepare(sys.modules[name])


def _cache_by_globals(caching: Any) -> None:
    """numba compiles the values of globals into a function, but its disk cache ignores them."""
    plain_key = getattr(caching.Cache._index_key, "plain_key", caching.Cache._index_key)

    def index_key(cache: Any, *arguments: Any) -> Any:
        key, function = plain_key(cache, *arguments), cache._py_func
        return key if is_library(function.__module__) else (*key, Snapshot(function).digest)

    vars(index_key)["plain_key"] = plain_key
    caching.Cache._index_key = index_key
