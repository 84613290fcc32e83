"""The results class: statsmodels' RLMResults, for every method."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from statsmodels.base.model import LikelihoodModelResults
from statsmodels.regression._prediction import PredictionResults
from statsmodels.robust import robust_linear_model as stock

from sm_robust import plots
from sm_robust.core.design import ByRow, Value, known
from sm_robust.core.outlier_test import TAIL
from sm_robust.core.problem import Problem, squared
from sm_robust.core.solution import Solution, ratio
from sm_robust.diagnostics import Influence, outliers
from sm_robust.diagnostics.leverage import regressor_distances
from sm_robust.diagnostics.modified import Modifier
from sm_robust.inference import selection
from sm_robust.inference.bootstrap import Bootstrap, replicate_changes
from sm_robust.inference.clusters import uses_jackknife
from sm_robust.inference.hypotheses import TestResult
from sm_robust.inference.prediction import QuantilePrediction
from sm_robust.inference.rivals import Rival, in_dispute
from sm_robust.inference.vcov import Errors, Vcov
from sm_robust.inference.versus_ls import LeastSquaresComparison, compare_ls
from sm_robust.inputs.new_rows import observed_rows
from sm_robust.inputs.options import Seed, check_alpha
from sm_robust.inputs.sample import Sample
from sm_robust.inputs.tables import as_floats, as_rows
from sm_robust.inputs.underlying import variable_map
from sm_robust.kernels.arrays import Array
from sm_robust.methods.base import Fit
from sm_robust.methods.boscovich import symmetry_pvalue
from sm_robust.plots.residuals import plot_residual_array
from sm_robust.regression import effects, storage
from sm_robust.regression.coefficients import Coefficients
from sm_robust.regression.fitting import Options, finish
from sm_robust.regression.summary import linear_facts, summary, summary2

if TYPE_CHECKING:
    from sm_robust.regression.model import RLM


class RLMResults(Coefficients, stock.RLMResults):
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
        The number of rows with weight 0.
    aliased
        The names of the columns that were left out. Their coefficients are 0.
    n_clusters
        For clustered errors, the number of clusters; of two ways, the lesser.
    """

    # Saved fits name the class, so its name must not depend on this file's.
    __module__ = "sm_robust"

    residual_names = "Residual over scale", "Studentised residual"

    def __init__(
        self, model: "RLM", options: Options, solution: Solution, rng: np.random.Generator
    ) -> None:
        problem, method, use_t = model.problem, options.method, options.use_t
        estimates = finish(problem, solution, options, rng)
        params, self.bse, scale, root, self.n_rejected, self.findings, self.notes, vcov = estimates
        self._begin(model, params, scale)
        self.method, self.solution, self.details = method, solution, solution.details
        self.counts_scale = solution.scale_scores is not None and vcov.kind.counts_scale
        self.converged, self.exact_fit = solution.converged, solution.exact_fit
        self.objective = solution.objective * problem.y_unit**method.objective_power
        self.aliased, self.effect_values = problem.aliased_names, effects.effect_values(self)
        self.fit_history: dict[str, Any] = {
            "iteration": solution.iterations,
            "params": [params],
            "scale": [scale],
        }
        self.cov, self.cov_type, self.cov_kwds, self.use_t = vcov.name, vcov.name, vcov.kwds, use_t
        self.cov_root = problem.mapped_root(root)
        self.n_clusters = (
            int(vcov.kwds["groups"].max(axis=0).min()) + 1 if vcov.name == "cluster" else None
        )
        self.jackknifed = (
            vcov.name == "cluster"
            and uses_jackknife(self.fit, vcov.kwds)
            and not vcov.refits(self.fit)
        )
        if vcov.df is not None:
            self.df_resid_inference = vcov.df
        self.fit_options = {
            "cov": vcov.name, "scale_est": method.scale_name,
            "norm": type(method.fitted_norm).__name__, "conv": "coefs",
        }  # fmt: skip

    def _begin(self, model: "RLM", params: Array, scale: float) -> None:
        # RLMResults' own constructor would compute statsmodels' covariance.
        LikelihoodModelResults.__init__(self, model, params, None, scale)
        del self.normalized_cov_params
        self.df_model, self.df_resid, self.nobs = model.df_model, model.df_resid, model.nobs
        self._cache: dict[str, Any] = {}

    title = "Robust Linear Model Regression Results"
    facts = linear_facts

    @property
    def untestable(self) -> list[Any]:
        return self.aliased

    @property
    def has_errors(self) -> bool:
        return self.method.has_errors

    @cached_property
    def solution(self) -> Solution:
        """The fit in the standard form of `model.problem`."""
        return storage.restored_solution(self)

    @property
    def problem(self) -> Problem:
        """The rows, for what needs only sums over them."""
        return self.model.problem

    @property
    def fit(self) -> Fit:
        """The fit with its rows, for what needs them in memory."""
        return Fit(self.model.problem, self.method, self.solution)

    @property
    def sample(self) -> Sample:
        return self.model.sample

    @property
    def _vcov(self) -> Vcov:
        return Vcov(self.cov_type, self.cov_kwds)

    @property
    def _errors(self) -> Errors:
        return Errors(self._vcov, self.model.problem.standard_root(self.cov_root))

    def _labelled(self, values: Array) -> Any:
        return self.model.data.wrap_output(self.sample.collapse(values), how="rows")

    def _labels_where(self, marks: ByRow[np.ndarray]) -> pd.Index:
        return self.sample.labels[self.sample.collapse(marks(self.problem))]

    @cached_property
    def normalized_cov_params(self) -> Array:
        return self.model.normalized_cov_params

    @cached_property
    def cov_params_default(self) -> Array:
        return squared(self.cov_root)

    @property
    def bcov_scaled(self) -> Array:
        return self.cov_params_default

    @cached_property
    def weights(self) -> Array:
        return self.sample.collapse(self.solution.weights(self.problem))

    @cached_property
    def resid(self) -> Array:
        """y less the fitted values."""
        resid = self.solution.resid(self.problem)
        return self.sample.collapse(self.problem.user_resid(resid, self.solution.beta))

    @cached_property
    def sresid(self) -> Array:
        """Residuals over their own scale. In an exact fit they are 0 or infinite."""
        return ratio(self.resid, self._own_scales)

    @cached_property
    def fittedvalues(self) -> Array:
        self.model.require_rows()
        return self.model.exog @ self.params + self._offsets(None)

    def _offsets(self, data: Any) -> Array | float:
        return effects.offsets(self, effects.codes_in(self, data)) if self.sample.absorbs else 0.0

    @property
    def fixed_effects(self) -> dict[str, pd.Series]:
        """For each factor after the `|`, or absorbed, its effects by level.

        The first factor's hold the constant, and each later factor's first level is 0.
        """
        return effects.labelled(self)

    @property
    def _own_scales(self) -> Array | float:
        scales: Any = self._scales(self.model.exog, self.model.var_weights)
        if (widths := self.details.level_widths) is None:
            return scales
        return scales * widths[self.problem.absorbed.codes[0]]  # type: ignore[union-attr]

    def _scales(self, exog: Array, weights: Array | None) -> Array | float:
        model, scale = (
            self.details.scale_model,
            self.scale / np.sqrt(1.0 if weights is None else weights),
        )
        return scale if model is None else scale * model.widths(exog, weights)

    @property
    def scales(self) -> Any:
        """Each row's scale: `scale` over the root of its weight, and more where the fit adapted."""
        self.model.require_rows()
        scales = self._own_scales * np.ones(len(self.resid))
        return self.model.data.wrap_output(scales, how="rows")

    @property
    def precisions(self) -> Array | float:
        """(scale / scales)^2. statsmodels' plots take them from `model.weights`."""
        return 1.0 if self.exact_fit else (self.scale / self._own_scales) ** 2

    @property
    def ssr(self) -> float:
        raise AttributeError(
            "A robust fit has no sum of squares, so anova_lm cannot test it. Use "
            "fit.compare_deviance(smaller), fit.drop1() or fit.wald_test_terms()."
        )

    def predict(self, exog: Any = None, transform: bool = True) -> Any:
        """The fitted values of new rows, or of the data.

        Parameters
        ----------
        exog
            New rows. By default the fitted ones.
        transform
            Whether they go through the formula, or are a design matrix.

        Returns
        -------
        ndarray or Series
        """
        if exog is None:
            self.model.require_rows()
        if exog is not None and self.sample.absorbs and not transform:
            raise ValueError(
                "With absorbed effects, new rows must be a frame that has their levels."
            )
        rows = None if exog is None else self.model.new_rows(exog, transform)
        return super().predict(rows, transform=False) + self._offsets(exog)

    def cov_params(self, *args: Any, **kwargs: Any) -> Array:
        """The covariance of the coefficients, or of linear functions of them."""
        self._require_errors()
        return super().cov_params(*args, **kwargs)

    def _require_errors(self) -> None:
        if not self.method.has_errors:
            raise ValueError(self.method.notes(self.details)[0])

    def get_prediction(
        self, exog: Any = None, transform: bool = True, weights: Any = None, row_labels: Any = None
    ) -> Any:
        """Predictions with `conf_int()` and `summary_frame()`, as for statsmodels' OLS.

        Intervals for new rows take the errors to be normal, with variance
        scale^2 / `weights`, or wider where the fit found them so. They are not meant to hold
        outliers.

        Parameters
        ----------
        exog
            New rows. By default the fitted ones.
        transform
            Whether they go through the formula, or are a design matrix.
        weights
            The new rows' precisions.
        row_labels
            Their labels.

        Returns
        -------
        PredictionResults
        """
        model, data = self.model, exog
        self._require_errors()
        if exog is None:
            exog = model.problem.exog[model.sample.collapse(np.arange(model.problem.n))]
            labels = model.sample.labels
            weights = model.var_weights if weights is None else weights
        else:
            exog = self.model.new_rows(exog, transform)
            labels = exog.index if isinstance(exog, pd.DataFrame) else None
            exog = as_rows(as_floats(exog, "exog"), len(self.params))
        if exog.shape[1] != len(self.params):
            raise ValueError(
                f"The new rows must have {len(self.params)} columns; got the shape {exog.shape}."
            )
        # The square root of the covariance keeps its digits where regressors have offsets.
        with np.errstate(over="ignore"):
            variances = ((exog @ self.cov_root) ** 2).sum(axis=1)
        noise = self._scales(exog, None if weights is None else np.asarray(weights, float)) ** 2
        if self.sample.absorbs:
            variances, widths = effects.prediction_variances(
                self, exog, effects.codes_in(self, data)
            )
            noise = noise * widths**2
        kind = PredictionResults if self.method.quantile == 0.5 else QuantilePrediction
        df, law = getattr(self, "df_resid_inference", self.df_resid), "t" if self.use_t else "norm"
        labels = labels if row_labels is None else row_labels
        return kind(exog @ self.params + self._offsets(data), variances, noise, df, law, labels)

    @property
    def mse_resid(self) -> float:
        """The squared scale, which statsmodels' plots take for the errors' variance."""
        return self.scale**2

    def summary(
        self, yname: str | None = None, xname: list[str] | None = None, title: str | None = None,
        alpha: float = 0.05, return_fmt: str = "text",
    ) -> Any:  # fmt: skip
        """The estimator, the table of coefficients, and anything that needs attention.

        Parameters
        ----------
        yname, xname, title
            Names to show in place of the model's.
        alpha
            One less the intervals' confidence level.
        return_fmt
            Accepted as in statsmodels, and ignored.

        Returns
        -------
        Summary
        """
        return summary(self, yname, xname, title, alpha)

    def summary2(
        self, xname: list[str] | None = None, yname: str | None = None, title: str | None = None,
        alpha: float = 0.05, float_format: str = "%.4f",
    ) -> Any:  # fmt: skip
        """The summary as data frames, in statsmodels' second format.

        Parameters
        ----------
        xname, yname, title
            Names to show in place of the model's.
        alpha
            One less the intervals' confidence level.
        float_format
            How numbers are written.

        Returns
        -------
        Summary
        """
        return summary2(self, yname, xname, title, alpha, float_format)

    @cached_property
    def _tests(self) -> outliers.RowTests:
        own, steadiness = self.solution, self.method.steadiness
        return outliers.RowTests.of(
            self.problem, own.tested_resid, own.shrink, own.scale, steadiness, self.adaptations
        )

    @cached_property
    def _variables(self) -> Array | None:
        return variable_map(self.model.design, self.sample.names)

    @cached_property
    def _leverage(self) -> tuple[ByRow[Array], float]:
        return regressor_distances(self.problem, self._variables, self.solution.weights)

    def studentized(self, alpha: float = 0.05) -> tuple[Array, float]:
        """The residuals as `outliers(alpha)` tests them, and the limit of its list.

        Parameters
        ----------
        alpha
            The chance that clean data give any list.

        Returns
        -------
        tuple
            The residuals, and the limit.
        """
        if self.exact_fit:
            return self.resid, np.inf
        sizes, limit = self._tests.studentized(self.model.problem, alpha)
        return self.sample.collapse(sizes), limit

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
        problem, sample = self.model.problem, self.sample
        distances = sample.collapse(self._leverage[0](problem))
        pvalues = sample.collapse(self._tests.pvalues(problem))
        return outliers.outlier_frame(
            self.resid, self.weights, distances, pvalues, sample.labels, self.leverage_limit, alpha
        )

    def outliers(
        self, alpha: float | None = None, good_leverage: bool = False, *, new: Any = None
    ) -> pd.DataFrame:
        """The outlying rows, on the data's index.

        Clean normal data give an empty list with probability 1 - alpha, by default 95%. The
        columns are the residual, the robustness weight, the robust distance of the regressors
        (`leverage`), the p-value adjusted for all rows, and the `kind`: "vertical outlier"
        or "bad leverage". `good_leverage` adds the far rows that do follow the fit.
        Where the data's index repeats, a column `position` counts the rows from 0.

        `new` tests rows that were not fitted: a frame, or (y, X) for a model of arrays. They
        have precision weight 1. Each is tested by itself, at `alpha` or else at 0.27%.

        Parameters
        ----------
        alpha
            The chance that clean data give any list.
        good_leverage
            Whether to add the far rows that follow the fit.
        new
            Rows that were not fitted.

        Returns
        -------
        DataFrame
        """
        if new is not None:
            return self._new_outliers(new, TAIL if alpha is None else alpha)
        table, index = self.outlier_table(0.05 if alpha is None else alpha), self.model.given_index
        positions = None if index is None or index.is_unique else self.sample.given_rows
        return outliers.listed_rows(table, good_leverage, positions)

    def _new_outliers(self, new: Any, alpha: float) -> pd.DataFrame:
        check_alpha(alpha)
        if self.sample.absorbs:
            raise ValueError(
                "With absorbed effects, test new rows by the intervals of get_prediction."
            )
        y, exog, labels = observed_rows(new, self.model.design, self.model.exog_names)
        problem, beta, model = self.problem, self.solution.beta, self.details.scale_model
        ones = None if problem.var_weights is None else np.ones(len(y))
        rows = problem.for_rows(y, exog, ones, ())
        shrink = None if model is None else known(1 / model.widths(exog, ones))
        tested = outliers.at_own_scales(rows, known(rows.residuals(beta)), shrink)
        columns = {"resid": y - exog @ self.params, "leverage": self._leverage[0](rows)}
        table = pd.DataFrame(columns | {"pvalue": self._tests.new_pvalues(tested)}, labels)
        return table[table["pvalue"] < alpha]

    def get_influence(self) -> Influence:
        """Leverages, Cook's distances and DFBETAS, as statsmodels' influence plots read them."""
        return Influence(self)

    def compare_ls(self) -> LeastSquaresComparison:
        """This fit beside least squares, with a test of whether their slopes differ."""
        return compare_ls(self.fit, self._vcov, self.params, self.bse, bool(self.k_constant))

    @property
    def adaptations(self) -> tuple[str, ...]:
        """How the fit left Yohai's: by "far rows", "ties", "few rows" or "spread"."""
        return self.details.kinds

    @property
    def rivals(self) -> list[Rival]:
        """Clearly different MM or S solutions that the search met, lowest scale first."""
        if self.exact_fit:
            return []
        rivals = []
        for k, excess in enumerate(self._own(self.details.rival_ratios, "rivals", "MM and S")):
            params = self.problem.params(self.solution.rivals[k])
            lost, gained = (
                self._labels_where(ByRow(in_dispute, self.solution, k, side)) for side in (0, 1)
            )
            params = self.model.data.wrap_output(params, how="columns")
            rivals.append(Rival(params, excess * self.objective, gained, lost))
        return rivals

    def _own(self, detail: Value | None, name: str, owners: str) -> Value:
        if detail is None:
            kind = "an exact fit" if self.exact_fit else f"the {self.method.name} estimate"
            raise AttributeError(f"{name} belongs to {owners} fits, and this is {kind}.")
        return detail

    def bootstrap(self, replicates: int | None = None, rng: Seed = 0) -> Bootstrap:
        """Replicates of the coefficients, with their `bse` and percentile `conf_int()`.

        MM and S use the fast and robust bootstrap, 2,000 times by default. The other
        methods are refitted to 500 resamples of the rows. A fit with clustered errors has
        its clusters resampled, and one with HAC errors blocks of `maxlags` + 1 rows.

        Parameters
        ----------
        replicates
            How many to draw.
        rng
            The seed or generator. The default is fixed.

        Returns
        -------
        Bootstrap
        """
        fit, units = self.fit, self._vcov.units(int(self.nobs))
        betas = fit.solution.beta + replicate_changes(
            fit, replicates, units, np.random.default_rng(rng)
        )
        params = fit.problem.offset + betas @ fit.problem.basis.T * fit.problem.units
        labelled = self.sample.index is not None
        return Bootstrap(pd.DataFrame(params, columns=self.sample.names) if labelled else params)

    @cached_property
    def rsquared(self) -> float:
        """The weighted R-squared of Renaud and Victoria-Feser (2010), as in R's `summary.lmrob`.

        For L1 and Boscovich it is 1 less the objective's share of that of a constant alone.
        """
        if self.exact_fit:
            return 1.0
        return self.method.rsquared(self.problem, self.solution, bool(self.k_constant))

    @property
    def rsquared_adj(self) -> float:
        return 1 - (1 - self.rsquared) * (self.nobs - self.k_constant) / self.df_resid

    def rfpe(self, scale: Any = None) -> float:
        """Yohai's robust final prediction error: mean(rho) + (p / n) sum(psi^2) / sum(psi').

        Lower is better. To compare models, give each the `scale` of the largest, or its
        `scales`, one for each row, if it adapted to their spread.

        Parameters
        ----------
        scale
            The scale to compare models at. By default the fit's own.

        Returns
        -------
        float
        """
        fit = self.fit
        if scale is None:
            return selection.rfpe(fit, None)
        scales, weights = np.asarray(scale, float), self.model.var_weights
        if scales.shape not in ((), self.resid.shape) or not np.all(
            (scales > 0) & (scales < np.inf)
        ):
            raise ValueError("scale must be a positive number, or one for each row of the fit.")
        if scales.ndim == 0:
            scales = scales / np.sqrt(np.ones(len(self.resid)) if weights is None else weights)
        return selection.rfpe(fit, self.sample.repeat(scales))

    def compare_deviance(self, restricted: "RLMResults") -> TestResult:
        """Test a nested fit by the rise in sum(rho) at this fit's scale.

        In R: `anova(test = "Deviance")` of two `lmrob` fits. Its p-value is corrected by
        this fit's own covariance, so it allows what that allows.

        Parameters
        ----------
        restricted
            A fit to the same rows with fewer terms.

        Returns
        -------
        TestResult
        """
        return selection.compare_deviance(self.fit, self._errors, restricted.fit)

    def drop1(self) -> pd.DataFrame:
        """RFPE and the deviance test without each term that no interaction holds."""
        return selection.drop1(self.fit, self._errors, self.model.terms)

    @property
    def unique(self) -> bool:
        """Whether an L1 or Boscovich fit is the only one that reaches its objective."""
        return self._own(self.details.unique, "unique", "L1 and Boscovich")

    @property
    def multiplier(self) -> float:
        """The lambda in sum(abs(r)) + lambda sum(r), of a Boscovich fit."""
        return self._own(self.details.multiplier, "multiplier", "Boscovich")

    @property
    def leverage_weights(self) -> Any:
        """The weights that a GM-estimate gave to the rows' regressors."""
        self.model.require_rows()
        weights = self.details.leverage_weights
        return self._labelled(self._own(weights, "leverage_weights", "Mallows and Schweppe"))

    def symmetry_test(self) -> TestResult:
        """Test a Boscovich fit's errors for mean = median, by its multiplier."""
        if (z := self.details.symmetry) is None:
            raise ValueError(
                "The symmetry test needs method='boscovich', and residuals that are not all 0."
            )
        return TestResult("the errors' mean is their median", z, symmetry_pvalue(z), "normal")

    @property
    def _modifier(self) -> Modifier:
        resid = self._each_copy.repeat(self.resid)
        return Modifier(self.fit.repeated(), resid, self.model.terms, self.k_constant)

    @property
    def _each_copy(self) -> Sample:
        return replace(self.sample, repeats=True)

    def modified_terms(self) -> list[Any]:
        """The terms that `modified_resid` chooses, in the order chosen."""
        return self._modifier.chosen_terms()

    def modified_resid(
        self, terms: Sequence[Any] | str | None = None, standardized: bool = False
    ) -> Any:
        """Velilla's partially modified residuals, which show no trend along `terms`.

        They are the least-squares residuals of this fit's residuals on a constant and
        the terms. With no terms given, the most correlated is added while any
        correlation exceeds 0.25. A series has the terms in `attrs["terms"]`.
        `standardized` divides by 1.483 MAD(r) sqrt(1 - h).

        Parameters
        ----------
        terms
            The names of terms.
        standardized
            Whether to divide by each row's deviation.

        Returns
        -------
        ndarray or Series
        """
        terms = self._named(terms)
        values = self._each_copy.collapse(self._modifier.modified(terms, standardized))
        values = self.model.data.wrap_output(values, how="rows")
        if isinstance(values, pd.Series):
            values.attrs["terms"] = terms
        return values

    def _named(self, terms: Sequence[Any] | str | None) -> list[Any]:
        if terms is None:
            return self.modified_terms()
        return [terms] if isinstance(terms, str) else list(terms)

    def plot_residuals(self, terms: Sequence[Any] | str | None = None) -> Any:
        """A figure of least-squares, robust and modified residuals, with trend lines.

        Each is drawn against the regressors (at most the four with the strongest
        trends), the fitted values and the case number. A row or a column that would
        repeat another is left out.

        Parameters
        ----------
        terms
            The names of terms.

        Returns
        -------
        matplotlib.figure.Figure
        """
        modifier, once = self._modifier, self._each_copy.collapse
        kinds = {k: (once(u), once(f)) for k, (u, f) in modifier.kinds(self._named(terms)).items()}
        regressors = {name: once(x) for name, x in modifier.regressors().items()}
        return plot_residual_array(kinds, regressors, self.sample.labels)

    def plot_diagnostics(self, alpha: float = 0.05) -> Any:
        """One figure: the outlier map, residuals against fitted values, a QQ plot, the weights.

        Parameters
        ----------
        alpha
            The chance that clean data give any list.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return plots.diagnostics(self, alpha)

    def remove_data(self) -> None:
        """Drop everything that has a value for each row."""
        _ = self.normalized_cov_params, self.rsquared
        super().remove_data()
        # statsmodels 0.14 blanks these too, though they need no rows.
        for name in ("tvalues", "pvalues"):
            self._cache.pop(name, None)
        storage.remove_rows(self)

    def __getstate__(self) -> dict[str, Any]:
        return storage.results_state(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        storage.restore_results(self, state)
