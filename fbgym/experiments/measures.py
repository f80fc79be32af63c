"""Where an agent earns its score: on which items, and for which users."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from fbgym import checks
from fbgym.arrays import Floats, Ints, Labels
from fbgym.errors import SettingError
from fbgym.experiments.history import History

EARLY_SHARES = (0.01, 0.02, 0.03, 0.05, 0.1)


def item_measures(history: History) -> pd.DataFrame:
    """A row for each item, from the most clicked in the data to the least.

    `popularity` counts the clicks that were there to be had, `picks` the times that the agent
    chose the item, and `hits` the clicks that it got. A replay has no recall. In a slate, each
    position that was read is a pick.
    """
    source = history.source
    sums = _item_sums(history)
    table = _with_rates(history, sums)
    table.insert(0, "item", sums.index)
    for place, (name, labels) in enumerate([("id", source.item_ids), ("name", source.item_names)]):
        _add_labels(table, place + 1, name, labels, sums.index.to_numpy())
    return table.reset_index(drop=True)


def popularity_measures(history: History, n_bins: int = 5) -> pd.DataFrame:
    """`item_measures` pooled into bins with about equal shares of the clicks; 1 is the top."""
    checks.count("n_bins", n_bins, most=10_000)
    sums = _item_sums(history)
    clicks = sums["popularity"].to_numpy()
    bins = (n_bins * (clicks.cumsum() - clicks) // max(clicks.sum(), 1)).clip(max=n_bins - 1) + 1
    pooled = sums.assign(items=1).groupby(bins).sum()
    pooled = pooled.reindex(pd.RangeIndex(1, n_bins + 1, name="bin"), fill_value=0)
    return _with_rates(history, pooled).reset_index()


def user_measures(history: History, share: float = 1.0) -> pd.DataFrame:
    """A row for each user served in the first `share` of the scored rounds, with mean `reward`."""
    checks.number("share", share, most=1)
    early = history.rounds < round(share * history.n_rounds)
    users, rows, n_rounds = np.unique(history.users[early], return_inverse=True, return_counts=True)
    weights = history.weights[early]
    rewards = np.bincount(rows, weights * history.rewards[early]) / np.bincount(rows, weights)
    table = pd.DataFrame({"user": users, "rounds": n_rounds, "reward": rewards})
    _add_labels(table, 1, "id", history.source.user_ids, users)
    return table


def improved_users(
    history: History, baseline: History, shares: Iterable[float] = EARLY_SHARES
) -> pd.DataFrame:
    """For each share of the rounds: how many `users` both agents had served by then, and the
    fractions of them whose mean reward is `better` and `worse` than under `baseline`."""
    if history.arrivals_digest != baseline.arrivals_digest:
        raise SettingError(
            "These two histories are of different rounds, so their users cannot be compared. "
            "Use the same environment, seed and number of rounds for both."
        )
    rows = []
    for share in shares:
        ours, theirs = (user_measures(each, share) for each in (history, baseline))
        both = ours.merge(theirs, on="user")
        gains = both["reward_x"] - both["reward_y"]
        rows.append((share, len(gains), (gains > 0).mean(), (gains < 0).mean()))
    return pd.DataFrame(rows, columns=["share", "users", "better", "worse"])


def _item_sums(history: History) -> pd.DataFrame:
    problem = history.source.problem
    if not problem.clicks:
        raise SettingError(
            "Precision and recall count clicks, and this environment's rewards are not clicks. "
            "Use one whose rewards are 0 or 1, such as SyntheticFactorClick-v0."
        )

    def total(values: Floats | None) -> Ints | Floats:
        return np.bincount(history.items + 1, values, problem.n_items + 1)[1:]  # -1 is no item

    skips = np.bincount(history.skipped.ravel() + 1, minlength=problem.n_items + 1)[1:]
    sums = {
        "popularity": history.on_offer.astype(int),
        "picks": total(None) + skips,
        "hits": total(history.rewards).astype(int),
        "weight": total(history.weights) + skips,
        "weighted_hits": total(history.weights * history.rewards),
    }
    return pd.DataFrame(sums).sort_values("popularity", ascending=False, kind="stable")


def _with_rates(history: History, sums: pd.DataFrame) -> pd.DataFrame:
    return sums.drop(columns=["weight", "weighted_hits"]).assign(
        precision=sums["weighted_hits"] / sums["weight"],
        recall=np.nan if history.source.in_log_order else sums["hits"] / sums["popularity"],
    )


def _add_labels(
    table: pd.DataFrame, place: int, name: str, labels: Labels | None, indexes: Ints
) -> None:
    if labels is not None:
        table.insert(place, name, labels[indexes])
