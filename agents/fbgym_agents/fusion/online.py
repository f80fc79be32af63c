"""Kernels that predict a round and learn from it, by assumed-density filtering.

A user and an item each have Gaussian weights, and a context that the other's weights multiply:

    user: weights (factors, bias, feature weights)     context (factors, 1, covariates)
    item: weights (factors, bias, covariate weights)   context (factors, 1, features)

The prediction is the sum of both products, with the product of the latent factors counted once.
A user's covariates are their graph embedding and then their features. A posterior is a
(rows, 2, width) array: the means, and the precision that rewards have added to the prior's.

Kernels take the model's fields as a plain tuple, which numba reads twice as fast.
"""

from typing import Any, NamedTuple

import numpy as np

from fbgym.arrays import Floats, Ints
from fbgym.jit import kernel

_ONE, _TINY = np.float32(1), np.float32(1e-4)
_CLIP = 6.0  # standard deviations: the most that a reward counts for until the next refit
_MEAN, _VARIANCE, _SHARED = range(3)  # the shared variance is that which other users' rounds lower


class Model(NamedTuple):
    """A user's weights sum rows of `user_weights`: global ones, the neighbours', and their own."""

    user_weights: Floats  # rows: 1 + covariates; each user's for neighbours; each user's own
    user_priors: Floats  # variances: one row for each global row, and one for each other kind
    item_weights: Floats  # a row for each item
    item_priors: Floats  # (1, width)
    embedding: Floats
    starts: Ints  # these three are `graph.Neighbours`
    columns: Ints
    mixing: Floats
    user_scaling: Floats  # from `scaling.fitted_scaling`
    item_scaling: Floats


@kernel
def likelihood_derivatives(
    reward: float, mean: float, variance: float, noise: float
) -> tuple[float, float]:
    """The gradient and the curvature, in the mean, of the log marginal likelihood of a reward.

    A noise of 0 stands for clicks, whose probability is the logistic of the prediction.
    """
    if noise > 0:
        return (reward - mean) / (noise + variance), 1 / (noise + variance)
    shrinkage = _probit_shrinkage(variance)
    chance = 1 / (1 + np.exp(-shrinkage * mean))
    return shrinkage * (reward - chance), shrinkage**2 * chance * (1 - chance)


@kernel
def _probit_shrinkage(variance: float) -> float:
    """MacKay's approximation: E logistic(N(m, variance)) ≈ logistic(shrinkage · m)."""
    return float(1 / np.sqrt(1 + np.pi / 8 * variance))


@kernel
def _variance(prior: Any, precision: Any) -> Any:
    return prior / (_ONE + prior * precision)


@kernel
def _scaled(value: Any, centre: Any, factor: Any, limit: Any) -> Any:
    """Clipped to ± limit. NaN stays NaN."""
    scaled = (value - centre) * factor
    return limit if scaled > limit else -limit if scaled < -limit else scaled


@kernel
def _describe_user(
    model: Model, user: int, features: Floats
) -> tuple[Floats, Floats, Ints, Floats]:
    """The moments of the user's weights, their context, and what the weights are mixed from.

    That is, for each term, its row of `user_weights` and of `user_priors`, and its mixing weight.
    """
    posterior, priors, _, item_priors, embedding, starts, columns, mixing, scaling, _ = model
    if len(features) != scaling.shape[1]:
        raise ValueError("The observation's user_features do not fit the Problem's sizes")
    n_global, width, first = len(priors) - 2, posterior.shape[2], starts[user]
    n_terms, n_latent = n_global + starts[user + 1] - first, item_priors.shape[1] - n_global
    terms, scales = np.empty((2, n_terms), np.int64), np.empty(n_terms, np.float32)
    scales[0] = 1
    for k in range(embedding.shape[1]):
        scales[1 + k] = embedding[user, k]
    for k in range(len(features)):
        scales[1 + embedding.shape[1] + k] = _scaled(
            features[k], scaling[0, k], scaling[1, k], scaling[2, k]
        )
    context = np.empty(n_latent + n_global, np.float32)
    for term in range(n_global):
        terms[0, term], terms[1, term], context[n_latent + term] = term, term, scales[term]
    for term in range(n_global, n_terms):
        column, scales[term] = columns[first + term - n_global], mixing[first + term - n_global]
        terms[0, term], terms[1, term] = n_global + column, n_global + (column >= len(embedding))

    means, variances = np.zeros(width, np.float32), np.zeros(width, np.float32)
    moments = np.empty((3, width), np.float32)
    for term in range(n_terms):
        if term == n_global:
            for k in range(width):
                moments[_SHARED, k] = variances[k]
        row, prior_row, scale = terms[0, term], terms[1, term], scales[term]
        for k in range(width):
            means[k] += scale * posterior[row, 0, k]
            variances[k] += scale * scale * _variance(priors[prior_row, k], posterior[row, 1, k])
    for k in range(width):
        moments[_MEAN, k], moments[_VARIANCE, k] = means[k], variances[k]
    moments[_SHARED, n_latent] = 0  # the user's bias is the same in every slot, so not explored
    for k in range(n_latent):
        context[k] = means[k]
    return moments, context, terms, scales


@kernel
def _predict(
    model: Model, user: Floats, user_context: Floats, items: Ints, features: Floats
) -> tuple[Floats, Floats]:
    """For each slot: the mean, variance and shared variance of its prediction; and its context."""
    posterior, priors, scaling = model.item_weights, model.item_priors, model.item_scaling
    if features.shape != (len(items), scaling.shape[1]):
        raise ValueError("The observation's features do not fit the Problem's sizes")
    width, n_features = user.shape[1], features.shape[1]
    n_latent = width - 1 - n_features
    contexts = np.empty((len(items), width), np.float32)
    moments = np.empty((len(items), 3), np.float32)
    for slot in range(len(items)):
        for k in range(n_features):
            column = np.uint64(n_latent + 1 + k)
            contexts[slot, column] = _scaled(
                features[slot, k], scaling[0, k], scaling[1, k], scaling[2, k]
            )
        contexts[slot, n_latent] = 1
        for k in range(n_latent):
            contexts[slot, k] = posterior[items[slot], 0, k]
    for slot in range(len(items)):
        item = items[slot]
        mean = of_item = of_user = shared = np.float32(0)
        for k in range(n_latent):
            mean -= posterior[item, 0, k] * user_context[k]  # both products below include it
            of_user += user[_VARIANCE, k] * _variance(priors[0, k], posterior[item, 1, k])
        for k in range(len(user_context)):
            mean += posterior[item, 0, k] * user_context[k]
            of_item += user_context[k] ** 2 * _variance(priors[0, k], posterior[item, 1, k])
        for k in range(width):
            mean += user[_MEAN, k] * contexts[slot, k]
            of_user += user[_VARIANCE, k] * contexts[slot, k] ** 2
            shared += user[_SHARED, k] * contexts[slot, k] ** 2
        moments[slot, _MEAN] = mean
        moments[slot, _VARIANCE] = of_item + of_user
        moments[slot, _SHARED] = of_item + shared
    return moments, contexts


@kernel
def score(
    fields: tuple[Any, ...],
    user: int,
    user_features: Floats,
    items: Ints,
    features: Floats,
    noise: float,
    exploration: float,
    remaining_precision: float,
    pending: Floats,
    scores: Floats,
) -> None:
    """Fill `scores` with each slot's prediction plus its bonus.

    `remaining_precision` is what an item may yet gain. `pending` is the precision that each item is
    about to gain from picks whose rewards have not arrived, and is empty if there are none.
    """
    model = Model(*fields)
    of_user, context, _, _ = _describe_user(model, user, user_features)
    moments, _ = _predict(model, of_user, context, items, features)
    for slot in range(len(items)):
        mean, shared = moments[slot, _MEAN], moments[slot, _SHARED]
        if len(pending):
            shared = _variance(shared, pending[items[slot]])
        estimate = mean if noise > 0 else mean * _probit_shrinkage(moments[slot, _VARIANCE])
        information = np.log(_ONE + np.float32(remaining_precision) * shared)
        bonus = exploration * np.sqrt(shared * information)
        scores[slot] = estimate + bonus if items[slot] >= 0 else -np.inf


@kernel
def pick_each(
    fields: tuple[Any, ...],
    rounds: tuple[Ints, Floats, Ints, Floats],
    mask: Ints,
    noise: float,
    exploration: float,
    remaining_precision: float,
    precision: float,
    order: Ints,
) -> Ints:
    """The best slot of each round in turn, with ties broken by `order`, rotated each round.

    Each pick is pending for the later rounds, and stands to give its item this `precision`.
    """
    users, user_features, items, features = rounds
    picks, scores = np.full(len(users), -1), np.empty(items.shape[1])
    pending = np.zeros(len(Model(*fields).item_weights), np.float32)
    for t in range(len(users)):
        shown = users[t], user_features[t], items[t], features[t]
        score(fields, *shown, noise, exploration, remaining_precision, pending, scores)
        best = -np.inf
        for position in range(len(order)):
            slot = order[(position + t) % len(order)]
            if mask[t, slot] and scores[slot] > best:
                picks[t], best = slot, scores[slot]
        if picks[t] < 0:
            raise ValueError("No slot can be picked: none is on offer, or every score is NaN")
        pending[items[t, picks[t]]] += precision
    return picks


@kernel
def check_feedback(user_features: Floats, features: Floats, reward: Any, noise: float) -> None:
    """Of one round or of a batch, before anything is learned from it."""
    total = features.sum(dtype=np.float64) + user_features.sum(dtype=np.float64)
    if not abs(total) < np.inf:  # reordered sums can optimise `isfinite` away
        raise ValueError("The observation's features must be finite numbers")
    if noise == 0 and np.any(np.abs(reward - 0.5) > 0.5):
        raise ValueError("The reward must be 0 or 1, as the Problem has clicks")


@kernel
def _corrected(
    mean: Any, precision: Any, prior: Any, x: Any, gradient: Any, curvature: Any
) -> tuple[Any, Any]:
    """A weight's new mean and precision. Its variance v becomes v − curvature · (x · v)²."""
    variance, gained = _variance(prior, precision), curvature * x * x
    return mean + gradient * x * variance, precision + gained / max(_ONE - gained * variance, _TINY)


@kernel
def learn(
    fields: tuple[Any, ...],
    user: int,
    user_features: Floats,
    item: int,
    features: Floats,
    reward: float,
    centre: float,
    factor: float,
    noise: float,
) -> None:
    """One step of assumed-density filtering. `centre` and `factor` standardise the reward."""
    check_feedback(user_features, features, reward, noise)
    target = _scaled(reward, centre, factor, _CLIP)
    model = Model(*fields)
    of_user, context, terms, scales = _describe_user(model, user, user_features)
    shown = np.full(1, item), np.expand_dims(features, 0)
    moments, contexts = _predict(model, of_user, context, *shown)
    derivatives = likelihood_derivatives(target, moments[0, _MEAN], moments[0, _VARIANCE], noise)
    gradient, curvature = np.float32(derivatives[0]), np.float32(derivatives[1])

    weights, priors = model.user_weights, model.user_priors
    for term in range(len(scales)):
        row, prior_row, scale = terms[0, term], terms[1, term], scales[term]
        for k in range(weights.shape[2]):
            old = weights[row, 0, k], weights[row, 1, k], priors[prior_row, k]
            new = _corrected(*old, scale * contexts[0, k], gradient, curvature)
            weights[row, 0, k], weights[row, 1, k] = new
    weights, priors = model.item_weights, model.item_priors
    for k in range(len(context)):
        old = weights[item, 0, k], weights[item, 1, k], priors[0, k]
        weights[item, 0, k], weights[item, 1, k] = _corrected(*old, context[k], gradient, curvature)


@kernel
def learn_each(
    fields: tuple[Any, ...],
    users: Ints,
    user_features: Floats,
    items: Ints,
    features: Floats,
    rewards: Floats,
    centre: float,
    factor: float,
    noise: float,
) -> None:
    for t in range(len(users)):
        shown = users[t], user_features[t], items[t], features[t]
        learn(fields, *shown, rewards[t], centre, factor, noise)


@kernel
def cavity_derivatives(
    rewards: Floats, weights: Floats, moments: Floats, noise: float
) -> tuple[Floats, Floats]:
    """`likelihood_derivatives`, times `weights`, for rounds that the means have learned from.

    As in expectation propagation, they are taken at the mean without the round's own effect.
    That effect is first-order variance × gradient, so Newton's method solves for the gradient.
    `moments` comes from `passes.moments`.
    """
    gradients, curvatures = np.empty(len(rewards), np.float32), np.empty(len(rewards), np.float32)
    for t in range(len(rewards)):
        mean, first_order, variance = moments[0, t], moments[1, t], moments[2, t]
        gradient = curvature = 0.0
        for _ in range(1 if noise > 0 else 3):
            cavity = mean - first_order * gradient
            wanted, curvature = likelihood_derivatives(rewards[t], cavity, variance, noise)
            curvature *= weights[t]
            gradient += (weights[t] * wanted - gradient) / (1 - first_order * curvature)
        gradients[t], curvatures[t] = gradient, curvature
    return gradients, curvatures
