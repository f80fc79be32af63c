"""Refitting the history, by Gauss-Newton steps on all the means at once."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from fbgym.arrays import Floats
from fbgym_agents.fusion.online import cavity_derivatives
from fbgym_agents.fusion.passes import Rows, gauss_newton_product, moments, totals
from fbgym_agents.fusion.preconditioner import Preconditioner
from fbgym_agents.fusion.sides import Side

_TOLERANCE, _MOST_STEPS = 0.3, 10  # of conjugate gradients; the next refit goes on from here
_PERTURBATION = 0.4  # posterior standard deviations
# Variational Bayes penalises a latent vector by its partners' posterior variances. The full
# penalty keeps real factors at 0 for too long, so this share of it is used.
_PENALTY_SHARE = 0.85
_DAMPING = 0.7  # the least curvature per unit of gradient, so that unlikely clicks do not overshoot


class Fit(NamedTuple):
    """Where a refit stood before its last step."""

    rows: tuple[Rows, Rows]  # of the users and of the items
    gradients: Floats  # of each round's weighted log-likelihood
    curvatures: Floats


class _Quadratic(NamedTuple):
    """The log posterior as a function of one side's means, to second order about them."""

    side: Side
    rows: Rows
    likelihood_gradient: Floats  # in each row's weights
    precision: Floats  # the likelihood's curvature
    penalty: Floats  # the curvature that comes from the partners' latent variances

    def gradient(self) -> Floats:
        by_row = self.likelihood_gradient - self.penalty * self.rows.weights
        gradient: Floats = self.side.design.rmatvec(by_row) - self.side.ridges * self.side.means
        return gradient


def refit(
    users: Side,
    items: Side,
    rewards: Floats,
    weights: Floats,
    noise: float,
    rng: np.random.Generator,
) -> Fit:
    """Improve both posteriors, with each round's log-likelihood multiplied by its weight."""
    n_latent = users.means.shape[1] - items.observed.shape[1]
    # Perturb the user factors and refit the items to them, then refit the users to those items.
    for perturbs in True, False:
        rows = users.rows(n_latent), items.rows(n_latent)
        if perturbs:
            _perturb(rows[0], n_latent, rng)
        predicted = moments(*rows, n_latent)
        gradients, curvatures = cavity_derivatives(rewards, weights, predicted, noise)
        hessians = curvatures / (1 - predicted[1] * curvatures)  # −d gradient / d mean
        if noise == 0:
            hessians = np.maximum(hessians, _DAMPING * np.abs(gradients))
        of_users = _quadratic(users, rows[0], rows[1], gradients, curvatures, n_latent)
        of_items = _quadratic(items, rows[1], rows[0], gradients, curvatures, n_latent)
        _step(of_users, of_items, hessians, _preconditioner(of_users, of_items, n_latent))
    return Fit(rows, gradients, curvatures)


def _perturb(users: Rows, n_latent: int, rng: np.random.Generator) -> None:
    """Add a little noise to the users' latent factors, since all factors at 0 is a fixed point."""
    deviations = _PERTURBATION * np.sqrt(users.variances[:, :n_latent])
    users.weights[:, :n_latent] += deviations * rng.standard_normal(deviations.shape, np.float32)
    users.contexts[:, :n_latent] = users.weights[:, :n_latent]


def _quadratic(
    side: Side, own: Rows, other: Rows, gradients: Floats, curvatures: Floats, n_latent: int
) -> _Quadratic:
    """Also brings the side's precisions up to date."""
    gradient, precision, penalty = totals(own, other, gradients, curvatures, n_latent)
    penalty *= _PENALTY_SHARE
    side.precisions = side.squared_design.rmatvec(precision)
    return _Quadratic(side, own, gradient, precision, penalty)


def _preconditioner(users: _Quadratic, items: _Quadratic, n_latent: int) -> Preconditioner:
    """Scales by the Hessian's diagonal; for the global weights, once the items are eliminated."""
    of_users, of_items = (
        each.side.ridges + each.side.squared_design.rmatvec(each.penalty) for each in (users, items)
    )
    of_items += items.side.precisions
    precision, contexts = items.precision[:, n_latent:], items.rows.contexts
    coupling = precision / items.side.design.matvec(of_items)[:, n_latent:]
    n_global = coupling.shape[1]
    of_users[:n_global] += (precision * (1 - coupling)).T @ contexts**2
    of_users[n_global:] += users.side.precisions[n_global:]
    scales = 1 / np.sqrt(of_users), 1 / np.sqrt(of_items)
    return Preconditioner(*scales, items.side.design, contexts, coupling)


def _step(users: _Quadratic, items: _Quadratic, hessians: Floats, basis: Preconditioner) -> None:
    """Move the means by H⁻¹ gradient."""

    def times_hessian(direction: Floats) -> Floats:
        of_users, of_items = basis.matvec(direction)
        steps = users.side.design.matvec(of_users), items.side.design.matvec(of_items)
        products = users.penalty * steps[0], items.penalty * steps[1]
        gauss_newton_product(users.rows, items.rows, hessians, *steps, *products)
        return basis.rmatvec(
            users.side.design.rmatvec(products[0]) + users.side.ridges * of_users,
            items.side.design.rmatvec(products[1]) + items.side.ridges * of_items,
        )

    gradient = basis.rmatvec(users.gradient(), items.gradient())
    hessian = LinearOperator((len(gradient),) * 2, matvec=times_hessian, dtype=np.float32)
    solution, _ = cg(hessian, gradient, rtol=_TOLERANCE, atol=1e-5, maxiter=_MOST_STEPS)
    of_users, of_items = basis.matvec(solution)
    users.side.means += of_users
    items.side.means += of_items
