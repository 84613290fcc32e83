"""Least absolute deviations, and regression quantiles."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri
from statsmodels.robust.norms import RobustNorm

from sm_robust.core.design import Rows, known
from sm_robust.core.problem import Problem
from sm_robust.core.rank import inverse_root, matrix_root
from sm_robust.core.solution import Details, Scores, Solution
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.products import weighted_gram
from sm_robust.kernels.select import median_size
from sm_robust.methods.base import Deviance, Method, exact_solution
from sm_robust.methods.rsquared import check_loss, quantile_rsquared
from sm_robust.norms import Asymmetric
from sm_robust.norms.losses import NORMAL_QUARTILE
from sm_robust.scale.density import (
    grid_root,
    kernel_densities,
    off_basis,
    sparsity,
    window_densities,
)
from sm_robust.solvers.simplex import Vertex, regression_quantile

# With so many rows to each response on the fit, it is no exact fit.
TIED_ROWS = 5

CENTRAL = 0.25  # Beyond the quartiles a quantile is in a tail.

NOT_UNIQUE = "The optimum is not unique. This is one of the vertices that reach it."


@dataclass(frozen=True)
class L1(Method):
    """The exact L1 fit, or another regression quantile (Koenker and Bassett 1978).

    It minimises 2 sum(r (quantile - [r < 0])), the result's `objective`, which at the
    median is sum(abs(r)). In R: `quantreg::rq`. The result's `unique` says whether any
    other fit is as good. A bad leverage point can carry it away.

    The covariances are "sandwich", the default; "iid", which takes the errors to be
    alike; and "ker", quantreg's sandwich, whose intervals are too wide. "kernel" is
    statsmodels'. `smr.quantreg` fits one quantile or many.

    Parameters
    ----------
    quantile
        Between 0 and 1.

    Examples
    --------
    >>> import sm_robust as smr
    >>> stack = smr.datasets.load("stackloss")
    >>> fit = smr.rlm("loss ~ air_flow + temperature + acid", stack, method="l1").fit()
    >>> round(fit.objective, 5)
    42.08116
    """

    quantile: float = 0.5

    name = "L1"
    objective_power = 1
    scale_name = "MAD"
    default_cov_type = "sandwich"
    own_cov_types = ("sandwich", "iid", "ker", "kernel")
    general_cov_types = ("HC0", "HC1", "cluster", "HAC", "bootstrap", "hac-panel", "hac-groupsum")
    has_deviance = takes_counts = True

    def __post_init__(self) -> None:
        if not 0 < self.quantile < 1:
            raise ValueError(f"quantile must lie between 0 and 1; got {self.quantile!r}.")

    @property
    def refits_up_to(self) -> float:  # type: ignore[override]
        # Resampled rows cannot show what lies beyond the last few.
        return Method.refits_up_to if abs(self.quantile - 0.5) <= CENTRAL else 0

    @property
    def fitted_norm(self) -> RobustNorm:
        return Asymmetric(self.quantile)

    @property
    def norm_name(self) -> str:
        return "absolute" if self.quantile == 0.5 else f"quantile {self.quantile:g}"

    def breakdown_point(self, n: int, p: int) -> float:
        return 0.0

    def efficiency_at(self, n: int, p: int) -> float:
        q = self.quantile
        return math.exp(-(ndtri(q) ** 2)) / (2 * math.pi * q * (1 - q))

    def solve(
        self, problem: Problem, rng: np.random.Generator, start: Array | None = None
    ) -> Solution:
        """`start` may be the fit of a nearby quantile."""
        q, counts, rows = (
            self.quantile,
            problem.counts,
            problem.with_columns(problem.columns, problem.discrete),
        )
        if counts is not None:
            # The loss is in proportion to the residual, so a count may multiply its row.
            shares = counts / counts.mean()
            rows = Rows(
                problem.columns * shares, problem.y * shares, problem.discrete, problem.resolution
            )
        vertex = regression_quantile(rows, q, start)
        resid = vertex_residuals(problem, vertex.beta, vertex)
        whole = problem.counted(problem.uncut(resid, vertex.beta))
        objective = float(np.abs(whole).sum() + (2 * q - 1) * whole.sum())
        details = Details(unique=vertex.unique)
        scale = residual_scale(resid, vertex, problem)
        if scale == 0 and _has_ties(problem, resid):
            scale = float(np.average(np.abs(resid), weights=counts))
        if scale == 0:
            return replace(
                exact_solution(problem, vertex.beta), objective=objective, details=details
            )
        psi = np.where(resid > 0, q, (q - 1) * (resid < 0))
        slope = scale * window_densities(resid, problem, q, problem.p)
        scores = known(Scores(resid, absolute_weights(resid, scale), psi, slope))
        return Solution(
            vertex.beta, scale, objective, scores, vertex.converged, vertex.pivots, details
        )

    def rsquared(
        self, problem: Problem, solution: Solution, has_constant: bool, tapered: bool = True
    ) -> float:
        q, ones = self.quantile, problem.ones
        center = np.quantile(
            problem.y / ones, q, weights=problem.counted(ones), method="inverted_cdf"
        )
        return quantile_rsquared(problem, solution, q, has_constant * center, tapered)

    def deviance(self, problem: Problem, starts: list[Array], scale: float) -> Deviance:
        q, solution = self.quantile, self.solve(problem, np.random.default_rng(0))
        resid, _, _, slope = solution.scores(problem)
        ratio = q * (1 - q) * solution.scale / scale / np.average(slope, weights=problem.counts)
        return Deviance(check_loss(problem, resid, q) / scale, ratio, solution.beta)

    def covariance(self, problem: Problem, solution: Solution, cov_type: str) -> Array:
        """q (1 - q) A^-1 X'X A^-1, with A = sum(f x x'), where "iid" has one f for all."""
        q, x, ones = self.quantile, problem.columns, problem.counted(np.ones(problem.n))
        resid, _, psi, slope = solution.scores(problem)
        spread, root = math.sqrt(q * (1 - q)), inverse_root(x, ones)
        if cov_type == "iid":
            return spread * sparsity(off_basis(resid, problem.p), q) * root.T
        ker = cov_type == "ker"
        bread = inverse_root(
            x, solution.scale * kernel_densities(resid, q) if ker else problem.counted(slope)
        )
        if problem.sampled:
            # The design may favour the rows on one side of the fit.
            ones = ones**2 * np.where(psi == 0, 1.0, (psi / spread) ** 2)
        meat = bread @ weighted_gram(x, ones) @ bread.T
        return spread * solution.scale * bread.T @ matrix_root(meat)

    def grid_root(self, problem: Problem, solution: Solution) -> Array | None:
        return grid_root(solution.resid(problem), problem, self.quantile)

    def notes(self, details: Details) -> list[str]:
        return [] if details.unique else [NOT_UNIQUE]


def _has_ties(problem: Problem, resid: Array) -> bool:
    """Whether the rows on the fit are there because their responses repeat."""
    return TIED_ROWS * len(np.unique(problem.endog[resid == 0])) <= problem.tally(resid == 0)


def vertex_residuals(rows: Rows, beta: Array, vertex: Vertex | None) -> Array:
    """Residuals, with exact zeros for the rows that the fit passes through."""
    resid = rows.residuals(beta)
    if vertex is not None:
        resid[np.abs(resid) <= 10 * rows.resolution] = resid[vertex.basis] = 0.0
    return resid


def residual_scale(resid: Array, vertex: Vertex, rows: Rows | None = None) -> float:
    """The MAD about zero, off the basis. Zero if most of those rows lie on the plane too."""
    left: Any = off_basis(resid, len(vertex.basis), rows)
    return median_size(left) / NORMAL_QUARTILE


def absolute_weights(resid: Array, scale: float) -> Array:
    """psi(u) / u for the absolute value, capped at 1."""
    return scale / np.maximum(np.abs(resid), scale)
