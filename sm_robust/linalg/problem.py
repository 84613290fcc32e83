"""A regression in standard form, and the way back to the user's units."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sm_robust.linalg.blocks import map_blocks
from sm_robust.linalg.compiled import Array, Indices, Mask
from sm_robust.linalg.rank import (
    ALIASED,
    cholesky_root,
    independent_columns,
    qr_factor,
    whitening_root,
)
from sm_robust.linalg.standardize import (
    LARGEST,
    bounding_weights,
    centers_and_spreads,
    frame_rows,
    standardized_columns,
)

# What a few operations on a double may lose, as a share of its size.
ROUNDING = 16 * float(np.finfo(float).eps)


@dataclass(frozen=True)
class Rows:
    """What a solver reads: a well-conditioned design of full rank, and a response.

    `columns` is p x n. The rows of it that `discrete` marks span the constant and
    the dummies. A residual below `resolution` is rounding error.
    """

    columns: Array
    y: Array
    discrete: Mask
    resolution: float

    @property
    def n(self) -> int:
        return len(self.y)

    @property
    def p(self) -> int:
        return len(self.columns)

    @property
    def at_hand(self) -> "Rows":
        """The rows that are in this process's memory: all, or else a sample."""
        return self

    def take(self, rows: Indices) -> "Rows":
        return Rows(self.columns.take(rows, axis=1), self.y[rows], self.discrete, self.resolution)

    def with_columns(self, columns: Array, discrete: Mask, y: Array | None = None) -> "Rows":
        return Rows(columns, self.y if y is None else y, discrete, self.resolution)


@dataclass(frozen=True)
class Frame:
    """The map from the user's rows to standard form. The response is the last variable."""

    centers: Array
    spreads: Array
    typical_weight: float
    mixing: Array | None = None

    def apply(
        self, y: Array, exog: Array, var_weights: Array | None
    ) -> tuple[Array, Array, Array | None]:
        """The columns, the response, and the roots of the relative weights."""
        columns = standardized_columns(exog, self.centers[:-1], self.spreads[:-1])
        response, roots = (
            standardized_columns(y[:, None], self.centers[-1:], self.spreads[-1:])[0],
            None,
        )
        if var_weights is not None:
            roots = np.sqrt(var_weights / self.typical_weight)
            columns *= roots
            response *= roots
        return self.mixed(columns), response, roots

    def mixed(self, columns: Array) -> Array:
        """Leave out aliased columns and whiten, in place."""
        if (mixing := self.mixing) is None:
            return columns

        def mix(start: int, stop: int) -> None:
            columns[: len(mixing), start:stop] = mixing @ columns[:, start:stop]

        map_blocks(mix, columns.shape[1])
        return columns[: len(mixing)]


@dataclass(frozen=True)
class Problem(Rows):
    """Rows with the map from their coefficients b to the user's.

    The user's are `offset + units * (basis @ b)`. `units` stands apart so that
    standard errors stay finite where variances would overflow. `endog` and `exog` are
    the user's data.
    """

    basis: Array
    units: Array
    offset: Array
    y_unit: float
    aliased: Mask
    constant: int | None
    root_weights: Array | None
    frame: Frame
    var_weights: Array | None
    endog: Array
    exog: Array

    def params(self, beta: Array) -> Array:
        return self.offset + self.units * (self.basis @ beta)

    def beta(self, params: Array) -> Array:
        """The coefficients that the user's `params` have here."""
        kept = ~self.aliased
        return np.linalg.solve(self.basis[kept], ((params - self.offset) / self.units)[kept])

    @property
    def level(self) -> Array:
        """What a column of ones has become."""
        return np.ones(self.n) if self.root_weights is None else self.root_weights

    @cached_property
    def shift(self) -> Array | None:
        """The change of coefficients that adds 1 to every fitted value, if there is one."""
        if self.constant is None or self.root_weights is not None or self.aliased[self.constant]:
            return None
        kept = ~self.aliased
        return np.linalg.solve(self.basis[kept], np.eye(len(kept))[self.constant, kept])

    def mapped_root(self, root: Array) -> Array:
        """A square root of the user's covariance, from one of that of the coefficients here."""
        return self.units[:, None] * (self.basis @ root)

    def covariance(self, root: Array) -> Array:
        mapped = self.mapped_root(root)
        with np.errstate(over="ignore", invalid="ignore"):
            return mapped @ mapped.T

    def standard_errors(self, root: Array) -> Array:
        errors = np.abs(self.units) * np.hypot.reduce(self.basis @ root, axis=1, initial=0.0)
        errors[self.aliased] = np.nan
        return errors

    @property
    def resid_units(self) -> Array | float:
        unit = self.y_unit / np.sqrt(self.frame.typical_weight)
        return unit if self.root_weights is None else unit / self.root_weights

    def uncut(self, resid: Array, beta: Array) -> Array:
        """Residuals with any that standardising cut off at their true size."""
        gross = np.flatnonzero(np.abs(resid) > 1e50)
        if len(gross) == 0:
            return resid
        whole, units = resid.copy(), np.broadcast_to(self.resid_units, self.n)
        with np.errstate(over="ignore"):
            whole[gross] = (self.endog[gross] - self.exog[gross] @ self.params(beta)) / units[gross]
        return whole

    def standard_resid(self, resid: Array) -> Array:
        return (
            np.clip(resid, -LARGEST * self.resid_units, LARGEST * self.resid_units)
            / self.resid_units
        )


def prepare(y: Array, exog: Array, var_weights: Array | None = None) -> Problem:
    """Standardise finite data, leave out aliased columns, and whiten if that is needed."""
    centers, spreads, discrete = centers_and_spreads(exog)
    y_center, y_spread, _ = centers_and_spreads(y[:, None])
    y_spread = np.where(y_spread > 0, y_spread, np.abs(y_center) + (y_center == 0))
    constants = np.flatnonzero((spreads == 0) & (centers != 0))
    constant = int(constants[0]) if len(constants) else None
    spreads = np.where(spreads > 0, spreads, centers + (centers == 0))
    offsets = np.abs(centers / spreads)
    x_rounding = min(ROUNDING * offsets.sum(), 1e-8)
    resolution = 1e-12 + x_rounding + ROUNDING * float(abs(y_center[0]) / y_spread[0])

    basis, offset = np.eye(len(centers)), np.zeros(len(centers))
    if constant is None:
        spreads = np.maximum(np.abs(spreads), np.abs(centers))
        centers, y_center, offsets = 0 * centers, 0 * y_center, 0 * offsets
    else:
        centers[constant] = 0.0
        basis[constant] -= centers / spreads
        offset[constant] = y_center[0] / spreads[constant]
    typical = 1.0 if var_weights is None else float(np.median(var_weights))
    frame = Frame(np.concatenate([centers, y_center]), np.concatenate([spreads, y_spread]), typical)
    columns, response, root_weights = frame.apply(y, exog, var_weights)
    y_unit = float(y_spread[0] * np.sqrt(typical))
    problem = Problem(
        columns, response, discrete, resolution, basis, y_spread[0] / spreads, offset, y_unit,
        np.zeros(len(centers), dtype=bool), constant, root_weights, frame, var_weights, y, exog,
    )  # fmt: skip
    sample = np.ascontiguousarray(columns[:, frame_rows(len(y))])
    if cholesky_root(sample, bounding_weights(sample)) is not None:
        return problem
    return _conditioned(problem, np.minimum(ALIASED + ROUNDING * offsets, 1e-4))


def _conditioned(problem: Problem, tolerances: Array) -> Problem:
    columns, weights = problem.columns, bounding_weights(problem.columns)
    if cholesky_root(columns, weights) is not None:
        return problem
    triangle = qr_factor(columns, weights)
    kept = independent_columns(triangle, tolerances)
    if not kept.any():
        raise ValueError("Every regressor is zero. Give the model a constant or a regressor.")
    # Discrete columns go first, so that whitening mixes no other column into them.
    order = np.flatnonzero(kept)[np.argsort(~problem.discrete[kept], kind="stable")]
    mixing = np.eye(problem.p)[order]
    root = whitening_root(triangle[:, order])
    lengths = np.linalg.norm(triangle[:, order], axis=0)
    if (np.diag(root) * lengths).max() > 100:
        mixing = np.sqrt(problem.n) * root @ mixing
    frame = replace(problem.frame, mixing=mixing)
    return replace(
        problem,
        frame=frame,
        columns=frame.mixed(columns),
        discrete=problem.discrete[order],
        basis=problem.basis @ mixing.T,
        aliased=~kept,
    )
