"""Aliased columns, and whitening where normal equations would lose precision."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dsyevd

from sm_robust.core.tolerances import ALIASED
from sm_robust.kernels.arrays import Array, Mask
from sm_robust.kernels.cholesky import SINGULAR, factorize, invert_factor
from sm_robust.kernels.products import squared_distances, weighted_gram
from sm_robust.kernels.threads import map_blocks

# With relative Cholesky pivots above this, normal equations keep ten digits.
WELL_CONDITIONED = 1e-5


def is_well_conditioned(columns: Array, weights: Array) -> bool:
    return factorize(weighted_gram(columns, weights), len(columns)) > WELL_CONDITIONED


def gram_root(gram: Array) -> Array | None:
    """The lower triangular T with T G T' = I, or None where it would be imprecise."""
    factor, p = gram.copy(), len(gram)
    return invert_factor(factor, p) if factorize(factor, p) > WELL_CONDITIONED else None


def cholesky_root(columns: Array, weights: Array) -> Array | None:
    return gram_root(weighted_gram(columns, weights))


def qr_factor(columns: Array, weights: Array) -> Array:
    """The triangle R of the QR decomposition of the weighted design."""

    def block(start: int, stop: int) -> Array:
        rows = (columns[:, start:stop] * np.sqrt(weights[start:stop])).T
        # Householder's method keeps short rows exact only when long ones come first.
        return np.linalg.qr(rows[np.argsort(-np.abs(rows).max(axis=1))], mode="r")

    return np.linalg.qr(np.vstack(map_blocks(block, len(weights))), mode="r")


def independent_columns(triangle: Array, tolerances: Array | float = ALIASED) -> Mask:
    """Mark the columns of R that are no combination of the marked ones before them."""
    rest = triangle.copy()
    limits = tolerances * np.linalg.norm(triangle, axis=0)
    kept = np.zeros(rest.shape[1], dtype=bool)
    for j, column in enumerate(rest.T):
        length = np.linalg.norm(column)
        if length > limits[j]:
            kept[j] = True
            unit = column / length
            rest[:, j + 1 :] -= np.outer(unit, unit @ rest[:, j + 1 :])
    return kept


def whitening_root(triangle: Array) -> Array:
    """The lower triangular T that whitens independent columns of a QR factor."""
    square = np.linalg.qr(triangle, mode="r")
    square *= np.sign(np.diag(square))[:, None]
    return np.ascontiguousarray(solve_triangular(square, np.eye(len(square))).T)


def precise_root(columns: Array, weights: Array) -> Array:
    """T with T X'WX T' = I, by QR. Its rows are zero for columns that W leaves dependent."""
    triangle = qr_factor(columns, weights)
    kept = independent_columns(triangle, SINGULAR)
    root = np.zeros((len(columns), len(columns)))
    if kept.any():
        root[np.ix_(kept, kept)] = whitening_root(triangle[:, kept])
    return root


def inverse_root(columns: Array, weights: Array) -> Array:
    """The lower triangular T with T'T = (X'WX)^-1."""
    root = cholesky_root(columns, weights)
    return precise_root(columns, weights) if root is None else root


def leverages(columns: Array, weights: Array) -> Array:
    """w_i x_i' (X'WX)^-1 x_i."""
    root = inverse_root(columns, weights)
    return weights * squared_distances(columns, root)


def matrix_root(covariance: Array) -> Array:
    """A square root of the nearest positive semidefinite matrix."""
    variances, axes, _ = dsyevd(covariance)
    return axes * np.sqrt(np.maximum(variances, 0))
