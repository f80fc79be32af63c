"""The check for bias on simulated logs whose server repeats its pages."""

import numpy as np
import pandas as pd
import pytest

from fbgym.errors import DataError
from fbgym.tables.own_log import load_log

N_ITEMS = 34
MILD_SKEW = np.linspace(0.7, 1.3, N_ITEMS) / N_ITEMS


def repeated_pages(n_pages, repeats=0.37, n_servers=1, n_users=None, policy=None, page_size=3):
    """Each server shows its last page again, to the same user, with probability `repeats`."""
    rng = np.random.default_rng(0)
    pages = rng.random((n_pages, N_ITEMS)).argsort(axis=1)[:, :page_size]
    if policy is not None:
        pages = rng.choice(N_ITEMS, pages.shape, p=policy)
    drawn = pd.Series(range(n_pages)).where(rng.random(n_pages) >= repeats)
    served = drawn.groupby(rng.integers(n_servers, size=n_pages)).ffill().fillna(0).astype(int)
    log = pd.DataFrame({"item": pages[served].ravel(), "click": 1})
    log["timestamp"], log["position"] = np.divmod(log.index, page_size)
    if n_users:
        log["user"] = rng.integers(n_users, size=n_pages)[served].repeat(page_size)
    return log


HONEST = {
    "the size of Open Bandit's men's log": lambda: repeated_pages(150_983),
    "short": lambda: repeated_pages(1000),
    "one item a page": lambda: repeated_pages(20_000, 0.7, page_size=1).drop(columns="position"),
    "timed by the day": lambda: repeated_pages(10_000).eval("timestamp = timestamp // 1500"),
    "several caches": lambda: repeated_pages(30_000, 0.75, n_servers=6),
    "reloads": lambda: repeated_pages(10_000, n_users=1000),
    "reloads by users who seldom return": lambda: repeated_pages(3000, n_users=100_000),
    "no positions": lambda: repeated_pages(10_000, n_users=1000).drop(columns="position"),
    "propensities": lambda: repeated_pages(10_000, policy=MILD_SKEW).assign(
        propensity=lambda log: MILD_SKEW[log["item"]]
    ),
}


@pytest.mark.parametrize("kind", HONEST)
def test_an_honest_log_with_repeated_pages_passes(kind):
    assert load_log(HONEST[kind]()).notes == ()


def targeted(n_rows_each, n_favourites, n_users=None):
    """Each session shows items from a few of its own. Overall, every item is as common."""
    rng = np.random.default_rng(0)
    sessions = np.arange(30_000) // n_rows_each
    firsts = rng.permutation(sessions[-1] + 1)
    items = (firsts[sessions] + rng.integers(n_favourites, size=len(sessions))) % 50
    users = sessions if n_users is None else rng.integers(n_users, size=len(firsts))[sessions]
    return pd.DataFrame({"user": users, "item": items, "click": 1})


BIASED = {
    "a mild skew among repeats": lambda: repeated_pages(20_000, policy=MILD_SKEW),
    "wrong propensities": lambda: repeated_pages(20_000, policy=MILD_SKEW).assign(propensity=0.03),
    "a page that hardly changes": lambda: repeated_pages(10_000, repeats=0.999),
    "sorted by item": lambda: repeated_pages(5000)[["item", "click"]].sort_values("item"),
    "a policy for each day, in shuffled rows": lambda: (
        targeted(3000, 25).rename(columns={"user": "timestamp"}).sample(frac=1, random_state=0)
    ),
    "two rows a user": lambda: targeted(2, 3),
    "twenty rows a user": lambda: targeted(20, 25),
    "one item for each user": lambda: targeted(5, 1),
    "targeted on the session": lambda: targeted(10, 5, n_users=300),
    "a policy that changes": lambda: targeted(300, 25).drop(columns="user"),
}


@pytest.mark.parametrize("kind", BIASED)
def test_a_skew_is_not_taken_for_repeats(kind):
    with pytest.raises(DataError, match="times as often as expected"):
        load_log(BIASED[kind]())
