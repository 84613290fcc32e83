"""Random starts: exact fits through p rows."""

import math

import numpy as np

from sm_robust.linalg.compiled import Array, Indices, inner, kernel
from sm_robust.linalg.products import dot


def subsets_needed(size: int) -> int:
    """The draws of `size` rows that hold a clean one 999 times in 1,000, if half are bad."""
    return math.ceil(math.log(1e-3) / math.log1p(-(0.5 ** min(size, 40))))


def new_stream(rng: np.random.Generator) -> Indices:
    """The state of the small generator that kernels draw from."""
    return np.array([rng.bit_generator.random_raw() >> 1])


@inner
def uniform(stream: Indices) -> float:
    """The high bits of Knuth's 64-bit linear congruential generator."""
    state = np.uint64(stream[0]) * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    stream[0] = state
    return (state >> np.uint64(11)) * 2.0**-53


@inner
def step_size(n: int, stream: Indices) -> float:
    """A size from 1 down to 0.1 / sqrt(n), uniform in its logarithm."""
    return (10 * math.sqrt(n)) ** -uniform(stream)


@inner
def draw(order: Indices, drawn: int, stream: Indices) -> int:
    """One more row without replacement: a step of the Fisher-Yates shuffle."""
    pick = drawn + int(uniform(stream) * (len(order) - drawn))
    order[drawn], order[pick] = order[pick], order[drawn]
    return order[drawn]


@kernel
def elemental_fits(table: Array, y: Array, order: Indices, count: int, stream: Indices) -> Array:
    """Exact fits through random rows of the n x p `table`, listed in `order`.

    A row that depends on those already drawn is passed over, so that subsets are
    nonsingular even when most would miss a factor level. `free` holds the
    directions in which the fit can still move without leaving the rows drawn.
    """
    p = table.shape[1]
    betas, free, reach = np.empty((count, p)), np.empty((p, p)), np.empty(p)
    for k in range(count):
        for j in range(p):
            betas[k, j] = 0.0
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
            if abs(pivot) <= 1e-9 * size:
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
    return betas
