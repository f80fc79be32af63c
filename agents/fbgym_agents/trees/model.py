"""scikit-learn's histogram boosting, averaged with a linear model of the counters."""

from functools import cache
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler
from threadpoolctl import ThreadpoolController

from fbgym.arrays import Floats, Ints
from fbgym.jit import kernel
from fbgym_agents.trees.counters import N_COUNTERS

_thread_pools = cache(ThreadpoolController)


class Model:
    """scikit-learn fits it. A kernel predicts, since a call of scikit-learn costs a millisecond."""

    def __init__(
        self, clicks: bool, n_trees: int, n_leaves: int, learning_rate: float, tree_share: float
    ) -> None:
        self.trees = (HistGradientBoostingClassifier if clicks else HistGradientBoostingRegressor)(
            max_iter=n_trees,
            max_leaf_nodes=n_leaves,
            learning_rate=learning_rate,
            l2_regularization=3.0,
            min_samples_leaf=30,
            max_bins=64,
            early_stopping=False,
        )
        self.scaler = StandardScaler()
        self.linear = LogisticRegression(C=0.1, tol=1e-3) if clicks else Ridge(10.0)
        self.is_fitted = False
        self._clicks, self._tree_share = clicks, tree_share

    def fit(self, rows: Floats, rewards: Floats, seed: int) -> None:
        if rewards.min() == rewards.max():
            return
        # Threads slow fits of this size, and a process that has used OpenMP's cannot be forked.
        with _thread_pools().limit(limits=1):
            self.trees.set_params(random_state=seed).fit(rows, rewards)
            counters = rows[:, :N_COUNTERS].astype(np.float64)
            self.linear.fit(self.scaler.fit_transform(counters), rewards)
        share, slopes = self._tree_share, self.linear.coef_.ravel() / self.scaler.scale_
        intercept = self.linear.intercept_.item() - slopes @ self.scaler.mean_
        self._intercept = (1 - share) * intercept + share * self.trees._baseline_prediction.item()
        self._slopes = (1 - share) * slopes
        self._forest = _flatten([tree.nodes for [tree] in self.trees._predictors], share)
        self.is_fitted = True

    def predict(self, rows: Floats) -> Floats:
        """The expected reward. For clicks, the two models' logits are averaged."""
        raw = _predict(rows, self._intercept, self._slopes, *self._forest)
        return expit(raw) if self._clicks else raw


def _flatten(trees: list[Any], scale: float) -> tuple[Ints, Ints, Ints, Ints, Floats, Floats]:
    """The nodes of all the trees in one table, where both children of a leaf are itself."""
    nodes, sizes = np.concatenate(trees), [len(tree) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    children = np.column_stack([nodes["left"], nodes["right"]]) + np.repeat(roots, sizes)[:, None]
    leaves = np.flatnonzero(nodes["is_leaf"])
    children[leaves] = leaves[:, None]
    depths = np.maximum.reduceat(nodes["depth"], roots)
    columns, thresholds = nodes["feature_idx"].astype(np.uint32), nodes["num_threshold"].copy()
    return roots, depths, children.astype(np.uint32), columns, thresholds, scale * nodes["value"]


@kernel
def _predict(
    rows: Floats,
    intercept: float,
    slopes: Floats,
    roots: Ints,
    depths: Ints,
    children: Ints,
    columns: Ints,
    thresholds: Floats,
    values: Floats,
) -> Floats:
    """All rows descend a tree together, level by level, which needs no branch."""
    raw, nodes = np.full(len(rows), intercept), np.empty(len(rows), np.uint32)
    for row in range(len(rows)):
        for column in range(len(slopes)):
            raw[row] += slopes[column] * rows[row, column]
    for tree in range(len(roots)):
        nodes[:] = roots[tree]
        for _ in range(depths[tree]):
            for row, node in enumerate(nodes):
                nodes[row] = children[node, np.uint8(rows[row, columns[node]] > thresholds[node])]
        for row, node in enumerate(nodes):
            raw[row] += values[node]
    return raw
