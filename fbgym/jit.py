"""Compilation of per-round kernels."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

import numba

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
_OPTIONS = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile `function` with numba on first use, once per install.

    A kernel may call only kernels of its own file: numba's cache misses edits to any other.
    """
    try:
        compiled = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no cache folder is writable
        compiled = numba.njit(**_OPTIONS)(function)
    return cast(Callable[Arguments, Result], compiled)
