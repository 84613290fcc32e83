"""Generalised M-estimates, which also limit the pull of a row's leverage."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike
from statsmodels.robust.norms import Hampel, HuberT, RobustNorm

from sm_robust.core.design import ByRow, known
from sm_robust.core.problem import Problem
from sm_robust.core.rank import inverse_root
from sm_robust.core.solution import Details, Scores, Solution
from sm_robust.covariance.leverage import SOLVERS, weights_from_distances
from sm_robust.inputs.options import check_choice, check_count
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.products import residuals
from sm_robust.methods.base import Method, check_norm, resolve, reweighted
from sm_robust.methods.lms import LMS
from sm_robust.norms.losses import loss_of, terms
from sm_robust.scale.rules import paper_mad
from sm_robust.scale.scores import mad_scores

MOST_STEPS, STEP_TOL = 2000, 1e-10  # Reweighting converges only linearly, so it gets many steps.
LEAST_MAD = 1e-6  # Of the start's scale. With few rows, most residuals of LMS are equal.
LEAST_WEIGHT, LARGEST_RATIO = 1e-150, 1e250  # They keep Schweppe's r / v finite.


@dataclass(frozen=True)
class _GeneralisedM(Method):
    norm: RobustNorm
    steps: int | None
    start: str | Method = field(default_factory=LMS)
    leverage: str | ArrayLike = "mve"

    objective_power = 0
    scale_name = "MAD of the start"
    row_options = ("leverage",)
    treats_rows_alike = False

    def __post_init__(self) -> None:
        check_norm(self.norm)
        resolve(self.start)
        check_count("steps", self.steps, MOST_STEPS)
        if isinstance(self.leverage, str):
            check_choice("leverage, unless it is a weight for each row,", self.leverage, SOLVERS)

    @property
    def fitted_norm(self) -> RobustNorm:
        return self.norm

    def breakdown_point(self, n: int, p: int) -> float | None:
        return resolve(self.start).breakdown_point(n, p)

    def efficiency_at(self, n: int, p: int) -> None:
        return None

    @abstractmethod
    def _terms(self, resid: Array, scale: float, v: Array) -> tuple[Array, Array, Array, Array]:
        """By row: rho, the weight, the score's slope, and the slope that a step uses."""

    def for_other_rows(self, n: int, size: int) -> Method:
        return replace(self, start=resolve(self.start).for_other_rows(n, size))

    def solve(self, problem: Problem, rng: np.random.Generator) -> Solution:
        start = resolve(self.start).solve(problem, rng)
        if start.exact_fit:
            return start
        v, resid = self._leverage_weights(problem, rng), start.resid(problem)
        scale, by_scale = paper_mad(resid), None
        if scale > LEAST_MAD * start.scale:
            by_scale = ByRow(mad_scores, known(resid), scale, np.median(resid))
        else:
            scale = start.scale
        beta, x, converged = start.beta, problem.columns, self.steps is not None
        for steps in range(1, (self.steps or MOST_STEPS) + 1):  # noqa: B007
            _, weights, _, curvature = self._terms(resid, scale, v)
            # Newton's steps can cycle, and reweighting cannot.
            reweighting = self.steps is None or not curvature.sum() > 0
            root = inverse_root(x, weights if reweighting else np.maximum(curvature, 0))
            if not root.any(axis=1).all():
                # A level with no row near the fit has no curvature, and so no Newton step.
                root = inverse_root(x, weights)
            pull = root @ (x @ (weights * resid))
            beta = beta + pull @ root
            resid = residuals(x, problem.y, beta)
            if self.steps is None and np.linalg.norm(pull) < STEP_TOL * scale + problem.resolution:
                converged = True
                break
        rho, weights, slope, _ = self._terms(resid, scale, v)
        scores = known(Scores(resid, weights, weights * resid / scale, slope))
        total, details = float(rho.sum()), Details(leverage_weights=v)
        return Solution(
            beta, scale, total, scores, converged, steps, details, start.beta, (), by_scale
        )

    def rsquared(self, problem: Problem, solution: Solution, has_constant: bool) -> float:
        return super().rsquared(problem, reweighted(solution, self.norm), has_constant)

    def _leverage_weights(self, problem: Problem, rng: np.random.Generator) -> Array:
        if isinstance(self.leverage, str):
            exog = problem.exog[:, ~problem.aliased]
            return weights_from_distances(exog, self.leverage, rng, problem.var_weights)
        v = np.asarray(self.leverage, dtype=float)
        if v.shape != (problem.n,) or not ((v >= 0) & (v <= 1)).all() or not v.any():
            raise ValueError("leverage must hold a weight from 0 to 1 for each row.")
        return np.maximum(v, LEAST_WEIGHT)


@dataclass(frozen=True)
class Mallows(_GeneralisedM):
    """The Mallows GM-estimate of Simpson, Ruppert and Carroll (1992), as Velilla sets it.

    With leverage weights v and u = r / s, each step adds
    [mean(psi'(u)) X'VX]^-1 s sum(v psi(u) x). The scale s is 1.483 times the MAD of the
    start's residuals. Converged, it is R's `MASS::rlm(weights = v, wt.method = "case")`.

    Parameters
    ----------
    norm
        Any statsmodels norm.
    steps
        How many steps to take. None goes on to the root of sum(v psi(u) x).
    start
        The method, or its name, that gives the start and the scale.
    leverage
        The `estimator` of `smr.leverage_weights`, or a weight from 0 to 1 for each row.

    Examples
    --------
    >>> import sm_robust as smr
    >>> fit = smr.rlm("score ~ age", smr.datasets.load("gesell"), method="mallows").fit()
    >>> fit.params.round(3).tolist()
    [101.901, -0.476]
    """

    norm: RobustNorm = field(default_factory=lambda: Hampel(1.5, 3.0, 8.0))
    steps: int | None = 3

    name = "Mallows"

    def _terms(self, resid: Array, scale: float, v: Array) -> tuple[Array, Array, Array, Array]:
        rho, weights, slope = terms(loss_of(self.norm), resid, scale)
        return v * rho, v * weights, v * slope, v * slope.mean()


@dataclass(frozen=True)
class Schweppe(_GeneralisedM):
    """The Schweppe GM-estimate of Coakley and Hettmansperger (1993), as Velilla sets it.

    With u = r / (v s), each step adds [X' diag(psi'(u)) X]^-1 s sum(v psi(u) x). A
    leverage point with a small residual keeps its weight. The options are `Mallows`'.

    Parameters
    ----------
    norm, steps, start, leverage
        As in `Mallows`.

    Examples
    --------
    >>> import sm_robust as smr
    >>> fit = smr.rlm("score ~ age", smr.datasets.load("gesell"), method="schweppe").fit()
    >>> fit.params.round(3).tolist()
    [107.991, -1.068]
    """

    norm: RobustNorm = field(default_factory=HuberT)
    steps: int | None = 1

    name = "Schweppe"

    def breakdown_point(self, n: int, p: int) -> None:
        """Its step is bounded, but with many bad leverage points it ends far from its start."""

    def _terms(self, resid: Array, scale: float, v: Array) -> tuple[Array, Array, Array, Array]:
        with np.errstate(over="ignore"):
            ratios = np.clip(resid / v, -LARGEST_RATIO, LARGEST_RATIO)
            rho, weights, slope = terms(loss_of(self.norm), ratios, scale)
        return v * (v * rho), weights, slope, slope
