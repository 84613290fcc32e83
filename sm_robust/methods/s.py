"""The S-estimate: the regression with the lowest M-scale."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from statsmodels.robust.norms import RobustNorm, TukeyBiweight

from sm_robust.core.design import ByRow, Design, Rows
from sm_robust.core.problem import Problem
from sm_robust.core.rank import matrix_root
from sm_robust.core.solution import ON_PLANE, Details, ScaleScores, Solution
from sm_robust.core.tolerances import TIED
from sm_robust.kernels.arrays import Array
from sm_robust.methods.base import Method, check_iterations, check_norm, exact_solution, loss_scores
from sm_robust.methods.panel import mm_solution
from sm_robust.norms import efficiency, tuned
from sm_robust.norms.losses import AnyLoss, Loss, loss_of, terms
from sm_robust.norms.tuning import largest_rho
from sm_robust.scale.rules import s_scale_rule
from sm_robust.scale.scores import m_scale_scores
from sm_robust.search.funnel import Minima
from sm_robust.search.levels import through_middle_rows
from sm_robust.search.planes import fullest_plane
from sm_robust.search.rivals import is_rival
from sm_robust.search.s import ScaleSearch
from sm_robust.solvers.descent import Descent, Schedule, descend

# A sample cannot rank minima whose scales are within this ratio, which is its noise.
SAMPLE_NOISE = 1.03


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
    refits_up_to = math.inf
    has_fast_bootstrap = is_summable = has_rugged_levels = True

    def __post_init__(self) -> None:
        check_norm(self.norm)
        check_iterations(self.maxiter, self.tol)
        _ = self.fitted_norm

    @cached_property
    def fitted_norm(self) -> RobustNorm:
        return tuned(self.norm, breakdown=self.breakdown)

    @cached_property
    def loss(self) -> AnyLoss:
        return loss_of(self.fitted_norm)

    def breakdown_point(self, n: int, p: int) -> float:
        return self.breakdown

    def efficiency_at(self, n: int, p: int) -> float:
        return efficiency(self.fitted_norm)

    def error_inflation(self, n: int, p: int) -> float:
        # The lowest of many minima is sharper than the average one. Fitted to simulations.
        return 1 + (1 / self.efficiency_at(n, p) - 1) ** 2 * (p + 3) / n

    @cached_property
    def _search(self) -> tuple[AnyLoss, ScaleSearch]:
        loss = self.loss
        if isinstance(loss, Loss):
            return loss, ScaleSearch(loss, self.breakdown)
        # Any bounded norm has its minima near the bisquare's, which is compiled.
        return loss, S(breakdown=self.breakdown)._search[1]

    def minima(self, problem: Problem, rng: np.random.Generator) -> list[Descent]:
        """The lowest scale that the search finds, and then its rivals, fully converged."""
        (loss, search), design = self._search, problem.design
        minima, rivals = search.run(problem, rng)
        rule = s_scale_rule(loss, self.breakdown, design.n - design.p)
        schedule = Schedule(self.maxiter, self.tol)

        def finished(some: Minima, count: int) -> list[Descent]:
            return [
                descend(design, loss, rule, some.points[k], some.scales[k] or 1.0, schedule)
                for k in range(count)
            ]

        # With an uncompiled norm, any of the minima may turn out lowest.
        count, least = 1 if search.loss is loss else len(minima), minima.scales[0]
        if design is not problem and least > 0:
            # Each descent on the whole is dear, so the sample says which are worth it.
            first, *others = (
                Descent(beta, scale, 0, True)
                for some in (minima[:1], rivals)
                for beta, scale in zip(some.points, some.scales, strict=True)
            )
            rivals = rivals[np.array([is_rival(problem, first, end) for end in others], bool)]
            minima, count = minima[minima.scales <= SAMPLE_NOISE * least], 1
            if len(minima) > 1:
                totals = np.array(design.sum(_rho_totals, minima.points, loss, least))
                minima = minima.take(totals.argsort(kind="stable"))
        best = min(finished(minima, count), key=lambda end: end.scale)
        if best.scale == 0:
            return [replace(best, beta=fullest_plane(problem, best.beta))]
        if problem.factors:
            beta = through_middle_rows(problem, best.beta, loss, best.scale)
            if beta is not best.beta:
                moved = descend(design, loss, rule, beta, best.scale, schedule)
                best = moved if 0 < moved.scale <= best.scale * (1 + TIED) else best
        return [best, *finished(rivals, len(rivals))]

    @property
    def absorbs(self) -> bool:
        return isinstance(self.loss, Loss)

    def solve_panel(
        self, problem: Problem, loss: Any, adapt: bool, last_loss: Any = None
    ) -> Solution:
        return mm_solution(
            problem, self._search[1], loss, Schedule(self.maxiter, self.tol), adapt, last_loss
        )

    def solve(self, problem: Problem, rng: np.random.Generator) -> Solution:
        if problem.absorbed:
            # Its own narrow rho would shrink the scale to the tightest rows of each level.
            return self.solve_panel(problem, loss_of(TukeyBiweight()), False, self.loss)
        ends = self.minima(problem, rng)
        solution = self.solution(problem, self.loss, ends[0].beta, ends)
        off_plane = np.abs(solution.resid(problem)) > ON_PLANE * problem.resolution
        if np.count_nonzero(off_plane) <= self.breakdown * (problem.n - problem.p):
            # The search took the largest root, but no row off the plane has any weight.
            return exact_solution(problem, fullest_plane(problem, ends[0].beta))
        return solution

    def solution(
        self,
        problem: Problem,
        loss: AnyLoss,
        start: Array,
        ends: list[Descent],
        widening: float = 1.0,
    ) -> Solution:
        """The solution at the first of `ends`, with the S-fit behind it and with its rivals."""
        best, *others = ends
        if best.scale == 0:
            return exact_solution(problem, best.beta)
        rivals = [other for other in others if is_rival(problem, best, other)]
        scores = ByRow(loss_scores, best.beta, loss, best.scale, widening)
        return Solution(
            best.beta, best.scale, best.scale, scores,
            best.converged, best.iterations, Details(tuple(r.scale / best.scale for r in rivals)),
            start, tuple(rival.beta for rival in rivals),
            self.scale_scores(problem.design, start, best.scale),
        )  # fmt: skip

    def share(self, design: Design) -> float:
        """The mean of rho that the scale's equation asks for, where rho rises to 1."""
        return self.breakdown * (1 - design.p / design.n)

    def scale_scores(self, design: Design, start: Array, scale: float) -> ByRow[ScaleScores]:
        mean = self.share(design) * largest_rho(self.loss)
        return ByRow(m_scale_scores, ByRow(Rows.residuals, start), self.loss, mean, scale)

    def notes(self, details: Details) -> list[str]:
        if not details.rival_ratios:
            return []
        return [
            f"A clearly different fit has a scale {details.rival_ratios[0]:.2f} times this "
            "one's. The data may hold two groups, and this fit may follow the wrong one. "
            "See `rivals`."
        ]

    def covariance(self, problem: Problem, solution: Solution, cov_type: str) -> Array:
        """The covariance of Croux, Dhaene and Hoorelbeke (2003), which counts the scale's error.

        With chi the S-estimate's rho and v its standardised residuals, each row's
        influence is A x psi(u) - a (chi(v) - b), where A = s (sum psi'(u) x x')^-1
        and a = A sum(x u psi'(u)) / sum(v chi'(v)).
        """
        assert solution.start is not None
        x, scale, (resid, _, psi, slope) = problem.columns, solution.scale, solution.scores(problem)
        chi, chi_slope, *_ = self.scale_scores(problem, solution.start, scale)(problem)
        chi = chi + self.share(problem) * largest_rho(self.loss)
        bread = scale * np.linalg.pinv((x * slope) @ x.T, hermitian=True)
        a = bread @ (x @ (slope * resid / scale)) / chi_slope.sum()
        scores = bread @ (x * psi)
        cross = np.outer(a, scores @ chi)
        mean = self.breakdown * largest_rho(self.loss)
        spread = chi @ chi - problem.n * mean**2
        return matrix_root(scores @ scores.T - cross - cross.T + spread * np.outer(a, a))


def _rho_totals(rows: Rows, betas: Array, loss: AnyLoss, scale: float) -> tuple[float, ...]:
    return tuple(rows.counted(terms(loss, rows.residuals(beta), scale)[0]).sum() for beta in betas)
