"""When two fits are rivals: nearly the same scale, and many rows in dispute."""

import numpy as np

from sm_robust.linalg.compiled import Array, Mask
from sm_robust.linalg.problem import Rows
from sm_robust.search.funnel import Minima

# A fit follows a row within the first of these many scales, and rejects it beyond the second.
NEAR, FAR = 2.0, 4.685

# A rival's scale is at most this many times the best. One that rejects rows which the
# best follows gets more room: a tight cluster can more than halve the scale of a fit
# that it has captured.
NEARLY_EQUAL, RIVAL_RATIO = 1.25, 2.75


def disputed(u: Array, other: Array) -> tuple[Mask, Mask]:
    """The rows that only the first fit follows, and those that only the other does."""
    u, other = np.abs(u), np.abs(other)
    return (u < NEAR) & (other > FAR), (other < NEAR) & (u > FAR)


def contenders(rows: Rows, best: Minima, others: Minima, slack: float = 1.0) -> Minima:
    """Those of `others` that dispute a tenth of the rows with the best fit, and at least five."""
    scale = best.scales[0]
    others = others[(others.scales > 0) & (others.scales <= slack * RIVAL_RATIO * scale)]
    if len(others) == 0:
        return others
    u = (rows.y - best.points[0] @ rows.columns) / scale
    lost, gained = disputed(u, (rows.y - others.points @ rows.columns) / others.scales[:, None])
    gained &= others.scales[:, None] <= slack * NEARLY_EQUAL * scale
    return others[(lost | gained).sum(axis=1) >= max(0.1 * rows.n, 5)]
