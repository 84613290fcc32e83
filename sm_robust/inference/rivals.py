"""Fits that are clearly different from the result, and nearly as good."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sm_robust.core.design import Rows
from sm_robust.core.solution import Solution
from sm_robust.kernels.arrays import Mask
from sm_robust.search.rivals import disputed


@dataclass(frozen=True, eq=False)
class Rival:
    """Another solution, with the rows that the two dispute.

    Attributes
    ----------
    params, objective
        As on the result.
    rows
        The labels of the rows that the rival follows, and the result rejects.
    rejected_rows
        The labels of the rows that the result follows, and the rival rejects.
    """

    params: Any
    objective: float
    rows: pd.Index
    rejected_rows: pd.Index


def in_dispute(rows: Rows, solution: Solution, k: int, side: int) -> Mask:
    """The rows that only the solution follows, or on side 1 only its k-th rival."""
    scale = solution.scale * (solution.details.rival_ratios or ())[k]
    size = np.abs(solution.sresid(rows))
    # A row's own scale comes from the solution's residuals. So it excuses no more of a rival's
    # residual than it does of the solution's.
    excused = size * solution.scale * (solution.widths(rows) - 1)
    other = (np.abs(rows.residuals(solution.rivals[k])) - excused) / scale
    return disputed(np.where(solution.weights(rows) > 0, size, np.inf), other)[side]
