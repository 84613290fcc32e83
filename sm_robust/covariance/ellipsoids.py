"""Ellipsoids in standard form, and the data that they are fitted to.

The data are `columns`: a row of ones above the p standardised variables. An
ellipsoid is a lower triangular `root` of that size, with |root z|^2 the squared
distance of z. Its first row is zero, and its first column carries the centre.
A flat ellipsoid has only its last row, which is the normal of its hyperplane.
"""

import math

import numpy as np
from scipy.linalg import solve_triangular

from sm_robust.kernels.arrays import Array, Mask
from sm_robust.kernels.cholesky import factorize, invert_factor
from sm_robust.kernels.compiled import jitable, kernel, leaf
from sm_robust.kernels.products import weighted_gram

# A variable that earlier ones leave less than this share of its mean square lies on a plane.
FLAT = 1e-12

# A row within this many median deviations of a hyperplane lies on it.
ON_PLANE = 1e-5

# Beyond this mean square, a vanishing pivot comes from a gross outlier, not from a plane.
GROSS = 1e7


@kernel
def root_of_gram(gram: Array, root: Array) -> float:
    """Fill `root` from the weighted Gram matrix, and return det(covariance)^(1 / 2p).

    That is 0 if the rows lie on a hyperplane, and infinite if rounding hides the answer.
    """
    q, count = len(root), gram[0, 0]
    if not count > 0:
        return math.inf
    squares = np.empty(q)
    for j in range(q):
        squares[j] = gram[j, j]
    factorize(gram, q)
    log_size, flat = 0.0, 0
    for j in range(1, q):
        if gram[j, j] == 0 or gram[j, j] ** 2 * FLAT * (squares[j] + 1e-12 * count) > 1:
            flat, gram[j, j] = j, 1 / math.sqrt(count)
            break
        log_size -= math.log(gram[j, j] * math.sqrt(count))
    if flat and squares[flat] > GROSS * count:
        return math.inf
    inverse = invert_factor(gram, q)
    for j in range(q):
        for k in range(q):
            if flat:
                root[j, k] = inverse[flat, k] * math.sqrt(count) if j == q - 1 else 0.0
            else:
                root[j, k] = inverse[j, k] * math.sqrt(count) if j > 0 else 0.0
    return 0.0 if flat else math.exp(log_size / (q - 1))


@jitable
def fit_root(columns: Array, weights: Array, root: Array) -> float:
    """The ellipsoid of the weighted mean and covariance, as `root_of_gram` gives it."""
    return root_of_gram(weighted_gram(columns, weights), root)


def fitted(columns: Array, weights: Array | Mask) -> tuple[Array, float]:
    root = np.zeros((len(columns), len(columns)))
    return root, fit_root(columns, weights.astype(float, copy=False), root)


@leaf
def rounding(root: Array) -> float:
    """The share by which rounding alone moves an ellipsoid: much, if it is nearly flat."""
    least, most = math.inf, 0.0
    for j in range(1, len(root)):
        least, most = min(least, root[j, j]), max(most, root[j, j])
    return min(2e-14 * (most / least) ** 2, 1e-4)


def center_and_scatter(root: Array) -> tuple[Array, Array]:
    factor = solve_triangular(root[1:, 1:], np.eye(len(root) - 1), lower=True, check_finite=False)
    return -factor @ root[1:, 0], factor @ factor.T


def log_determinant(root: Array) -> float:
    """Of the scatter matrix."""
    return float(-2 * np.log(np.diag(root)[1:]).sum())
