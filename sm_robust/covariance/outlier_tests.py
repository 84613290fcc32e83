"""Exact tests of rows against the mean and covariance of a kept set."""

import numpy as np
from scipy.special import betainc, betaincinv, comb

from sm_robust.core.distributions import sidak, truncation_factor
from sm_robust.core.rank import inverse_root
from sm_robust.core.standardize import bounding_weights
from sm_robust.covariance.ellipsoids import fitted
from sm_robust.kernels.arrays import Array, Indices, Mask
from sm_robust.kernels.products import squared_distances

TAIL = 0.01  # The level while a clean set grows: a smaller one lets outliers in to mask others.
LEVEL = 0.05  # The usual level: for readmitting rows, and the most that shapes the clean set.
MOST_ROUNDS = 100  # A set can cycle.
SETTLED = 20_000  # A change of one row in so many is not worth another pass.
ROWS_PER_COLUMN = 3  # Fewer rows are few: see `has_few_rows`.
LEAST_DF = 1e-9  # The Beta law needs positive degrees of freedom.


def _shares(distances: Array, kept: Mask) -> Array:
    """For a normal row, 1 - this follows a Beta law: Wilks' statistic for deleting it."""
    m = kept.sum()
    return np.where(kept, np.minimum(distances / (m - 1), 1.0), distances / (m + 1 + distances))


def settle(columns: Array, kept: Mask, tail: float) -> Mask:
    """Keep the rows with p-values above `tail`, and test again, until the set stays the same."""
    p, n = len(columns) - 1, columns.shape[1]
    factor = truncation_factor(1 - tail, p)
    for _ in range(MOST_ROUNDS):
        root, size = fitted(columns, kept)
        m = int(kept.sum())
        if not 0 < size < np.inf or m <= p + 1:
            break
        shares = _shares(squared_distances(columns, root) / factor, kept)
        inside, outside = 1 - betaincinv([(m - 1 - p) / 2, (m - p) / 2], p / 2, tail)
        passed = shares <= np.where(kept, inside, outside)
        if np.count_nonzero(passed != kept) <= n // SETTLED or 2 * passed.sum() <= n:
            break
        if fitted(columns, passed)[1] == 0:
            break
        kept = passed
    return kept


def has_few_rows(n: int, columns: int) -> bool:
    """Then some subset is tight by chance, and every other row fails its own test."""
    return n < ROWS_PER_COLUMN * columns


def readmitted(columns: Array, regressors: int, kept: Mask) -> Mask:
    """`kept`, with the nearest other rows unless they stand out as a set among all such sets.

    The columns after the `regressors` are responses.
    """
    (q, n), m = columns.shape, int(kept.sum())
    if not has_few_rows(n, q) or m == n:
        return kept
    left = np.flatnonzero(~kept)
    whitened = inverse_root(columns, kept.astype(float)) @ columns[:, left]
    order = np.argsort((whitened[regressors:] ** 2).sum(axis=0), kind="stable")
    # Each further row's factor in Wilks' statistic, by the determinant lemma.
    stacks = (np.vstack([np.eye(n - m), z[:, order]]) for z in (whitened[:regressors], whitened))
    fewer, more = (np.diag(np.linalg.qr(stack, mode="r")) for stack in stacks)
    count, wilks = np.arange(1, n - m + 1), np.cumprod((fewer / more) ** 2)
    joint = _wilks_tail(wilks, q - regressors, m - regressors, count) * comb(m + count, count)
    kept = kept.copy()
    kept[left[order[: count[joint > LEVEL].max(initial=0)]]] = True
    return kept


def _wilks_tail(wilks: Array, d: int, df: int, count: Indices) -> Array:
    """Rao's F approximation, which is exact for up to two responses or two rows."""
    power = np.sqrt(np.maximum((d * count) ** 2 - 4, 1) / np.maximum(d * d + count**2 - 5, 1))
    error_df = power * (df + (count - d - 1) / 2) - d * count / 2 + 1
    error_df = np.maximum(error_df, LEAST_DF)
    return betainc(error_df / 2, d * count / 2, np.minimum(wilks, 1) ** (1 / power))


def trimmed_root(columns: Array) -> Array:
    """The ellipsoid of all rows but those that tests reject: for data too tied for a half."""
    weights = bounding_weights(columns)
    root, size = fitted(columns, settle(columns, weights == 1, TAIL))
    return root if size > 0 else fitted(columns, weights)[0]


def adjusted_pvalues(columns: Array, kept: Mask, alpha: float) -> Array:
    """p-values adjusted for all n tests, once the clean set has grown from `kept`."""
    p, n = len(columns) - 1, len(kept)
    tail = -np.expm1(np.log1p(-min(alpha, LEVEL)) / n)
    kept = readmitted(columns, 1, settle(columns, kept, max(TAIL, tail)))
    kept = settle(columns, kept, tail)
    # By the Beta law for kept rows, and by the F law for the others.
    shares = _shares(squared_distances(columns, fitted(columns, kept)[0]), kept)
    return sidak(betainc(np.maximum(kept.sum() - kept - p, LEAST_DF) / 2, p / 2, 1 - shares), n)
