"""The one path from a problem to its estimates, whichever way the rows came in."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from statsmodels.robust.norms import RobustNorm
from statsmodels.robust.scale import HuberScale

from sm_robust import exceptions, methods
from sm_robust.core.problem import Problem
from sm_robust.core.solution import Solution
from sm_robust.diagnostics.levels import rejection_counts, undetermined_levels, without_rows
from sm_robust.inference.vcov import Vcov
from sm_robust.inputs.options import check_choice, listed
from sm_robust.kernels.arrays import Array
from sm_robust.methods.base import Fit, Method


class Options(NamedTuple):
    """What `fit` was asked for, checked."""

    method: Method
    vcov: Vcov
    use_t: bool


class Finding(NamedTuple):
    """What a user must be told about a fit, in a warning and in its summary."""

    category: type[Warning]
    message: str


class Estimates(NamedTuple):
    """A finished fit in the user's units. `root` is that of the problem's covariance."""

    params: Array
    bse: Array
    scale: float
    root: Array
    n_rejected: int
    findings: list[Finding]


def chosen_method(method: str | Method | None, norm: RobustNorm | None) -> Method:
    if norm is None:
        return methods.resolve("mm" if method is None else method)
    if method is None or (isinstance(method, str) and method.lower() == "m"):
        return methods.M(norm)
    raise ValueError(
        "M= asks for an M-estimate, so it cannot go with this method. Give the norm to the "
        "method instead, as in method=smr.methods.MM(norm=...)."
    )


def fit_options(
    method: Method, model: object = None, /,
    maxiter: int | None = None, tol: float | None = None, scale_est: Any = None,
    cov: str | None = None, update_scale: bool | None = None, conv: str | None = None,
    start_params: Any = None, start_scale: float | None = None, *,
    cov_type: str | None = None, cov_kwds: dict[str, Any] | None = None,
    use_t: bool | None = None, init: None = None,
) -> Options:  # fmt: skip
    """The keywords of `RLM.fit`. `model` goes to a `scale_est` function that asks for it."""
    if conv is not None:
        check_choice("conv", conv.lower(), ("dev", "coefs", "weights", "sresid"))
    if cov is not None and cov_type is not None:
        raise ValueError("cov and cov_type are one option. Give only one of them.")
    if callable(scale_est) and not isinstance(scale_est, HuberScale):
        scale_est = _ScaleFunction(scale_est, model)
    method = with_options(
        method, maxiter=maxiter, tol=tol, scale_est=scale_est,
        update_scale=update_scale, start_params=start_params, start_scale=start_scale,
    )  # fmt: skip
    vcov = Vcov.checked(method, cov_type or cov, dict(cov_kwds or {}))
    return Options(method, vcov, vcov.kind.use_t if use_t is None else use_t)


def with_options(method: Method, **keywords: Any) -> Method:
    """The method with those of statsmodels' `fit` keywords that were given."""
    given = {name: value for name, value in keywords.items() if value is not None}
    if not given:
        return method
    fields = {
        "scale_est" if f.name == "scale" else f.name: f.name for f in dataclasses.fields(method)
    }
    if strangers := [name for name in given if name not in fields]:
        raise ValueError(
            f"{', '.join(strangers)} cannot apply to the {method.name} estimate. Leave it out, "
            "or ask for statsmodels' estimate with method='m'."
        )
    return dataclasses.replace(method, **{fields[name]: value for name, value in given.items()})


class _ScaleFunction:
    """statsmodels' two kinds of scale function, as one function of the residuals."""

    def __init__(self, function: Callable[..., float], model: Any) -> None:
        if model is None:
            raise ValueError("A scale_est function needs one model with its rows in memory.")
        parameters = inspect.signature(function).parameters.values()
        needed = sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)
        self.function, self.model, self.takes_model = function, model, needed > 1
        self.__name__ = getattr(function, "__name__", type(function).__name__)

    def __call__(self, resid: Array) -> float:
        if self.takes_model:
            return self.function(self.model, resid)
        return self.function(resid) * np.sqrt(self.model.nobs / self.model.df_resid)


def finish(
    problem: Problem, solution: Solution, options: Options, rng: np.random.Generator
) -> Estimates:
    """The estimates, covariance and warnings of a solution. `rng` goes on from its search."""
    fit = Fit(problem, options.method, solution)
    root = options.vcov.root(fit, rng)
    n_rejected, *levels = problem.design.sum(rejection_counts, solution)
    return Estimates(
        problem.params(solution.beta), problem.standard_errors(root),
        solution.scale * problem.y_unit, root, int(n_rejected), _findings(fit, n_rejected, levels),
    )  # fmt: skip


def _findings(fit: Fit, n_rejected: int, counts: list[np.ndarray]) -> list[Finding]:
    (problem, method, solution), findings = fit, []
    if not solution.converged:
        message = (
            f"The fit did not converge in {solution.iterations} steps. "
            "Raise maxiter, or leave it at its default."
        )
        findings.append(Finding(exceptions.ConvergenceWarning, message))
    if problem.p < len(problem.names):
        message = (
            f"Aliased columns, which earlier ones determine: {listed(problem.aliased_names)}. They "
            "are left out, with coefficient 0 and standard error NaN."
        )
        findings.append(Finding(exceptions.AliasedColumnsWarning, message))
    if solution.exact_fit:
        findings.append(Finding(exceptions.ExactFitWarning, _exact_fit(problem, n_rejected)))
    # Only a central fit should run through the middle of each level.
    elif method.quantile == 0.5 and (levels := undetermined_levels(problem, counts)):
        message = (
            f"The data do not determine {listed(levels)}. Other values of the coefficient fit "
            "about as well, whatever its standard error says. Check those rows, or merge the level."
        )
        findings.append(Finding(exceptions.UndeterminedLevelWarning, message))
    elif n_rejected and method.may_lose_columns and (names := without_rows(problem, solution)):
        message = (
            f"Every row that bears on {listed(names)} was rejected, so the data do not determine "
            "it, whatever its standard error says. Check those rows, or use method='mm'."
        )
        findings.append(Finding(exceptions.UndeterminedLevelWarning, message))
    return findings


def _exact_fit(problem: Problem, off: int) -> str:
    n = problem.design.n
    message = (
        f"Exact fit: {n - off} of {n} rows lie on the fitted plane, so the scale and the "
        "standard errors are 0."
    )
    if off == 0:
        return message
    lower = max(int(90 * off / (n - problem.p)), 1) / 100
    return (
        f"{message} If that comes from ties in the response, lower the breakdown point, as in "
        f"method=smr.methods.MM(breakdown={min(lower, 0.45):g})."
    )
