"""Kernels that pass once over the history. `online` says what weights and contexts are."""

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
        mean = first_order = joint = np.float32(0)
        for k in range(users.weights.shape[1]):
            mean += users.weights[user, k] * items.contexts[item, k]
            first_order += users.variances[user, k] * items.contexts[item, k] ** 2
        for k in range(items.weights.shape[1]):
            mean += items.weights[item, k] * users.contexts[user, k]
            first_order += items.variances[item, k] * users.contexts[user, k] ** 2
        for k in range(n_latent):
            mean -= users.weights[user, k] * items.weights[item, k]  # counted twice above
            joint += users.variances[user, k] * items.variances[item, k]
        found[0, t], found[1, t], found[2, t] = mean, first_order, first_order + joint
    return found


@kernel
def totals(own: Rows, other: Rows, gradients: Floats, curvatures: Floats, n_latent: int) -> Floats:
    """(3, own rows, width): sums over each row's rounds.

    They are gradient · context; the precision that each weight gains, which treats the variance
    of all other weights as noise; and curvature · the variance of the partner's latent factors.
    """
    sums = np.zeros((3, *own.weights.shape), np.float32)
    for t in range(len(gradients)):
        row, partner, gradient, curvature = (
            own.rounds[t],
            other.rounds[t],
            gradients[t],
            curvatures[t],
        )
        for k in range(sums.shape[2]):
            sums[0, row, k] += gradient * other.contexts[partner, k]
        for k in range(sums.shape[2]):
            gained = curvature * other.contexts[partner, k] ** 2
            sums[1, row, k] += gained / max(_ONE - gained * own.variances[row, k], _TINY)
        for k in range(n_latent):
            sums[2, row, k] += curvature * other.variances[partner, k]
    return sums


@kernel
def gauss_newton_product(
    users: Rows,
    items: Rows,
    hessians: Floats,
    user_steps: Floats,
    item_steps: Floats,
    user_products: Floats,
    item_products: Floats,
) -> None:
    """products += Jᵀ diag(hessians) J steps, for the predictions' Jacobian J in the weights."""
    for t in range(len(hessians)):
        user, item, change = users.rounds[t], items.rounds[t], np.float32(0)
        for k in range(user_steps.shape[1]):
            change += user_steps[user, k] * items.contexts[item, k]
        for k in range(item_steps.shape[1]):
            change += item_steps[item, k] * users.contexts[user, k]
        change *= hessians[t]
        for k in range(user_steps.shape[1]):
            user_products[user, k] += change * items.contexts[item, k]
        for k in range(item_steps.shape[1]):
            item_products[item, k] += change * users.contexts[user, k]


@kernel
def trends(own: Rows, other: Rows, gradients: Floats, weights: Floats) -> Floats:
    """(2, own rows, width): each row's sums of time · gradient · context, and of its square.

    Time is counted from the weighted mean time of the row's own rounds.
    """
    centres, masses = np.zeros(len(own.weights)), np.zeros(len(own.weights))
    for t in range(len(weights)):
        centres[own.rounds[t]] += weights[t] * t
        masses[own.rounds[t]] += weights[t]
    sums = np.zeros((2, *own.weights.shape), np.float32)
    for t in range(len(weights)):
        row, partner = own.rounds[t], other.rounds[t]
        contrast = np.float32(gradients[t] * (t - centres[row] / masses[row]))
        for k in range(sums.shape[2]):
            term = contrast * other.contexts[partner, k]
            sums[0, row, k] += term
            sums[1, row, k] += term * term
    return sums
