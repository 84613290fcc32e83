"""Order statistics, without sorting."""

import numpy as np

from sm_robust.linalg.compiled import Array, in_kernels, kernel


@kernel
def select_pair(values: Array, k: int) -> tuple[float, float]:
    """The k-th smallest value, from 0, and the next. Reorders `values`.

    Quickselect with a branch-free partition: mispredicted comparisons would
    cost more than all the rest.
    """
    low, high, ceiling = 0, len(values), np.inf
    while True:
        a, b, c = values[low], values[(low + high) // 2], values[high - 1]
        pivot = max(min(a, b), min(max(a, b), c))
        split = _move_below(values[low:high], pivot, np.bool_(False)) + low
        if k < split:
            high, ceiling = split, pivot
        elif split > low:
            low = split
        else:
            # The pivot is the smallest value left: step over its copies.
            low += max(_move_below(values[low:high], pivot, np.bool_(True)), 1)
            if k + 1 < low:
                return pivot, pivot
            if k < low:
                for i in range(low, high):
                    ceiling = min(ceiling, values[i])
                return pivot, ceiling


@kernel
def _move_below(values: Array, pivot: float, or_equal: np.bool_) -> int:
    count = np.uintp(0)
    for i in range(len(values)):
        value = values[i]
        values[i] = values[count]
        values[count] = value
        count += np.uintp((value < pivot) | (or_equal & (value == pivot)))
    return np.intp(count)  # type: ignore[return-value]


@kernel
def median_in_place(values: Array) -> float:
    lower, upper = select_pair(values, (len(values) - 1) // 2)
    return lower if len(values) % 2 else 0.5 * lower + 0.5 * upper


def _median_size(values: Array) -> float:
    sizes = np.empty(len(values))
    for i in range(len(values)):
        sizes[i] = abs(values[i])
    return median_in_place(sizes)


@in_kernels(_median_size)
def median_size(values: Array) -> float:
    """The median of the absolute values."""
    sizes, middle = np.abs(values), len(values) // 2
    sizes.partition(middle)
    return float(sizes[middle] if len(values) % 2 else (sizes[middle] + sizes[:middle].max()) / 2)
