"""The estimators on arrays, for a policy and a reward model that were computed elsewhere."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fbgym import checks
from fbgym.errors import SettingError
from fbgym.offline.estimators import Terms, terms_of
from fbgym.offline.intervals import Clusters
from fbgym.offline.policies import first_improper_row
from fbgym.offline.table import LOGGING, estimate_table

_BLOCK_CELLS = 1 << 16  # so that a block is checked and summed while it is in the cache


def estimate_arrays(
    *,
    actions: ArrayLike,
    rewards: ArrayLike,
    propensities: ArrayLike,
    probabilities: ArrayLike,
    predictions: ArrayLike,
    users: ArrayLike | None = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """The table of `fbgym.estimate`, for n rows in the order of time and K actions.

    `actions` are the logged ones, from 0 to K - 1. The policy's `probabilities` and the reward
    model's `predictions` are (n, K), or (K,) if they are the same for every row. They are read
    a block at a time, so they may be memory maps.
    """
    level = checks.positive("level", level, below=1)
    paid = np.asarray(rewards, dtype=np.float64)
    if paid.ndim != 1 or not len(paid) or not np.isfinite(paid).all():
        raise SettingError("rewards must be a finite number for each row")
    n_rows, n_actions = len(paid), [1, *np.shape(probabilities)][-1]
    logged = _shaped("actions", actions, n_rows)
    if logged.dtype.kind not in "iu" or logged.min() < 0 or logged.max() >= n_actions:
        raise SettingError(f"actions must be whole numbers from 0 to {n_actions - 1}")
    chances = _shaped("propensities", np.asarray(propensities, dtype=np.float64), n_rows)
    if not ((chances > 0) & (chances <= 1)).all():
        raise SettingError("propensities must be above 0 and at most 1")
    policy = _shaped("probabilities", probabilities, n_rows, n_actions)
    model = _shaped("predictions", predictions, n_rows, n_actions)

    columns, size = np.empty((3, n_rows)), max(1, _BLOCK_CELLS // n_actions)
    for start in range(0, n_rows, size):
        rows = slice(start, start + size)
        if (row := first_improper_row(policy[rows])) is not None:
            raise SettingError(f"probabilities[{start + row}] must be 0 or more, and sum to 1")
        columns[:, rows] = terms_of(logged[rows], chances[rows], policy[rows], model[rows])
    if not np.isfinite(columns).all():
        raise SettingError("predictions must be finite, even for an action that is not on offer")
    if users is not None:
        users = pd.factorize(_shaped("users", users, n_rows), use_na_sentinel=False)[0]
    terms = {"policy": Terms(paid, *columns)}
    return estimate_table(terms, Clusters(n_rows, users), LOGGING, level).droplevel("policy")


def _shaped(name: str, given: ArrayLike, *shape: int) -> NDArray[Any]:
    array = np.asarray(given)
    if array.shape not in (shape, shape[1:]):
        raise SettingError(f"{name} must have the shape {shape}, not {array.shape}")
    return np.broadcast_to(array, shape)
