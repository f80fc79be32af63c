"""Kernels that predict one round and learn from it.

A user and an item each have weights, which are Gaussian, and a context, which the other's weigh:

    user: weights (latent taste, bias, taste for features)    context (latent taste, 1, traits)
    item: weights (factors, bias, appeal to traits)           context (factors, 1, features)

The prediction is the sum of both products, with the latent product counted once. Beliefs are
(rows, 2, width) arrays of means and of the precision that rewards have added to the prior's.

`score` and `learn` take the model's fields as a plain tuple, which numba reads twice as fast.
"""

from typing import Any, NamedTuple

import numpy as np

from fbgym.arrays import Floats, Ints
from fbgym.jit import kernel

_ONE, _TINY = np.float32(1), np.float32(1e-4)


class Model(NamedTuple):
    """A user's weights sum rows of `tastes`: the shared ones, their neighbours', and their own."""

    tastes: Floats  # rows: 1 + traits, then what each user passes on, then what each one keeps
    taste_priors: Floats  # variances: a row for each shared row, then one for each other kind
    appeals: Floats  # a row for each item
    appeal_priors: Floats  # (1, width)
    places: Floats  # a user's traits are their place in the graph, then their features
    starts: Ints  # these three are `graph.Sources`
    sources: Ints
    loads: Floats
    user_scaling: Floats  # (2, features): a centre to subtract, and a factor
    item_scaling: Floats


@kernel
def surprise(reward: float, mean: float, variance: float, noise: float) -> tuple[float, float]:
    """The slope and the curvature, in the mean, of the log chance of a reward.

    A noise of 0 stands for clicks, whose chance is the logistic of the prediction.
    """
    if noise > 0:
        return (reward - mean) / (noise + variance), 1 / (noise + variance)
    flattening = _flattening(variance)
    chance = 1 / (1 + np.exp(-flattening * mean))
    return flattening * (reward - chance), flattening**2 * chance * (1 - chance)


@kernel
def _flattening(variance: float) -> float:
    """E logistic(N(m, variance)) ≈ logistic(flattening · m)."""
    return float(1 / np.sqrt(1 + np.pi / 8 * variance))


@kernel
def _variance(prior: Any, precision: Any) -> Any:
    return prior / (_ONE + prior * precision)


@kernel
def _sources(model: Model, user: int, traits: Floats) -> tuple[Ints, Ints, Floats]:
    """The rows of `tastes` that make a user's weights, and each one's kind of prior and load."""
    n_shared, first = len(traits), model.starts[user]
    count = n_shared + model.starts[user + 1] - first
    rows, kinds, loads = np.arange(count), np.arange(count), np.empty(count, np.float32)
    for source in range(n_shared):
        loads[source] = traits[source]
    for source in range(n_shared, count):
        edge = first + source - n_shared
        rows[source], loads[source] = n_shared + model.sources[edge], model.loads[edge]
        kinds[source] = n_shared + (model.sources[edge] >= len(model.places))
    return rows, kinds, loads


@kernel
def _user_context(model: Model, user: int, features: Floats) -> Floats:
    """With the latent taste still to be filled in."""
    places, scaling = model.places, model.user_scaling
    if not 0 <= user < len(places) or len(features) != scaling.shape[1]:
        raise ValueError("The observation's user does not fit the sizes that the Problem gives")
    context = np.ones(model.appeals.shape[2], np.float32)
    traits = context[len(context) - len(features) - places.shape[1] :]
    for k in range(places.shape[1]):
        traits[k] = places[user, k]
    for k in range(len(features)):
        traits[places.shape[1] + k] = (features[k] - scaling[0, k]) * scaling[1, k]
    return context


@kernel
def _describe_user(
    model: Model, user: int, features: Floats
) -> tuple[Floats, Floats, tuple[Ints, Ints, Floats]]:
    """Their weights' means, variances and shared variances; their context; and their sources."""
    tastes, priors, context = model.tastes, model.taste_priors, _user_context(model, user, features)
    n_shared = len(priors) - 2
    n_latent = len(context) - n_shared
    rows, kinds, loads = _sources(model, user, context[n_latent:])
    weights = np.zeros((3, tastes.shape[2]), np.float32)
    for source in range(len(rows)):
        row, kind, load = rows[source], kinds[source], loads[source]
        part = 1 + (source < n_shared)
        for k in range(tastes.shape[2]):
            weights[0, k] += load * tastes[row, 0, k]
        for k in range(tastes.shape[2]):
            weights[part, k] += load * load * _variance(priors[kind, k], tastes[row, 1, k])
    for k in range(tastes.shape[2]):
        weights[1, k] += weights[2, k]
    weights[2, n_latent] = 0  # the user's bias is the same in every slot, so not worth exploring
    for k in range(n_latent):
        context[k] = weights[0, k]
    return weights, context, (rows, kinds, loads)


@kernel
def _predict(
    model: Model, weights: Floats, user_context: Floats, items: Ints, features: Floats
) -> tuple[Floats, Floats]:
    """For each slot: the mean, its variance and the part that other users share; its context."""
    appeals, priors, scaling = model.appeals, model.appeal_priors, model.item_scaling
    if features.shape != (len(items), scaling.shape[1]):
        raise ValueError("The observation's items do not fit the sizes that the Problem gives")
    n_latent = weights.shape[1] - 1 - features.shape[1]
    contexts = np.ones((len(items), weights.shape[1]), np.float32)
    moments = np.zeros((len(items), 3), np.float32)
    for slot, item in enumerate(items):
        if item < 0:
            continue
        mean = of_item = of_user = shared = np.float32(0)
        scaled = contexts[slot, n_latent + 1 :]
        for k in range(len(scaled)):
            scaled[k] = (features[slot, k] - scaling[0, k]) * scaling[1, k]
        for k in range(n_latent):
            contexts[slot, k] = appeals[item, 0, k]
            mean -= appeals[item, 0, k] * user_context[k]  # both products below include it
            of_user += weights[1, k] * _variance(priors[0, k], appeals[item, 1, k])
        for k in range(len(user_context)):
            mean += appeals[item, 0, k] * user_context[k]
            of_item += user_context[k] ** 2 * _variance(priors[0, k], appeals[item, 1, k])
        for k in range(weights.shape[1]):
            mean += weights[0, k] * contexts[slot, k]
            of_user += weights[1, k] * contexts[slot, k] ** 2
            shared += weights[2, k] * contexts[slot, k] ** 2
        moments[slot, 0] = mean
        moments[slot, 1] = of_item + of_user
        moments[slot, 2] = of_item + shared
    return moments, contexts


@kernel
def score(
    fields: tuple[Any, ...],
    user: int,
    user_features: Floats,
    items: Ints,
    features: Floats,
    clicks: bool,
    exploration: float,
    future: float,
) -> Floats:
    """Each slot's prediction plus a bonus. `future` is the precision that an item may yet gain."""
    model = Model(*fields)
    weights, context, _ = _describe_user(model, user, user_features)
    moments, _ = _predict(model, weights, context, items, features)
    scores = np.full(len(items), -np.inf)
    for slot, item in enumerate(items):
        mean, variance, shared = moments[slot, 0], moments[slot, 1], moments[slot, 2]
        if item >= 0:
            bonus = exploration * np.sqrt(shared * np.log(1 + future * shared))
            scores[slot] = (mean * _flattening(variance) if clicks else mean) + bonus
    return scores


@kernel
def _correct(
    beliefs: Floats,
    row: int,
    priors: Floats,
    kind: int,
    context: Floats,
    slope: float,
    curvature: float,
) -> None:
    """Each weight's variance v becomes v − curvature · (context · v)²."""
    step, gain = np.float32(slope), np.float32(curvature)
    for k in range(len(context)):
        variance, gained = _variance(priors[kind, k], beliefs[row, 1, k]), gain * context[k] ** 2
        beliefs[row, 0, k] += step * context[k] * variance
        beliefs[row, 1, k] += gained / max(_ONE - gained * variance, _TINY)


@kernel
def learn(
    fields: tuple[Any, ...],
    user: int,
    user_features: Floats,
    item: int,
    features: Floats,
    reward: float,
    noise: float,
) -> None:
    """One step of assumed-density filtering."""
    model, items = Model(*fields), np.full(1, item)
    weights, context, (rows, kinds, loads) = _describe_user(model, user, user_features)
    moments, contexts = _predict(model, weights, context, items, np.expand_dims(features, 0))
    if not np.isfinite(moments[0, 0]):
        raise ValueError("The observation's features must be finite numbers")
    slope, curvature = surprise(reward, moments[0, 0], moments[0, 1], noise)

    tastes, priors, item_context = model.tastes, model.taste_priors, contexts[0]
    for source, load in enumerate(loads):
        row, kind = rows[source], kinds[source]
        _correct(tastes, row, priors, kind, item_context, load * slope, load**2 * curvature)
    _correct(model.appeals, item, model.appeal_priors, 0, context, slope, curvature)


@kernel
def settled_surprises(
    rewards: Floats, means: Floats, explained: Floats, variances: Floats, noise: float
) -> Floats:
    """(2, rounds): `surprise` for rounds that the means have already learned from.

    Learning moved a mean by explained · slope, so Newton's method solves for the slope.
    """
    settled = np.empty((2, len(rewards)), np.float32)
    for t in range(len(rewards)):
        slope = curvature = 0.0
        for _ in range(1 if noise > 0 else 3):
            wanted, curvature = surprise(
                rewards[t], means[t] - explained[t] * slope, variances[t], noise
            )
            slope += (wanted - slope) / (1 - explained[t] * curvature)
        settled[0, t], settled[1, t] = slope, curvature
    return settled
