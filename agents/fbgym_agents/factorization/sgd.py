"""Stochastic gradient descent for the total model.

    r̂ = Σ_k input_k · bias[slot_k]  +  q_i · (p_u + drift · a_u + Σ_s traits[u, s] · y_s)

All kinds of bias lie in one vector, and a slot is an index into it. A user's traits are their side
features: the items that they rated (implicit feedback) and their attributes.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fbgym.arrays import Floats, Ints
from fbgym.jit import kernel
from fbgym_agents.factorization.ratings import Ratings, group_starts

_MAX_STEP_WEIGHT = 2.0  # in mean confidences; a heavier row is taken in several steps


class Parameters(NamedTuple):
    """One array for each kind of parameter: the values, or else a number for each of their rows."""

    biases: Floats
    users: Floats  # p
    items: Floats  # q
    drifts: Floats  # a; no rows without time
    traits: Floats  # y


@dataclass(frozen=True)
class Inputs:
    """What the formula reads from each row, besides its user and item."""

    slots: Ints  # (rows, kinds of bias)
    inputs: Floats  # likewise
    drift: Floats


class _Steps(NamedTuple):
    """An epoch's steps, sorted by user."""

    starts: Ints
    items: Ints
    values: Floats
    weights: Floats
    slots: Ints
    inputs: Floats
    drift: Floats


def fit_sgd(
    ratings: Ratings,
    rows: Inputs,
    traits: "csr_array[np.float64]",
    penalties: Parameters,
    rng: np.random.Generator,
    *,
    n_factors: int,
    n_epochs: int,
    learning_rate: float,
) -> Parameters:
    """Minimise Σ c (r − r̂)² + Σ penalty · parameter², at a rate that falls linearly."""
    unit = ratings.confidences.mean()
    n_steps = np.ceil(ratings.confidences / (unit * _MAX_STEP_WEIGHT)).astype(np.int64)
    order = rng.permutation(np.repeat(np.arange(len(n_steps)), n_steps))
    order = order[np.argsort(ratings.users[order], kind="stable")]
    users = ratings.users[order]
    steps = _Steps(
        starts=group_starts(users, ratings.n_users),
        items=ratings.items[order],
        values=_single(ratings.values[order]),
        weights=_single(ratings.confidences[order] / (unit * n_steps[order])),
        slots=rows.slots[order],
        inputs=_single(rows.inputs[order]),
        drift=_single(rows.drift[order]),
    )
    links = (traits.indptr.astype(np.int64), traits.indices.astype(np.int64), _single(traits.data))

    # Weight decay: each parameter is penalised once an epoch, in equal shares over its updates.
    drifting_users = users if len(penalties.drifts) else users[:0]
    visits = (steps.slots.ravel(), users, steps.items, drifting_users, traits.indices)
    shares = [
        penalty / (unit * np.bincount(visited, minlength=len(penalty)).clip(1))
        for penalty, visited in zip(penalties, visits, strict=True)
    ]
    fitted = Parameters(
        np.zeros(len(penalties.biases), np.float32),
        *(np.zeros((len(penalty), n_factors), np.float32) for penalty in penalties[1:]),
    )
    raters = np.unique(users)
    fitted.users[raters] = rng.normal(0, 0.1, (len(raters), n_factors))
    for epoch in range(n_epochs):
        rate = learning_rate * (1 - epoch / n_epochs)
        decay = Parameters(*(_single(1 / (1 + rate * share)) for share in shares))
        _epoch(rng.permutation(ratings.n_users), steps, links, fitted, decay, np.float32(rate))
    return fitted


def _single(values: Floats) -> Floats:
    return np.ascontiguousarray(values, np.float32)


@kernel
def _epoch(
    user_order: Ints,
    steps: _Steps,
    links: tuple[Ints, Ints, Floats],
    fitted: Parameters,
    decay: Parameters,
    rate: np.float32,
) -> None:
    """Take each user's rows in one go.

    All of a user's traits have the same gradient but for their weights. So their sum is moved at
    each row, and the traits themselves once at the end: a row's cost does not depend on how many
    there are.
    """
    starts, items, values, weights, slots, inputs, drift = steps
    trait_starts, trait_ids, trait_weights = links
    biases, user_factors, item_factors, drifts, traits = fitted
    n_factors = item_factors.shape[1]
    drifting = len(drifts) > 0
    one = np.float32(1)
    trait_sum = np.empty(n_factors, np.float32)
    moved = np.empty(n_factors, np.float32)
    for user in user_order:
        trait_sum[:] = 0
        moved[:] = 0
        gain = np.float32(0)  # how far the sum moves when each trait moves by its weight
        for link in range(trait_starts[user], trait_starts[user + 1]):
            trait, weight = trait_ids[link], trait_weights[link]
            gain += weight * weight
            for f in range(n_factors):
                trait_sum[f] += weight * traits[trait, f]

        own = user_factors[user]
        slope = drifts[user] if drifting else np.zeros(n_factors, np.float32)
        decay_own = decay.users[user]
        decay_slope = decay.drifts[user] if drifting else np.float32(0)
        for row in range(starts[user], starts[user + 1]):
            item, when = items[row], drift[row]
            error, curvature = values[row], np.float32(0)
            for k in range(slots.shape[1]):
                error -= inputs[row, k] * biases[slots[row, k]]
            for f in range(n_factors):
                total = own[f] + when * slope[f] + trait_sum[f] + gain * moved[f]
                factor = item_factors[item, f]
                error -= factor * total
                curvature += total * total + (one + gain + when * when) * factor * factor

            # The step is capped at the Newton step, since large factors would overshoot the rating.
            step = min(rate * weights[row], one / curvature) * error
            for k in range(slots.shape[1]):
                slot = slots[row, k]
                biases[slot] = decay.biases[slot] * (biases[slot] + step * inputs[row, k])
            decay_item = decay.items[item]
            for f in range(n_factors):
                total = own[f] + when * slope[f] + trait_sum[f] + gain * moved[f]
                update = step * item_factors[item, f]
                item_factors[item, f] = decay_item * (item_factors[item, f] + step * total)
                own[f] = decay_own * (own[f] + update)
                slope[f] = decay_slope * (slope[f] + when * update)
                moved[f] += update

        for link in range(trait_starts[user], trait_starts[user + 1]):
            trait, weight = trait_ids[link], trait_weights[link]
            decay_trait = decay.traits[trait]
            for f in range(n_factors):
                traits[trait, f] = decay_trait * (traits[trait, f] + weight * moved[f])
