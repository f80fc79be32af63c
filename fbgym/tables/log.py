"""What was shown and clicked, visit by visit: the form that every click log is read into."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from fbgym.arrays import Floats, Ints, Labels, Sparse


@dataclass(frozen=True, kw_only=True, eq=False)
class Events:
    """A stretch of n visits, in the order of time. The arrays may be memory maps."""

    users: Ints  # (n,)
    pools: Ints  # (n,): rows of `ClickLog.pools`
    shown: Ints  # (n,): an item of the event's pool
    clicks: Ints  # (n,): 0 or 1
    user_features: Floats | None = None  # (n, p)
    propensities: Floats | None = None  # (n,): the chance of showing that item; None is uniform

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, rows: slice) -> "Events":
        fields: dict[str, Any] = {
            name: None if column is None else column[rows] for name, column in vars(self).items()
        }
        return Events(**fields)


@dataclass(frozen=True, kw_only=True, eq=False)
class ClickLog:
    """Users and items are numbered in the order of their ids. Readers drop unusable events."""

    # `[events]` for a log in memory. A longer one is any picklable iterable that can be
    # walked again and again, and gives its own `digest` and `user_feature_limit`.
    stretches: Iterable[Events]
    n_events: int
    pools: Ints  # (n_pools, C): distinct items, and -1 to pad
    user_ids: Labels
    item_ids: Labels
    item_features: Floats  # (n_items, d); d may be 0
    graph: "Sparse | None" = None  # [v, u] is how much v influences u; no self-loops
    influence: Floats | None = None  # W itself, such as that of groups; used if there is no graph
    # The chance of a click on each of (n, C) items, where it is known. Picklable.
    truth: Callable[[Events, Ints], Floats] | None = None
    real: bool = True  # False if a seed drew the log
    digest: str | None = None  # of the events; None has them hashed
    user_feature_limit: float | None = None  # no user feature is larger in size; None has it found
    notes: tuple[str, ...] = ()  # what was dropped or filled in, with counts
