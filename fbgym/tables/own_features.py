"""A user's columns of features: which hold magnitudes and which labels, and a table of items."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fbgym.arrays import Floats, Labels
from fbgym.errors import DataError, SettingError
from fbgym.tables.column import Column, counted, numbers, places_among
from fbgym.tables.roles import Role
from fbgym.tables.table import ColumnName, ColumnNames, Table, Tabular, open_table
from fbgym.tables.vectors import encode, gap_notes

_ARGUMENTS = ("feature_columns", "category_columns", "number_columns")
_LABEL = (
    r"(sub|post|zip|postal)?(categor(y|ie)|cat|cate|genre|tag|topic|type|kind|class|cluster|group"
    r"|segment|brand|author|artist|album|publisher|seller|shop|store|vendor|parent|department|dept"
    r"|country|region|state|city|language|occupation|device|platform|channel|colou?r|label|code"
    r"|zip|aisle)"
)
# The last word of a name says what the column holds: category_id, zipCode, genres, cat2.
_LABEL_NAME = re.compile(
    rf"(^| )({_LABEL}(id|code| no| nbr| number| index)?|(\w{{4,}})?id|[cgst]id|uuid|idx|key"
    r"|isbn|sku|ean|upc|token)s?( list| seq)?[ \d]*$"
)
_COUNT_NAME = re.compile(r"^(n|nb|no|num|number|count|total|avg|mean|is|has) |(^| )per ")
_QUANTITY_NAME = re.compile(
    r"\b(price|cost|weight|size|length|width|height|rating|score|rate|age|amount|duration|float)"
)
_WHOLE = r"^-?\d+(\.0+)?$"
_LIST = r"^[\[({]?\s*\d+(\s*[|,; ]\s*\d+)*\s*[\])}]?$"
# No number holds these: a bar, a bracket, or digits that are not grouped in threes.
_SURELY_LIST = r"[|;\[({]|, |\d[, ](\d\d?|\d{4,})[, ]|,\d+,(\d\d?|\d{4,})$| (\d\d?|\d{4,})$"
_SURELY_DECIMAL = r",(0|\d{5})"  # ids have no leading zeros


@dataclass(frozen=True)
class FeatureChoice:
    """What the user said of the columns of features."""

    chosen: ColumnNames = None
    categories: ColumnNames = None
    numbers: ColumnNames = None
    item_column: ColumnName = None
    prefix: str = ""  # of the arguments' names

    @classmethod
    def among(cls, arguments: Mapping[str, Any], prefix: str = "") -> "FeatureChoice":
        """From an environment's arguments, where those for users' features start with "user_"."""
        chosen, categories, numbers = (arguments.get(prefix + name) for name in _ARGUMENTS)
        return cls(chosen, categories, numbers, arguments.get("feature_item_column"), prefix)

    def places(self, items: Table) -> list[int]:
        return items.others() if self.chosen is None else items.named(self.chosen)

    def typed(self, table: Table, places: list[int], columns: list[Column]) -> list[Column]:
        """The columns at `places`, each marked as categorical or not."""
        said = dict.fromkeys(table.named(self.categories), True)
        if both := said.keys() & table.named(self.numbers):
            raise SettingError(f"{table.header[min(both)]!r} cannot be categories and numbers")
        said |= dict.fromkeys(table.named(self.numbers), False)
        typed = []
        for place, column in zip(places, columns, strict=True):
            if said.get(place) is False:
                numbers(column)  # refuses other text
            categorical = said[place] if place in said else self._holds_labels(column)
            typed.append(replace(column, categorical=categorical))
        return typed

    def _holds_labels(self, column: Column) -> bool:
        """Whether numbers in the column are codes, or lists of codes."""
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", column.name).lower().strip()
        named = bool(_LABEL_NAME.search(spaced)) and not _COUNT_NAME.search(spaced)
        present, whole = ~column.missing(), column.matches(_WHOLE)
        lists = column.matches(_LIST) & ~whole
        if (whole | lists).sum() <= present.sum() / 2 or column.matches(r"^-?\d*\.\d*[1-9]").any():
            return False
        if not lists.any():  # of two codes, magnitudes say the same as labels
            zero_padded = column.matches(r"^0\d{2}").any()
            return bool((named or column.categorical or zero_padded) and present.sum() > 2)
        quantity = _QUANTITY_NAME.search(spaced)
        surely = (lists & column.matches(_SURELY_LIST)).sum() > bool(quantity) * present.sum() / 2
        if named or column.categorical or surely:
            return True
        commas, decimal = lists & column.matches(","), column.decimal_commas or quantity
        if commas.any() and not (decimal or (commas & column.matches(_SURELY_DECIMAL)).any()):
            column.refuse(
                commas[column.codes],
                f"may be a list of tags or a number. Name the column in {self.prefix}"
                f"category_columns= or in {self.prefix}number_columns=",
            )
        return False


def item_key(item: Role, named: ColumnName) -> Role:
    """`item` is the main table's role. Its name is tried first, but this table may have its own."""
    key = Role("feature_item", (), required=False)
    return key.or_called(item.given, *item.spellings, "id").called(named)


def open_item_features(given: Tabular, item: Role, item_ids: Labels, named: ColumnName) -> Table:
    """If no name says which column is the item, it is the first, provided that the ids agree."""
    key = item_key(item, named)
    table = open_table("item_features", given, [key], ids=item_ids)
    if table.places:
        return table
    first = min(table.others(), default=0)
    table = replace(table, places={key.name: first})
    roles, columns = table.read(table.others())
    found = [_n_known(item_ids, column) for column in (roles[key.name], *columns)]
    if found[0] <= max(found[1:], default=0) or not found[0]:
        raise DataError(
            f"{table.name} has no column that is plainly the item's id, such as '{item_ids[0]}'. "
            "Give its name or position with feature_item_column="
        )
    return table


def _n_known(item_ids: Labels, column: Column) -> int:
    return len(set(map(str, item_ids.tolist())).intersection(column.texts.to_pylist()))


def read_item_features(
    given: Tabular | None, item: Role, item_ids: Labels, choice: FeatureChoice | None = None
) -> tuple[Floats, tuple[str, ...]]:
    """A row for each of `item_ids`, and notes."""
    if given is None:
        return np.zeros((len(item_ids), 0)), ()
    choice = choice or FeatureChoice()
    table = open_item_features(given, item, item_ids, choice.item_column)
    places = choice.places(table)
    roles, columns = table.read(places)
    if not columns:
        raise DataError(f"{table.name} has no column of features beside the item's id")
    items = places_among(item_ids, roles["feature_item"])
    if not (known := items >= 0).any():
        roles["feature_item"].refuse(
            ~known,
            f"is no known item, nor is any other. The items' ids look like '{item_ids[0]}'. "
            "If another column holds them, name it with feature_item_column=",
        )
    columns = choice.typed(table, places, [column[known] for column in columns])
    features = encode([(column, items[known]) for column in columns], len(item_ids))
    n_described = len(np.unique(items[known]))
    return features, (
        *counted((~known).sum(), "Rows of features dropped, as their item is unknown"),
        *counted(known.sum() - n_described, "Rows of features merged with another of their item"),
        *counted(len(item_ids) - n_described, "Items without features, given the mean or no word"),
        *gap_notes(columns),
    )
