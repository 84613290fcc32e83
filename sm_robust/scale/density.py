"""The density of errors at a quantile, which the variance of L1 and Boscovich needs."""

import math

import numpy as np
from scipy.special import ndtri

from sm_robust.core.design import CountedValues, Rows
from sm_robust.core.tolerances import TIED
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.select import counted_quantiles

UNDERFLOW = 37.0  # Further out, the normal density nears the smallest double.


def hall_sheather(n: float, q: float) -> float:
    """The bandwidth in probability (Hall and Sheather 1988), halved until it fits in (0, 1)."""
    z = float(ndtri(q))
    shape = 1.5 * math.exp(-z * z) / (2 * math.pi) / (2 * z * z + 1)
    width = (float(ndtri(0.975)) ** 2 * shape / n) ** (1 / 3)
    while not width < min(q, 1 - q):
        width /= 2
    return width


def quantiles(values: Array | CountedValues, levels: list[float]) -> Array:
    """NumPy's default quantiles, by one sort, which is faster than its selection."""
    if isinstance(values, CountedValues):
        return counted_quantiles(*values, levels)
    ordered, places = np.sort(values), np.multiply(levels, len(values) - 1)
    below = places.astype(int)
    above = np.minimum(below + 1, len(values) - 1)
    return ordered[below] + (places - below) * (ordered[above] - ordered[below])


def sparsity(resid: Array | CountedValues, q: float) -> float:
    """1 / f, as the slope of the residuals' quantile function (Siddiqui 1960)."""
    values, counts = resid if isinstance(resid, CountedValues) else (resid, None)
    width = hall_sheather(len(values) if counts is None else counts.sum(), q)
    low, high = quantiles(resid, [q - width, q + width])
    # Ties can fill the whole window, and then the normal's slope stands in.
    return float(
        (high - low) / (2 * width)
        or math.sqrt(2 * math.pi) * np.average(np.abs(values), weights=counts)
    )


def off_basis(resid: Array, count: int, rows: Rows | None = None) -> Array | CountedValues:
    """The residuals less the `count` that a vertex sets to zero."""
    if rows is None or rows.counts is None:
        return np.delete(resid, np.flatnonzero(resid == 0)[:count])
    zeros = resid == 0
    return CountedValues(resid, rows.counts * (1 - zeros * count / rows.tally(zeros)))


def window_densities(resid: Array, rows: Rows, q: float) -> Array:
    """Each row's share of Powell's (1991) estimate of f: is it within that window of quantiles?"""
    left, zeros, p = off_basis(resid, rows.p, rows), resid == 0, rows.p
    n = len(resid) if rows.counts is None else rows.counts.sum()
    share = 2 * hall_sheather(left.counts.sum() if isinstance(left, CountedValues) else n - p, q)
    slope = sparsity(left, q)
    inside = (np.abs(resid) <= share * slope / 2 * (1 + TIED)).astype(float)
    # p of the zeros are there by construction, so they get the mean share.
    inside[zeros] = 1 - (1 - share) * p / rows.tally(zeros)
    # Inverting a matrix of so few rows would overstate the variance by about this much.
    inside *= (1 + p * (1 - share) / (share * n)) / (share * slope)
    return inside


def kernel_densities(resid: Array, q: float) -> Array:
    """The same under a normal kernel, with the wide bandwidth that quantreg gives it."""
    width = hall_sheather(len(resid), q)
    low, high = quantiles(resid, [0.25, 0.75])
    deviation = float(resid.std(ddof=1))
    bandwidth = (ndtri(q + width) - ndtri(q - width)) * (
        min(deviation, (high - low) / 1.34) or deviation
    )
    densities = np.minimum(np.abs(resid) / bandwidth, UNDERFLOW)
    densities *= -0.5 * densities
    np.exp(densities, out=densities)
    return densities / (bandwidth * math.sqrt(2 * math.pi))
