"""What an analyst asks of a fit: the methods of `RLMResults` that statsmodels lacks."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sm_robust import plots
from sm_robust.diagnostics import modified, outliers
from sm_robust.diagnostics.influence import Influence
from sm_robust.inference import rsquared, selection
from sm_robust.inference.bootstrap import Bootstrap, replicate_changes
from sm_robust.inference.hypotheses import TestResult
from sm_robust.inference.rivals import Rival, rivals_of
from sm_robust.inference.versus_ls import LeastSquaresComparison, compare_ls
from sm_robust.inputs.options import Seed
from sm_robust.kernels.arrays import Array
from sm_robust.methods import Method
from sm_robust.methods.boscovich import symmetry_pvalue
from sm_robust.plots.residuals import plot_residual_array


class Analysis:
    model: Any
    method: Method
    solution: Any
    details: dict[str, Any]
    exact_fit: bool
    nobs: float
    df_resid: float
    k_constant: int
    resid: Any
    weights: Array

    def _by_row(self, values: Array) -> Any:
        return self.model.data.wrap_output(self.model.sample.collapse(values), how="rows")

    def _detail(self, name: str, owners: str, public: str | None = None) -> Any:
        if name not in self.details:
            kind = "an exact fit" if self.exact_fit else f"the {self.method.name} estimate"
            raise AttributeError(f"{public or name} belongs to {owners}, and this is {kind}.")
        return self.details[name]

    @cached_property
    def _outlier_pvalues(self) -> Array:
        return self.model.sample.collapse(
            outliers.outlier_pvalues(self.model.problem, self.solution.resid, self.solution.scale)
        )

    @cached_property
    def _regressor_distances(self) -> tuple[Array, float]:
        problem = self.model.problem
        distances, limit = outliers.regressor_distances(problem.exog[:, ~problem.aliased])
        return self.model.sample.collapse(distances), limit

    def outlier_table(self, alpha: float = 0.05) -> pd.DataFrame:
        """The columns of `outliers()`, for every row."""
        return outliers.outlier_frame(
            self.resid,
            self.weights,
            self._regressor_distances,
            self._outlier_pvalues,
            self.model.sample.labels,
            alpha,
        )

    def outliers(self, alpha: float = 0.05, good_leverage: bool = False) -> pd.DataFrame:
        """The outlying rows, on the data's index.

        Clean normal data give an empty list with probability 1 - alpha. The columns are
        the residual, the robustness weight, the robust distance of the regressors
        (`leverage`), the p-value adjusted for all rows, and the `kind`: "vertical outlier"
        or "bad leverage". `good_leverage` adds the far rows that do follow the fit.
        """
        table = self.outlier_table(alpha)
        return table[table["kind"] != "regular" if good_leverage else table["pvalue"] < alpha]

    def get_influence(self) -> Influence:
        """Leverages, Cook's distances and DFBETAS, as statsmodels' influence plots read them."""
        return Influence(self)

    def compare_ls(self) -> LeastSquaresComparison:
        """This fit beside least squares, with a test of whether their slopes differ."""
        return compare_ls(self)

    @property
    def rivals(self) -> list[Rival]:
        """Clearly different MM or S solutions that the search met, lowest scale first."""
        if self.exact_fit:
            return []
        self._detail("rival_ratios", "MM and S fits", "rivals")
        return rivals_of(self)

    def bootstrap(self, replicates: int | None = None, rng: Seed = 0) -> Bootstrap:
        """Replicates of the coefficients, with their `bse` and percentile `conf_int()`.

        MM and S use the fast and robust bootstrap, 2,000 times by default. The other
        methods are refitted to 500 resamples of the rows.
        """
        problem, generator = self.model.problem, np.random.default_rng(rng)
        betas = self.solution.beta + replicate_changes(
            problem, self.method, self.solution, replicates, generator
        )
        params = problem.offset + betas @ problem.basis.T * problem.units
        return Bootstrap(
            params
            if self.model.sample.index is None
            else pd.DataFrame(params, columns=self.model.exog_names)
        )

    @cached_property
    def rsquared(self) -> float:
        """The weighted R-squared of Renaud and Victoria-Feser (2010), as in R's `summary.lmrob`.

        For L1 and Boscovich it is 1 less the objective's share of that of a constant alone.
        """
        return rsquared.rsquared(self)

    @property
    def rsquared_adj(self) -> float:
        return 1 - (1 - self.rsquared) * (self.nobs - self.k_constant) / self.df_resid

    def rfpe(self, scale: float | None = None) -> float:
        """Yohai's robust final prediction error: mean(rho) + (p / n) sum(psi^2) / sum(psi').

        Lower is better. To compare models, give each the `scale` of the largest.
        """
        return selection.rfpe(self, scale)

    def compare_deviance(self, restricted: Any) -> TestResult:
        """Test a nested fit by the rise in sum(rho) at this fit's scale.

        In R: `anova(test = "Deviance")` of two `lmrob` fits. It takes the errors to be alike.
        """
        return selection.compare_deviance(self, restricted)

    def drop1(self) -> pd.DataFrame:
        """RFPE and the deviance test without each term that no interaction holds."""
        return selection.drop1(self)

    @property
    def unique(self) -> bool:
        """Whether an L1 or Boscovich fit is the only one that reaches its objective."""
        return self._detail("unique", "L1 and Boscovich fits")

    @property
    def multiplier(self) -> float:
        """The lambda in sum(abs(r)) + lambda sum(r), of a Boscovich fit."""
        return self._detail("multiplier", "Boscovich fits")

    @property
    def leverage_weights(self) -> Any:
        """The weights that a GM-estimate gave to the rows' regressors."""
        self.model.require_rows()
        return self._by_row(self._detail("leverage_weights", "Mallows and Schweppe fits"))

    def symmetry_test(self) -> TestResult:
        """Test a Boscovich fit's errors for mean = median, by its multiplier."""
        if "symmetry" not in self.details:
            raise ValueError(
                "The symmetry test needs method='boscovich', and residuals that are not all 0."
            )
        z = self.details["symmetry"]
        return TestResult("the errors' mean is their median", z, symmetry_pvalue(z), "normal")

    def modified_terms(self) -> list[Any]:
        """The terms that `modified_resid` chooses, in the order chosen."""
        return modified.chosen_terms(self.model, self.model.sample.repeat(self.resid))

    def modified_resid(
        self, terms: Sequence[Any] | str | None = None, standardized: bool = False
    ) -> Any:
        """Velilla's partially modified residuals, which show no trend along `terms`.

        They are the least-squares residuals of this fit's residuals on a constant and
        the terms. With no terms given, the most correlated is added while any
        correlation exceeds 0.25. A series has the terms in `attrs["terms"]`.
        `standardized` divides by 1.483 MAD(r) sqrt(1 - h).
        """
        terms = self._named(terms)
        values = self._by_row(modified.modified_resid(self, terms, standardized))
        if isinstance(values, pd.Series):
            values.attrs["terms"] = terms
        return values

    def _named(self, terms: Sequence[Any] | str | None) -> list[Any]:
        return (
            self.modified_terms()
            if terms is None
            else [terms]
            if isinstance(terms, str)
            else list(terms)
        )

    def plot_residuals(self, terms: Sequence[Any] | str | None = None) -> Any:
        """A figure of least-squares, robust and modified residuals, with trend lines.

        Each is drawn against the regressors (at most the four with the strongest
        trends), the fitted values and the case number.
        """
        kinds, regressors = modified.residual_array(self, self._named(terms))
        return plot_residual_array(kinds, regressors, self.model.sample.labels)

    def plot_diagnostics(self, alpha: float = 0.05) -> Any:
        """One figure: the outlier map, residuals against fitted values, a QQ plot, the weights."""
        return plots.diagnostics(self, alpha)
