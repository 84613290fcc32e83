"""The exact regression quantile, by the simplex method with long steps.

It minimises sum(r (q - [r < 0])). At a vertex p residuals are zero. One of those
rows is let go, and the fit moves along that edge past every residual that changes
sign, as long as the objective falls (Barrodale and Roberts 1974).
"""

import math
from dataclasses import dataclass

import numpy as np

from sm_robust.core.design import Rows
from sm_robust.core.tolerances import TINY
from sm_robust.kernels.arrays import Array, Indices
from sm_robust.kernels.cholesky import replace_row
from sm_robust.kernels.compiled import CALL_WORK, FIRST, kernel, leaf
from sm_robust.kernels.products import add_multiple, dot, fill_product, moments, residuals
from sm_robust.kernels.select import median_size, smallest_marks
from sm_robust.norms.losses import ASYMMETRIC, Loss
from sm_robust.scale.rules import FIXED, MAD, ScaleRule
from sm_robust.solvers.descent import Schedule, descend_each

# Shaking the residuals by this share of their size breaks every tie, so that each
# pivot makes progress and none can cycle. The answer is then solved without it.
SHAKE = 1e-11

# A tilt of the objective this slight only chooses among equally good vertices.
TILT = 1e-8

ZERO, SUM_ERROR = 1e-11, 1e-13  # Rounding error in a dual or a step, and in a sum of weights.
FLAT_EDGE = 1e-5  # A dual this near its bound, well beyond the tilt, may mean a second solution.
ON_FIT, SAME_FIT = 1e-6, 1e-7  # Shares of the residuals' size, well beyond the shake.
GROSS = 1e6  # The start clips the response at this many times its usual size.
MOST_PIVOTS = 100  # For each row and column: only a guard against cycles.
SHORT_LIST = 40  # In a longer list the crossing tends to come early, so it is cut low.

# Rough answers come from samples: a start from 6,000 of over 30,000 rows, the width of its
# smoothing from up to 20,000, and the residuals' size from 2,000.
SAMPLED_ROWS, START_ROWS, WIDTH_ROWS, SIZE_ROWS = 30_000, 6_000, 20_000, 2_000

SOLVED, UNBOUNDED, UNFINISHED = range(3)


@dataclass(frozen=True)
class Vertex:
    """A solution. `duals` are q - [r < 0] off the basis, and make sum(x dual) zero."""

    beta: Array
    basis: Indices
    duals: Array
    unique: bool
    converged: bool
    pivots: int


@leaf
def _weighted_crossing(times: Array, weights: Array, rows: Indices, count: int, need: float) -> int:
    """The row at whose time the weights so far first reach `need`, or -1."""
    found = -1
    while count > 0:
        a, b, c = times[0], times[count // 2], times[count - 1]
        cut = min(a, b, c) if count > SHORT_LIST else max(min(a, b), min(max(a, b), c))
        before = 0.0
        at = 0.0
        for i in range(count):
            before += weights[i] if times[i] < cut else 0.0
            at += weights[i] if times[i] == cut else 0.0
        earlier = before >= need and before > 0
        kept = np.uintp(0)
        if before + at >= need:
            for i in range(count):
                if times[i] == cut:
                    found = rows[i]
                    break
            if not earlier:
                return found
        need -= 0.0 if earlier else before + at
        for i in range(count):
            time = times[i]
            times[kept], weights[kept], rows[kept] = time, weights[i], rows[i]
            kept += np.uintp(time < cut if earlier else time > cut)
        count = np.intp(kept)  # type: ignore[assignment]
    return found


@kernel
def _pivot(
    columns: Array, resid: Array, q: float, pull: Array,
    basis: Indices, inverse: Array, duals: Array, most: int,
) -> tuple[int, int]:  # fmt: skip
    """Take up to `most` pivots. Slots of the basis that hold -1 are still free.

    `pull` is the sum of x dual over rows that are held outside this problem.
    """
    p, n = columns.shape
    along, times, weights, rows = np.empty(n), np.empty(n), np.empty(n), np.empty(n, np.intp)
    gradient, parts, entering = np.empty(p), np.empty(p), np.empty(p)
    for pivots in range(most):
        for i in range(n):
            duals[i] = q - (resid[i] < 0)
        for k in range(p):
            if basis[k] >= 0:
                duals[basis[k]] = 0.0
        for j in range(p):
            gradient[j] = pull[j] + dot(columns[j], duals)
        slot, steepest, need, sign = -1, 0.0, 0.0, 1.0
        for k in range(p):
            dual = -dot(inverse[k], gradient)
            excess = abs(dual) if basis[k] < 0 else max(dual - q, q - 1 - dual)
            free_first = 1e200 if basis[k] < 0 else 0.0
            merit = excess / math.sqrt(dot(inverse[k], inverse[k])) + free_first
            parts[k] = dual
            if (excess > ZERO or basis[k] < 0) and merit > steepest:
                slot, steepest, need, sign = k, merit, excess, -1.0 if dual > 0 else 1.0
        if slot < 0:
            for k in range(p):
                duals[basis[k]] = parts[k]
            return SOLVED, pivots
        fill_product(along, sign, columns, inverse[slot], FIRST)
        for k in range(p):
            if basis[k] >= 0:
                along[basis[k]] = 0.0
        tiny = ZERO * math.sqrt(dot(inverse[slot], inverse[slot]))
        count = np.uintp(0)
        for i in range(n):
            times[count] = resid[i] / along[i]
            weights[count] = abs(along[i])
            rows[count] = i
            count += np.uintp((abs(along[i]) > tiny) & ((resid[i] < 0) == (along[i] < 0)))
        row = _weighted_crossing(times, weights, rows, np.intp(count), need * (1 - SUM_ERROR))  # type: ignore[arg-type]
        if row < 0:
            return UNBOUNDED, pivots
        step = resid[row] / along[row]
        add_multiple(resid, -step, along)
        if basis[slot] >= 0:
            resid[basis[slot]] = -sign * max(step, TINY)
        resid[row], basis[slot] = 0.0, row
        for j in range(p):
            entering[j] = columns[j, row]
        for k in range(p):
            parts[k] = dot(inverse[k], entering)
        replace_row(inverse, parts, slot)
    return UNFINISHED, most


def _smoothed(rows: Rows, q: float, band: int, start: Array | None = None) -> Array:
    """A fit whose loss is rounded over the `band` smallest residuals."""
    betas, loss = np.zeros((1, rows.p)), Loss(ASYMMETRIC, 1.0, q)
    if start is not None:
        betas[0] = start
    elif rows.n > SAMPLED_ROWS:
        sample = rows.take(np.arange(0, rows.n, rows.n // START_ROWS))
        betas[0] = _smoothed(sample, q, _band_size(sample))
    else:
        descend_each(rows, loss, ScaleRule(MAD), betas, Schedule(8, 1.0))
    for _ in range(1 + (abs(q - 0.5) > 0.1)):
        sizes = np.abs(residuals(rows.columns, rows.y, betas[0]))[:: 1 + rows.n // WIDTH_ROWS]
        rank = len(sizes) * band // (2 * rows.n)
        scale = np.partition(sizes, rank)[rank]
        if scale > rows.resolution:
            descend_each(rows, loss, ScaleRule(FIXED), betas, Schedule(8, 0.3), scale)
    return betas[0]


def _band_size(rows: Rows) -> int:
    return min(int(2.5 * math.sqrt(rows.n * rows.p)) + 4 * rows.p, rows.n)


def regression_quantile(rows: Rows, q: float, start: Array | None = None) -> Vertex:
    """The exact solution, reached from a smoothed fit."""
    if rows.p == 0:
        duals = np.where(rows.y < 0, q - 1, q)
        return Vertex(np.zeros(0), np.zeros(0, np.intp), duals, True, True, 0)
    # A gross outlier's size matters to the start only by swamping its sums.
    limit = GROSS * (1 + median_size(rows.y[:: 1 + rows.n // SIZE_ROWS]))
    tamed = rows.with_columns(rows.columns, rows.discrete, np.clip(rows.y, -limit, limit))
    beta = _smoothed(tamed, q, _band_size(rows), start)
    size = _residual_size(rows, beta)
    while True:
        vertex = _from_start(rows, q, beta, size)
        # From a poor start, the shake was too large for the residuals that are left.
        last, beta, size = size, vertex.beta, _residual_size(rows, vertex.beta)
        if size > 0.01 * last or not vertex.converged:
            return vertex


def _residual_size(rows: Rows, beta: Array) -> float:
    part = rows if rows.n <= 2 * SIZE_ROWS else rows.take(np.arange(0, rows.n, rows.n // SIZE_ROWS))
    sizes = np.abs(residuals(part.columns, part.y, beta))
    sizes = sizes[sizes > 10 * rows.resolution]
    return max(median_size(sizes) if len(sizes) else 0.0, 1e3 * rows.resolution)


def _from_start(rows: Rows, q: float, beta: Array, size: float) -> Vertex:
    """Solve on the rows near `beta`, and check that the others kept their signs."""
    n = rows.n
    band = _band_size(rows)
    resid = residuals(rows.columns, rows.y, beta)
    # Roots of these fractions are all different, and no linear function of the row.
    shake = np.arange(n) * 0.7548776662466927
    shake -= np.floor(shake)
    resid += max(SHAKE * size, 1e-2 * rows.resolution) * np.sqrt(shake + 0.3)
    tilt = TILT * np.cos(np.arange(1.0, rows.p + 1))
    near, total = smallest_marks(np.abs(resid), band) > 0, 0
    while True:
        status, basis, duals, change, pivots = _on_band(rows, resid, q, near, tilt)
        total += pivots
        if status == SOLVED:
            moved = residuals(rows.columns, resid, change)
            crossed = ~near & ((moved < 0) != (resid < 0))
            if not crossed.any():
                break
            # A few rows are simply added. Many mean that the band was too narrow.
            if np.count_nonzero(crossed) < band:
                near |= crossed
                continue
        if near.all():
            return Vertex(beta, basis[basis >= 0], duals, True, False, total)
        band = min(2 * band, n)
        near |= smallest_marks(np.abs(resid), band) > 0
    exact = _through(rows.columns, rows.y, basis)
    duals[basis] += np.linalg.solve(rows.columns[:, basis], tilt)
    unique = bool(np.minimum(q - duals[basis], duals[basis] - q + 1).min() > FLAT_EDGE)
    if not unique:
        # A dual at its bound is a flat edge, unless ties give that edge no length.
        near |= np.abs(moved) < ON_FIT * size
        status, other, *_ = _on_band(rows, moved, q, near, -tilt)
        if status == SOLVED:
            unique = not abs(_through(rows.columns, rows.y, other) - exact).max() > SAME_FIT * size
    return Vertex(exact, basis, duals, unique, True, total)


def _on_band(
    rows: Rows, resid: Array, q: float, near: np.ndarray, tilt: Array
) -> tuple[int, Indices, Array, Array, int]:
    """The status, basis, duals, change of fit and pivots, with the other rows' signs held."""
    inside, p = np.flatnonzero(near), rows.p
    duals = np.where(resid < 0, q - 1, q)
    duals[inside] = 0.0
    pull = moments(rows.columns, duals) + tilt
    columns = rows.columns.take(inside, axis=1)
    basis = np.full(p, -1, dtype=np.intp)
    inverse = np.eye(p)
    own = np.empty(len(inside))
    current, status, total = resid[inside], UNFINISHED, 0
    most = min(max(int(CALL_WORK / (2 * len(inside) * p)), 1), MOST_PIVOTS * p)
    while status == UNFINISHED and total < MOST_PIVOTS * (len(inside) + p):
        status, pivots = _pivot(columns, current, q, pull, basis, inverse, own, most)
        total += pivots
    duals[inside], basis = own, np.where(basis < 0, -1, inside[basis])
    change = _through(rows.columns, resid, basis) if status == SOLVED else np.zeros(p)
    return status, basis, duals, change, total


def _through(columns: Array, y: Array, basis: Indices) -> Array:
    table = columns[:, basis].T
    sizes = np.abs(table).max(axis=1)
    return np.linalg.solve(table / sizes[:, None], y[basis] / sizes)
