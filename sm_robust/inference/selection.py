"""Which of its terms a model needs."""

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from sm_robust.core.problem import CUT_OFF, Problem, prepare
from sm_robust.inference.hypotheses import TestResult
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
    return (deviance.total + problem.p * deviance.ratio) / problem.n


def _nearest(problem: Problem, resid: Array) -> Array:
    """The coefficients whose residuals come nearest to another model's, in the user's units."""
    fitted = np.where(np.abs(problem.y) < CUT_OFF, problem.y - problem.standard_resid(resid), 0.0)
    return precise_least_squares(problem, fitted)


def rfpe(fit: Fit, scale: float | None) -> float:
    _require_deviance(fit)
    problem, method, solution = fit
    scale = scale / problem.y_unit if scale else solution.scale
    return _rfpe(problem, method.deviance(problem, [solution.beta], scale))


def _reduced(fit: Fit, problem: Problem, beta: Array) -> tuple[float, TestResult]:
    """A smaller model's RFPE at this fit's scale, and the test of it against this fit."""
    full, method, solution = fit
    # Each model also starts from the other, so that neither loses by a worse local minimum.
    starts = [beta, _nearest(problem, solution.resid(full) * full.resid_units)]
    smaller = method.deviance(problem, starts, solution.scale * full.y_unit / problem.y_unit)
    starts = [solution.beta, _nearest(full, smaller.resid * problem.resid_units)]
    own = method.deviance(full, starts, solution.scale)
    statistic = max(2 * (smaller.total - own.total) / own.ratio, 0.0)
    df, df_resid = full.p - problem.p, full.n - full.p
    # The chi-square limit rejects twice too often at n = 5 p, and this F does not.
    pvalue = float(fdtrc(df, df_resid, statistic / df * df_resid / full.n))
    law = f"{df} n / (n - p) F({df}, {df_resid})"
    return _rfpe(problem, smaller), TestResult(
        "the smaller model is enough", statistic, pvalue, law
    )


def compare_deviance(fit: Fit, restricted: Fit) -> TestResult:
    _require_deviance(fit)
    full, smaller = fit.problem, restricted.problem
    if not (np.array_equal(full.endog, smaller.endog) and np.array_equal(full.ones, smaller.ones)):
        raise ValueError(
            "The two fits must have the same rows, response and weights. If values are missing, "
            "drop those rows before both fits."
        )
    if smaller.p >= full.p or not full.spans(np.cos(np.arange(smaller.p) + 1) @ smaller.columns):
        raise ValueError(
            "The restricted model must be nested in this one, with fewer coefficients."
        )
    return _reduced(fit, smaller, restricted.solution.beta)[1]


def drop1(fit: Fit, terms: Terms) -> pd.DataFrame:
    rows = {"<none>": (0, rfpe(fit, None), 0.0, 1.0)}
    full, method = fit.problem, fit.method.for_other_columns()
    for term in terms.outermost:
        exog = np.delete(full.exog, terms.columns[term], axis=1)
        if exog.size and (problem := prepare(full.endog, exog, full.var_weights)).p < full.p:
            beta = method.solve(problem, np.random.default_rng(0)).beta
            value, test = _reduced(fit, problem, beta)
            rows[term] = (full.p - problem.p, value, test.statistic, test.pvalue)
    return pd.DataFrame.from_dict(rows, "index", columns=["df", "rfpe", "deviance", "pvalue"])
