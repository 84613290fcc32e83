"""The M-estimate, from least squares."""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from statsmodels.robust.norms import HuberT, RobustNorm
from statsmodels.robust.scale import HuberScale

from sm_robust.core.problem import Problem, Rows
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.products import residuals
from sm_robust.methods.base import Method, Solution, check_iterations, check_norm, m_solution
from sm_robust.norms import efficiency
from sm_robust.norms.losses import loss_of
from sm_robust.scale import BisquareScale
from sm_robust.scale.rules import FIXED, MAD, AnyRule, ScaleRule, proposal_2_rule, rescale
from sm_robust.solvers.descent import Descent, Schedule, descend
from sm_robust.solvers.least_squares import fit_subsets, least_squares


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
    def scale_is_summed(self) -> bool:
        """Whether a callable scale is one whose equation is known."""
        return isinstance(self.scale, BisquareScale) or type(self.scale) is HuberScale

    @property
    def _is_fixed(self) -> bool:
        return isinstance(self.scale, numbers.Real) or not self.update_scale

    def solve(self, problem: Problem, rng: np.random.Generator) -> Solution:
        return m_solution(problem, self.norm, self.descent(problem, rng))

    def descent(self, problem: Problem, rng: np.random.Generator) -> Descent:
        given = self.scale if isinstance(self.scale, numbers.Real) else self.start_scale
        # Huber's equations have one root, so any start and any path will do.
        any_path = type(self.norm) is HuberT and self.maxiter is None
        beta = self._start(problem, any_start=any_path and (self.update_scale or bool(given)))
        rule = self._rule(problem)
        if given:
            scale = float(given) / problem.y_unit
        else:
            resid = residuals(problem.columns, problem.y, beta)
            scale = rescale(rule, resid, 1.0, problem.resolution, self.tol)
        end = Descent(beta, scale, 0, True)
        if scale > 0:
            steps = 2000 if self.maxiter is None else max(self.maxiter - 1, 1)
            schedule = Schedule(steps, self.tol, math.inf if any_path else 1e-4)
            rule = ScaleRule(FIXED) if self._is_fixed else rule
            loss = loss_of(self.norm)
            end = descend(problem, loss, rule, beta, scale, schedule, estimate_first=False)
            unsettled = end.scale < 1e4 * problem.resolution or not (end.converged or self.maxiter)
            if unsettled and end.scale > 0 and not self._is_fixed and problem.at_hand is problem:
                end = _collapsed(problem, end)
        return end

    def _start(self, problem: Problem, any_start: bool) -> Array:
        if self.start_params is None:
            if any_start and problem.constant is not None:
                rows = problem.at_hand
                return least_squares(rows.columns, np.clip(rows.y, -1e4, 1e4))
            return least_squares(problem.columns, problem.y)
        params = np.atleast_1d(np.asarray(self.start_params, dtype=float).squeeze())
        if params.shape != problem.units.shape or not np.isfinite(params).all():
            raise ValueError(f"start_params must hold {len(problem.units)} finite numbers.")
        return problem.beta(params)

    def _rule(self, problem: Problem) -> AnyRule:
        scale: Any = self.scale
        df_resid = problem.n - problem.p
        if isinstance(scale, BisquareScale):
            return scale.rule(df_resid)
        if type(scale) is HuberScale:
            return proposal_2_rule(scale.d, df_resid)
        if callable(scale):
            sizes = (df_resid, problem.n) if isinstance(scale, HuberScale) else ()
            return lambda resid: scale(*sizes, resid * problem.y_unit) / problem.y_unit
        if isinstance(scale, str) and scale.lower() == "huber":
            return proposal_2_rule(1.345, df_resid)
        return ScaleRule(MAD)


def _collapsed(rows: Rows, end: Descent) -> Descent:
    """The exact fit that a falling scale is closing in on, however slowly, or else `end`."""
    near = np.abs(residuals(rows.columns, rows.y, end.beta)) < 20 * end.scale
    beta = fit_subsets(rows.columns, rows.y, near[None], end.beta)[0]
    if np.abs(residuals(rows.columns, rows.y, beta)[near]).max(initial=0.0) > rows.resolution:
        return end
    return Descent(beta, 0.0, end.iterations, True)
