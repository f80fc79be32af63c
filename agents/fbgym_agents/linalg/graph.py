"""From a problem's graph to the cheapest exact `UserPosterior`, grouping users if need be."""

import logging
from collections.abc import Sequence

import numpy as np

from fbgym import Problem, checks
from fbgym.arrays import Floats, Matrix
from fbgym_agents.linalg import UserPosterior
from fbgym_agents.linalg.coupled import FullRankPosterior, LowRankPosterior, check_state
from fbgym_agents.linalg.groups import between_groups, spectral_groups
from fbgym_agents.linalg.independent import IndependentPosterior
from fbgym_agents.linalg.separate import SeparatePosterior, components
from fbgym_agents.linalg.small import SmallPosterior, is_small

DEFAULT_GROUPS = 100
LARGEST_STATE = 6000  # unknowns: 290 MB, and about a thousand rounds a second
_NEGLIGIBLE = 1e-7  # a singular value, beside the largest; only its square matters

Chosen = dict[str, int]  # the settings that were chosen here, to be recorded with the results


def influence_posterior(
    problem: Problem, size: int, ridge: float, n_groups: int | None
) -> tuple[UserPosterior, Chosen]:
    """For preference vectors that are mixed by W."""
    wants_all = n_groups is None or checks.count("n_groups", n_groups) >= problem.n_users
    if size == 0 or np.all(problem.influence.diagonal() == 1):
        return IndependentPosterior(problem.n_users, size, ridge), {}
    if wants_all and (factors := _low_rank(problem.influence, LARGEST_STATE // size)):
        basis, loadings = factors
        form = SmallPosterior if is_small(loadings, size) else LowRankPosterior
        return form(basis, loadings, size, ridge), {}

    def mixed(weights: Floats) -> UserPosterior:
        return FullRankPosterior(weights / weights.sum(axis=0), size, ridge)

    columns, weights, chosen = _grouped(problem, problem.influence, size, n_groups)
    return SeparatePosterior(columns, weights, size, ridge, mixed), chosen


def laplacian_posterior(
    problem: Problem, size: int, ridge: float, n_groups: int | None, gamma: float
) -> tuple[UserPosterior, Chosen]:
    """For those mixed by (I + γL)^(−1/2), where L is the Laplacian of the adjacency."""
    if size == 0 or gamma * problem.adjacency.sum() == 0:
        return IndependentPosterior(problem.n_users, size, ridge), {}

    def smoothed(weights: Floats) -> UserPosterior:
        values, vectors = np.linalg.eigh(np.diag(weights.sum(axis=0)) - weights)
        mixing = vectors / np.sqrt(1 + gamma * values.clip(min=0)) @ vectors.T
        return FullRankPosterior(mixing, size, ridge)

    columns, weights, chosen = _grouped(problem, problem.adjacency, size, n_groups)
    return SeparatePosterior(columns, weights, size, ridge, smoothed), chosen


def _grouped(
    problem: Problem, weights: Matrix, size: int, n_groups: int | None
) -> tuple[Sequence[int], Matrix, Chosen]:
    """Each user's column, and the weights between columns. A user with no edge is never grouped."""
    labels, counts = components(weights)
    linked = counts[labels] > 1
    n_coupled = round(np.linalg.norm(counts[counts > 1]))  # one component as costly as all are
    if n_groups is None:
        n_groups = DEFAULT_GROUPS if n_coupled * size > LARGEST_STATE else problem.n_users
    check_state(min(checks.count("n_groups", n_groups), n_coupled), size)
    if n_groups >= linked.sum():
        return range(problem.n_users), weights, {}
    logging.getLogger(__name__).info("Grouping %d users into %d", linked.sum(), n_groups)
    groups = n_groups + np.arange(problem.n_users)
    groups[linked] = spectral_groups(problem.adjacency[linked][:, linked], n_groups)
    groups = np.unique_inverse(groups).inverse_indices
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
