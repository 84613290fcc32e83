"""What an estimator is, and what it supports."""

import functools
import math
from abc import ABC, abstractmethod
from dataclasses import fields, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from statsmodels.robust.norms import LeastSquares, RobustNorm

from sm_robust import storage
from sm_robust.core.design import ByRow, Column, Design, Rows, known
from sm_robust.core.outlier_test import STEADINESS
from sm_robust.core.problem import Problem
from sm_robust.core.solution import Details, ScaleScores, Scores, Solution
from sm_robust.kernels.arrays import Array, Indices
from sm_robust.kernels.threads import map_blocks
from sm_robust.methods.panel import fixed_scale_fit
from sm_robust.methods.rsquared import weighted_rsquared
from sm_robust.norms.losses import COMPILED, AnyLoss, loss_of, terms
from sm_robust.norms.tuning import largest_rho
from sm_robust.progress import clock
from sm_robust.scale.rules import FIXED, ScaleRule
from sm_robust.search.planes import on_plane
from sm_robust.search.population import in_proportion
from sm_robust.solvers.descent import Schedule, descend

# Reweighting chooses the minimum, and Newton takes over within a tenth of a standard error.
DEVIANCE_SCHEDULE = Schedule(newton_below=0.1)

# The mean of psi' can come out near 0 or below, where a smaller model rejects most rows.
LEAST_CURVATURE = 0.05


# The entries of a design whose rows may be repeated: a gigabyte.
MOST_REPEATED = 125_000_000


class Deviance(NamedTuple):
    """The least sum of rho at one scale, sum(psi^2) / sum(psi') there, and where that is."""

    total: float
    ratio: float
    beta: Array


class Method(ABC):
    """An estimator with its options. Subclasses are frozen dataclasses."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    name: ClassVar[str]
    # The power of the response's unit that the objective carries.
    objective_power: ClassVar[int]
    # The share of the errors that the fit leaves below it.
    quantile = 0.5
    default_cov_type: ClassVar[str] = "HC4"
    # The covariances that `covariance` computes, and the general ones that apply.
    own_cov_types: ClassVar[tuple[str, ...]] = ()
    general_cov_types: ClassVar[tuple[str, ...]] = (
        "HC0", "HC1", "HC2", "HC3", "HC4", "H1", "H2", "H3", "cluster", "HAC", "bootstrap",
        "hac-panel", "hac-groupsum", "design",
    )  # fmt: skip
    # The options that may hold a value for each row, which the model matches to its rows.
    row_options: ClassVar[tuple[str, ...]] = ()

    # Whether it has a normal limit; a formula for one row's influence; the same psi for all rows.
    has_errors, has_influence, treats_rows_alike = True, True, True
    # Whether it has `deviance`; and whether one step from the fit can stand for a refit.
    has_deviance, has_fast_bootstrap = False, False
    # Whether it can reject every row that bears on a column. A search would fit one of them.
    may_lose_columns = False
    # Whether its errors also need refits where many responses tie.
    refits_on_ties = False
    # Whether an absorbed level has so many minima that no formula gives the errors.
    has_rugged_levels = False
    # Whether it mends what far rows do to it, or must be told of them.
    adapts = False
    # Up to how many rows its own covariance fails where some rows are much wider. Most are
    # right in the limit, but one that follows the densest half of such rows never is.
    refits_up_to: ClassVar[float] = 2_000

    @property
    def steadiness(self) -> float:
        """The degrees of freedom that a row gives to the scale, where outliers are judged by it."""
        return STEADINESS if self.quantile == 0.5 else 0.0

    @property
    def doubt(self) -> float:
        """The most that a rejected row adds to HC4, in means of psi^2."""
        return 0.0

    @property
    def is_summable(self) -> bool:
        """Whether, beyond a sample, `solve` reads the rows only through `problem.design`."""
        return False

    @property
    def takes_counts(self) -> bool:
        """Whether it takes sampling weights, and frequency weights without repeating the rows."""
        return self.is_summable

    @property
    def absorbs(self) -> bool:
        """Whether it can fit a factor's effects without their dummies."""
        return False

    @property
    def is_least_squares(self) -> bool:
        """Then its errors keep their textbook forms, so that they equal other software's."""
        return type(self.fitted_norm) is LeastSquares

    @property
    def is_monotone(self) -> bool:
        """Whether a gross outlier still pulls, with a force that has a bound."""
        return math.isinf(largest_rho(loss_of(self.fitted_norm))) and not self.is_least_squares

    def estimate(self, problem: Problem, rng: np.random.Generator) -> Solution:
        """`solve`, for a problem that may have counts."""
        is_sampled = problem.counts is not None and self.is_summable and not problem.absorbed
        with clock(self.name, problem.columns.size):
            return self.solve(in_proportion(problem) if is_sampled else problem, rng)

    @abstractmethod
    def solve(self, problem: Problem, rng: np.random.Generator) -> Solution:
        """Fit a prepared problem, in its units. `loss_scores` and `exact_solution` help."""

    @property
    @abstractmethod
    def fitted_norm(self) -> RobustNorm:
        """The norm of the final estimating equation, with its tuning."""

    @abstractmethod
    def breakdown_point(self, n: int, p: int) -> float | None:
        """The share of arbitrary rows that the fit withstands, or None if it assures none."""

    @abstractmethod
    def efficiency_at(self, n: int, p: int) -> float | None:
        """The asymptotic efficiency under normal errors, or None if the design decides it."""

    @property
    @abstractmethod
    def scale_name(self) -> str:
        """The scale estimator, as the summary names it."""

    @property
    def norm_name(self) -> str:
        norm, family = self.fitted_norm, COMPILED.get(type(self.fitted_norm))
        tuning = [getattr(norm, name) for name in family.constants] if family else []
        return type(getattr(norm, "norm", norm)).__name__ + (
            f"({tuning[0]:.6g})" if len(tuning) == 1 else ""
        )

    def notes(self, details: Details) -> list[str]:
        """What the summary should say of a solution with these details."""
        return []

    def error_inflation(self, n: int, p: int) -> float:
        """The factor by which errors from the scores are too small in a sample of this size.

        It scales HC4, clustered and HAC errors, the fast bootstrap and `compare_ls`.
        """
        return 1.0

    def options_by_row(self) -> dict[str, Any]:
        """Those of `row_options` that do hold a value for each row."""
        options = {name: getattr(self, name) for name in self.row_options}
        return {name: value for name, value in options.items() if np.ndim(value)}

    def covariance(self, problem: Problem, solution: Solution, cov_type: str) -> Array:
        """A square root C of the covariance C C' of `beta`, for one of `own_cov_types`."""
        raise NotImplementedError

    def grid_root(self, problem: Problem, solution: Solution) -> Array | None:
        """A root of what tied responses add to the covariance, if the fit keeps to their grid."""
        return None

    def scale_scores(self, design: Design, start: Array, scale: float) -> ByRow[ScaleScores] | None:
        """The rows' terms in the equation of a scale that was estimated at `start`."""
        return None

    def rsquared(self, problem: Problem, solution: Solution, has_constant: bool) -> float:
        return weighted_rsquared(
            problem.design, solution, loss_of(self.fitted_norm), has_constant, self.is_monotone
        )

    def deviance(self, problem: Problem, starts: list[Array], scale: float) -> Deviance:
        """The least sum of rho at a fixed scale that any of the starts leads to."""
        loss, design, minima = loss_of(self.fitted_norm), problem.design, []
        for start in starts:
            if problem.absorbed:
                beta, resid = fixed_scale_fit(problem, self.fitted_norm, start, scale)
            else:
                beta = descend(design, loss, ScaleRule(FIXED), start, scale, DEVIANCE_SCHEDULE).beta
                resid = problem.residuals(beta)
            rho, weights, slope = terms(loss, resid, scale)
            curvature = max(problem.counted(slope).sum(), LEAST_CURVATURE * design.n)
            ratio = problem.counted((weights * resid / scale) ** 2).sum() / curvature
            minima.append(Deviance(float(problem.counted(rho).sum()), float(ratio), beta))
        return min(minima, key=lambda minimum: minimum.total)

    def for_other_columns(self) -> "Method":
        """The method without those of its options that belong to one design."""
        return self

    def for_other_rows(self, n: int, size: int) -> "Method":
        """The method for `size` rows, with any option that counts some of n rows in proportion."""
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self)} | {"format": storage.FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        storage.check_format(state)
        # Format 1 holds cached values too.
        vars(self).update({f.name: state[f.name] for f in fields(self) if f.name in state})


class Fit(NamedTuple):
    problem: Problem
    method: Method
    solution: Solution

    @property
    def copies(self) -> Indices | None:
        """The row of each observation, if rows have frequency weights."""
        problem = self.problem
        if problem.copies is None:
            return None
        if problem.design.n * problem.p > MOST_REPEATED:
            raise ValueError(
                f"This needs the {problem.design.n:,} observations of the freq_weights one by one, "
                f"and the limit is {MOST_REPEATED // problem.p:,}."
            )
        return np.arange(problem.n).repeat(problem.copies.astype(np.intp))

    def repeated(self) -> "Fit":
        """The same fit, with a row for each observation."""
        (problem, method, solution), rows = self, self.copies
        if rows is None:
            return self

        def of_copies(values: Any) -> Any:
            own = values(problem)
            if not isinstance(own, tuple):
                return known(own[rows])
            kind: Any = type(own)
            return known(kind(*(None if line is None else line[..., rows] for line in own)))

        names = [name for name in ("scores", "scale_scores", "shrink") if getattr(solution, name)]
        solution = replace(solution, **{name: of_copies(getattr(solution, name)) for name in names})
        return Fit(problem.rows_at(rows, once=True), method, solution)


# Filled in by the package, once its methods are defined.
BY_NAME: dict[str, type[Method]] = {}


@functools.cache
def _default(name: str) -> Method:
    return BY_NAME[name]()


def resolve(method: str | Method) -> Method:
    """The method that a name stands for."""
    if isinstance(method, Method):
        return method
    if isinstance(method, str) and method.lower() in BY_NAME:
        return _default(method.lower())
    raise ValueError(
        f"method must be one of {', '.join(map(repr, BY_NAME))}, or an object such as "
        f"smr.methods.MM(); got {method!r}."
    )


def loss_scores(rows: Rows, beta: Array, loss: AnyLoss, scale: float, widening: float) -> Scores:
    resid = rows.residuals(beta)
    psi, weights, slope = terms(loss, resid, scale * widening)

    def replace_rho(start: int, stop: int) -> None:
        np.multiply(weights[start:stop], resid[start:stop] / scale, out=psi[start:stop])

    map_blocks(replace_rho, rows.n)
    return Scores(resid, weights, psi, slope)


def shrunk_scores(
    rows: Rows, beta: Array, loss: AnyLoss, scale: float, widening: float, shrink: Column
) -> Scores:
    """The same at a scale for each row."""
    resid, factors = rows.residuals(beta), shrink(rows)
    _, weights, slope = terms(loss, resid * factors, scale * widening) * (factors > 0)
    return Scores(resid, weights, weights * resid * factors / scale, slope)


def reweighted(solution: Solution, norm: RobustNorm) -> Solution:
    """The solution with the weights that a norm gives to its residuals."""
    scores = ByRow(loss_scores, solution.beta, loss_of(norm), solution.scale, 1.0)
    return replace(solution, scores=scores)


def _exact_scores(rows: Rows, beta: Array) -> Scores:
    resid = rows.residuals(beta)
    weights = on_plane(rows, resid).astype(float)
    return Scores(resid * (1 - weights), weights, np.zeros(rows.n), weights)


def exact_solution(problem: Problem, beta: Array) -> Solution:
    """The hyperplane through the rows that `beta` fits to within rounding error."""
    rough = Solution(beta, 0.0, 0.0, ByRow(_exact_scores, beta))
    beta = beta + problem.design.solve(rough.weights, ByRow(Rows.residuals, beta)).beta
    beta[np.abs(beta) * np.abs(problem.columns).max(axis=1) < problem.resolution] = 0.0
    return Solution(beta, 0.0, 0.0, ByRow(_exact_scores, beta))


def check_iterations(maxiter: int | None, tol: float) -> None:
    if maxiter is not None and not (isinstance(maxiter, int | np.integer) and maxiter > 0):
        raise ValueError(f"maxiter must be a positive integer; got {maxiter!r}.")
    if not tol >= 0:
        raise ValueError(f"tol must not be negative; got {tol!r}.")


def check_norm(norm: object) -> None:
    if not isinstance(norm, RobustNorm):
        raise TypeError(
            f"The norm must be an instance of a RobustNorm, such as TukeyBiweight(); got {norm!r}."
        )
