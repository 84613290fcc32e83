"""Order statistics, without sorting."""

import numpy as np

from sm_robust.linalg.compiled import Array, in_kernels, kernel, leaf


@leaf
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


@leaf
def _move_below(values: Array, pivot: float, or_equal: np.bool_) -> int:
    count = np.uintp(0)
    for i in range(len(values)):
        value = values[i]
        values[i] = values[count]
        values[count] = value
        count += np.uintp((value < pivot) | (or_equal & (value == pivot)))
    return np.intp(count)  # type: ignore[return-value]


@leaf
def median_in_place(values: Array) -> float:
    lower, upper = select_pair(values, (len(values) - 1) // 2)
    return lower if len(values) % 2 else 0.5 * lower + 0.5 * upper


@leaf
def count_below(values: Array, cut: float) -> int:
    count = 0
    for i in range(len(values)):
        count += values[i] < cut
    return count


@kernel
def smallest_marks(sizes: Array, count: int) -> Array:
    """1 for the `count` smallest of some sizes, and 0 for the rest. Earlier rows win ties.

    Counting vectorises and selection does not, so the cut is first sought by
    interpolating between counts.
    """
    n, marks = len(sizes), np.empty(len(sizes))
    a, b, c = sizes[0], sizes[n // 2], sizes[n - 1]
    cut = max(min(a, b), min(max(a, b), c))
    low, high, at_low, at_high, below = 0.0, np.inf, 0, n, -1
    for turn in range(30):
        below = count_below(sizes, cut)
        if below == count:
            break
        if below < count:
            low, at_low = cut, below
        else:
            high, at_high = cut, below
        share = 0.5 if turn % 4 == 3 else (count - at_low) / (at_high - at_low)
        cut = low + (high - low) * share if high < np.inf else low * (1.3 + turn * turn)
    if below != count:
        cut = select_pair(sizes.copy(), count - 1)[0]
        below = count_below(sizes, cut)
    for i in range(n):
        marks[i] = sizes[i] < cut
    for i in range(n if below < count else 0):
        if below < count and sizes[i] == cut:
            marks[i] = 1.0
            below += 1
    return marks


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
