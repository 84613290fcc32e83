"""Which rows of a regression are outliers, and of what kind."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from sm_robust.core.design import ByRow, Column, Design, Rows, WeightedFit
from sm_robust.core.outlier_test import OutlierTest, Subject, outlier_test
from sm_robust.core.problem import Problem
from sm_robust.core.solution import ON_PLANE
from sm_robust.core.standardize import LARGEST
from sm_robust.inputs.options import check_alpha
from sm_robust.kernels.arrays import Array, Indices
from sm_robust.kernels.products import squared_distances

# Below this weight the fit has all but rejected a row: for MM, beyond 3.5 scales.
LITTLE_WEIGHT = 0.2

KINDS = [
    "regular", "vertical outlier", "good leverage", "bad leverage",
    "downweighted", "downweighted leverage",
]  # fmt: skip
LISTED, FAR_OUT = (1, 3), (2, 5)


class _Refit(NamedTuple):
    fit: WeightedFit
    squares: float

    @property
    def count(self) -> float:  # type: ignore[override]
        return self.fit.weight

    def sizes(self, rows: Rows) -> tuple[Array, Array]:
        resid = rows.residuals(self.fit.beta)
        return _square(resid, np.sqrt(self.squares)), squared_distances(rows.columns, self.fit.root)


def _square(resid: Array, size: float) -> Array:
    return np.square(np.clip(resid / size, -LARGEST, LARGEST))


def _response(rows: Rows) -> Array:
    return rows.y


@dataclass(frozen=True)
class _Residuals(Subject):
    """A fit's residuals, as the response. If `floored`, no refit is tighter than its scale."""

    p: int
    steadiness: float
    scale: float
    floored: bool
    q: int = 1

    def squares(self, rows: Rows) -> Array:
        return _square(rows.y, self.scale)

    def refit(self, design: Design, kept: Column) -> _Refit:
        fit = design.solve(kept, _response)
        least = self.floored * self.scale**2 * (fit.weight - self.p)
        return _Refit(fit, max(fit.squares, least, design.resolution**2))

    def table(self, rows: Rows) -> Array:
        return np.vstack([rows.columns, rows.y])


def at_own_scales(rows: Rows, resid: Column, shrink: Column | None) -> Rows:
    """The residuals become the response. Rows that were set aside have failed a test already."""
    if shrink is None:
        return rows.with_columns(rows.columns, rows.discrete, resid(rows))
    factors = shrink(rows)
    y = np.where(factors > 0, resid(rows) * factors, LARGEST)
    return rows.with_columns(rows.columns * factors, rows.discrete, y)


def _on_plane(rows: Rows) -> Array:
    return (np.abs(rows.y) <= ON_PLANE * rows.resolution).astype(float)


def _count_on_plane(rows: Rows) -> tuple[float]:
    return (rows.counted(_on_plane(rows)).sum(),)


class RowTests(NamedTuple):
    """The tests of a fit's rows. An exact fit has none, and any row off its plane is an outlier."""

    change: ByRow[Rows]
    test: OutlierTest | None

    @classmethod
    def of(
        cls, problem: Problem, resid: Column, shrink: Column | None,
        scale: float, steadiness: float, adaptations: tuple[str, ...],
    ) -> "RowTests":  # fmt: skip
        change = ByRow(at_own_scales, resid, shrink)
        design = problem.design.mapped(change)
        # Some plane passes through any p rows, and that makes no outliers of the others.
        if scale == 0 and design.sum(_count_on_plane)[0] > design.p:
            return cls(change, None)
        # Tied rows, or the quiet ones, would shrink the scale that the fit has just widened.
        floored = "ties" in adaptations or "spread" in adaptations or problem.absorbed is not None
        subject = _Residuals(
            design.p, steadiness * (scale > 0), scale or design.resolution, floored
        )
        return cls(change, outlier_test(subject, design, change(problem)))

    def pvalues(self, rows: Rows) -> Array:
        """Adjusted for all n tests."""
        return (self.test.pvalues if self.test else _on_plane)(self.change(rows))

    def new_pvalues(self, rows: Rows) -> Array:
        """For rows that were not fitted, and are `at_own_scales`."""
        return (self.test.new_pvalues if self.test else _on_plane)(rows)

    def studentized(self, rows: Rows, alpha: float) -> tuple[Array, float]:
        """The residuals as the test sees them, and the size beyond which it lists them."""
        assert self.test is not None
        sizes, limit = self.test.distances(rows := self.change(rows), alpha)
        return np.copysign(sizes, rows.y), limit


def outlier_frame(
    resid: Array, weights: Array, distances: Array, pvalues: Array,
    index: pd.Index, limit: float | Array, alpha: float,
) -> pd.DataFrame:  # fmt: skip
    """A row for every row, with its kind."""
    check_alpha(alpha)
    listed, far = pvalues < alpha, distances > limit
    codes = np.where(~listed & (weights < LITTLE_WEIGHT), 4 + far, listed + 2 * far)
    columns = {"resid": resid, "weight": weights, "leverage": distances, "pvalue": pvalues}
    return pd.DataFrame(
        columns | {"kind": pd.Categorical.from_codes(codes, KINDS)}, index, copy=False
    )


def listed_rows(
    table: pd.DataFrame, good_leverage: bool, positions: Indices | None
) -> pd.DataFrame:
    """The outliers of a table. `positions` are given where the index does not tell rows apart."""
    wanted = np.isin(np.arange(len(KINDS)), LISTED + FAR_OUT * good_leverage)
    table = table if positions is None else table.assign(position=positions)
    return table[wanted[table["kind"].array.codes]]
