"""Which environment's numbering an agent has learned.

An agent knows users and items by index, and each environment numbers them in its own way. To judge
a trained agent on a log, `fbgym.estimate` must show it the log in the numbering that it knows.
"""

from contextlib import suppress
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from fbgym.arrays import Floats, Labels
from fbgym.problem import Problem


@dataclass(frozen=True, eq=False)
class Origin:
    """What an environment's indexes stand for."""

    user_ids: Labels
    item_ids: Labels
    item_features: Floats
    n_candidates: int
    n_user_features: int
    digest: str  # of its data


_ORIGINS: WeakKeyDictionary[object, Origin] = WeakKeyDictionary()


def set_origin(holder: object, origin: Origin | None) -> None:
    """Remember the origin of a problem or an agent for as long as that lives."""
    if origin is not None:
        with suppress(TypeError):  # it has no hash, or takes no weak reference
            _ORIGINS[holder] = origin


def origin_of(holder: object) -> Origin | None:
    """The origin of a problem, of an agent from `make_agent`, or of one that keeps its problem."""
    for candidate in holder, kept_problem(holder):
        with suppress(TypeError, KeyError):
            return _ORIGINS[candidate]
    return None


def kept_problem(agent: object) -> Problem | None:
    attributes = getattr(agent, "__dict__", {}).values()
    return next((value for value in attributes if isinstance(value, Problem)), None)
