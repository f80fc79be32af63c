"""A user's table of interactions."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from fbgym import checks
from fbgym.arrays import Bools
from fbgym.errors import DataError, SettingError
from fbgym.tables import roles
from fbgym.tables.column import Column, counted, labels, numbers
from fbgym.tables.interactions import Interactions
from fbgym.tables.log import ClickLog
from fbgym.tables.own_features import FeatureChoice, read_item_features
from fbgym.tables.own_graph import read_graph
from fbgym.tables.table import ColumnName, ColumnNames, Table, Tabular, open_table

Data = TypeVar("Data", bound=Interactions | ClickLog)


def load_interactions(
    interactions: Tabular,
    *,
    graph: Tabular | None = None,
    item_features: Tabular | None = None,
    threshold: float | None = None,
    directed: bool = False,
    header: bool | None = None,
    user_column: ColumnName = None,
    item_column: ColumnName = None,
    rating_column: ColumnName = None,
    source_column: ColumnName = None,
    target_column: ColumnName = None,
    weight_column: ColumnName = None,
    feature_item_column: ColumnName = None,
    feature_columns: ColumnNames = None,
    category_columns: ColumnNames = None,
    number_columns: ColumnNames = None,
) -> Interactions:
    """The data of `Interactions-v0`, whose page describes the arguments."""
    arguments = dict(locals())
    table = open_table("interactions", interactions, roles.of_interactions(arguments), header)
    return with_side_tables(read_interactions(table, threshold), table, arguments)


def with_side_tables(data: Data, table: Table, arguments: Mapping[str, Any]) -> Data:
    """Add the graph and the item features to what was read from `table`."""
    graph, graph_notes = read_graph(
        arguments["graph"], roles.of_graph(arguments), data.user_ids, arguments["directed"]
    )
    features, feature_notes = read_item_features(
        arguments["item_features"],
        table.item_role(),
        data.item_ids,
        FeatureChoice.among(arguments),
    )
    notes = (*table.sheet.notes, *data.notes, *graph_notes, *feature_notes)
    return replace(data, graph=graph, item_features=features, notes=notes)


def read_interactions(table: Table, threshold: float | None) -> Interactions:
    """The clicks in a table with the roles user, item and rating; no features and no graph."""
    unused = [p for p in table.others() if not roles.TIME.among([table.header[p]])]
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
    # A pair's clicks sort after its other rows. `np.unique` hashes, which is many times slower.
    keys = (users.astype(np.int64) * len(item_ids) + items) * 2 + clicked
    keys.sort()
    last = np.append(keys[1:] > keys[:-1] | 1, True)
    n_repeats = len(keys) - np.count_nonzero(last)
    keys = keys.compress(last & (keys.astype(np.uint8) & 1).view(bool))
    click_users, click_items = np.divmod(keys >> 1, len(item_ids))
    notes = (
        *counted((~complete).sum(), "Rows dropped for a missing user, item or rating"),
        *counted(n_repeats, "Rows that repeat a pair, which is a click if any of its rows is"),
    )
    if unused and "rating" not in columns:
        notes += (
            f"Every row counts as a click, whatever is in {table.listed(unused)}. "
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
