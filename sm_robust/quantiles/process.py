"""The results of several regression quantiles of one sample."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import block_diag
from statsmodels.iolib.smpickle import save_pickle

from sm_robust import storage
from sm_robust.core.problem import squared
from sm_robust.inference.hypotheses import TestResult
from sm_robust.inference.process import equal_slopes, joint_root
from sm_robust.inputs.options import listed
from sm_robust.kernels.arrays import Array
from sm_robust.markup import Summary2
from sm_robust.plots.coefficients import along_quantiles


class QuantileProcess(Mapping[float, Any]):
    """The fits of `QuantReg.fit` for a list of quantiles. `fits[q]` is one quantile's whole result.

    Attributes
    ----------
    q
        The quantiles, in rising order.
    params, bse, tvalues, pvalues
        Frames with a row for each term and a column for each quantile.
    """

    __module__ = "sm_robust"

    def __init__(self, fits: Sequence[Any]) -> None:
        self._fits, self.model = {fit.q: fit for fit in fits}, fits[0].model
        self.q, self.nobs = list(self._fits), fits[0].nobs

    def __getitem__(self, q: float) -> Any:
        # 0.3 finds what np.arange gave for it.
        for level in (level for level in self.q if np.isclose(level, q, 1e-12, 0)):
            return self._fits[level]
        raise KeyError(q)

    def __iter__(self) -> Iterator[float]:
        return iter(self.q)

    def __len__(self) -> int:
        return len(self.q)

    __eq__, __hash__ = object.__eq__, object.__hash__

    def _table(self, name: str) -> pd.DataFrame:
        columns = np.column_stack([getattr(fit._results, name) for fit in self._fits.values()])
        return pd.DataFrame(columns, self.model.exog_names, pd.Index(self.q, name="q"))

    params = property(lambda self: self._table("params"))
    bse = property(lambda self: self._table("bse"))
    tvalues = property(lambda self: self._table("tvalues"))
    pvalues = property(lambda self: self._table("pvalues"))

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """A row for each quantile and term, with the columns of a summary's table.

        Parameters
        ----------
        alpha
            One less the intervals' coverage.

        Returns
        -------
        DataFrame
        """
        return pd.concat({q: fit.tidy(alpha) for q, fit in self._fits.items()}, names=["q"])

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        return self.tidy(alpha)[["lower", "upper"]]

    @cached_property
    def _root(self) -> Array:
        fits = [fit._results for fit in self._fits.values()]
        if lacking := [fit.q for fit in fits if fit.exact_fit or np.isnan(fit.cov_root).any()]:
            raise ValueError(
                f"The quantiles {listed(lacking)} have no standard errors. Leave them out."
            )
        root = joint_root([fit.fit for fit in fits], [fit._errors for fit in fits])
        problem = self.model.problem
        return block_diag(*[problem.mapped_root(np.eye(problem.p))] * len(fits)) @ root

    def cov_params(self) -> pd.DataFrame:
        """The joint covariance of all coefficients, by quantile and term."""
        index = pd.MultiIndex.from_product([self.q, self.model.exog_names], names=["q", "term"])
        return pd.DataFrame(squared(self._root), index, index)

    def test_equal_slopes(self, terms: Sequence[Any] | str | None = None) -> TestResult:
        """Test that the slopes, or those of some terms, are the same at every quantile.

        It is Koenker and Bassett's (1982) test of unequal spread. In R: `anova.rq`.

        Parameters
        ----------
        terms
            The names of terms.

        Returns
        -------
        TestResult
        """
        own, first = self.model.terms, self._fits[self.q[0]]
        terms = [terms] if isinstance(terms, str) else list(own.columns if terms is None else terms)
        columns = [j for j in own.columns_of(terms) if own.names[j] not in first.aliased]
        if len(self) < 2 or not columns:
            raise ValueError("The test needs a slope, and two quantiles or more.")
        root = self._root.reshape(len(self), len(own.names), -1)[:, columns]
        df = getattr(
            first, "df_resid_inference", len(self) * self.nobs - (len(self) - 1) * len(columns)
        )
        return equal_slopes(self.params.to_numpy().T[:, columns], root, df)

    def predict(
        self, exog: Any = None, transform: bool = True, rearrange: bool = True
    ) -> pd.DataFrame:
        """A column for each quantile. Each row is sorted, so that they do not cross.

        That brings them no further from the truth (Chernozhukov, Fernandez-Val and Galichon 2010).

        Parameters
        ----------
        exog
            New rows. By default the fitted ones.
        transform
            Whether they go through the formula, or are a design matrix.
        rearrange
            Whether to sort each row.

        Returns
        -------
        DataFrame
        """
        columns = [fit.predict(exog, transform) for fit in self._fits.values()]
        table = np.column_stack(columns)
        index = self.model.sample.labels if exog is None else getattr(columns[0], "index", None)
        return pd.DataFrame(
            np.sort(table) if rearrange else table, index, pd.Index(self.q, name="q")
        )

    def summary(self) -> Summary2:
        """The coefficients with their errors, a column for each quantile."""
        cells = self.params.map("{:.5g}".format) + self.bse.map(" ({:.2g})".format)
        tables = Summary2()
        tables.add_df(cells.rename(columns="q = {:g}".format, index=str).rename_axis(columns=None))
        tables.add_title(
            f"Regression quantiles of {self.model.endog_names}, {self.nobs:.0f} observations"
        )
        tables.add_text("Standard errors in parentheses.")
        return tables

    def plot(self, terms: Sequence[Any] | str | None = None, alpha: float = 0.05) -> Any:
        """Each coefficient against the quantile, with its band, and least squares beside it.

        Parameters
        ----------
        terms
            The names of terms.
        alpha
            One less the intervals' coverage.

        Returns
        -------
        matplotlib.figure.Figure
        """
        own, first = self.model.terms, self._fits[self.q[0]]
        columns = (
            range(len(own.names))
            if terms is None
            else own.columns_of([terms] if isinstance(terms, str) else terms)
        )
        squares = first.compare_ls().table[["LS", "LS std err"]]
        return along_quantiles(self.tidy(alpha), squares, [own.names[j] for j in columns], alpha)

    def save(self, fname: Any) -> None:
        """Write a pickle, which `sm.load` opens.

        Parameters
        ----------
        fname
            A path or an open file.
        """
        save_pickle(self, fname)

    def __repr__(self) -> str:
        return repr(self.params)

    def __getstate__(self) -> dict[str, Any]:
        return {"format": storage.FORMAT, "fits": list(self._fits.values())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        storage.check_format(state)
        QuantileProcess.__init__(self, state["fits"])
