"""The model class: statsmodels' RLM, with high-breakdown methods."""

import dataclasses
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import patsy
from statsmodels.base.model import Model
from statsmodels.robust import robust_linear_model as stock
from statsmodels.robust.norms import RobustNorm

from sm_robust import methods
from sm_robust.core.problem import Problem, squared
from sm_robust.inference.vcov import Vcov, first_factor, group_codes
from sm_robust.inputs.design import FormulaDesign
from sm_robust.inputs.formula import callers_environment, from_formula
from sm_robust.inputs.options import Seed
from sm_robust.inputs.sample import KINDS_OF_WEIGHT, Sample, from_arrays
from sm_robust.inputs.tables import as_floats, as_pandas, in_order
from sm_robust.inputs.terms import Terms
from sm_robust.kernels.arrays import Array
from sm_robust.regression import storage
from sm_robust.regression.fitting import (
    Options,
    absorbing,
    chosen_method,
    fit_options,
    weighted_for,
)
from sm_robust.regression.results import RLMResults

WEIGHTS = ("var_weights", "freq_weights", "sampling_weights")


class RLM(stock.RLM):
    """Robust linear regression, by default the MM-estimate of Yohai (1987).

    In R: `robustbase::lmrob`. `smr.rlm` makes the model from a formula.

    Parameters
    ----------
    endog, exog
        The response and the design, as arrays or frames. No constant is added.
    M
        A statsmodels norm. It asks for the M-estimate with that norm, as in `sm.RLM`.
    missing
        "drop" leaves out rows with missing values; "none" and "raise" refuse them.
    method
        "mm", "s", "m", "mallows", "schweppe", "lts", "lms", "l1" or "boscovich", or an
        object from `smr.methods` that carries options.
    var_weights
        Each row's precision: its error has variance scale^2 / weight. A row of
        weight zero is absent.
    freq_weights
        How many times each row counts. The fit is that of the repeated rows.
    sampling_weights
        How many of the population each row stands for. The fit estimates the population's,
        and its errors are those of the design. For MM, S, M and L1.
    hasconst
        Whether to count a constant in the degrees of freedom. By default, look.

    Examples
    --------
    >>> import sm_robust as smr
    >>> fit = smr.rlm("light ~ temperature", smr.datasets.load("stars")).fit()
    >>> fit.params.round(3).tolist()
    [-4.969, 2.253]
    """

    # Saved fits name the class, so its name must not depend on this file's.
    __module__ = "sm_robust"

    only_method: str | None = None

    # The user's frame, whose other columns may name clusters. It is not saved.
    given_data: Any = None

    def __init__(
        self, endog: Any, exog: Any, M: RobustNorm | None = None, missing: str = "none", *,
        method: str | methods.Method | None = None,
        var_weights: Any = None, freq_weights: Any = None, sampling_weights: Any = None,
        hasconst: bool | None = None, weights: None = None,
    ) -> None:  # fmt: skip
        given = _given_weights(weights, var_weights, freq_weights, sampling_weights)
        chosen = self._chosen(method, M)
        sample = weighted_for(chosen, from_arrays(endog, exog, missing, given))
        labelled = [
            part.index for part in (endog, exog) if isinstance(part, pd.Series | pd.DataFrame)
        ]
        index = labelled[0] if labelled else None
        self._attach(sample, None, _matched(chosen, sample, index), index)
        self._count(hasconst)

    @classmethod
    def from_formula(
        cls, formula: str, data: Any, subset: Any = None, drop_cols: Sequence[str] | None = None,
        M: RobustNorm | None = None, missing: str = "drop", *,
        method: str | methods.Method | None = None, var_weights: Any = None,
        freq_weights: Any = None, sampling_weights: Any = None, hasconst: bool | None = None,
        eval_env: int | patsy.EvalEnvironment | None = None, weights: None = None,
    ) -> Self:  # fmt: skip
        """Make the model from a patsy formula and a pandas or Polars frame.

        Fixed effects follow a `|`, as in "y ~ x | firm + year". Those, and any other factor,
        are absorbed if one has over 40 levels.

        Rows with missing values are dropped, and so are levels that have no rows.
        Weights may be a column's name; a series is matched by its index. `subset`,
        `drop_cols` and `eval_env` are statsmodels', and the rest are as in `RLM`.

        Parameters
        ----------
        formula
            A patsy formula, such as "y ~ x + C(g)".
        data
            A pandas or Polars frame.
        subset, drop_cols, eval_env
            As in statsmodels.
        M, missing, method, hasconst
            As in `RLM`.
        var_weights, freq_weights, sampling_weights
            As in `RLM`: an array, a series or a column's name.

        Returns
        -------
        RLM
        """
        chosen = cls._chosen(method, M)
        eval_env = callers_environment(eval_env)
        given = _given_weights(weights, var_weights, freq_weights, sampling_weights)
        data = as_pandas(data)
        sample, design, index = from_formula(
            formula, data, eval_env, missing, given, subset, absorbing(chosen)
        )
        sample = weighted_for(chosen, sample)
        if drop_cols is not None and len(drop_cols):
            kept = [j for j, name in enumerate(sample.names) if name not in drop_cols]
            names = [sample.names[j] for j in kept]
            sample = dataclasses.replace(sample, exog=sample.exog[:, kept], names=names)
        model = cls.from_sample(sample, design, _matched(chosen, sample, index), index, hasconst)
        model.given_data = data
        return model

    @classmethod
    def from_sample(
        cls, sample: Sample, design: FormulaDesign | None, method: methods.Method,
        given_index: pd.Index | None, hasconst: bool | None = None,
    ) -> Self:  # fmt: skip
        """Make the model from data that have been checked."""
        model = cls.__new__(cls)
        model._attach(sample, design, method, given_index)
        model._count(hasconst)
        return model

    @classmethod
    def _chosen(cls, method: Any, norm: RobustNorm | None) -> methods.Method:
        if cls.only_method and not (method is None and norm is None):
            raise TypeError(f"{cls.__name__} takes neither method nor M.")
        return chosen_method(cls.only_method or method, norm)

    def _attach(
        self, sample: Sample, design: FormulaDesign | None, method: methods.Method,
        given_index: pd.Index | None,
    ) -> None:  # fmt: skip
        endog, exog = sample.y, sample.exog
        if sample.index is not None:
            endog = pd.Series(endog, sample.index, name=sample.y_name, copy=False)
            # An index of pandas' own strings takes as long to make and search as a small fit.
            names = pd.Index(sample.names, dtype=object, tupleize_cols=False)
            exog = pd.DataFrame(exog, sample.index, names, copy=False)
        # RLM's own constructor takes a pseudoinverse, and the search for a constant an SVD.
        Model.__init__(self, endog, exog, hasconst=False)
        # The fit reads the sample, so a change to these would be lost.
        self.endog: Any = _locked(self.data.endog)
        self.exog: Any = _locked(self.data.exog)
        self.data.endog, self.data.exog = self.endog, self.exog
        self.data.ynames, self.data.xnames = sample.y_name, list(sample.names)
        self.sample, self.design, self.given_index = sample, design, given_index
        self.method = method
        self.M = self._norm = method.fitted_norm
        self.var_weights, self.freq_weights, self.sampling_weights = map(
            sample.weights.get, WEIGHTS
        )
        self.__dict__.update(cov=None, scale_est=None, scale=None, weights=None)
        self._init_keys = ["method", *WEIGHTS]
        self._data_attr += ["weights", *WEIGHTS, "data.orig_endog", "data.orig_exog"]
        if design is not None:
            self.formula = self.data.formula = design.formula
            self.data.frame = design.frame
            if (terms := design.terms_for(sample.names)) is not None:
                # statsmodels 0.14 reads the first name, and 0.15 the second.
                self.data.design_info = self.data.model_spec = terms
                # Under the formulaic engine, 0.15 calls that library's name for it.
                terms.get_slice = terms.slice

    def _count(self, hasconst: bool | None) -> None:
        n, rank = self.problem.design.n, self.problem.design.n - self.problem.df_resid
        self.data.const_idx = self.problem.constant
        if hasconst is None:
            hasconst = (
                self.sample.absorbs
                or self.problem.has_ones
                or self.problem.spans(self.problem.ones)
            )
        self.k_constant = self.data.k_constant = int(hasconst)
        self.nobs = float(n)
        self.df_resid = float(n - rank)
        self.df_model = float(rank - self.k_constant)

    @cached_property
    def problem(self) -> Problem:
        """The data in the standard form that the methods solve."""
        self.require_rows()
        return self.sample.problem()

    def new_rows(self, exog: Any, transform: bool) -> Any:
        exog, names = as_pandas(exog), self.exog_names
        if transform and self.design is not None:
            return self.design.new_rows(exog, names)
        if self.sample.index is not None:
            is_row = isinstance(exog, pd.Series) and len(names) > 1
            exog = in_order(exog.to_frame().T if is_row else exog, names)
        if isinstance(exog, pd.DataFrame):
            return pd.DataFrame(as_floats(exog, "exog"), exog.index)
        return exog

    def require_rows(self) -> None:
        if self.exog is None:
            raise ValueError(
                "This needs the rows in memory, but they were removed or are in a Dask frame."
            )

    @cached_property
    def normalized_cov_params(self) -> Array:
        """(X'X)^-1, with the variance weights."""
        problem = self.problem
        return squared(problem.mapped_root(problem.design.plain_root().T / problem.y_unit))

    @property
    def terms(self) -> Terms:
        return Terms.of(
            self.exog_names, self.data.const_idx, getattr(self.data, "design_info", None)
        )

    @property
    def pinv_wexog(self) -> Array:
        return np.linalg.pinv(self.exog)

    def fit(
        self, maxiter: int | None = None, tol: float | None = None, scale_est: Any = None,
        cov: str | None = None, update_scale: bool | None = None, conv: str | None = None,
        start_params: Any = None, start_scale: float | None = None, *,
        cov_type: str | None = None, cov_kwds: dict[str, Any] | None = None,
        use_t: bool | None = None, rng: Seed = 0, init: None = None,
    ) -> stock.RLMResultsWrapper:  # fmt: skip
        """Fit the model.

        Parameters
        ----------
        cov_type, cov_kwds
            The covariance of the coefficients. The default, "HC4", allows unequal
            variances. "cluster" takes `groups`: one or two columns, or their names. "HAC"
            takes `maxlags`, as in statsmodels. There are also "HC0" to "HC3", "bootstrap",
            R's "lmrob" and statsmodels' "H1" to "H3". L1 and Boscovich have their own.
        use_t
            Whether tests use Student's t. They do, except with "H1" to "H3".
        rng
            The seed or generator of the search. The default is fixed.
        maxiter, tol
            Limits of the descent. `tol` is in standard errors, and so free of units.
        scale_est, update_scale, start_params, start_scale
            As in `sm.RLM.fit`, for the M-estimate. `scale_est` may also be "huber"
            or a fixed number.
        cov
            statsmodels' name for `cov_type`.
        conv, init
            Accepted as in `sm.RLM.fit`. Every criterion has the same solution.

        Returns
        -------
        RLMResults
        """
        options = fit_options(
            self._current_method(), self, maxiter, tol, scale_est, cov, update_scale, conv,
            start_params, start_scale, cov_type=cov_type, cov_kwds=cov_kwds, use_t=use_t,
        )  # fmt: skip
        model, sample = self, weighted_for(options.method, self.sample)
        if sample.absorbs and not options.method.absorbs:
            raise ValueError(
                "These options cannot go with absorbed effects. Give them to the method."
            )
        if sample.repeats > self.sample.repeats:
            model = self.from_sample(sample, self.design, options.method, self.given_index)
            model.given_data = self.given_data
        model._code_rows(options.vcov)
        return model.fit_with(options, rng)

    def _code_rows(self, vcov: Vcov) -> None:
        """Turn the labels among a covariance's keywords into codes."""
        kwds = vcov.kwds
        if "groups" in kwds:
            kwds["groups"] = group_codes(self._labels_by_row(kwds["groups"], "groups"))
        if "time" in kwds:
            kwds["time"] = pd.factorize(self._labels_by_row(kwds["time"], "time")[0], sort=True)[0]
            if kwds["time"].min() < 0 or kwds["time"].max() == 0:
                raise ValueError("time must hold at least two periods, and no missing values.")
        if vcov.name == "hac-panel" and "groups" not in kwds:
            if self.sample.absorbs:
                kwds["groups"] = first_factor(self.problem)
            elif "time" in kwds:
                # As in statsmodels, a unit begins wherever time goes back.
                kwds["groups"] = group_codes([(np.diff(kwds["time"], prepend=0) < 0).cumsum()])
            else:
                raise ValueError("cov_type 'hac-panel' needs groups or time in cov_kwds.")

    def _current_method(self) -> methods.Method:
        """The method, with any `M` that was set since. Data that were set are refused."""
        self.require_rows()
        given = {"endog": self.data.endog, "exog": self.data.exog}
        given |= {name: self.sample.weights.get(name) for name in WEIGHTS}
        for name in (name for name, own in given.items() if getattr(self, name) is not own):
            raise ValueError(f"The model's {name} cannot be replaced. Make a new model.")
        method = methods.resolve(self.method)
        if self.M is self._norm:
            return method
        if not isinstance(method, methods.M):
            raise ValueError(
                f"M was set on a model for the {method.name} estimate. Make a new model, with "
                "M=norm for the M-estimate or with method=smr.methods.MM(norm=norm)."
            )
        return dataclasses.replace(method, norm=self.M)

    def _labels_by_row(self, labels: Any, name: str) -> list[np.ndarray]:
        """Columns of labels, or their names in the data, cut down to the sample's rows."""
        several = isinstance(labels, list | tuple) and len(labels) < min(self.sample.n_given, 3)
        columns = []
        for column in labels if several else [labels]:
            if isinstance(column, str):
                if self.given_data is None or column not in self.given_data:
                    raise ValueError(f"{name} names {column!r}, which is no column of the data.")
                column = self.given_data[column]
            table = self.sample.matching(column, self.given_index, name)
            columns += list(table.reshape(len(table), -1).T)
        return columns

    def fit_with(self, options: Options, rng: Seed) -> stock.RLMResultsWrapper:
        generator = np.random.default_rng(rng)
        results = RLMResults(
            self, options, options.method.estimate(self.problem, generator), generator
        )
        self.cov, self.scale, self.weights = results.cov_type, results.scale, results.precisions
        self.scale_est = options.method.scale_name
        results.warn(stacklevel=4)
        return stock.RLMResultsWrapper(results)

    def __getstate__(self) -> dict[str, Any]:
        return storage.model_state(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        storage.restore_model(self, state)


def _given_weights(unnamed: Any, *kinds: Any) -> dict[str, Any]:
    if unnamed is not None:
        raise TypeError(KINDS_OF_WEIGHT)
    return dict(zip(WEIGHTS, kinds, strict=True))


def _locked(values: Array) -> Array:
    view = values.view()
    view.flags.writeable = False
    return view


def _matched(method: methods.Method, sample: Sample, index: pd.Index | None) -> methods.Method:
    """The method, with its options by row cut down to the rows of the sample."""
    options = method.options_by_row()
    matched = {name: sample.matching(value, index, name) for name, value in options.items()}
    return dataclasses.replace(method, **matched) if matched else method
