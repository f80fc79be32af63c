"""What was shown and clicked, visit by visit: the form that every click log is read into."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from fbgym.arrays import Floats, Ints, Labels, Sparse


@dataclass(frozen=True, kw_only=True, eq=False)
class Events:
    """A block of n visits, in the order of time. The arrays may be memory maps."""

    users: Ints  # (n,)
    pools: Ints  # (n,): rows of `ClickLog.pools`
    shown: Ints  # (n,): an item of the event's pool
    clicks: Ints | Floats  # (n,): 0 or 1; as floats, any finite reward
    user_features: Floats | None = None  # (n, p)
    propensities: Floats | None = None  # (n,): the probability of that item; None is uniform
    positions: Ints | None = None  # (n,): where on the page it was, as a small whole number

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, rows: slice | Ints) -> "Events":
        fields: dict[str, Any] = {
            name: None if column is None else column[rows] for name, column in vars(self).items()
        }
        return Events(**fields)


@dataclass(frozen=True, kw_only=True, eq=False)
class ClickLog:
    """Users and items are numbered in the order of their ids. Readers drop unusable events."""

    # `[events]` for a log in memory. A longer one is any picklable iterable that can be
    # iterated more than once, and gives its own `digest` and `user_feature_limit`.
    blocks: Iterable[Events]
    n_events: int
    pools: Ints  # (n_pools, C): distinct items, and -1 to pad
    user_ids: Labels
    item_ids: Labels
    item_features: Floats  # (n_items, d); d may be 0
    graph: "Sparse | None" = None  # [v, u] is how much v influences u; no self-loops
    influence: Floats | None = None  # W itself, such as that of groups; used if there is no graph
    # The probability of a click on each of (n, C) items, where it is known. Picklable.
    truth: Callable[[Events, Ints], Floats] | None = None
    real: bool = True  # False if the log is simulated, so that each seed draws another
    digest: str | None = None  # a hash of the events; by default it is computed from them
    user_feature_limit: float | None = None  # the largest absolute user feature; likewise
    notes: tuple[str, ...] = ()  # what was dropped or filled in, with counts

    @property
    def has_user_ids(self) -> bool:
        """Whether its users are people, and not groups of like features or everybody as one."""
        return len(self.user_ids) > 1 and (self.graph is not None or self.influence is None)
