"""Settings in the form in which runs record them."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from fbgym.execution.snapshot import Snapshot

_MOST_VALUES = 1000


def plain(value: Any) -> Any:
    """What JSON can hold of a value. Anything large or opaque stands as its type and a digest."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, np.number | np.bool_ | np.str_):
        return plain(value.item())
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping) and len(value) <= _MOST_VALUES:
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range) and len(value) <= _MOST_VALUES:
        return [plain(each) for each in value]
    name = getattr(value, "__qualname__", None) or type(value).__name__
    return f"<{name} {Snapshot(value).digest[:16]}>"
