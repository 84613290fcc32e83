"""When two fits are rivals: nearly the same scale, and many rows in dispute."""

import numpy as np

from sm_robust.linalg.compiled import Array, Mask
from sm_robust.linalg.problem import Rows
from sm_robust.search.descent import Descent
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


def is_rival(rows: Rows, best: Descent, other: Descent) -> bool:
    """Whether a finished fit is a contender that does more than give up one factor level."""
    first, second = (
        Minima(end.beta[None], np.array([end.scale]), np.ones(1)) for end in (best, other)
    )
    if len(contenders(rows, first, second)) == 0:
        return False
    lost, gained = disputed(
        *((rows.y - end.beta @ rows.columns) / end.scale for end in (best, other))
    )
    dummies = [x for x in rows.columns[rows.discrete] if len(np.unique(x)) == 2]
    if not dummies or not lost.any():
        return True
    # Where each level has its own slope, a wild one loses that level's rows and no others.
    level = (np.array(dummies)[:, lost.argmax()] == np.array(dummies).T).all(axis=1)
    return bool(((lost | gained) & ~level).any() or 2 * lost.sum() <= level.sum())
