"""The candidates that each event of a user's log had on offer."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fbgym import checks
from fbgym.arrays import Bools, Ints, Labels
from fbgym.tables.column import Column, column_of, labels, places_among


def read_pools(candidates: Column, shown: Column) -> tuple[Labels, Ints, Ints, Ints]:
    """The items' ids, the distinct pools (padded with -1), and each row's pool and shown item.

    A cell lists ids with `|`, `,` or `;` between them, or else spaces; brackets are ignored.
    """
    cells = pc.utf8_trim(candidates.texts, "[](){} ")
    punctuated = pc.any(pc.match_substring_regex(cells, "[|,;]")).as_py()
    lists = (
        pc.split_pattern_regex(cells, "[|,;]") if punctuated else pc.utf8_split_whitespace(cells)
    )
    members = column_of(candidates.table, candidates.name, pc.utf8_trim(lists.flatten(), "'\" "))
    either = column_of(shown.table, shown.name, pa.chunked_array([shown.texts, members.texts]))
    item_ids, _ = labels(replace(either, was_text=shown.was_text))
    items = places_among(item_ids, members)
    owners = pc.list_parent_indices(lists).to_numpy()[items >= 0]

    # Sorted and without repeats, so that neither says anything or makes a pool look larger.
    keys = np.sort(owners * len(item_ids) + items[items >= 0])
    owners, items = np.divmod(keys[np.diff(keys, prepend=-1) > 0], len(item_ids))
    sizes = np.bincount(owners, minlength=len(cells))
    checks.fits_in_memory(
        "The table of candidates", 16 * len(cells) * sizes.max(), "Drop the longest lists."
    )
    padded = np.full((len(cells), max(1, sizes.max())), -1, dtype=">i4")
    padded[np.arange(padded.shape[1]) < sizes[:, None]] = items
    as_bytes = padded.view(f"V{padded[0].nbytes}").ravel()  # far quicker to sort than rows
    _, firsts, pool_of = np.unique(as_bytes, return_index=True, return_inverse=True)
    pools = padded[firsts].astype(np.int32)
    return item_ids, pools, pool_of[candidates.codes], places_among(item_ids, shown)


def on_offer(pools: Ints, pool_of: Ints, shown: Ints) -> Bools:
    """Whether each event's shown item is in its pool."""
    span = int(pools.max(initial=0)) + 2
    keys = (np.arange(len(pools))[:, None] * span + pools)[pools >= 0]  # in order, as pools are
    sought = pool_of.astype(np.int64) * span + shown
    found: Bools = np.append(keys, -2)[keys.searchsorted(sought)] == sought
    return found
