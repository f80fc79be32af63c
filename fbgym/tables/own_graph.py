"""A user's list of edges between users."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from fbgym import checks
from fbgym.arrays import Labels, Sparse
from fbgym.errors import DataError
from fbgym.tables.column import counted, numbers, places_among
from fbgym.tables.roles import Role
from fbgym.tables.table import Tabular, open_table


def read_graph(
    given: Tabular | None, roles: Sequence[Role], user_ids: Labels, directed: bool
) -> "tuple[Sparse | None, tuple[str, ...]]":
    """Weights with a mean of 1, from a table with the roles source, target and weight; notes."""
    checks.one_of("directed", directed, (False, True))
    if given is None:
        return None, ()
    table = open_table("graph", given, roles, ids=user_ids)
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
