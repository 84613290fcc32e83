"""Which of its terms a model needs."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from sm_robust.core.design import known
from sm_robust.core.preparation import prepared_for
from sm_robust.core.problem import CUT_OFF, Problem
from sm_robust.core.sandwich import Sandwich
from sm_robust.inference.hypotheses import TestResult
from sm_robust.inference.vcov import Errors
from sm_robust.inputs.terms import Terms
from sm_robust.kernels.arrays import Array
from sm_robust.methods.base import Deviance, Fit
from sm_robust.solvers.least_squares import precise_least_squares


def _require_deviance(fit: Fit) -> None:
    if not fit.method.has_deviance or fit.solution.exact_fit:
        what = "an exact fit" if fit.solution.exact_fit else f"the {fit.method.name} estimate"
        raise ValueError(
            f"RFPE and deviances need an efficient loss at a fixed scale, and {what} has none. "
            "Use method 'mm', 'm' or 'l1', or wald_test_terms()."
        )


def _rfpe(problem: Problem, deviance: Deviance) -> float:
    return (
        deviance.total + (problem.design.n - problem.df_resid) * deviance.ratio
    ) / problem.design.n


def _nearest(problem: Problem, resid: Array) -> Array:
    """The coefficients whose residuals come nearest to another model's, in the user's units."""
    fitted = np.where(np.abs(problem.y) < CUT_OFF, problem.y - problem.standard_resid(resid), 0.0)
    return precise_least_squares(problem, fitted)


def _judged(problem: Problem, fit: Fit) -> Problem:
    """Any model of the fit's rows, at the scales that the fit gave them."""
    shrink = fit.solution.shrink
    return problem if shrink is None else problem.shrunk(known(shrink(fit.problem)))


def rfpe(fit: Fit, scales: Array | None) -> float:
    """At the fit's own scales, or at one for each row in the user's units."""
    _require_deviance(fit)
    problem, method, solution = fit
    if scales is None:
        judged, scale = _judged(problem, fit), solution.scale
    else:
        scales = scales / problem.resid_units
        scale = float(scales.min())
        judged = problem.shrunk(known(scale / scales))
    return _rfpe(problem, method.deviance(judged, [solution.beta], scale))


def _design_effects(fit: Fit, errors: Errors, smaller: Problem, ratio: float) -> Array:
    """The deviance tends to a sum of squared normals with these weights (Rao and Scott 1981).

    They are the variances of the constraints, over what they would be under errors all alike.
    """
    full, sandwich = fit.problem, Sandwich.of(fit.problem.design, fit.solution)
    root = full.plain_root()
    spanned = root.T @ (root @ (full.counted(full.columns) @ smaller.columns.T))
    constraints = np.linalg.svd(spanned)[0][:, smaller.p :].T
    alike = (
        fit.solution.scale * ratio * constraints @ sandwich.bread @ sandwich.back.T @ constraints.T
    )
    own = constraints @ errors.root
    return np.linalg.eigvals(np.linalg.solve(alike, own @ own.T)).real


def _reduced(fit: Fit, errors: Errors, problem: Problem, beta: Array) -> tuple[float, TestResult]:
    """A smaller model's RFPE at this fit's scale, and the test of it against this fit."""
    full, method, solution = fit
    # Each model also starts from the other, so that neither loses by a worse local minimum.
    starts = [beta, _nearest(problem, solution.resid(full) * full.resid_units)]
    scale = solution.scale * full.y_unit / problem.y_unit
    smaller = method.deviance(_judged(problem, fit), starts, scale)
    starts = [solution.beta, _nearest(full, problem.residuals(smaller.beta) * problem.resid_units)]
    own = method.deviance(_judged(full, fit), starts, solution.scale)
    statistic = max(2 * (smaller.total - own.total) / own.ratio, 0.0)
    effects = _design_effects(fit, errors, problem, own.ratio)
    # Satterthwaite's law for that sum.
    total, df_resid = effects.sum(), errors.vcov.df or full.df_resid
    df = total**2 / (effects @ effects)
    pvalue, law = (
        float(fdtrc(df, df_resid, statistic / total)),
        f"{total:.3g} F({df:.3g}, {df_resid:.0f})",
    )
    return _rfpe(problem, smaller), TestResult(
        "the smaller model is enough", statistic, pvalue, law
    )


def compare_deviance(fit: Fit, errors: Errors, restricted: Fit) -> TestResult:
    _require_deviance(fit)
    full, smaller = fit.problem, restricted.problem
    effects: Any = [own.absorbed.codes if own.absorbed else () for own in (full, smaller)]
    if not np.array_equal(*effects):
        raise ValueError("The two fits must have the same rows and absorb the same effects.")
    rows: Any = ([own.endog, own.ones, own.counted(np.ones(own.n))] for own in (full, smaller))
    if not np.array_equal(*rows):
        raise ValueError(
            "The two fits must have the same rows, response and weights. If values are missing, "
            "drop those rows before both fits."
        )
    mixed = np.cos(np.arange(smaller.p) + 1) @ smaller.columns
    if smaller.p >= full.p or not full.spans(mixed):
        raise ValueError(
            "The restricted model must be nested in this one, with fewer coefficients."
        )
    return _reduced(fit, errors, smaller, restricted.solution.beta)[1]


def drop1(fit: Fit, errors: Errors, terms: Terms) -> pd.DataFrame:
    rows = {"<none>": (0, rfpe(fit, None), 0.0, 1.0)}
    full, method = fit.problem, fit.method.for_other_columns()
    for term in terms.outermost:
        exog = np.delete(full.exog, terms.columns[term], axis=1)
        if exog.size and (problem := prepared_for(full, full.endog, exog)).p < full.p:
            beta = method.estimate(problem, np.random.default_rng(0)).beta
            value, test = _reduced(fit, errors, problem, beta)
            rows[term] = (full.p - problem.p, value, test.statistic, test.pvalue)
    return pd.DataFrame.from_dict(rows, "index", columns=["df", "rfpe", "deviance", "pvalue"])
