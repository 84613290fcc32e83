"""Concentration steps on many rows, which touch only those near the subset's edge."""

from collections.abc import Callable

import numpy as np

from sm_robust.kernels.arrays import Array, Indices
from sm_robust.kernels.products import weighted_gram
from sm_robust.kernels.select import smallest_marks

# Up to this many rows, steps run compiled on all of them.
BAND_ROWS = 1_500

# (columns, Gram matrix of the rows that stay in, h, points, most steps) -> scales
Steps = Callable[[Array, Array, int, Array, int], Array]
Sizes = Callable[[Array, Array], Array]


def band(
    columns: Array, base: Array, h: int, sizes: Array, reach: int
) -> tuple[Indices, Array, Array]:
    """The rows within `reach` ranks of the h-th, and the marks and Gram matrix of those inside."""
    inside = smallest_marks(sizes, max(h - reach, 1))
    edge = np.flatnonzero(smallest_marks(sizes, min(h + reach, len(sizes))) > inside)
    return edge, inside, base + weighted_gram(columns, inside)


def converge(
    steps: Steps, sizes_of: Sizes, columns: Array, base: Array, h: int, point: Array
) -> float:
    """Concentrate `point` in place until its subset stops changing. Returns its scale."""
    n = columns.shape[1]
    if n <= BAND_ROWS or h == n:
        return steps(columns, base, h, point[None], 1000)[0]
    sizes, scale, reach = sizes_of(columns, point), np.inf, n // 8
    while True:
        edge, inside, gram = band(columns, base, h, sizes, reach)
        left, last = min(reach, h - 1), scale
        scale = converge(steps, sizes_of, columns.take(edge, axis=1), gram, left, point)
        sizes = sizes_of(columns, point)
        marks = smallest_marks(sizes, h)
        marks[edge] = 0.0
        # The rows that have crossed the whole band.
        strays = int(np.count_nonzero(marks != inside))
        if strays == 0 or not 0 < scale < last:
            return scale
        reach = min(max(10 * strays, BAND_ROWS // 3), n // 8)
