"""Visitors without ids become users by k-means on their features.

The arithmetic is on whole numbers, which float64 holds exactly. So the order of a sum cannot
matter, and the groups are the same with every BLAS and any number of threads.
"""

from dataclasses import dataclass

import numpy as np

from fbgym import checks
from fbgym.arrays import Floats, Ints
from fbgym.seeding import stable_stream

N_GROUPS = 160
MAX_GROUPS = 4096
_SAMPLE = 50_000  # rows that the centres are fitted to
_ITERATIONS = 20
_GRID_BITS = 15  # the widest feature spans at most 2**15 steps
_CELLS = 1 << 16  # distances worked out at a time, so that they stay in cache


@dataclass(frozen=True, eq=False)
class Groups:
    points: Floats  # (n_groups, p): the centres, in whole steps from the origin
    origin: Floats  # (p,)
    step: float

    def __len__(self) -> int:
        return len(self.points)

    @property
    def centres(self) -> Floats:
        return self.origin + self.step * self.points

    def of(self, features: Floats) -> Ints:
        """The group of each row."""
        groups = np.empty(len(features), dtype=np.int32)
        for start in range(0, len(features), _SAMPLE):
            rows = slice(start, start + _SAMPLE)
            groups[rows] = _nearest(_on_grid(features[rows], self.origin, self.step), self.points)
        return groups

    def influence(self) -> Floats:
        """W, with w_ij ∝ the dot product of two centres. Its rank is at most p + 1.

        Negative features are shifted up to 0, since clipping the products would spoil the rank.
        """
        centres = self.centres - self.centres.min(axis=0, initial=0)
        products = centres @ centres.T
        if not products.diagonal().all():  # a centre at 0 is like no other: add a constant feature
            products += products.mean() or 1
        weights: Floats = products / products.sum(axis=0)
        return weights


def group_users(features: Floats, n_groups: int = N_GROUPS) -> Groups:
    """Seeded k-means on (n, p) finite features. Fewer distinct rows give fewer groups."""
    n_groups = checks.count("n_groups", n_groups, most=MAX_GROUPS)
    rng = stable_stream(0, "groups")
    if len(features) > _SAMPLE:
        features = features[np.sort(rng.randint(len(features), size=_SAMPLE, dtype=np.int64))]
    origin = features.min(axis=0).astype(np.float64)
    span = (features.max(axis=0) - origin).max(initial=0)
    step = float(np.ldexp(1.0, np.frexp(span)[1] - _GRID_BITS))
    rows = _on_grid(features, origin, step)
    points = _initial_centres(rng, rows, n_groups)
    for _ in range(_ITERATIONS):
        groups = _nearest(rows, points)
        sizes = np.bincount(groups, minlength=len(points))
        for feature, column in enumerate(rows.T):
            sums = np.bincount(groups, column, len(points))
            points[sizes > 0, feature] = np.rint(sums[sizes > 0] / sizes[sizes > 0])
    return Groups(points, origin, step)


def _on_grid(features: Floats, origin: Floats, step: float) -> Floats:
    steps: Floats = np.rint((features - origin) / step)
    return steps


def _initial_centres(rng: np.random.RandomState, rows: Floats, n_points: int) -> Floats:
    """k-means++: each next point is a row, drawn by its squared distance from the others."""
    lengths = np.einsum("ij,ij->i", rows, rows)
    chosen = [rng.randint(len(rows), dtype=np.int64)]
    distances = np.full(len(rows), np.inf)
    while len(chosen) < n_points:
        last = chosen[-1]
        distances = np.minimum(distances, lengths - 2 * (rows @ rows[last]) + lengths[last])
        totals = distances.astype(np.int64).cumsum()
        if totals[-1] == 0:
            break
        chosen.append(totals.searchsorted(rng.randint(totals[-1], dtype=np.int64), side="right"))
    return rows[chosen]


def _nearest(rows: Floats, points: Floats) -> Ints:
    # |row − point|² − |row|² is (row, 1) · (−2 point, |point|²).
    padded = np.column_stack([rows, np.ones(len(rows))])
    terms = np.vstack([-2 * points.T, np.einsum("ij,ij->i", points, points)])
    size = _CELLS // len(points)
    return np.concatenate(
        [
            (padded[start : start + size] @ terms).argmin(axis=1)
            for start in range(0, len(rows), size)
        ]
    )
