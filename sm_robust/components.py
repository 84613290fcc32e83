"""Robust principal components."""

import textwrap
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.iolib.table import SimpleTable

from sm_robust import storage
from sm_robust.core.distributions import truncation_factor
from sm_robust.core.outlier_test import TAIL
from sm_robust.core.standardize import centers_and_spreads
from sm_robust.covariance import robpca
from sm_robust.covariance.results import MANY_OUTLIERS
from sm_robust.covariance.robpca import ComponentTests
from sm_robust.covariance.subspace import Components, Law, Squares, oriented, squares
from sm_robust.inputs.options import Seed, check_alpha, check_count
from sm_robust.inputs.variables import Variables, complete_rows
from sm_robust.kernels.arrays import Array
from sm_robust.markup import SPACED, Summary
from sm_robust.plots import components as plots

KINDS = np.array(["regular", "good leverage", "orthogonal outlier", "bad leverage"])


def pca(
    X: Any, n_components: int | None = None, *, scale: bool = False, rng: Seed = 0
) -> "PCAResults":
    """Principal components that up to half of the rows cannot turn, for any n and p.

    It follows ROBPCA (Hubert, Rousseeuw and Vanden Branden 2005), and ends on the ordinary
    components of the rows that pass its tests. In R: `rrcov::PcaHubert`.

    Parameters
    ----------
    X
        An array or frame with a column for each variable. Incomplete rows are dropped.
    n_components
        By default the fewest that explain 80% of the variance, up to 10 and up to n / 5.
    scale
        Divide each column by its Qn first. Use it where the columns have different units.
    rng
        The seed or generator. The default is fixed.

    Returns
    -------
    PCAResults

    Examples
    --------
    >>> import sm_robust as smr
    >>> result = smr.pca(smr.datasets.load("hbk")[["x1", "x2", "x3"]], 2)
    >>> result.outliers().index.tolist()
    [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14]
    """
    data = complete_rows(X, wide=True)
    n, p = data.table.shape
    check_count("n_components", n_components, min(p, n - robpca.FURTHER_ROWS))
    centers, spreads, _ = centers_and_spreads(data.table)
    if not spreads.any():
        raise ValueError("Every column is constant, so there are no components.")
    scales = robpca.column_scales(data.table) if scale else np.ones(p)
    scales[scales == 0] = 1.0
    # A power of 2 keeps squares finite, and changes no digit.
    unit = 2.0 ** np.frexp((spreads / scales).max())[1]
    table = robpca.standardized(data.table, centers, unit * scales)
    tests = robpca.component_tests(table, n_components, np.random.default_rng(rng))
    fit = Components.of(table.compress(tests.kept, axis=0))
    if len(fit.sums) < (n_components or 1):
        raise ValueError(
            f"Most rows vary in only {len(fit.sums)} directions, so they have no more components. "
            "Constant and duplicated columns add none. If units differ widely, use scale=True."
        )
    axes = oriented(fit.axes(k := min(tests.law.k, len(fit.sums))))
    spectrum = fit.variances * np.where(
        np.arange(len(fit.sums)) < k, truncation_factor(1 - TAIL, k), 1
    )
    options = {"n_components": n_components, "scale": bool(scale)}
    return PCAResults(options, data, centers, scales, unit, fit.center, axes, spectrum, tests)


@dataclass(frozen=True, repr=False, eq=False)
class PCAResults:
    """Robust principal components. Given a frame, its values are labelled.

    Values by row cover the complete rows only. Each component's largest loading is positive.
    """

    __module__ = "sm_robust"

    options: dict[str, Any]
    data: Variables
    _origin: Array
    _scales: Array
    _unit: float
    _center: Array
    _axes: Array
    _spectrum: Array
    _tests: ComponentTests

    @property
    def n_components(self) -> int:
        return self._axes.shape[1]

    @property
    def nobs(self) -> int:
        return len(self.data.table)

    @property
    def n_missing(self) -> int:
        """The rows that were dropped for missing values."""
        return self.data.n_missing

    @property
    def _names(self) -> list[str]:
        return [f"PC{j + 1}" for j in range(self.n_components)]

    def _by_component(self, values: Array, index: Any = None) -> Any:
        if values.ndim == 1:
            return values if self.data.index is None else pd.Series(values, self._names)
        return values if index is None else pd.DataFrame(values, index, self._names)

    @property
    def center(self) -> Any:
        """The mean of the rows in `support`."""
        return self.data.by_variable(self._origin + self._unit * self._scales * self._center)

    @property
    def scales(self) -> Any:
        """What each column was divided by: 1, unless `scale` was asked for."""
        return self.data.by_variable(self._scales.copy())

    @property
    def loadings(self) -> Any:
        """A column of length 1 for each component."""
        names = None if self.data.index is None else self.data.names
        return self._by_component(self._axes.copy(), names)

    @property
    def eigenvalues(self) -> Any:
        """The variances of the scores of regular rows."""
        return self._by_component(self._spectrum[: self.n_components] * self._unit**2)

    @property
    def spectrum(self) -> Array:
        """The share of the variance along every axis, beyond the components too."""
        return self._spectrum / self._spectrum.sum()

    @property
    def explained_variance_ratio(self) -> Any:
        return self._by_component(self.spectrum[: self.n_components])

    @property
    def support(self) -> Any:
        """The mask of the rows whose components these are."""
        return self.data.by_row(self._tests.kept.copy(), "support")

    @cached_property
    def scores(self) -> Any:
        return self._by_component(self._scores(self.data.table), self.data.index)

    @property
    def score_distances(self) -> Any:
        """Each row's Mahalanobis distance within the components."""
        return self.data.by_row(self._distances(self.data.table)[0], "score distance")

    @property
    def orthogonal_distances(self) -> Any:
        """Each row's distance from the components' subspace."""
        return self.data.by_row(self._distances(self.data.table)[1], "orthogonal distance")

    def _standardized(self, table: Array) -> Array:
        return robpca.standardized(table, self._origin, self._unit * self._scales)

    def _scores(self, table: Array) -> Array:
        return (self._standardized(table) - self._center) @ self._axes * self._unit

    def _distances(self, table: Array) -> Array:
        variances = self._spectrum[: self.n_components]
        return self._roots(squares(self._standardized(table) - self._center, self._axes, variances))

    def _roots(self, sizes: Squares) -> Array:
        return np.array([np.sqrt(sizes.score), self._unit * np.sqrt(sizes.orthogonal)])

    def transform(self, X: Any) -> Any:
        """The scores of new rows. A row with a missing value gets NaN.

        Parameters
        ----------
        X
            Rows of the same variables.

        Returns
        -------
        ndarray or DataFrame
        """
        table, index = self.data.new_rows(X)
        return self._by_component(self._scores(table), index)

    def inverse_transform(self, scores: Any) -> Any:
        """The points of the subspace that have these scores, in the columns' own units.

        Parameters
        ----------
        scores
            A column for each component.

        Returns
        -------
        ndarray or DataFrame
        """
        table = np.asarray(self.center) + np.asarray(scores, float) @ self._axes.T * self._scales
        is_frame = isinstance(scores, pd.DataFrame)
        return pd.DataFrame(table, scores.index, self.data.names) if is_frame else table

    def tested_distances(self, alpha: float = 0.05) -> tuple[Array, Array]:
        """Both distances of each row from the components of the others, and the list's limits.

        Parameters
        ----------
        alpha
            The chance that clean data give any list.

        Returns
        -------
        tuple
        """
        check_alpha(alpha)
        return self._roots(self._tests.sizes), self._roots(self._tests.limits(alpha, self.nobs))

    def outliers(self, alpha: float | None = None, *, new: Any = None) -> pd.DataFrame:
        """The outlying rows, with their distances, p-values and kind.

        An "orthogonal outlier" is far from the subspace, a "good leverage" point far out within
        it, and a "bad leverage" point both.

        Parameters
        ----------
        alpha
            The chance that clean normal data give any list: by default 5%.
        new
            Rows that were not fitted. Each is tested by itself, at `alpha` or else at 0.27%.

        Returns
        -------
        DataFrame
        """
        check_alpha(alpha := (0.05 if new is None else TAIL) if alpha is None else alpha)
        tests = self._tests
        if new is None:
            table, labels = self.data.table, self.data.labels
            sizes, pvalues, limits = tests.sizes, tests.pvalues(), tests.limits(alpha, self.nobs)
        else:
            table, labels = self.data.complete_new_rows(new)
            rows, limits = self._standardized(table), tests.limits(alpha, 1)
            sizes, pvalues = tests.new_sizes(rows), tests.new_pvalues(rows)
        kinds = (sizes.score > limits.score) + 2 * (sizes.orthogonal > limits.orthogonal)
        score, orthogonal = self._distances(table[flagged := kinds > 0])
        columns = {
            "score_distance": score, "orthogonal_distance": orthogonal,
            "pvalue": pvalues[flagged], "kind": KINDS[kinds[flagged]],
        }  # fmt: skip
        return pd.DataFrame(columns, labels[flagged])

    @property
    def notes(self) -> list[str]:
        """What a user must be told."""
        k, notes = self.n_components, []
        share, listed = self.spectrum[:k].sum(), len(self.outliers()) / self.nobs
        if self.options["n_components"] is None:
            why = (
                "the fewest that reach"
                if share >= robpca.EXPLAINED
                else "the search stops short of"
            )
            notes.append(
                f"The number of components, {k}, was chosen by explained variance. It gives "
                f"{share:.0%}: {why} {robpca.EXPLAINED:.0%}. Set n_components for another."
            )
        if listed >= MANY_OUTLIERS:
            notes.append(
                f"{listed:.0%} of the rows are outliers, so the data are skewed or hold more than "
                "one group. The components describe the largest. See `plot()`."
            )
        return notes

    def summary(self) -> Summary:
        """The components' variances, and the number of outliers."""
        facts = [
            ["Method:", "ROBPCA", "No. Observations:", f"{self.nobs}"],
            ["Variables:", f"{len(self.data.names)}", "Rows dropped:", f"{self.n_missing}"],
            [
                "Scaled:",
                "by Qn" if self.options["scale"] else "no",
                "Rows fitted:",
                f"{self._tests.kept.sum()}",
            ],
            ["Components:", f"{self.n_components}", "Outliers at 5%:", f"{len(self.outliers())}"],
        ]
        largest = [str(self.data.names[j]) for j in self._axes.argmax(axis=0)]
        columns = np.asarray(self.eigenvalues), self.spectrum, self.spectrum.cumsum(), largest
        rows = [
            [f"{a:.5g}", f"{b:.1%}", f"{c:.1%}", d] for a, b, c, d in zip(*columns, strict=False)
        ]
        top = SimpleTable(
            facts, title="Robust Principal Components", data_aligns="lrlr", txt_fmt=SPACED
        )
        headers = ["eigenvalue", "explained", "cumulative", "largest loading"]
        body = SimpleTable(rows, headers, self._names, txt_fmt=SPACED)
        return Summary([top, body], [textwrap.fill(note, 78) for note in self.notes])

    def plot(self, alpha: float = 0.05) -> Any:
        """A figure of the outlier map, the scree and the first loadings.

        Parameters
        ----------
        alpha
            The chance that clean data give any list.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return plots.panels(self, alpha)

    def plot_outlier_map(self, alpha: float = 0.05, ax: Any = None) -> Any:
        """Orthogonal against score distances, as `outliers(alpha)` tests them.

        Parameters
        ----------
        alpha
            The chance that clean data give any list.
        ax
            The axes to draw on. By default a new figure's.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return plots.outlier_map(self, alpha, ax)

    def plot_scree(self, ax: Any = None) -> Any:
        """The share of the variance along the components and the next axes.

        Parameters
        ----------
        ax
            The axes to draw on. By default a new figure's.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return plots.scree(self, ax)

    def plot_loadings(self, ax: Any = None) -> Any:
        """The loadings of the first components, by variable.

        Parameters
        ----------
        ax
            The axes to draw on. By default a new figure's.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return plots.loadings(self, ax)

    def __repr__(self) -> str:
        how = ", chosen by explained variance" * (self.options["n_components"] is None)
        shape = f"{self.nobs} x {len(self.data.names)}"
        return f"<PCAResults: {shape}, n_components={self.n_components}{how}>"

    def __getstate__(self) -> dict[str, Any]:
        """Plain values. The names and the order of the records' fields are part of the format."""
        tests = self._tests._replace(sizes=tuple(self._tests.sizes), law=tuple(self._tests.law))  # type: ignore[arg-type]
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        return state | {"format": storage.FORMAT, "data": self.data.pack(), "_tests": tuple(tests)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        storage.check_format(state)
        kept, sizes, law, *rest = state["_tests"]
        tests = ComponentTests(kept, Squares(*sizes), Law(*law), *rest)
        state = state | {"data": Variables.unpack(state["data"]), "_tests": tests}
        PCAResults.__init__(self, *(state[field.name] for field in fields(self)))
