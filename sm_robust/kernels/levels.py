"""Sums and medians by level. Levels of all factors are numbered in one sequence."""

import numpy as np

from sm_robust.kernels.arrays import Array, Indices
from sm_robust.kernels.compiled import kernel, leaf
from sm_robust.kernels.select import select_pair

# Counts that split a level to within this share split it evenly.
EVEN = 1e-7


@leaf
def add_level_sums(codes: Indices, lines: Array, sums: Array) -> None:
    """`sums` has a row for each level, and a column for each line."""
    # Adding to one line's sum row after row would make each addition wait for the last.
    for i in range(len(codes)):
        level = np.uintp(codes[i])
        for j in range(len(lines)):
            sums[level, j] += lines[j, i]


def level_sums(codes: Indices, size: int, lines: Array) -> Array:
    sums = np.zeros((size, len(lines)))
    add_level_sums(codes, lines, sums)
    return sums


@leaf
def add_fitted_sums(
    codes: Indices, weights: Array, effects: Array, target: Indices, sums: Array
) -> None:
    """Add each row's weight times the sum of its effects to its level in `target`."""
    for f in range(len(codes)):
        for i in range(len(weights)):
            source, level = np.uintp(codes[f, i]), np.uintp(target[i])
            for j in range(effects.shape[1]):
                sums[level, j] += weights[i] * effects[source, j]


@leaf
def subtract_effects(codes: Indices, effects: Array, lines: Array) -> None:
    for f in range(len(codes)):
        for j in range(len(lines)):
            for i in range(lines.shape[1]):
                lines[j, i] -= effects[np.uintp(codes[f, i]), j]


@kernel
def grouped(codes: Indices, size: int) -> tuple[Indices, Indices]:
    """The rows by level, and where each level begins among them."""
    bounds, order = np.zeros(size + 2, np.intp), np.empty(len(codes), np.intp)
    for i in range(len(codes)):
        bounds[codes[i] + 2] += 1
    for k in range(size + 1):
        bounds[k + 1] += bounds[k]
    for i in range(len(codes)):
        order[bounds[codes[i] + 1]] = i
        bounds[codes[i] + 1] += 1
    return order, bounds[:-1]


@kernel
def middle_values(values: Array, bounds: Indices) -> Array:
    """Each level's lower and upper median, of values that are in the order of the levels."""
    middles, values = np.zeros((2, len(bounds) - 1)), values.copy()
    for k in range(len(bounds) - 1):
        own = values[bounds[k] : bounds[k + 1]]
        if len(own):
            low, high = select_pair(own, (len(own) - 1) // 2)
            middles[0, k], middles[1, k] = low, low if len(own) % 2 else high
    return middles


def counted_middles(values: Array, counts: Array, bounds: Indices) -> Array:
    """`middle_values`, of values that count several times."""
    order = np.lexsort((values, np.arange(len(bounds) - 1).repeat(np.diff(bounds))))
    ends = np.append(0.0, counts[order].cumsum())
    low, high = ends[bounds[:-1]], ends[bounds[1:]]
    halves = (low + high) / 2 + np.outer([-EVEN, EVEN], high - low)
    return values[order][(ends.searchsorted(halves) - 1).clip(0, len(values) - 1)]


@kernel
def count_joins(first: Indices, second: Indices, size: int) -> int:
    """How many times a row joins two sets of levels that no earlier row had joined."""
    parents, joins = np.arange(size), 0
    for i in range(len(first)):
        a, b = first[i], second[i]
        while parents[a] != a:
            parents[a] = parents[parents[a]]
            a = parents[a]
        while parents[b] != b:
            parents[b] = parents[parents[b]]
            b = parents[b]
        if a != b:
            parents[min(a, b)], joins = max(a, b), joins + 1
    return joins
