"""How much of the response a fit explains."""

from typing import Any

import numpy as np

from sm_robust.core.problem import Problem
from sm_robust.kernels.arrays import Array
from sm_robust.methods import L1, Boscovich
from sm_robust.norms.losses import loss_of, terms
from sm_robust.norms.tuning import weight_ratio


def rsquared(fit: Any) -> float:
    problem, solution = fit.model.problem, fit.solution
    if fit.exact_fit:
        return 1.0
    if isinstance(fit.method, L1) or (
        isinstance(fit.method, Boscovich) and fit.method.norm is None
    ):
        q = fit.method.quantile
        null = 2 * _null_loss(problem, q, fit.k_constant, by_mean=isinstance(fit.method, Boscovich))
        return float(1 - 2 * check_loss(solution.resid, q) / null) if null else 1.0
    loss = loss_of(fit.method.fitted_norm)
    weights = terms(loss, solution.resid, solution.scale)[1]
    ones = problem.ones
    y = problem.y - fit.k_constant * ones * ((weights * ones) @ problem.y) / (
        (weights * ones) @ ones
    )
    total, left = (weights * y) @ y, (weights * solution.resid) @ solution.resid
    return weighted_rsquared(total, left, loss)


def weighted_rsquared(total: float, left: float, loss: Any) -> float:
    return float(max(total - left, 0.0) / (total + left * (weight_ratio(loss) - 1)))


def check_loss(resid: Array, q: float) -> float:
    return float(resid @ (q - (resid < 0)))


def _null_loss(problem: Problem, q: float, has_constant: int, by_mean: bool) -> float:
    y, ones = problem.y, problem.ones
    center = (
        y.sum() / ones.sum()
        if by_mean
        else np.quantile(y / ones, q, weights=ones, method="inverted_cdf")
    )
    return check_loss(y - has_constant * center * ones, q)
