"""Starts for a tied response. All rows have minima there that a sample with fewer ties lacks."""

import numpy as np

from sm_robust.core.design import Rows
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.select import median_size
from sm_robust.norms.losses import BISQUARE, Loss
from sm_robust.search.levels import LevelMoves
from sm_robust.solvers.least_squares import fit_subsets

TIED_SHARE = 0.1  # With fewer rows at one value, a fit through them is far from the lowest.
NARROW = Loss(BISQUARE, 2.3)  # The S-estimate's loss, in median sizes of normal residuals.


def flat_starts(rows: Rows, beta: Array) -> Array:
    """The plane through the commonest response, and `beta` without slopes, each level at a mode."""
    values, counts = np.unique(rows.y, return_counts=True)
    if counts.max() < max(TIED_SHARE * rows.n, 2):
        return np.empty((0, rows.p))
    flat = fit_subsets(rows.columns, rows.y, rows.y[None] == values[counts.argmax()], 0 * beta)
    level = beta * rows.discrete
    if rows.has_dummies and (size := median_size(rows.residuals(beta))) > 0:
        level = LevelMoves(rows).improve(NARROW, level, size)
    return np.vstack([flat, level])
