"""The exact MCD and MVE of small data, by branch and bound (after Agullo 1996).

Neither the sum-of-squares determinant nor the enclosing volume can fall when a
row is added, so a part of a subset that is already too large ends its branch.
"""

import math

import numpy as np

from sm_robust.covariance.ellipsoids import PRECISE, root_of_gram
from sm_robust.covariance.enclosing import CRUDE, enclose
from sm_robust.kernels.arrays import Array, Indices
from sm_robust.kernels.compiled import kernel
from sm_robust.kernels.products import squared_distances

# The most subsets that an exact search accepts: n = 30 with half of the rows.
MOST_SUBSETS = 160_000_000
MOST_VARIABLES = 10  # No branch can end before it holds p + 1 rows.
NODES_PER_CALL = 50_000  # Python hears Ctrl-C only between compiled calls.


def refuse_large(n: int, p: int, count: int, most: int = MOST_SUBSETS) -> None:
    if count > most or p > MOST_VARIABLES:
        raise ValueError(
            f"An exact search takes at most {most:,} subsets and {MOST_VARIABLES} variables, and "
            f"{n} rows of {p} have about 10^{math.log10(count):.0f} subsets. Use the "
            "default search."
        )


def exact_subset(columns: Array, marks: Array, root: Array, scale: float, volume: bool) -> Array:
    """The best subset, given a good one with its ellipsoid and its scale."""
    # Far rows go first, since branches that hold them end soonest.
    order = np.argsort(-squared_distances(columns, root), kind="stable")
    ordered = columns.take(order, axis=1)
    best = marks[order]
    h, q = int(marks.sum()), len(columns)
    grams, weights = np.zeros((h + 1, q, q)), np.zeros((h + 1, len(marks)))
    path, depth = np.zeros(h + 1, dtype=np.intp), 0
    while depth >= 0 and scale > 0:
        depth, scale = _branch(ordered, volume, grams, weights, path, depth, scale, best)
    return best[np.argsort(order)]


@kernel
def _branch(
    columns: Array, volume: bool, grams: Array, weights: Array,
    path: Indices, depth: int, scale: float, best: Array,
) -> tuple[int, float]:  # fmt: skip
    """Go on with a depth-first search. `path[d]` is the next row to try as the subset's d-th."""
    (q, n), h = columns.shape, len(path) - 1
    root, marks = np.zeros((q, q)), np.zeros(n)
    for _ in range(NODES_PER_CALL):
        row = path[depth]
        if row > n - h + depth:
            depth -= 1
            if depth < 0:
                break
            continue
        path[depth] += 1
        for j in range(q):
            for k in range(j + 1):
                grams[depth + 1, j, k] = grams[depth, j, k] + columns[j, row] * columns[k, row]
        size = root_of_gram(grams[depth + 1].copy(), root) if depth + 1 >= q else 0.0
        bound = size * math.sqrt(q - 1 if volume else (depth + 1) / h)
        if bound >= scale * (1 - PRECISE):
            continue
        for i in range(n):
            marks[i] = 0.0
        for d in range(depth + 1):
            marks[path[d] - 1] = 1.0
        if volume:
            inherited = size > 0 and weights[depth].any()
            for i in range(n):
                weights[depth + 1, i] = weights[depth, i] if inherited else marks[i] * (size > 0)
            if size > 0:
                tol = PRECISE if depth + 1 == h else CRUDE
                bound = enclose(columns, marks, weights[depth + 1], root, tol, scale)
            if bound >= scale * (1 - PRECISE):
                continue
        if depth + 1 < h:
            depth += 1
            path[depth] = row + 1
        else:
            scale = bound
            for i in range(n):
                best[i] = marks[i]
    return depth, scale
