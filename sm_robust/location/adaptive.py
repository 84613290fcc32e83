"""Statistics of a sample's shape, and Hogg's estimators, which choose by them.

A sample of equal values has no shape, and gets the normal's.
"""

from typing import Any

import numpy as np

from sm_robust.inputs.axes import NanPolicy, reduce_samples
from sm_robust.kernels.arrays import Array
from sm_robust.location.m_estimates import one_huber_step
from sm_robust.location.order_statistics import mean_between, outer_mean, trimmed
from sm_robust.scale.ordered import finite, in_units, medians

NORMAL_Q = 2.5852  # Hogg's Q at the normal.
DIGITS = 10  # Rounding error must not move a statistic across a threshold that it equals.


def _centred(rows: Array) -> tuple[Array, Array]:
    """Deviations from the mean over half the range, whose powers cannot overflow, and that unit."""
    rows = finite(rows)
    units = rows[:, -1] / 2 - rows[:, 0] / 2
    u = in_units(rows - medians(rows)[:, None], units)
    return u - np.einsum("ki->k", u)[:, None] / u.shape[1], units


def _moments(rows: Array) -> tuple[Array, Array]:
    """Skewness and kurtosis."""
    (u, units), n = _centred(rows), rows.shape[1]
    squares = u * u
    variances = np.where(units > 0, np.einsum("ki->k", squares) / n, 1.0)
    third = np.einsum("ki,ki->k", squares, u) / n
    fourth = np.einsum("ki,ki->k", squares, squares) / n
    return third / variances**1.5, np.where(units > 0, fourth / variances**2, 3.0)


def _tail_weight(rows: Array) -> Array:
    rows = finite(rows)
    outer, inner = (
        mean_between(rows, 1 - share, 1) - mean_between(rows, 0, share) for share in (0.05, 0.5)
    )
    return np.divide(outer, inner, out=np.full(len(rows), NORMAL_Q), where=rows[:, -1] > rows[:, 0])


def skewness(x: Any, axis: int | None = 0, nan_policy: NanPolicy = "propagate") -> Any:
    """m3 / m2^1.5, as `scipy.stats.skew`, at any magnitude.

    Parameters
    ----------
    x
        An array, series or frame of samples.
    axis
        The axis along which each sample lies, or None for all values.
    nan_policy
        "propagate", "omit" or "raise", as in SciPy.

    Returns
    -------
    float or ndarray
        One value for each sample.

    Examples
    --------
    >>> print(f"{skewness([0.0, 0.0, 3e200]):.4f}")
    0.7071
    """
    return reduce_samples(lambda rows: _moments(rows)[0], x, axis, nan_policy)


def kurtosis(x: Any, axis: int | None = 0, nan_policy: NanPolicy = "propagate") -> Any:
    """m4 / m2^2, which is 3 for a normal.

    Parameters
    ----------
    x
        An array, series or frame of samples.
    axis
        The axis along which each sample lies, or None for all values.
    nan_policy
        "propagate", "omit" or "raise", as in SciPy.

    Returns
    -------
    float or ndarray
        One value for each sample.

    Examples
    --------
    >>> print(f"{kurtosis([0.0, 0.0, 3.0]):.4f}")
    1.5000
    """
    return reduce_samples(lambda rows: _moments(rows)[1], x, axis, nan_policy)


def hogg_q(x: Any, axis: int | None = 0, nan_policy: NanPolicy = "propagate") -> Any:
    """Tail weight: the gap between the outer 5% means, over that between the halves' means.

    It is 2.58 for a normal.

    From Stigler (1977).

    Parameters
    ----------
    x
        An array, series or frame of samples.
    axis
        The axis along which each sample lies, or None for all values.
    nan_policy
        "propagate", "omit" or "raise", as in SciPy.

    Returns
    -------
    float or ndarray
        One value for each sample.

    Examples
    --------
    >>> print(f"{hogg_q(range(20)):.2f}")
    1.90
    """
    return reduce_samples(_tail_weight, x, axis, nan_policy)


def bias(x: Any, axis: int | None = 0, nan_policy: NanPolicy = "propagate", *, truth: float) -> Any:
    """Stigler's coefficient of bias, (mean - truth) / s, with s the standard deviation.

    From Stigler (1977).

    Parameters
    ----------
    x
        An array, series or frame of samples.
    axis
        The axis along which each sample lies, or None for all values.
    nan_policy
        "propagate", "omit" or "raise", as in SciPy.
    truth
        The true value.

    Returns
    -------
    float or ndarray
        One value for each sample.

    Examples
    --------
    >>> print(f"{bias([1.0, 2.0, 3.0], truth=0):.2f}")
    2.00
    """

    def estimate(rows: Array) -> Array:
        (u, units), gaps = _centred(rows), rows.mean(axis=1) - truth
        deviations = units * np.sqrt(np.einsum("ki,ki->k", u, u) / max(rows.shape[1] - 1, 1))
        with np.errstate(divide="ignore"):
            return np.divide(gaps, deviations, out=np.zeros(len(rows)), where=gaps != 0)

    return reduce_samples(estimate, x, axis, nan_policy)


def hogg_t1(x: Any, axis: int | None = 0, nan_policy: NanPolicy = "propagate") -> Any:
    """The outmean if Q < 2, the mean to 2.6, the 3/16 trimmed mean to 3.2, and then the 3/8.

    From Stigler (1977).

    Parameters
    ----------
    x
        An array, series or frame of samples.
    axis
        The axis along which each sample lies, or None for all values.
    nan_policy
        "propagate", "omit" or "raise", as in SciPy.

    Returns
    -------
    float or ndarray
        One value for each sample.

    Examples
    --------
    >>> print(f"{hogg_t1([*range(19), 1000]):.2f}")
    9.50
    """

    def estimate(rows: Array) -> Array:
        q, rows = _tail_weight(rows).round(DIGITS), finite(rows)
        choices = [outer_mean(rows), trimmed(rows, 0), trimmed(rows, 3 / 16)]
        return np.select([q < 2, q <= 2.6, q <= 3.2], choices, trimmed(rows, 3 / 8))

    return reduce_samples(estimate, x, axis, nan_policy)


def hogg_t2(x: Any, axis: int | None = 0, nan_policy: NanPolicy = "propagate") -> Any:
    """The outmean if abs(skewness) < 1, the 10% trimmed mean if < 2, and then the 25%.

    From Hogg's discussion of Stigler (1977).

    Parameters
    ----------
    x
        An array, series or frame of samples.
    axis
        The axis along which each sample lies, or None for all values.
    nan_policy
        "propagate", "omit" or "raise", as in SciPy.

    Returns
    -------
    float or ndarray
        One value for each sample.

    Examples
    --------
    >>> print(f"{hogg_t2([*range(19), 1000]):.2f}")
    9.50
    """

    def estimate(rows: Array) -> Array:
        skew, rows = np.abs(_moments(rows)[0]).round(DIGITS), finite(rows)
        choices = [outer_mean(rows), trimmed(rows, 0.1)]
        return np.select([skew < 1, skew < 2], choices, trimmed(rows, 0.25))

    return reduce_samples(estimate, x, axis, nan_policy)


def adaptive_huber(x: Any, axis: int | None = 0, nan_policy: NanPolicy = "propagate") -> Any:
    """Hogg's one-step Huber estimate, whose k falls as the sample looks less normal.

    k is 2.0 if abs(skewness) < 1 and kurtosis < 4, else 1.5 if they are below 2 and 8,
    and else 1.2. Hogg gives no thresholds. Those on skewness are his for T2.

    From Hogg's discussion of Stigler (1977).

    Parameters
    ----------
    x
        An array, series or frame of samples.
    axis
        The axis along which each sample lies, or None for all values.
    nan_policy
        "propagate", "omit" or "raise", as in SciPy.

    Returns
    -------
    float or ndarray
        One value for each sample.

    Examples
    --------
    >>> print(f"{adaptive_huber([*range(19), 1000]):.2f}")
    9.50
    """

    def estimate(rows: Array) -> Array:
        skew, kurt = np.abs(_moments(rows)).round(DIGITS)
        k = np.select([(skew < 1) & (kurt < 4), (skew < 2) & (kurt < 8)], [2.0, 1.5], 1.2)
        return one_huber_step(rows, k[:, None])

    return reduce_samples(estimate, x, axis, nan_policy)
