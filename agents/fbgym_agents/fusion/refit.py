"""Revisiting the whole history: one Gauss-Newton step on all the means at once."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fbgym.arrays import Floats, Ints
from fbgym.jit import kernel
from fbgym_agents.fusion.rounds import settled_surprises
from fbgym_agents.fusion.sides import Side

_STEPS = 8  # of conjugate gradients
_STIR = 0.1  # latent tastes of 0 would stay 0, so add this many standard deviations of noise
# A round pulls both latent vectors its way, which each would then count as the other's evidence.
# Taking all of that back is exact only if nothing else can explain the round, and it keeps real
# factors at 0.
_FEEDBACK = 0.7
_OUTLIER = 0.7  # the least curvature per unit of slope, so that unlikely clicks do not overshoot


class Rows(NamedTuple):
    """The users, or the items, of the history."""

    rounds: Ints
    weights: Floats
    variances: Floats
    contexts: Floats


def refit(
    users: Side,
    items: Side,
    rewards: Floats,
    noise: float,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Improve both sides' beliefs. Gives each round's slope and curvature, as in `surprise`."""
    n_latent = users.means.shape[1] - items.known.shape[1]
    spreads = np.sqrt(users.variances()[:, :n_latent])
    users.means[:, :n_latent] += _STIR * spreads * rng.standard_normal(spreads.shape, np.float32)
    sides = users, items
    rows = _rows(users, n_latent), _rows(items, n_latent)
    means, explained, variances = _moments(*rows, n_latent)
    slopes, curvatures = settled_surprises(rewards, means, explained, variances, noise)
    stiffness = curvatures / (1 - explained * curvatures)  # −d slope / d mean
    if noise == 0:
        stiffness = np.maximum(stiffness, _OUTLIER * np.abs(slopes))

    gradients, scales, ridges, feedbacks = [], [], [], []
    for side, own, other in zip(sides, rows, rows[::-1], strict=True):
        pull, precision, feedback = _totals(own, other, slopes, curvatures, n_latent)
        feedback *= _FEEDBACK
        side.precisions = side.squared_loads.gather(precision)
        ridges.append(1 / np.maximum(side.priors, 1e-12))
        gradients.append(side.loads.gather(pull - feedback * own.weights) - ridges[-1] * side.means)
        diagonal = side.precisions + side.squared_loads.gather(feedback)
        scales.append(side.priors / (1 + side.priors * diagonal))
        feedbacks.append(feedback)

    def curve(directions: Sequence[Floats]) -> list[Floats]:
        moves = [side.loads.spread(way) for side, way in zip(sides, directions, strict=True)]
        forces = [feedback * move for feedback, move in zip(feedbacks, moves, strict=True)]
        _push_back(rows[0], rows[1], stiffness, moves[0], moves[1], forces[0], forces[1])
        return [sides[k].loads.gather(forces[k]) + ridges[k] * directions[k] for k in (0, 1)]

    _conjugate_gradients(curve, gradients, scales, [users.means, items.means])
    return slopes, curvatures


def _rows(side: Side, n_latent: int) -> Rows:
    weights = side.loads.spread(side.means)
    variances = side.squared_loads.spread(side.variances())
    return Rows(side.rounds, weights, variances, np.hstack([weights[:, :n_latent], side.known]))


def _conjugate_gradients(
    curve: Callable[[Sequence[Floats]], list[Floats]],
    residuals: list[Floats],
    scales: list[Floats],
    means: list[Floats],
) -> None:
    """Add to `means` the step that solves curve(step) = residuals, preconditioned by `scales`."""
    directions, previous = [np.zeros_like(part) for part in means], np.inf
    for _ in range(_STEPS):
        scaled = [scale * part for scale, part in zip(scales, residuals, strict=True)]
        if (size := _dot(scaled, residuals)) < 1e-10:
            return
        for direction, part in zip(directions, scaled, strict=True):
            direction *= size / previous
            direction += part
        forces, previous = curve(directions), size
        length = size / _dot(directions, forces)
        for k, force in enumerate(forces):
            means[k] += length * directions[k]
            residuals[k] -= length * force


def _dot(left: Sequence[Floats], right: Sequence[Floats]) -> float:
    return float(sum(map(np.vdot, left, right)))


@kernel
def _moments(users: Rows, items: Rows, n_latent: int) -> Floats:
    """(3, rounds): the mean, the variance that a change of one side explains, and all of it."""
    moments = np.empty((3, len(users.rounds)), np.float32)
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
            mean -= users.weights[user, k] * items.weights[item, k]
            joint += users.variances[user, k] * items.variances[item, k]
        moments[0, t], moments[1, t], moments[2, t] = mean, explained, explained + joint
    return moments


@kernel
def _totals(own: Rows, other: Rows, slopes: Floats, curvatures: Floats, n_latent: int) -> Floats:
    """For each row of `own`: Σ slope · context, Σ curvature · context², Σ slope² · its variance."""
    totals = np.zeros((3, *own.weights.shape), np.float32)
    for t in range(len(slopes)):
        row, partner, slope, curvature = own.rounds[t], other.rounds[t], slopes[t], curvatures[t]
        for k in range(totals.shape[2]):
            totals[0, row, k] += slope * other.contexts[partner, k]
        for k in range(totals.shape[2]):
            totals[1, row, k] += curvature * other.contexts[partner, k] ** 2
        for k in range(n_latent):
            totals[2, row, k] += slope * slope * other.variances[partner, k]
    return totals


@kernel
def _push_back(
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
