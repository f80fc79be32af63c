"""Whether a log showed its candidates as often as a replay assumes.

A replay keeps an event with chance (least lift) / lift, where a lift is the propensity times
the pool's size. If the propensities are right, each of K candidates is then kept (least lift) / K
of the time, for every user and at every time. The counts are compared with that.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from fbgym.arrays import Floats, Ints, Labels
from fbgym.tables.log import Events
from fbgym.tables.table import Table

_STRETCHES = (10, 100)  # the log is cut into this many parts, to find a drifting policy
_TOLERANCE = 0.05  # the typical relative error of a count that is let pass, however long the log
_MOST_CATEGORIES = 50
_MOST_CELLS = 4_000_000  # (context, item) counts that are compared; the busiest contexts come first


def bias_of(
    table: Table, events: Events, pools: Ints, item_ids: Labels, contexts: Mapping[str, Ints]
) -> str | None:
    """Why a replay would be biased, and the way out; None if nothing plainly says so."""
    n_clicks = np.count_nonzero(events.clicks)
    apart = np.count_nonzero(np.diff(events.clicks)) == 1
    if apart and min(n_clicks, len(events) - n_clicks) >= 10:
        return f"{table.name} is sorted by click. Give the events' real times, or their real order."
    rows = np.arange(len(events))
    stretches = {f"in one of {n} stretches": rows * n // len(events) for n in _STRETCHES}
    found = _imbalance(events, pools, item_ids, {**contexts, **stretches})
    if found is None:
        return None
    if events.propensities is None:
        cause = "has no propensities and is not uniform"
        ways_out = ["Add a propensity column: the chance that the item had of being shown."]
    else:
        cause = "does not agree with its propensities"
        ways_out = ["Check them, and that every candidate had a chance of being shown."]
    if "candidates" not in table.places:
        ways_out.append("If not all items were always on offer, add a candidates column.")
    if "time" not in table.places:
        ways_out.append("If the rows were sorted, add a time column.")
    return " ".join([f"{table.name} {cause}: {found}.", *ways_out])


def may_describe_visitors(codes: Ints, shown: Ints, clicks: Ints) -> bool:
    """A few categories, which neither follow from the item nor are filled in only by a click."""
    n_values = int(codes.max()) + 1
    if n_values > _MOST_CATEGORIES or len(np.unique(codes[clicks == 0])) < 2:
        return False
    by_item = sparse.csr_array((np.ones(len(codes)), (shown, codes)))
    return bool(by_item.max(axis=1).sum() < 0.95 * len(codes))


def kept_chances(events: Events, pools: Ints) -> Floats:
    """The chance that a replay keeps each event."""
    lifts = _lifts(events, pools)
    chances: Floats = lifts.min() / lifts
    return chances


def _lifts(events: Events, pools: Ints) -> Floats:
    if events.propensities is None:
        return np.ones(len(events))
    lifts: Floats = events.propensities * np.count_nonzero(pools >= 0, axis=1)[events.pools]
    return lifts


def _imbalance(
    events: Events, pools: Ints, item_ids: Labels, contexts: Mapping[str, Ints]
) -> str | None:
    """The first plain departure, in words. `contexts` numbers the events in several ways."""
    sizes = np.count_nonzero(pools >= 0, axis=1)
    lifts = _lifts(events, pools)
    chances = sparse.csr_array(
        (np.repeat(lifts.min() / sizes, sizes), pools[pools >= 0], np.append(0, sizes.cumsum())),
        (len(pools), len(item_ids)),
    )
    kept = kept_chances(events, pools)
    whole: dict[str, Ints] = {"over the whole log": np.zeros(len(events), np.int8)}
    varied = {where: context for where, context in contexts.items() if np.ptp(context)}
    for where, context in (whole | varied).items():
        if worst := _worst_cell(context, events, kept, chances):
            item, ratio = worst
            return (
                f"{where}, item '{item_ids[item]}' is shown {ratio:.2g} times as often as expected"
            )
    return None


def _worst_cell(
    context: Ints, events: Events, kept: Floats, chances: "sparse.csr_array[np.float64]"
) -> tuple[int, float] | None:
    """A chi-squared test, which also holds when most cells expect less than one event."""
    (n_pools, n_items), counts = chances.shape, np.bincount(context)
    busiest = np.argsort(-counts, kind="stable")
    widths = np.minimum(counts[busiest] * np.diff(chances.indptr).max(), n_items)
    rows = busiest[widths.cumsum() <= max(_MOST_CELLS, n_items)]

    def tally(values: Floats, columns: Ints, width: int) -> Any:
        return sparse.csr_array((values, (context, columns)), (len(counts), width))[rows]

    cells = (tally(np.ones(len(kept)), events.pools, n_pools) @ chances).tocoo()
    expected = cells.data
    seen, variance = (
        tally(values, events.shown, n_items)[cells.row, cells.col] for values in (kept, kept**2)
    )
    terms = ((seen - expected) ** 2 - variance) / (expected + 1)  # their mean is at most 0
    noise = np.sqrt(2 * np.sum((expected / (expected + 1)) ** 2))
    slack = _TOLERANCE**2 * np.sum(expected**2 / (expected + 1))
    if terms.sum() <= max(6 * noise + 15, slack):
        # One item that is far out can hide among many that are not.
        terms *= (terms > 100) & (np.abs(seen - expected) > 5 * _TOLERANCE * expected)
    if not terms.any():
        return None
    worst = terms.argmax()
    return int(cells.col[worst]), float(seen[worst] / expected[worst])
