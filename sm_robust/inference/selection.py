"""Which of its terms a model needs."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from sm_robust.core.problem import Problem, prepare
from sm_robust.inference.hypotheses import TestResult
from sm_robust.inference.model_terms import term_columns
from sm_robust.inference.rsquared import check_loss
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.products import residuals
from sm_robust.methods import L1, MM, M
from sm_robust.norms.losses import loss_of, terms
from sm_robust.scale.rules import FIXED, ScaleRule
from sm_robust.solvers.descent import Schedule, descend
from sm_robust.solvers.least_squares import precise_least_squares


def _require_deviance(fit: Any) -> None:
    if not isinstance(fit.method, MM | M | L1) or fit.exact_fit:
        what = "an exact fit" if fit.exact_fit else f"the {fit.method.name} estimate"
        raise ValueError(
            f"RFPE and deviances need an efficient loss at a fixed scale, and {what} has none. "
            "Use method 'mm', 'm' or 'l1', or wald_test_terms()."
        )


class _Minimum(NamedTuple):
    """The least sum of rho at one scale, sum(psi^2) / sum(psi') there, and the residuals."""

    total: float
    ratio: float
    resid: Array

    def rfpe(self, problem: Problem) -> float:
        return (self.total + problem.p * self.ratio) / problem.n


def _at_scale(problem: Problem, method: Any, starts: list[Array], scale: float) -> _Minimum:
    """The scale and the residuals are in the user's units."""
    if isinstance(method, L1):
        solution = method.solve(problem, np.random.default_rng(0))
        q = method.quantile
        unit = problem.y_unit / scale
        ratio = q * (1 - q) * solution.scale * unit / solution.slope.mean()
        return _Minimum(
            check_loss(solution.resid, q) * unit, ratio, solution.resid * problem.resid_units
        )
    loss = loss_of(method.fitted_norm)
    scale = scale / problem.y_unit
    minima = []
    for start in starts:
        end = descend(problem, loss, ScaleRule(FIXED), start, scale, Schedule(newton_below=0.1))
        resid = residuals(problem.columns, problem.y, end.beta)
        rho, weights, slope = terms(loss, resid, scale)
        ratio = ((weights * resid / scale) ** 2).sum() / max(slope.sum(), 0.05 * problem.n)
        minima.append(_Minimum(float(rho.sum()), float(ratio), resid * problem.resid_units))
    return min(minima, key=lambda minimum: minimum.total)


def _nearest(problem: Problem, resid: Array) -> Array:
    """The coefficients whose residuals come nearest to those of another model."""
    fitted = np.where(np.abs(problem.y) < 1e50, problem.y - problem.standard_resid(resid), 0.0)
    return precise_least_squares(problem.with_columns(problem.columns, problem.discrete, fitted))


def rfpe(fit: Any, scale: float | None) -> float:
    _require_deviance(fit)
    problem = fit.model.problem
    return _at_scale(problem, fit.method, [fit.solution.beta], scale or fit.scale).rfpe(problem)


def _reduced(fit: Any, problem: Problem, beta: Array) -> tuple[float, TestResult]:
    """A smaller model's RFPE at this fit's scale, and the test of it against this fit."""
    full, solution = fit.model.problem, fit.solution
    # Each model also starts from the other, so that neither loses by a worse local minimum.
    smaller = _at_scale(
        problem, fit.method, [beta, _nearest(problem, solution.resid * full.resid_units)], fit.scale
    )
    own = _at_scale(full, fit.method, [solution.beta, _nearest(full, smaller.resid)], fit.scale)
    statistic = max(2 * (smaller.total - own.total) / own.ratio, 0.0)
    df = full.p - problem.p
    # The chi-square limit rejects twice too often at n = 5 p, and this F does not.
    pvalue = float(fdtrc(df, fit.df_resid, statistic / df * fit.df_resid / fit.nobs))
    law = f"{df} n / (n - p) F({df}, {fit.df_resid:.0f})"
    return smaller.rfpe(problem), TestResult("the smaller model is enough", statistic, pvalue, law)


def compare_deviance(fit: Any, restricted: Any) -> TestResult:
    _require_deviance(fit)
    full, smaller = fit.model.problem, restricted.model.problem
    if not (np.array_equal(full.endog, smaller.endog) and np.array_equal(full.ones, smaller.ones)):
        raise ValueError(
            "The two fits must have the same rows, response and weights. If values are missing, "
            "drop those rows before both fits."
        )
    probe = np.cos(np.arange(1.0, smaller.p + 1)) @ smaller.columns
    spanned = full.with_columns(full.columns, full.discrete, probe)
    misses = residuals(full.columns, probe, precise_least_squares(spanned))
    if smaller.p >= full.p or np.abs(misses).max() > 1e-6 * np.abs(probe).max():
        raise ValueError(
            "The restricted model must be nested in this one, with fewer coefficients."
        )
    return _reduced(fit, smaller, restricted.solution.beta)[1]


def _droppable(model: Any) -> dict[Any, list[int]]:
    """The terms that are part of no interaction."""
    info = getattr(model.data, "design_info", None)
    factors = {} if info is None else {term.name(): set(term.factors) for term in info.terms}
    return {
        name: columns for name, columns in term_columns(model).items()
        if name not in factors or not any(factors[name] < other for other in factors.values())
    }  # fmt: skip


def drop1(fit: Any) -> pd.DataFrame:
    rows = {"<none>": {"df": 0, "rfpe": rfpe(fit, None), "deviance": 0.0, "pvalue": 1.0}}
    full = fit.model.problem
    method = (
        dataclasses.replace(fit.method, start_params=None)
        if isinstance(fit.method, M)
        else fit.method
    )
    for term, columns in _droppable(fit.model).items():
        exog = np.delete(full.exog, columns, axis=1)
        if exog.size and (problem := prepare(full.endog, exog, full.var_weights)).p < full.p:
            value, test = _reduced(
                fit, problem, method.solve(problem, np.random.default_rng(0)).beta
            )
            rows[term] = {
                "df": full.p - problem.p,
                "rfpe": value,
                "deviance": test.statistic,
                "pvalue": test.pvalue,
            }
    return pd.DataFrame.from_dict(rows, orient="index")
