"""What a user must be told about a fit, in a warning and in its summary."""

from typing import Any, NamedTuple

import numpy as np

from sm_robust.core.problem import prepare
from sm_robust.core.rank import is_well_conditioned
from sm_robust.diagnostics.levels import undetermined_levels
from sm_robust.exceptions import (
    AliasedColumnsWarning,
    ConvergenceWarning,
    ExactFitWarning,
    UndeterminedLevelWarning,
)
from sm_robust.inputs.tables import listed
from sm_robust.methods import M, Solution


class Finding(NamedTuple):
    category: type[Warning]
    message: str


def findings_of(fit: Any, solution: Solution | None) -> list[Finding]:
    model, findings = fit.model, []
    if not fit.converged:
        message = (
            f"The fit did not converge in {fit.fit_history['iteration']} steps. "
            "Raise maxiter, or leave it at its default."
        )
        findings.append(Finding(ConvergenceWarning, message))
    if fit.aliased:
        message = (
            f"Aliased columns, which earlier ones determine: {listed(fit.aliased)}. They are "
            "left out, with coefficient 0 and standard error NaN."
        )
        findings.append(Finding(AliasedColumnsWarning, message))
    if fit.exact_fit:
        findings.append(Finding(ExactFitWarning, _exact_fit(fit)))
    elif (
        solution
        and _has_central_levels(fit)
        and (
            levels := undetermined_levels(
                model.sample, model.design, model.sample.collapse(solution.resid) / solution.scale
            )
        )
    ):
        message = (
            f"The data do not determine {listed(levels)}. Other values of the coefficient fit "
            "about as well, whatever its standard error says. Check those rows, or merge the level."
        )
        findings.append(Finding(UndeterminedLevelWarning, message))
    elif solution and fit.n_rejected and (names := _without_rows(fit, solution)):
        message = (
            f"Every row that bears on {listed(names)} was rejected, so the data do not determine "
            "it, whatever its standard error says. Check those rows, or use method='mm'."
        )
        findings.append(Finding(UndeterminedLevelWarning, message))
    return findings


def _without_rows(fit: Any, solution: Solution) -> list[Any]:
    """What the weighted rows leave open. A search would have fitted one of the others."""
    problem = fit.model.problem
    if not isinstance(fit.method, M) or is_well_conditioned(problem.columns, solution.weights):
        return []
    kept = solution.weights > 0
    aliased = prepare(problem.endog[kept], problem.exog[kept]).aliased if kept.any() else True
    return [fit.model.exog_names[j] for j in np.flatnonzero(aliased & ~problem.aliased)]


def _has_central_levels(fit: Any) -> bool:
    """Whether there are dummies, and the fit should run through the middle of each level."""
    problem = fit.model.problem
    return fit.method.quantile == 0.5 and problem.discrete.sum() > (problem.constant is not None)


def _exact_fit(fit: Any) -> str:
    n, off = int(fit.nobs), fit.n_rejected
    message = (
        f"Exact fit: {n - off} of {n} rows lie on the fitted plane, so the scale and the "
        "standard errors are 0."
    )
    if off == 0:
        return message
    lower = max(int(90 * off / fit.df_resid), 1) / 100
    return (
        f"{message} If that comes from ties in the response, lower the breakdown point, as in "
        f"method=smr.methods.MM(breakdown={min(lower, 0.45):g})."
    )
