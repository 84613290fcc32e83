"""The result of every covariance estimator."""

import textwrap
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.iolib.table import SimpleTable

from sm_robust import storage
from sm_robust.core.outlier_test import TAIL
from sm_robust.core.tolerances import TINY
from sm_robust.covariance.ellipsoids import ROUNDING
from sm_robust.covariance.hybrid import Hybrid
from sm_robust.covariance.mrcd import RegularizedScatter
from sm_robust.covariance.outliers import TableTests, WideTests
from sm_robust.covariance.scatter import Estimate, Scatter, estimate_scatter
from sm_robust.covariance.ties import tied_columns
from sm_robust.exceptions import CollapseWarning, ConvergenceWarning, ExactFitWarning
from sm_robust.inputs.options import check_alpha, listed
from sm_robust.inputs.variables import Variables
from sm_robust.kernels.arrays import Array
from sm_robust.markup import SPACED, Summary
from sm_robust.plots.covariance import plot_covariance

MOST_CORRELATIONS = 8  # A summary's columns of them. More do not fit across a page.
MOST_WIDE = 20  # Its rows of variables, where those may be thousands.
TIES = "smr.covariance.hybrid allows for tied columns, and the outliers listed are its own."

MANY_OUTLIERS = 0.25  # From this share on, a summary says that they are no stray rows.
COLLAPSED = 0.25  # Of a tied column's variance. No trimming of ordinary tails takes so much.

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
    scatter: Scatter | RegularizedScatter

    def _moments(self, raw: bool = False) -> tuple[Any, Any]:
        (location, scatter), spreads = self.scatter.moments(raw), self.scatter.spreads
        with np.errstate(over="ignore"):
            covariance = spreads[:, None] * scatter * spreads
        return self.data.by_variable(location), self.data.by_variable(covariance)

    @cached_property
    def location(self) -> Any:
        return self.data.by_variable(self.scatter.marginals()[0])

    @cached_property
    def covariance(self) -> Any:
        """Consistent for the covariance of normal data."""
        return self._moments()[1]

    @property
    def raw_location(self) -> Any:
        """Before reweighting, the M-step or the hybrid's smooth step."""
        return self.location if self.rho else self._moments(raw=True)[0]

    @property
    def raw_covariance(self) -> Any:
        return self._moments(raw=True)[1]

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
        if not (isinstance(self.scatter, Scatter) and self.exact_fit):
            return None
        equation, names = self.scatter.hyperplanes()[0], [*self.data.names, "const"]
        return equation if self.data.index is None else pd.Series(equation, names)

    @property
    def rho(self) -> float:
        """The MRCD's weight on its diagonal target. Other estimates have 0."""
        return self.scatter.rho if isinstance(self.scatter, RegularizedScatter) else 0.0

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
        """The distances of new rows, not squared. A row with a missing value gets NaN.

        Parameters
        ----------
        X
            Rows of the same variables.

        Returns
        -------
        ndarray or Series
        """
        table, index = self.data.new_rows(X)
        gaps = np.isnan(table).any(axis=1)
        distances = self.scatter.distances(np.where(gaps[:, None], 0.0, table))
        distances[gaps] = np.nan
        return distances if index is None else pd.Series(distances, index, name="distance")

    @cached_property
    def _ties(self) -> dict[int, tuple[float, Array]]:
        return tied_columns(self.scatter.columns(self.data.table))

    @cached_property
    def _tests(self) -> TableTests | WideTests:
        """Ties mislead every estimate but the hybrid, so with them the list is the hybrid's."""
        table, scatter = self.data.table, self.scatter
        if isinstance(scatter, RegularizedScatter):
            return WideTests.of(scatter, table)
        if (self.method != Hybrid.name or self.exact_fit) and self._ties:
            scatter = estimate_scatter(table, Hybrid(), np.random.default_rng(0))
        return TableTests.of(scatter, table)

    def pvalues(self, alpha: float = 0.05) -> Any:
        """Each row's p-value, adjusted for all n tests. It is the same for any `alpha`.

        Parameters
        ----------
        alpha
            The chance that clean data give any list.

        Returns
        -------
        ndarray or Series
        """
        check_alpha(alpha)
        return self.data.by_row(self._tests.pvalues(), "pvalue")

    def tested_distances(self, alpha: float = 0.05) -> tuple[Array, float]:
        """The distances as `outliers(alpha)` tests them, and the limit of its list.

        Parameters
        ----------
        alpha
            The chance that clean data give any list.

        Returns
        -------
        tuple
        """
        check_alpha(alpha)
        return self._tests.distances(alpha)

    def outliers(self, alpha: float | None = None, *, new: Any = None) -> pd.DataFrame:
        """The outlying rows, with their distances and adjusted p-values.

        Clean normal data give an empty list with probability 1 - alpha, by default 95%.

        `new` tests rows that were not fitted, with limits that allow for the number that
        were. Each is tested by itself, at `alpha` or else at 0.27%, as in a control chart.

        Parameters
        ----------
        alpha
            The chance that clean data give any list.
        new
            Rows that were not fitted.

        Returns
        -------
        DataFrame
        """
        check_alpha(alpha := (0.05 if new is None else TAIL) if alpha is None else alpha)
        if new is None:
            distances, pvalues, labels = self.distances, self._tests.pvalues(), self.data.labels
        else:
            table, labels = self.data.complete_new_rows(new)
            distances, pvalues = self.scatter.distances(table), self._tests.new_pvalues(table)
        flagged = pvalues < alpha
        columns = {"distance": np.asarray(distances)[flagged], "pvalue": pvalues[flagged]}
        return pd.DataFrame(columns, labels[flagged])

    def _collapsed(self) -> list[Any]:
        """The tied variables on whose commonest value the estimate has closed in."""
        if self.method == Hybrid.name or not self._ties:
            return []
        location, variances = self.scatter.marginals()
        center = (location - self.scatter.centers) / self.scatter.spreads
        return [
            self.data.names[j - 1]
            for j, (mode, x) in self._ties.items()
            if variances[j - 1] + (center[j - 1] - mode) ** 2 < COLLAPSED * x.var()
        ]

    @property
    def notes(self) -> list[str]:
        """What a user must be told."""
        return [str(warning) for warning in self._warnings()]

    def _warnings(self) -> list[Warning]:
        found: list[Warning] = []
        if isinstance(self.scatter, Scatter) and self.exact_fit:
            planes = " and ".join(_equation(a, self.data.names) for a in self.scatter.hyperplanes())
            note = (
                f"Exact fit: {int(np.sum(self.support))} of {self.nobs} rows lie on {planes}. The "
                "covariance is singular, and the other rows are infinitely far. Leave out a "
                f"variable of that equation{', or raise h' if 'h' in self.options else ''}."
            )
            tied = self.method != Hybrid.name and self._ties
            found.append(ExactFitWarning(f"{note} {TIES}" if tied else note))
        elif names := self._collapsed():
            note = (
                f"So many rows share one value of {listed(names)} that the {self.method} has "
                f"closed in on them, and its variance there is far too small."
            )
            found.append(CollapseWarning(note if self.rho else f"{note} {TIES}"))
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
        if self.rho:
            facts[1][:2] = "Weight of target, rho:", f"{self.rho:.4g}"
        location, variances = self.scatter.marginals()
        deviations = self.scatter.spreads * np.sqrt(variances)
        names = [str(n) for n in self.data.names[: MOST_WIDE if self.rho else None]]
        shown = names if 1 < len(names) <= MOST_CORRELATIONS else []
        correlations = np.asarray(self.correlation) if shown else np.empty((len(names), 0))
        rows = [
            [f"{center:.5g}", f"{deviation:.5g}", *(f"{r:.2f}" for r in row)]
            for center, deviation, row in zip(location, deviations, correlations, strict=False)
        ]
        title = "Robust Covariance Results"
        top = SimpleTable(facts, title=title, data_aligns="lrlr", txt_fmt=SPACED)
        body = SimpleTable(rows, ["location", "std dev", *shown], names, txt_fmt=SPACED)
        notes = self.notes
        if len(names) < len(location):
            notes.append(f"The table shows the first {len(names)} of {len(location):,} variables.")
        if outliers >= MANY_OUTLIERS * self.nobs:
            notes.append(
                f"{outliers / self.nobs:.0%} of the rows are outliers, so the data are skewed or "
                "hold more than one group. The estimate describes the largest. See `plot()`."
            )
        return Summary([top, body], [textwrap.fill(note, 78) for note in notes])

    def plot(self, alpha: float = 0.05, variables: tuple[Any, Any] | None = None) -> Any:
        """A figure of robust against classical distances, with the outliers labelled.

        For two variables, or the two named, it also draws their tolerance ellipses.

        Parameters
        ----------
        alpha
            The chance that clean data give any list.
        variables
            The names of two variables.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return plot_covariance(self, alpha, variables)

    def __repr__(self) -> str:
        return f"<CovarianceResults: {self.method}, {self.nobs} x {len(self.data.names)}>"

    def __getstate__(self) -> dict[str, Any]:
        """Plain values. The field names of the three records are part of the format."""
        scatter = {field.name: getattr(self.scatter, field.name) for field in fields(self.scatter)}
        data, scatter["estimate"] = self.data.pack(), vars(self.scatter.estimate)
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
            data = Variables.unpack(data)
        kind = RegularizedScatter if "rho" in scatter else Scatter
        scatter = kind(**scatter | {"estimate": Estimate(**scatter["estimate"])})
        CovarianceResults.__init__(self, state["method"], state["options"], data, scatter)


def _equation(coefficients: Array, names: list[Any]) -> str:
    *slopes, constant = coefficients
    left = " + ".join(f"{a:.6g} {name}" for a, name in zip(slopes, names, strict=True) if a)
    return f"{left} = {0.0 - constant:.6g}".replace("+ -", "- ").removeprefix("1 ")
