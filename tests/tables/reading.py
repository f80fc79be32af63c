"""Small ways to write a table and to see what was read from it."""

import numpy as np
import pandas as pd

from fbgym.tables.column import column_of
from fbgym.tables.own_interactions import load_interactions
from fbgym.tables.own_log import load_log

BY_POSITION = {"user_column": 0, "item_column": 1}


def saved(folder, content, name="table.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def column(*cells):
    return column_of("table", "column", pd.Series(cells))


def clicks_in(data):
    users, items = data.user_ids[data.click_users], data.item_ids[data.click_items]
    return set(zip(users.tolist(), items.tolist(), strict=True))


def clicks_of(table, **arguments):
    return clicks_in(load_interactions(table, **arguments))


def edges_in(data):
    sources, targets = (data.user_ids[end].tolist() for end in data.graph.nonzero())
    return set(zip(sources, targets, strict=True))


def played_order(times, name="timestamp", others=None, **arguments):
    """The rows of a log with these times, in the order that they are replayed."""
    log = pd.DataFrame({name: times, "item": np.arange(len(times)), "click": 1} | (others or {}))
    return load_log(log, **arguments).blocks[0].shown.tolist()
