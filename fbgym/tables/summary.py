"""What each column of a user's tables holds, and the role that it is read in."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fbgym.arrays import Labels
from fbgym.errors import FbgymError
from fbgym.tables import roles
from fbgym.tables.column import Column, labels, numbers, parsed
from fbgym.tables.layout import Expected
from fbgym.tables.own_features import FeatureChoice, item_key, open_item_features
from fbgym.tables.own_log import user_feature_places
from fbgym.tables.table import Table, Tabular, open_table, open_without_roles
from fbgym.tables.times import moments
from fbgym.tables.vectors import numeric

KINDS: dict[str, Callable[[Mapping[str, Any]], list[roles.Role]]] = {
    "interactions": roles.of_interactions,
    "log": roles.of_log,
    "graph": roles.of_graph,
    "features": lambda arguments: [item_key(roles.ITEM, arguments.get("feature_item_column"))],
}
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


def kind_of(given: Tabular, arguments: Mapping[str, Any]) -> str:
    """Which of `KINDS` the table's columns suggest."""
    wanted = [*roles.of_log(arguments), roles.RATING.called(arguments.get("rating_column"))]
    wanted += roles.of_graph(arguments)[:1]
    header = open_without_roles("table", given, Expected(wanted, arguments.get("header"))).header
    at = {role.name: places for role in wanted if (places := role.among(header))}
    rated = "threshold" in arguments or at.get("rating", at.get("click")) != at.get("click")
    if "click" in at and not rated and at.keys() - {"rating"} != {"user", "item", "click"}:
        return "log"
    if "source" in at and "item" not in at:
        return "graph"
    return "features" if "item" in at and not {"user", "rating"} & at.keys() else "interactions"


def main_summary(given: Tabular, kind: str, arguments: Mapping[str, Any]) -> TableSummary:
    """If roles cannot be told the columns have none, and loading the table says why."""
    wanted = KINDS[kind](arguments)
    table = open_without_roles("table", given, Expected(wanted, arguments.get("header")))
    try:
        table = table.with_roles(wanted)
    except FbgymError:
        if kind in ("graph", "features"):  # which are not loaded alone
            raise
    choice = FeatureChoice.among(arguments, "user_" if kind == "log" else "")
    features = choice.places(table) if kind == "features" else []
    features = user_feature_places(table, choice.chosen) if kind == "log" else features
    return _summary(table, features, choice, arguments.get("date_order"))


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
