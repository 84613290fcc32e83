"""The smallest ellipsoid around a set of rows, and the search for the best set.

The smallest ellipsoid is that of a weighted mean and covariance (Titterington 1975).
With weights that sum to 1, its determinant bounds the answer from below, and
meets it when no row's z'(Z'WZ)^-1 z exceeds q = p + 1.
"""

import math

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from sm_robust.covariance.ellipsoids import MOST_STEPS, ON_PLANE, PRECISE, fit_root
from sm_robust.kernels.arrays import Array, Indices
from sm_robust.kernels.compiled import kernel
from sm_robust.kernels.products import add_multiple, squared_distances, weighted_gram
from sm_robust.kernels.random import step_size, uniform
from sm_robust.kernels.select import count_below, select_size
from sm_robust.search.swaps import fresh_state, reweigh

# The relative excess of the farthest row's distance at which an ellipsoid counts as found: for a
# bound, to compare subsets, as the answer in WIDE columns (where steps are slow), and to prove it.
CRUDE, ROUGH, FINE, EXACT = 0.03, 1e-3, 1e-5, 1e-10
WIDE = 25
OVERSHOOT, NEAR_END = 1.5, 0.1  # Within this excess, longer steps need fewer corrections.
REFRESH = 500  # Steps between refits, which clear the updates' rounding errors.
NO_CEILING = 1e3  # So far above the scale a ceiling ends nothing, and its power may overflow.
LEAST_GAIN = 1e-5  # A swap that shrinks the scale by a smaller share is not worth following.
OUTER, SEED_WEIGHT = 0.8, 1e-4  # Rows this far out get a little weight, lest a swap leave it flat.

# Which rows stay in play. More make each solve slower, and fewer need more solves.
NEAR_BOUNDARY, INSIDE, LEAST_WEIGHT = 0.97, 1 - 1e-7, 1e-6
THIN_ROWS, THIN_STEPS, THIN_DISTANCE = 200, 60, 0.94

# With more entries in the ellipsoid's matrix, or fewer rows for each, Newton's steps do not pay.
MOST_UNKNOWNS, ROWS_PER_UNKNOWN = 400, 10
NEWTON_STEPS, FEASIBLE = 100, 1e-8  # They end here, or once the weights give H to this error.
FIRST_REACH, STEP_REACH = 0.9, 0.98  # Shares of the way to the boundary, which must not be met.
FIRST_CENTERING, LEAST_CENTERING = 0.3, 0.03  # The share of the gap aimed at: less risks a jam.


@kernel
def enclose(
    columns: Array, marks: Array, weights: Array, root: Array, tol: float, ceiling: float
) -> float:
    """Move `weights` to those of the smallest ellipsoid around the marked rows.

    Wolfe's and Atwood's steps move weight to the farthest row, or off the nearest.
    Fills `root`, with the boundary at 1, and returns det^(1 / 2p) from below. It stops
    early, with infinity, once that is sure to exceed `ceiling`.
    """
    q, n = columns.shape
    base = np.zeros((q, q))
    for _ in range(MOST_STEPS):
        scale = fit_root(columns, weights, root) * math.sqrt(q - 1)
        if not 0 < scale < math.inf:
            return scale
        state = fresh_state(columns, base, weights)[0]
        total = 0.0
        for i in range(n):
            total += weights[i]
        room = (ceiling / scale) ** (2 * q - 2) if ceiling < NO_CEILING * scale else math.inf
        for turn in range(REFRESH):
            far, near, highest, lowest = 0, 0, -1.0, math.inf
            for i in range(n):
                if state.lever[i] * marks[i] > highest:
                    far, highest = i, state.lever[i] * marks[i]
                if (weights[i] > 0) & (state.lever[i] < lowest):
                    near, lowest = i, state.lever[i]
            over, under = highest * total / q - 1, 1 - lowest * total / q
            gap = max(over, under)
            if room < 1:
                return math.inf
            if gap < tol:
                if turn > 0:
                    break
                for j in range(q):
                    for k in range(j + 1):
                        root[j, k] /= math.sqrt(q - 1)
                return scale
            row = far if over > under else near
            lever = state.lever[row]
            stretch = OVERSHOOT if gap < NEAR_END else 1.0
            change = max(stretch * (lever * total - q) / ((q - 1) * lever), -weights[row])
            reweigh(columns, weights, state, row, change)
            room /= (1 + change * lever) * (total / (total + change)) ** q
            total += change
    return scale


def smallest_ellipsoid(columns: Array, marks: Array, weights: Array, root: Array) -> None:
    """Fill `root` to full precision: on the rows with weight, and any that this leaves outside."""
    active, q = weights > 0, len(columns)
    unknowns, first, tol = q * (q + 1) // 2, True, PRECISE if q < WIDE else FINE
    newton = len(marks) > ROWS_PER_UNKNOWN * unknowns and unknowns < MOST_UNKNOWNS
    while True:
        rows = np.flatnonzero(active)
        part, outer = weights[rows], columns.take(rows, axis=1)
        if newton and len(rows) > unknowns and fit_root(outer, np.ones(len(rows)), root) > 0:
            part = _barrier_weights(outer, root)
            scale = fit_root(outer, part, root)
            root /= math.sqrt(q - 1)
        else:
            if first and len(rows) > THIN_ROWS:
                part = _thinned(outer, part, root)
                rows = rows[part > 0]
                outer = outer.compress(part > 0, axis=1)
                weights[:] = 0.0
                part, active = part[part > 0], np.isin(np.arange(len(marks)), rows)
            scale = enclose(outer, np.ones(len(rows)), part, root, tol, math.inf)
        weights[rows], first = part, False
        distances = squared_distances(columns, root) * marks
        if not 0 < scale < np.inf or not (distances[~active] > 1 + 10 * tol).any():
            return
        many = min(2 * unknowns, len(marks) - 1)
        nearly_out = distances > min(np.partition(distances, -many - 1)[-many - 1], INSIDE)
        weighted = weights > LEAST_WEIGHT * weights.max()
        active = (nearly_out & (distances > NEAR_BOUNDARY)) | weighted


def _thinned(columns: Array, weights: Array, root: Array) -> Array:
    """Titterington's steps, which move all weights at once, and zero for rows left well inside."""
    for _ in range(THIN_STEPS):
        if not 0 < fit_root(columns, weights, root) < np.inf:
            return weights
        excess = (squared_distances(columns, root) + 1) / len(columns)
        weights = weights * excess**OVERSHOOT
    thinned = weights * (excess > THIN_DISTANCE)
    return thinned if fit_root(columns, thinned, root) > 0 else weights


def _barrier_weights(columns: Array, root: Array) -> Array:
    """The same weights by a primal-dual interior point method, for rows crowded at the boundary.

    It minimises -log det H subject to z'H z + slack = q. Each step first changes the
    coordinates so that H = I, and solves for the change in H's upper triangle.
    """
    (q, m), z = columns.shape, root @ columns
    z[0] = 1.0
    z *= math.sqrt(FIRST_REACH * q / (z * z).sum(axis=0).max())
    j, k = np.triu_indices(q)
    unit, weights = np.where(j == k, 1.0, math.sqrt(2)), np.full(m, 1 / m)
    centering = FIRST_CENTERING
    for _ in range(NEWTON_STEPS):
        slack, products = q - (z * z).sum(axis=0), z[j] * z[k] * unit[:, None]
        gap = weights @ slack
        if gap < PRECISE and np.abs(products @ weights - (j == k)).max() < FEASIBLE:
            break
        goal = max(centering * gap, EXACT) / m / slack
        system = weighted_gram(products, weights / slack) + np.eye(len(j))
        step = cho_solve(cho_factor(system, check_finite=False), (j == k) - products @ goal)
        used = step @ products
        change = np.zeros((q, q))
        change[j, k] = change[k, j] = step / unit
        weight_step = goal - weights + weights * used / slack
        curvature = -2 * np.linalg.eigvalsh(change)[0]
        limit = max((used / slack).max(), (-weight_step / weights).max(), curvature, PRECISE)
        length = min(1.0, STEP_REACH / limit)
        z = np.linalg.cholesky(np.eye(q) + length * change).T @ z
        weights += length * weight_step
        centering = max((1 - length) ** 2, LEAST_CENTERING)
    return weights


@kernel
def shrink(columns: Array, h: int, marks: Array, weights: Array, root: Array, solves: int) -> float:
    """Swap rows on the boundary for the nearest outside, while that shrinks the ellipsoid.

    At most `solves` swaps are tried, those of the rows with most weight first.
    """
    n = len(marks)
    scale = enclose(columns, marks, weights, root, ROUGH, math.inf)
    trial_root, untried = root.copy(), weights.copy()
    distances = squared_distances(columns, root)
    for _ in range(solves):
        out = np.argmax(untried)
        if untried[out] <= 0 or not 0 < scale < math.inf or h == n:
            break
        untried[out] = 0.0
        trial_marks, trial_weights = marks.copy(), weights.copy()
        trial_marks[out] = 0.0
        for i in range(n):
            seed = SEED_WEIGHT / h * (weights[i] == 0) * (distances[i] > OUTER)
            trial_weights[i] = trial_marks[i] * (weights[i] + seed)
        # Without that row the ellipsoid turns, and may come near another one.
        turned = enclose(columns, trial_marks, trial_weights, trial_root, CRUDE, scale)
        if not 0 < turned < math.inf:
            continue
        nearness = squared_distances(columns, trial_root)
        for i in range(n):
            nearness[i] = math.inf if i == out or trial_marks[i] > 0 else nearness[i]
        trial_marks[np.argmin(nearness)] = 1.0
        goal = scale * (1 - LEAST_GAIN)
        trial = enclose(columns, trial_marks, trial_weights, trial_root, ROUGH, goal)
        if trial < goal:
            scale, untried = trial, trial_weights.copy()
            for i in range(n):
                marks[i], weights[i] = trial_marks[i], trial_weights[i]
            distances = squared_distances(columns, trial_root)
    return enclose(columns, marks, weights, root, ROUGH, math.inf)


@kernel
def covering_scales(columns: Array, h: int, roots: Array) -> Array:
    """Blow up each ellipsoid to hold h rows, in place, and return its det^(1 / 2p)."""
    q, scales = len(columns), np.empty(len(roots))
    for k in range(len(roots)):
        root, log_size = roots[k], 0.0
        radius = math.sqrt(select_size(squared_distances(columns, root), h - 1))
        for j in range(1, q):
            log_size -= math.log(root[j, j])
            for m in range(j + 1):
                root[j, m] /= radius if radius > PRECISE else 1.0
        if root[1, 1] == 0 or (q == 2 and radius == 0):
            scales[k] = 0.0 if radius < ON_PLANE and root[q - 1].any() else math.inf
        else:
            scales[k] = radius * math.exp(log_size / (q - 1))
    return scales


@kernel
def wander(columns: Array, h: int, root: Array, trials: int, stream: Indices) -> None:
    """Keep each random change of an ellipsoid, at equal volume, that takes in more rows.

    `root` must hold h rows, and is shrunk to hold h again after each change.
    """
    q, n = columns.shape
    for _ in range(trials):
        trial, size = root.copy(), 2 * step_size(n, stream) / q
        for j in range(1, q):
            trial[j, 0] += size * (uniform(stream) - 0.5)
            for k in range(1, j):
                add_multiple(trial[j], size * (uniform(stream) - 0.5), root[k])
        stretch = math.exp(size * (uniform(stream) - 0.5))
        other = 1 + int(uniform(stream) * (q - 1))
        for j in range(1, q):
            for k in range(q):
                trial[j, k] *= stretch ** ((j == other) - 1 / (q - 1))
        distances = squared_distances(columns, trial)
        if count_below(distances, 1.0) >= h:
            radius = math.sqrt(select_size(distances, h - 1))
            for j in range(q):
                for k in range(q):
                    root[j, k] = trial[j, k] / radius
