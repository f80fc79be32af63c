"""A user's table of interactions, and their list of edges between users."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from fbgym import checks
from fbgym.arrays import Bools, Ints, Labels, Sparse
from fbgym.datasets.column import Column, counted, labels, numbers, places_among
from fbgym.datasets.interactions import Interactions
from fbgym.datasets.roles import TIME
from fbgym.datasets.table import Role, Tabular, open_table
from fbgym.errors import DataError, SettingError


def read_interactions(
    given: Tabular, roles: Sequence[Role], threshold: float | None
) -> Interactions:
    """The clicks in a table with the roles user, item and rating; no features and no graph."""
    table = open_table("interactions", given, roles)
    unused = [table.header[p] for p in table.others() if not TIME.among([table.header[p]])]
    columns, _ = table.read()
    clicked, rated = _clicks(columns, threshold)
    (user_ids, users), (item_ids, items) = labels(columns["user"]), labels(columns["item"])
    complete = rated & (users >= 0) & (items >= 0)
    if not complete.all():  # an id that only a dropped row has goes with it
        user_ids, users = labels(columns["user"][complete])
        item_ids, items = labels(columns["item"][complete])
        clicked = clicked[complete]
    if not clicked.any():
        way_out = "" if threshold is None else f" No rating reaches threshold={threshold}."
        raise DataError(f"{table.name} has no complete row that counts as a click.{way_out}")
    pairs = users.astype(np.int64) * len(item_ids) + items
    n_repeats = len(pairs) - len(_distinct(pairs))
    click_users, click_items = np.divmod(_distinct(pairs[clicked]), len(item_ids))
    notes = (
        *counted((~complete).sum(), "Rows dropped for a missing user, item or rating"),
        *counted(n_repeats, "Rows that repeat a pair, which is a click if any of its rows is"),
    )
    if unused and "rating" not in columns:
        notes += (
            f"Every row counts as a click, whatever is in {', '.join(map(repr, unused))}. "
            "If that is a rating, pass rating_column= and threshold=",
        )
    return Interactions(
        user_ids=user_ids,
        item_ids=item_ids,
        click_users=click_users.astype(np.int32),
        click_items=click_items.astype(np.int32),
        item_features=np.zeros((len(item_ids), 0)),
        notes=notes,
    )


def _clicks(columns: dict[str, Column], threshold: float | None) -> tuple[Bools, Bools]:
    """Whether each row is a click, and whether that is known."""
    if "rating" not in columns:
        if threshold is not None:
            raise SettingError(
                f"{columns['user'].table} has no rating column for threshold= to apply to. "
                "Name it with rating_column="
            )
        every = np.ones(len(columns["user"].codes), dtype=bool)
        return every, every
    column = columns["rating"]
    ratings = numbers(column)
    rated = ~np.isnan(ratings)
    if threshold is None and (rated & (ratings != 0) & (ratings != 1)).any():
        raise SettingError(
            f"{column.table}: {column.name!r} runs from {np.nanmin(ratings):g} to "
            f"{np.nanmax(ratings):g}. Say which ratings count as a click with threshold=, the "
            f"lowest that does; threshold={np.nanmin(ratings):g} makes every row a click."
        )
    least = 1 if threshold is None else checks.number("threshold", threshold, -np.inf)
    return ratings >= least, rated


def _distinct(keys: Ints) -> Ints:
    """`np.unique` hashes integers, which for millions is many times slower than a sort."""
    keys = np.sort(keys)
    return keys.compress(np.concatenate([[True], keys[1:] != keys[:-1]]))


def read_graph(
    given: Tabular | None, roles: Sequence[Role], user_ids: Labels, directed: bool
) -> "tuple[Sparse | None, tuple[str, ...]]":
    """Weights with a mean of 1, from a table with the roles source, target and weight; notes."""
    checks.one_of("directed", directed, (False, True))
    if given is None:
        return None, ()
    table = open_table("graph", given, roles)
    columns, _ = table.read()
    sources, targets = (places_among(user_ids, columns[end]) for end in ("source", "target"))
    weights = numbers(columns["weight"]) if "weight" in columns else np.ones(len(sources))
    if (weights < 0).any():
        columns["weight"].refuse(weights < 0, "is negative. Weights must be 0 or more.")
    known = (sources >= 0) & (targets >= 0)
    loops = known & (sources == targets)
    kept = known & ~loops & (weights > 0)
    if not kept.any():
        raise DataError(
            f"{table.name} has no edge of some weight between two known users. "
            f"The users' ids look like '{user_ids[0]}'."
        )
    n_users, weights = len(user_ids), weights[kept]
    keys = sources[kept].astype(np.int64) * n_users + targets[kept]
    order = np.lexsort((-weights, keys))
    edges, heaviest = np.unique(keys[order], return_index=True)
    graph = sparse.csc_array(
        (weights[order[heaviest]] / weights.max(), np.divmod(edges, n_users)), (n_users, n_users)
    )
    uneven = 0
    if not directed:
        uneven = int((graph - graph.T).multiply(graph.minimum(graph.T)).count_nonzero()) // 2
        graph = sparse.csc_array(graph.maximum(graph.T))
    graph.data /= graph.data.mean()
    notes = (
        *counted((~known).sum(), "Edges dropped, as a user is missing or unknown"),
        *counted(loops.sum(), "Edges dropped, as they join a user to themselves"),
        *counted((known & ~loops & ~kept).sum(), "Edges dropped for a missing or zero weight"),
        *counted(len(keys) - len(edges), "Repeated edges, of which the heaviest is kept"),
        *counted(uneven, "Edges with two weights, of which the larger is kept (see directed=)"),
    )
    if "weight" not in columns and table.others():
        notes += ("Every edge weighs 1. If a column holds weights, pass weight_column=",)
    return graph, notes
