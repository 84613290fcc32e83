"""What an estimator is, and what it returns."""

import functools
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from statsmodels.robust.norms import RobustNorm

from sm_robust.core.problem import Problem, Rows
from sm_robust.kernels.arrays import Array
from sm_robust.kernels.products import residuals
from sm_robust.kernels.threads import map_blocks
from sm_robust.norms.losses import loss_of, terms
from sm_robust.solvers.descent import Descent
from sm_robust.solvers.least_squares import fit_subsets

# The covariances that get a method's `error_inflation`. The rest keep their textbook form.
INFLATED = ("HC4", "cluster", "HAC")


@dataclass(frozen=True)
class Solution:
    """A fit, in the units of its problem.

    The fit solves sum(x psi(u)) = 0 at u = resid / scale, where `psi` and its
    derivative `slope` are given by row. Every sandwich covariance follows from them.
    `details` holds a method's own findings that have no units, and `other_betas`
    the other fits that it met.
    """

    beta: Array
    scale: float
    objective: float
    resid: Array
    weights: Array
    psi: Array
    slope: Array
    converged: bool = True
    iterations: int = 0
    details: dict[str, Any] = field(default_factory=dict)
    other_betas: dict[str, Array] = field(default_factory=dict)

    @property
    def exact_fit(self) -> bool:
        return self.scale == 0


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
    )  # fmt: skip
    # The options that may hold a value for each row, which the model matches to its rows.
    row_options: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def solve(self, problem: Problem, rng: np.random.Generator) -> Solution:
        """Fit a prepared problem, in its units. `m_solution` and `exact_solution` help."""

    @property
    @abstractmethod
    def fitted_norm(self) -> RobustNorm:
        """The norm of the final estimating equation, with its tuning."""

    @abstractmethod
    def breakdown_point(self, n: int, p: int) -> float:
        """The share of arbitrary rows that the fit withstands."""

    @abstractmethod
    def efficiency_at(self, n: int, p: int) -> float | None:
        """The asymptotic efficiency under normal errors, or None if the design decides it."""

    @property
    @abstractmethod
    def scale_name(self) -> str:
        """The scale estimator, as the summary names it."""

    def notes(self, details: dict[str, Any]) -> list[str]:
        """What the summary should say of a solution with these details."""
        return []

    def error_inflation(self, n: int, p: int) -> float:
        """The factor by which errors from the scores are too small in a sample of this size.

        It scales those of `INFLATED`, the fast bootstrap and `compare_ls`.
        """
        return 1.0

    def options_by_row(self) -> dict[str, Any]:
        """Those of `row_options` that do hold a value for each row."""
        options = {name: getattr(self, name) for name in self.row_options}
        return {name: value for name, value in options.items() if np.ndim(value)}

    def covariance(self, problem: Problem, solution: Solution, cov_type: str) -> Array:
        """A square root C of the covariance C C' of `beta`, for one of `own_cov_types`."""
        raise NotImplementedError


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


def m_solution(
    rows: Rows,
    norm: RobustNorm,
    end: Descent,
    objective: float | None = None,
    widening: float = 1.0,
    **other_betas: Array,
) -> Solution:
    """The record of a descent. The objective is the sum of rho unless one is given."""
    if end.scale == 0:
        return exact_solution(rows, end.beta)
    resid = residuals(rows.columns, rows.y, end.beta)
    rho, weights, slope = terms(loss_of(norm), resid, end.scale * widening)
    objective = float(rho.sum()) if objective is None else objective
    psi = rho  # Its room is free again.

    def fill_psi(start: int, stop: int) -> None:
        np.multiply(weights[start:stop], resid[start:stop] / end.scale, out=psi[start:stop])

    map_blocks(fill_psi, rows.n)
    return Solution(
        end.beta, end.scale, objective, resid, weights, psi, slope,
        end.converged, end.iterations, other_betas=other_betas,
    )  # fmt: skip


def exact_solution(rows: Rows, beta: Array) -> Solution:
    """The hyperplane through the rows that `beta` fits to within rounding error."""

    def on_plane(beta: Array) -> np.ndarray:
        sizes = 10 + np.abs(rows.y) / 100
        return np.abs(residuals(rows.columns, rows.y, beta)) <= 10 * rows.resolution * sizes

    beta = fit_subsets(rows.columns, rows.y, on_plane(beta)[None], beta)[0]
    beta[np.abs(beta) * np.abs(rows.columns).max(axis=1) < rows.resolution] = 0.0
    weights = on_plane(beta).astype(float)
    resid = residuals(rows.columns, rows.y, beta) * (1 - weights)
    return Solution(beta, 0.0, 0.0, resid, weights, np.zeros(rows.n), weights)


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
