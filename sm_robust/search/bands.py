"""Concentration steps on many rows, which touch only those near the subset's edge."""

from collections.abc import Callable

import numpy as np

from sm_robust.linalg.compiled import Array, Indices
from sm_robust.linalg.products import weighted_gram
from sm_robust.linalg.select import smallest_marks

# Up to this many rows, steps run compiled on all of them.
BAND_ROWS = 1_500

# (columns, Gram matrix of the rows that stay in, h, point, most steps) -> scale
Steps = Callable[[Array, Array, int, Array, int], float]
Sizes = Callable[[Array, Array], Array]


def band(
    columns: Array, base: Array, h: int, sizes: Array, reach: int
) -> tuple[Indices, Array, int]:
    """The rows within `reach` ranks of the h-th, the inner rows' Gram matrix, and the rest of h."""
    below, above = max(h - reach, 1), min(h + reach, len(sizes))
    inner = smallest_marks(sizes, below)
    edge = np.flatnonzero(smallest_marks(sizes, above) > inner)
    return edge, base + weighted_gram(columns, inner), h - below


def converge(
    steps: Steps, sizes_of: Sizes, columns: Array, base: Array, h: int, point: Array
) -> float:
    """Concentrate `point` in place until its subset stops changing. Returns its scale."""
    n = columns.shape[1]
    if n <= BAND_ROWS or h == n:
        return steps(columns, base, h, point, 1000)
    marks, scale = smallest_marks(sizes_of(columns, point), h), np.inf
    while True:
        last, scale = scale, steps(columns, base, h, point, 1)
        sizes = sizes_of(columns, point)
        previous, marks = marks, smallest_marks(sizes, h)
        moved = int(np.count_nonzero(marks != previous))
        if moved == 0 or not 0 < scale < last:
            return scale
        reach = min(max(6 * moved, BAND_ROWS // 3), n // 8)
        edge, inner, left = band(columns, base, h, sizes, reach)
        converge(steps, sizes_of, columns.take(edge, axis=1), inner, left, point)
        marks = smallest_marks(sizes_of(columns, point), h)
