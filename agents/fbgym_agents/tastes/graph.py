"""From a problem's graph to the cheapest exact form of its tastes, grouping users if need be."""

import logging
from collections.abc import Sequence

import numpy as np

from fbgym import Problem, checks
from fbgym.arrays import Floats, Matrix
from fbgym_agents.tastes import Tastes
from fbgym_agents.tastes.coupled import FullRankTastes, LowRankTastes, check_state
from fbgym_agents.tastes.groups import between_groups, spectral_groups
from fbgym_agents.tastes.independent import IndependentTastes
from fbgym_agents.tastes.separate import SeparateTastes
from fbgym_agents.tastes.small import SmallTastes, is_small

DEFAULT_GROUPS = 100
LARGEST_STATE = 6000  # unknowns: 290 MB, and about a thousand rounds a second
_NEGLIGIBLE = 1e-7  # a singular value, beside the largest; only its square matters

Chosen = dict[str, int]  # the settings that were chosen here, to be recorded with the results


def influence_tastes(
    problem: Problem, size: int, ridge: float, n_groups: int | None
) -> tuple[Tastes, Chosen]:
    """Tastes mixed by W."""
    users, mixing = range(problem.n_users), problem.influence
    if size == 0 or (_asks_for_all(problem, n_groups) and np.all(mixing.diagonal() == 1)):
        return IndependentTastes(users, size, ridge), {}
    if _asks_for_all(problem, n_groups) and (factors := _low_rank(mixing, LARGEST_STATE // size)):
        form = SmallTastes if is_small(factors[1], size) else LowRankTastes
        return form(*factors, size, ridge), {}
    columns, weights, chosen = _grouped(problem, size, n_groups)
    mixing = _dense(mixing) if weights is None else weights / weights.sum(axis=0)
    return SeparateTastes(columns, mixing, lambda part: FullRankTastes(part, size, ridge)), chosen


def laplacian_tastes(
    problem: Problem, size: int, ridge: float, n_groups: int | None, gamma: float
) -> tuple[Tastes, Chosen]:
    """Tastes mixed by (I + γL)^(−1/2), where L is the Laplacian of the adjacency."""
    if size == 0 or (_asks_for_all(problem, n_groups) and gamma * problem.adjacency.sum() == 0):
        return IndependentTastes(range(problem.n_users), size, ridge), {}
    columns, weights, chosen = _grouped(problem, size, n_groups)
    weights = _dense(problem.adjacency) if weights is None else weights

    def smoothed(part: Floats) -> Tastes:
        values, vectors = np.linalg.eigh(np.diag(part.sum(axis=0)) - part)
        mixing = vectors / np.sqrt(1 + gamma * values.clip(min=0)) @ vectors.T
        return FullRankTastes(mixing, size, ridge)

    return SeparateTastes(columns, weights, smoothed), chosen


def _asks_for_all(problem: Problem, n_groups: int | None) -> bool:
    return n_groups is None or checks.count("n_groups", n_groups) >= problem.n_users


def _grouped(
    problem: Problem, size: int, n_groups: int | None
) -> tuple[Sequence[int], Floats | None, Chosen]:
    """Each user's column and, if they are grouped, the weights between the groups."""
    if n_groups is None:
        n_groups = DEFAULT_GROUPS if problem.n_users * size > LARGEST_STATE else problem.n_users
    check_state(min(n_groups, problem.n_users), size)
    if n_groups >= problem.n_users:
        return range(problem.n_users), None, {}
    logging.getLogger(__name__).info("Grouping %d users into %d", problem.n_users, n_groups)
    groups = spectral_groups(problem.adjacency, n_groups)
    return groups.tolist(), between_groups(problem.adjacency, groups), {"n_groups": n_groups}


def _low_rank(mixing: Matrix, most: int) -> tuple[Floats, Floats] | None:
    """An orthonormal basis of W's columns and their loadings, if the rank is low enough to pay."""
    n_users = mixing.shape[0]
    most = min(most, n_users // 2)
    if n_users > LARGEST_STATE and not isinstance(mixing, np.ndarray):
        return None  # a large sparse graph is of high rank, and its sketch would dwarf it
    for highest in sorted({min(most, 32), most}):  # a small rank is cheaper to find
        # A random sketch with more columns than the rank spans the same space as W.
        sketch = mixing @ np.random.default_rng(0).standard_normal((n_users, highest + 8))
        basis, values, _ = np.linalg.svd(np.asarray(sketch), full_matrices=False)
        if (rank := np.count_nonzero(values > _NEGLIGIBLE * values[0])) <= highest:
            return basis[:, :rank], basis[:, :rank].T @ mixing
    return None


def _dense(matrix: Matrix) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
