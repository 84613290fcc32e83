"""Outliers among few rows, which must stand out together."""

import numpy as np
from scipy.special import betainc, comb

from sm_robust.core.rank import inverse_root
from sm_robust.kernels.arrays import Array, Indices, Mask

ROWS_PER_COLUMN = 4  # Fewer rows are few: see `has_few_rows`.
LEAST_DF = 1e-9  # The Beta law needs positive degrees of freedom.

# The usual level, and that for several rows in several responses, which are tight in more ways.
LEVEL, SEVERAL = 0.05, 0.02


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
    kept[
        left[
            order[
                : count[
                    joint > np.where(np.minimum(count, q - regressors) == 1, LEVEL, SEVERAL)
                ].max(initial=0)
            ]
        ]
    ] = True
    return kept


def _wilks_tail(wilks: Array, d: int, df: int, count: Indices) -> Array:
    """Rao's F approximation, which is exact for up to two responses or two rows."""
    power = np.sqrt(np.maximum((d * count) ** 2 - 4, 1) / np.maximum(d * d + count**2 - 5, 1))
    error_df = power * (df + (count - d - 1) / 2) - d * count / 2 + 1
    error_df = np.maximum(error_df, LEAST_DF)
    return betainc(error_df / 2, d * count / 2, np.minimum(wilks, 1) ** (1 / power))
