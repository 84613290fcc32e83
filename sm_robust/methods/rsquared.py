"""How much of the response a fit explains."""

import numpy as np

from sm_robust.core.design import Design
from sm_robust.core.problem import Problem
from sm_robust.core.solution import FAR, Solution
from sm_robust.kernels.arrays import Array
from sm_robust.norms.losses import AnyLoss
from sm_robust.norms.tuning import weight_ratio

# Where psi does not fall to 0, a row's part in R-squared falls from FAR scales, and is 0 from here.
GROSS = 14.0


def tapers(rows: Problem, solution: Solution) -> Array:
    return ((GROSS - np.abs(solution.sresid(rows))) / (GROSS - FAR)).clip(0, 1)


def response_moments(
    rows: Problem, solution: Solution, tapered: bool = False
) -> tuple[Array | float, ...]:
    """The rows' weight, their mean of y, and their squares about that mean and about the fit."""
    (resid, weights, *_), ones = solution.scores(rows), rows.ones
    weights = rows.counted(weights * tapers(rows, solution) if tapered else weights)
    weight = (weights * ones) @ ones
    mean = (weights * ones) @ rows.y / weight if weight else 0.0
    centered = rows.y - mean * ones
    return weight, mean, (weights * centered) @ centered, (weights * resid) @ resid


def weighted_rsquared(
    design: Design, solution: Solution, loss: AnyLoss, centered: bool, tapered: bool
) -> float:
    """Renaud and Victoria-Feser's (2010)."""
    weights, means, within, left = np.transpose(design.map(response_moments, solution, tapered))
    between = weights @ (means - centered * (weights @ means) / weights.sum()) ** 2
    total, left = within.sum() + between, left.sum()
    return float(max(total - left, 0.0) / (total + left * (weight_ratio(loss) - 1)))


def check_loss(rows: Problem, resid: Array, q: float) -> float:
    return float(resid @ rows.counted(q - (resid < 0)))


def quantile_rsquared(
    problem: Problem, solution: Solution, q: float, center: float, tapered: bool = False
) -> float:
    """1 less the check loss, as a share of that of the constant `center`."""
    shares = tapers(problem, solution) if tapered else 1.0
    null = check_loss(problem, shares * (problem.y - center * problem.ones), q)
    return 1 - check_loss(problem, shares * solution.resid(problem), q) / null if null else 1.0
