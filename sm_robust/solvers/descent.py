"""Descent on sum(rho(r / s)), which finishes every S, MM and M estimate.

A step solves normal equations with the row weights (1 - d) psi'(u) + d psi(u) / u.
At damping d = 1 that is reweighted least squares, which always descends. At d = 0
it is Newton's method, which is kept only where the objective falls as predicted.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sm_robust.core.problem import Rows
from sm_robust.core.rank import precise_root
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.cholesky import factorize, solve_in_place
from sm_robust.kernels.compiled import (
    CALL_WORK,
    FIRST,
    batches,
    in_kernels,
    interpreted,
    leaf,
    spliced,
)
from sm_robust.kernels.products import add_multiple, dot, residuals, residuals_into
from sm_robust.norms.losses import AnyLoss, Loss, rho_sums, terms
from sm_robust.scale.rules import AnyRule, rescale
from sm_robust.solvers.equations import fill_equations, normal_equations

# Beyond this many rows the interpreter's share is small, and NumPy's median is faster.
COMPILED_ROWS = 4_000

# Normal equations with a relative pivot below this are solved again in a better frame.
DOUBTFUL_PIVOT = 1e-9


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


class Room(NamedTuple):
    """A descent's arrays, made once: making them at each step would cost more than the step."""

    resid: Array
    trial_resid: Array
    table: Array
    gram: Array
    vectors: Array

    @classmethod
    def of(cls, n: int, p: int, table_rows: int) -> "Room":
        return cls(
            np.empty(n),
            np.empty(n),
            np.empty((3, table_rows)),
            np.empty((p + 2, p + 2)),
            np.empty((3, p)),
        )


def _equations_in_room(
    columns: Array, loss: Loss, resid: Array, scale: float, damping: float, fresh: bool, room: Room
) -> float:
    gram = room.gram[: len(room.gram) * fresh]
    return fill_equations(
        columns, FIRST, loss, resid, scale, damping, room.table, gram, room.vectors[0]
    )


@in_kernels(_equations_in_room, as_leaf=True)
def _set_equations(
    columns: Array,
    loss: AnyLoss,
    resid: Array,
    scale: float,
    damping: float,
    fresh: bool,
    room: Room,
) -> float:
    gram, room.vectors[0], total = normal_equations(columns, loss, resid, scale, damping, fresh)
    if fresh:
        room.gram[: len(gram), : len(gram)] = gram
    return total


@spliced
def _descend(
    columns: Array, y: Array, resolution: float, loss: AnyLoss, rule: AnyRule,
    beta: Array, scale: float, estimate_first: bool, schedule: Schedule, room: Room,
) -> tuple[float, int, bool, float]:  # fmt: skip
    """Move `beta` in place. Returns the scale, the steps, convergence and the last pivot."""
    gradient, step, trial = room.vectors[0], room.vectors[1], room.vectors[2]
    resid = residuals_into(columns, y, beta, room.resid)
    spare = room.trial_resid
    if estimate_first:
        scale = rescale(rule, resid, scale, resolution, schedule.tol)
    damping = 0.0 if schedule.newton_below == math.inf else 1.0
    steps, setbacks, last_gain, pivot, settled = 0, 0, 0.0, 1.0, False
    while scale > 0 and steps < schedule.maxiter:
        fresh = damping > 0 or not settled
        total = _set_equations(columns, loss, resid, scale, damping, fresh, room)
        if fresh:
            pivot = factorize(room.gram, len(beta))
        if pivot < 1e-8 and damping < 1:
            damping = min(1.0, 2 * damping + 0.2)
            continue
        gain = _take_step(room.gram, gradient, beta, scale, step, trial)
        spare = residuals_into(columns, y, trial, spare)
        noise = resolution / scale
        if damping < 1 and gain > 1e-8 + 1e-12 * len(y) + noise:
            fall = total - rho_sums(loss, spare, scale)[0]
            # A gross outlier's rho can drown the fall in rounding error.
            if fall < 0.3 * gain - 1e-14 * total:
                damping = min(1.0, 2 * damping + 0.2)
                continue
        add_multiple(beta, scale, step)
        resid, spare, steps = spare, resid, steps + 1
        scale = rescale(rule, resid, scale, resolution, schedule.tol)
        shrink = math.sqrt(gain / last_gain) if gain < last_gain else 1.0
        left = math.sqrt(abs(gain)) * min(shrink / max(1 - shrink, 1e-3), 1e3)
        # Past this, steps on doubtful equations are rounding. `descend` goes on with better ones.
        drowned = pivot < DOUBTFUL_PIVOT and gain < 1e-9 and shrink > 0.9
        if left < schedule.tol or gain < 1e-24 + noise * noise or drowned:
            return scale, steps, True, pivot
        # A scale that reacts to the fit, as the MAD does, can make full steps cycle.
        setbacks += damping == 0 and shrink > 0.9
        last_gain = gain
        # So short a step leaves the Hessian as it was.
        settled = damping == 0 and shrink < 0.5 and gain < 1e-8 * len(y)
        if setbacks > 12:
            damping = 1.0
        elif gain < schedule.newton_below**2:
            damping = damping / 4 if damping > 0.1 and damping < 1 else 0.0
    return scale, steps, scale == 0, pivot


@spliced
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
    scale: float, estimate_first: bool, schedule: Schedule, room: Room, outcomes: Array,
) -> None:  # fmt: skip
    for k in range(len(betas)):
        end = _descend(
            columns, y, resolution, loss, rule, betas[k], scale, estimate_first, schedule, room
        )
        outcomes[k, 0], outcomes[k, 1], outcomes[k, 2], outcomes[k, 3] = end
        # The next start's scale is found soonest from this one's.
        if end[0] > 0:
            scale = end[0]


def _run(
    rows: Rows, loss: AnyLoss, rule: AnyRule, betas: Array,
    scale: float, estimate_first: bool, schedule: Schedule,
) -> Array:  # fmt: skip
    (count, p), n, here = betas.shape, len(rows.y), rows.at_hand is rows
    work = min(schedule.maxiter, 100) * n * (p + 5) ** 2
    compiles = isinstance(loss, Loss) and isinstance(getattr(rule, "loss", None), Loss)
    compiled = compiles and here and n <= COMPILED_ROWS and work <= CALL_WORK
    given = rows.columns, rows.y, rows.resolution, loss, rule
    plan = scale, estimate_first, schedule, Room.of(n * here, p, n * compiled)
    if not compiled:
        return np.array([interpreted(_descend)(*given, beta, *plan) for beta in betas])
    outcomes = np.empty((count, 4))
    for part in batches(count, work):
        _descend_each(*given, betas[part], *plan, outcomes[part])
    return outcomes


def descend_each(
    rows: Rows, loss: AnyLoss, rule: AnyRule, betas: Array, schedule: Schedule, guess: float = 1.0
) -> Array:
    """Move each row of `betas` in place, and return the scales that they reach."""
    return _run(rows, loss, rule, betas, guess, True, schedule)[:, 0]


def descend(
    rows: Rows, loss: AnyLoss, rule: AnyRule, beta: Array, scale: float,
    schedule: Schedule, *, estimate_first: bool = True,
) -> Descent:  # fmt: skip
    """Descend from one start, to full precision."""
    beta = beta.copy()
    outcome = _run(rows, loss, rule, beta[None], scale, estimate_first, schedule)
    scale, steps, converged, pivot = outcome.tolist()[0]
    if pivot < DOUBTFUL_PIVOT and rows.at_hand is rows and scale > 0 and steps < schedule.maxiter:
        # A far leverage point with weight hides the other rows from the normal equations.
        resid = residuals(rows.columns, rows.y, beta)
        root = precise_root(rows.columns, terms(loss, resid, scale)[1])
        whitened = rows.with_columns(root @ rows.columns, rows.discrete, resid)
        changes = np.zeros((1, rows.p))
        scale, more, converged, _ = _run(whitened, loss, rule, changes, scale, False, schedule)[0]
        beta, steps = beta + changes[0] @ root, steps + more
    return Descent(beta, float(scale), int(steps), bool(converged))
