"""What an estimator returns: all that inference needs to know of it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sm_robust.core.design import ByRow, Column, Rows
from sm_robust.core.scales import ScaleModel
from sm_robust.kernels.arrays import Array

# A row lies on a plane within this many resolutions, which allow for a solve's rounding.
ON_PLANE = 100

# A fit follows a row within the first of these many scales. At the second, MM's weight is 0.
NEAR, FAR = 2.0, 4.685


class Scores(NamedTuple):
    """A fit solves sum(x psi(u)) = 0 at u = resid / scale. `slope` is the derivative of psi."""

    resid: Array
    weights: Array
    psi: Array
    slope: Array


class ScaleScores(NamedTuple):
    """A scale solves sum(chi(v)) = 0 at v = r / scale. `slope` is v chi'(v).

    Where log(scale) is linear in the lines of a `basis`, there is such an equation for each.
    `effect` is what each coefficient does to the log(scale) that the fit used, if not the same.
    """

    chi: Array
    slope: Array
    basis: Array | None = None
    effect: Array | None = None


class Gap(NamedTuple):
    """The rows whose column `place` lies beyond `edge`, on the side of +1 or -1."""

    place: int
    side: int
    edge: float


class Adaptation(NamedTuple):
    """One way in which a fit left Yohai's definition, and the summary's sentence on it."""

    kind: str
    note: str


class Details(NamedTuple):
    """A method's own results, which have no units. None where it has no such thing."""

    rival_ratios: tuple[float, ...] | None = None
    leverage_weights: Array | None = None
    unique: bool | None = None
    multiplier: float | None = None
    symmetry: float | None = None
    slope_variance: float = 0.0
    mean_variance: float = 0.0
    adaptations: tuple[Adaptation, ...] = ()
    scale_model: ScaleModel | None = None
    gaps: tuple[Gap, ...] = ()

    @property
    def kinds(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([adaptation.kind for adaptation in self.adaptations]))


@dataclass(frozen=True, eq=False)
class Solution:
    """A fit in the units of its problem, with the fit that it started from and its rivals.

    Where rows have scales of their own, `shrink` gives the fit's scale over each row's, and
    the fit solves sum(shrink x psi(u)) = 0. It is 0 for a row that was set aside unseen.
    """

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
    shrink: Column | None = None

    @property
    def exact_fit(self) -> bool:
        return self.scale == 0

    def resid(self, rows: Rows) -> Array:
        return self.scores(rows).resid

    def weights(self, rows: Rows) -> Array:
        return self.scores(rows).weights

    def sresid(self, rows: Rows) -> Array:
        """Residuals over their own scale. In an exact fit they are 0 or infinite."""
        resid = self.resid(rows) if self.shrink is None else self.resid(rows) / self.widths(rows)
        return resid / self.scale if self.scale else ratio(resid, 0.0)

    def widths(self, rows: Rows) -> Array:
        """Each row's scale over the fit's."""
        shrink = np.ones(rows.n) if self.shrink is None else self.shrink(rows)
        return 1 / np.where(shrink > 0, shrink, 1.0)

    def columns(self, rows: Rows) -> Array:
        return rows.columns if self.shrink is None else rows.columns * self.shrink(rows)


def ratio(top: Array, bottom: Array | float) -> Array:
    """top / bottom, where 0 / 0 is 0."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where((top == 0) & (bottom == 0), 0.0, top / bottom)
