"""Descent on sum(rho(r / s)), which finishes every S, MM and M estimate.

A step solves normal equations with the row weights (1 - d) psi'(u) + d psi(u) / u.
At damping d = 1 that is reweighted least squares, which always descends. At d = 0
it is Newton's method, which is kept only where the objective falls as predicted.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sm_robust.core.design import ByRow, Design, Rows
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.cholesky import factorize, solve_in_place
from sm_robust.kernels.compiled import (
    CALL_WORK,
    COMPILING,
    FIRST,
    batches,
    in_kernels,
    interpreted,
    leaf,
)
from sm_robust.kernels.products import BLAS_COLUMNS, add_multiple, dot, fill_residuals
from sm_robust.norms.losses import AnyLoss, Loss, rho_sums, terms
from sm_robust.scale.rules import MAD, AnyRule, rescale
from sm_robust.solvers import counted  # noqa: F401
from sm_robust.solvers.equations import fill_equations, normal_equations

# Beyond the first of these many rows NumPy's median is faster. A descent that takes none stays
# compiled up to the second, where the interpreter's share is small.
COMPILED_ROWS, SUMMED_ROWS = 4_000, 30_000

# Below the first relative pivot Newton's Hessian counts as singular. Below the second,
# reweighting's equations are doubtful too, and are solved again in better coordinates.
SINGULAR_PIVOT, DOUBTFUL_PIVOT = 1e-8, 1e-9

# A step's gain is its squared length in standard errors. Rounding hides a fall in the
# objective below the first, and the step itself below the second.
UNSEEN_GAIN, NO_GAIN = 1e-8, 1e-24

# What rounding may cost a sum of rho, for each row and as a share of the sum.
ROW_ERROR, SUM_ERROR = 1e-12, 1e-14

# Newton's step is kept if the objective falls by this share of the gain; a parabola gives 1/2.
ENOUGH_FALL = 0.3

# A refused step adds this much damping, and half of it is as good as none.
DAMPING = 0.2

# A step this near the last one's length makes no progress. After so many, Newton is given up.
STALLED, MOST_STALLS = 0.9, 12

# The distance left is taken to be at most this many steps.
SLOWEST = 1e3

# The steps that a descent is charged for, in deciding whether one compiled call may take it.
USUAL_STEPS = 100


class Schedule(NamedTuple):
    """When a descent stops, and when it may leave the path of plain reweighting.

    Steps are measured in standard errors. The descent stops once the distance
    left is below `tol`, and tries Newton once a step is below `newton_below`.
    """

    maxiter: int = 1000
    tol: float = 1e-9
    newton_below: float = math.inf


@dataclass(frozen=True)
class Descent:
    """Where a descent stopped. A scale of zero marks an exact fit."""

    beta: Array
    scale: float
    iterations: int
    converged: bool


class Workspace(NamedTuple):
    """A descent's arrays, made once: making them at each step would cost more than the step."""

    resid: Array
    trial_resid: Array
    table: Array
    gram: Array
    vectors: Array

    @classmethod
    def of(cls, n: int, p: int) -> "Workspace":
        gram, vectors = np.empty((p + 2, p + 2)), np.empty((3, p))
        return cls(np.empty(n), np.empty(n), np.empty((3, n)), gram, vectors)


# In a kernel, the two steps that read the rows get (columns, y) in place of a design.
def _dense_residuals(design: tuple[Array, Array], beta: Array, out: Array) -> Array:
    fill_residuals(design[0], design[1], beta, FIRST, len(out), out)
    return out


@in_kernels(_dense_residuals, as_leaf=True)
def _residuals(design: Design, beta: Array, out: Array) -> Array:
    return design.residuals(beta)


def _dense_equations(
    design: tuple[Array, Array], loss: Loss, resid: Array,
    scale: float, damping: float, fresh: bool, room: Workspace,
) -> float:  # fmt: skip
    gram = room.gram[: len(room.gram) * fresh]
    return fill_equations(
        design[0], FIRST, loss, resid, scale, damping, room.table, gram, room.vectors[0]
    )


@in_kernels(_dense_equations, as_leaf=True)
def _set_equations(
    design: Design, loss: AnyLoss, resid: Array,
    scale: float, damping: float, fresh: bool, room: Workspace,
) -> float:  # fmt: skip
    gram, room.vectors[0], total = normal_equations(resid, design, loss, scale, damping, fresh)
    if fresh:
        room.gram[: len(gram), : len(gram)] = gram
    return total


@leaf
def _descend(
    design: Any, n: int, resolution: float, loss: AnyLoss, rule: AnyRule,
    beta: Array, scale: float, estimate_first: bool, schedule: Schedule, room: Workspace,
) -> tuple[float, int, bool, float]:  # fmt: skip
    """Move `beta` in place. Returns the scale, the steps, convergence and the last pivot."""
    gradient, step, trial = room.vectors[0], room.vectors[1], room.vectors[2]
    resid = _residuals(design, beta, room.resid)
    spare = room.trial_resid
    if estimate_first:
        scale = rescale(rule, resid, scale, resolution, schedule.tol)
    damping = 0.0 if schedule.newton_below == math.inf else 1.0
    steps, stalls, last_gain, pivot, settled = 0, 0, 0.0, 1.0, False
    while scale > 0 and steps < schedule.maxiter:
        fresh = damping > 0 or not settled
        total = _set_equations(design, loss, resid, scale, damping, fresh, room)
        if fresh:
            pivot = factorize(room.gram, len(beta))
        if pivot < SINGULAR_PIVOT and damping < 1:
            damping = min(1.0, 2 * damping + DAMPING)
            continue
        gain = _take_step(room.gram, gradient, beta, scale, step, trial)
        spare = _residuals(design, trial, spare)
        noise = resolution / scale
        if damping < 1 and gain > UNSEEN_GAIN + ROW_ERROR * n + noise:
            fall = total - rho_sums(spare, loss, scale)[0]
            # A gross outlier's rho can drown the fall in rounding error.
            if fall < ENOUGH_FALL * gain - SUM_ERROR * total:
                damping = min(1.0, 2 * damping + DAMPING)
                continue
        add_multiple(beta, scale, step)
        resid, spare, steps = spare, resid, steps + 1
        scale = rescale(rule, resid, scale, resolution, schedule.tol)
        shrink = math.sqrt(gain / last_gain) if gain < last_gain else 1.0
        left = math.sqrt(abs(gain)) * min(shrink / max(1 - shrink, 1 / SLOWEST), SLOWEST)
        # Past this, steps on doubtful equations are rounding. `descend` goes on with better ones.
        drowned = pivot < DOUBTFUL_PIVOT and gain < DOUBTFUL_PIVOT and shrink > STALLED
        if left < schedule.tol or gain < NO_GAIN + noise * noise or drowned:
            return scale, steps, True, pivot
        # A scale that reacts to the fit, as the MAD does, can make full steps cycle.
        stalls += damping == 0 and shrink > STALLED
        last_gain = gain
        # So short a step leaves the Hessian as it was.
        settled = damping == 0 and shrink < 0.5 and gain < UNSEEN_GAIN * n
        if stalls > MOST_STALLS:
            damping = 1.0
        elif gain < schedule.newton_below**2:
            damping = damping / 4 if damping > DAMPING / 2 and damping < 1 else 0.0
    return scale, steps, scale == 0, pivot


@leaf
def _take_step(
    factor: Array, gradient: Array, beta: Array, scale: float, step: Array, trial: Array
) -> float:
    """Fill `step` and `trial`, and return twice the fall that Newton's method predicts."""
    for j in range(len(beta)):
        step[j] = gradient[j]
    solve_in_place(factor, step)
    for j in range(len(beta)):
        trial[j] = beta[j] + scale * step[j]
    return dot(step, gradient)


@leaf
def _descend_each(
    columns: Array, y: Array, resolution: float, loss: AnyLoss, rule: AnyRule, betas: Array,
    scale: float, estimate_first: bool, schedule: Schedule, room: Workspace, outcomes: Array,
) -> None:  # fmt: skip
    design = columns, y
    for k in range(len(betas)):
        end = _descend(
            design, len(y), resolution, loss, rule, betas[k], scale, estimate_first, schedule, room
        )
        outcomes[k, 0], outcomes[k, 1], outcomes[k, 2], outcomes[k, 3] = end
        # The next start's scale is found soonest from this one's.
        if end[0] > 0:
            scale = end[0]


def _run(
    rows: Design, loss: AnyLoss, rule: AnyRule, betas: Array,
    scale: float, estimate_first: bool, schedule: Schedule,
) -> Array:  # fmt: skip
    (count, p), n, plan = betas.shape, rows.n, (scale, estimate_first, schedule)
    work = min(schedule.maxiter, USUAL_STEPS) * n * (p + 5) ** 2
    compiles = (
        COMPILING and isinstance(loss, Loss) and isinstance(getattr(rule, "loss", None), Loss)
    )
    most = COMPILED_ROWS if getattr(rule, "kind", MAD) == MAD else SUMMED_ROWS
    is_small = n <= most and p < BLAS_COLUMNS and work <= CALL_WORK
    if not (compiles and isinstance(rows, Rows) and is_small):
        one = partial(interpreted(_descend), rows, n, rows.resolution, loss, rule)
        return np.array([one(beta, *plan, Workspace.of(0, p)) for beta in betas])
    given = rows.columns, rows.y, rows.resolution, loss, rule
    room, outcomes = Workspace.of(n, p), np.empty((count, 4))
    for part in batches(count, work):
        _descend_each(*given, betas[part], *plan, room, outcomes[part])
    return outcomes


def descend_each(
    rows: Rows, loss: AnyLoss, rule: AnyRule, betas: Array, schedule: Schedule, guess: float = 1.0
) -> Array:
    """Move each row of `betas` in place, and return the scales that they reach."""
    return _run(rows, loss, rule, betas, guess, True, schedule)[:, 0].copy()


def descend(
    rows: Design, loss: AnyLoss, rule: AnyRule, beta: Array, scale: float,
    schedule: Schedule, *, estimate_first: bool = True,
) -> Descent:  # fmt: skip
    """Descend from one start, to full precision."""
    beta = beta.copy()
    outcome = _run(rows, loss, rule, beta[None], scale, estimate_first, schedule)
    scale, steps, converged, pivot = outcome.tolist()[0]
    if pivot < DOUBTFUL_PIVOT and scale > 0 and steps < schedule.maxiter:
        # A far leverage point with weight hides the other rows from the normal equations.
        root = rows.precise_root(ByRow(_weights, beta, loss, scale))
        whitened, changes = rows.transformed(root, beta), np.zeros((1, rows.p))
        scale, more, converged, _ = _run(whitened, loss, rule, changes, scale, False, schedule)[0]
        beta, steps = beta + changes[0] @ root, steps + more
    return Descent(beta, float(scale), int(steps), bool(converged))


def _weights(rows: Rows, beta: Array, loss: AnyLoss, scale: float) -> Array:
    return terms(loss, rows.residuals(beta), scale)[1]
