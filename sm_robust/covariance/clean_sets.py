"""A start grown to a clean set, by exact tests against its mean and covariance."""

import numpy as np
from scipy.special import betaincinv

from sm_robust.core.distributions import truncation_factor
from sm_robust.core.standardize import bounding_weights
from sm_robust.covariance.ellipsoids import fitted
from sm_robust.kernels.arrays import Array, Mask
from sm_robust.kernels.products import squared_distances

TAIL = 0.01  # The level while a clean set grows: a smaller one lets outliers in to mask others.
MOST_ROUNDS = 100  # A set can cycle.
SETTLED = 20_000  # A change of one row in so many is not worth another pass.


def _shares(distances: Array, kept: Mask) -> Array:
    """For a normal row, 1 - this follows a Beta law: Wilks' statistic for deleting it."""
    m = kept.sum()
    return np.where(kept, np.minimum(distances / (m - 1), 1.0), distances / (m + 1 + distances))


def settle(columns: Array, kept: Mask, tail: float) -> Mask:
    """Keep the rows with p-values above `tail`, and test again, until the set stays the same."""
    p, n = len(columns) - 1, columns.shape[1]
    factor = truncation_factor(1 - tail, p)
    root, size = fitted(columns, kept)
    for _ in range(MOST_ROUNDS):
        m = int(kept.sum())
        if not 0 < size < np.inf or m <= p + 1:
            break
        shares = _shares(squared_distances(columns, root) / factor, kept)
        inside, outside = 1 - betaincinv([(m - 1 - p) / 2, (m - p) / 2], p / 2, tail)
        passed = shares <= np.where(kept, inside, outside)
        if np.count_nonzero(passed != kept) <= n // SETTLED or 2 * passed.sum() <= n:
            break
        root, size = fitted(columns, passed)
        if size == 0:
            break
        kept = passed
    return kept


def trimmed_root(columns: Array) -> Array:
    """The ellipsoid of all rows but those that tests reject: for data too tied for a half."""
    weights = bounding_weights(columns)
    root, size = fitted(columns, settle(columns, weights == 1, TAIL))
    return root if size > 0 else fitted(columns, weights)[0]
