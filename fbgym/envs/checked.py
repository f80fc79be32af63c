"""Checks of the tables, logs and rounds that users build in their own code."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from fbgym.arrays import Floats, Ints
from fbgym.envs.rounds import Rounds
from fbgym.errors import DataError
from fbgym.problem import Problem
from fbgym.tables.interactions import Interactions
from fbgym.tables.log import ClickLog, Events


def checked_table(data: Interactions) -> Interactions:
    """The table as arrays, with each pair once."""
    shared = _shared_fields(data)
    n_users, n_items = len(shared["user_ids"]), len(shared["item_ids"])
    users = _indexes("click_users", data.click_users, n_users)
    items = _indexes("click_items", data.click_items, n_items)
    if users.shape != items.shape or users.ndim != 1 or not len(users):
        raise DataError("click_users and click_items must be lists of one length, and not empty")
    pairs = np.sort(users * n_items + items)
    users, items = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], n_items)
    names = None if data.item_names is None else np.asarray(data.item_names)
    return replace(data, **shared, click_users=users, click_items=items, item_names=names)


def checked_log(log: ClickLog) -> ClickLog:
    """The log as arrays. Events that are not held in a list are taken on trust."""
    shared = _shared_fields(log)
    pools = _indexes("pools", log.pools, len(shared["item_ids"]), least=-1)
    if pools.ndim != 2:
        raise DataError("pools must have a row of items for each pool, with -1 to pad")
    log = replace(log, **shared, pools=pools)
    if not isinstance(log.blocks, list | tuple):
        return log
    blocks = [_checked_events(events, log) for events in log.blocks]
    if (n_events := sum(map(len, blocks))) != log.n_events:
        raise DataError(f"n_events is {log.n_events}, but the blocks hold {n_events} events")
    return replace(log, blocks=blocks)


def checked_rounds(
    draw: Callable[[np.random.RandomState], Iterator[Rounds]],
    problem: Problem,
    rng: np.random.RandomState,
) -> Iterator[Rounds]:
    for block in draw(rng):
        if not isinstance(block, Rounds):
            raise DataError(f"draw must yield fbgym.Rounds, not a {type(block).__name__}")
        _indexes("A round's user", block.users, problem.n_users)
        _indexes("A round's items", block.items, problem.n_items, least=-1)
        if block.items.shape[1] != problem.n_candidates:
            raise DataError(
                f"A round has {block.items.shape[1]} slots, but n_candidates is "
                f"{problem.n_candidates}. Pad with -1."
            )
        if problem.clicks and ((block.rewards != 0) & (block.rewards != 1)).any():
            raise DataError("With clicks=True every reward must be 0 or 1")
        if problem.clicks and block.means is not None:
            check_probabilities("With clicks=True every mean", block.means)
        yield block


def check_probabilities(what: str, values: Floats) -> None:
    if not 0 <= values.min() <= values.max() <= 1:
        raise DataError(
            f"{what} must be a probability from 0 to 1, but they run from {values.min():.3g} "
            f"to {values.max():.3g}"
        )


def checked_features(features: Any, n_items: int | None = None) -> Floats:
    table = np.asarray(features, dtype=np.float32)
    if table.ndim != 2 or n_items not in (None, len(table)) or not np.isfinite(table).all():
        raise DataError(
            f"item_features must hold a row of finite numbers for each item, and its shape is "
            f"{table.shape}. With no features, give np.zeros((n_items, 0))."
        )
    return table


def checked_graph(graph: Any, n_users: int) -> Any:
    """A dense or sparse matrix of weights, as a sparse one without self-loops."""
    if graph is None:
        return None
    edges = sparse.csc_array(graph, dtype=np.float64)
    if edges.shape != (n_users, n_users):
        raise DataError(f"graph must be {n_users} × {n_users}, not {edges.shape}")
    if not (np.isfinite(edges.data) & (edges.data >= 0)).all():
        raise DataError("The weights of graph must be finite numbers, and not negative")
    return sparse.csc_array(edges - sparse.diags_array(edges.diagonal()))


def checked_arrivals(arrivals: Any, n_users: int) -> Ints:
    counts = np.asarray(arrivals)
    whole = counts.shape == (n_users,) and counts.dtype.kind in "iu"
    if not (whole and counts.min() >= 0 and counts.any()):
        raise DataError(
            f"arrivals must be {n_users} whole numbers from 0 up, in proportion to how often each "
            "user comes. Scale probabilities up and round them."
        )
    return counts.astype(np.int64)


def _shared_fields(data: Interactions | ClickLog) -> dict[str, Any]:
    return {
        "user_ids": np.asarray(data.user_ids),
        "item_ids": np.asarray(data.item_ids),
        "item_features": checked_features(data.item_features, len(data.item_ids)),
        "graph": checked_graph(data.graph, len(data.user_ids)),
    }


def _checked_events(given: Events, log: ClickLog) -> Events:
    columns: dict[str, Any] = {
        name: np.asarray(column) for name, column in vars(given).items() if column is not None
    }
    if len({len(column) for column in columns.values()}) > 1:
        raise DataError(f"The columns of Events differ in length: {', '.join(columns)}")
    events, n_items = Events(**columns), len(log.item_ids)
    _indexes("An event's user", events.users, len(log.user_ids))
    pools = _indexes("An event's pool", events.pools, len(log.pools))
    shown = _indexes("An event's shown item", events.shown, n_items)
    members = (np.arange(len(log.pools))[:, None] * n_items + log.pools)[log.pools >= 0]
    if not np.isin(pools * n_items + shown, members).all():
        raise DataError("An event's shown item must be in its pool")
    if not np.isfinite(events.clicks).all():
        raise DataError("An event's click must be a finite number")
    if (chances := events.propensities) is not None and not np.all((chances > 0) & (chances <= 1)):
        raise DataError("An event's propensity must be above 0 and at most 1")
    return events


def _indexes(name: str, given: Any, size: int, least: int = 0) -> Ints:
    values = np.asarray(given)
    if values.size and not (
        values.dtype.kind in "iu" and least <= values.min() and values.max() < size
    ):
        raise DataError(f"{name} must be given by index: whole numbers from {least} to {size - 1}")
    return values.astype(np.int64, copy=False)
