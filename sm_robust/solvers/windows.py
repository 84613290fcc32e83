"""The best h values in one dimension, which are consecutive once sorted."""

import numpy as np

from sm_robust.core.tolerances import SAME_MINIMUM
from sm_robust.kernels.arrays import Array


def least_variance_window(ordered: Array, h: int) -> int:
    """Where the h sorted values with the least variance begin. h must exceed n / 2."""
    # Every window holds the median. Sums that run outward from it never meet an
    # outlier that is not in their window, and so lose no digits to one.
    n = len(ordered)
    x = ordered - ordered[n - h]

    def window_sums(values: Array) -> Array:
        below = np.append(np.cumsum(values[: n - h][::-1])[::-1], 0.0)
        return below + np.cumsum(values[n - h :])[2 * h - n - 1 :]

    return _middle_of_lowest(window_sums(x * x) - window_sums(x) ** 2 / h)


def shortest_window(ordered: Array, h: int) -> int:
    """Where the h sorted values with the least range begin."""
    return _middle_of_lowest(ordered[h - 1 :] - ordered[: len(ordered) - h + 1])


def _middle_of_lowest(sizes: Array) -> int:
    ties = np.flatnonzero(sizes <= sizes.min() + SAME_MINIMUM * abs(sizes.min()))
    return int(ties[(len(ties) - 1) // 2])
