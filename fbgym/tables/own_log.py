"""A user's log of what was shown and clicked."""

import re
from collections.abc import Sequence

import numpy as np

from fbgym import checks
from fbgym.arrays import Bools, Floats, Ints, Labels
from fbgym.errors import DataError, SettingError
from fbgym.tables.balance import bias_of, kept_chances, may_describe_visitors
from fbgym.tables.column import Column, counted, labels, numbers
from fbgym.tables.encoding import encode_rows
from fbgym.tables.groups import group_users
from fbgym.tables.log import ClickLog, Events
from fbgym.tables.pools import on_offer, read_pools
from fbgym.tables.roles import Role, plain
from fbgym.tables.table import Table, Tabular, open_table
from fbgym.tables.times import moments, time_order

# Any other column might have been written after the click, and so give it away.
_USER_FEATURE = re.compile(r"user(?!.*(item|click|rating|reward))")
_MOST_WITNESSES = 20  # columns that are left out, but searched for a bias


def read_log(
    given: Tabular,
    roles: Sequence[Role],
    user_feature_columns: object,
    n_groups: int,
    position: object,
    allow_bias: bool,
) -> ClickLog:
    """The events of a table, in the order of time; no item features and no graph."""
    checks.one_of("allow_bias", allow_bias, (False, True))
    table = open_table("log", given, roles)
    if user_feature_columns is None:
        described = [p for p in table.others() if _USER_FEATURE.match(plain(table.header[p]))]
    else:
        described = table.named(user_feature_columns)
    # With no propensities, a column that is left out may show what the log was targeted on.
    vouched = "propensity" in table.places or allow_bias
    unused = [] if vouched else [p for p in table.others() if p not in described][:_MOST_WITNESSES]
    columns, traits = table.read([*described, *unused])
    item_ids, pools, pool_of, shown = _offers(columns)
    values = _values(columns)
    offered = on_offer(pools, pool_of, shown)
    usable, notes = _usable(table, columns, values, position, shown, offered)
    if not usable.all():
        columns = {role: column[usable] for role, column in columns.items()}
        values = {role: column[usable] for role, column in values.items()}
        traits = [column[usable] for column in traits]
        item_ids, pools, pool_of, shown = _offers(columns)

    traits, witnesses = traits[: len(described)], traits[len(described) :]
    profiles, profile_of, feature_notes = encode_rows(traits, len(shown))
    user_ids, users, influence = _users(columns.get("user"), profiles, profile_of, n_groups)
    slots = labels(columns["position"])[1] + 1 if "position" in columns else np.zeros_like(shown)
    clicks, propensities = values["click"].astype(np.int8), values.get("propensity")
    order: Ints = np.arange(len(shown))
    if "time" in values:
        contents = [users, profile_of, pool_of, shown, clicks, slots]
        if propensities is not None:
            contents.append(propensities.view(np.int64))
        order = time_order(values["time"], contents)
    events = Events(
        users=users[order],
        pools=pool_of[order],
        shown=shown[order],
        clicks=clicks[order],
        user_features=profiles.astype(np.float32)[profile_of[order]] if profiles.size else None,
        propensities=None if propensities is None else propensities[order],
    )

    contexts = {
        "for one user": events.users,
        "in one position": slots[order],
        "in one list of candidates": events.pools,
    }
    if "user" in columns and profiles.size:
        groups = group_users(profiles, n_groups).of(profiles)
        contexts["for users of like features"] = groups[profile_of[order]]
    for column in witnesses:
        if may_describe_visitors(column.codes, shown, clicks):
            contexts[f"for one value of {column.name!r}"] = column.codes[order]
    if bias := bias_of(table, events, pools, item_ids, contexts):
        if not allow_bias:
            raise DataError(f"{bias} allow_bias=True replays it all the same.")
        notes += (f"The scores may be biased. {bias}",)
    if propensities is not None and (share := kept_chances(events, pools).mean()) < 0.99:
        notes += (f"The propensities vary, so a replay keeps {100 * share:.2g}% of the events",)
    return ClickLog(
        stretches=[events],
        n_events=len(events),
        pools=pools,
        user_ids=user_ids,
        item_ids=item_ids,
        item_features=np.zeros((len(item_ids), 0)),
        influence=influence,
        notes=(*notes, *feature_notes, *_unused_note(table, described, user_feature_columns)),
    )


def _offers(columns: dict[str, Column]) -> tuple[Labels, Ints, Ints, Ints]:
    """As `read_pools` gives them. With no column of candidates, one pool holds every item."""
    if "candidates" in columns:
        return read_pools(columns["candidates"], columns["item"])
    item_ids, shown = labels(columns["item"])
    return item_ids, np.arange(len(item_ids))[None], np.zeros_like(shown), shown


def _values(columns: dict[str, Column]) -> dict[str, Floats]:
    """The click, the propensity and the time of each row, by role; NaN where missing."""
    clicks = numbers(columns["click"])
    if (wrong := ~np.isnan(clicks) & (clicks != 0) & (clicks != 1)).any():
        columns["click"].refuse(wrong, "is not a click. Write 0 or 1.")
    if np.isnan(clicks).any() and not (clicks == 0).any():
        columns["click"].refuse(np.isnan(clicks), "may mean no click, or no record. Write 0 or 1.")
    values = {"click": clicks}
    if "propensity" in columns:
        chances = values["propensity"] = numbers(columns["propensity"])
        if (wrong := ~((chances > 0) & (chances <= 1)) & ~np.isnan(clicks)).any():
            columns["propensity"].refuse(
                wrong, "is not a propensity: the chance of showing the item, in (0, 1]."
            )
    if "time" in columns:
        values["time"] = moments(columns["time"])
    return values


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
    column: Column | None, profiles: Floats, profile_of: Ints, n_groups: int
) -> tuple[Labels, Ints, Floats | None]:
    """The log's own users; else groups of like features, with their influence; else one user."""
    if column is not None:
        return *labels(column), None
    if not profiles.size:
        return np.arange(1), np.zeros(len(profile_of), dtype=np.int32), None
    groups = group_users(profiles, n_groups)
    return np.arange(len(groups)), groups.of(profiles)[profile_of], groups.influence()


def _unused_note(table: Table, described: list[int], chosen: object) -> tuple[str, ...]:
    names = [repr(table.header[place]) for place in table.others() if place not in described]
    if not names or chosen is not None:
        return ()
    listed = ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
    return (f"Columns not used: {listed}. Name any user features with user_feature_columns=",)
