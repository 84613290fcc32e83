"""Boscovich's estimator: L1 with residuals that sum to zero, and its general form."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import brentq, minimize_scalar
from scipy.special import ndtr
from statsmodels.robust.norms import LeastSquares, RobustNorm

from sm_robust.core.design import Rows, known
from sm_robust.core.problem import Problem
from sm_robust.core.rank import inverse_root, is_well_conditioned, matrix_root
from sm_robust.core.solution import Details, Scores, Solution
from sm_robust.core.tolerances import ALIASED
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.products import moments, residuals, weighted_gram
from sm_robust.methods.base import Method, check_norm, exact_solution
from sm_robust.methods.l1 import NOT_UNIQUE, absolute_weights, residual_scale, vertex_residuals
from sm_robust.methods.rsquared import quantile_rsquared
from sm_robust.norms import Asymmetric, efficiency
from sm_robust.norms.losses import loss_of, terms
from sm_robust.scale.density import off_basis, sparsity, window_densities
from sm_robust.scale.rules import FIXED, ScaleRule
from sm_robust.solvers.descent import Schedule, descend
from sm_robust.solvers.simplex import Vertex, regression_quantile

FARTHEST = 1e12  # A mean with a larger value in it keeps under four digits of the others.
NARROWING = 0.5  # The share of Hall and Sheather's bandwidth that the test of symmetry takes.
EXACT = 100  # Residuals within this many times the data's rounding error are an exact fit.
SLACK = 1e-7  # Eases the constraint by more than the simplex method's shake.
NORMAL_DIGITS = 6  # Rounding error must not choose the coefficient that is eliminated.

# A curved constraint, in scales: each inner search is finer than the steps that it serves.
ROOT_TOL, LINE_TOL, STEP_TOL, NEAR = 1e-15, 1e-10, 1e-9, 1e-6
BRACKET, MOST_STEPS = 1e6, 300  # Only guards against endless loops.


@dataclass(frozen=True)
class Boscovich(Method):
    """Minimise sum(abs(r)) subject to sum(r) = 0 (Koenker and Bassett 1985).

    The slopes have L1's precision, and the fit predicts the mean, not the median. The
    result has the Lagrange `multiplier`, and `symmetry_test()`. The `objective` is
    sum(abs(r)), or sum(rho(r / s)) with a norm.

    Parameters
    ----------
    norm
        Minimise the sum of this norm's rho in place of abs(r).
    constraint
        Make the sum of this norm's psi zero in place of the sum of r. Both norms
        take r / s, with the MAD of the L1 fit as s.

    Examples
    --------
    >>> import sm_robust as smr
    >>> arcs = smr.datasets.load("arcs")
    >>> fit = smr.rlm("arc ~ sin2_latitude", arcs, method="boscovich").fit()
    >>> fit.params.round(3).tolist()
    [51.0, 692.283]
    """

    norm: RobustNorm | None = None
    constraint: RobustNorm | None = None

    name = "Boscovich"
    scale_name = "MAD"
    default_cov_type = "sandwich"
    own_cov_types = ("sandwich", "iid")
    general_cov_types = ("bootstrap",)
    has_influence = False
    refits_up_to, refits_on_ties = math.inf, True

    def __post_init__(self) -> None:
        for norm in (self.norm, self.constraint):
            if norm is not None:
                check_norm(norm)

    @property
    def objective_power(self) -> int:  # type: ignore[override]
        return int(self.norm is None)

    @property
    def fitted_norm(self) -> RobustNorm:
        return self.norm or Asymmetric(0.5)

    @property
    def norm_name(self) -> str:
        return "absolute" if self.norm is None else super().norm_name

    def breakdown_point(self, n: int, p: int) -> float:
        return 0.0

    def efficiency_at(self, n: int, p: int) -> float:
        return 2 / math.pi if self.norm is None else efficiency(self.norm)

    @property
    def _linear(self) -> bool:
        return self.constraint is None or type(self.constraint) is LeastSquares

    def solve(self, problem: Problem, rng: np.random.Generator) -> Solution:
        x, y = problem.columns, problem.y
        if self._linear and max(np.abs(y).max(), x.max(), -x.min()) > FARTHEST:
            raise ValueError(
                "A value lies over 1e12 median deviations out, and the mean that Boscovich's "
                "estimator fits would lose every other row to rounding. Use method='l1'."
            )
        beta, scale = np.zeros(problem.p), 1.0
        if self.norm is not None or not self._linear:
            vertex = regression_quantile(problem, 0.5)
            beta = vertex.beta
            resid = vertex_residuals(problem, vertex.beta, vertex)
            scale = residual_scale(resid, vertex) or float(np.abs(resid).mean())
            if scale <= problem.resolution:
                return exact_solution(problem, beta)
        beta, found, converged = self._minimum(problem, beta, scale)
        resid = vertex_residuals(problem, beta, found if self._linear else None)
        if np.abs(resid).max() <= EXACT * problem.resolution:
            return exact_solution(problem, beta)
        if found is not None and self._linear:
            scale = residual_scale(resid, found) or float(np.abs(resid).mean())
            if is_well_conditioned(problem.columns, (resid == 0).astype(float)):
                found = replace(found, duals=self._most_even_duals(problem, beta, scale))
        return self._solution(problem, beta, resid, scale, found, converged)

    def _most_even_duals(self, rows: Rows, beta: Array, scale: float) -> Array:
        """Where ties fix the fit without the constraint, a range of multipliers holds.

        Easing the constraint either way gives its ends. This takes the one nearest zero.
        """
        slack = SLACK * rows.n
        ends = [self._linearised(rows, beta, scale, way)[1].duals for way in (-slack, slack)]
        normal = rows.columns.sum(axis=1)
        first, second = (moments(rows.columns, duals) @ normal for duals in ends)
        share = np.clip(first / (first - second), 0, 1) if first != second else 0.0
        return ends[0] + share * (ends[1] - ends[0])

    def _constraint(self, resid: Array, scale: float) -> tuple[Array, Array]:
        """Each row's psi, and its slope."""
        if self._linear:
            return resid / scale, np.ones(len(resid))
        _, weights, slope = terms(loss_of(self.constraint), resid, scale)
        return weights * resid / scale, slope

    def _objective(self, resid: Array, scale: float) -> float:
        rho = np.abs(resid) if self.norm is None else terms(loss_of(self.norm), resid, scale)[0]
        return float(rho.sum())

    def _linearised(
        self, rows: Rows, beta: Array, scale: float, slack: float = 0.0
    ) -> tuple[Array, Any, bool]:
        """The minimum on the constraint's tangent plane, with one coefficient eliminated."""
        resid = residuals(rows.columns, rows.y, beta)
        psi, slope = self._constraint(resid, scale)
        normal = moments(rows.columns, slope)
        j = int(np.argmax(np.abs(normal).round(NORMAL_DIGITS)))
        if abs(normal[j]) < ALIASED * rows.n:
            raise ValueError("No coefficient moves the constraint. Give the model a constant.")
        rest, shift = np.arange(rows.p) != j, scale * (psi.sum() + slack) / normal[j]
        columns = rows.columns[rest]
        columns -= (normal[rest] / normal[j])[:, None] * rows.columns[j]
        reduced = rows.with_columns(columns, rows.discrete[rest], resid - shift * rows.columns[j])
        vertex, change, converged = None, np.zeros(rows.p), True
        if self.norm is None:
            vertex = regression_quantile(reduced, 0.5)
            change[rest], converged = vertex.beta, vertex.converged
        elif rest.any():
            end = descend(
                reduced, loss_of(self.norm), ScaleRule(FIXED), change[rest], scale, Schedule()
            )
            change[rest], converged = end.beta, end.converged
        change[j] = shift - normal @ change / normal[j]
        return beta + change, vertex, converged

    def _minimum(self, rows: Rows, beta: Array, scale: float) -> tuple[Array, Vertex | None, bool]:
        if self._linear:
            return self._linearised(rows, beta, scale)
        # Search along the way to each linearised minimum, always back on the constraint.
        root = inverse_root(rows.columns, np.ones(rows.n))
        lift = root.T @ (root @ rows.columns.sum(axis=1))
        lifted = lift @ rows.columns

        def restored(beta: Array) -> Array:
            resid, reach = residuals(rows.columns, rows.y, beta), scale / 8

            def total(t: float) -> float:
                return float(self._constraint(resid - t * lifted, scale)[0].sum())

            while total(-reach) * total(reach) > 0 and reach < BRACKET * scale:
                reach *= 2
            return beta + brentq(total, -reach, reach, xtol=ROOT_TOL * scale) * lift

        def objective(beta: Array) -> float:
            return self._objective(residuals(rows.columns, rows.y, beta), scale)

        beta = restored(beta)
        for _ in range(MOST_STEPS):
            target, vertex, _ = self._linearised(rows, beta, scale)
            way = target - beta
            trial = restored(target)
            if not objective(trial) < objective(beta):
                along = minimize_scalar(
                    lambda t, beta=beta, way=way: objective(restored(beta + t * way)),
                    bounds=(0, 1), method="bounded", options={"xatol": LINE_TOL},
                )  # fmt: skip
                trial = restored(beta + along.x * way)
            if np.abs(way).max() < STEP_TOL * scale or not objective(trial) < objective(beta):
                return (trial if np.abs(way).max() < NEAR * scale else beta), vertex, True
            beta = trial
        return beta, vertex, False

    def _solution(
        self,
        rows: Problem,
        beta: Array,
        resid: Array,
        scale: float,
        vertex: Vertex | None,
        converged: bool,
    ) -> Solution:
        n, p = rows.n, rows.p
        phi, phi_slope = self._constraint(resid, scale)
        if vertex is None:
            _, weights, slope = terms(loss_of(self.norm), resid, scale)
            psi = weights * resid / scale
        else:
            psi, weights = 2 * vertex.duals, absolute_weights(resid, scale)
            below = float(np.clip((1 - psi.mean()) / 2, 1 / n, 1 - 1 / n))
            slope = np.full(n, 2 * scale / sparsity(off_basis(resid, p - 1), below))
        normal = moments(rows.columns, phi_slope)
        multiplier = float(-(moments(rows.columns, psi) @ normal) / (normal @ normal))
        # A step of half a scale smooths over the kinks of the constraint's psi.
        up, down = (self._constraint(resid + step * scale, scale)[1].mean() for step in (0.5, -0.5))
        w, m = slope.mean() + multiplier * (up - down), phi_slope.mean()
        score, peak = psi, w
        if vertex:
            # A wide window would miss a peak of the density, and the test would reject too often.
            narrow = 2 * scale / sparsity(off_basis(resid, p - 1), 0.5, NARROWING)
            score, peak = np.where(resid < 0, -1.0, 1.0), narrow + multiplier * (up - down)
            slope = 2 * scale * window_densities(resid, rows, below, p - 1)
        # n Var(lambda), if the multiplier's limit is zero.
        variance = max(float(np.mean((score - peak * phi / m) ** 2) / m**2), rows.resolution)
        plain = vertex is not None and self._linear
        spread = 1 - multiplier**2 if plain else (score + multiplier * phi_slope).var()
        details = Details(
            unique=vertex is None or vertex.unique,
            multiplier=multiplier,
            symmetry=multiplier * math.sqrt(_constant_fit(rows)[2] / variance),
            # The paper's H / w^2 and s^2.
            slope_variance=spread / w**2,
            mean_variance=phi.dot(phi) / (n - p) / m**2,
        )
        objective, scores = self._objective(resid, scale), known(Scores(resid, weights, psi, slope))
        pivots = vertex.pivots if vertex else 1
        return Solution(beta, scale, objective, scores, converged, pivots, details)

    def rsquared(self, problem: Problem, solution: Solution, has_constant: bool) -> float:
        if self.norm is not None:
            return super().rsquared(problem, solution, has_constant)
        mean = problem.y.sum() / problem.ones.sum()
        return quantile_rsquared(problem, solution, 0.5, has_constant * mean)

    def covariance(self, problem: Problem, solution: Solution, cov_type: str) -> Array:
        """The paper's is (H / w^2)(D^-1 - E) + s^2 E, over n, where E picks out the mean."""
        if cov_type == "sandwich":
            return self._sandwich(problem, solution)
        root, unit, reach = _constant_fit(problem)
        slopes, mean = np.sqrt([solution.details.slope_variance, solution.details.mean_variance])
        change = mean * math.sqrt(problem.n / reach) - slopes
        return (
            solution.scale * root.T @ (slopes * np.eye(problem.p) + change * np.outer(unit, unit))
        )

    def _sandwich(self, problem: Problem, solution: Solution) -> Array:
        """Of the fit's equations with their multiplier, and of the constraint."""
        (resid, _, psi, slope), scale = solution.scores(problem), solution.scale
        root, (phi, phi_slope) = problem.plain_root(), self._constraint(resid, scale)
        z, multiplier = root @ problem.columns, solution.details.multiplier or 0.0
        bend = (
            self._constraint(resid + scale / 2, scale)[1]
            - self._constraint(resid - scale / 2, scale)[1]
        )
        normal = moments(z, phi_slope)
        system = np.block(
            [[weighted_gram(z, slope + multiplier * bend), normal[:, None]], [normal, 0.0]]
        )
        # A row that the fit passes through could have had either sign.
        psi = np.where(resid == 0, np.copysign(1.0, psi), psi) if self.norm is None else psi
        scores = np.vstack(
            [z * (psi + multiplier * phi_slope), phi * math.sqrt(problem.n / problem.df_resid)]
        )
        bread = scale * root.T @ np.linalg.pinv(system, hermitian=True)[:-1]
        return bread @ matrix_root(scores @ scores.T)

    def notes(self, details: Details) -> list[str]:
        if (z := details.symmetry) is None:
            return []
        test = f"multiplier {details.multiplier:.4g}, z = {z:.3f}, p = {symmetry_pvalue(z):.3g}"
        return [f"Symmetry test: {test}.", *[NOT_UNIQUE] * (not details.unique)]


def symmetry_pvalue(z: float) -> float:
    return 2 * float(ndtr(-abs(z)))


def _constant_fit(rows: Rows) -> tuple[Array, Array, float]:
    """The whitening root, the unit direction of the constraint, and 1'H 1 (n with a constant)."""
    root = inverse_root(rows.columns, np.ones(rows.n))
    direction = root @ rows.columns.sum(axis=1)
    reach = float(direction @ direction)
    return root, direction / math.sqrt(reach), reach
