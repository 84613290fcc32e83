"""Quantiles, consistency factors and p-values under the normal law."""

import functools

import numpy as np
from scipy.special import chdtr, chdtri

from sm_robust.kernels.arrays import Array


def chi2_quantile(level: float, p: int) -> float:
    return float(chdtri(p, 1 - level))


@functools.lru_cache
def truncation_factor(share: float, p: int) -> float:
    """What the covariance of a normal's central `share` must be multiplied by."""
    return share / float(chdtr(p + 2, chi2_quantile(share, p))) if share < 1 else 1.0


def sidak(pvalues: Array, n: int) -> Array:
    """Sidak's adjustment for n tests."""
    with np.errstate(divide="ignore"):
        return -np.expm1(n * np.log1p(-pvalues))


def sidak_level(alpha: float, n: float) -> float:
    """The level of each of n tests that together have the level alpha."""
    return float(-np.expm1(np.log1p(-alpha) / n))
