"""A small simulated world whose policies have known values."""

import numpy as np
import pandas as pd

ITEMS = np.array(["ant", "bee", "cat", "dog", "eel"])
RATES = np.array([[0.1, 0.2, 0.3, 0.4, 0.6], [0.5, 0.4, 0.2, 0.1, 0.3]])  # even and odd users
LOGGING = np.array([0.4, 0.25, 0.15, 0.1, 0.1])


def simulated_log(n_rows, seed=0, n_users=60, logging=LOGGING):
    rng = np.random.default_rng(seed)
    users, items = rng.integers(n_users, size=n_rows), rng.choice(5, n_rows, p=logging)
    clicks = (rng.random(n_rows) < RATES[users % 2, items]).astype(int)
    columns = {"user": users, "item": ITEMS[items], "click": clicks, "propensity": logging[items]}
    return pd.DataFrame(columns)


class Prefers:
    """Picks in proportion to a weight for each item."""

    def __init__(self, *weights):
        self.weights = dict(zip(ITEMS, weights, strict=True))

    def probabilities(self, obs):
        weights = np.array([self.weights[item] for item in obs["item_ids"]]) * obs["mask"]
        return weights / weights.sum()


class Shows:
    """Shows one item, or the one that a function of the observation names, through `act`."""

    def __init__(self, item):
        self.item = item if callable(item) else lambda obs: item

    def act(self, obs):
        return np.argmax(obs["item_ids"] == self.item(obs))
