"""Least trimmed squares."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri
from statsmodels.robust.norms import RobustNorm, TrimmedMean

from sm_robust.core.design import known
from sm_robust.core.distributions import truncation_factor
from sm_robust.core.problem import Problem
from sm_robust.core.solution import Scores, Solution
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.select import smallest_marks
from sm_robust.methods.base import Method, exact_solution, reweighted
from sm_robust.scale.corrections import lts_factor
from sm_robust.search.budgets import FEW_ROWS, FINALISTS, MANY_FINALISTS, NARROW_COLUMNS
from sm_robust.search.funnel import Effort
from sm_robust.search.lts import SquaresSearch, stacked
from sm_robust.search.planes import fullest_plane
from sm_robust.search.sampling import whatever_the_order
from sm_robust.search.subset_size import (
    checked_subset_size,
    for_other_size,
    subset_size,
    trimmed_breakdown,
)
from sm_robust.solvers.least_squares import fit_subsets
from sm_robust.solvers.windows import least_variance_window

# Reweighting keeps the rows within the central 97.5% of a normal.
KEPT = 0.975
CUT = float(ndtri((1 + KEPT) / 2))


@dataclass(frozen=True)
class LTS(Method):
    """Least trimmed squares (Rousseeuw 1984).

    It minimises the sum of the h smallest squared residuals, which is the result's
    `objective`. In R: `robustbase::ltsReg`.

    Parameters
    ----------
    h
        The number of rows, or a fraction from 0.5 to 1.0. By default (n + p + 1) // 2.
    reweight
        Finish with least squares on the rows within 2.24 scales of that fit.

    Examples
    --------
    >>> import sm_robust as smr
    >>> fit = smr.rlm("light ~ temperature", smr.datasets.load("stars"), method="lts").fit()
    >>> fit.params.round(2).tolist()
    [-8.5, 3.05]
    """

    h: float | None = None
    reweight: bool = True

    name = "LTS"
    objective_power = 2
    scale_name = "trimmed"
    refits_up_to = math.inf

    @property
    def fitted_norm(self) -> RobustNorm:
        return TrimmedMean(round(CUT, 5))

    def breakdown_point(self, n: int, p: int) -> float:
        return trimmed_breakdown(self.h, n, p)

    def efficiency_at(self, n: int, p: int) -> float:
        return 1 / self._variance(subset_size(self.h, n, p)[0] / n)

    def error_inflation(self, n: int, p: int) -> float:
        # Fitted to normal samples. The raw fit is more efficient in them than in the limit.
        excess = 1.5 * p / n - (0.0 if self.reweight else 1.15 / n ** (1 / 3))
        return 1 + excess * min(2.3 * (1 - subset_size(self.h, n, p)[0] / n), 1.0)

    @property
    def doubt(self) -> float:
        # The least at which the `other-methods` benchmark covers 88%.
        return 2.5 * self.reweight

    def _variance(self, share: float) -> float:
        """The asymptotic variance at the normal. Reweighting inherits some of the raw fit's."""
        raw = truncation_factor(share, 1) / share
        if not self.reweight:
            return raw
        edge = KEPT - KEPT / truncation_factor(KEPT, 1)
        return (KEPT + edge + edge**2 * raw) / KEPT**2

    def for_other_rows(self, n: int, size: int) -> "LTS":
        return replace(self, h=for_other_size(self.h, n, size))

    def solve(self, problem: Problem, rng: np.random.Generator) -> Solution:
        n, p = problem.n, problem.p
        h, fraction = checked_subset_size(self.h, n, p)
        raw = whatever_the_order(lambda own: _lowest(own, h, rng), problem)
        resid = problem.residuals(raw)
        weights = smallest_marks(resid * resid, h)
        objective = float((weights * resid) @ resid)
        if math.sqrt(objective / h) <= problem.resolution:
            return exact_solution(problem, fullest_plane(problem, raw))
        has_constant = problem.constant is not None
        variance = objective / h * truncation_factor(h / n, 1)
        beta = raw
        scale = math.sqrt(variance) * lts_factor(False, n, p, has_constant, fraction)
        if self.reweight:
            weights = (np.abs(resid) <= CUT * scale).astype(float)
            beta = fit_subsets(problem.columns, problem.y, weights[None] > 0, raw)[0]
            resid, kept = problem.residuals(beta), weights.sum()
            scale = math.sqrt(
                (weights * resid) @ resid / (kept - 1) * truncation_factor(kept / n, 1)
            )
            scale *= lts_factor(True, n, p, has_constant, fraction) if kept < n else 1.0
        # Rows at the cut come and go with the fit, which flattens the objective.
        share = KEPT if self.reweight else h / n
        naive = 1 / truncation_factor(share, 1) / share
        slope = weights * math.sqrt(naive / self._variance(h / n))
        scores = known(Scores(resid, weights, weights * resid / scale, slope))
        return Solution(beta, scale, objective, scores, start=raw)

    def rsquared(self, problem: Problem, solution: Solution, has_constant: bool) -> float:
        return super().rsquared(problem, reweighted(solution, self.fitted_norm), has_constant)


def _lowest(problem: Problem, h: int, rng: np.random.Generator) -> Array:
    is_parted = problem.n > FEW_ROWS and (problem.has_dummies or problem.p <= NARROW_COLUMNS)
    width = MANY_FINALISTS if is_parted else FINALISTS
    search = SquaresSearch(h, problem.n, problem.resolution, width=width)
    beta = (
        search.run(problem, rng).points[0]
        if problem.p > (problem.shift is not None)
        else np.zeros(1)
    )
    # For given slopes the best intercept can be found exactly.
    best, lowest = beta, math.inf
    while problem.shift is not None:
        resid = problem.residuals(beta)
        ordered = np.sort(resid)
        window = ordered[least_variance_window(ordered, h) :][:h]
        squares = np.partition(resid * resid, h - 1)[:h]
        if not squares.mean() < lowest:
            return best
        best, lowest = beta, squares.mean()
        if not window.var() < lowest * (1 - 1e-9) - problem.resolution**2:
            break
        change = window.mean() * problem.shift[None]
        search.refine(stacked(problem, beta), change, Effort.CONVERGE)
        beta = beta + change[0]
    return beta
