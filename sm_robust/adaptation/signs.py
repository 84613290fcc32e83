"""The compiled checks that every fit makes. They only raise suspicions, and must cost little."""

import math

import numpy as np

from sm_robust.core.tolerances import TINY
from sm_robust.kernels.arrays import Array, Mask
from sm_robust.kernels.compiled import kernel, leaf

# A gap is measured against the span from this quantile up to it.
BULK = 0.3

# Squares of standardised residuals are cut off at 2.5^2, so that no few rows decide. Beyond
# 14 scales a row at the end of a regressor is an outlier, not a sign of noise.
CLIPPED, WILD = 6.25, 14.0

# The ends of a regressor begin so many standard deviations out: a third and a fifteenth of
# normal rows.
ENDS = (0.5, 1.5, -0.5, -1.5)

# A set of rows is judged only from this size on.
FEWEST = 10

# A kurtosis above this is a long tail, as an exponential's 9 is.
LONG_TAIL = 7.0

GROSS_SQUARE = 1e100  # Squares are cut off here, so that their own squares stay finite.


@leaf
def widest_gap(x: Array, sign: int) -> tuple[float, float]:
    """Of sorted values, the widest gap above the middle over the span below it, and the origin.

    With a `sign` of -1 it looks downward. Where most values tie, the span is that of them all.
    """
    n, widest = len(x), 0.0
    first = 0 if sign > 0 else n - 1
    origin = x[first + sign * int(BULK * n)]
    for k in range(n // 2, n - 1):
        here, beyond = x[first + sign * k], x[first + sign * (k + 1)]
        span = abs(here - origin) if here != origin else abs(here - x[first])
        if span > 0 and abs(beyond - here) > widest * span:
            widest = abs(beyond - here) / span
    return widest, origin


@leaf
def suspect_columns(ordered: Array, least_gap: float, limits: Array) -> tuple[bool, float]:
    """Whether any sorted column has a gap, and the share of the last one's commonest value.

    `limits` gets, for each column and side, where a value that is not among these would lie
    beyond a gap. It is NaN where they have one themselves.
    """
    n, found = ordered.shape[1], False
    for j in range(len(limits)):
        for side in range(2):
            widest, origin = widest_gap(ordered[j], 2 * side - 1)
            limits[j, side] = origin + (1 + least_gap) * (ordered[j, side * (n - 1)] - origin)
            if widest > least_gap:
                limits[j, side], found = math.nan, True
    longest = run = 1
    for i in range(1, n):
        run = run + 1 if ordered[-1, i] == ordered[-1, i - 1] else 1
        longest = max(longest, run)
    return found, longest / n


@leaf
def count_outside(x: Array, low: float, high: float) -> int:
    count = 0
    for i in range(len(x)):
        count += (x[i] < low) | (x[i] > high)
    return count


@kernel
def sided_squares(u: Array, limit: float) -> Array:
    """For each row within `limit`: 1, its clipped square if positive, and the same if negative."""
    table = np.empty((3, len(u)))
    for i in range(len(u)):
        inside = abs(u[i]) < limit
        square = min(u[i] * u[i], CLIPPED) if inside else 0.0
        table[0, i] = inside
        table[1, i], table[2, i] = (square, 0.0) if u[i] > 0 else (0.0, square)
    return table


@kernel
def row_totals(table: Array, counts: Array) -> Array:
    """The sums of the lines of `sided_squares`, and of the squares of the last two."""
    count = above = below = above_squares = below_squares = 0.0
    for i in range(table.shape[1]):
        count += counts[i] * table[0, i]
        above, below = above + counts[i] * table[1, i], below + counts[i] * table[2, i]
        above_squares += counts[i] * table[1, i] * table[1, i]
        below_squares += counts[i] * table[2, i] * table[2, i]
    totals = np.empty(5)
    totals[0], totals[1], totals[2] = count, above, below
    totals[3], totals[4] = above_squares, below_squares
    return totals


@kernel
def column_moments(columns: Array, inside: Array) -> Array:
    """Each column's sum, and its sum of squares, over the rows inside."""
    moments = np.empty((2, len(columns)))
    for j in range(len(columns)):
        total = squares = 0.0
        for i in range(len(inside)):
            total += inside[i] * columns[j, i]
            squares += inside[i] * columns[j, i] * columns[j, i]
        moments[0, j], moments[1, j] = total, squares
    return moments


@leaf
def mean_and_deviation(moments: Array, count: float, j: int) -> tuple[float, float]:
    mean = moments[0, j] / count
    return mean, math.sqrt(max(moments[1, j] / count - mean * mean, 0.0))


@kernel
def end_sums(columns: Array, varied: Mask, table: Array, moments: Array, count: float) -> Array:
    """The sums of `sided_squares` over each end of each varied column, a row for each."""
    sums = np.empty((len(ENDS) * len(columns), 3))
    for j in range(len(columns)):
        mean, deviation = mean_and_deviation(moments, count, j)
        for k in range(len(ENDS)):
            sign, edge = math.copysign(1.0, ENDS[k]), mean + ENDS[k] * deviation
            rows = above = below = 0.0
            for i in range(table.shape[1] * varied[j]):
                beyond = 1.0 if sign * (columns[j, i] - edge) > 0 else 0.0
                rows += beyond * table[0, i]
                above += beyond * table[1, i]
                below += beyond * table[2, i]
            cell = sums[len(ENDS) * j + k]
            cell[0], cell[1], cell[2] = rows, above, below
    return sums


@leaf
def lesser_side(cell: Array, rest: Array, totals: Array) -> tuple[float, float]:
    """Twice a set's lesser mean of clipped squares, and its excess over the rest's as a z.

    Noise is two-sided, and contamination one-sided.
    """
    m, others, n = cell[0], rest[0], totals[0]
    if m < FEWEST or others < FEWEST:
        return 0.0, 0.0
    own, side = min(cell[1], cell[2]) / m, 1 if rest[1] < rest[2] else 2
    variance = (totals[side + 2] / n - (totals[side] / n) ** 2) * (1 / m + 1 / others)
    return 2 * own, (own - rest[side] / others) / math.sqrt(max(variance, TINY))


@kernel
def judged(sums: Array, totals: Array) -> Array:
    """`lesser_side` of each of some sets, against all other rows."""
    rest, table = np.empty(3), np.empty((2, len(sums)))
    for k in range(len(sums)):
        for line in range(3):
            rest[line] = totals[line] - sums[k, line]
        table[0, k], table[1, k] = lesser_side(sums[k], rest, totals)
    return table


@kernel
def has_wider_end(columns: Array, varied: Mask, u: Array, size: float, z: float) -> bool:
    table = sided_squares(u, WILD)
    totals = row_totals(table, np.ones(len(u)))
    sums = end_sums(columns, varied, table, column_moments(columns, table[0]), totals[0])
    ends, found = judged(sums, totals), False
    for k in range(len(sums)):
        found |= (ends[0, k] > size) & (ends[1, k] > z)
    return found


@kernel
def long_tailed(columns: Array) -> Mask:
    """The regressors whose slopes rest on few rows."""
    marks, n = np.empty(len(columns), np.bool_), columns.shape[1]
    for j in range(len(columns)):
        mean = second = fourth = 0.0
        for i in range(n):
            mean += columns[j, i] / n
        for i in range(n):
            square = min((columns[j, i] - mean) ** 2, GROSS_SQUARE)
            second, fourth = second + square, fourth + square * square
        marks[j] = n * fourth > LONG_TAIL * second * second
    return marks
