"""Order statistics, without sorting."""

from functools import singledispatch

import numpy as np

from sm_robust.kernels.arrays import Array
from sm_robust.kernels.compiled import in_kernels, kernel, leaf

# After this many counts, as with ties at the cut, selection is quicker than counting on.
COUNTS = 30


@leaf
def select_pair(values: Array, k: int) -> tuple[float, float]:
    """The k-th smallest value, from 0, and the next. Reorders `values`.

    Quickselect with a branch-free partition: mispredicted comparisons would
    cost more than all the rest.
    """
    low, high, ceiling, luck = 0, len(values), np.inf, 0
    while True:
        # Pivots from fixed places would take quadratic time on sorted or V-shaped values.
        luck, third = (luck * 1_103_515_245 + 12_345) & 0x7FFFFFFF, (high - low) // 3
        first = low + (luck * max(third, 1) >> 31)
        a, b, c = values[first], values[first + third], values[first + 2 * third]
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
def count_below(values: Array, cut: float) -> int:
    count = 0
    for i in range(len(values)):
        count += values[i] < cut
    return count


@leaf
def _cut_below(sizes: Array, count: int) -> float:
    """A cut with exactly `count` sizes below it, or -1 if none is found soon.

    Counting vectorises and selection does not, so this interpolates between counts.
    """
    n = len(sizes)
    a, b, c = sizes[n // 5], sizes[n // 2], sizes[n - 1 - n // 5]
    cut, low, high, at_low, at_high = max(min(a, b), min(max(a, b), c)), 0.0, np.inf, 0, n
    for turn in range(COUNTS):
        below = count_below(sizes, cut)
        if below == count:
            return cut
        if below < count:
            low, at_low = cut, below
        else:
            high, at_high = cut, below
        share = 0.5 if turn % 4 == 3 else (count - at_low) / (at_high - at_low)
        cut = low + (high - low) * share if high < np.inf else low * (1.3 + turn * turn)
    return -1.0


@leaf
def select_size(sizes: Array, k: int) -> float:
    """The k-th smallest, from 0, of values that are not negative. May reorder them."""
    cut, largest = _cut_below(sizes, k + 1), 0.0
    if cut < 0:
        return select_pair(sizes, k)[0]
    for i in range(len(sizes)):
        size = sizes[i] if sizes[i] < cut else 0.0
        largest = size if size > largest else largest
    return largest


@kernel
def smallest_marks(sizes: Array, count: int) -> Array:
    """1 for the `count` smallest of some sizes, and 0 for the rest. Earlier rows win ties."""
    n, marks, cut, below = len(sizes), np.empty(len(sizes)), _cut_below(sizes, count), count
    if cut < 0:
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
    lower, upper = select_pair(sizes, (len(sizes) - 1) // 2)
    return lower if len(sizes) % 2 else 0.5 * lower + 0.5 * upper


@in_kernels(_median_size)
@singledispatch
def median_size(values: Array) -> float:
    """The median of the absolute values."""
    sizes, middle = np.abs(values), len(values) // 2
    sizes.partition(middle)
    return float(sizes[middle] if len(values) % 2 else (sizes[middle] + sizes[:middle].max()) / 2)


def counted_quantiles(values: Array, counts: Array, levels: list[float]) -> Array:
    """NumPy's default quantiles of the values repeated: means over one unit of count.

    So they move smoothly with counts that are not whole.
    """
    order = values.argsort()
    ordered, ends = values[order], counts[order].cumsum()
    quantiles = np.empty(len(levels))
    for k, start in enumerate(np.multiply(levels, max(ends[-1] - 1, 0.0))):
        low, high = ends.searchsorted([start, start + 1], "right")
        shares = np.diff(np.minimum(ends[low : high + 1], start + 1), prepend=start)
        # From the lowest, so that equal values give themselves exactly.
        quantiles[k] = (
            ordered[low] + shares @ (ordered[low : high + 1] - ordered[low]) / shares.sum()
        )
    return quantiles
