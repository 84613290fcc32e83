"""The MM-estimate: an efficient M-step from the S-estimate, at its scale."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from statsmodels.robust.norms import RobustNorm, TukeyBiweight

from sm_robust.adaptation import far_rows, spread, ties
from sm_robust.core.design import ByRow, Column, Design
from sm_robust.core.problem import Problem
from sm_robust.core.sandwich import Sandwich
from sm_robust.core.scales import ScaleModel
from sm_robust.core.solution import Adaptation, Details, ScaleScores, Solution
from sm_robust.kernels.arrays import Array
from sm_robust.methods.base import Method, loss_scores, shrunk_scores
from sm_robust.methods.s import S
from sm_robust.norms import efficiency, tuned
from sm_robust.norms.losses import AnyLoss, loss_of
from sm_robust.scale.rules import FIXED, ScaleRule
from sm_robust.solvers.descent import Descent, Schedule, descend

# Reweighting defines which minimum the M-step reaches, so Newton's method waits until a step
# moves the fitted values by less than this share of the scale.
NEWTON_BELOW = 0.03

FIXED_SCALE = ScaleRule(FIXED)


@dataclass(frozen=True)
class MM(Method):
    """The MM-estimate of Yohai (1987), and the default method.

    From the S-estimate and at its scale s, it descends on sum(rho(r / s)) with a
    wider rho. In R: `robustbase::lmrob`. The result's `objective` is s.

    Where s is far below some rows' true spread, that descent hunts for a mode, and both
    the estimate and its errors fail. So the default gives the M-step each row's true
    scale, and a start that far rows did not choose. The result's `adaptations` say how.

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
    adapt
        If false, the estimate is always Yohai's and `lmrob`'s.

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
    adapt: bool = True

    name = "MM"
    objective_power = 1
    own_cov_types = ("lmrob",)
    scale_name = "S-scale"
    has_deviance = has_fast_bootstrap = is_summable = True
    refits_up_to = 0
    # The most at which the `levels` benchmark keeps its false alarms.
    steadiness = 0.8
    # The peak of the bisquare's psi^2, over its mean.
    doubt = 3.0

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

    @property
    def adapts(self) -> bool:  # type: ignore[override]
        return self.adapt

    @property
    def absorbs(self) -> bool:
        return self.start.absorbs

    def solve(self, problem: Problem, rng: np.random.Generator) -> Solution:
        suspects = far_rows.suspicions(problem) if self.adapt else far_rows.Suspicions([], 0.0)
        if problem.absorbed:
            solution = self.start.solve_panel(problem, self.loss, self.adapt)
        elif self.adapt:
            solution = self._at_true_scales(
                problem, self.start.minima(problem, rng), suspects.tie_share
            )
        else:
            solution = self._m_steps(problem, self.start.minima(problem, rng))
        if not suspects.sides or solution.exact_fit:
            return solution
        for far in far_rows.far_sets(problem, solution, suspects.sides):
            near = ByRow(far_rows.is_near, (far.gap,))
            others = problem.subset(near)
            rest = self.solve(others, rng)
            # Rejected codes still swell the scale, which moves the fit where errors are skewed.
            if far.decides or rest.exact_fit or far_rows.moves_a_slope(others, rest, solution, far):
                return self._without(
                    far._replace(decides=True) if problem.absorbed else far,
                    near,
                    rest,
                    problem,
                    solution,
                )
        return solution

    def _m_steps(self, problem: Problem, starts: list[Descent], widening: float = 0.0) -> Solution:
        """Descend from the first start, and from its rivals, each at its own scale."""
        design, ends = problem.design, []
        schedule = Schedule(self.maxiter, self.tol, NEWTON_BELOW * math.sqrt(design.n))
        widening = widening or self.widening(design.n, design.p)
        for start in starts:
            scale = start.scale * widening
            end = (
                descend(design, self.loss, FIXED_SCALE, start.beta, scale, schedule)
                if scale
                else start
            )
            ends.append(
                Descent(end.beta, start.scale, end.iterations, end.converged and start.converged)
            )
        return self.start.solution(problem, self.loss, starts[0].beta, ends, widening)

    def _at_true_scales(
        self, problem: Problem, starts: list[Descent], tie_share: float
    ) -> Solution:
        """The M-step, at a scale that neither ties, nor few rows, nor the quietest rows decide."""
        design, first, s = problem.design, starts[0], self.start
        (n, p), scale, adaptations = (design.n, design.p), first.scale, []
        scale_scores = None
        if tie_share > ties.SHARED / 2 and (
            tied := ties.find_ties(problem, first, s.loss, s.share(design))
        ):
            scale, scale_scores = tied.scale, tied.scale_scores
            adaptations.append(tied.adaptation())
        # 1 at p = n / 3, where the S-scale starts to fall far short. It is Yohai's until then.
        if (factor := 2 * p / (n - p)) > 1 and scale > 0:
            scale *= factor
            note = (
                f"With {p} coefficients for {n} rows the S-scale is far too small, so it was "
                f"widened {factor:.2f} times."
            )
            adaptations.append(Adaptation("few rows", note))
        # `small_sample` is a milder widening for the same fault.
        widening = max(self.widening(n, p) / max(factor, 1.0), 1.0)
        if adaptations:
            growth = scale / first.scale if first.scale else 0.0
            starts = [replace(x, scale=x.scale * growth or scale) for x in starts]
        solution = self._m_steps(problem, starts, widening)
        if solution.exact_fit:
            return solution
        model, shrink = None, None
        wider = spread.find_wider(problem, solution)
        if wider and (
            own := spread.fitted_model(problem, solution, wider, s.loss, s.share(design))
        ):
            model, scale_scores = own
            shrink = ByRow(_shrink, model)
            adaptations.append(wider.adaptation())
            solution = self._at_row_scales(problem, solution, shrink, widening)
        if not adaptations:
            return solution
        return replace(
            solution, objective=first.scale, start=first.beta,
            scale_scores=scale_scores or s.scale_scores(design, first.beta, first.scale),
            details=solution.details._replace(adaptations=tuple(adaptations), scale_model=model),
        )  # fmt: skip

    def _at_row_scales(
        self, problem: Problem, plain: Solution, shrink: Column, widening: float
    ) -> Solution:
        """The M-step again, from a fit and from those of its rivals that are as uneven.

        A cluster that captures a fit tilts it, and the tilt passes for spread. The rival that
        rejects the cluster has none, and would be lost at those scales, so it stays as it is.
        """
        scale, even = plain.scale, []
        starts = [Descent(plain.beta, scale, 0, plain.converged)]
        for ratio, beta in zip(plain.details.rival_ratios or (), plain.rivals, strict=True):
            scores = ByRow(loss_scores, beta, self.loss, scale * ratio, widening)
            if spread.find_wider(problem, Solution(beta, scale * ratio, 0.0, scores)):
                starts.append(Descent(beta, scale * ratio, 0, plain.converged))
            else:
                even.append((ratio, beta))
        solution = self._m_steps(problem.shrunk(shrink), starts, widening)
        uneven = zip(solution.details.rival_ratios or (), solution.rivals, strict=True)
        rivals = sorted([*even, *uneven], key=lambda rival: rival[0])
        return replace(
            solution, shrink=shrink, rivals=tuple(beta for _, beta in rivals),
            scores=ByRow(shrunk_scores, solution.beta, self.loss, scale, widening, shrink),
            details=Details(tuple(ratio for ratio, _ in rivals)),
        )  # fmt: skip

    def _without(
        self, far: far_rows.FarRows, near: Column, rest: Solution, problem: Problem, whole: Solution
    ) -> Solution:
        """The solution of the near rows, on all rows, with that of all as its last rival."""
        adaptations = (far.adaptation(problem), *rest.details.adaptations)
        details = rest.details._replace(adaptations=adaptations, gaps=(far.gap, *rest.details.gaps))
        if rest.exact_fit:
            return replace(rest, details=details)
        shrink = ByRow(_product, near, rest.shrink)
        ratios = (*(details.rival_ratios or ()), whole.scale / rest.scale)
        if problem.absorbed:
            return replace(
                rest,
                scores=ByRow(far_rows.near_scores, rest, far.gap),
                shrink=shrink,
                details=details,
            )
        return replace(
            rest, scores=ByRow(far_rows.near_scores, rest, far.gap),
            shrink=shrink, scale_scores=ByRow(_near_scale_scores, near, rest.scale_scores),
            details=details._replace(rival_ratios=ratios), rivals=(*rest.rivals, whole.beta),
        )  # fmt: skip

    def for_other_columns(self) -> "MM":
        return replace(self, adapt=False)

    def scale_scores(self, design: Design, start: Array, scale: float) -> ByRow[ScaleScores]:
        return self.start.scale_scores(design, start, scale)

    def notes(self, details: Details) -> list[str]:
        searched = (details.rival_ratios or ())[: -len(details.gaps) or None]
        notes = [adaptation.note for adaptation in details.adaptations]
        return notes + self.start.notes(Details(searched))

    def covariance(self, problem: Problem, solution: Solution, cov_type: str) -> Array:
        if solution.details.adaptations:
            # lmrob's formula at the rows' own scales.
            return Sandwich.of(problem, solution).heteroscedastic(problem, 0)
        return self.start.covariance(problem, solution, cov_type)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Format 1 knew only Yohai's estimate.
        super().__setstate__({"adapt": False} | state)


def _shrink(rows: Problem, model: ScaleModel) -> Array:
    return 1 / model.widths(rows.exog, rows.var_weights)


def _product(rows: Problem, near: Column, shrink: Column | None) -> Array:
    return near(rows) * (1.0 if shrink is None else shrink(rows))


def _near_scale_scores(rows: Problem, near: Column, scores: ByRow[ScaleScores]) -> ScaleScores:
    chi, slope, *lines = scores(rows)
    return ScaleScores(chi * near(rows), slope * near(rows), *lines)
