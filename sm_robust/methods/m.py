"""The M-estimate, from least squares."""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from statsmodels.robust.norms import HuberT, RobustNorm
from statsmodels.robust.scale import HuberScale

from sm_robust.core.design import ByRow, CountedValues, Rows
from sm_robust.core.problem import Problem
from sm_robust.core.solution import Details, Scores, Solution
from sm_robust.kernels.arrays import Array
from sm_robust.methods.base import Method, check_iterations, check_norm, exact_solution, loss_scores
from sm_robust.methods.panel import compiled_loss, descended, least_squares_start, solution_of
from sm_robust.norms import efficiency
from sm_robust.norms.losses import AnyLoss, loss_of, rho_sums
from sm_robust.scale import BisquareScale
from sm_robust.scale.rules import FIXED, MAD, AnyRule, ScaleRule, proposal_2_rule, rescale
from sm_robust.scale.scores import m_scale_scores, mad_scores
from sm_robust.solvers.descent import Descent, Schedule, descend
from sm_robust.solvers.least_squares import fit_subsets, least_squares
from sm_robust.solvers.panel import Panel

# With several roots, Newton's method waits until a step is this few standard errors long.
MOST_STEPS, NEWTON_BELOW = 2000, 1e-4

# A response further out than this would swamp a start, which Huber's root does not depend on.
GROSS = 1e4

# A scale within so many resolutions may be falling to 0, on the rows within so many scales.
VANISHING, CLOSING_IN = 1e4, 20


@dataclass(frozen=True)
class M(Method):
    """The M-estimate of Huber (1973), as `sm.RLM` and R's `MASS::rlm` define it.

    It solves sum(x psi(r / s)) = 0 from least squares, estimating s again at each
    step. One bad leverage point can carry it away. The `objective` is sum(rho(r / s)).

    Parameters
    ----------
    norm
        Any statsmodels norm, with the tuning that it has.
    scale
        "mad", the median absolute residual over 0.6745; "huber", Huber's proposal 2
        with the constant 1.345; a number, which stays fixed; a `HuberScale` or
        `BisquareScale`; or a function of the residuals.
    start_params, start_scale
        Where to start, in place of least squares and its scale.
    update_scale
        If false, keep the starting scale.
    maxiter
        If given, take statsmodels' own reweighting steps, at most `maxiter` - 1.
    tol
        The distance from the solution, in standard errors, at which to stop.

    Examples
    --------
    >>> import sm_robust as smr
    >>> stack = smr.datasets.load("stackloss")
    >>> method = smr.methods.M(smr.norms.Hampel(), scale="huber")
    >>> fit = smr.rlm("loss ~ air_flow + temperature", stack, method=method).fit()
    >>> fit.converged
    True
    """

    norm: RobustNorm = field(default_factory=HuberT)
    scale: str | float | HuberScale | Callable[[Array], float] = "mad"
    start_params: ArrayLike | None = None
    start_scale: float | None = None
    update_scale: bool = True
    maxiter: int | None = None
    tol: float = 1e-9

    name = "M"
    objective_power = 0
    has_deviance = may_lose_columns = True

    def __post_init__(self) -> None:
        check_norm(self.norm)
        check_iterations(self.maxiter, self.tol)
        named = isinstance(self.scale, str) and self.scale.lower() in ("mad", "huber")
        fixed = isinstance(self.scale, numbers.Real) and 0 < float(self.scale) < math.inf
        if not (named or fixed or callable(self.scale)):
            raise ValueError(
                "The scale must be 'mad', 'huber', a positive number, a HuberScale or a "
                f"function of the residuals; got {self.scale!r}."
            )
        if self.start_scale is not None and not 0 <= self.start_scale < math.inf:
            raise ValueError(f"start_scale must be a positive number; got {self.start_scale!r}.")

    @property
    def fitted_norm(self) -> RobustNorm:
        return self.norm

    def breakdown_point(self, n: int, p: int) -> float:
        return 0.0

    def efficiency_at(self, n: int, p: int) -> float:
        return efficiency(self.norm)

    @property
    def scale_name(self) -> str:
        if self._is_fixed:
            return "fixed"
        if isinstance(self.scale, str):
            return "MAD" if self.scale.lower() == "mad" else "proposal 2"
        return getattr(self.scale, "__name__", type(self.scale).__name__)

    @property
    def is_summable(self) -> bool:
        """A function of the residuals needs them all at once, unless its equation is known."""
        known = isinstance(self.scale, BisquareScale) or type(self.scale) is HuberScale
        return known or not callable(self.scale)

    def for_other_columns(self) -> "M":
        return replace(self, start_params=None)

    @property
    def steadiness(self) -> float:
        return 0.0 if self._is_fixed else super().steadiness

    @property
    def _is_fixed(self) -> bool:
        return isinstance(self.scale, numbers.Real) or not self.update_scale

    @property
    def absorbs(self) -> bool:
        return self.is_summable and compiled_loss(self.norm) is not None

    def _solve_panel(self, problem: Problem) -> Solution:
        rows, loss = Panel(problem), compiled_loss(self.norm)
        assert loss is not None
        start, given = least_squares_start(rows), self._given_scale(problem)
        beta = start.beta if self.start_params is None else self._start(problem, False)
        rule: Any = None if self._is_fixed else partial(self._rule, problem)
        schedule = Schedule(self.maxiter or MOST_STEPS, self.tol)
        end = descended(rows, loss, rule, Descent(beta, given or start.scale, 0, True), schedule)
        solution = solution_of(problem, rows, loss, end)
        (objective,) = (
            _objective(problem, solution.scores, loss, end.scale) if end.scale else (0.0,)
        )
        return replace(solution, objective=objective, details=Details())

    def _given_scale(self, problem: Problem) -> float:
        given = self.scale if isinstance(self.scale, numbers.Real) else self.start_scale
        return float(given or 0.0) / problem.y_unit

    def solve(self, problem: Problem, rng: np.random.Generator) -> Solution:
        if problem.absorbed:
            return self._solve_panel(problem)
        loss, end = loss_of(self.norm), self._descent(problem)
        if end.scale == 0:
            return exact_solution(problem, end.beta)
        scores = ByRow(loss_scores, end.beta, loss, end.scale, 1.0)
        (objective,) = problem.design.sum(_objective, scores, loss, end.scale)
        solution = Solution(end.beta, end.scale, objective, scores, end.converged, end.iterations)
        rule = self._rule(problem)
        if self._is_fixed or not isinstance(rule, ScaleRule):
            return solution
        terms = ByRow(mad_scores, solution.resid, end.scale)
        if rule.kind != MAD:
            mean = rule.total / problem.design.n
            terms = ByRow(m_scale_scores, solution.resid, rule.loss, mean, end.scale)
        return replace(solution, scale_scores=terms)

    def _descent(self, problem: Problem) -> Descent:
        given = self._given_scale(problem)
        # Huber's equations have one root, so any start and any path will do.
        any_path = type(self.norm) is HuberT and self.maxiter is None
        beta = self._start(problem, any_start=any_path and (self.update_scale or bool(given)))
        rule = self._rule(problem)
        if given:
            scale = given
        else:
            scale = rescale(rule, problem.design.residuals(beta), 1.0, problem.resolution, self.tol)
        end = Descent(beta, scale, 0, True)
        if scale > 0:
            steps = MOST_STEPS if self.maxiter is None else max(self.maxiter - 1, 1)
            schedule = Schedule(steps, self.tol, math.inf if any_path else NEWTON_BELOW)
            rule = ScaleRule(FIXED) if self._is_fixed else rule
            loss = loss_of(self.norm)
            end = descend(problem.design, loss, rule, beta, scale, schedule, estimate_first=False)
            unsettled = end.scale < VANISHING * problem.resolution or not (
                end.converged or self.maxiter
            )
            if unsettled and end.scale > 0 and not self._is_fixed:
                end = _collapsed(problem, end)
        return end

    def _start(self, problem: Problem, any_start: bool) -> Array:
        if self.start_params is None:
            if any_start and problem.constant is not None:
                tamed = np.clip(problem.y, -GROSS, GROSS)
                return least_squares(problem.with_columns(problem.columns, problem.discrete, tamed))
            return least_squares(problem.design)
        params = np.atleast_1d(np.asarray(self.start_params, dtype=float).squeeze())
        if params.shape != problem.units.shape or not np.isfinite(params).all():
            raise ValueError(f"start_params must hold {len(problem.units)} finite numbers.")
        return problem.beta(params)

    def _rule(self, problem: Problem, df_resid: float = 0.0) -> AnyRule:
        scale: Any = self.scale
        df_resid = df_resid or problem.df_resid
        if isinstance(scale, BisquareScale):
            return scale.rule(df_resid)
        if type(scale) is HuberScale:
            return proposal_2_rule(scale.d, df_resid)
        if callable(scale):
            sizes = (df_resid, problem.n) if isinstance(scale, HuberScale) else ()
            return lambda resid: scale(*sizes, resid * problem.y_unit) / problem.y_unit
        if isinstance(scale, str) and scale.lower() == "huber":
            return proposal_2_rule(HuberT().t, df_resid)
        return ScaleRule(MAD)


def _objective(rows: Rows, scores: ByRow[Scores], loss: AnyLoss, scale: float) -> tuple[float]:
    resid: Any = scores(rows).resid
    counted: Any = resid if rows.counts is None else CountedValues(resid, rows.counts)
    return (float(rho_sums(counted, loss, scale)[0]),)


def _collapsed(rows: Rows, end: Descent) -> Descent:
    """The exact fit that a falling scale is closing in on, however slowly, or else `end`."""
    near = np.abs(rows.residuals(end.beta)) < CLOSING_IN * end.scale
    beta = fit_subsets(rows.columns, rows.y, near[None], end.beta)[0]
    if np.abs(rows.residuals(beta)[near]).max(initial=0.0) > rows.resolution:
        return end
    return Descent(beta, 0.0, end.iterations, True)
