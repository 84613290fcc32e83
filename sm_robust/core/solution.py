"""What an estimator returns: all that inference needs to know of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sm_robust.core.design import ByRow, Column, Rows
from sm_robust.core.scales import ScaleModel
from sm_robust.kernels.arrays import Array

# A row lies on a plane within this many resolutions, which allow for a solve's rounding.
ON_PLANE = 100

# The columns need their effects taken out to no more than this share, for standard errors.
ROUGH = 1e-8

# With less of its variance in its residual, a row is its level's only one.
NO_ROOM = 1e-9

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
    level_widths: Array | None = None

    @property
    def kinds(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([adaptation.kind for adaptation in self.adaptations]))


class LevelFit(NamedTuple):
    """By absorbed level: its effect, its weighted means of the columns, and its rows' weight."""

    effects: Array
    centers: Array
    masses: Array

    @classmethod
    def of(cls, rows: Any, effects: Array, weights: Array) -> "LevelFit":
        """`weights` are those of the rows in standard form."""
        masses = rows.counted(weights * rows.ones**2)
        pulls = rows.unweighted(rows.columns) * masses
        return cls(
            effects, rows.absorbed.regress(masses, pulls, ROUGH), rows.absorbed.totals(masses)
        )

    def within(self, rows: Any) -> Array:
        lines = rows.absorbed.less(rows.unweighted(rows.columns), self.centers)
        return lines if rows.root_weights is None else lines * rows.root_weights

    def distances(self, rows: Any) -> Array:
        """The part of x'(X'WX)^-1 x that is due to the level of the largest factor."""
        return rows.ones**2 / np.where(self.masses > 0, self.masses, np.inf)[rows.absorbed.codes[0]]


@dataclass(frozen=True, eq=False)
class Solution:
    """A fit in the units of its problem, with the fit that it started from and its rivals.

    Where rows have scales of their own, `shrink` gives the fit's scale over each row's, and
    the fit solves sum(shrink x psi(u)) = 0. It is 0 for a row that was set aside unseen.
    With absorbed factors, x is what their effects leave of a row.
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
    levels: LevelFit | None = None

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
        columns = rows.columns if self.levels is None else self._within(rows)
        return columns if self.shrink is None else columns * self.shrink(rows)

    @cached_property
    def _within(self) -> ByRow[Array]:
        assert self.levels is not None
        return ByRow(self.levels.within)

    def level_distances(self, rows: Rows) -> Array:
        assert self.levels is not None
        return self.levels.distances(rows) * (
            1.0 if self.shrink is None else self.shrink(rows) ** 2
        )

    def rooms(self, rows: Rows) -> Array:
        """The share of each row's variance that its level's effect leaves in its residual."""
        h = self.level_distances(rows) * self.weights(rows)
        return np.maximum(1 - (h if rows.sizes is None else h * rows.sizes), 0.0)

    def tested_resid(self, rows: Rows) -> Array:
        """Residuals with the errors' variance, however few rows share an absorbed level."""
        if self.levels is None or self.exact_fit:
            return self.resid(rows)
        return self.resid(rows) / np.sqrt(np.maximum(self.rooms(rows), NO_ROOM))


def ratio(top: Array, bottom: Array | float) -> Array:
    """top / bottom, where 0 / 0 is 0."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where((top == 0) & (bottom == 0), 0.0, top / bottom)
