"""The model class: statsmodels' GLM, with robust methods."""

import copy
import dataclasses
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import patsy
from statsmodels.genmod import families
from statsmodels.genmod import generalized_linear_model as stock

from sm_robust import methods, storage
from sm_robust.core.problem import Problem
from sm_robust.generalized import laws
from sm_robust.generalized.equations import DevianceWeights, Equations, Method, Mqle
from sm_robust.generalized.fitting import solve
from sm_robust.generalized.results import GLMResults, Inference
from sm_robust.inference.vcov import Vcov
from sm_robust.inputs.design import FormulaDesign
from sm_robust.inputs.formula import as_frame, callers_environment, formula_inputs, from_formula
from sm_robust.inputs.options import Seed, check_choice
from sm_robust.inputs.sample import Sample, from_arrays
from sm_robust.inputs.tables import as_floats, as_pandas
from sm_robust.inputs.underlying import variable_map
from sm_robust.inputs.values import Coded, value_of
from sm_robust.kernels.arrays import Array
from sm_robust.progress import clock
from sm_robust.regression import storage as fits
from sm_robust.regression.model import RLM

METHODS = {"default": DevianceWeights, "mqle": Mqle}
IDLE = {"start_params", "method", "disp", "full_output", "scale"}
FAMILIES = families.Binomial, families.Poisson, families.NegativeBinomial, families.Gamma


class GLM(stock.GLM):
    """A robust generalised linear model. `smr.glm` makes it from a formula.

    Parameters
    ----------
    endog, exog
        The response and the design. A binomial response is 0 or 1, or two columns of successes
        and failures, or a share with the trials as `var_weights`.
    family
        statsmodels' Binomial, Poisson, NegativeBinomial or Gamma, with any of their links.
    offset, exposure
        As in statsmodels.
    method
        "default", which resists wrong responses and bad leverage points; "mqle", which is R's
        `glmrob`; or `smr.DevianceWeights` or `smr.Mqle` with options.
    missing, var_weights, freq_weights, sampling_weights
        As in `RLM`.
    """

    __module__ = "sm_robust"

    def __init__(
        self, endog: Any, exog: Any, family: Any = None, offset: Any = None, exposure: Any = None,
        freq_weights: Any = None, var_weights: Any = None, missing: str = "none", *,
        method: str | Method = "default", sampling_weights: Any = None,
    ) -> None:  # fmt: skip
        endog = as_pandas(endog)
        index = getattr(endog, "index", None) if hasattr(endog, "iloc") else None
        weights = _weights(var_weights, freq_weights, sampling_weights, exposure)
        if np.shape(endog)[1:] == (2,) and isinstance(family, families.Binomial):
            shares, weights["trials"] = _shares(as_floats(endog, "endog").T)
            endog = shares if index is None else pd.Series(shares, index, name=endog.columns[0])
        sample = from_arrays(endog, exog, missing, weights)
        self._attach(
            RLM.from_sample(_rows(sample), None, methods.resolve("m"), index),
            sample,
            family,
            method,
            offset,
        )

    @classmethod
    def from_formula(
        cls, formula: str, data: Any, subset: Any = None, *, family: Any = None, offset: Any = None,
        exposure: Any = None, freq_weights: Any = None, var_weights: Any = None,
        sampling_weights: Any = None, missing: str = "drop", method: str | Method = "default",
        eval_env: int | patsy.EvalEnvironment | None = None,
    ) -> "GLM":  # fmt: skip
        """As `RLM.from_formula`. The offset and the exposure may be a column's name.

        A binomial response may be "successes + failures". Of a factor with two levels, the first
        is the success, as in statsmodels.

        Parameters
        ----------
        formula
            A patsy formula, such as "y ~ x + C(g)".
        data
            A pandas or Polars frame.
        subset, eval_env
            As in statsmodels.
        family, offset, exposure, missing, method
            As in `GLM`.
        freq_weights, var_weights, sampling_weights
            As in `RLM`: an array, a series or a column's name.

        Returns
        -------
        GLM
        """
        data, environment = as_pandas(data), callers_environment(eval_env)
        weights, own = _weights(var_weights, freq_weights, sampling_weights, exposure), data
        if isinstance(family, families.Binomial):
            formula, own, weights["trials"] = _binomial_response(formula, data, environment)
        sample, design, index = from_formula(formula, own, environment, missing, weights, subset)
        model, linear = (
            cls.__new__(cls),
            RLM.from_sample(_rows(sample), design, methods.resolve("m"), index),
        )
        linear.given_data = data
        model._attach(
            linear, sample, family, method, data[offset] if isinstance(offset, str) else offset
        )
        model.named = {
            k: v for k, v in (("offset", offset), ("exposure", exposure)) if isinstance(v, str)
        }
        return model

    def _attach(self, linear: RLM, sample: Sample, family: Any, method: Any, offset: Any) -> None:
        """`linear` has the rows and the design, with a response of zeros."""
        check_family(family)
        # statsmodels leaves the trials of its last fit in the family, which the caller may share.
        family = copy.copy(family)
        family.n = 1
        if not isinstance(method, DevianceWeights | Mqle):
            check_choice("method", method, METHODS)
            method = METHODS[method]()
        if offset is not None:
            offset = as_floats(
                linear.sample.matching(offset, linear.given_index, "offset"), "offset"
            )
            if not np.isfinite(offset).all():
                raise ValueError("The offset has missing or infinite values. Drop those rows.")
        self.linear, self.sample, self.design, self.method = linear, sample, linear.design, method
        self.named: dict[str, str] = {}
        weights, endog = sample.weights, sample.y
        sizes = np.ones(len(endog)) * weights.get("var_weights", 1.0) * weights.get("trials", 1.0)
        self.law = _law(family, sample, sizes)
        exog = linear.data.orig_exog
        endog = (
            endog if sample.index is None else pd.Series(endog, sample.index, name=sample.y_name)
        )
        counts = weights.get("freq_weights")
        super().__init__(
            endog, exog, family, offset, weights.get("exposure"), counts, sizes, hasconst=False
        )
        self.k_constant = self.data.k_constant = linear.k_constant
        for name in (
            "xnames",
            "ynames",
            "const_idx",
            "formula",
            "frame",
            "design_info",
            "model_spec",
        ):
            if hasattr(linear.data, name):
                setattr(self.data, name, getattr(linear.data, name))
        self.formula = linear.design and linear.design.formula

    def initialize(self) -> None:
        # statsmodels would take the rank from a singular value decomposition.
        self.df_model, self.df_resid, self.wnobs = (
            self.linear.df_model,
            self.linear.df_resid,
            self.linear.nobs,
        )

    @property
    def problem(self) -> Problem:
        return self.linear.problem

    @cached_property
    def equations(self) -> Equations:
        problem, ones = self.problem, np.ones(self.problem.n)
        return Equations(
            self.method,
            self.family.link,
            problem.columns,
            self._offset_exposure * ones,
            problem.counted(ones),
        )

    @cached_property
    def variables(self) -> Array:
        own, problem = variable_map(self.design, self.sample.names), self.problem
        own = np.eye(len(problem.names)) if own is None else own
        return own[:, own[~problem.aliased].any(axis=0)]

    def fit(
        self, maxiter: int = 300, tol: float = 1e-7, *, cov_type: str | None = None,
        cov_kwds: dict[str, Any] | None = None, use_t: bool = False, rng: Seed = 0,
        **idle: Any,
    ) -> stock.GLMResultsWrapper:  # fmt: skip
        """Fit the model.

        Parameters
        ----------
        cov_type, cov_kwds
            As in `RLM.fit`: "HC0" to "HC4", "cluster", "HAC" and the panel kinds. The default is
            "HC4". For "mqle" it is "glmrob", which trusts the family's variance.
        maxiter, tol
            The most steps, and the last one's length in standard errors.
        use_t
            Whether tests use Student's t. As in statsmodels, they do not.
        rng
            The seed of the start's search.
        idle
            statsmodels' `start_params`, `method`, `disp`, `full_output` and `scale="X2"` or "dev"
            change nothing: the fit has its own start, solver and dispersion.

        Returns
        -------
        GLMResults
        """
        if unknown := idle.keys() - IDLE:
            raise TypeError(f"fit has no option {min(unknown)!r}.")
        if idle.get("method") in METHODS:
            raise ValueError("Give the method to the model: smr.glm(..., method=...).")
        check_choice("scale", str(idle.get("scale") or "X2").lower(), ("x2", "dev"))
        default = "HC4" if self.problem.sampled else self.method.default_cov_type
        inference = Inference(own_cov_types=("glmrob",) * (default == "glmrob"))
        vcov = Vcov.checked(inference, cov_type or default, dict(cov_kwds or {}))  # type: ignore[arg-type]
        self.linear._code_rows(vcov)
        generator = np.random.default_rng(rng)
        with np.errstate(all="ignore"), clock("GLM", self.problem.columns.size):
            outcome = solve(
                self.problem, self.equations, self.law, self.variables, maxiter, tol, generator
            )
            results = GLMResults(self, outcome, vcov, use_t)
        results.warn(stacklevel=3)
        return stock.GLMResultsWrapper(results)

    def __getstate__(self) -> dict[str, Any]:
        link, family = self.family.link, self.family
        return {
            "format": storage.FORMAT, "linear": self.linear,
            "sample": fits.pack_sample(self.sample),
            "family": type(family).__name__, "alpha": getattr(family, "alpha", None), "link": link,
            "method": (self.method.name == "Mqle", dataclasses.asdict(self.method)),
            "offset": getattr(self, "offset", None), "named": self.named,
        }  # fmt: skip

    def __setstate__(self, state: dict[str, Any]) -> None:
        storage.check_format(state)
        options = {} if state["alpha"] is None else {"alpha": state["alpha"]}
        family, (is_mqle, fields) = (
            getattr(families, state["family"])(state["link"], **options),
            state["method"],
        )
        method = (Mqle if is_mqle else DevianceWeights)(**fields)
        self._attach(
            state["linear"], fits.unpack_sample(state["sample"]), family, method, state["offset"]
        )
        self.named = state["named"]


def check_family(family: Any) -> None:
    if not isinstance(family, FAMILIES):
        raise ValueError(
            "family must be an instance of Binomial, Poisson, NegativeBinomial or Gamma from "
            "sm.families. For a normal response, use smr.rlm."
        )


def _weights(*given: Any) -> dict[str, Any]:
    return dict(
        zip(("var_weights", "freq_weights", "sampling_weights", "exposure"), given, strict=True)
    )


def _rows(sample: Sample) -> Sample:
    """The sample as far as the design goes. The law has the response and the sizes."""
    counts: dict[str, Array] = {
        name: sample.weights[name]
        for name in ("freq_weights", "sampling_weights")
        if name in sample.weights
    }
    return dataclasses.replace(sample, y=np.zeros(len(sample.y)), weights=counts, repeats=False)


def _shares(lines: Array) -> tuple[Array, Array]:
    if (lines < 0).any():
        raise ValueError(
            f"The row at position {np.argwhere(lines < 0)[0, 1]} has a negative count."
        )
    trials = lines.sum(axis=0)
    return lines[0] / np.where(trials > 0, trials, 1.0), trials


def _binomial_response(
    formula: str, data: Any, environment: patsy.EvalEnvironment
) -> tuple[str, Any, Array | None]:
    """Successes and failures, or a factor, become a column of shares."""
    frame, namespace, _ = formula_inputs(formula, data, environment, {})
    design = FormulaDesign(formula, frame, namespace)
    parts = [own for term in design.sides[0] for own in term.factors]
    name, trials = parts[0].code, None
    if len(parts) == 2:
        shares, trials = _shares(
            np.vstack([own.value(design.columns, frame.index)[0] for own in parts])
        )
    else:
        column = parts[0].usage.bare or parts[0].usage.coded
        value = value_of(design.columns[column], column) if column in design.columns else None
        if len(parts) > 2 or not isinstance(value, Coded) or value.given:
            return formula, data, None
        present = value.take(~value.missing).without_empty_levels().levels
        if len(present) != 2:
            raise ValueError(
                f"A binomial response needs two levels, and {column!r} has {len(present)}."
            )
        codes = value.in_levels(present, name).codes
        name, shares = f"{name}[{present[0]}]", np.where(codes < 0, np.nan, codes == 0)
    name = name if trials is None else f"{name} / trials"
    return (
        f"Q({name!r}) ~{formula.partition('~')[2]}",
        as_frame(data)[0].assign(**{name: shares}),
        trials,
    )


def _law(family: Any, sample: Sample, sizes: Array) -> laws.Law:
    totals = sample.y * sizes
    law: laws.Law = laws.Counts(totals, sizes, getattr(family, "alpha", 0.0))
    if isinstance(family, families.Binomial):
        law = (laws.Binary if (sizes == 1).all() else laws.Trials)(totals, sizes)
    elif isinstance(family, families.Gamma):
        law = laws.Gamma(totals, sizes)
    if not (valid := law.is_valid()).all():
        k = int(valid.argmin())
        raise ValueError(
            f"The response of row {sample.labels[k]!r} is {sample.y[k]:g}, which is {law.outside}."
        )
    return dataclasses.replace(law, totals=totals.round()) if isinstance(law, laws.Trials) else law


def glm(formula: str, data: Any, *args: Any, **options: Any) -> GLM:
    """Make a robust generalised linear model from a formula, as `smf.glm` does.

    `method="mqle"` is from Cantoni and Ronchetti (2001). In R: `robustbase::glmrob`.

    Parameters
    ----------
    formula
        A patsy formula, such as "y ~ x + C(g)".
    data
        A pandas or Polars frame.
    args, options
        Those of `GLM.from_formula`, such as `family`, `exposure` and `method`.

    Returns
    -------
    GLM
        Call its `fit`.

    Examples
    --------
    >>> import statsmodels.api as sm
    >>> import sm_robust as smr
    >>> votes = sm.datasets.anes96.load().data
    >>> fit = smr.glm("vote ~ selfLR + age", votes, family=sm.families.Binomial()).fit()
    >>> fit.converged
    True
    """
    options["eval_env"] = callers_environment(options.get("eval_env"))
    return GLM.from_formula(formula, data, *args, **options)
