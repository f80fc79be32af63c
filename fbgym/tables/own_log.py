"""A user's log of what was shown and clicked."""

import re

import numpy as np

from fbgym import checks
from fbgym.arrays import Bools, Floats, Ints, Labels
from fbgym.errors import DataError, SettingError
from fbgym.tables import roles
from fbgym.tables.balance import check_balance, may_describe_visitors
from fbgym.tables.column import Column, counted, labels, numbers
from fbgym.tables.groups import N_GROUPS, group_users
from fbgym.tables.log import ClickLog, Events
from fbgym.tables.own_features import FeatureChoice
from fbgym.tables.own_interactions import with_side_tables
from fbgym.tables.pools import on_offer, read_pools
from fbgym.tables.roles import plain
from fbgym.tables.table import ColumnName, ColumnNames, Table, Tabular, open_table
from fbgym.tables.times import (
    DATE_ORDERS,
    event_times,
    looks_like_times,
    may_be_durations,
    runs_with_rows,
    time_order,
)
from fbgym.tables.vectors import encode_rows

# Any other column might have been written after the click, and so give it away.
_USER_FEATURE = re.compile(r"user(?!.*(item|click|rating|reward))")
_LIKE_A_PROPENSITY = re.compile(
    r"^(?!user).*(propensit|pscore)|(log|behavio|action|select|show|display|explor|polic|sampl).*prob"
)
_MOST_COVARIATES = 20  # columns that are left out, but searched for a bias


def load_log(
    log: Tabular,
    *,
    graph: Tabular | None = None,
    item_features: Tabular | None = None,
    directed: bool = False,
    position: int | str | None = None,
    n_groups: int = N_GROUPS,
    allow_bias: bool = False,
    header: bool | None = None,
    date_order: str | None = None,
    item_column: ColumnName = None,
    click_column: ColumnName = None,
    user_column: ColumnName = None,
    time_column: ColumnName | ColumnNames = None,
    candidates_column: ColumnName = None,
    propensity_column: ColumnName = None,
    position_column: ColumnName = None,
    user_feature_columns: ColumnNames = None,
    user_category_columns: ColumnNames = None,
    user_number_columns: ColumnNames = None,
    source_column: ColumnName = None,
    target_column: ColumnName = None,
    weight_column: ColumnName = None,
    feature_item_column: ColumnName = None,
    feature_columns: ColumnNames = None,
    category_columns: ColumnNames = None,
    number_columns: ColumnNames = None,
) -> ClickLog:
    """The data of `Replay-v0`, whose page describes the arguments."""
    arguments = dict(locals())
    table = open_table("log", log, roles.of_log(arguments), header)
    if "propensity" not in table.places and propensity_column is None:
        for name in (table.header[place] for place in table.others()):
            if _LIKE_A_PROPENSITY.search(plain(name)):
                raise DataError(
                    f"{table.name}: {name!r} may hold the propensities. Pass propensity_column="
                    f"{name!r}, or propensity_column=False if the items were chosen uniformly."
                )
    of_users = FeatureChoice.among(arguments, "user_")
    data = _read_events(table, of_users, n_groups, position, allow_bias, date_order)
    return with_side_tables(data, table, arguments)


def user_feature_places(table: Table, chosen: ColumnNames) -> list[int]:
    if chosen is not None:
        return table.named(chosen)
    return [place for place in table.others() if _USER_FEATURE.match(plain(table.header[place]))]


def _read_events(
    table: Table,
    of_users: FeatureChoice,
    n_groups: int,
    position: object,
    allow_bias: bool,
    date_order: str | None,
) -> ClickLog:
    """The events of a table, in the order of time; no item features and no graph."""
    checks.one_of("allow_bias", allow_bias, (False, True))
    checks.one_of("date_order", date_order, (None, *DATE_ORDERS))
    described = user_feature_places(table, of_users.chosen)
    # With no propensities, a column that is left out may show what the log was targeted on.
    vouched = "propensity" in table.places or allow_bias
    unused = [] if vouched else [p for p in table.others() if p not in described][:_MOST_COVARIATES]
    columns, extras = table.read([*described, *unused])
    item_ids, pools, pool_of, shown = _offers(columns)
    values = _values(columns)
    if "time" in columns:
        values["time"] = _times(table, columns, date_order)
    offered = on_offer(pools, pool_of, shown) if "candidates" in columns else shown >= 0
    usable, notes = _usable(table, columns, values, position, shown, offered)
    if not usable.all():
        columns = {role: column[usable] for role, column in columns.items()}
        values = {role: column[usable] for role, column in values.items()}
        extras = [column[usable] for column in extras]
        item_ids, pools, pool_of, shown = _offers(columns)

    covariates = extras[len(described) :]
    extras = of_users.typed(table, described, extras[: len(described)])
    vectors, vector_of, feature_notes = encode_rows(extras, len(shown))
    user_ids, users, influence = _users(columns.get("user"), vectors, vector_of, n_groups)
    slots = labels(columns["position"])[1] + 1 if "position" in columns else np.zeros_like(shown)
    rewards, propensities = values["click"], values.get("propensity")
    binary = ((rewards == 0) | (rewards == 1)).all()
    clicks = rewards.astype(np.int8) if binary else rewards
    order: Ints = np.arange(len(shown))
    if "time" in values:
        outcomes: Ints = clicks.view(np.int8 if binary else np.int64)
        contents = [users, vector_of, pool_of, shown, outcomes, slots]
        if propensities is not None:
            contents.append(propensities.view(np.int64))
        order = time_order(values["time"], contents)
    events = Events(
        users=users[order],
        pools=pool_of[order],
        shown=shown[order],
        clicks=clicks[order],
        user_features=vectors.astype(np.float32)[vector_of[order]] if vectors.size else None,
        propensities=None if propensities is None else propensities[order],
        positions=slots[order] if "position" in columns else None,
    )

    contexts = {
        "for one user": events.users,
        "in one position": slots[order],
        "in one list of candidates": events.pools,
    }
    if "user" in columns and vectors.size:
        groups = group_users(vectors, n_groups).of(vectors)
        contexts["for users of like features"] = groups[vector_of[order]]
    for column in covariates:
        if may_describe_visitors(column.codes, shown, clicks):
            contexts[f"for one value of {column.name!r}"] = column.codes[order]
    unshuffled = (lambda: np.lexsort((order, values["time"][order]))) if "time" in values else None
    notes += check_balance(table, events, pools, item_ids, contexts, allow_bias, unshuffled)
    return ClickLog(
        blocks=[events],
        n_events=len(events),
        pools=pools,
        user_ids=user_ids,
        item_ids=item_ids,
        item_features=np.zeros((len(item_ids), 0)),
        influence=influence,
        notes=(*notes, *feature_notes, *_unused_note(table, described, of_users.chosen)),
    )


def _offers(columns: dict[str, Column]) -> tuple[Labels, Ints, Ints, Ints]:
    """As `read_pools` gives them. With no column of candidates, one pool holds every item."""
    if "candidates" in columns:
        return read_pools(columns["candidates"], columns["item"])
    item_ids, shown = labels(columns["item"])
    return item_ids, np.arange(len(item_ids))[None], np.zeros_like(shown), shown


def _values(columns: dict[str, Column]) -> dict[str, Floats]:
    """The click and the propensity of each row, by role; NaN where missing."""
    clicks = numbers(columns["click"])
    wrong = ~np.isnan(clicks) & (clicks != 0) & (clicks != 1)
    if wrong.any() and plain(columns["click"].name) != "reward":
        columns["click"].refuse(wrong, "is not a click. Write 0 or 1, or call the column 'reward'.")
    if np.isnan(clicks).any() and not (clicks == 0).any():
        columns["click"].refuse(np.isnan(clicks), "may mean no click, or no record. Write 0 or 1.")
    values = {"click": clicks}
    if "propensity" in columns:
        chances = values["propensity"] = numbers(columns["propensity"])
        if (wrong := ~((chances > 0) & (chances <= 1)) & ~np.isnan(clicks)).any():
            columns["propensity"].refuse(
                wrong, "is not a propensity: the chance of showing the item, in (0, 1]."
            )
    return values


def _times(table: Table, columns: dict[str, Column], date_order: str | None) -> Floats:
    column = columns["time"]
    times = event_times(column, columns.get("time_of_day"), date_order)
    if "time" in table.unsure and may_be_durations(column):
        others = [other.name for other in table.first_rows() if looks_like_times(other)]
        if others or not runs_with_rows(times):
            raise DataError(
                f"{table.name}: {column.name!r} may be a duration, and not when each event "
                f"happened. Say which column orders the events with time_column= (such as "
                f"{' or '.join(map(repr, [*others, column.name]))}), or pass time_column=False "
                "to keep the order of the rows."
            )
    return times


def _usable(
    table: Table,
    columns: dict[str, Column],
    values: dict[str, Floats],
    position: object,
    shown: Ints,
    offered: Bools,
) -> tuple[Bools, tuple[str, ...]]:
    """The rows to replay, and notes on the others."""
    usable = np.ones(len(shown), dtype=bool)
    if position is not None:
        if "position" not in columns:
            raise SettingError(f"{table.name} has no column of positions. Pass position_column=")
        positions, places = labels(columns["position"])
        known = list(map(str, positions))
        usable = places == known.index(checks.known("position", str(position), known))
    faults = {"a missing item": shown < 0}
    faults |= {f"a missing {role}": np.isnan(column) for role, column in values.items()}
    if "user" in columns:
        faults["a missing user"] = labels(columns["user"])[1] < 0
    faults["an item that is not among its candidates"] = ~offered
    notes: tuple[str, ...] = ()
    for fault, rows in faults.items():
        notes += counted((usable & rows).sum(), f"Rows dropped for {fault}")
        usable &= ~rows
    if not values["click"][usable].any():
        raise DataError(". ".join([f"{table.name} has no usable row with a click", *notes]))
    return usable, notes


def _users(
    column: Column | None, vectors: Floats, vector_of: Ints, n_groups: int
) -> tuple[Labels, Ints, Floats | None]:
    """The log's own users; else groups of like features, with their influence; else one user."""
    if column is not None:
        return *labels(column), None
    if not vectors.size:
        return np.arange(1), np.zeros(len(vector_of), dtype=np.int32), None
    groups = group_users(vectors, n_groups)
    return np.arange(len(groups)), groups.of(vectors)[vector_of], groups.influence()


def _unused_note(table: Table, described: list[int], chosen: object) -> tuple[str, ...]:
    unused = table.listed([place for place in table.others() if place not in described])
    if not unused or chosen is not None:
        return ()
    return (f"Columns not used: {unused}. Name any user features with user_feature_columns=",)
