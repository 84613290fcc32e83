"""Ellipsoids in standard form, and the data that they are fitted to.

The data are `columns`: a row of ones above the p standardised variables. An
ellipsoid is a lower triangular `root` of that size, with |root z|^2 the squared
distance of z. Its first row is zero, and its first column carries the centre.
A flat ellipsoid has only its last row, which is the normal of its hyperplane.
"""

import math

import numpy as np

from sm_robust.kernels.arrays import Array, Mask
from sm_robust.kernels.cholesky import factorize, invert_factor
from sm_robust.kernels.compiled import jitable, kernel, leaf
from sm_robust.kernels.products import squared_distances, weighted_gram
from sm_robust.kernels.select import smallest_marks
from sm_robust.search.funnel import Minima

# A variable that earlier ones leave less than this share of its mean square lies on a plane.
FLAT = 1e-12

# A row within this many median deviations of a hyperplane lies on it.
ON_PLANE = 1e-5

# Beyond this mean square, a vanishing pivot comes from a gross outlier, not from a plane.
GROSS = 1e7

ROUNDING = 1e-12  # The share of a sum that its rounding errors can make up.
PRECISE = 1e-9  # In standard form, a smaller difference or entry counts as none.
TIE_DIGITS = 9  # Figures are rounded to PRECISE before ranking, so that noise breaks no tie.
MOST_STEPS = 1000  # Ends a linearly converging iteration that has stalled.
JITTER, MOST_JITTER = 2e-14, 1e-4  # Rounding per unit of condition; a cap, lest any step pass.


class FlatError(Exception):
    """So many rows lie on the hyperplane `normal @ z = 0` that the estimate is singular."""

    def __init__(self, root: Array) -> None:
        self.normal = root[-1] / np.linalg.norm(root[-1, 1:])


@jitable
def root_of_gram(gram: Array, root: Array) -> float:
    """Fill `root` from the weighted Gram matrix, and return det(covariance)^(1 / 2p).

    That is 0 if the rows lie on a hyperplane, and infinite if rounding hides the answer.
    """
    q, count = len(root), gram[0, 0]
    if not count > 0:
        return math.inf
    squares = _diagonal(gram)
    factorize(gram, q)
    size, flat = _size(gram, squares[:q])
    if size < math.inf:
        _fill_root(invert_factor(gram, q), math.sqrt(count), flat, root)
    return size


@kernel
def _diagonal(gram: Array) -> Array:
    squares = np.empty(len(gram))
    for j in range(len(gram)):
        squares[j] = gram[j, j]
    return squares


@leaf
def _size(factor: Array, squares: Array) -> tuple[float, int]:
    """Also the first variable that earlier ones determine, or 0. Its pivot is made harmless."""
    count, log_size = squares[0], 0.0
    for j in range(1, len(squares)):
        if factor[j, j] == 0 or factor[j, j] ** 2 * FLAT * (squares[j] + ROUNDING * count) > 1:
            factor[j, j] = 1 / math.sqrt(count)
            return math.inf if squares[j] > GROSS * count else 0.0, j
        log_size -= math.log(factor[j, j] * math.sqrt(count))
    return math.exp(log_size / (len(squares) - 1)), 0


@leaf
def _fill_root(inverse: Array, unit: float, flat: int, root: Array) -> None:
    for j in range(len(root)):
        is_used = j == len(root) - 1 if flat else j > 0
        for k in range(len(root)):
            root[j, k] = inverse[flat if flat else j, k] * unit if is_used else 0.0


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
    return min(JITTER * (most / least) ** 2, MOST_JITTER)


def log_determinant(root: Array) -> float:
    """Of the scatter matrix."""
    return float(-2 * np.log(np.diag(root)[1:]).sum())


def best_root(minima: Minima) -> Array:
    """The best ellipsoid that a search found, unless it is flat."""
    if minima.scales[0] == 0:
        raise FlatError(minima.points[0])
    if not minima.scales[0] < np.inf:
        raise ValueError(
            "Every subset that the search tried holds values so far out that its covariance "
            "cannot be computed. Replace codes for missing values with NaN."
        )
    return minima.points[0]


def nearest(columns: Array, root: Array, h: int) -> Mask:
    return smallest_marks(squared_distances(columns, root), h) > 0


def sample_root(columns: Array, kept: Mask) -> Array:
    """The ellipsoid of some rows' mean and unbiased covariance."""
    root, size = fitted(columns, kept)
    if size == 0:
        raise FlatError(root)
    return root * math.sqrt(1 - 1 / kept.sum())
