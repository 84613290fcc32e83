"""The S-estimate: the regression with the lowest M-scale."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from statsmodels.robust.norms import RobustNorm, TukeyBiweight

from sm_robust.core.problem import Problem, Rows
from sm_robust.core.rank import matrix_root
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.elsewhere import Elsewhere
from sm_robust.kernels.products import residuals
from sm_robust.methods.base import (
    Method,
    Solution,
    check_iterations,
    check_norm,
    exact_solution,
    m_solution,
)
from sm_robust.norms import efficiency, tuned
from sm_robust.norms.losses import AnyLoss, Loss, loss_of, terms
from sm_robust.norms.tuning import largest_rho
from sm_robust.scale.rules import s_scale_rule
from sm_robust.search.funnel import Minima
from sm_robust.search.rivals import is_rival
from sm_robust.search.s import ScaleSearch
from sm_robust.solvers.descent import Descent, Schedule, descend


@dataclass(frozen=True)
class S(Method):
    """The S-estimate of Rousseeuw and Yohai (1984).

    It minimises the scale s that solves sum(rho(r / s)) = breakdown (n - p), for a
    rho that rises to 1. In R: `robustbase::lmrob.S`.

    Parameters
    ----------
    norm
        Any norm with a bounded rho. Its tuning is set from `breakdown`.
    breakdown
        The share of bad rows to withstand, at most 0.5. Less is more efficient.
    maxiter, tol
        Limits of the last descent. `tol` is in standard errors.

    Examples
    --------
    >>> import sm_robust as smr
    >>> stars = smr.datasets.load("stars")
    >>> fit = smr.rlm("light ~ temperature", stars, method=smr.methods.S()).fit()
    >>> round(fit.scale, 4)
    0.4715
    """

    norm: RobustNorm = field(default_factory=TukeyBiweight)
    breakdown: float = 0.5
    maxiter: int = 1000
    tol: float = 1e-9

    name = "S"
    objective_power = 1
    own_cov_types = ("lmrob",)
    scale_name = "S-scale"

    def __post_init__(self) -> None:
        check_norm(self.norm)
        check_iterations(self.maxiter, self.tol)
        _ = self.fitted_norm

    @cached_property
    def fitted_norm(self) -> RobustNorm:
        return tuned(self.norm, breakdown=self.breakdown)

    def breakdown_point(self, n: int, p: int) -> float:
        return self.breakdown

    def efficiency_at(self, n: int, p: int) -> float:
        return efficiency(self.fitted_norm)

    def error_inflation(self, n: int, p: int) -> float:
        # The lowest of many minima is sharper than the average one. Fitted to simulations.
        return 1 + (1 / self.efficiency_at(n, p) - 1) ** 2 * (p + 3) / n

    @cached_property
    def _search(self) -> tuple[AnyLoss, ScaleSearch]:
        loss = loss_of(self.fitted_norm)
        if isinstance(loss, Loss):
            return loss, ScaleSearch(loss, self.breakdown)
        # Any bounded norm has its minima near the bisquare's, which is compiled.
        return loss, S(breakdown=self.breakdown)._search[1]

    def minima(self, rows: Rows, rng: np.random.Generator) -> list[Descent]:
        """The lowest scale that the search finds, and then its rivals, fully converged."""
        loss, search = self._search
        minima, rivals = search.run(rows.at_hand, rng)
        rule = s_scale_rule(loss, self.breakdown, rows.n - rows.p)
        schedule = Schedule(self.maxiter, self.tol)

        def finished(some: Minima, count: int) -> list[Descent]:
            return [
                descend(rows, loss, rule, some.points[k], some.scales[k] or 1.0, schedule)
                for k in range(count)
            ]

        if isinstance(rows.y, Elsewhere):
            # A sample cannot rank minima that are within its noise.
            close = minima[minima.scales <= 1.03 * minima.scales[0]]
            if len(close) > 1 and minima.scales[0] > 0:
                totals = rows.y.rho_totals(loss, close.points, minima.scales[0])
                close = close.take(totals.argsort(kind="stable"))
            return finished(close, 1)
        # With an uncompiled norm, any of the minima may turn out lowest.
        ends = finished(minima, 1 if search.loss is loss else len(minima))
        return [min(ends, key=lambda end: end.scale), *finished(rivals, len(rivals))]

    def descent(self, problem: Rows, rng: np.random.Generator) -> Descent:
        return self.minima(problem, rng)[0]

    def solve(self, problem: Problem, rng: np.random.Generator) -> Solution:
        best, *rivals = self.minima(problem, rng)
        solution = m_solution(problem, self.fitted_norm, best, best.scale, S=best.beta)
        off_plane = np.count_nonzero(np.abs(solution.resid) > 100 * problem.resolution)
        if off_plane <= self.breakdown * (problem.n - problem.p):
            # The search took the largest root, but no row off the plane has any weight.
            return exact_solution(problem, best.beta)
        return with_rivals(solution, problem, best, rivals)

    def notes(self, details: dict[str, Any]) -> list[str]:
        if not details.get("rival_ratios"):
            return []
        return [
            f"A clearly different fit has a scale {details['rival_ratios'][0]:.2f} times this "
            "one's. The data may hold two groups, and this fit may follow the wrong one. "
            "See `rivals`."
        ]

    def covariance(self, problem: Problem, solution: Solution, cov_type: str) -> Array:
        """The covariance of Croux, Dhaene and Hoorelbeke (2003), which counts the scale's error.

        With chi the S-estimate's rho and v its standardised residuals, each row's
        influence is A x psi(u) - a (chi(v) - b), where A = s (sum psi'(u) x x')^-1
        and a = A sum(x u psi'(u)) / sum(v chi'(v)).
        """
        x, n, scale = problem.columns, problem.n, solution.scale
        loss = loss_of(self.fitted_norm)
        v = residuals(x, problem.y, solution.other_betas["S"]) / scale
        chi, chi_weights, _ = terms(loss, v)
        bread = scale * np.linalg.pinv((x * solution.slope) @ x.T, hermitian=True)
        a = bread @ (x @ (solution.slope * solution.resid / scale)) / ((chi_weights * v) @ v)
        scores = bread @ (x * solution.psi)
        cross = np.outer(a, scores @ chi)
        spread = chi @ chi - n * (self.breakdown * largest_rho(loss)) ** 2
        return matrix_root(scores @ scores.T - cross - cross.T + spread * np.outer(a, a))


def with_rivals(solution: Solution, rows: Rows, best: Descent, others: list[Descent]) -> Solution:
    if solution.exact_fit:
        return solution
    rivals = [other for other in others if is_rival(rows, best, other)]
    solution.details["rival_ratios"] = tuple(rival.scale / solution.scale for rival in rivals)
    solution.other_betas.update({f"rival {k}": rival.beta for k, rival in enumerate(rivals)})
    return solution
