"""What a covariance estimator returns, in standard form."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sm_robust.kernels.arrays import Array, Mask
from sm_robust.kernels.products import squared_distances
from sm_robust.kernels.select import smallest_marks
from sm_robust.search.funnel import Minima


@dataclass(frozen=True)
class Estimate:
    """The final and the raw ellipsoid, the raw subset, and the objective as a log determinant."""

    root: Array
    raw_root: Array
    support: Mask
    objective: float
    hits: int
    converged: bool = True
    details: dict[str, Any] = field(default_factory=dict)


class FlatError(Exception):
    """So many rows lie on the hyperplane `normal @ z = 0` that the estimate is singular."""

    def __init__(self, root: Array) -> None:
        self.normal = root[-1] / np.linalg.norm(root[-1, 1:])


def best_root(minima: Minima) -> Array:
    """The best ellipsoid that a search found, unless it is flat."""
    if minima.scales[0] == 0:
        raise FlatError(minima.points[0])
    if not minima.scales[0] < np.inf:
        raise ValueError(
            "Every subset that the search tried holds values so far out that its covariance "
            "cannot be computed. Replace codes for missing values with NaN."
        )
    return minima.points[0]


def nearest(columns: Array, root: Array, h: int) -> Mask:
    return smallest_marks(squared_distances(columns, root), h) > 0
