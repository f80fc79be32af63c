"""Kernels on Gaussian beliefs, which are ridge regressions kept in solved form.

A belief about D weights is a (D + 1, D) array: A⁻¹ in its first D rows, and A⁻¹b in its last.
"""

import math

import numpy as np

from fbgym import checks
from fbgym.arrays import Floats, Ints
from fbgym.jit import kernel


def prior_beliefs(count: int, size: int, ridge: float) -> Floats:
    """`count` beliefs with A = ridge · I and b = 0."""
    n_bytes = 8 * count * (size + 1) * size
    checks.fits_in_memory(f"{count:,} models of {size} weights", n_bytes, "Use fewer features.")
    return np.tile(np.eye(size + 1, size) / ridge, (count, 1, 1))


@kernel
def _squared(context: Floats) -> Floats:
    """context contextᵀ, flattened, so that a variance is one short dot product."""
    square = np.empty((len(context), len(context)))
    for row in range(len(context)):
        for column in range(len(context)):
            square[row, column] = context[row] * context[column]
    return square.reshape(square.size)


@kernel
def _deviation(flat_beliefs: Floats, index: int, square: Floats) -> float:
    variance = 0.0
    for cell in range(len(square)):
        variance += flat_beliefs[index, cell] * square[cell]
    return math.sqrt(max(variance, 0.0))


@kernel
def _predict(belief: Floats, context: Floats, spread: Floats) -> tuple[float, float]:
    """The mean and the variance of context · weights. Fills `spread` with belief @ context."""
    size = len(context)
    if size == 0:
        return 0.0, 0.0
    np.dot(belief, context, spread)
    variance = 0.0
    for row in range(size):
        variance += spread[row] * context[row]
    return spread[size], variance


@kernel
def _correct(belief: Floats, spread: Floats, step: float, shrink: float) -> None:
    """Move the mean by step · spread, and take shrink · spread spreadᵀ from the covariance."""
    size = belief.shape[1]
    for row in range(size):
        for column in range(size):
            belief[row, column] -= shrink * (spread[row] * spread[column])
    for column in range(size):
        belief[size, column] += step * spread[column]


@kernel
def condition(belief: Floats, context: Floats, reward: float) -> None:
    """A += context contextᵀ and b += reward · context, by Sherman and Morrison."""
    spread = np.empty(len(belief))
    mean, variance = _predict(belief, context, spread)
    _correct(belief, spread, (reward - mean) / (1 + variance), 1 / (1 + variance))


@kernel
def _check(items: Ints, features: Floats, item_factors: Floats, size: int) -> None:
    if len(features) != len(items) or features.shape[1] + item_factors.shape[1] != size:
        raise ValueError("The observation's features do not have the shape that the Problem gives")
    for slot in range(len(items)):
        if not -1 <= items[slot] < len(item_factors):
            raise ValueError("The observation holds an item beyond the Problem's n_items")


@kernel
def _describe(items: Ints, features: Floats, item_factors: Floats, contexts: Floats) -> None:
    factors = contexts[:, features.shape[1] :]
    for slot in range(len(items)):
        for column in range(features.shape[1]):
            contexts[slot, column] = features[slot, column]
        for column in range(item_factors.shape[1]):
            factors[slot, column] = item_factors[items[slot], column]


@kernel
def describe(items: Ints, features: Floats, item_factors: Floats, slot: int, z: Floats) -> int:
    """Fill z with the slot's features and factors, and give its item."""
    _check(items, features, item_factors, len(z))
    if not 0 <= slot < len(items):
        raise ValueError("The action is not one of the observation's slots")
    _describe(items[slot : slot + 1], features[slot:], item_factors, z.reshape(1, len(z)))
    return int(items[slot])


@kernel
def upper_bounds(
    items: Ints,
    features: Floats,
    mask: Ints,
    user_belief: Floats,
    item_beliefs: Floats,
    item_factors: Floats,
    user_width: float,
    item_widths: Floats,
    scores: Floats,
) -> int:
    """Score each slot z·φ + α_u √(zᵀ Cov(φ) z) + α_a √(φᵛᵀ C⁻¹ φᵛ), or −∞ if it is padded.

    Gives the best slot, or −1 if the next is so close that `Chooser.best` might call it a tie.
    """
    size, n_features = user_belief.shape[1], features.shape[1]
    _check(items, features, item_factors, size)
    if not len(items) == len(mask) == len(scores):
        raise ValueError("The observation does not have the Problem's n_candidates slots")
    contexts = np.empty((len(items), size))
    _describe(items, features, item_factors, contexts)
    spreads = contexts @ user_belief.T
    latent_square = _squared(user_belief[size, n_features:])
    flat_beliefs = item_beliefs.reshape(len(item_beliefs), item_beliefs[0].size)
    best, top, second = -1, -np.inf, -np.inf
    for slot in range(len(items)):
        item, variance = items[slot], 0.0
        if item < 0 or not mask[slot]:
            scores[slot] = -np.inf
            continue
        for column in range(size):
            variance += spreads[slot, column] * contexts[slot, column]
        user_bonus = user_width * math.sqrt(max(variance, 0.0))
        item_bonus = item_widths[item] * _deviation(flat_beliefs, item, latent_square)
        scores[slot] = score = spreads[slot, size] + user_bonus + item_bonus
        if score > top:
            best, top, second = slot, score, top
        elif score > second:
            second = score
    return best if top - second > 1e-9 * abs(top) else -1


@kernel
def refit_item(
    item_beliefs: Floats,
    item_factors: Floats,
    item: int,
    z: Floats,
    user_belief: Floats,
    reward: float,
) -> None:
    """C += φᵛ φᵛᵀ;  e += φᵛ (r − x·φˣ);  v = C⁻¹ e."""
    taste, n_features = user_belief[-1], len(z) - item_factors.shape[1]
    residual = reward
    for column in range(n_features):
        residual -= z[column] * taste[column]
    condition(item_beliefs[item], taste[n_features:], residual)
    for column in range(item_factors.shape[1]):
        item_factors[item, column] = item_beliefs[item, -1, column]


@kernel
def learn_alone(
    items: Ints,
    features: Floats,
    slot: int,
    reward: float,
    user_belief: Floats,
    item_beliefs: Floats,
    item_factors: Floats,
) -> None:
    """A whole update for a user who shares nothing, where calls would cost more than the work."""
    z = np.empty(user_belief.shape[1])
    item = describe(items, features, item_factors, slot, z)
    if item >= 0:
        condition(user_belief, z, reward)
        if item_factors.shape[1]:
            refit_item(item_beliefs, item_factors, item, z, user_belief, reward)


@kernel
def own_upper_bounds(items: Ints, beliefs: Floats, context: Floats, alpha: float) -> Floats:
    """For each slot, the bound that its item's own belief puts on one shared context."""
    if len(context) != beliefs.shape[2] or items.max() >= len(beliefs):
        raise ValueError("The observation does not have the sizes that the Problem gives")
    scores = np.full(len(items), -np.inf)
    square, flat_beliefs = _squared(context), beliefs.reshape(len(beliefs), beliefs[0].size)
    for slot, item in enumerate(items):
        if item >= 0:
            scores[slot] = alpha * _deviation(flat_beliefs, item, square)
            for column in range(len(context)):
                scores[slot] += beliefs[item, -1, column] * context[column]
    return scores


@kernel
def mix(beliefs: Floats, starts: Ints, rows: Ints, weights: Floats, user: int, out: Floats) -> None:
    """The belief about Σ w_j θ_j, for independent θ_j and a column of a CSC matrix of weights."""
    size = out.shape[1]
    mixed = out.reshape(-1)
    mixed[:] = 0
    for edge in range(starts[user], starts[user + 1]):
        own, weight = beliefs[rows[edge]].reshape(-1), weights[edge]
        for cell in range(size * size):
            mixed[cell] += weight * weight * own[cell]
        for column in range(size):
            out[size, column] += weight * beliefs[rows[edge], size, column]


@kernel
def condition_mixed(
    beliefs: Floats,
    starts: Ints,
    rows: Ints,
    weights: Floats,
    user: int,
    mixed: Floats,
    context: Floats,
    reward: float,
) -> None:
    """Condition each θ_j on a reward of their mixture, and drop the correlations that it makes.

    `mixed` comes from `mix`. Its mean is brought up to date, and its covariance is not.
    """
    spread = np.empty(len(mixed))
    mean, variance = _predict(mixed, context, spread)
    step = (reward - mean) / (1 + variance)
    for column in range(len(context)):
        mixed[-1, column] += step * spread[column]
    for edge in range(starts[user], starts[user + 1]):
        own, weight = beliefs[rows[edge]], weights[edge]
        _predict(own, context, spread)
        _correct(own, spread, weight * step, weight * weight / (1 + variance))
