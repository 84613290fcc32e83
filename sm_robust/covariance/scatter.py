"""From a table in the user's units to an estimate in them, through any hyperplanes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy.linalg import solve_triangular

from sm_robust.core.standardize import centers_and_units, standardized_columns
from sm_robust.covariance.clean_sets import trimmed_root
from sm_robust.covariance.ellipsoids import ON_PLANE, PRECISE, ROUNDING, TIE_DIGITS, FlatError
from sm_robust.covariance.rocke_searches import STRATEGIES
from sm_robust.inputs.options import check_choice, check_count
from sm_robust.kernels.arrays import Array, Indices, Mask, take_rows
from sm_robust.kernels.products import squared_distances
from sm_robust.progress import clock
from sm_robust.search.sampling import canonical_order

MOST_STARTS = 100_000  # Each start is a matrix, and all are held at once.
CANCELLED = 1e-13  # A plane's constant below this share of its terms is their rounding error.


@dataclass(frozen=True)
class Estimate:
    """The final and the raw ellipsoid, the raw subset, and the objective as a log determinant."""

    root: Array
    raw_root: Array
    support: Mask
    objective: float = -np.inf
    hits: int = 1
    search: str | None = None
    converged: bool = True
    boundary: float | None = None  # The squared distance of the MVE's surface.
    breakdown: float | None = None  # That of S, which few rows can lower.


@dataclass(frozen=True, kw_only=True)
class Estimator(ABC):
    """An estimator with its options. Subclasses are frozen dataclasses."""

    search: str = "pooled"
    starts: int | None = None

    name: ClassVar[str]
    searches: ClassVar[tuple[str, ...]] = STRATEGIES
    polished_rows: ClassVar[float] = np.inf  # Up to so many rows, swaps follow concentration.

    def __post_init__(self) -> None:
        check_choice("search", self.search, self.searches)
        check_count("starts", self.starts, MOST_STARTS)

    @abstractmethod
    def solve(self, columns: Array, rng: np.random.Generator) -> Estimate:
        """Fit columns in standard form, or raise `FlatError`."""

    def reordered(self, rows: Indices) -> "Estimator":
        """The estimator for the table's rows in this order."""
        return self

    def within_plane(self) -> "Estimator":
        """Without the options that may not suit the fewer rows of a hyperplane."""
        return replace(self, search=Estimator.search)


@dataclass(frozen=True)
class Scatter:
    """An estimate, with the frame that it stands in.

    If most rows lie on hyperplanes, `planes` holds them, each with the variable that
    it determines, and the estimate is that of the `free` variables within them.
    """

    centers: Array
    spreads: Array
    estimate: Estimate
    free: Indices
    planes: tuple[tuple[Array, int], ...] = ()

    def columns(self, table: Array) -> Array:
        return standardized_columns(table, self.centers, self.spreads, constant=True)

    def free_columns(self, columns: Array) -> Array:
        return columns[[0, *self.free + 1]] if self.planes else columns

    def distances(self, table: Array) -> Array:
        columns = self.columns(table)
        distances = np.sqrt(squared_distances(self.free_columns(columns), self.estimate.root))
        for normal, _ in self.planes:
            distances[~_on_plane(columns, normal)] = np.inf
        return distances

    def marginals(self) -> tuple[Array, Array]:
        """The location, and the standardised variables' variances."""
        location, scatter = self.moments()
        return location, np.diag(scatter)

    def moments(self, raw: bool = False, places: Any = slice(None)) -> tuple[Array, Array]:
        """The location of some variables, and their standardised scatter."""
        root = self.estimate.raw_root if raw else self.estimate.root
        identity = np.eye(len(root) - 1)
        factor = solve_triangular(root[1:, 1:], identity, lower=True, check_finite=False)
        center, scatter = -factor @ root[1:, 0], factor @ factor.T
        lift = np.eye(len(self.centers) + 1)[:, [0, *self.free + 1]]
        for normal, variable in reversed(self.planes):
            lift[variable + 1] = -(normal @ lift) / normal[variable + 1]
        location = self.centers + self.spreads * (lift[1:] @ np.append(1.0, center))
        return location[places], lift[1:, 1:][places] @ scatter @ lift[1:, 1:][places].T

    def hyperplanes(self) -> Array:
        """Rows (a, b) with a'x + b = 0, where a has length 1 and begins positive."""
        normals = np.array([normal for normal, _ in self.planes]).reshape(-1, len(self.centers) + 1)
        slopes = normals[:, 1:] / self.spreads
        constants = normals[:, 0] - slopes @ self.centers
        constants[np.abs(constants) < CANCELLED * (np.abs(slopes) @ np.abs(self.centers))] = 0.0
        equations = np.column_stack([slopes, constants])
        signs = np.sign(slopes[np.arange(len(slopes)), (slopes != 0).argmax(axis=1)])
        return equations * (signs / np.hypot.reduce(slopes, axis=1, initial=0.0))[:, None] + 0.0


def _on_plane(columns: Array, normal: Array) -> Mask:
    return np.abs(normal @ columns) <= ON_PLANE + ROUNDING * (np.abs(normal) @ np.abs(columns))


def estimate_scatter(table: Array, estimator: Estimator, rng: np.random.Generator) -> Scatter:
    """Standardise and solve. If most rows lie on a hyperplane, solve again within it."""
    centers, spreads = centers_and_units(table, every_row=False)
    columns = standardized_columns(table, centers, spreads, constant=True)
    (n, p), rows = table.shape, canonical_order(columns)
    free, part = np.arange(p), take_rows(columns, rows)
    planes: list[tuple[Array, int]] = []
    estimator = estimator.reordered(rows)
    while True:
        try:
            with clock(estimator.name, part.size):
                estimate = (
                    estimator.solve(part, rng) if len(free) else _whole(part, np.zeros((1, 1)))
                )
            break
        except FlatError as flat:
            normal = np.zeros(p + 1)
            normal[[0, *free + 1]] = np.where(np.abs(flat.normal) > PRECISE, flat.normal, 0.0)
        on_plane = rows[_on_plane(columns[:, rows], normal)]
        if planes and 2 * len(on_plane) <= n:
            # A majority of a majority is no exact fit.
            estimate = _whole(part, trimmed_root(part))
            break
        variable = int(np.argmax(np.abs(normal[1:]).round(TIE_DIGITS)))
        planes.append((normal, variable))
        rows, free, estimator = on_plane, free[free != variable], estimator.within_plane()
        part = np.ascontiguousarray(columns[np.ix_([0, *free + 1], rows)])
    support = np.zeros(n, dtype=bool)
    support[rows] = estimate.support
    return Scatter(centers, spreads, replace(estimate, support=support), free, tuple(planes))


def _whole(columns: Array, root: Array) -> Estimate:
    return Estimate(root, root, np.ones(columns.shape[1], dtype=bool))
