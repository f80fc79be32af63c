"""Kernels that pass once over the history. `rounds` says what weights and contexts are."""

from typing import NamedTuple

import numpy as np

from fbgym.arrays import Floats, Ints
from fbgym.jit import kernel

_ONE, _TINY = np.float32(1), np.float32(1e-4)


class Rows(NamedTuple):
    """The users, or the items, of the history."""

    rounds: Ints  # each round's row
    weights: Floats
    variances: Floats
    contexts: Floats


@kernel
def moments(users: Rows, items: Rows, n_latent: int) -> Floats:
    """(3, rounds): each prediction's mean, its variance to first order, and all its variance."""
    found = np.empty((3, len(users.rounds)), np.float32)
    for t in range(len(users.rounds)):
        user, item = users.rounds[t], items.rounds[t]
        mean = explained = joint = np.float32(0)
        for k in range(users.weights.shape[1]):
            mean += users.weights[user, k] * items.contexts[item, k]
            explained += users.variances[user, k] * items.contexts[item, k] ** 2
        for k in range(items.weights.shape[1]):
            mean += items.weights[item, k] * users.contexts[user, k]
            explained += items.variances[item, k] * users.contexts[user, k] ** 2
        for k in range(n_latent):
            mean -= users.weights[user, k] * items.weights[item, k]  # counted twice above
            joint += users.variances[user, k] * items.variances[item, k]
        found[0, t], found[1, t], found[2, t] = mean, explained, explained + joint
    return found


@kernel
def totals(own: Rows, other: Rows, slopes: Floats, curvatures: Floats, n_latent: int) -> Floats:
    """(3, own rows, width): sums over each row's rounds.

    They are slope · context; the precision gained, for which a weight's own variance is not noise;
    and curvature · the partner's latent variance.
    """
    sums = np.zeros((3, *own.weights.shape), np.float32)
    for t in range(len(slopes)):
        row, partner, slope, curvature = own.rounds[t], other.rounds[t], slopes[t], curvatures[t]
        for k in range(sums.shape[2]):
            sums[0, row, k] += slope * other.contexts[partner, k]
        for k in range(sums.shape[2]):
            gained = curvature * other.contexts[partner, k] ** 2
            sums[1, row, k] += gained / max(_ONE - gained * own.variances[row, k], _TINY)
        for k in range(n_latent):
            sums[2, row, k] += curvature * other.variances[partner, k]
    return sums


@kernel
def push_back(
    users: Rows,
    items: Rows,
    stiffness: Floats,
    user_moves: Floats,
    item_moves: Floats,
    user_forces: Floats,
    item_forces: Floats,
) -> None:
    """forces += Jᵀ diag(stiffness) J moves, where J is the predictions' Jacobian in the weights."""
    for t in range(len(stiffness)):
        user, item, change = users.rounds[t], items.rounds[t], np.float32(0)
        for k in range(user_moves.shape[1]):
            change += user_moves[user, k] * items.contexts[item, k]
        for k in range(item_moves.shape[1]):
            change += item_moves[item, k] * users.contexts[user, k]
        change *= stiffness[t]
        for k in range(user_moves.shape[1]):
            user_forces[user, k] += change * items.contexts[item, k]
        for k in range(item_moves.shape[1]):
            item_forces[item, k] += change * users.contexts[user, k]
