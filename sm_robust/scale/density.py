"""The density of errors at a quantile, which the variance of L1 and Boscovich needs."""

import math

import numpy as np
from scipy.special import expit, logit, ndtri
from statsmodels.regression import quantile_regression as stock

from sm_robust.core.design import CountedValues, Rows
from sm_robust.core.problem import Problem
from sm_robust.core.tolerances import TIED
from sm_robust.inputs.options import check_choice
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.levels import level_sums
from sm_robust.kernels.select import counted_quantiles

UNDERFLOW = 37.0  # Further out, the normal density nears the smallest double.


# The window has so many rows a side, if it can without going further than this in the logit.
FEWEST, WIDEST = 6.0, 1.5

# A width from m rows gives errors that need a factor of 1 + this / m.
NOISE = 1.5

# The rows' worth of the common density that a level is lent, if its own is higher, or lower.
LENT_DOWN, LENT_UP = 20.0, 0.25

# In steps squared: that of a difference of two rounded numbers. With it a difference of one step
# between two levels is never significant, and one of two steps can be.
GRID_VARIANCE = 1 / 6

# With fewer rows beyond the quantile, the estimate is about the largest row, whose spread levels
# off where the formula's goes on. The power is fitted to the `quantile-tails` benchmark.
FEW_BEYOND, LEVELLING = 5, 0.4

# A level's quantile is surely on its step from so many standard errors inside it.
SURE = 4.0


def _bandwidth(n: float, q: float) -> float:
    z = float(ndtri(q))
    shape = 1.5 * math.exp(-z * z) / (2 * math.pi) / (2 * z * z + 1)
    return (float(ndtri(0.975)) ** 2 * shape / n) ** (1 / 3)


def hall_sheather(n: float, q: float) -> float:
    """The bandwidth in probability (Hall and Sheather 1988), halved until it fits in (0, 1)."""
    width = _bandwidth(n, q)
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


def sparsity(resid: Array | CountedValues, q: float, narrowing: float = 1.0) -> float:
    """1 / f, as the slope of the residuals' quantile function (Siddiqui 1960)."""
    values, counts = resid if isinstance(resid, CountedValues) else (resid, None)
    width = hall_sheather(len(values) if counts is None else counts.sum(), q) * narrowing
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


def _side(sizes: Array, counts: Array | None, wanted: float) -> tuple[float, float]:
    """How far so many of the residuals on one side reach, and how many of them there are.

    The farthest one is left out, if there is another.
    """
    total = len(sizes) if counts is None else counts.sum()
    if total == 0:
        return 0.0, 0.0
    count = max(min(wanted, total - 1), min(total, 1.0))
    level = (count - 1) / (total - 1) if total > 1 else 0.0
    return float(
        quantiles(sizes if counts is None else CountedValues(sizes, counts), [level])[0]
    ), count


def window_densities(resid: Array, rows: Problem, q: float, basis: int) -> Array:
    """Each row's share of Powell's (1991) estimate of f: is it within a window about the fit?

    The window is even in the logit of the quantile, on which scale an exponential tail is
    straight. `basis` of the residuals are 0 by construction.
    """
    n, counts, zeros = rows.design.n, rows.counts, resid == 0
    spare, spread = max(n - basis, 1), q * (1 - q)
    half = min(max(_bandwidth(spare, q), FEWEST / spare) / spread, WIDEST)
    wanted = spare * np.abs(expit(logit(q) + np.array([-half, half])) - q)
    (low, below), (high, above) = (
        _side(sign * resid[side], None if counts is None else counts[side], count)
        for sign, side, count in zip((-1, 1), (resid < 0, resid > 0), wanted, strict=True)
    )
    share = min((below + above) / spare, 1.0)
    inside = ((resid >= -low * (1 + TIED)) & (resid <= high * (1 + TIED))).astype(float)
    # Those of the basis get the mean share.
    inside[zeros] = 1 - (1 - share) * min(basis / max(rows.tally(zeros), 1), 1.0)
    ends = np.clip([q - below / spare, q + above / spare], spread / n, 1 - spread / n)
    straightening = spread * np.diff(logit(ends))[0] / np.diff(ends)[0]
    # Inverting a matrix of few rows overstates the variance, and a noisy width widens the tails.
    small_sample = (1 + basis * (1 - share) / (share * n)) / (1 + NOISE / (below + above))
    small_sample /= min(n * min(q, 1 - q) / FEW_BEYOND, 1.0) ** LEVELLING
    width = low + high + grid_step(resid, rows, basis)
    return _pooled(inside, rows) * straightening * small_sample / width


def _pooled(inside: Array, rows: Problem) -> Array:
    """A level with few rows in the window borrows the common density, most if its own is higher.

    In a tail the fit runs through such a level's last row, and the next ones are nearer than usual.
    """
    counts = rows.counted(np.ones(rows.n))
    mean = counts @ inside / counts.sum()
    for factor in rows.factors:
        seen, expected = (
            np.bincount(factor.codes, counts * values)[factor.codes] for values in (inside, mean)
        )
        lent = np.where(seen > expected, LENT_DOWN, LENT_UP)
        ratio = (seen + lent) / (expected + lent)
        inside = np.where(
            seen > expected,
            inside * ratio * expected / np.maximum(seen, TIED),
            inside + mean * (ratio - seen / expected),
        )
    return inside


def grid_step(resid: Array, rows: Problem, basis: int) -> float:
    """The distance to the next response, of those that tie on the fit. It is 0 without ties."""
    zeros = resid == 0
    if np.count_nonzero(zeros) <= basis and rows.copies is None:
        return 0.0
    tied, times = np.unique(rows.endog[zeros], return_inverse=True)
    tied = tied[np.bincount(times, None if rows.copies is None else rows.copies[zeros]) > 1]
    if rows.tally(zeros) <= basis or not len(tied):
        return 0.0
    values = np.concatenate([[-np.inf], np.unique(rows.endog), [np.inf]])
    places = values.searchsorted(tied)
    steps = np.minimum(tied - values[places - 1], values[places + 1] - tied)
    units = CountedValues(rows.resid_units * np.ones(rows.n), rows.counted(np.ones(rows.n)))
    return float(np.median(steps) / quantiles(units, [0.5])[0])


def grid_root(resid: Array, rows: Problem, q: float) -> Array:
    """A root of the covariance that ties add: each level's quantile may fall on the next step."""
    if not (step := grid_step(resid, rows, rows.p)):
        return np.zeros((rows.p, 0))
    codes = [factor.codes for factor in rows.factors if factor.columns] or [
        np.zeros(rows.n, np.intp)
    ]
    root, counts = rows.design.plain_root(), rows.counted(np.ones(rows.n))
    squares = counts if rows.sizes is None else counts**2
    lines = np.vstack(
        [
            [(q - (resid < 0)) * counts, ((resid <= 0) - q) * counts, squares],
            rows.columns * counts * rows.ones,
        ]
    )
    below, above, sizes, *sums = np.vstack(
        [level_sums(own, int(own.max()) + 1, lines) for own in codes]
    ).T
    margins = np.minimum(below, above) / np.sqrt(q * (1 - q) * np.maximum(sizes, TIED))
    return math.sqrt(GRID_VARIANCE) * step * root.T @ root @ (sums * (SURE - margins).clip(0, 1))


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


def statsmodels_window(
    resid: Array, y: Array, q: float, kernel: str, bandwidth: str
) -> tuple[float, float]:
    """The density at 0 as `QuantReg` estimates it, and its bandwidth."""
    rules = {
        "hsheather": stock.hall_sheather,
        "bofinger": stock.bofinger,
        "chamberlain": stock.chamberlain,
    }
    check_choice("bandwidth", bandwidth, rules)
    check_choice("kernel", kernel, stock.kernels)
    share, (low, high) = rules[bandwidth](len(resid), q), quantiles(resid, [0.25, 0.75])
    width = min(y.std(), (high - low) / 1.34) * (ndtri(q + share) - ndtri(q - share))
    if not width > 0:
        raise ValueError(
            "That kernel's window is empty, or passes the data. Use the default errors."
        )
    return float(stock.kernels[kernel](resid / width).mean() / width), float(width)
