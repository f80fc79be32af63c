"""`Replay-v0`: a user's own log of what was shown and clicked."""

from dataclasses import replace

from fbgym.envs.source import MAX_CANDIDATES, Source
from fbgym.envs.sources.replay import replay_source
from fbgym.errors import DataError
from fbgym.tables import roles
from fbgym.tables.encoding import read_item_features
from fbgym.tables.groups import N_GROUPS
from fbgym.tables.own_graph import read_graph
from fbgym.tables.own_log import read_log
from fbgym.tables.table import Tabular, as_found


def from_tables(
    log: Tabular,
    graph: Tabular | None = None,
    item_features: Tabular | None = None,
    directed: bool = False,
    position: int | str | None = None,
    n_groups: int = N_GROUPS,
    allow_bias: bool = False,
    horizon: int | None = None,
    item_column: str | None = None,
    click_column: str | None = None,
    user_column: str | None = None,
    time_column: str | None = None,
    candidates_column: str | None = None,
    propensity_column: str | None = None,
    position_column: str | None = None,
    user_feature_columns: str | list[str] | None = None,
    source_column: str | None = None,
    target_column: str | None = None,
    weight_column: str | None = None,
    feature_columns: str | list[str] | None = None,
) -> Source:
    item = roles.ITEM.called(item_column)
    columns = [
        item,
        roles.CLICK.called(click_column),
        replace(roles.USER, required=graph is not None).called(user_column),
        roles.TIME.called(time_column),
        roles.CANDIDATES.called(candidates_column),
        roles.PROPENSITY.called(propensity_column),
        roles.POSITION.called(position_column),
    ]
    data = read_log(log, columns, user_feature_columns, n_groups, position, allow_bias)
    if data.pools.shape[1] > MAX_CANDIDATES:
        raise DataError(
            f"The log offers {data.pools.shape[1]:,} items at once, and the limit is "
            f"{MAX_CANDIDATES:,}. List each event's own in a candidates column."
        )
    ends = roles.of_graph(source_column, target_column, weight_column, user_column)
    edges, graph_notes = read_graph(graph, ends, data.user_ids, directed)
    item = as_found(item, "log", log, columns)
    features, notes = read_item_features(item_features, item, data.item_ids, feature_columns)
    notes = (*data.notes, *graph_notes, *notes)
    return replay_source(replace(data, graph=edges, item_features=features, notes=notes), horizon)
