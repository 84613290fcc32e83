"""Robust centres and spreads, which free every later tolerance from the units."""

from typing import Any

import numpy as np

from sm_robust.kernels.arrays import Array, Indices, Mask, empty_columns
from sm_robust.kernels.compiled import kernel, leaf
from sm_robust.kernels.threads import map_blocks

# Standardised values are cut off here, so that their squares stay finite.
LARGEST = 1e100

# Up to this many rows, all of them set the frame, which then ignores their order.
FRAME_ROWS = 2_000
TILE_ROWS = 256  # Rows that are transposed at a time, so that they stay in the cache.


def frame_rows(n: int, size: int = FRAME_ROWS // 2) -> Indices | slice:
    """The rows that set the frame: all, or a spread that no period in the data follows."""
    if n <= FRAME_ROWS:
        return slice(None)
    golden = (np.sqrt(5) - 1) / 2
    return np.sort(np.arange(size) * golden % 1 * n).astype(np.intp)


def sorted_sample(table: Array, last: Array | None = None, every_row: bool = False) -> Array:
    """Each column's values in the rows of the frame, in order. `last` is one more column."""
    rows = slice(None) if every_row else frame_rows(len(table))
    p, sample = table.shape[1], table[rows]
    ordered = np.empty((p + (last is not None), len(sample)))
    ordered[:p] = sample.T
    if last is not None:
        ordered[p] = last[rows]
    ordered.sort()
    return ordered


def centers_and_spreads(
    table: Array, last: Array | None = None, ordered: Array | None = None
) -> tuple[Array, Array, Mask]:
    """Each column's median, its median deviation, and whether it is discrete.

    A discrete column has two values, or one that holds half the rows. Its spread is the median
    of the deviations that are not zero, and 0 if it is constant.
    """
    ordered, p = sorted_sample(table, last) if ordered is None else ordered, table.shape[1]
    centers, spreads, discrete = _describe(ordered)
    if ordered.shape[1] < len(table):
        for j in np.flatnonzero(spreads == 0):
            column: Any = table[:, j] if j < p else last
            if not is_constant(column):
                spreads[j] = np.median(np.abs(column[column != centers[j]] - centers[j]))
    return centers, spreads, discrete


def centers_and_units(table: Array, every_row: bool) -> tuple[Array, Array]:
    """Centres and spreads to divide by: a constant column gets 1."""
    centers, spreads, _ = centers_and_spreads(table, None, sorted_sample(table, None, every_row))
    return centers, np.where(spreads > 0, spreads, 1.0)


def is_constant(column: Array) -> bool:
    counts = map_blocks(
        lambda low, high: np.count_nonzero(column[low:high] != column[0]), len(column)
    )
    return not any(counts)


@kernel
def _describe(ordered: Array) -> tuple[Array, Array, Mask]:
    p, n = ordered.shape
    centers = np.empty(p)
    spreads = np.empty(p)
    discrete = np.empty(p, np.bool_)
    for j in range(p):
        x = ordered[j]
        center = x[(n - 1) // 2]
        ties = steps = 0
        for i in range(n):
            ties += x[i] == center
        for i in range(n - 1):
            steps += x[i + 1] != x[i]
        discrete[j] = steps < 2 or 2 * ties >= n
        # The narrowest window about the centre that holds half of the other values.
        width, spread = ties + (n - ties + 1) // 2, np.inf
        for i in range(n - width + 1):
            spread = min(spread, max(center - x[i], x[i + width - 1] - center))
        centers[j], spreads[j] = center, spread
    return centers, spreads, discrete


def standardized_columns(
    table: Array, centers: Array, spreads: Array, constant: bool = False
) -> Array:
    """(table - centers) / spreads, with a row for each column, below one of ones if asked."""
    whole = empty_columns(table.shape[1] + constant, len(table))
    columns = whole
    if constant:
        whole[0], columns = 1.0, whole[1:]
    by_row = not table.flags.f_contiguous

    def block(start: int, stop: int) -> None:
        # One flat, read-only view gives every layout the same compiled loop.
        flat = (table[start:stop] if by_row else table.T).ravel().view()
        flat.setflags(write=False)
        strides = (0, len(centers), 1) if by_row else (start, 1, len(table))
        _fill(flat, *strides, centers, spreads, start, stop, columns)

    map_blocks(block, len(table))
    return whole


@leaf
def _fill(
    flat: Array, first: int, row_step: int, column_step: int,
    centers: Array, spreads: Array, start: int, stop: int, columns: Array,
) -> None:  # fmt: skip
    for low in range(start, stop, TILE_ROWS):
        for j in range(len(columns)):
            tile = columns[j, low : min(low + TILE_ROWS, stop)]
            source = flat[first + (low - start) * row_step + j * column_step :]
            for i in range(len(tile)):
                tile[i] = source[np.uintp(i * row_step)]
            center, spread = centers[j], spreads[j]
            for i in range(len(tile)):
                tile[i] = max(min((tile[i] - center) / spread, LARGEST), -LARGEST)


@kernel
def bounding_weights(columns: Array) -> Array:
    """Weights that draw far rows in to about ten times the usual length."""
    weights, bound = np.empty(columns.shape[1]), 100.0 * len(columns)
    for i in range(len(weights)):
        length = 0.0
        for j in range(len(columns)):
            length += columns[j, i] * columns[j, i]
        weights[i] = bound / length if length > bound else 1.0
    return weights
