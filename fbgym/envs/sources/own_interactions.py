"""`Interactions-v0`: a user's own table of who liked what."""

from dataclasses import replace

import numpy as np

from fbgym.envs.source import Source
from fbgym.envs.sources.interactions import N_CANDIDATES, POOL_SIZE, interaction_source, pool_length
from fbgym.tables.encoding import read_item_features
from fbgym.tables.interactions import Interactions
from fbgym.tables.own_graph import read_graph
from fbgym.tables.own_interactions import read_interactions
from fbgym.tables.roles import ITEM, RATING, USER, of_graph
from fbgym.tables.table import Tabular, as_found


def from_tables(
    interactions: Tabular,
    graph: Tabular | None = None,
    item_features: Tabular | None = None,
    threshold: float | None = None,
    directed: bool = False,
    candidates: str = "dealt",
    n_candidates: int | None = None,
    pool_size: int = POOL_SIZE,
    horizon: int | None = None,
    user_column: str | None = None,
    item_column: str | None = None,
    rating_column: str | None = None,
    source_column: str | None = None,
    target_column: str | None = None,
    weight_column: str | None = None,
    feature_columns: str | list[str] | None = None,
) -> Source:
    item = ITEM.called(item_column)
    columns = [USER.called(user_column), item, RATING.called(rating_column)]
    data = read_interactions(interactions, columns, threshold)
    item = as_found(item, "interactions", interactions, columns)
    ends = of_graph(source_column, target_column, weight_column, user_column)
    edges, graph_notes = read_graph(graph, ends, data.user_ids, directed)
    features, feature_notes = read_item_features(
        item_features, item, data.item_ids, feature_columns
    )
    data = replace(data, graph=edges, item_features=features)
    if n_candidates is None:
        n_candidates = _most_candidates(data, candidates)
    source = interaction_source(data, candidates, n_candidates, pool_size, horizon)
    protocol_notes = _protocol_notes(data, candidates, n_candidates, pool_size)
    return replace(source, notes=(*data.notes, *graph_notes, *feature_notes, *protocol_notes))


def _most_candidates(data: Interactions, candidates: str) -> int:
    """The usual number, or as many as a small table can fill."""
    available = len(data.item_ids)
    if candidates == "planted":
        available -= int(np.bincount(data.click_users).max()) - 1
    return min(N_CANDIDATES, max(2, available))


def _protocol_notes(
    data: Interactions, candidates: str, n_candidates: int, pool_size: int
) -> tuple[str, ...]:
    if candidates == "planted":
        return ("Planted candidates leak: an agent can score well without reading a reward",)
    n_items = len(data.item_ids)
    n_pooled = pool_length(n_items, pool_size, n_candidates)
    if n_pooled == n_items:
        return ()
    clicks = np.sort(np.bincount(data.click_items, minlength=n_items))
    return (
        f"Only the {n_pooled:,} most-clicked of {n_items:,} items are offered; they have "
        f"{clicks[-n_pooled:].sum():,} of the {clicks.sum():,} clicks",
    )
