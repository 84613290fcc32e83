"""Least median of squares."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri
from statsmodels.robust.norms import RobustNorm, TrimmedMean

from sm_robust.core.design import known
from sm_robust.core.problem import Problem
from sm_robust.core.solution import Details, Scores, Solution
from sm_robust.kernels.products import residuals
from sm_robust.methods.base import Method, exact_solution
from sm_robust.search.lms import narrowest_strip
from sm_robust.search.planes import fullest_plane
from sm_robust.search.subset_size import checked_subset_size, for_other_size, trimmed_breakdown

CUT = 2.5  # Rousseeuw and Leroy's (1987) bound on the standardised residuals that are kept.
EXACT = 10  # A strip within this many times the data's rounding error is an exact fit.


@dataclass(frozen=True)
class LMS(Method):
    """Least median of squares (Rousseeuw 1984).

    It minimises the h-th smallest squared residual, which is the result's `objective`.
    That is exact up to 300,000 sets of p + 1 rows, and searched beyond. The estimate
    converges as the cube root of n and has no standard errors. In R: `MASS::lqs`.

    Parameters
    ----------
    h
        The number of rows, or a fraction from 0.5 to 1.0. By default (n + p + 1) // 2.

    Examples
    --------
    >>> import sm_robust as smr
    >>> fit = smr.rlm("score ~ age", smr.datasets.load("gesell"), method="lms").fit()
    >>> fit.params.round(3).tolist()
    [118.923, -1.462]
    """

    h: float | None = None

    name = "LMS"
    objective_power = 2
    scale_name = "half-width"
    default_cov_type = "none"
    own_cov_types = ("none",)
    general_cov_types = ()
    has_errors = has_influence = False
    refits_up_to = 0

    @property
    def fitted_norm(self) -> RobustNorm:
        return TrimmedMean(CUT)

    def breakdown_point(self, n: int, p: int) -> float:
        return trimmed_breakdown(self.h, n, p)

    def efficiency_at(self, n: int, p: int) -> float:
        return 0.0

    def for_other_rows(self, n: int, size: int) -> "LMS":
        return replace(self, h=for_other_size(self.h, n, size))

    def solve(self, problem: Problem, rng: np.random.Generator) -> Solution:
        n, p = problem.n, problem.p
        h, _ = checked_subset_size(self.h, n, p)
        beta = narrowest_strip(problem, h)
        resid = residuals(problem.columns, problem.y, beta)
        width = float(np.partition(np.abs(resid), h - 1)[h - 1])
        if width <= EXACT * problem.resolution:
            return exact_solution(problem, fullest_plane(problem, beta))
        # Rousseeuw and Leroy's (1987) factor for small samples.
        scale = width / ndtri((n + 1 + h) / (2 * n + 2)) * (1 + 5 / (n - p))
        weights = (np.abs(resid) <= CUT * scale).astype(float)
        scores = Scores(resid, weights, weights * resid / scale, weights)
        return Solution(beta, scale, width**2, known(scores))

    def notes(self, details: Details) -> list[str]:
        return [
            "LMS has no normal limit, so it has no standard errors, tests or intervals. "
            "For those, use method='mm', or 'mallows', which starts from LMS."
        ]
