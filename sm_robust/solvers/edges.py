"""Descent on the width of a strip, with its edges blurred less and less.

The h-th smallest size has a local minimum at nearly every set of p + 1 rows. Its average over
the rows near the edge has far fewer, and is pulled by each of those toward its own side.
"""

import math
from typing import NamedTuple

import numpy as np

from sm_robust.kernels.arrays import Array
from sm_robust.kernels.compiled import FIRST, batches, leaf
from sm_robust.kernels.products import dot, fill_residuals
from sm_robust.kernels.select import select_size

STRIDE = 0.5  # In blurs. Twice as long a step overshoots in a level with few rows.


class Blur(NamedTuple):
    """How far rows count as on the edge, in half-widths, at the first and the last of the steps."""

    first: float
    last: float
    steps: int


def blurred_descent(
    columns: Array, y: Array, h: int, betas: Array, root: Array, blur: Blur
) -> Array:
    """Move each of `betas` to the narrowest strip on its path, and return their half-widths.

    `root` whitens the columns.
    """
    widths, inverse = np.full(len(betas), np.inf), len(y) * root.T @ root
    room = np.empty((2, len(y))), np.empty((2, len(columns)))
    for part in batches(len(betas), 4 * blur.steps * columns.size):
        _descend_edges(columns, y, h, inverse, blur, betas[part], widths[part], *room)
    return widths


@leaf
def _descend_edges(
    columns: Array, y: Array, h: int, inverse: Array, blur: Blur,
    betas: Array, widths: Array, by_row: Array, by_column: Array,
) -> None:  # fmt: skip
    resid, pulls, beta, gradient = by_row[0], by_row[1], by_column[0], by_column[1]
    for k in range(len(betas)):
        for j in range(len(beta)):
            beta[j] = betas[k, j]
        for step in range(blur.steps + 1):
            fill_residuals(columns, y, beta, FIRST, len(y), resid)
            for i in range(len(y)):
                pulls[i] = abs(resid[i])
            width = select_size(pulls, h - 1)
            if width < widths[k]:
                widths[k] = width
                for j in range(len(beta)):
                    betas[k, j] = beta[j]
            if not 0 < width < math.inf:
                break
            reach, total = width * blur.first * (blur.last / blur.first) ** (step / blur.steps), 0.0
            for i in range(len(y)):
                weight = max(1 - ((abs(resid[i]) - width) / reach) ** 2, 0.0)
                total += weight
                pulls[i] = weight if resid[i] > 0 else -weight
            for j in range(len(beta)):
                gradient[j] = dot(pulls, columns[j])
            for j in range(len(beta)):
                beta[j] += STRIDE * reach / total * dot(inverse[j], gradient)
