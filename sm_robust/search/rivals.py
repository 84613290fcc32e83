"""When two fits are rivals: nearly the same scale, and many rows in dispute."""

from typing import Any

import numpy as np

from sm_robust.core.design import Rows
from sm_robust.core.problem import Problem
from sm_robust.core.solution import FAR, NEAR
from sm_robust.kernels.arrays import Array, Indices
from sm_robust.kernels.compiled import FIRST, jitable, kernel
from sm_robust.kernels.products import fill_residuals
from sm_robust.search.funnel import Minima
from sm_robust.solvers.descent import Descent

# A rival's scale is at most this many times the best. One that rejects rows which the
# best follows gets more room: a tight cluster can more than halve the scale of a fit
# that it has captured.
NEARLY_EQUAL, RIVAL_RATIO = 1.25, 2.75

# Rivals dispute at least this share of the rows, and this many: fewer may be chance.
DISPUTED_SHARE, DISPUTED_ROWS = 0.1, 5


@jitable
def disputed(size: Any, other: Any) -> tuple[Any, Any]:
    """Whether only the first fit follows a row, and whether only the other does, given |u|."""
    return (size < NEAR) & (other > FAR), (other < NEAR) & (size > FAR)


def contenders(rows: Rows, best: Minima, others: Minima, slack: float = 1.0) -> Minima:
    """Those of `others` that dispute a tenth of the rows with the best fit, and at least five."""
    if len(others) == 0:
        return others
    first = best.points[0], best.scales[0]
    return others.take(
        _contending(rows.columns, rows.y, *first, others.points, others.scales, slack)
    )


@kernel
def _contending(
    columns: Array, y: Array, beta: Array, scale: float, betas: Array, scales: Array, slack: float
) -> Indices:
    first, second, n = np.empty(len(y)), np.empty(len(y)), len(y)
    places, found = np.empty(len(betas), np.intp), 0
    fill_residuals(columns, y, beta, FIRST, n, first)
    for k in range(len(betas)):
        other = scales[k]
        if 0 < other <= slack * RIVAL_RATIO * scale:
            fill_residuals(columns, y, betas[k], FIRST, n, second)
            may_gain, count = other <= slack * NEARLY_EQUAL * scale, 0
            for i in range(n):
                lost, gained = disputed(abs(first[i]) / scale, abs(second[i]) / other)
                count += lost | (gained & may_gain)
            places[found] = k
            found += count >= DISPUTED_SHARE * n and count >= DISPUTED_ROWS
    return places[:found]


def is_rival(rows: Problem, best: Descent, other: Descent) -> bool:
    """Whether a finished fit is a contender that does more than give up one factor level."""
    first, second = (
        Minima(end.beta[None], np.array([end.scale]), np.ones(1)) for end in (best, other)
    )
    if len(contenders(rows, first, second)) == 0:
        return False
    lost, gained = disputed(
        *(np.abs(rows.residuals(end.beta)) / end.scale for end in (best, other))
    )
    if not rows.factors or not lost.any():
        return True
    # Where each level has its own slope, a wild one loses that level's rows and no others.
    level = np.all([f.codes == f.codes[lost.argmax()] for f in rows.factors], axis=0)
    return bool(((lost | gained) & ~level).any() or 2 * lost.sum() <= level.sum())
