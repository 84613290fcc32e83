"""Small symmetric systems, solved so that a singular one still has an answer."""

import math

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from sm_robust.kernels.arrays import Array
from sm_robust.kernels.compiled import in_kernels, kernel, leaf
from sm_robust.kernels.products import BLAS_COLUMNS

# A pivot below this share of its diagonal entry is rounding error.
SINGULAR = 1e-13


@leaf
def _factorize(gram: Array, p: int) -> float:
    smallest = 1.0
    for j in range(p):
        for k in range(j):
            entry = gram[j, k]
            for m in range(k):
                entry -= gram[j, m] * gram[k, m]
            gram[j, k] = entry * gram[k, k]
        pivot = gram[j, j]
        for m in range(j):
            pivot -= gram[j, m] * gram[j, m]
        if pivot > SINGULAR * abs(gram[j, j]):
            smallest = min(smallest, pivot / gram[j, j])
            gram[j, j] = 1.0 / math.sqrt(pivot)
        else:
            smallest = gram[j, j] = 0.0
    return smallest


@in_kernels(lambda gram, p: _factorize(gram, p), as_leaf=True)
def factorize(gram: Array, p: int) -> float:
    """Overwrite the lower triangle with its Cholesky factor L, less dependent columns.

    The diagonal holds 1 / L_jj, or 0 for a column that depends on earlier ones.
    Returns the smallest pivot as a share of its diagonal entry, which is 0 unless
    the matrix is positive definite.
    """
    if p >= BLAS_COLUMNS:
        factor, failed = dpotrf(gram[:p, :p], lower=True)
        if not failed and (smallest := (np.diag(factor) ** 2 / np.diag(gram)[:p]).min()) > SINGULAR:
            gram[:p, :p] = factor
            np.fill_diagonal(gram[:p, :p], 1 / np.diag(factor))
            return float(smallest)
    return _factorize(gram, p)


@leaf
def solve_in_place(factor: Array, x: Array) -> None:
    """Overwrite x with (L L')^-1 x, which is 0 in the columns that `factorize` left out."""
    p = len(x)
    for j in range(p):
        entry = x[j]
        for k in range(j):
            entry -= factor[j, k] * x[k]
        x[j] = entry * factor[j, j]
    for back in range(p):
        j = p - 1 - back
        entry = x[j] = x[j] * factor[j, j]
        for k in range(j):
            x[k] -= factor[j, k] * entry


@kernel
def _invert_factor(factor: Array, p: int) -> Array:
    root = np.empty((p, p))
    for j in range(p):
        for m in range(p):
            root[j, m] = 0.0
        for k in range(j):
            entry = -factor[j, k] * factor[j, j]
            for m in range(k + 1):
                root[j, m] += entry * root[k, m]
        root[j, j] = factor[j, j]
    return root


@in_kernels(lambda factor, p: _invert_factor(factor, p))
def invert_factor(factor: Array, p: int) -> Array:
    """The inverse of L, whose rows whiten the columns."""
    if p < BLAS_COLUMNS or not np.diag(factor)[:p].all():
        return _invert_factor(factor, p)
    lower = np.tril(factor[:p, :p])
    np.fill_diagonal(lower, 1 / np.diag(lower))
    return dtrtri(lower.T)[0].T


@leaf
def replace_row(inverse: Array, parts: Array, slot: int) -> None:
    """Update the transposed inverse of a square matrix when its row `slot` is replaced.

    `parts` is `inverse` times the new row. This is the pivot of the simplex method.
    """
    pivot = inverse[slot]
    for j in range(len(pivot)):
        pivot[j] /= parts[slot]
    for k in range(len(inverse)):
        if k != slot:
            for j in range(len(pivot)):
                inverse[k, j] -= parts[k] * pivot[j]


def whitening(gram: Array) -> Array:
    """The lower triangular T with T G T' = I."""
    factor = gram.copy()
    factorize(factor, len(gram))
    return invert_factor(factor, len(gram))
