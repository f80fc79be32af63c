"""Checks of settings. Each returns the value in its plain type, or raises `SettingError`."""

import difflib
import math
import os
from collections.abc import Collection
from numbers import Integral, Real
from pathlib import Path
from typing import TypeVar

from fbgym.errors import SettingError

Option = TypeVar("Option")


def count(name: str, value: object, least: int = 1, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise SettingError(f"{name} must be a whole number, not {value!r}")
    if not least <= int(value) <= most:
        raise SettingError(f"{name} must be {_span(least, most)}, not {value}")
    return int(value)


def number(name: str, value: object, least: float = 0, most: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise SettingError(f"{name} must be a finite number, not {value!r}")
    if not least <= float(value) <= most:
        raise SettingError(f"{name} must be {_span(least, most)}, not {value}")
    return float(value)


def positive(name: str, value: object, below: float = math.inf) -> float:
    checked = number(name, value, -math.inf)
    if not 0 < checked < below:
        limit = f" and below {below:g}" if math.isfinite(below) else ""
        raise SettingError(f"{name} must be above 0{limit}, not {value}")
    return checked


def path(name: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise SettingError(f"{name} must be a path, as text or a Path, not {value!r}")
    return Path(value).expanduser()


def one_of(name: str, value: Option, options: Collection[Option]) -> Option:
    if value not in list(options):
        raise SettingError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return value


def known(what: str, name: str, names: Collection[str]) -> str:
    """Refuse a name that is not among `names`, and suggest the nearest."""
    if name in names:
        return name
    folded = {each.casefold(): each for each in names}
    nearest = difflib.get_close_matches(name.casefold(), folded, n=1)
    hint = f" Did you mean {folded[nearest[0]]!r}?" if nearest else ""
    raise SettingError(f"Unknown {what} {name!r}.{hint} Known: {', '.join(names) or 'none'}.")


def fits_in_memory(what: str, n_bytes: float, way_out: str) -> None:
    """Refuse an allocation above half of the machine's memory."""
    import psutil

    limit = psutil.virtual_memory().total / 2
    if n_bytes > limit:
        raise SettingError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB, and the limit is half of this machine's "
            f"memory, {limit / 1e9:,.1f} GB. {way_out}"
        )


def _span(least: float, most: float) -> str:
    return f"from {least:,} to {most:,}" if math.isfinite(most) else f"at least {least:,}"
