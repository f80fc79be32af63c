"""Who clicked what: the form that every interaction data set is read into."""

from dataclasses import dataclass

from fbgym.arrays import Floats, Ints, Labels, Sparse


@dataclass(frozen=True, kw_only=True, eq=False)
class Interactions:
    """Users and items are numbered in the order of their ids, whatever order the files had."""

    user_ids: Labels
    item_ids: Labels
    click_users: Ints  # with `click_items`, the distinct pairs that count as a click
    click_items: Ints
    item_features: Floats  # (n_items, d); d may be 0
    graph: "Sparse | None" = None  # [v, u] is how much v influences u; no self-loops
    item_names: Labels | None = None
    notes: tuple[str, ...] = ()  # what was dropped or filled in, with counts
