"""The results class: statsmodels' RLMResults, for every method."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import patsy
from scipy.special import ndtr
from statsmodels.base.model import LikelihoodModelResults
from statsmodels.robust import robust_linear_model as stock

from sm_robust import storage
from sm_robust.findings import Finding, findings_of
from sm_robust.inference import modified
from sm_robust.inference.hypotheses import TestResult
from sm_robust.plots.residuals import plot_residual_array
from sm_robust.inference.covariance import HUBER, covariance_root
from sm_robust.linalg.compiled import Array
from sm_robust.methods import Method, Solution
from sm_robust.summary import summary, summary2

if TYPE_CHECKING:
    from sm_robust.model import RLM

# A row whose weight is below this has no say in the fit.
REJECTED = 1e-3


class RLMResults(stock.RLMResults):
    """A robust fit. It has all of statsmodels' `RLMResults`, and these besides.

    Attributes
    ----------
    method
        The estimator, with its options.
    objective
        What the method minimised, in the data's units. See each method.
    converged
        Whether the last descent met its tolerance.
    exact_fit
        Whether so many rows lie on the fitted plane that the scale is zero.
    weights
        The robustness weights psi(u) / u, from 1 down to 0.
    n_rejected
        The number of rows with a weight below 0.001.
    aliased
        The names of the columns that were left out. Their coefficients are 0.
    """

    # Saved fits name the class, so its name must not depend on this file's.
    __module__ = "sm_robust"

    def __init__(
        self, model: "RLM", method: Method, solution: Solution,
        cov_type: str, cov_kwds: dict[str, Any], use_t: bool | None,
    ) -> None:  # fmt: skip
        problem = model.problem
        self._begin(model, problem.params(solution.beta), solution.scale * problem.y_unit)
        self.method, self.solution, self.weights = method, solution, solution.weights
        self.objective = solution.objective * problem.y_unit**method.objective_power
        self.details = solution.details
        self.converged, self.exact_fit = solution.converged, solution.exact_fit
        self.n_rejected = int(np.count_nonzero(solution.weights < REJECTED))
        self.aliased = [model.exog_names[j] for j in np.flatnonzero(problem.aliased)]
        self.cov = self.cov_type = cov_type
        self.cov_kwds, self.use_t = cov_kwds, cov_type not in HUBER if use_t is None else use_t
        root = covariance_root(problem, method, solution, cov_type)
        self.cov_params_default, self.bse = problem.covariance(root), problem.standard_errors(root)
        self.fit_history = {
            "iteration": solution.iterations,
            "params": [self.params],
            "scale": [self.scale],
        }
        norm = type(method.fitted_norm).__name__
        self.fit_options = {
            "cov": cov_type,
            "scale_est": method.scale_name,
            "norm": norm,
            "conv": "coefs",
        }
        self.findings: list[Finding] = findings_of(self)

    def _begin(self, model: "RLM", params: Array, scale: float) -> None:
        # RLMResults' own constructor would compute statsmodels' covariance.
        LikelihoodModelResults.__init__(self, model, params, None, scale)
        del self.normalized_cov_params
        self.df_model, self.df_resid, self.nobs = model.df_model, model.df_resid, model.nobs
        self._cache: dict[str, Any] = {}

    # Plain attributes, in place of statsmodels' read-only ones.
    bse: Array = None  # type: ignore[assignment]
    weights: Array = None  # type: ignore[assignment]

    @cached_property
    def normalized_cov_params(self) -> Array:
        return self.model.normalized_cov_params

    @property
    def bcov_scaled(self) -> Array:
        return self.cov_params_default

    @cached_property
    def resid(self) -> Array:
        """y less the fitted values."""
        problem = self.model.problem
        return problem.uncut(self.solution.resid, self.solution.beta) * problem.resid_units

    @cached_property
    def sresid(self) -> Array:
        """Residuals over their scale. In an exact fit they are 0 or infinite."""
        weights = 1.0 if self.model.var_weights is None else np.sqrt(self.model.var_weights)
        return _ratio(self.resid * weights, np.asarray(self.scale))

    @cached_property
    def tvalues(self) -> Array:
        return _ratio(self.params, self.bse)

    pvalues = LikelihoodModelResults.__dict__["pvalues"]

    def predict(self, exog: Any = None, transform: bool = True) -> Any:
        """The fitted values of new rows, or of the data."""
        if exog is not None and transform and self.model.design is not None:
            exog = storage.usable(self.model.design).new_rows(exog, self.model.exog_names)
        return super().predict(exog, transform=False)

    def wald_test(
        self, r_matrix: Any, cov_p: Array | None = None, invcov: Array | None = None,
        use_f: bool | None = None, df_constraints: int | None = None, scalar: bool = True,
    ) -> Any:  # fmt: skip
        """statsmodels' Wald test, with the same answer in any units."""
        if invcov is None:
            # statsmodels would take constraints of very unequal sizes for dependent ones.
            names = [str(name) for name in self.model.data.cov_names]
            constraint = patsy.DesignInfo(names).linear_constraint(r_matrix)
            covariance = self.cov_params(r_matrix=constraint.coefs, cov_p=cov_p)
            sizes = np.sqrt(np.abs(np.diag(covariance)))[:, None]
            sizes[sizes == 0] = 1.0
            r_matrix = (constraint.coefs / sizes, constraint.constants / sizes)
        return super().wald_test(r_matrix, cov_p, invcov, use_f, df_constraints, scalar)

    def cov_params(self, *args: Any, **kwargs: Any) -> Array:
        """The covariance of the coefficients, or of linear functions of them."""
        if self.cov_type == "none":
            raise ValueError(self.method.notes(self.details)[0])
        return super().cov_params(*args, **kwargs)

    def _detail(self, name: str, owners: str) -> Any:
        if name not in self.details:
            kind = "an exact fit" if self.exact_fit else f"the {self.method.name} estimate"
            raise AttributeError(f"{name} belongs to {owners}, and this is {kind}.")
        return self.details[name]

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
        return self._by_row(self._detail("leverage_weights", "Mallows and Schweppe fits"))

    def symmetry_test(self) -> TestResult:
        """Test a Boscovich fit's errors for mean = median, by its multiplier."""
        if "symmetry" not in self.details:
            raise ValueError("The symmetry test needs method='boscovich', and residuals that are not all 0.")
        z = self.details["symmetry"]
        return TestResult("Symmetry: the errors' mean is their median", z, 2 * float(ndtr(-abs(z))), "normal")

    def _by_row(self, values: Array) -> Any:
        return self.model.data.wrap_output(values, how="rows")

    def modified_terms(self) -> list[Any]:
        """The terms that `modified_resid` chooses, in the order chosen."""
        return modified.chosen_terms(self.model, self.resid)

    def modified_resid(self, terms: Sequence[Any] | str | None = None, standardized: bool = False) -> Any:
        """Velilla's partially modified residuals, which show no trend along `terms`.

        They are the least-squares residuals of this fit's residuals on a constant and
        the terms. With no terms given, the most correlated is added while any
        correlation exceeds 0.25. A series has the terms in `attrs["terms"]`.
        `standardized` divides by 1.483 MAD(r) sqrt(1 - h).
        """
        terms = self.modified_terms() if terms is None else terms
        values = self._by_row(modified.modified_resid(self, terms, standardized))
        if isinstance(values, pd.Series):
            values.attrs["terms"] = [terms] if isinstance(terms, str) else list(terms)
        return values

    def plot_residuals(self, terms: Sequence[Any] | str | None = None) -> Any:
        """A figure of least-squares, robust and modified residuals, with trend lines.

        Each is drawn against the regressors (at most the four with the strongest
        trends), the fitted values and the case number.
        """
        terms = self.modified_terms() if terms is None else terms
        return plot_residual_array(*modified.residual_array(self, terms), self.model.sample.labels)

    def summary(
        self, yname: str | None = None, xname: list[str] | None = None, title: str | None = None,
        alpha: float = 0.05, return_fmt: str = "text",
    ) -> Any:  # fmt: skip
        """The estimator, the table of coefficients, and anything that needs attention."""
        return summary(self, yname, xname, title, alpha)

    def summary2(
        self, xname: list[str] | None = None, yname: str | None = None, title: str | None = None,
        alpha: float = 0.05, float_format: str = "%.4f",
    ) -> Any:  # fmt: skip
        """The summary as data frames, in statsmodels' second format."""
        return summary2(self, yname, xname, title, alpha, float_format)

    def remove_data(self) -> None:
        """Drop everything that has a value for each row."""
        _ = self.normalized_cov_params
        super().remove_data()
        storage.forget_rows(self)

    @cached_property
    def solution(self) -> Solution:
        """The fit in the standard form of `model.problem`."""
        return storage.restored_solution(self)

    def __getstate__(self) -> dict[str, Any]:
        return storage.results_state(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        storage.restore_results(self, state)


def _ratio(top: Array, bottom: Array) -> Array:
    """top / bottom, where 0 / 0 is 0."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where((top == 0) & (bottom == 0), 0.0, top / bottom)
