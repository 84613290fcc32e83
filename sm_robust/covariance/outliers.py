"""Which rows are outliers under a robust covariance."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sm_robust.core.design import Column, Design, Rows, known
from sm_robust.core.outlier_test import STEADINESS, OutlierTest, Subject, outlier_test
from sm_robust.covariance import robpca
from sm_robust.covariance.mrcd import RegularizedScatter
from sm_robust.covariance.scatter import Scatter
from sm_robust.covariance.ties import noisy_fit, tie_noise, widened
from sm_robust.kernels.arrays import Array, Mask
from sm_robust.kernels.products import squared_distances
from sm_robust.search.sampling import settled_rng


class _Refit(NamedTuple):
    root: Array
    count: float  # type: ignore[assignment]

    def sizes(self, rows: Rows) -> tuple[Array, float]:
        return squared_distances(rows.columns, self.root) / self.count, 1 / self.count


@dataclass(frozen=True)
class _Variables(Subject):
    q: int
    distances: Column
    noise: Array
    p: int = 1
    steadiness: float = STEADINESS

    def squares(self, rows: Rows) -> Array:
        return self.distances(rows)

    def refit(self, design: Design, kept: Column) -> _Refit:
        assert isinstance(design, Rows)
        marks = kept(design)
        return _Refit(noisy_fit(design.columns, marks, self.noise)[0], float(marks.sum()))

    def table(self, rows: Rows) -> Array:
        return rows.columns


def _rows(scatter: Scatter, table: Array) -> tuple[Rows, Mask]:
    """The rows that lie on the estimate's hyperplanes, if it has any, and which they are."""
    on = np.isfinite(scatter.distances(table)) if scatter.planes else np.ones(len(table), bool)
    columns = scatter.free_columns(scatter.columns(table[on] if scatter.planes else table))
    return Rows(columns, columns[0], np.arange(len(columns)) == 0, 0.0), on


class TableTests(NamedTuple):
    """The tests of a table's rows. Any row off the hyperplane of an exact fit is an outlier."""

    scatter: Scatter
    rows: Rows
    on_plane: Mask
    test: OutlierTest | None

    @classmethod
    def of(cls, scatter: Scatter, table: Array) -> "TableTests":
        rows, on_plane = _rows(scatter, table)
        if not len(scatter.free):
            return cls(scatter, rows, on_plane, None)
        noise = tie_noise(rows.columns)
        squares = squared_distances(rows.columns, widened(scatter.estimate.root, noise))
        subject = _Variables(len(scatter.free), known(squares), noise)
        return cls(scatter, rows, on_plane, outlier_test(subject, rows, rows))

    def pvalues(self) -> Array:
        """Adjusted for all n tests."""
        return _spread(self.test.pvalues(self.rows) if self.test else 1.0, self.on_plane, 0.0)

    def new_pvalues(self, table: Array) -> Array:
        rows, on_plane = _rows(self.scatter, table)
        return _spread(self.test.new_pvalues(rows) if self.test else 1.0, on_plane, 0.0)

    def distances(self, alpha: float) -> tuple[Array, float]:
        """Distances as the test sees them, and the one beyond which it lists a row."""
        sizes, limit = self.test.distances(self.rows, alpha) if self.test else (0.0, np.inf)
        return _spread(sizes, self.on_plane, np.inf), limit


def _spread(values: Array | float, on_plane: Mask, otherwise: float) -> Array:
    every = np.full(len(on_plane), otherwise)
    every[on_plane] = values
    return every


class WideTests(NamedTuple):
    """The MRCD's tests are those of robust components.

    Its own distances have no law: in wide data every row outside the subset is far from it.
    """

    scatter: RegularizedScatter
    tests: robpca.ComponentTests

    @classmethod
    def of(cls, scatter: RegularizedScatter, table: Array) -> "WideTests":
        rows, (n, p) = scatter.columns(table)[1:].T, table.shape
        k = p if n >= robpca.ROWS_PER_SCORE * p else None
        return cls(scatter, robpca.component_tests(rows, k, settled_rng()))

    def pvalues(self) -> Array:
        return self.tests.pvalues()

    def new_pvalues(self, table: Array) -> Array:
        return self.tests.new_pvalues(self.scatter.columns(table)[1:].T)

    def distances(self, alpha: float) -> tuple[Array, float]:
        """The larger of a row's two distances, each in units of its limit."""
        sizes, limits = self.tests.sizes, self.tests.limits(alpha, len(self.tests.kept))
        off = (
            sizes.orthogonal / limits.orthogonal
            if limits.orthogonal
            else np.where(sizes.orthogonal, np.inf, 0.0)
        )
        return np.sqrt(np.maximum(sizes.score / limits.score, off)), 1.0
