"""The result of every covariance estimator."""

import textwrap
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.iolib.table import SimpleTable

from sm_robust.core.distributions import chi2_quantile
from sm_robust.covariance.standard import Scatter
from sm_robust.covariance.trimming import adjusted_pvalues
from sm_robust.inputs.options import check_alpha
from sm_robust.inputs.tables import as_floats, as_rows, from_polars, in_order
from sm_robust.inputs.variables import Variables
from sm_robust.kernels.arrays import Array
from sm_robust.markup import SPACED, Summary
from sm_robust.plots.covariance import plot_covariance


@dataclass(frozen=True, repr=False, eq=False)
class CovarianceResults:
    """A robust location and covariance. Given a frame, its values are labelled.

    Values by row cover the complete rows only.

    Attributes
    ----------
    method, options
        The estimator's name, and the options that it was given.
    search, n_hits
        The search that ran, and how many of the starts that it carried to the end
        reached the result.
    """

    method: str
    options: dict[str, Any]
    data: Variables
    scatter: Scatter

    def _by_row(self, values: np.ndarray, name: str) -> Any:
        return values if self.data.index is None else pd.Series(values, self.data.index, name=name)

    def _by_variable(self, values: Array) -> Any:
        if self.data.index is None:
            return values
        names = self.data.names
        return pd.Series(values, names) if values.ndim == 1 else pd.DataFrame(values, names, names)

    def _moments(self, root: Array) -> tuple[Any, Any]:
        location, scatter = self.scatter.moments(root)
        spreads = self.scatter.spreads
        with np.errstate(over="ignore"):
            return self._by_variable(location), self._by_variable(
                spreads[:, None] * scatter * spreads
            )

    @cached_property
    def location(self) -> Any:
        return self._moments(self.scatter.estimate.root)[0]

    @cached_property
    def covariance(self) -> Any:
        """Consistent for the covariance of normal data."""
        return self._moments(self.scatter.estimate.root)[1]

    @property
    def raw_location(self) -> Any:
        """Before reweighting, the M-step or the hybrid's smooth step."""
        return self._moments(self.scatter.estimate.raw_root)[0]

    @property
    def raw_covariance(self) -> Any:
        return self._moments(self.scatter.estimate.raw_root)[1]

    @property
    def correlation(self) -> Any:
        """A variable that is constant in an exact fit has correlation 0 with the others."""
        scatter = self.scatter.moments(self.scatter.estimate.root)[1]
        sizes = np.sqrt(np.diag(scatter))
        sizes[sizes == 0] = 1.0
        correlation = scatter / sizes / sizes[:, None]
        np.fill_diagonal(correlation, 1.0)
        return self._by_variable(correlation)

    @cached_property
    def distances(self) -> Any:
        """Each row's Mahalanobis distance, not squared. Infinite off an exact fit's plane."""
        return self._by_row(self.scatter.distances(self.data.table), "distance")

    @property
    def classical_distances(self) -> Any:
        """The distances under the mean and covariance of all rows."""
        columns = self.scatter.columns(self.data.table)[1:]
        centered = columns - columns.mean(axis=1, keepdims=True)
        centered /= np.abs(centered).max(axis=1, keepdims=True) + 1e-300
        axes, sizes, _ = np.linalg.svd(centered.T, full_matrices=False)
        leverages = (axes[:, sizes > 1e-12 * sizes[0]] ** 2).sum(axis=1)
        return self._by_row(np.sqrt((self.nobs - 1) * leverages), "distance")

    @property
    def support(self) -> Any:
        """The mask of the raw subset. In an exact fit, of the rows on the hyperplane."""
        if self.exact_fit:
            return self._by_row(np.isfinite(np.asarray(self.distances)), "support")
        return self._by_row(self.scatter.estimate.support, "support")

    @property
    def objective(self) -> float:
        """The log determinant that the method minimised, or minus infinity in an exact fit."""
        return self.scatter.objective

    @property
    def exact_fit(self) -> bool:
        return bool(self.scatter.planes)

    @property
    def hyperplane(self) -> Any:
        """In an exact fit, (a, b) such that a'x + b = 0 for most rows. Otherwise None."""
        if not self.exact_fit:
            return None
        equation = self.scatter.hyperplanes()[0]
        return (
            equation
            if self.data.index is None
            else pd.Series(equation, [*self.data.names, "const"])
        )

    @property
    def converged(self) -> bool:
        return self.scatter.estimate.converged

    @property
    def search(self) -> str:
        return self.scatter.estimate.details.get("search", self.options["search"])

    @property
    def n_hits(self) -> int:
        return self.scatter.estimate.hits

    @property
    def nobs(self) -> int:
        return len(self.data.table)

    @property
    def n_missing(self) -> int:
        """The rows that were dropped for missing values."""
        return self.data.n_missing

    def mahalanobis(self, X: Any) -> Any:
        """The distances of new rows, not squared. A row with a missing value gets NaN."""
        X, names = from_polars(X), self.data.names
        if isinstance(X, pd.Series) and len(names) > 1:
            X = X.to_frame().T
        X = X if self.data.index is None else in_order(X, names)
        table = as_rows(as_floats(X, "X"), len(names))
        if table.ndim != 2 or table.shape[1] != len(names):
            raise ValueError(
                f"The new rows must have {len(names)} columns; got the shape {table.shape}."
            )
        gaps = np.isnan(table).any(axis=1)
        distances = np.where(
            gaps, np.nan, self.scatter.distances(np.where(gaps[:, None], 0.0, table))
        )
        return (
            pd.Series(distances, X.index, name="distance")
            if isinstance(X, pd.Series | pd.DataFrame)
            else distances
        )

    def pvalues(self, alpha: float = 0.05) -> Any:
        """Each row's p-value, adjusted for all n tests, as `outliers(alpha)` uses it."""
        check_alpha(alpha)
        distances, p = np.asarray(self.distances), len(self.scatter.free)
        on_plane = np.isfinite(distances)
        adjusted = on_plane.astype(float)
        if p > 0:
            columns = self.scatter.free_columns(self.scatter.columns(self.data.table[on_plane]))
            kept = (distances**2 <= chi2_quantile(0.975, p)) | self.scatter.estimate.support
            adjusted[on_plane] = adjusted_pvalues(columns, kept[on_plane], alpha)
        return self._by_row(adjusted, "pvalue")

    def outliers(self, alpha: float = 0.05) -> pd.DataFrame:
        """The outlying rows, with their distances and adjusted p-values.

        Clean normal data give an empty list with probability 1 - alpha. From the rows
        that this estimate trusts, a clean set is grown by exact Beta and F tests.
        """
        pvalues = np.asarray(self.pvalues(alpha))
        flagged = pvalues < alpha
        columns = {"distance": np.asarray(self.distances)[flagged], "pvalue": pvalues[flagged]}
        return pd.DataFrame(columns, self.data.labels[flagged])

    @property
    def notes(self) -> list[str]:
        """What a user must be told."""
        notes = []
        if self.exact_fit:
            planes = " and ".join(
                _equation(row, self.data.names) for row in self.scatter.hyperplanes()
            )
            notes.append(
                f"Exact fit: {int(np.sum(self.support))} of {self.nobs} rows lie on {planes}. The "
                "covariance is singular, and the other rows are infinitely far. Leave out a "
                f"variable of that equation{', or raise h' if 'h' in self.options else ''}."
            )
        if not self.converged:
            notes.append("The estimate did not converge.")
        return notes

    def summary(self) -> Summary:
        """The estimator, the location, the standard deviations and the correlations."""
        facts = [
            ["Method:", self.method, "No. Observations:", f"{self.nobs}"],
            ["Search:", self.search, "Rows dropped:", f"{self.n_missing}"],
            [
                "Starts at the best:",
                f"{self.n_hits}",
                "Rows in raw subset:",
                f"{int(np.sum(self.support))}",
            ],
            [
                "Log determinant:",
                f"{self.objective:.6g}",
                "Outliers at 5%:",
                f"{len(self.outliers())}",
            ],
        ]
        location, scatter = self.scatter.moments(self.scatter.estimate.root)
        deviations = self.scatter.spreads * np.sqrt(np.diag(scatter))
        names = [str(n) for n in self.data.names]
        # Correlations are shown only while they fit across a page.
        shown = names if 1 < len(names) <= 8 else []
        rows = [
            [f"{center:.5g}", f"{deviation:.5g}", *(f"{r:.2f}" for r in row[: len(shown)])]
            for center, deviation, row in zip(
                location, deviations, np.asarray(self.correlation), strict=True
            )
        ]
        tables = [
            SimpleTable(
                facts, title="Robust Covariance Results", data_aligns="lrlr", txt_fmt=SPACED
            ),
            SimpleTable(rows, ["location", "std dev", *shown], names, txt_fmt=SPACED),
        ]
        return Summary(tables, [textwrap.fill(note, 78) for note in self.notes])

    def plot(self, alpha: float = 0.05, variables: tuple[Any, Any] | None = None) -> Any:
        """A figure of robust against classical distances, with the outliers labelled.

        For two variables, or the two named, it also draws their tolerance ellipses.
        """
        return plot_covariance(self, alpha, variables)

    def __repr__(self) -> str:
        return f"<CovarianceResults: {self.method}, {self.nobs} x {len(self.data.names)}>"


def _equation(coefficients: Array, names: list[Any]) -> str:
    *slopes, constant = coefficients
    left = " + ".join(f"{a:.6g} {name}" for a, name in zip(slopes, names, strict=True) if a)
    return f"{left} = {0.0 - constant:.6g}".replace("+ -", "- ").removeprefix("1 ")
