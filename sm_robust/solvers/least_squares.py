"""Least squares, on all rows or on subsets."""

import math

import numpy as np

from sm_robust.core.design import Design, Rows, known, unit_weights
from sm_robust.kernels.arrays import Array, Indices, Mask
from sm_robust.kernels.cholesky import factorize, solve_in_place
from sm_robust.kernels.compiled import FIRST, batches, kernel
from sm_robust.kernels.products import (
    by_width,
    dot,
    empty_gram,
    fill_cross_products,
    residuals,
    weighted_gram,
)
from sm_robust.kernels.random import uniform
from sm_robust.norms.losses import HUBER, Loss
from sm_robust.solvers.equations import normal_equations


def least_squares(design: Design) -> Array:
    y = design.y if isinstance(design, Rows) else design.residuals(np.zeros(design.p))
    gram, moment, _ = normal_equations(y, design, Loss(HUBER, math.inf), 1.0, 1.0)
    factorize(gram, design.p)
    solve_in_place(gram, moment)
    return moment


def precise_least_squares(rows: Rows, values: Array) -> Array:
    """Least squares that keeps its digits beside a gross leverage point."""
    return rows.solve(unit_weights, known(values)).beta


def fit_subsets(columns: Array, y: Array, subsets: Mask, base: Array) -> Array:
    """Least squares on each subset. What a subset leaves open stays as in `base`."""
    changes, resid = np.empty((len(subsets), len(base))), residuals(columns, y, base)
    for part in batches(len(subsets), columns.size * len(base)):
        by_width(_fit_subsets, len(base))(
            columns, resid, subsets[part].astype(float), changes[part]
        )
    return base + changes


@kernel
def _fit_subsets(columns: Array, y: Array, subsets: Array, betas: Array) -> None:
    for k in range(len(subsets)):
        gram, values = weighted_gram(columns, subsets[k]), subsets[k] * y
        for j in range(len(columns)):
            betas[k, j] = dot(columns[j], values)
        factorize(gram, len(columns))
        solve_in_place(gram, betas[k])


@kernel
def resampled_steps(
    z: Array, weights: Array, psi: Array, terms: Array, units: Indices, count: int, stream: Indices
) -> Array:
    """For each resample, the reweighting step and then the sum of each line of `terms`.

    Each line of `units` numbers the rows' clusters, which are drawn whole.
    """
    (p, n), steps = z.shape, np.empty((count, len(z) + len(terms)))
    gram, sizes = empty_gram(p), [codes.max() + 1 for codes in units]
    for k in range(count):
        draws = np.ones(n)
        for way in range(len(units)):
            own = np.zeros(sizes[way])
            for _ in range(len(own)):
                own[int(uniform(stream) * len(own))] += 1
            for i in range(n):
                draws[i] *= own[np.uintp(units[way, i])]
        fill_cross_products(z, FIRST, draws * weights, draws * psi, gram, steps[k, :p])
        factorize(gram, p)
        solve_in_place(gram, steps[k, :p])
        for line in range(len(terms)):
            steps[k, p + line] = dot(draws, terms[line])
    return steps
