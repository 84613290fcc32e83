"""Of the planes that hold enough rows for an exact fit, the one that holds the most."""

import numpy as np

from sm_robust.core.design import Rows
from sm_robust.core.solution import ON_PLANE
from sm_robust.core.tolerances import TIED_DIGITS
from sm_robust.kernels.arrays import Array, Mask
from sm_robust.norms.losses import TRIMMED, Loss
from sm_robust.search.levels import LevelMoves
from sm_robust.search.sampling import in_settled_order, nested_samples, settled_rng
from sm_robust.search.starts import affordable, random_starts
from sm_robust.solvers.least_squares import fit_subsets

# Exact fits through random rows, of which the fullest few have their levels moved.
STARTS, FINALISTS = 1000, 10

ENTRIES = 50_000  # Residuals that are worked out at a time, so that they stay in the cache.


def on_plane(rows: Rows, resid: Array) -> Mask:
    """A large response is rounded in proportion."""
    return np.abs(resid) <= rows.resolution * (ON_PLANE + np.abs(rows.y) / 10)


def _counts(rows: Rows, betas: Array) -> Array:
    parts = np.array_split(betas, -(-len(betas) * rows.n // ENTRIES))
    return np.concatenate(
        [on_plane(rows, rows.y - part @ rows.columns).sum(axis=1) for part in parts]
    )


def fullest_plane(rows: Rows, found: Array) -> Array:
    """The starts are fixed, and the plane that was `found` counts only if it beats them all."""
    if on_plane(rows, rows.residuals(found)).all():
        return found
    rng, rows = settled_rng(), in_settled_order(rows)
    sample = nested_samples(rows, rng, most=1)[0]
    values, counts = np.unique(sample.y, return_counts=True)
    commonest = sample.y == values[np.argsort(-counts, kind="stable")[:FINALISTS], None]
    flat = fit_subsets(sample.columns, sample.y, commonest, np.zeros(rows.p))
    betas = np.vstack([flat, random_starts(sample, min(STARTS, affordable(sample, 5)), rng)])
    betas = betas[np.argsort(-_counts(sample, betas), kind="stable")]
    first = np.unique(betas.round(TIED_DIGITS) + 0.0, axis=0, return_index=True)[1]
    betas = np.vstack([betas[np.sort(first)[:FINALISTS]], found])
    if rows.has_dummies:
        moves, width = LevelMoves(sample), ON_PLANE * rows.resolution
        moved = [moves.improve(Loss(TRIMMED, 1.0), beta, width) for beta in betas]
        betas = np.vstack([betas[:-1], *moved[:-1], found, moved[-1]])
    return betas[np.argmax(_counts(rows, betas))]
