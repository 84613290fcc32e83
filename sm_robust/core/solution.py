"""What an estimator returns: all that inference needs to know of it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sm_robust.core.design import ByRow, Rows
from sm_robust.kernels.arrays import Array

# A row whose weight is below this has no say in the fit.
REJECTED = 1e-3

# A fit follows a row within the first of these many scales. At the second, MM's weight is 0.
NEAR, FAR = 2.0, 4.685


class Scores(NamedTuple):
    """A fit solves sum(x psi(u)) = 0 at u = resid / scale. `slope` is the derivative of psi."""

    resid: Array
    weights: Array
    psi: Array
    slope: Array


class ScaleScores(NamedTuple):
    """A scale solves sum(chi(v)) = constant, at v = r / scale. `slope` is v chi'(v)."""

    chi: Array
    slope: Array


class Details(NamedTuple):
    """A method's own results, which have no units. None where it has no such thing."""

    rival_ratios: tuple[float, ...] | None = None
    leverage_weights: Array | None = None
    unique: bool | None = None
    multiplier: float | None = None
    symmetry: float | None = None
    slope_variance: float = 0.0
    mean_variance: float = 0.0


@dataclass(frozen=True, eq=False)
class Solution:
    """A fit in the units of its problem, with the fit that it started from and its rivals."""

    beta: Array
    scale: float
    objective: float
    scores: ByRow[Scores]
    converged: bool = True
    iterations: int = 0
    details: Details = Details()  # noqa: RUF009
    start: Array | None = None
    rivals: tuple[Array, ...] = ()
    scale_scores: ByRow[ScaleScores] | None = None

    @property
    def exact_fit(self) -> bool:
        return self.scale == 0

    def resid(self, rows: Rows) -> Array:
        return self.scores(rows).resid

    def weights(self, rows: Rows) -> Array:
        return self.scores(rows).weights

    def sresid(self, rows: Rows) -> Array:
        """Residuals over their scale. In an exact fit they are 0 or infinite."""
        return ratio(self.resid(rows), self.scale)


def ratio(top: Array, bottom: Array | float) -> Array:
    """top / bottom, where 0 / 0 is 0."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where((top == 0) & (bottom == 0), 0.0, top / bottom)
