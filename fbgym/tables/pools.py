"""The candidates that each event of a user's log had on offer."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fbgym import checks
from fbgym.arrays import Bools, Ints, Labels
from fbgym.tables.column import Column, column_of, labels, places_among


def read_pools(candidates: Column, shown: Column) -> tuple[Labels, Ints, Ints, Ints]:
    """The items' ids, the distinct pools (padded with -1), and each row's pool and shown item."""
    lists = _lists(candidates, shown)
    members = column_of(candidates.table, candidates.name, lists.flatten())
    both = [pa.array(labels(shown)[0]).cast(pa.string()), members.texts]
    either = column_of(shown.table, shown.name, pa.chunked_array(both))
    item_ids, _ = labels(replace(either, was_text=shown.was_text))
    items = places_among(item_ids, members)
    owners = pc.list_parent_indices(lists).to_numpy()[items >= 0]

    # Sorted and without repeats, so that neither says anything or makes a pool look larger.
    keys = np.sort(owners * len(item_ids) + items[items >= 0])
    owners, items = np.divmod(keys[np.diff(keys, prepend=-1) > 0], len(item_ids))
    sizes = np.bincount(owners, minlength=len(lists))
    checks.fits_in_memory(
        "The table of candidates", 16 * len(lists) * sizes.max(), "Drop the longest lists."
    )
    padded = np.full((len(lists), max(1, sizes.max())), -1, dtype=">i4")
    padded[np.arange(padded.shape[1]) < sizes[:, None]] = items
    as_bytes = padded.view(f"V{padded[0].nbytes}").ravel()  # far quicker to sort than rows
    _, firsts, pool_of = np.unique(as_bytes, return_index=True, return_inverse=True)
    pools = padded[firsts].astype(np.int32)
    return item_ids, pools, pool_of[candidates.codes], places_among(item_ids, shown)


def _lists(candidates: Column, shown: Column) -> Any:
    """Each distinct cell as a list of ids. Ids may be titles, so only one separator is used."""
    cells, filled = candidates.texts, ~candidates.missing()
    if pc.all(pc.is_in(cells.filter(filled), shown.texts.cast(cells.type))).as_py():
        return pc.split_pattern(cells, "|")  # each offers one item
    if candidates.matches(r"(?s)^(\[.*\]|\(.*\)|\{.*\})$")[filled].all():
        cells = pc.replace_substring_regex(cells, r"^[\[({]\s*|,?\s*[\])}]$", "")
    if pc.all(pc.match_substring_regex(cells.filter(filled), r"""(?s)^(['"].*['"])?$""")).as_py():
        cells = pc.utf8_slice_codeunits(cells, 1, -1)
        return pc.split_pattern_regex(pc.if_else(filled, cells, ""), r"""['"][|;,\s]+['"]""")
    for separator in "|;,":
        if pc.any(pc.match_substring(cells, separator)).as_py():
            return pc.split_pattern(cells, separator)
    return pc.utf8_split_whitespace(cells)


def on_offer(pools: Ints, pool_of: Ints, shown: Ints) -> Bools:
    """Whether each event's shown item is in its pool."""
    span = int(pools.max(initial=0)) + 2
    keys = (np.arange(len(pools))[:, None] * span + pools)[pools >= 0]  # in order, as pools are
    sought = pool_of.astype(np.int64) * span + shown
    found: Bools = np.append(keys, -2)[keys.searchsorted(sought)] == sought
    return found
