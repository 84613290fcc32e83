"""From a table in the user's units to an estimate in them, through any hyperplanes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sm_robust.core.standardize import FRAME_ROWS, centers_and_units, standardized_columns
from sm_robust.covariance.ellipsoids import ON_PLANE, center_and_scatter
from sm_robust.covariance.estimate import Estimate, FlatError
from sm_robust.covariance.trimming import trimmed_root
from sm_robust.kernels.arrays import Array, Indices, Mask
from sm_robust.kernels.products import squared_distances
from sm_robust.search.sampling import canonical_order

# (columns, the table's rows that they hold) -> estimate
Solver = Callable[[Array, Indices], Estimate]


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

    def on_planes(self, columns: Array) -> Mask:
        on = np.ones(columns.shape[1], dtype=bool)
        for normal, _ in self.planes:
            on &= _on_plane(columns, normal)
        return on

    def free_columns(self, columns: Array) -> Array:
        return columns[[0, *self.free + 1]] if self.planes else columns

    def distances(self, table: Array) -> Array:
        columns = self.columns(table)
        distances = np.sqrt(squared_distances(self.free_columns(columns), self.estimate.root))
        return np.where(self.on_planes(columns), distances, np.inf) if self.planes else distances

    def moments(self, root: Array) -> tuple[Array, Array]:
        """The location, and the scatter of the standardised variables."""
        center, scatter = center_and_scatter(root)
        lift = np.eye(len(self.centers) + 1)[:, [0, *self.free + 1]]
        for normal, variable in reversed(self.planes):
            lift[variable + 1] = -(normal @ lift) / normal[variable + 1]
        location = self.centers + self.spreads * (lift[1:] @ np.append(1.0, center))
        return location, lift[1:, 1:] @ scatter @ lift[1:, 1:].T

    @property
    def objective(self) -> float:
        return (
            -np.inf
            if self.planes
            else self.estimate.objective + 2 * float(np.log(self.spreads).sum())
        )

    def hyperplanes(self) -> Array:
        """Rows (a, b) with a'x + b = 0, where a has length 1 and begins positive."""
        normals = np.array([normal for normal, _ in self.planes]).reshape(-1, len(self.centers) + 1)
        slopes = normals[:, 1:] / self.spreads
        constants = normals[:, 0] - slopes @ self.centers
        constants[np.abs(constants) < 1e-13 * (np.abs(slopes) @ np.abs(self.centers))] = 0.0
        equations = np.column_stack([slopes, constants])
        signs = np.sign(slopes[np.arange(len(slopes)), (slopes != 0).argmax(axis=1)])
        return equations * (signs / np.hypot.reduce(slopes, axis=1, initial=0.0))[:, None] + 0.0


def _on_plane(columns: Array, normal: Array) -> Mask:
    return np.abs(normal @ columns) <= ON_PLANE + 1e-12 * (np.abs(normal) @ np.abs(columns))


def estimate_scatter(table: Array, solver: Solver, rugged: bool = False) -> Scatter:
    """Standardise and solve. If most rows lie on a hyperplane, solve again within it.

    The rows are put in canonical order if they are few, or if the objective is `rugged`.
    """
    ordered = rugged or len(table) <= FRAME_ROWS
    centers, spreads = centers_and_units(table, every_row=ordered)
    columns = standardized_columns(table, centers, spreads, constant=True)
    n, p = table.shape
    rows: Any = canonical_order(columns) if ordered else np.arange(n)
    free = np.arange(p)
    planes: list[tuple[Array, int]] = []
    part = columns.take(rows, axis=1) if ordered else columns
    while True:
        try:
            estimate = solver(part, rows) if len(free) else _point(len(rows))
            break
        except FlatError as flat:
            normal = np.zeros(p + 1)
            normal[[0, *free + 1]] = np.where(np.abs(flat.normal) > 1e-9, flat.normal, 0.0)
        on_plane = rows[_on_plane(columns[:, rows], normal)]
        if planes and 2 * len(on_plane) <= n:
            # A majority of a majority is no exact fit.
            estimate = _trimmed(part)
            break
        variable = int(np.argmax(np.abs(normal[1:]).round(9)))
        planes.append((normal, variable))
        rows, free = on_plane, free[free != variable]
        part = np.ascontiguousarray(columns[np.ix_([0, *free + 1], rows)])
    support = np.zeros(n, dtype=bool)
    support[rows] = estimate.support
    return Scatter(centers, spreads, replace(estimate, support=support), free, tuple(planes))


def _trimmed(columns: Array) -> Estimate:
    root = trimmed_root(columns)
    return Estimate(root, root, np.ones(columns.shape[1], dtype=bool), -np.inf, 1)


def _point(n: int) -> Estimate:
    point = np.zeros((1, 1))
    return Estimate(point, point, np.ones(n, dtype=bool), -np.inf, 1)
