"""A centre and a scale for each feature, such that its origin and unit make no difference."""

import numpy as np

from fbgym.arrays import Floats

_LIMIT = 3.0  # in a column's own scale: a new value further from the centre is clipped
_RIDGE = 0.02
_LEAST_WEIGHT, _MOST_WEIGHT = 0.15, 5.0  # of a column's variance, beside the median weight


def fitted_scaling(features: Floats) -> Floats:
    """(3, features): a centre, a factor and a limit. Rows then have a mean squared length of 1.

    A column is first divided by √(E x⁴ / E x²). Among Gaussian columns that is standardisation,
    but unlike standardisation it does not inflate a rare category.
    """
    centre = features.mean(axis=0, dtype=np.float64)
    varies = (features != features[0]).any(axis=0)
    factors, limits = np.zeros_like(centre), np.zeros_like(centre)
    if varies.any():
        centred = features[:, varies] - centre[varies]
        squares = centred * centred
        scales = np.sqrt((squares * squares).sum(axis=0) / squares.sum(axis=0))
        weights = _equalising_weights(centred / scales) / scales**2
        factors[varies] = np.sqrt(weights / (squares.mean(axis=0) @ weights))
        limits[varies] = _LIMIT * scales * factors[varies]
    return np.array([centre, factors, limits])


def _equalising_weights(columns: Floats) -> Floats:
    """Weights on the squared columns that make the rows' distances from some centre most alike.

    They are similar for independent columns. Embeddings, though, are mostly scaled to one length,
    and their wide coordinates matter most. For those, the weights restore the relative scales.
    """
    n_rows, identity = len(columns), np.eye(columns.shape[1])
    squares = columns * columns
    variances = squares.mean(axis=0)
    # The covariance of the squares, less the part that moving the centre could remove.
    cross, gram = columns.T @ squares / n_rows, columns.T @ columns / n_rows
    covariance = squares.T @ squares / n_rows - np.outer(variances, variances)
    covariance -= cross.T @ np.linalg.solve(gram + 1e-6 * identity, cross)
    informative = covariance.diagonal() > 1e-3 * variances  # a two-valued column has none left
    if not informative.any():
        return np.ones(len(variances))
    ridge = np.diag(variances * (_RIDGE + 1 / n_rows))
    weights = np.linalg.solve(covariance + ridge, variances)
    weights /= np.median(np.abs(weights[informative]))
    clipped: Floats = np.where(informative, weights.clip(_LEAST_WEIGHT, _MOST_WEIGHT), 1)
    return clipped
