"""Whether a log showed its candidates as often as its propensities say.

Each event is weighted by the inverse of its propensity. If the propensities are right, every
candidate then has the same expected count, for every user and at every time. A chi-squared test
compares the counts with that.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from fbgym.arrays import Floats, Ints, Labels
from fbgym.errors import DataError
from fbgym.tables.log import Events
from fbgym.tables.repeats import repeat_covariances

if TYPE_CHECKING:
    from fbgym.tables.table import Table

_PERIODS = {"tenth": 10, "hundredth": 100}  # the log is cut in time, to find a drifting policy
_TOLERANCE = 0.05  # the typical relative error of a count that passes, however long the log
_MIN_DRAWS = 30
_MAX_CATEGORIES = 50
_MAX_CELLS = 4_000_000  # (context, item) counts that are compared; the busiest contexts come first


class UnfitForReplayError(DataError):
    """A fault of a log that the off-policy estimators can allow for, and a replay cannot."""


def check_balance(
    table: "Table",
    events: Events,
    pools: Ints,
    item_ids: Labels,
    contexts: Mapping[str, Ints],
    allow_bias: bool,
    unshuffled: Callable[[], Ints] | None = None,
) -> tuple[str, ...]:
    """Refuse a log whose replay would plainly be biased; with `allow_bias`, return a note instead.

    `contexts` groups the events in several ways, such as by user. Each has its phrase as its key.
    `unshuffled` gives an order in which events of one time keep the order of their rows.
    """
    bias = _sorted_by_click(table, events) or _imbalance(table, events, pools, item_ids, contexts)
    if bias is not None and unshuffled is not None:  # shuffling ties parts a page from its repeats
        order = unshuffled()
        contexts = {where: groups[order] for where, groups in contexts.items()}
        if not (
            _sorted_by_click(table, events)
            or _imbalance(table, events[order], pools, item_ids, contexts)
        ):
            return ()
    if bias is None:
        return ()
    if allow_bias:
        what = "A replay" if isinstance(bias, UnfitForReplayError) else "The scores"
        return (f"{what} may be biased. {bias}",)
    raise type(bias)(f"{bias} allow_bias=True uses it all the same.")


def may_describe_visitors(codes: Ints, shown: Ints, clicks: Ints | Floats) -> bool:
    """A few categories, which neither follow from the item nor are filled in only by a click."""
    n_values = int(codes.max()) + 1
    if n_values > _MAX_CATEGORIES or len(np.unique(codes[clicks != 1])) < 2:
        return False
    by_item = sparse.csr_array((np.ones(len(codes)), (shown, codes)))
    return bool(by_item.max(axis=1).sum() < 0.95 * len(codes))


def _sorted_by_click(table: "Table", events: Events) -> DataError | None:
    n_clicks = np.count_nonzero(events.clicks)
    if np.count_nonzero(np.diff(events.clicks)) != 1 or min(n_clicks, len(events) - n_clicks) < 10:
        return None
    return DataError(
        f"{table.name} is sorted by click. Give the events' real times, or their real order."
    )


def _imbalance(
    table: "Table", events: Events, pools: Ints, item_ids: Labels, contexts: Mapping[str, Ints]
) -> DataError | None:
    test = _CountTest.of(events, pools, len(item_ids), "user" in table.places)
    found = test.first_departure(contexts, only_excess=False)
    if found is None:
        return None
    if events.propensities is not None and _is_drawn_once_a_user(test, pools, contexts):
        return UnfitForReplayError(
            f"{table.name} always shows a user the same item. Its propensities fit one draw for "
            "each user, as in an A/B test, and not one for each row."
        )
    kind = DataError
    if events.propensities is None:
        cause = "has no propensities and is not uniform"
        ways_out = ["Add a propensity column: the probability that the item had of being shown."]
    else:
        cause = "does not agree with its propensities"
        ways_out = ["Check them, and that every candidate had a chance of being shown."]
        if test.first_departure(contexts, only_excess=True) is None:
            kind = UnfitForReplayError  # it has gaps, and may be right about the rest
    if "candidates" not in table.places:
        ways_out.append("If not all items were always on offer, add a candidates column.")
    if "time" not in table.places:
        ways_out.append("If the rows were sorted, add a time column.")
    where, item, ratio = found
    finding = f"{where}, item '{item_ids[item]}' is shown {ratio:.2g} times as often as expected"
    return kind(" ".join([f"{table.name} {cause}: {finding}.", *ways_out]))


def _is_drawn_once_a_user(test: "_CountTest", pools: Ints, contexts: Mapping[str, Ints]) -> bool:
    events = test.events
    if not test.has_user_ids:
        return False
    _, firsts, users = np.unique(events.users, return_index=True, return_inverse=True)
    if len(firsts) < _MIN_DRAWS or (events.shown != events.shown[firsts][users]).any():
        return False
    firsts.sort()
    of_firsts = _CountTest.of(events[firsts], pools, test.rates.shape[1], has_user_ids=True)
    return not of_firsts.first_departure({k: v[firsts] for k, v in contexts.items()}, False)


@dataclass(frozen=True, eq=False)
class _CountTest:
    events: Events
    weights: Floats  # of each event: 1 / (propensity × candidates), scaled to be at most 1
    rates: "sparse.csr_array[np.float64]"  # (pools, items): the expected weight per event
    has_user_ids: bool

    @classmethod
    def of(cls, events: Events, pools: Ints, n_items: int, has_user_ids: bool) -> "_CountTest":
        sizes = np.count_nonzero(pools >= 0, axis=1)
        ratios: Floats = np.ones(len(events))  # of the propensity to a uniform choice's
        if events.propensities is not None:
            ratios = events.propensities * sizes[events.pools]
        entries = np.repeat(ratios.min() / sizes, sizes), pools[pools >= 0]
        rates = sparse.csr_array((*entries, np.append(0, sizes.cumsum())), (len(pools), n_items))
        return cls(events, ratios.min() / ratios, rates, has_user_ids)

    def first_departure(
        self, contexts: Mapping[str, Ints], only_excess: bool
    ) -> tuple[str, int, float] | None:
        """The context, the item, and its count over the expected one."""
        n_events = len(self.events)
        tried: dict[str, Ints] = {"over the whole log": np.zeros(n_events, np.int8)}
        tried |= {where: groups for where, groups in contexts.items() if np.ptp(groups)}
        for name, n_periods in _PERIODS.items():
            periods = np.arange(n_events) * n_periods // n_events
            tried[f"in one {name} of the log"] = periods.astype(np.int8)
        for where, context in tried.items():
            if worst := self._worst_cell(context, only_excess):
                return where, *worst
        return None

    def _worst_cell(self, context: Ints, only_excess: bool) -> tuple[int, float] | None:
        """None if the counts fit independent draws, or a pattern of repeats that the log has."""
        (n_pools, n_items), counts = self.rates.shape, np.bincount(context)
        busiest = np.argsort(-counts, kind="stable")
        widths = np.minimum(counts[busiest] * np.diff(self.rates.indptr).max(), n_items)
        rows = busiest[widths.cumsum() <= max(_MAX_CELLS, n_items)]

        def tally(values: Floats, columns: Ints, width: int) -> Any:
            return sparse.csr_array((values, (context, columns)), (len(counts), width))[rows]

        def by_cell(values: Floats) -> Any:
            return tally(values, self.events.shown, n_items)[cells.row, cells.col]

        cells = (tally(np.ones(len(context)), self.events.pools, n_pools) @ self.rates).tocoo()
        expected, seen, variances = cells.data, by_cell(self.weights), by_cell(self.weights**2)
        tested = seen > expected if only_excess else slice(None)
        columns, expected, seen = cells.col[tested], expected[tested], seen[tested]
        terms = _significant_terms(seen, expected, variances[tested], design_effect=1)
        if not terms.any():
            return None
        by_user = (
            self.has_user_ids and len(counts) > 1 and np.array_equal(context, self.events.users)
        )
        for covariances in repeat_covariances(context, self.events, self.weights, by_user):
            inflated = variances + by_cell(covariances)
            effect = max(1, inflated.sum() / variances.sum())
            if not _significant_terms(seen, expected, inflated[tested], effect).any():
                return None
        worst = terms.argmax()
        return int(columns[worst]), float(seen[worst] / expected[worst])


def _significant_terms(
    seen: Floats, expected: Floats, variances: Floats, design_effect: float
) -> Floats:
    """The terms of a chi-squared statistic; all 0 if neither their sum nor any one is too large.

    The test also holds when most cells expect less than one event.
    """
    terms: Floats = ((seen - expected) ** 2 - variances) / (expected + 1)  # their mean is at most 0
    noise = np.sqrt(2 * np.sum((expected / (expected + 1)) ** 2))
    slack = _TOLERANCE**2 * np.sum(expected**2 / (expected + 1))
    if terms.sum() <= max(design_effect * (6 * noise + 15), slack):
        # One item that is far out can hide among many that are not.
        far_out = np.abs(seen - expected) > 5 * _TOLERANCE * expected
        terms *= far_out & (terms > 100 * design_effect)
    return terms
