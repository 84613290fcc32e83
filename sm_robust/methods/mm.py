"""The MM-estimate: an efficient M-step from the S-estimate, at its scale."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from statsmodels.robust.norms import RobustNorm, TukeyBiweight

from sm_robust.core.design import ByRow, Design
from sm_robust.core.problem import Problem
from sm_robust.core.solution import Details, ScaleScores, Solution
from sm_robust.kernels.arrays import Array
from sm_robust.methods.base import Method
from sm_robust.methods.s import S
from sm_robust.norms import efficiency, tuned
from sm_robust.norms.losses import AnyLoss, loss_of
from sm_robust.scale.rules import FIXED, ScaleRule
from sm_robust.solvers.descent import Descent, Schedule, descend

# Reweighting defines which minimum the M-step reaches, so Newton's method waits until a step
# moves the fitted values by less than this share of the scale.
NEWTON_BELOW = 0.03


@dataclass(frozen=True)
class MM(Method):
    """The MM-estimate of Yohai (1987), and the default method.

    From the S-estimate and at its scale s, it descends on sum(rho(r / s)) with a
    wider rho. In R: `robustbase::lmrob`. The result's `objective` is s.

    Parameters
    ----------
    norm
        Any norm with a bounded rho. Both steps tune it for themselves.
    efficiency
        At the normal. Less gives outliers less pull.
    breakdown
        The share of bad rows to withstand, at most 0.5.
    small_sample
        Widen the M-step's scale by sqrt(n / (n - p)), which restores most of the
        efficiency that is lost when p / n is large.
    maxiter, tol
        Limits of each descent. `tol` is in standard errors.

    Examples
    --------
    >>> import sm_robust as smr
    >>> stars = smr.datasets.load("stars")
    >>> method = smr.methods.MM(efficiency=0.85)
    >>> smr.rlm("light ~ temperature", stars, method=method).fit().params.round(2).tolist()
    [-7.14, 2.74]
    """

    norm: RobustNorm = field(default_factory=TukeyBiweight)
    efficiency: float = 0.95
    breakdown: float = 0.5
    small_sample: bool = False
    maxiter: int = 1000
    tol: float = 1e-9

    name = "MM"
    objective_power = 1
    own_cov_types = ("lmrob",)
    scale_name = "S-scale"
    has_deviance = has_fast_bootstrap = is_summable = True

    def __post_init__(self) -> None:
        least = efficiency(self.start.fitted_norm)
        _ = self.fitted_norm
        if self.efficiency < least:
            raise ValueError(
                f"The S-estimate with breakdown {self.breakdown} already has efficiency "
                f"{least:.3f}. Ask for more than that, or use method='s'."
            )

    @cached_property
    def start(self) -> S:
        """The S-estimate that gives the start and the scale."""
        return S(self.norm, self.breakdown, self.maxiter, self.tol)

    @cached_property
    def fitted_norm(self) -> RobustNorm:
        return tuned(self.norm, efficiency=self.efficiency)

    @cached_property
    def loss(self) -> AnyLoss:
        return loss_of(self.fitted_norm)

    def breakdown_point(self, n: int, p: int) -> float:
        return self.breakdown

    def efficiency_at(self, n: int, p: int) -> float:
        return self.efficiency

    def widening(self, n: int, p: int) -> float:
        """The M-step's scale over the S-scale."""
        return math.sqrt(n / (n - p)) if self.small_sample else 1.0

    def _m_step(self, design: Design, start: Descent) -> Descent:
        if start.scale == 0:
            return start
        scale = start.scale * self.widening(design.n, design.p)
        schedule = Schedule(self.maxiter, self.tol, NEWTON_BELOW * math.sqrt(design.n))
        end = descend(design, self.loss, ScaleRule(FIXED), start.beta, scale, schedule)
        return Descent(end.beta, start.scale, end.iterations, end.converged and start.converged)

    def solve(self, problem: Problem, rng: np.random.Generator) -> Solution:
        starts, design = self.start.minima(problem, rng), problem.design
        ends = [self._m_step(design, start) for start in starts]
        widening = self.widening(design.n, design.p)
        return self.start.solution(problem, self.loss, starts[0].beta, ends, widening)

    def scale_scores(self, start: Array, scale: float) -> ByRow[ScaleScores]:
        return self.start.scale_scores(start, scale)

    def notes(self, details: Details) -> list[str]:
        return self.start.notes(details)

    def covariance(self, problem: Problem, solution: Solution, cov_type: str) -> Array:
        return self.start.covariance(problem, solution, cov_type)
