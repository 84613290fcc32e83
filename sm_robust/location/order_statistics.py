"""Locations that weigh the sorted values, and Short's rule."""

import math
from typing import Any

import numpy as np

from sm_robust.core.tolerances import TIED
from sm_robust.inputs.axes import NanPolicy, reduce_samples
from sm_robust.kernels.arrays import Array
from sm_robust.scale.ordered import finite, medians, pair_order_statistics


def mean_between(rows: Array, low: float, high: float) -> Array:
    """The mean of sorted values between two fractions, with fractional weights at the ends."""
    n = rows.shape[1]
    first, last = math.floor(n * low + TIED), math.ceil(n * high - TIED)
    edges = np.clip(np.arange(first, last + 1), n * low, n * high)
    return np.einsum("ki,i->k", rows[:, first:last], np.diff(edges) / (edges[-1] - edges[0]))


def trimmed(rows: Array, proportion: float) -> Array:
    return mean_between(rows, proportion, 1 - proportion) if proportion < 0.5 else medians(rows)


def outer_mean(rows: Array) -> Array:
    return mean_between(rows, 0, 0.25) / 2 + mean_between(rows, 0.75, 1) / 2


def mean(x: Any, axis: int | None = 0, nan_policy: NanPolicy = "propagate") -> Any:
    """The arithmetic mean.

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
    >>> float(mean([1.0, 2.0, 9.0]))
    4.0
    """
    return reduce_samples(
        lambda rows: np.einsum("ki->k", rows) / rows.shape[1], x, axis, nan_policy, sort=False
    )


def median(x: Any, axis: int | None = 0, nan_policy: NanPolicy = "propagate") -> Any:
    """The median.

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
    >>> float(median([1.0, 2.0, 9.0]))
    2.0
    """
    return reduce_samples(medians, x, axis, nan_policy)


def trimmed_mean(
    x: Any, axis: int | None = 0, nan_policy: NanPolicy = "propagate", *, proportion: float = 0.1
) -> Any:
    """The mean with `proportion` cut from each end, and a value in part where that falls in it.

    `scipy.stats.trim_mean` and R's `mean(trim =)` round the count down instead.

    From Stigler (1977).

    Parameters
    ----------
    x
        An array, series or frame of samples.
    axis
        The axis along which each sample lies, or None for all values.
    nan_policy
        "propagate", "omit" or "raise", as in SciPy.
    proportion
        The share that is cut from each end.

    Returns
    -------
    float or ndarray
        One value for each sample.

    Examples
    --------
    >>> float(trimmed_mean([0.0, 2.0, 4.0, 6.0, 16.0], proportion=0.1))
    5.0
    """
    if not 0 <= proportion <= 0.5:
        raise ValueError(f"proportion must be from 0 to 0.5; got {proportion!r}.")
    return reduce_samples(lambda rows: trimmed(rows, proportion), x, axis, nan_policy)


def outmean(x: Any, axis: int | None = 0, nan_policy: NanPolicy = "propagate") -> Any:
    """The mean of the two outer quarters, which suits light tails (Stigler 1977).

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
    >>> float(outmean([0.0, 1.0, 2.0, 10.0]))
    5.0
    """
    return reduce_samples(outer_mean, x, axis, nan_policy)


def edgeworth(x: Any, axis: int | None = 0, nan_policy: NanPolicy = "propagate") -> Any:
    """(5 Q1 + 6 median + 5 Q3) / 16, with the quartiles of R's `quantile(type = 2)`.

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
    >>> float(edgeworth([0.0, 1.0, 2.0, 10.0]))
    2.59375
    """

    def estimate(rows: Array) -> Array:
        n = rows.shape[1]
        low, high = (n - 1) // 4, n // 4
        quartiles = rows[:, [low, high, -1 - low, -1 - high]]
        return (quartiles * (5 / 32)).sum(axis=1) + medians(rows) * (6 / 16)

    return reduce_samples(estimate, x, axis, nan_policy)


def hodges_lehmann(x: Any, axis: int | None = 0, nan_policy: NanPolicy = "propagate") -> Any:
    """The median of (x[i] + x[j]) / 2 over i <= j, without forming the pairs.

    In R: the estimate of `wilcox.test(conf.int = TRUE)`.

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
    >>> float(hodges_lehmann([1.0, 2.0, 9.0]))
    3.5
    """

    def estimate(rows: Array) -> Array:
        pairs = rows.shape[1] * (rows.shape[1] + 1) // 2
        halves = finite(rows) / 2
        ranks = {(pairs - 1) // 2, pairs // 2}
        return np.mean([pair_order_statistics(halves, 1.0, rank) for rank in ranks], axis=0)

    return reduce_samples(estimate, x, axis, nan_policy)


def short(
    x: Any, axis: int | None = 0, nan_policy: NanPolicy = "propagate", *,
    limits: tuple[float, ...] = (1.0, 0.5),
) -> Any:  # fmt: skip
    """Short's rule of 1763: average the mean and the means of the values within each limit of it.

    The limits are in the data's units, which were his seconds of arc. One that holds no
    value is passed over.

    From Stigler (1977).

    Parameters
    ----------
    x
        An array, series or frame of samples.
    axis
        The axis along which each sample lies, or None for all values.
    nan_policy
        "propagate", "omit" or "raise", as in SciPy.
    limits
        The distances from the mean, in the data's units.

    Returns
    -------
    float or ndarray
        One value for each sample.

    Examples
    --------
    >>> float(short([8.0, 8.5, 8.5, 9.0, 11.0], limits=(1.0,)))
    8.75
    """

    def estimate(rows: Array) -> Array:
        center = rows.mean(axis=1)
        with np.errstate(invalid="ignore"):
            deviations = rows - center[:, None]
        total, used = np.zeros(len(rows)), np.ones(len(rows))
        for limit in limits:
            near = np.abs(deviations) <= limit
            counts = near.sum(axis=1)
            total += np.sum(deviations, axis=1, where=near) / np.maximum(counts, 1)
            used += counts > 0
        return center + total / used

    return reduce_samples(estimate, x, axis, nan_policy, sort=False)
