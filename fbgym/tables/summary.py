"""What each column of a user's tables holds, and the role that it is read in."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fbgym.arrays import Labels
from fbgym.errors import FbgymError
from fbgym.tables import roles
from fbgym.tables.column import Column, labels, numbers, parsed
from fbgym.tables.layout import Expected
from fbgym.tables.own_features import FeatureChoice, open_item_features
from fbgym.tables.own_log import user_feature_places
from fbgym.tables.table import Table, Tabular, open_table, open_without_roles
from fbgym.tables.times import moments
from fbgym.tables.vectors import numeric

_IDS = ("user", "item", "source", "target", "feature_item", "position")


class ColumnSummary(NamedTuple):
    name: str
    role: str  # empty if the column is not used
    type: str
    n_distinct: int
    n_missing: int
    examples: str


@dataclass(frozen=True)
class TableSummary:
    table: Table
    n_rows: int
    columns: list[ColumnSummary]
    ratings: tuple[float, float] | None  # the lowest and the highest


def is_log(given: Tabular, arguments: Mapping[str, Any]) -> bool:
    """Whether the table has clicks, and either no user or a column that only a log uses."""
    wanted = roles.of_log(arguments)
    header = open_without_roles("table", given, Expected(wanted, arguments.get("header"))).header
    found = {role.name for role in wanted if role.among(header)}
    rated = roles.RATING.called(arguments.get("rating_column")).among(header)
    clicked = "click_column" in arguments or rated == roles.CLICK.among(header) != []
    return clicked and "threshold" not in arguments and found != {"user", "item", "click"}


def main_summary(given: Tabular, log: bool, arguments: Mapping[str, Any]) -> TableSummary:
    """The columns have no roles if some cannot be told; loading the table then says why."""
    wanted = roles.of_log(arguments) if log else roles.of_interactions(arguments)
    table = open_without_roles("table", given, Expected(wanted, arguments.get("header")))
    with suppress(FbgymError):
        table = table.with_roles(wanted)
    choice = FeatureChoice.among(arguments, "user_")
    return _summary(
        table,
        user_feature_places(table, choice.chosen) if log else [],
        choice,
        arguments.get("date_order"),
    )


def side_summaries(
    main: Table, user_ids: Labels, item_ids: Labels, arguments: Mapping[str, Any]
) -> list[TableSummary]:
    """Of the graph and the item features, if the arguments give them."""
    summaries, choice = [], FeatureChoice.among(arguments)
    if (given := arguments.get("graph")) is not None:
        graph = open_table("graph", given, roles.of_graph(arguments), ids=user_ids)
        summaries.append(_summary(graph, [], choice))
    if (given := arguments.get("item_features")) is not None:
        items = open_item_features(given, main.item_role(), item_ids, choice.item_column)
        summaries.append(_summary(items, choice.places(items), choice))
    return summaries


def _summary(
    table: Table, features: list[int], choice: FeatureChoice, date_order: str | None = None
) -> TableSummary:
    named, columns = table.read(range(len(table.header)), checked=False)
    role_at = dict.fromkeys(features, "feature") | {p: role for role, p in table.places.items()}
    typed = choice.typed(table, features, [columns[place] for place in features])
    for place, column in zip(features, typed, strict=True):
        columns[place] = column
    ratings = None
    with suppress(FbgymError, KeyError):
        values = numbers(named["rating"])
        ratings = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    described = [
        _described(column, role_at.get(at, ""), date_order) for at, column in enumerate(columns)
    ]
    return TableSummary(table, len(columns[0].codes), described, ratings)


def _described(column: Column, role: str, date_order: str | None) -> ColumnSummary:
    gaps = column.missing()
    n_distinct, n_missing = int((~gaps).sum()), int(gaps[column.codes].sum())
    cells = column.texts.filter(~gaps)[:3].to_pylist()
    kind = "categories or tags" if role == "feature" else "text"
    examples = ", ".join(repr(cell[:20] + "…" * (len(cell) > 20)) for cell in cells)
    with suppress(FbgymError):  # loading the table names the fault, if the column is used
        if role in _IDS:
            ids, places = labels(column)
            kind, n_distinct, n_missing = "ids", len(ids), int((places < 0).sum())
        elif role == "time":
            times = moments(column, date_order)
            ends: Any = (
                column.codes[[np.nanargmin(times), np.nanargmax(times)]] if n_distinct else []
            )
            kind, examples = "times", " to ".join(column.texts[end].as_py() for end in ends)
        elif role in ("rating", "click") or numeric(column) is not None:
            values = parsed(column)[0] if role in ("", "feature") else numbers(column)
            kind, examples = (
                "numbers",
                f"{np.fmin.reduce(values):.15g} to {np.fmax.reduce(values):.15g}",
            )
    return ColumnSummary(
        column.name, role, kind if n_distinct else "empty", n_distinct, n_missing, examples
    )
