"""Revisiting the whole history, by Gauss-Newton steps on all the means at once."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from fbgym.arrays import Floats
from fbgym_agents.fusion.coordinates import Coordinates
from fbgym_agents.fusion.rounds import settled_surprises
from fbgym_agents.fusion.sides import Side
from fbgym_agents.fusion.sweeps import Rows, moments, push_back, totals

_TOLERANCE, _MOST_STEPS = 0.3, 10  # of conjugate gradients; the next refit goes on from here
_STIR = 0.4  # standard deviations
# A latent vector pays for its partners' variances. Paying in full, as variational Bayes does,
# keeps real factors at 0 for too long.
_CAUTION = 0.85
_OUTLIER = 0.7  # the least curvature per unit of slope, so that unlikely clicks do not overshoot


class _Local(NamedTuple):
    """The log posterior's shape in one side's means, where they now are."""

    side: Side
    rows: Rows
    pull: Floats  # the rewards' gradient, on each row's weights
    precision: Floats  # their curvature
    penalty: Floats  # the curvature that is owed to the partners' latent variances

    def gradient(self) -> Floats:
        gradient = self.side.loads.gather(self.pull - self.penalty * self.rows.weights)
        gradient -= self.side.ridges * self.side.means
        return gradient


def refit(
    users: Side, items: Side, rewards: Floats, noise: float, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Improve both sides' beliefs. Gives each round's slope and curvature, as in `surprise`."""
    n_latent = users.means.shape[1] - items.known.shape[1]
    for stirs in True, False:  # the items answer the stir in one step, and the users in the next
        rows = users.rows(n_latent), items.rows(n_latent)
        if stirs:
            _stir(rows[0], n_latent, rng)
        means, explained, variances = moments(*rows, n_latent)
        slopes, curvatures = settled_surprises(rewards, means, explained, variances, noise)
        stiffness = curvatures / (1 - explained * curvatures)  # −d slope / d mean
        if noise == 0:
            stiffness = np.maximum(stiffness, _OUTLIER * np.abs(slopes))
        of_users = _local(users, rows[0], rows[1], slopes, curvatures, n_latent)
        of_items = _local(items, rows[1], rows[0], slopes, curvatures, n_latent)
        _step(of_users, of_items, stiffness, _coordinates(of_users, of_items, n_latent))
    return slopes, curvatures


def _stir(users: Rows, n_latent: int, rng: np.random.Generator) -> None:
    """Latent vectors of 0 would stay 0, so the items are fitted to tastes with a little noise."""
    spreads = np.sqrt(users.variances[:, :n_latent])
    users.weights[:, :n_latent] += _STIR * spreads * rng.standard_normal(spreads.shape, np.float32)
    users.contexts[:, :n_latent] = users.weights[:, :n_latent]


def _local(
    side: Side, own: Rows, other: Rows, slopes: Floats, curvatures: Floats, n_latent: int
) -> _Local:
    """Also brings the side's precisions up to date."""
    pull, precision, penalty = totals(own, other, slopes, curvatures, n_latent)
    penalty *= _CAUTION
    side.precisions = side.squared_loads.gather(precision)
    return _Local(side, own, pull, precision, penalty)


def _coordinates(users: _Local, items: _Local, n_latent: int) -> Coordinates:
    """Scaled by the Hessian's diagonal, less what the items take back from the shared tastes."""
    of_users, of_items = (
        local.side.ridges + local.side.squared_loads.gather(local.penalty)
        for local in (users, items)
    )
    of_items += items.side.precisions
    precision, contexts = items.precision[:, n_latent:], items.rows.contexts
    yielding = precision / items.side.loads.spread(of_items)[:, n_latent:]
    n_shared = yielding.shape[1]
    of_users[:n_shared] += (precision * (1 - yielding)).T @ contexts**2
    of_users[n_shared:] += users.side.precisions[n_shared:]
    scales = 1 / np.sqrt(of_users), 1 / np.sqrt(of_items)
    return Coordinates(*scales, items.side.loads, contexts, yielding)


def _step(users: _Local, items: _Local, stiffness: Floats, coordinates: Coordinates) -> None:
    """Move the means by H⁻¹ gradient."""

    def times_hessian(direction: Floats) -> Floats:
        of_users, of_items = coordinates.to_moves(direction)
        moves = users.side.loads.spread(of_users), items.side.loads.spread(of_items)
        forces = users.penalty * moves[0], items.penalty * moves[1]
        push_back(users.rows, items.rows, stiffness, *moves, *forces)
        return coordinates.from_forces(
            users.side.loads.gather(forces[0]) + users.side.ridges * of_users,
            items.side.loads.gather(forces[1]) + items.side.ridges * of_items,
        )

    gradient = coordinates.from_forces(users.gradient(), items.gradient())
    hessian = LinearOperator((len(gradient),) * 2, matvec=times_hessian, dtype=np.float32)
    solution, _ = cg(hessian, gradient, rtol=_TOLERANCE, atol=1e-5, maxiter=_MOST_STEPS)
    of_users, of_items = coordinates.to_moves(solution)
    users.side.means += of_users
    items.side.means += of_items
