"""The pool of starts for a high-breakdown regression."""

import math

import numpy as np

from sm_robust.core.design import Rows
from sm_robust.core.tolerances import ALIASED
from sm_robust.kernels.arrays import Array, Indices
from sm_robust.kernels.compiled import batches, kernel
from sm_robust.kernels.products import residuals
from sm_robust.kernels.random import draw, new_stream
from sm_robust.norms.losses import BISQUARE, HUBER, Loss
from sm_robust.scale.rules import MAD, ScaleRule
from sm_robust.search import budgets, directions
from sm_robust.search.funnel import lowest
from sm_robust.search.screen import screen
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
    table = np.empty((rows.n, rows.p + 1))
    table[:, 0], table[:, 1:] = rows.y, rows.columns.T
    order, stream, betas = np.arange(rows.n), new_stream(rng), np.zeros((count, rows.p))
    for part in batches(count, 2 * rows.p**3):
        _exact_fits(table, order, stream, betas[part])
    return betas


@kernel
def _exact_fits(table: Array, order: Indices, stream: Indices, betas: Array) -> None:
    """Turn the zeros in `betas` into exact fits through random rows of the table [y, X].

    It is Gauss-Jordan elimination, a row at a time. One that depends on those already drawn is
    passed over, so that subsets are nonsingular even when most would miss a factor level.
    Of the columns in `places`, those after `left` have had their pivot.
    """
    width = table.shape[1]
    reduced, row, places = np.empty((width, width)), np.empty(width), np.empty(width, np.uintp)
    for k in range(len(betas)):
        left = width - 1
        for j in range(width):
            places[j] = j
        for drawn in range(len(order)):
            i, best, size = draw(order, drawn, stream), 1, 0.0
            for j in range(width):
                row[j] = table[i, places[j]]
                size += abs(row[j]) if j else 0.0
            for j in range(left + 1, width):
                entry = row[j]
                for m in range(left + 1):
                    row[m] -= entry * reduced[j, m]
            for m in range(2, left + 1):
                best = m if abs(row[m]) > abs(row[best]) else best
            pivot = row[best]
            if abs(pivot) <= ALIASED * size:
                continue
            row[best], places[best], places[left] = row[left], places[left], places[best]
            for m in range(left):
                row[m] = reduced[left, m] = row[m] / pivot
            for j in range(left + 1, width):
                entry, reduced[j, best] = reduced[j, best], reduced[j, left]
                for m in range(left):
                    reduced[j, m] -= entry * row[m]
            left -= 1
            if left == 0:
                break
        for j in range(left + 1, width):
            betas[k, np.intp(places[j]) - 1] = reduced[j, 0]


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
    for _ in range(2):
        spreads = screen(reduced, Loss(BISQUARE, 1.0), 0.5, slopes)
    for slope in slopes[lowest(spreads, min(affordable(rows, 40) // 10, 10)), 1:]:
        beta = np.empty(rows.p)
        beta[~discrete] = slope
        beta[discrete] = on_dummies(residuals(others, rows.y, slope))
        starts.append(beta)
    return np.array(starts)
