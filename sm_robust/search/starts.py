"""The pool of starts for a high-breakdown regression."""

import math

import numpy as np

from sm_robust.core.design import Rows
from sm_robust.core.tolerances import ALIASED
from sm_robust.kernels.arrays import Array, Indices
from sm_robust.kernels.compiled import batches, kernel
from sm_robust.kernels.products import dot, residuals
from sm_robust.kernels.random import draw, new_stream
from sm_robust.norms.losses import BISQUARE, HUBER, Loss
from sm_robust.scale.rules import MAD, ScaleRule
from sm_robust.search import budgets, directions
from sm_robust.solvers.descent import Schedule, descend_each
from sm_robust.solvers.least_squares import fit_subsets

# Rows that seed the projections. A diffuse cluster in 40 dimensions needs the most.
ENTRIES_PER_SEED, MOST_SEEDS = 25, 60


def subsets_needed(size: int) -> int:
    """The draws of `size` rows that hold a clean one 999 times in 1,000, if half are bad."""
    return math.ceil(math.log(1e-3) / math.log1p(-(0.5 ** min(size, 40))))


def affordable(rows: Rows, least: int) -> int:
    """How many starts of one kind the work allows."""
    return max(least, int(budgets.START_WORK / (rows.n * rows.p**2)))


def random_starts(rows: Rows, count: int, rng: np.random.Generator) -> Array:
    table = np.ascontiguousarray(rows.columns.T)
    order, stream, betas = np.arange(rows.n), new_stream(rng), np.zeros((count, rows.p))
    for part in batches(count, 4 * rows.p**3):
        _exact_fits(table, rows.y, order, stream, betas[part])
    return betas


@kernel
def _exact_fits(table: Array, y: Array, order: Indices, stream: Indices, betas: Array) -> None:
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


def pooled_starts(rows: Rows, rng: np.random.Generator) -> Array:
    """Random subsets, and directed starts where those alone may hold no clean one."""
    needed = subsets_needed(rows.p)
    most = budgets.MOST_STARTS_FEW_ROWS if rows.n <= budgets.FEW_ROWS else budgets.MOST_STARTS
    count = min(max(needed, budgets.LEAST_STARTS), most, affordable(rows, 5))
    starts = random_starts(rows, count, rng)
    if needed <= count:
        return starts
    directed = _swept_starts(rows, rng) if rows.has_dummies else _directed_starts(rows)
    return np.vstack([starts, directed])


def monotone_fit(rows: Rows) -> Array:
    """A rough fit near the L1 estimate, which vertical outliers do not move far."""
    betas = np.zeros((1, rows.p))
    descend_each(rows, Loss(HUBER, 0.5), ScaleRule(MAD), betas, Schedule(10, 0.1, 0.0))
    return betas[0]


def _directed_starts(rows: Rows) -> Array:
    """Least squares on the halves that projections and coordinate-wise distances pick."""
    data = directions.drawn_in(np.vstack([rows.columns[~rows.discrete], rows.y]))
    z = directions.whiten(data)
    if len(z) == 0:
        return np.zeros((1, rows.p))
    size, most = (rows.n + rows.p + 1) // 2, affordable(rows, 45) // 3
    scores = [
        directions.projections(
            z,
            min(max(rows.p, rows.p**2 // ENTRIES_PER_SEED), MOST_SEEDS),
            min(most, 2 * rows.p + 10),
        )
    ]
    if len(data) > 1:
        scores.append(directions.sensitivities(directions.whiten(data[:-1]), data[-1])[-most:])
    subsets = np.vstack([
        directions.halves(np.vstack(scores), size),
        directions.smallest(directions.coordinate_distances(data), size),
    ])  # fmt: skip
    return fit_subsets(rows.columns, rows.y, subsets, np.zeros(rows.p))


def _swept_starts(rows: Rows, rng: np.random.Generator) -> Array:
    """Starts for a design with factors, after Maronna and Yohai's (2000) M-S estimate.

    Dummies make no leverage points, so a monotone fit can sweep them out. The few
    columns left are searched, and the dummies fitted again given the best slopes.
    """
    discrete, starts = rows.discrete, [monotone_fit(rows)]
    if discrete.all():
        return np.array(starts)
    dummies = rows.columns[discrete]

    def on_dummies(values: Array) -> Array:
        return monotone_fit(rows.with_columns(dummies, discrete[discrete], values))

    others = rows.columns[~discrete]
    swept = np.array([residuals(dummies, x, on_dummies(x)) for x in (*others, rows.y)])
    columns = np.vstack([np.ones(rows.n), swept[:-1]])
    reduced = rows.with_columns(columns, np.arange(len(columns)) == 0, swept[-1])
    slopes = pooled_starts(reduced, rng)
    two_steps = Schedule(2, 0.1, 0.0)
    spreads = descend_each(reduced, Loss(BISQUARE, 1.5), ScaleRule(MAD), slopes, two_steps)
    for slope in slopes[np.argsort(spreads)[: min(affordable(rows, 40) // 10, 10)], 1:]:
        beta = np.empty(rows.p)
        beta[~discrete] = slope
        beta[discrete] = on_dummies(residuals(others, rows.y, slope))
        starts.append(beta)
    return np.array(starts)
