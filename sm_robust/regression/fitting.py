"""The one path from a problem to its estimates, whichever way the rows came in."""

import contextlib
import dataclasses
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from statsmodels.robust.norms import RobustNorm
from statsmodels.robust.scale import HuberScale

from sm_robust import exceptions, methods
from sm_robust.adaptation import far_rows
from sm_robust.adaptation.signs import long_tailed
from sm_robust.adaptation.spread import find_wider
from sm_robust.adaptation.ties import SHARED, find_ties
from sm_robust.core.problem import Problem
from sm_robust.core.solution import Solution
from sm_robust.diagnostics.levels import (
    absorbed_notes,
    rejection_counts,
    set_aside_note,
    undetermined_levels,
    without_rows,
)
from sm_robust.inference.bootstrap import RareLevelError, refitted, unseen_errors
from sm_robust.inference.vcov import (
    REFIT_ROWS,
    REFITS,
    ROWS_PER_COLUMN,
    Vcov,
    first_factor,
    root_of,
    rows_beyond,
    with_grid,
)
from sm_robust.inputs.effects import Absorbing
from sm_robust.inputs.options import check_choice, listed
from sm_robust.inputs.sample import Sample
from sm_robust.kernels.arrays import Array
from sm_robust.methods.base import MOST_REPEATED, Fit, Method
from sm_robust.scale.density import FEW_BEYOND
from sm_robust.search.sampling import settled_rng
from sm_robust.solvers.descent import Descent

# From this share of rejected rows on, the summary says what they have in common.
MANY_REJECTED = 0.1


class Options(NamedTuple):
    """What `fit` was asked for, checked. `by_default` says that no covariance was named."""

    method: Method
    vcov: Vcov
    use_t: bool
    by_default: bool = False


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
    notes: list[str]
    vcov: Vcov


def chosen_method(method: str | Method | None, norm: RobustNorm | None) -> Method:
    if norm is None:
        return methods.resolve("mm" if method is None else method)
    if method is None or (isinstance(method, str) and method.lower() == "m"):
        return methods.M(norm)
    raise ValueError(
        "M= asks for an M-estimate, so it cannot go with this method. Give the norm to the "
        "method instead, as in method=smr.methods.MM(norm=...)."
    )


def absorbing(method: Method) -> Absorbing:
    """With dummies, `MM(adapt=False)` stays `lmrob`'s estimate."""
    if not method.absorbs:
        return "none"
    return "any" if getattr(method, "adapt", True) else "declared"


def weighted_for(method: Method, sample: Sample) -> Sample:
    """The sample with its weights as the method takes them."""
    if "sampling_weights" in sample.weights and not method.takes_counts:
        raise ValueError(
            f"This {method.name} estimate takes var_weights and freq_weights. For "
            "sampling_weights use the method 'mm', 's', 'm' or 'l1'."
        )
    if "freq_weights" not in sample.weights:
        return sample
    return dataclasses.replace(sample, repeats=not method.takes_counts)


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
    return Options(method, vcov, vcov.kind.use_t if use_t is None else use_t, not (cov_type or cov))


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
    vcov, root, notes = _covariance(fit, options, rng)
    n_rejected, *levels = problem.design.sum(rejection_counts, solution)
    findings, notes = (
        _findings(fit, n_rejected, levels),
        options.method.notes(solution.details) + notes,
    )
    notes = absorbed_notes(problem, solution) + notes if problem.absorbed else notes
    if (
        "ties" in solution.details.kinds
        and problem.endog.min() == 0
        and not (problem.endog % 1).any()
    ):
        notes.append("If the response is binary or a count, smr.glm has a model for it.")
    if (beyond := rows_beyond(fit)) < FEW_BEYOND and options.method.quantile != 0.5:
        errors = "there are no standard errors" if beyond < 1 else "the standard errors are rough"
        notes.append(f"Only {beyond:.2g} rows are expected beyond this quantile, so {errors}.")
    if n_rejected >= MANY_REJECTED * problem.design.n and not solution.exact_fit:
        tied = far_rows.suspicions(problem).tie_share > max(MANY_REJECTED / 4, 1 / problem.n)
        notes.append(set_aside_note(problem, solution, n_rejected, levels, tied))
    return Estimates(
        problem.params(solution.beta), problem.standard_errors(root),
        solution.scale * problem.y_unit, root, int(n_rejected), findings, notes, vcov,
    )  # fmt: skip


def _covariance(
    fit: Fit, options: Options, rng: np.random.Generator
) -> tuple[Vcov, Array, list[str]]:
    """The one that was asked for. A default gives way to refits where it would not hold."""
    (problem, method, solution), vcov = fit, options.vcov
    if problem.absorbed and options.by_default:
        vcov = Vcov("cluster", {"groups": first_factor(problem)})
    elif problem.sampled and options.by_default and method.is_least_squares:
        vcov = Vcov("design", {})
    may_fail = (
        options.by_default and vcov is options.vcov and problem.design.n <= method.refits_up_to
    )
    if not (may_fail and solution.scale and (sign := _sign_of_failure(fit))):
        notes = ["The standard errors come from refits to resampled clusters."] * vcov.refits(fit)
        return vcov, vcov.root(fit, rng), notes
    count = max(REFITS, 2 * problem.p)
    size = min(problem.design.n, max(REFIT_ROWS, ROWS_PER_COLUMN * problem.p))
    if problem.whole is None and problem.design.n * problem.p <= MOST_REPEATED:
        fit = fit.repeated()
        # Like the formula that they stand for, these errors do not go on from the search's seed.
        own = settled_rng()
        with contextlib.suppress(RareLevelError):
            root = root_of(refitted(fit, count, [], own, size) + unseen_errors(fit, count, own))
            note = f"{sign}, so the standard errors come from {count} refits to resampled rows."
            root = _larger(root, vcov.root(fit, rng)) if method.refits_on_ties else root
            return Vcov("bootstrap", {"replicates": count}), with_grid(fit, root), [note]
    note = f"{sign}, so the standard errors may be far too small. Use method='mm', which adapts."
    return vcov, vcov.root(fit, rng), [note]


def _larger(first: Array, second: Array) -> Array:
    """The root of a covariance that is in each direction the larger of two."""
    axes, sizes, _ = np.linalg.svd(np.linalg.pinv(first) @ second)
    return first @ axes * np.maximum(sizes, 1.0)


def _sign_of_failure(fit: Fit) -> str | None:
    if fit.method.refits_on_ties and far_rows.suspicions(fit.problem).tie_share > max(
        SHARED, 1 / fit.problem.n
    ):
        return "Many responses are equal"
    # The formula of a convex fit fails only where few rows decide a slope.
    is_convex = fit.method.breakdown_point(fit.problem.design.n, fit.problem.p) == 0
    among = not is_convex or long_tailed(fit.problem.regressors)
    wider = find_wider(fit.problem, fit.solution, among=among)
    return wider and f"The residuals are much wider {wider}"


def fit_findings(problem: Problem, converged: bool, steps: int, advice: str) -> list[Finding]:
    """What any kind of fit must own up to."""
    findings = []
    if not converged:
        message = f"The fit did not converge in {steps} steps.{advice}"
        findings.append(Finding(exceptions.ConvergenceWarning, message))
    if problem.p < len(problem.names):
        others = "the absorbed effects or earlier ones" if problem.absorbed else "earlier ones"
        message = (
            f"Aliased columns, which {others} determine: {listed(problem.aliased_names)}. They "
            "are left out, with coefficient 0 and standard error NaN."
        )
        findings.append(Finding(exceptions.AliasedColumnsWarning, message))
    return findings


def _findings(fit: Fit, n_rejected: int, counts: list[np.ndarray]) -> list[Finding]:
    problem, method, solution = fit
    limited = getattr(method, "maxiter", None) != getattr(type(method), "maxiter", None)
    advice = " Raise maxiter, or leave it at its default." * limited
    findings = fit_findings(problem, solution.converged, solution.iterations, advice)
    if solution.exact_fit:
        findings.append(Finding(exceptions.ExactFitWarning, _exact_fit(fit, n_rejected)))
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
    if not (method.adapts or solution.exact_fit) and (sides := far_rows.suspicions(problem).sides):
        deciding = (far for far in far_rows.far_sets(problem, solution, sides) if far.decides)
        if far := next(deciding, None):
            message = (
                f"{far.described(problem)}, far beyond the rest, decide{'s' * (far.size == 1)} "
                "that slope. If that is a code for a missing value, make it NaN. Or use "
                "method='mm', which sets such rows aside."
            )
            findings.append(Finding(exceptions.FarRowsWarning, message))
    return findings


def _exact_fit(fit: Fit, off: int) -> str:
    (problem, method, solution), n = fit, fit.problem.design.n
    message = (
        f"Exact fit: {n - off} of {n} rows lie on the fitted plane, so the scale and the "
        "standard errors are 0, and there are no tests."
    )
    s, start = methods.S(), Descent(solution.beta, 0.0, 0, True)
    if (
        method.adapts
        or problem.absorbed
        or not find_ties(problem, start, s.loss, s.share(problem.design))
    ):
        return message
    return f"{message} That comes from ties in the response. Use method='mm', which adapts to them."
