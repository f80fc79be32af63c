"""The compiled arithmetic on ridge posteriors, whose layout `ridge` describes.

They share one file because a kernel may call only kernels of its own. A kernel whose name ends
in `_each` applies its namesake to each round of a batch, in order.
"""

import math

import numpy as np

from fbgym.arrays import Floats, Ints
from fbgym.jit import kernel

_WRONG_SHAPE = "The observation's features do not have the shape that the Problem gives"
_WRONG_ITEM = "The observation holds an item beyond the Problem's n_items"
_NOT_FINITE = "The observation's features must be finite numbers"


@kernel
def _project(posterior: Floats, context: Floats, gain: Floats) -> tuple[float, float]:
    """The mean and the variance of context · weights. Fills `gain` with posterior @ context."""
    size = len(context)
    for row in range(size + 1):
        total = 0.0
        for column in range(size):
            total += posterior[row, column] * context[column]
        gain[row] = total
    variance = 0.0
    for row in range(size):
        variance += gain[row] * context[row]
    return gain[size], variance


@kernel
def _correct(posterior: Floats, gain: Floats, step: float, shrink: float) -> None:
    """Add step · gain to the mean, and subtract shrink · gain gainᵀ from the covariance."""
    size = posterior.shape[1]
    for row in range(size):
        own = gain[row]
        for column in range(size):
            posterior[row, column] -= shrink * (own * gain[column])
    for column in range(size):
        posterior[size, column] += step * gain[column]


@kernel
def condition(posterior: Floats, context: Floats, reward: float) -> None:
    """A += context contextᵀ and b += reward · context, by Sherman and Morrison's formula."""
    gain = np.empty(len(posterior))
    mean, variance = _project(posterior, context, gain)
    _correct(posterior, gain, (reward - mean) / (1 + variance), 1 / (1 + variance))


@kernel
def _check_features(features: Floats, size: int) -> None:
    """Of a round or of a batch, before anything is learned from them."""
    if features.shape[-1] != size:
        raise ValueError(_WRONG_SHAPE)
    if not abs(features.sum(dtype=np.float64)) < np.inf:
        raise ValueError(_NOT_FINITE)


@kernel
def add(posteriors: Floats, model: int, context: Floats, reward: float) -> None:
    _check_features(context, posteriors.shape[2])
    condition(posteriors[model], context, reward)


@kernel
def add_each(posteriors: Floats, models: Ints, contexts: Floats, rewards: Floats) -> None:
    _check_features(contexts, posteriors.shape[2])
    for t in range(len(models)):
        add(posteriors, models[t], contexts[t], rewards[t])


@kernel
def _contexts(features: Floats, size: int) -> Floats:
    """(slots, size): the features in double precision, and room for any latent factors."""
    contexts = np.empty((len(features), size))
    for slot in range(len(features)):
        for column in range(features.shape[1]):
            contexts[slot, column] = features[slot, column]
    return contexts


@kernel
def _bounds(posterior: Floats, items: Ints, contexts: Floats, alpha: float, scores: Floats) -> None:
    """z · mean + alpha √(zᵀ covariance z) for each row z of `contexts`; −∞ for a padded slot."""
    size = posterior.shape[1]
    gains = contexts @ posterior.T
    for slot in range(len(items)):
        variance = 0.0
        for column in range(size):
            variance += gains[slot, column] * contexts[slot, column]
        bound = gains[slot, size] + alpha * math.sqrt(max(variance, 0.0))
        scores[slot] = bound if items[slot] >= 0 else -np.inf


@kernel
def bounds(
    posteriors: Floats, model: int, items: Ints, features: Floats, alpha: float, scores: Floats
) -> None:
    if features.shape != (len(items), posteriors.shape[2]):
        raise ValueError(_WRONG_SHAPE)
    _bounds(posteriors[model], items, _contexts(features, features.shape[1]), alpha, scores)


@kernel
def bounds_each(
    posteriors: Floats, models: Ints, items: Ints, features: Floats, alpha: float, scores: Floats
) -> None:
    if not len(models) == len(items) == len(features):
        raise ValueError(_WRONG_SHAPE)
    for t in range(len(models)):
        bounds(posteriors, models[t], items[t], features[t], alpha, scores[t])


@kernel
def sample(
    posteriors: Floats,
    model: int,
    items: Ints,
    features: Floats,
    alpha: float,
    normals: Floats,
    scores: Floats,
) -> None:
    size = len(normals)
    if features.shape != (len(items), size):
        raise ValueError(_WRONG_SHAPE)
    weights = posteriors[model, size].copy()
    if size:
        weights += alpha * (np.linalg.cholesky(posteriors[model, :size]) @ normals)
    for slot in range(len(items)):
        score = 0.0
        for column in range(size):
            score += features[slot, column] * weights[column]
        scores[slot] = score if items[slot] >= 0 else -np.inf


@kernel
def sample_each(
    posteriors: Floats,
    models: Ints,
    items: Ints,
    features: Floats,
    alpha: float,
    normals: Floats,
    scores: Floats,
) -> None:
    if not len(models) == len(items) == len(features):
        raise ValueError(_WRONG_SHAPE)
    for t in range(len(models)):
        sample(posteriors, models[t], items[t], features[t], alpha, normals[t], scores[t])


@kernel
def _outer(context: Floats) -> Floats:
    """context contextᵀ, flattened, so that a variance is one short dot product."""
    outer = np.empty((len(context), len(context)))
    for row in range(len(context)):
        for column in range(len(context)):
            outer[row, column] = np.float64(context[row]) * context[column]
    return outer.reshape(outer.size)


@kernel
def _deviation(flat_posteriors: Floats, model: int, outer: Floats) -> float:
    variance = 0.0
    for cell in range(len(outer)):
        variance += flat_posteriors[model, cell] * outer[cell]
    return math.sqrt(max(variance, 0.0))


@kernel
def disjoint_bounds(
    posteriors: Floats, models: Ints, context: Floats, alpha: float, scores: Floats
) -> None:
    size = posteriors.shape[2]
    _check_features(context, size)
    outer, flat_posteriors = _outer(context), posteriors.reshape(len(posteriors), -1)
    for slot, model in enumerate(models):
        if not -1 <= model < len(posteriors):
            raise ValueError(_WRONG_ITEM)
        score = alpha * _deviation(flat_posteriors, model, outer)
        for column in range(size):
            score += posteriors[model, size, column] * context[column]
        scores[slot] = score if model >= 0 else -np.inf


@kernel
def disjoint_bounds_each(
    posteriors: Floats, models: Ints, contexts: Floats, alpha: float, scores: Floats
) -> None:
    if len(contexts) != len(models):
        raise ValueError(_WRONG_SHAPE)
    for t in range(len(models)):
        disjoint_bounds(posteriors, models[t], contexts[t], alpha, scores[t])


@kernel
def _decay(discount: float, n_updates: int) -> float:
    """discountⁿ, but 0 where it is negligible, since subnormal numbers are slow."""
    decay = discount ** np.float64(n_updates)
    return decay if decay > 1e-100 else 0.0


@kernel
def add_discounted(
    sums: Floats,
    summed_at: Ints,
    now: int,
    discount: float,
    models: Ints,
    contexts: Floats,
    rewards: Floats,
) -> None:
    size = sums.shape[2]
    _check_features(contexts, size)
    for t, model in enumerate(models):
        decay = _decay(discount, now + t + 1 - summed_at[model])
        summed_at[model] = now + t + 1
        for row in range(size + 1):
            own = np.float64(contexts[t, row] if row < size else rewards[t])
            for column in range(size):
                kept = decay * sums[model, row, column]
                sums[model, row, column] = kept + own * contexts[t, column]


@kernel
def solve(
    sums: Floats,
    summed_at: Ints,
    now: int,
    discount: float,
    ridge: float,
    models: Ints,
    solved_at: Ints,
    posteriors: Floats,
) -> None:
    """Bring these models' posteriors up to date, by Gauss-Jordan elimination.

    A is positive definite, so no pivoting is needed, and no pivot is below `ridge`.
    """
    size = sums.shape[2]
    pivot_row = np.empty(size)
    for model in models:
        if not 0 <= model < len(sums) or solved_at[model] == now:
            continue
        solved_at[model], posterior = now, posteriors[model]
        decay = _decay(discount, now - summed_at[model])
        for row in range(size + 1):
            for column in range(size):
                posterior[row, column] = decay * sums[model, row, column] + ridge * (row == column)
        for k in range(size):
            inverse = 1 / max(posterior[k, k], ridge)
            posterior[k, k] = 1
            for column in range(size):
                pivot_row[column] = inverse * posterior[k, column]
            for row in range(size + 1):
                factor = posterior[row, k]
                posterior[row, k] = 0
                for column in range(size):
                    posterior[row, column] -= factor * pivot_row[column]
            for column in range(size):
                posterior[k, column] = pivot_row[column]
        for column in range(size):  # elimination leaves −bᵀA⁻¹ in the last row
            posterior[size, column] *= -1


@kernel
def factor_bounds(
    items: Ints,
    features: Floats,
    user_posterior: Floats,
    item_posteriors: Floats,
    item_factors: Floats,
    user_width: float,
    item_widths: Floats,
    scores: Floats,
) -> None:
    """z·φ + α_u √(zᵀ Cov(φ) z) + α_a √(φᵛᵀ C⁻¹ φᵛ), for each slot's z = (x, v)."""
    size, n_features, n_latent = user_posterior.shape[1], features.shape[1], item_factors.shape[1]
    if features.shape != (len(items), size - n_latent):
        raise ValueError(_WRONG_SHAPE)
    contexts = _contexts(features, size)
    factors = contexts[:, n_features:]
    for slot, item in enumerate(items):
        if not -1 <= item < len(item_factors):
            raise ValueError(_WRONG_ITEM)
        for column in range(n_latent):
            factors[slot, column] = item_factors[item, column]
    _bounds(user_posterior, items, contexts, user_width, scores)
    outer = _outer(user_posterior[size, n_features:])
    flat_posteriors = item_posteriors.reshape(len(item_posteriors), item_posteriors[0].size)
    for slot, item in enumerate(items):
        scores[slot] += item_widths[item] * _deviation(flat_posteriors, item, outer)


@kernel
def concatenate(features: Floats, item_factors: Floats, item: int, z: Floats) -> None:
    """Fill z with the features, and then the item's latent factors."""
    _check_features(features, len(z) - item_factors.shape[1])
    for column in range(len(features)):
        z[column] = features[column]
    for column in range(item_factors.shape[1]):
        z[len(features) + column] = item_factors[item, column]


@kernel
def refit_item(
    item_posteriors: Floats,
    item_factors: Floats,
    item: int,
    z: Floats,
    user_posterior: Floats,
    reward: float,
) -> None:
    """C += φᵛ φᵛᵀ;  e += φᵛ (r − x·φˣ);  v = C⁻¹ e."""
    phi, n_features = user_posterior[-1], len(z) - item_factors.shape[1]
    residual = reward
    for column in range(n_features):
        residual -= z[column] * phi[column]
    condition(item_posteriors[item], phi[n_features:], residual)
    for column in range(item_factors.shape[1]):
        item_factors[item, column] = item_posteriors[item, -1, column]


@kernel
def mix(
    posteriors: Floats, starts: Ints, rows: Ints, weights: Floats, user: int, out: Floats
) -> None:
    """The posterior of Σ w_j θ_j, for independent θ_j and a column of a CSC matrix of weights."""
    size = out.shape[1]
    mixed = out.reshape(-1)
    mixed[:] = 0
    for edge in range(starts[user], starts[user + 1]):
        own, weight = posteriors[rows[edge]].reshape(-1), weights[edge]
        for cell in range(size * size):
            mixed[cell] += weight * weight * own[cell]
        for column in range(size):
            out[size, column] += weight * posteriors[rows[edge], size, column]


@kernel
def condition_mixed(
    posteriors: Floats,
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
    gain = np.empty(len(mixed))
    mean, variance = _project(mixed, context, gain)
    step = (reward - mean) / (1 + variance)
    for column in range(len(context)):
        mixed[-1, column] += step * gain[column]
    for edge in range(starts[user], starts[user + 1]):
        own, weight = posteriors[rows[edge]], weights[edge]
        _project(own, context, gain)
        _correct(own, gain, weight * step, weight * weight / (1 + variance))
