"""The results class: statsmodels' RLMResults, for every method."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import patsy
from statsmodels.base.model import LikelihoodModelResults
from statsmodels.robust import robust_linear_model as stock

from sm_robust.inference.prediction import prediction
from sm_robust.inference.vcov import HUBER_COV_TYPES, covariance_root
from sm_robust.inputs.tables import as_floats, as_rows, from_polars, in_order
from sm_robust.kernels.arrays import Array
from sm_robust.methods import Method, Solution
from sm_robust.regression import storage
from sm_robust.regression.analysis import Analysis
from sm_robust.regression.findings import Finding, findings_of
from sm_robust.regression.forgetting import forget_rows
from sm_robust.regression.summary import summary, summary2

if TYPE_CHECKING:
    from sm_robust.regression.model import RLM

# A row whose weight is below this has no say in the fit.
REJECTED = 1e-3


class RLMResults(Analysis, stock.RLMResults):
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
        cov_type: str, cov_kwds: dict[str, Any], use_t: bool | None, rng: np.random.Generator,
    ) -> None:  # fmt: skip
        self._record(
            model,
            method,
            solution.beta,
            solution.scale,
            solution.objective,
            solution.converged,
            solution.iterations,
        )
        self.solution, self.details = solution, solution.details
        self.weights = model.sample.collapse(solution.weights)
        self.n_rejected = int(np.count_nonzero(solution.weights < REJECTED))
        root = covariance_root(model.problem, method, solution, cov_type, cov_kwds, rng)
        self._record_covariance(root, cov_type, cov_kwds, use_t)
        self.findings: list[Finding] = findings_of(self, solution)

    def _record(
        self,
        model: "RLM",
        method: Method,
        beta: Array,
        scale: float,
        objective: float,
        converged: bool,
        iterations: int,
    ) -> None:
        problem = model.problem
        self._begin(model, problem.params(beta), scale * problem.y_unit)
        self.method, self.converged, self.exact_fit = method, converged, scale == 0
        self.objective = objective * problem.y_unit**method.objective_power
        self.aliased = [model.exog_names[j] for j in np.flatnonzero(problem.aliased)]
        self.fit_history = {"iteration": iterations, "params": [self.params], "scale": [self.scale]}

    def _record_covariance(
        self, root: Array, cov_type: str, cov_kwds: dict[str, Any], use_t: bool | None
    ) -> None:
        problem, method = self.model.problem, self.method
        self.cov = self.cov_type = cov_type
        self.cov_kwds, self.use_t = (
            cov_kwds,
            cov_type not in HUBER_COV_TYPES if use_t is None else use_t,
        )
        if cov_type == "cluster" and cov_kwds.get("df_correction") is not False:
            self.df_resid_inference = float(cov_kwds["groups"].max(axis=0).min())
        self.cov_root = problem.mapped_root(root)
        self.cov_params_default = problem.covariance(root)
        self.bse = problem.standard_errors(root)
        norm = type(method.fitted_norm).__name__
        self.fit_options = {
            "cov": cov_type,
            "scale_est": method.scale_name,
            "norm": norm,
            "conv": "coefs",
        }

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
        resid = problem.uncut(self.solution.resid, self.solution.beta) * problem.resid_units
        return self.model.sample.collapse(resid)

    @cached_property
    def sresid(self) -> Array:
        """Residuals over their scale. In an exact fit they are 0 or infinite."""
        weights = 1.0 if self.model.var_weights is None else np.sqrt(self.model.var_weights)
        return ratio(self.resid * weights, np.asarray(self.scale))

    @cached_property
    def tvalues(self) -> Array:
        return ratio(self.params, self.bse)

    pvalues = LikelihoodModelResults.__dict__["pvalues"]

    def predict(self, exog: Any = None, transform: bool = True) -> Any:
        """The fitted values of new rows, or of the data."""
        if exog is None:
            self.model.require_rows()
        return super().predict(
            None if exog is None else self._new_rows(exog, transform), transform=False
        )

    def _new_rows(self, exog: Any, transform: bool) -> Any:
        exog, names = from_polars(exog), self.model.exog_names
        if transform and self.model.design is not None:
            return self.model.design.new_rows(exog, names)
        if self.model.sample.index is not None:
            is_row = isinstance(exog, pd.Series) and len(names) > 1
            exog = in_order(exog.to_frame().T if is_row else exog, names)
        if isinstance(exog, pd.DataFrame):
            return pd.DataFrame(as_floats(exog, "exog"), exog.index)
        return exog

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

    def get_prediction(
        self, exog: Any = None, transform: bool = True, weights: Any = None, row_labels: Any = None
    ) -> Any:
        """Predictions with `conf_int()` and `summary_frame()`, as for statsmodels' OLS.

        Intervals for new rows take the errors to be normal, with variance
        scale^2 / `weights`. They are not meant to hold outliers.
        """
        model = self.model
        if exog is None:
            exog = model.problem.exog[model.sample.collapse(np.arange(model.problem.n))]
            labels = model.sample.labels
            weights = model.var_weights if weights is None else weights
        else:
            exog = self._new_rows(exog, transform)
            labels = exog.index if isinstance(exog, pd.DataFrame) else None
            exog = as_rows(as_floats(exog, "exog"), len(self.params))
        return prediction(
            self,
            exog,
            1.0 if weights is None else weights,
            labels if row_labels is None else row_labels,
        )

    @property
    def mse_resid(self) -> float:
        """The squared scale, which statsmodels' plots take for the errors' variance."""
        return self.scale**2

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
        _ = self.normalized_cov_params, self.rsquared
        super().remove_data()
        # statsmodels 0.14 blanks these too, though they need no rows.
        for name in ("tvalues", "pvalues"):
            self._cache.pop(name, None)
        forget_rows(self)

    @cached_property
    def solution(self) -> Solution:
        """The fit in the standard form of `model.problem`."""
        return storage.restored_solution(self)

    def __getstate__(self) -> dict[str, Any]:
        return storage.results_state(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        storage.restore_results(self, state)


def ratio(top: Array, bottom: Array) -> Array:
    """top / bottom, where 0 / 0 is 0."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where((top == 0) & (bottom == 0), 0.0, top / bottom)
