"""Revisiting the whole history, by Gauss-Newton steps on the means.

Each step holds one side's latent vectors still and moves all else. Moving both at once would fit
each to the other's last value, and the two would drift apart.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from fbgym.arrays import Floats
from fbgym_agents.fusion.rounds import settled_surprises
from fbgym_agents.fusion.sides import Side
from fbgym_agents.fusion.sweeps import Rows, moments, push_back, totals

_ITEM_STEPS, _USER_STEPS = 3, 4  # of conjugate gradients, as the one side's latent vectors move
_STIR = 0.3  # standard deviations
# A latent vector pays for its partners' variances. Paying in full, as variational Bayes does,
# keeps real factors at 0 for too long.
_CAUTION = 0.85
_OUTLIER = 0.7  # the least curvature per unit of slope, so that unlikely clicks do not overshoot


class _Local(NamedTuple):
    """What a step needs to know of one side."""

    gradient: Floats  # of the log posterior, in the beliefs' means
    scale: Floats  # the preconditioner's square root; 0 where a mean is held still
    penalty: Floats  # on the square of each row's weights


def refit(
    users: Side, items: Side, rewards: Floats, noise: float, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Improve both sides' beliefs. Gives each round's slope and curvature, as in `surprise`."""
    n_latent = users.means.shape[1] - items.known.shape[1]
    for held, n_steps in (users, _ITEM_STEPS), (items, _USER_STEPS):
        rows = users.rows(n_latent), items.rows(n_latent)
        if held is users:
            _stir(rows[0], n_latent, rng)
        means, explained, variances = moments(*rows, n_latent)
        slopes, curvatures = settled_surprises(rewards, means, explained, variances, noise)
        stiffness = curvatures / (1 - explained * curvatures)  # −d slope / d mean
        if noise == 0:
            stiffness = np.maximum(stiffness, _OUTLIER * np.abs(slopes))
        of_users = _weigh(users, rows[0], rows[1], slopes, curvatures, n_latent)
        of_items = _weigh(items, rows[1], rows[0], slopes, curvatures, n_latent)
        (of_users if held is users else of_items).scale[:, :n_latent] = 0
        _step(users, items, of_users, of_items, rows, stiffness, n_steps)
    return slopes, curvatures


def _stir(users: Rows, n_latent: int, rng: np.random.Generator) -> None:
    """Latent vectors of 0 would stay 0, so the items are fitted to tastes with a little noise."""
    spreads = np.sqrt(users.variances[:, :n_latent])
    users.weights[:, :n_latent] += _STIR * spreads * rng.standard_normal(spreads.shape, np.float32)
    users.contexts[:, :n_latent] = users.weights[:, :n_latent]


def _weigh(
    side: Side, own: Rows, other: Rows, slopes: Floats, curvatures: Floats, n_latent: int
) -> _Local:
    """Also brings the side's precisions up to date."""
    pull, precision, penalty = totals(own, other, slopes, curvatures, n_latent)
    penalty *= _CAUTION
    side.precisions = side.squared_loads.gather(precision)
    gradient = side.loads.gather(pull - penalty * own.weights) - side.ridges * side.means
    diagonal = side.ridges + side.squared_loads.gather(precision + penalty)
    return _Local(gradient, 1 / np.sqrt(diagonal), penalty)


def _step(
    users: Side,
    items: Side,
    of_users: _Local,
    of_items: _Local,
    rows: tuple[Rows, Rows],
    stiffness: Floats,
    n_steps: int,
) -> None:
    """Move the means by H⁻¹ gradient, solved in units of `scale`."""
    scale = _joined(of_users.scale, of_items.scale)
    ridges = scale**2 * _joined(users.ridges, items.ridges)

    def by_side(scaled: Floats) -> tuple[Floats, Floats]:
        moved, cut = scale * scaled, users.means.size
        return moved[:cut].reshape(users.means.shape), moved[cut:].reshape(items.means.shape)

    def times_hessian(direction: Floats) -> Floats:
        for_users, for_items = by_side(direction)
        moves = users.loads.spread(for_users), items.loads.spread(for_items)
        forces = of_users.penalty * moves[0], of_items.penalty * moves[1]
        push_back(*rows, stiffness, *moves, *forces)
        product = _joined(users.loads.gather(forces[0]), items.loads.gather(forces[1]))
        product *= scale
        product += ridges * direction
        return product

    hessian = LinearOperator((len(scale), len(scale)), matvec=times_hessian, dtype=np.float32)
    gradient = scale * _joined(of_users.gradient, of_items.gradient)
    for_users, for_items = by_side(cg(hessian, gradient, atol=1e-5, maxiter=n_steps)[0])
    users.means += for_users
    items.means += for_items


def _joined(of_users: Floats, of_items: Floats) -> Floats:
    return np.concatenate([of_users, of_items], axis=None)
