"""The result of every covariance estimator."""

import textwrap
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd
from statsmodels.iolib.table import SimpleTable

from sm_robust import storage
from sm_robust.core.distributions import chi2_quantile
from sm_robust.core.tolerances import TINY
from sm_robust.covariance.ellipsoids import ROUNDING
from sm_robust.covariance.outlier_tests import adjusted_pvalues
from sm_robust.covariance.scatter import Estimate, Scatter
from sm_robust.covariance.tuning import TYPICAL
from sm_robust.exceptions import ConvergenceWarning, ExactFitWarning
from sm_robust.inputs.options import check_alpha
from sm_robust.inputs.variables import Variables
from sm_robust.kernels.arrays import Array
from sm_robust.markup import SPACED, Summary
from sm_robust.plots.covariance import plot_covariance

MOST_CORRELATIONS = 8  # A summary's columns of them. More do not fit across a page.

storage.stand_in("sm_robust.covariance.estimate.Estimate", "sm_robust.covariance.standard.Scatter")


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

    __module__ = "sm_robust.covariance"

    method: str
    options: dict[str, Any]
    data: Variables
    scatter: Scatter

    def _moments(self, root: Array | None = None) -> tuple[Any, Any]:
        (location, scatter), spreads = self.scatter.moments(root), self.scatter.spreads
        with np.errstate(over="ignore"):
            covariance = spreads[:, None] * scatter * spreads
        return self.data.by_variable(location), self.data.by_variable(covariance)

    @cached_property
    def location(self) -> Any:
        return self._moments()[0]

    @cached_property
    def covariance(self) -> Any:
        """Consistent for the covariance of normal data."""
        return self._moments()[1]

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
        scatter = self.scatter.moments()[1]
        sizes = np.sqrt(np.diag(scatter))
        sizes[sizes == 0] = 1.0
        correlation = scatter / sizes / sizes[:, None]
        np.fill_diagonal(correlation, 1.0)
        return self.data.by_variable(correlation)

    @cached_property
    def distances(self) -> Any:
        """Each row's Mahalanobis distance, not squared. Infinite off an exact fit's plane."""
        return self.data.by_row(self.scatter.distances(self.data.table), "distance")

    @property
    def classical_distances(self) -> Any:
        """The distances under the mean and covariance of all rows."""
        columns = self.scatter.columns(self.data.table)[1:]
        centered = columns - columns.mean(axis=1, keepdims=True)
        centered /= np.abs(centered).max(axis=1, keepdims=True) + TINY
        axes, sizes, _ = np.linalg.svd(centered.T, full_matrices=False)
        leverages = (axes[:, sizes > ROUNDING * sizes[0]] ** 2).sum(axis=1)
        return self.data.by_row(np.sqrt((self.nobs - 1) * leverages), "distance")

    @property
    def support(self) -> Any:
        """The mask of the raw subset. In an exact fit, of the rows on the hyperplane."""
        if self.exact_fit:
            return self.data.by_row(np.isfinite(np.asarray(self.distances)), "support")
        return self.data.by_row(self.scatter.estimate.support, "support")

    @property
    def objective(self) -> float:
        """The log determinant that the method minimised, or minus infinity in an exact fit."""
        units = 2 * float(np.log(self.scatter.spreads).sum())
        return -np.inf if self.exact_fit else self.scatter.estimate.objective + units

    @property
    def exact_fit(self) -> bool:
        return bool(self.scatter.planes)

    @property
    def hyperplane(self) -> Any:
        """In an exact fit, (a, b) such that a'x + b = 0 for most rows. Otherwise None."""
        if not self.exact_fit:
            return None
        equation, names = self.scatter.hyperplanes()[0], [*self.data.names, "const"]
        return equation if self.data.index is None else pd.Series(equation, names)

    @property
    def converged(self) -> bool:
        return self.scatter.estimate.converged

    @property
    def search(self) -> str:
        return self.scatter.estimate.search or self.options["search"]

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
        table, index = self.data.new_rows(X)
        gaps = np.isnan(table).any(axis=1)
        distances = self.scatter.distances(np.where(gaps[:, None], 0.0, table))
        distances[gaps] = np.nan
        return distances if index is None else pd.Series(distances, index, name="distance")

    def pvalues(self, alpha: float = 0.05) -> Any:
        """Each row's p-value, adjusted for all n tests, as `outliers(alpha)` uses it."""
        check_alpha(alpha)
        distances, p = np.asarray(self.distances), len(self.scatter.free)
        on_plane = np.isfinite(distances)
        adjusted = on_plane.astype(float)
        if p > 0:
            columns = self.scatter.free_columns(self.scatter.columns(self.data.table[on_plane]))
            kept = (distances**2 <= chi2_quantile(TYPICAL, p)) | self.scatter.estimate.support
            adjusted[on_plane] = adjusted_pvalues(columns, kept[on_plane], alpha)
        return self.data.by_row(adjusted, "pvalue")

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
        return [str(warning) for warning in self._warnings()]

    def _warnings(self) -> list[Warning]:
        found: list[Warning] = []
        if self.exact_fit:
            planes = " and ".join(_equation(a, self.data.names) for a in self.scatter.hyperplanes())
            note = (
                f"Exact fit: {int(np.sum(self.support))} of {self.nobs} rows lie on {planes}. The "
                "covariance is singular, and the other rows are infinitely far. Leave out a "
                f"variable of that equation{', or raise h' if 'h' in self.options else ''}."
            )
            found.append(ExactFitWarning(note))
        if not self.converged:
            found.append(ConvergenceWarning("The estimate did not converge."))
        return found

    def summary(self) -> Summary:
        """The estimator, the location, the standard deviations and the correlations."""
        subset, outliers = int(np.sum(self.support)), len(self.outliers())
        facts = [
            ["Method:", self.method, "No. Observations:", f"{self.nobs}"],
            ["Search:", self.search, "Rows dropped:", f"{self.n_missing}"],
            ["Starts at the best:", f"{self.n_hits}", "Rows in raw subset:", f"{subset}"],
            ["Log determinant:", f"{self.objective:.6g}", "Outliers at 5%:", f"{outliers}"],
        ]
        location, scatter = self.scatter.moments()
        deviations = self.scatter.spreads * np.sqrt(np.diag(scatter))
        names = [str(n) for n in self.data.names]
        shown = names if 1 < len(names) <= MOST_CORRELATIONS else []
        correlations = np.asarray(self.correlation)[:, : len(shown)]
        rows = [
            [f"{center:.5g}", f"{deviation:.5g}", *(f"{r:.2f}" for r in row)]
            for center, deviation, row in zip(location, deviations, correlations, strict=True)
        ]
        title = "Robust Covariance Results"
        top = SimpleTable(facts, title=title, data_aligns="lrlr", txt_fmt=SPACED)
        body = SimpleTable(rows, ["location", "std dev", *shown], names, txt_fmt=SPACED)
        return Summary([top, body], [textwrap.fill(note, 78) for note in self.notes])

    def plot(self, alpha: float = 0.05, variables: tuple[Any, Any] | None = None) -> Any:
        """A figure of robust against classical distances, with the outliers labelled.

        For two variables, or the two named, it also draws their tolerance ellipses.
        """
        return plot_covariance(self, alpha, variables)

    def __repr__(self) -> str:
        return f"<CovarianceResults: {self.method}, {self.nobs} x {len(self.data.names)}>"

    def __getstate__(self) -> dict[str, Any]:
        """Plain values. The field names of the three records are part of the format."""
        names = storage.pack_index(pd.Index(self.data.names, tupleize_cols=False))
        data = vars(self.data) | {"names": names, "index": storage.pack_index(self.data.index)}
        scatter = vars(self.scatter) | {"estimate": vars(self.scatter.estimate)}
        state = {"method": self.method, "options": self.options, "data": data, "scatter": scatter}
        return {"format": storage.FORMAT, **state}

    def __setstate__(self, state: dict[str, Any]) -> None:
        number, data, scatter = storage.check_format(state), state["data"], state["scatter"]
        if number == 1:
            estimate = dict(vars(scatter.estimate))
            details = estimate.pop("details")
            estimate |= {name: details.get(name) for name in ("search", "boundary", "breakdown")}
            scatter = vars(scatter) | {"estimate": estimate}
        else:
            names, index = (storage.unpack_index(data[key]) for key in ("names", "index"))
            data = Variables(**data | {"names": list(cast(pd.Index, names)), "index": index})
        scatter = Scatter(**scatter | {"estimate": Estimate(**scatter["estimate"])})
        CovarianceResults.__init__(self, state["method"], state["options"], data, scatter)


def _equation(coefficients: Array, names: list[Any]) -> str:
    *slopes, constant = coefficients
    left = " + ".join(f"{a:.6g} {name}" for a, name in zip(slopes, names, strict=True) if a)
    return f"{left} = {0.0 - constant:.6g}".replace("+ -", "- ").removeprefix("1 ")
