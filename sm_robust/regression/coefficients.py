"""What every kind of fit does with its coefficients and their covariance."""

import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import patsy
from statsmodels.base.model import LikelihoodModelResults

from sm_robust import plots
from sm_robust.core.solution import ratio
from sm_robust.inputs.options import check_alpha
from sm_robust.kernels.arrays import Array
from sm_robust.regression.fitting import Finding


class Coefficients(LikelihoodModelResults):
    """Tests and tables. A coefficient that is `untestable` has NaN for its error."""

    findings: list[Finding]

    # A plain attribute, in place of statsmodels' read-only one.
    bse: Array = None  # type: ignore[assignment]

    def warn(self, stacklevel: int) -> None:
        for category, message in self.findings:
            warnings.warn(message, category, stacklevel=stacklevel)

    @cached_property
    def tvalues(self) -> Array:
        return ratio(self.params, self.bse * (np.nan if self.exact_fit else 1.0))

    pvalues = LikelihoodModelResults.__dict__["pvalues"]

    def t_test(self, r_matrix: Any, cov_p: Array | None = None, use_t: bool | None = None) -> Any:
        """statsmodels' t test. It is NaN for an aliased column, and in an exact fit."""
        constraint = self._constraint(r_matrix)
        test = super().t_test((constraint.coefs, constraint.constants), cov_p, use_t=use_t)
        aliased = [name in self.untestable for name in self.model.exog_names]
        untestable = constraint.coefs[:, aliased].any(axis=1) | self.exact_fit
        for name in ("sd", "tvalue", "statistic", "pvalue") if untestable.any() else ():
            values = getattr(test, name)
            setattr(test, name, np.where(untestable.reshape(np.shape(values)), np.nan, values))
        return test

    def _constraint(self, r_matrix: Any) -> patsy.LinearConstraint:
        names = [str(name) for name in self.model.data.cov_names]
        return patsy.DesignInfo(names).linear_constraint(r_matrix)

    def wald_test(
        self, r_matrix: Any, cov_p: Array | None = None, invcov: Array | None = None,
        use_f: bool | None = None, df_constraints: int | None = None, scalar: bool = True,
    ) -> Any:  # fmt: skip
        """statsmodels' Wald test, with the same answer in any units."""
        if invcov is None:
            # statsmodels would take constraints of very unequal sizes for dependent ones.
            constraint = self._constraint(r_matrix)
            covariance = self.cov_params(r_matrix=constraint.coefs, cov_p=cov_p)
            sizes = np.sqrt(np.abs(np.diag(covariance)))[:, None]
            sizes[sizes == 0] = 1.0
            r_matrix = (constraint.coefs / sizes, constraint.constants / sizes)
        return super().wald_test(r_matrix, cov_p, invcov, use_f, df_constraints, scalar)

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """The summary's table, with a row for each term.

        Parameters
        ----------
        alpha
            One less the intervals' confidence level.

        Returns
        -------
        DataFrame
        """
        check_alpha(alpha)
        lower, upper = self.conf_int(alpha).T if self.has_errors else (np.nan, np.nan)
        columns = {
            "coef": self.params,
            "std err": self.bse,
            "t": self.tvalues,
            "pvalue": self.pvalues,
        }
        return pd.DataFrame(
            columns | {"lower": lower, "upper": upper}, pd.Index(self.model.exog_names, name="term")
        )

    def plot_coefficients(self, terms: Sequence[str] | None = None, alpha: float = 0.05) -> Any:
        """The coefficients with their intervals. `smr.plots.coefficients` draws several fits.

        Parameters
        ----------
        terms
            The terms to show.
        alpha
            One less the intervals' confidence level.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return plots.coefficients({self.method.name: self}, terms, alpha=alpha)
