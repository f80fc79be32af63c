"""Alternating least squares for biases and factors, with confidences."""

from dataclasses import dataclass

import numpy as np

from fbgym.arrays import Floats, Ints
from fbgym.jit import kernel
from fbgym_agents.factorization.ratings import Ratings, group_starts


@dataclass(frozen=True)
class Side:
    """The parameters of all users, or of all items."""

    factors: Floats
    biases: Floats


def fit_als(
    ratings: Ratings,
    rng: np.random.Generator,
    *,
    n_factors: int,
    n_sweeps: int,
    regularization: float,
    bias_regularization: float | None,
) -> tuple[Side, Side]:
    """The users' and the items' parameters. Without `bias_regularization` the biases are 0."""
    pairs = ratings.merged()
    by_user = _grouped(pairs, pairs.users, pairs.n_users, pairs.items)
    by_item = _grouped(pairs, pairs.items, pairs.n_items, pairs.users)
    penalties = np.full(n_factors, regularization)
    if bias_regularization is not None:
        penalties = np.append(penalties, bias_regularization)

    def solve_given(other: Side, grouped: tuple[Ints, Ints, Floats, Floats]) -> Side:
        # Start from the normal equations of a table in which every pair is unseen. Each seen pair
        # then replaces its own term (Hu, Koren and Volinsky 2008).
        inputs = np.ones((len(other.biases), len(penalties)))
        inputs[:, :n_factors] = other.factors
        weight, value = pairs.unseen_confidence, pairs.unseen_value
        gram = np.diag(penalties) + weight * (inputs.T @ inputs)
        moment = weight * ((value - other.biases) @ inputs)
        solved = _solve_groups(*grouped, inputs, other.biases, gram, moment, weight, value)
        return Side(solved[:, :n_factors], solved[:, n_factors:].sum(axis=1))

    users = Side(rng.normal(0, 0.3, (pairs.n_users, n_factors)), np.zeros(pairs.n_users))
    for _ in range(n_sweeps):
        items = solve_given(users, by_item)
        users = solve_given(items, by_user)
    return users, items


def _grouped(
    pairs: Ratings, groups: Ints, n_groups: int, partners: Ints
) -> tuple[Ints, Ints, Floats, Floats]:
    order = np.argsort(groups, kind="stable")
    starts = group_starts(groups, n_groups)
    return starts, partners[order], pairs.values[order], pairs.confidences[order]


@kernel
def _solve_groups(
    starts: Ints,
    partners: Ints,
    values: Floats,
    confidences: Floats,
    inputs: Floats,
    offsets: Floats,
    unseen_gram: Floats,
    unseen_moment: Floats,
    unseen_confidence: float,
    unseen_value: float,
) -> Floats:
    """One ridge regression for each group, of value − offset on its partners' inputs."""
    size = inputs.shape[1]
    solved = np.zeros((len(starts) - 1, size))
    system = np.empty((size + 1, size))  # the Gram matrix's lower half, then the moment
    for group in range(len(solved)):
        if starts[group] == starts[group + 1] and unseen_confidence == 0:
            continue
        for i in range(size):
            system[size, i] = unseen_moment[i]
            for j in range(i + 1):
                system[i, j] = unseen_gram[i, j]
        for row in range(starts[group], starts[group + 1]):
            partner = partners[row]
            weight = confidences[row] - unseen_confidence
            target = confidences[row] * values[row] - unseen_confidence * unseen_value
            target -= weight * offsets[partner]
            for i in range(size):
                system[size, i] += target * inputs[partner, i]
                weighted = weight * inputs[partner, i]
                for j in range(i + 1):
                    system[i, j] += weighted * inputs[partner, j]
        _cholesky_solve(system, solved[group])
    return solved


@kernel
def _cholesky_solve(system: Floats, solution: Floats) -> None:
    """Factor in place, which also solves the last row forwards, and then solve backwards."""
    size = len(solution)
    for j in range(size):
        for i in range(j, size + 1):
            rest = system[i, j]
            for k in range(j):
                rest -= system[i, k] * system[j, k]
            system[i, j] = np.sqrt(rest) if i == j else rest / system[j, j]
    for i in range(size - 1, -1, -1):
        solution[i] = system[size, i] / system[i, i]
        for j in range(i):
            system[size, j] -= solution[i] * system[i, j]
