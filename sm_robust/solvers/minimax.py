"""Least median of squares: the narrowest strip that holds h rows.

The strip is the minimax fit of its rows, and rests on p + 1 of them.
"""

import math

import numpy as np

from sm_robust.core.tolerances import ALIASED, TIED
from sm_robust.kernels.arrays import Array, Indices
from sm_robust.kernels.cholesky import SINGULAR, replace_row
from sm_robust.kernels.compiled import FIRST, in_kernels, interruptible, kernel, leaf
from sm_robust.kernels.products import add_multiple, dot, fill_residuals, residuals
from sm_robust.kernels.random import step_size, uniform
from sm_robust.kernels.select import count_below, select_size, smallest_marks

UNTIE = 1e-5  # Far above rounding error, and too small to reorder sizes that really differ.
LEAST_LEAD = 1e-11  # Closer sizes tie and the first wins, so that rounding does not choose.
LEAST_PIVOT = 1e-10  # A row with a smaller one depends on those already taken.
MOST_EXCHANGES = 200  # For each coefficient: a guard against cycles, as a fit takes about 3.
# For each coefficient, so many rows join a large fit at a time. A sample holds so many of them.
EDGE_ROWS, EDGE_SAMPLE = 100, 20
MOST_LOOSE = 6  # Rows that are tried on both edges of a strip. Each doubles the work.


@kernel
def _sizes(columns: Array, y: Array, beta: Array) -> Array:
    resid = residuals(columns, y, beta)
    for i in range(len(resid)):
        resid[i] = abs(resid[i])
    return resid


@kernel
def _untied(sizes: Array) -> Array:
    """The rows on a strip's edge tie. Their order must decide among them, not rounding."""
    for i in range(len(sizes)):
        sizes[i] *= 1 + UNTIE * i / len(sizes)
    return sizes


@leaf
def _largest(values: Array, marks: Array) -> tuple[int, float]:
    largest = 0.0
    for i in range(len(values)):
        size = abs(values[i]) * marks[i]
        largest = size if size > largest else largest
    for i in range(len(values)):
        if abs(values[i]) * marks[i] * (1 + LEAST_LEAD) >= largest:
            return i, abs(values[i]) * marks[i]
    return 0, largest


@kernel
def _minimax(
    columns: Array, y: Array, marks: Array, beta: Array, support: Indices, ceiling: float
) -> float:
    """Move `beta` to the fit with the least largest residual over the marked rows.

    Stiefel's exchange, the dual simplex method: the worst row enters the p + 1 that
    hold the strip, and its half-width rises to the answer. It stops at `ceiling`.
    """
    p = len(beta)
    resid = residuals(columns, y, beta)
    reach = 30 * _largest(resid, marks)[1]
    # The first support is artificial: a large simplex around the start.
    inverse = np.empty((p + 1, p + 1))
    point = np.zeros(p + 1)
    entering = np.ones(p + 1)
    for k in range(p + 1):
        support[k] = -1
        for j in range(p + 1):
            inverse[k, j] = 1 / (p + 1) if j == p else (j == k) - 1 / (p + 1)
    point[p], shifted, parts = -reach, resid.copy(), np.empty(p + 1)
    for _ in range(MOST_EXCHANGES * (p + 1)):
        row, worst = _largest(shifted, marks)
        if worst <= point[p] + SINGULAR * reach or point[p] >= ceiling:
            break
        for j in range(p):
            entering[j] = columns[j, row] * (1.0 if shifted[row] >= 0 else -1.0)
        leaving, least, total = 0, math.inf, 0.0
        for k in range(p + 1):
            parts[k] = dot(inverse[k], entering)
            total += abs(parts[k])
        for k in range(p + 1):
            if parts[k] > ALIASED * total and (abs(inverse[k, p]) + SINGULAR) / parts[k] < least:
                leaving, least = k, (abs(inverse[k, p]) + SINGULAR) / parts[k]
        if least == math.inf:
            break
        replace_row(inverse, parts, leaving)
        add_multiple(point, worst - point[p], inverse[leaving])
        support[leaving] = row
        fill_residuals(columns, resid, point[:p], FIRST, len(y), shifted)
    add_multiple(beta, 1.0, point[:p])
    return max(point[p], _largest(shifted, marks)[1])


@in_kernels(lambda *arguments: _minimax(*arguments))
def minimax(
    columns: Array, y: Array, marks: Array, beta: Array, support: Indices, ceiling: float
) -> float:
    """The same on the rows nearest the edge, and on more until no other lies beyond it."""
    rows, width, count = np.zeros(0, np.intp), -1.0, min(EDGE_ROWS * len(beta), len(y))
    while width < ceiling:
        sizes = _sizes(columns, y, beta)
        sizes *= marks
        if sizes.max() <= width * (1 + LEAST_LEAD):
            break
        # A sample gives the cut well enough, and far sooner.
        sample = np.sort(sizes[:: (stride := max(count // EDGE_SAMPLE, 1))])
        more = np.union1d(rows, np.flatnonzero(sizes >= sample[-max(count // stride, 1)]))
        if len(more) == len(rows):
            return float(sizes.max())
        rows, part = more, columns.take(more, axis=1)
        solve = interruptible(_minimax, 10 * part.size * len(part))
        width = solve(part, y[rows], marks[rows], beta, support, ceiling)
        support[:] = np.where(support < 0, -1, rows[support])
    return width


@kernel
def half_widths(columns: Array, y: Array, h: int, betas: Array) -> Array:
    """The h-th smallest absolute residual of each fit."""
    widths = np.empty(len(betas))
    for k in range(len(betas)):
        widths[k] = select_size(_sizes(columns, y, betas[k]), h - 1)
    return widths


@kernel
def random_search(
    columns: Array, y: Array, h: int, beta: Array, root: Array, trials: int, stream: Indices
) -> float:
    """Keep each random move of `beta` that narrows its strip. `root` whitens the columns.

    With many rows a swap changes almost nothing, and moves of every size do better.
    """
    p, n = columns.shape
    sizes = _sizes(columns, y, beta)
    width = select_size(sizes, h - 1)
    for _ in range(trials):
        trial = beta.copy()
        size = 3 * width * step_size(n, stream) * math.sqrt(n / p)
        for j in range(p):
            add_multiple(trial, size * (uniform(stream) - 0.5), root[j])
        sizes = _sizes(columns, y, trial)
        if count_below(sizes, width) >= h:
            width = select_size(sizes, h - 1)
            for j in range(p):
                beta[j] = trial[j]
    return width


@kernel
def narrow(columns: Array, y: Array, h: int, beta: Array, swaps: int) -> float:
    """Fit the strip of `beta`'s rows, and try `swaps` times to let a supporting row go."""
    p = len(beta)
    support = np.empty(p + 1, np.intp)
    trial_support = np.empty(p + 1, np.intp)
    sizes = _sizes(columns, y, beta)
    marks, fitted = smallest_marks(_untied(sizes.copy()), h), beta.copy()
    start = _largest(sizes, marks)[1]
    width = minimax(columns, y, marks, fitted, support, math.inf)
    tried = -1
    for _ in range(swaps):
        # Rows are tried in their own order, since that of the support depends on rounding.
        out = len(y)
        for k in range(p + 1):
            out = support[k] if tried < support[k] < out else out
        if out == len(y) or h == len(y):
            break
        tried = out
        trial, rest = fitted.copy(), marks.copy()
        rest[out] = 0.0
        minimax(columns, y, rest, trial, trial_support, math.inf)
        sizes = _untied(_sizes(columns, y, trial))
        sizes[out] = math.inf
        rest = smallest_marks(sizes, h)
        narrower = minimax(columns, y, rest, trial, trial_support, width)
        if narrower < width * (1 - TIED):
            width, fitted, marks, tried = narrower, trial, rest, -1
            support, trial_support = trial_support, support
    if width < start:
        for j in range(p):
            beta[j] = fitted[j]
    return min(width, start)


@kernel
def every_strip(columns: Array, y: Array, h: int, best: Array, width: float) -> None:
    """Try the strip of every p + 1 rows (Stromberg 1993), and leave the best in `best`.

    Of strips that tie, the one whose rows have the least sum of squares wins.
    """
    p, n = columns.shape
    table, path = columns.T.copy(), np.zeros(p, np.intp)
    inverses, parts = np.zeros((p + 1, p, p)), np.empty(p)
    slots, fits = np.zeros((p + 1, p), np.intp), np.zeros((p + 1, p))
    for j in range(p):
        inverses[0, j, j] = 1.0
    depth, squares = 0, math.inf
    while depth >= 0:
        row = path[depth]
        if row > n - p + depth:
            depth -= 1
            continue
        path[depth] += 1
        free, largest = -1, 0.0
        for k in range(p):
            parts[k] = dot(inverses[depth, k], table[row])
            if slots[depth, k] == 0 and abs(parts[k]) > max(largest, LEAST_PIVOT):
                free, largest = k, abs(parts[k])
        if free < 0:
            continue
        inverse, fit = inverses[depth + 1], fits[depth + 1]
        for k in range(p):
            slots[depth + 1, k], fit[k] = slots[depth, k], fits[depth, k]
            for j in range(p):
                inverse[k, j] = inverses[depth, k, j]
        replace_row(inverse, parts, free)
        slots[depth + 1, free] = row + 1
        add_multiple(fit, y[row] - dot(table[row], fit), inverse[free])
        if depth + 1 < p:
            depth += 1
            path[depth] = row + 1
        else:
            width, squares = _strips_on(
                columns, table, y, h, inverse, fit, row, free, best, width, squares
            )


@kernel
def _strips_on(
    columns: Array, table: Array, y: Array, h: int, inverse: Array, fit: Array,
    last: int, slot: int, best: Array, width: float, squares: float,
) -> tuple[float, float]:  # fmt: skip
    """The strips on the p rows that `fit` passes through, and one more."""
    p, n = columns.shape
    resid, sizes = residuals(columns, y, fit), np.empty(n)
    parts, change = np.empty(p), np.empty(p)
    for row in range(n):
        # An earlier row gives a set that has been tried, unless that order was singular.
        if row <= last and abs(dot(inverse[slot], table[row])) > LEAST_PIVOT:
            continue
        total, zeros = 1.0, 0
        for k in range(p):
            parts[k] = dot(inverse[k], table[row])
            total += abs(parts[k])
            zeros += abs(parts[k]) <= LEAST_PIVOT
        level = resid[row] / total
        if abs(level) > width * (1 + TIED):
            continue
        # A row that does not bind the strip may lie on either edge.
        for sides in range(1 << min(zeros, MOST_LOOSE)):
            for j in range(p):
                change[j] = 0.0
            for k in range(p):
                up = parts[k] > 0
                if abs(parts[k]) <= LEAST_PIVOT:
                    up, sides = sides & 1 == 1, sides >> 1
                add_multiple(change, level if up else -level, inverse[k])
            fill_residuals(columns, resid, change, FIRST, n, sizes)
            for i in range(n):
                sizes[i] = abs(sizes[i])
            if count_below(sizes, abs(level) * (1 + TIED) + SINGULAR) < h:
                continue
            inner = dot(sizes * sizes, smallest_marks(sizes, h))
            if abs(level) < width * (1 - TIED) or inner < squares * (1 - TIED):
                width, squares = abs(level), inner
                for j in range(p):
                    best[j] = fit[j] + change[j]
    return width, squares
