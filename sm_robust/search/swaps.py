"""Searches that trade one row of a subset for another: descent, tabu and annealing.

The objective is the determinant of the subset's Gram matrix Z'Z. With a constant
among the columns that is the MCD's. Divided by the determinant without the last
column, the response, it is the residual sum of squares of LTS. A swap changes the
inverse Gram matrix by two rank-one updates, and the objective by a closed form.
"""

import math
from typing import NamedTuple

import numpy as np

from sm_robust.core.tolerances import SAME_MINIMUM, TINY
from sm_robust.kernels.arrays import Array, Indices
from sm_robust.kernels.cholesky import factorize, invert_factor
from sm_robust.kernels.compiled import FIRST, kernel, leaf
from sm_robust.kernels.products import (
    add_matrix,
    add_multiple,
    dot,
    fill_product,
    squared_distances,
    weighted_gram,
)
from sm_robust.kernels.random import uniform

# Rank-one updates lose digits, so the state is made anew this often, and after so steep a fall.
REFRESH, STEEP = 200, 1e-3
LEAST_PIVOT, LEAST_DIVISOR = 1e-10, 1e-7  # Below these, an update is mostly rounding error.
LEAST_GAIN, BOUND_MARGIN = 1e-11, 1e-12  # Rounding must neither make a swap nor rule one out.


class State(NamedTuple):
    """A subset's inverse Gram matrix M, each row's z'M z, and the last entry of its M z.

    The other arrays are workspace.
    """

    inverse: Array
    lever: Array
    last: Array
    direction: Array
    by_row: Array
    rows: Indices


@kernel
def fresh_state(columns: Array, base: Array, marks: Array) -> tuple[State, bool]:
    """The state of a subset, and whether its Gram matrix is well enough conditioned."""
    q, n = columns.shape
    gram = weighted_gram(columns, marks)
    add_matrix(gram, base)
    sound = factorize(gram, q) > LEAST_PIVOT
    root, inverse, last = invert_factor(gram, q), gram, np.empty(n)
    for j in range(q):
        for k in range(j + 1):
            entry = 0.0
            for m in range(j, q):
                entry += root[m, j] * root[m, k]
            inverse[j, k] = inverse[k, j] = entry
    fill_product(last, 1.0, columns, inverse[q - 1], FIRST)
    lever = squared_distances(columns, root)
    return State(inverse, lever, last, np.empty(q), np.empty(n), np.empty(n, np.intp)), sound


@leaf
def _aim(columns: Array, state: State, row: int) -> None:
    """Set the state's direction to M z for a row."""
    for j in range(len(columns)):
        state.direction[j] = _along(columns, state.inverse[j], row)


@leaf
def _along(columns: Array, direction: Array, row: int) -> float:
    product = 0.0
    for j in range(len(direction)):
        product += direction[j] * columns[j, row]
    return product


@leaf
def reweigh(columns: Array, marks: Array, state: State, row: int, change: float) -> None:
    """The rank-one update. A change of 1 adds a row to the subset, and -1 takes it out."""
    inverse, lever, last, direction, products, _ = state
    _aim(columns, state, row)
    fill_product(products, 1.0, columns, direction, FIRST)
    factor = -change / (1 + change * products[row])
    for j in range(len(direction)):
        add_multiple(inverse[j], factor * direction[j], direction)
    for i in range(len(products)):
        lever[i] += factor * products[i] * products[i]
    add_multiple(last, factor * direction[-1], products)
    marks[row] += change


@leaf
def swap_ratio(a: float, b: float, c: float, t_out: float, t_in: float) -> float:
    """The objective after a swap over that before.

    a and b are z'M z of the rows that leave and enter, and c their product under M.
    For LTS, t is a row's residual over the root of the sum of squares; for MCD, 0.
    """
    whole = (1 - a) * (1 + b) + c * c
    if t_out == 0 and t_in == 0:
        return whole
    design = (1 - a + t_out * t_out) * (1 + b - t_in * t_in) + (c - t_out * t_in) ** 2
    return whole / design if design > LEAST_DIVISOR else math.inf


@leaf
def best_swap(
    columns: Array, marks: Array, state: State, regression: bool, free_from: Indices, now: int
) -> tuple[int, int, float]:
    """The best swap among the rows that are free at time `now`, and its ratio.

    Taking out and putting in each have a factor of their own. Their product bounds
    the MCD's ratio from below, and LTS's nearly, so few pairs need to be tried.
    """
    inverse, lever, last, direction, change, near = state
    n = len(marks)
    unit = 1 / math.sqrt(inverse[-1, -1]) if regression else 0.0
    for i in range(n):
        square = (last[i] * unit) ** 2
        alone = square / max(1 + (1 - 2 * marks[i]) * (lever[i] - square), LEAST_DIVISOR)
        size = max(alone if regression else lever[i], TINY)
        # What leaving gains is kept as it is, and what entering costs as minus its inverse.
        change[i] = 0.0 if free_from[i] > now else size if marks[i] > 0 else -1 / size
    gain, cost = 0.0, 0.0
    for i in range(n):
        gain = change[i] if change[i] > gain else gain
        cost = change[i] if change[i] < cost else cost
    if gain == 0 or cost == 0:
        return -1, -1, math.inf
    cost, usual = -1 / cost, dot(lever, marks) / dot(marks, marks)
    # Two rows' product is seldom over 3 / sqrt(q) of their leverage, and it enters twice.
    slack = 1.0 + regression * min(1.0, 3 * usual / math.sqrt(len(columns)))
    # The pair that looks best, were its rows as alike as can be, sets the first bound.
    bound = (1 - gain) * (1 + cost) + gain * cost * (not regression) + BOUND_MARGIN
    least_gain = max((1 - bound / (1 + cost)) / slack, TINY)
    most_cost = slack * (bound / (1 - gain) - 1) if gain < 1 else math.inf
    leaving, entering = 0, n
    for i in range(n):
        if change[i] >= least_gain:
            near[leaving] = i
            leaving += 1
        elif change[i] * most_cost <= -1:
            entering -= 1
            near[entering] = i
    out, into, best = -1, -1, math.inf
    for k in range(leaving):
        i, aimed = near[k], False
        for m in range(entering, n):
            j = near[m]
            if (1 - change[i] * slack) * (1 - 1 / (change[j] * slack)) >= best:
                continue
            if not aimed:
                _aim(columns, state, i)
                aimed = True
            product = _along(columns, direction, j)
            ratio = swap_ratio(lever[i], lever[j], product, last[i] * unit, last[j] * unit)
            if ratio < best:
                best, out, into = ratio, i, j
    return out, into, best


@kernel
def tabu_search(
    columns: Array, base: Array, marks: Array, regression: bool, patience: int, stream: Indices
) -> None:
    """Take the best swap, even uphill, and hold its rows in place for a few turns.

    It ends after `patience` turns with no new best, and leaves the best subset in
    `marks`. With no patience it is steepest descent (Hawkins 1994).
    """
    current, free_from = marks.copy(), np.zeros(len(marks), np.intp)
    state, sound = fresh_state(columns, base, current)
    level, lowest, now, deadline = 1.0, 1.0, FIRST, patience
    # Among tied rows, rounding error alone can set one new best after another.
    while sound and now <= min(deadline, 10 * (len(marks) + patience)):
        out, into, ratio = best_swap(columns, current, state, regression, free_from, now)
        if not ratio < (math.inf if patience else 1 - LEAST_GAIN):
            break
        reweigh(columns, current, state, into, 1.0)
        reweigh(columns, current, state, out, -1.0)
        now, level = now + 1, level * ratio
        if patience and not (ratio < 1 and level < lowest):
            free_from[out] = now + 1 + int(uniform(stream) * 7)
            free_from[into] = now + 1 + int(uniform(stream) * 4)
        if level < lowest * (1 - SAME_MINIMUM):
            lowest, deadline = level, now + patience
            for i in range(len(marks)):
                marks[i] = current[i]
        if now % REFRESH == 0 or ratio < STEEP:
            state, sound = fresh_state(columns, base, current)


@kernel
def anneal(columns: Array, marks: Array, proposals: int, stream: Indices) -> None:
    """Accept random swaps by Metropolis' rule, while the temperature falls a hundredfold."""
    q, n = columns.shape
    base, current = np.zeros((q, q)), marks.copy()
    state, sound = fresh_state(columns, base, current)
    level, lowest, accepted = 0.0, 0.0, 0
    for turn in range(proposals):
        out, into = int(uniform(stream) * n), int(uniform(stream) * n)
        if current[out] == 0:
            out, into = into, out
        if not sound or current[out] == current[into]:
            continue
        temperature = 2 * math.sqrt(q) / n * 0.01 ** (turn / proposals)
        allowed = math.exp(-temperature * math.log(1 - uniform(stream)))
        a, b = state.lever[out], state.lever[into]
        if swap_ratio(a, b, 0.0, 0.0, 0.0) > allowed:
            continue
        _aim(columns, state, out)
        product = _along(columns, state.direction, into)
        ratio = swap_ratio(a, b, product, 0.0, 0.0)
        if ratio > allowed:
            continue
        reweigh(columns, current, state, into, 1.0)
        reweigh(columns, current, state, out, -1.0)
        level, accepted = level + math.log(max(ratio, TINY)), accepted + 1
        if level < lowest:
            lowest = level
            for i in range(n):
                marks[i] = current[i]
        if accepted % REFRESH == 0 or ratio < STEEP:
            state, sound = fresh_state(columns, base, current)
