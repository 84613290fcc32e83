"""Random starts: exact fits through p rows."""

import math

import numpy as np

from sm_robust.core.tolerances import ALIASED
from sm_robust.kernels.arrays import Array, Indices
from sm_robust.kernels.compiled import kernel
from sm_robust.kernels.products import dot
from sm_robust.kernels.random import draw


def subsets_needed(size: int) -> int:
    """The draws of `size` rows that hold a clean one 999 times in 1,000, if half are bad."""
    return math.ceil(math.log(1e-3) / math.log1p(-(0.5 ** min(size, 40))))


@kernel
def elemental_fits(table: Array, y: Array, order: Indices, stream: Indices, betas: Array) -> None:
    """Turn the zeros in `betas` into exact fits through random rows of the n x p `table`.

    A row that depends on those already drawn is passed over, so that subsets are
    nonsingular even when most would miss a factor level. `free` holds the
    directions in which the fit can still move without leaving the rows drawn.
    """
    p = table.shape[1]
    free, reach = np.empty((p, p)), np.empty(p)
    for k in range(len(betas)):
        for j in range(p):
            for m in range(p):
                free[j, m] = j == m
        left = p
        for drawn in range(len(order)):
            i = draw(order, drawn, stream)
            best, size = 0, 0.0
            for m in range(left):
                reach[m] = 0.0
            for j in range(p):
                entry = table[i, j]
                size += abs(entry)
                for m in range(left):
                    reach[m] += entry * free[j, m]
            for m in range(left):
                best = m if abs(reach[m]) > abs(reach[best]) else best
            pivot = reach[best]
            if abs(pivot) <= ALIASED * size:
                continue
            miss = y[i] - dot(table[i], betas[k])
            left -= 1
            reach[best] = reach[left]
            for j in range(p):
                entry = free[j, best] / pivot
                free[j, best] = free[j, left]
                betas[k, j] += miss * entry
                for m in range(left):
                    free[j, m] -= reach[m] * entry
            if left == 0:
                break
