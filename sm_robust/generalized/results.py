"""The results class: statsmodels' GLMResults, for a robust fit."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from statsmodels.base.model import LikelihoodModelResults
from statsmodels.genmod import generalized_linear_model as stock

from sm_robust import exceptions, plots, storage
from sm_robust.core.distributions import sidak, sidak_level
from sm_robust.core.problem import squared
from sm_robust.diagnostics import outliers
from sm_robust.diagnostics.leverage import regressor_distances
from sm_robust.generalized.equations import State
from sm_robust.generalized.fitting import Outcome, as_solution, glmrob_root
from sm_robust.generalized.laws import Counts
from sm_robust.generalized.separation import separated_columns
from sm_robust.inference.vcov import Vcov
from sm_robust.inputs.options import listed
from sm_robust.kernels.arrays import Array
from sm_robust.methods.base import Fit
from sm_robust.regression.coefficients import Coefficients
from sm_robust.regression.fitting import Finding, fit_findings
from sm_robust.regression.storage import pack_findings, unpack_findings
from sm_robust.regression.summary import summary, summary2

if TYPE_CHECKING:
    from sm_robust.generalized.model import GLM

# A quantile residual goes no further out than this chance.
LEAST_TAIL = 1e-300

# These names are the format.
_STORED = ("params", "bse", "cov_root", "cov_type", "cov_kwds", "use_t", "notes", "separated")


@dataclass(frozen=True)
class Inference:
    """What the linear model's covariances ask of a method."""

    own_cov_types: tuple[str, ...] = ()

    name, doubt, is_least_squares = "robust GLM", 0.0, False
    general_cov_types = (
        "HC0",
        "HC1",
        "HC2",
        "HC3",
        "HC4",
        "cluster",
        "HAC",
        "hac-panel",
        "hac-groupsum",
    )


class GLMResults(Coefficients, stock.GLMResults):
    """A robust generalised linear fit. It has all of statsmodels' `GLMResults`, and these besides.

    The likelihood, the deviance and the information criteria are the family's at this fit.

    Attributes
    ----------
    weights
        The robustness weights, from 1 down to 0, times any leverage weights.
    dispersion
        For counts the alpha of the variance mu (1 + alpha mu), and else the variance's factor.
    separated
        The names of the coefficients that have no finite estimate. Their errors are NaN.
    """

    __module__ = "sm_robust"

    exact_fit, has_errors = False, True
    residual_names = "Quantile residual", "Tail probability, as a normal deviate"
    title = "Robust Generalized Linear Model Results"

    def __init__(self, model: "GLM", outcome: Outcome, vcov: Vcov, use_t: bool) -> None:
        problem, kept = model.problem, outcome.leverage_weights
        self._begin(model, outcome, vcov)
        if vcov.name == "glmrob":
            root = glmrob_root(problem, self.state, kept)
        else:
            fit = Fit(problem, Inference(), as_solution(model.equations, self.state, outcome))  # type: ignore[arg-type]
            root = vcov.kind.root(fit, vcov, np.random.default_rng(0))
        lost = separated_columns(problem, self.state, kept)
        self.separated = [
            name for name, is_lost in zip(problem.names, lost, strict=True) if is_lost
        ]
        self.cov_root, self.use_t = problem.mapped_root(root), use_t
        self.bse = np.where(lost, np.nan, problem.standard_errors(root))
        self.findings, self.notes = (
            fit_findings(problem, self.converged or lost.any(), outcome.steps, ""),
            [],
        )
        if lost.any():
            message = (
                f"Separation: {listed(self.separated)} can predict some responses perfectly, at "
                "least once rows that disagree lose their weight. They have no finite estimate "
                "and no standard error. Merge such levels, or drop the term."
            )
            self.findings.append(Finding(exceptions.SeparationWarning, message))
        if count := np.count_nonzero(kept == 0):
            self.notes.append(
                f"{count} row{'s' * int(count > 1)} far out in the regressors, which the others "
                "contradict or cannot check, had no part in the fit."
            )

    def _begin(self, model: "GLM", outcome: Outcome, vcov: Vcov) -> None:
        # GLMResults' own constructor would compute statsmodels' covariance.
        is_counts, self.outcome = isinstance(model.law, Counts), outcome
        LikelihoodModelResults.__init__(
            self,
            model,
            model.problem.params(outcome.beta),
            None,
            1.0 if is_counts else outcome.dispersion,
        )
        self.family, self.nobs, self.method = model.family, model.endog.shape[0], model.method
        self.df_model, self.df_resid, self.aliased = (
            model.df_model,
            model.df_resid,
            model.problem.aliased_names,
        )
        self._endog, self._freq_weights, self._var_weights = (
            model.endog,
            model.freq_weights,
            model.var_weights,
        )
        self._iweights, self._n_trials = model.iweights, 1
        self._cache: dict[str, Any] = {}
        self.dispersion, self.converged = outcome.dispersion, outcome.converged
        self.cov_type, self.cov_kwds, self.fit_history = (
            vcov.name,
            vcov.kwds,
            {"iteration": outcome.steps},
        )
        if vcov.df is not None:
            self.df_resid_inference = vcov.df

    @cached_property
    def state(self) -> State:
        with np.errstate(all="ignore"):
            return self.model.equations.at(
                self.outcome.beta, replace(self.model.law, dispersion=self.dispersion)
            )

    @cached_property
    def cov_params_default(self) -> Array:
        return squared(self.cov_root)

    @property
    def untestable(self) -> list[Any]:
        return self.aliased + self.separated

    @cached_property
    def mu(self) -> Array:
        return self.state.means / self.state.law.sizes

    def _by_row(self, values: Array) -> Any:
        return self.model.data.wrap_output(values, how="rows")

    @property
    def weights(self) -> Any:
        return self._by_row(self.state.terms.weights * self.outcome.leverage_weights)

    @property
    def resid(self) -> Any:
        return self.model.endog - self.mu

    @cached_property
    def _tails(self) -> tuple[Array, Array]:
        return self.state.law.tails(self.state.means)

    @property
    def sresid(self) -> Any:
        """Randomised quantile residuals (Dunn and Smyth 1996): normal if the model holds."""
        (below, above), share = self._tails, np.random.default_rng(0).random(len(self.mu))
        lower, upper = (
            below - share * (below + above - 1).clip(0),
            above - (1 - share) * (below + above - 1).clip(0),
        )
        return self._by_row(
            np.where(lower < upper, 1, -1) * ndtri(np.minimum(lower, upper).clip(LEAST_TAIL))
        )

    def studentized(self, alpha: float = 0.05) -> tuple[Array, float]:
        """The tail probabilities as normal deviates, and the limit of `outliers(alpha)`."""
        below, above = self._tails
        sizes = np.where(below < above, 1, -1) * ndtri(
            np.minimum(below, above).clip(LEAST_TAIL, 0.5)
        )
        return sizes, float(-ndtri(sidak_level(alpha, self.model.wnobs) / 2))

    @cached_property
    def _leverage(self) -> tuple[Array, float]:
        distances, limit = regressor_distances(self.model.problem, self.model.variables)
        return distances(self.model.problem), limit

    @property
    def leverage_limit(self) -> float:
        return self._leverage[1]

    def outlier_table(self, alpha: float = 0.05) -> pd.DataFrame:
        """The columns of `outliers()`, for every row.

        Parameters
        ----------
        alpha
            The chance that clean data give any list.

        Returns
        -------
        DataFrame
        """
        pvalues = sidak(np.minimum(2 * np.minimum(*self._tails), 1.0), int(self.model.wnobs))
        columns = self.resid, np.asarray(self.weights), self._leverage[0], pvalues
        return outliers.outlier_frame(
            *columns, self.model.sample.labels, self.leverage_limit, alpha
        )

    def outliers(self, alpha: float = 0.05, good_leverage: bool = False) -> pd.DataFrame:
        """As for a linear fit. A p-value is twice a tail probability, adjusted for all rows.

        Parameters
        ----------
        alpha
            The chance that clean data give any list.
        good_leverage
            Whether to add the far rows that follow the fit.

        Returns
        -------
        DataFrame
        """
        index, sample = self.model.linear.given_index, self.model.sample
        positions = None if index is None or index.is_unique else sample.given_rows
        return outliers.listed_rows(self.outlier_table(alpha), good_leverage, positions)

    def plot_diagnostics(self, alpha: float = 0.05) -> Any:
        """The linear fit's four panels, with randomised quantile residuals.

        Parameters
        ----------
        alpha
            The chance that clean data give any list.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return plots.diagnostics(self, alpha)

    def _new_rows(
        self, exog: Any, transform: bool, given: dict[str, Any]
    ) -> tuple[Any, dict[str, Any]]:
        """An offset or an exposure that the model took by name is read from the new rows too."""
        if exog is not None and transform and self.model.named:
            frame = self.model.design.as_rows(exog)
            given = {
                key: frame[name].to_numpy(float)
                for key, name in self.model.named.items()
                if given.get(key) is None
            } | {k: v for k, v in given.items() if v is not None}
        return None if exog is None else self.model.linear.new_rows(exog, transform), given

    def predict(self, exog: Any = None, transform: bool = True, **options: Any) -> Any:
        """As in statsmodels, on the response's scale unless `which="linear"`.

        Parameters
        ----------
        exog
            New rows. By default the fitted ones.
        transform
            Whether they go through the formula, or are a design matrix.
        options
            statsmodels' own, such as `offset`, `exposure` and `which`.

        Returns
        -------
        ndarray or Series
        """
        exog, options = self._new_rows(exog, transform, options)
        return super().predict(exog, transform=False, **options)

    def get_prediction(self, exog: Any = None, transform: bool = True, **options: Any) -> Any:
        """Predictions with intervals, as in statsmodels.

        Parameters
        ----------
        exog
            New rows. By default the fitted ones.
        transform
            Whether they go through the formula, or are a design matrix.
        options
            statsmodels' own, such as `offset`, `exposure` and `which`.

        Returns
        -------
        PredictionResults
        """
        exog, options = self._new_rows(exog, transform, options)
        if exog is None and options.keys().isdisjoint({"offset", "exposure"}):
            options["offset"] = self.model.equations.offset
        if isinstance(exog, pd.DataFrame):
            options.setdefault("row_labels", exog.index)
        return super().get_prediction(exog, transform=False, **options)

    def drop1(self) -> pd.DataFrame:
        """The Wald test of each term that no interaction holds, with the fit's covariance."""
        terms, rows = self.model.linear.terms, {}
        for term in terms.outermost:
            columns = [j for j in terms.columns[term] if terms.names[j] not in self.aliased]
            if any(terms.names[j] in self.separated for j in columns):
                rows[term] = len(columns), np.nan, np.nan
            elif columns:
                test = self.wald_test(np.eye(len(terms.names))[columns])
                rows[term] = len(columns), float(test.statistic), float(test.pvalue)
        return pd.DataFrame.from_dict(rows, "index", columns=["df", "statistic", "pvalue"])

    def facts(self, yname: str | None) -> tuple[dict[str, str], dict[str, str]]:
        model, is_counts = self.model, isinstance(self.model.law, Counts)
        left = {
            "Dep. Variable:": str(yname or model.endog_names),
            "Model Family:": type(self.family).__name__,
            "Link Function:": type(self.family.link).__name__, "Method:": self.method.name,
            "Cov Type:": self.cov_type,
        }  # fmt: skip
        right = {
            "No. Observations:": f"{model.wnobs:.0f}", "Df Residuals:": f"{self.df_resid:.0f}",
            "Df Model:": f"{self.df_model:.0f}",
            "Dispersion" + " alpha" * is_counts + ":": f"{self.dispersion:.4g}",
            "Converged:": "yes" if self.converged else "NO",
        }  # fmt: skip
        return left, right

    def summary(
        self,
        yname: str | None = None,
        xname: list[str] | None = None,
        title: str | None = None,
        alpha: float = 0.05,
    ) -> Any:
        """The estimator, the table of coefficients, and anything that needs attention.

        Parameters
        ----------
        yname, xname, title
            Names to show in place of the model's.
        alpha
            One less the intervals' confidence level.

        Returns
        -------
        Summary
        """
        return summary(self, yname, xname, title, alpha)

    def summary2(
        self,
        yname: str | None = None,
        xname: list[str] | None = None,
        title: str | None = None,
        alpha: float = 0.05,
        float_format: str = "%.4f",
    ) -> Any:
        return summary2(self, yname, xname, title, alpha, float_format)

    def get_influence(self, observed: bool = True) -> Any:
        raise ValueError(
            "statsmodels' influence is that of maximum likelihood. Use outliers() and weights."
        )

    def remove_data(self) -> None:
        raise ValueError(
            "A robust GLM is saved with its rows. Keep params and cov_params() in its place."
        )

    def __getstate__(self) -> dict[str, Any]:
        state = {name: getattr(self, name) for name in _STORED} | {
            "outcome": tuple(self.outcome)[1:]
        }
        return state | {
            "format": storage.FORMAT,
            "model": self.model,
            "findings": pack_findings(self.findings),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        storage.check_format(state)
        outcome = Outcome(state["model"].problem.beta(state["params"]), *state["outcome"])
        self._begin(state["model"], outcome, Vcov(state["cov_type"], state["cov_kwds"]))
        self.__dict__.update(
            {name: state[name] for name in _STORED}, findings=unpack_findings(state["findings"])
        )
