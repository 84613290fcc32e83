"""A regression in standard form, and the way back to the user's units."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sm_robust.core.rank import (
    ALIASED,
    independent_columns,
    is_well_conditioned,
    qr_factor,
    whitening_root,
)
from sm_robust.core.standardize import (
    LARGEST,
    bounding_weights,
    centers_and_spreads,
    frame_rows,
    standardized_columns,
)
from sm_robust.kernels.arrays import Array, Indices, Mask, take_rows
from sm_robust.kernels.compiled import leaf
from sm_robust.kernels.threads import map_blocks

# What a few operations on a double may lose, as a share of its size.
ROUNDING = 16 * float(np.finfo(float).eps)
SINGLE_ROUNDING = 2 * float(np.finfo(np.float32).eps)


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
    def has_dummies(self) -> bool:
        return int(np.count_nonzero(self.discrete)) > 1

    @property
    def at_hand(self) -> "Rows":
        """The rows that are in this process's memory: all, or else a sample."""
        return self

    def take(self, rows: Indices) -> "Rows":
        return Rows(take_rows(self.columns, rows), self.y[rows], self.discrete, self.resolution)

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
        response = standardized_columns(y[:, None], self.centers[-1:], self.spreads[-1:])[0]
        roots = None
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
        return self.offset + self.units * self.basis.dot(beta)

    def beta(self, params: Array) -> Array:
        """The coefficients that the user's `params` have here."""
        kept = ~self.aliased
        return np.linalg.solve(self.basis[kept], ((params - self.offset) / self.units)[kept])

    @property
    def ones(self) -> Array:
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
        errors = np.abs(self.units) * np.hypot.reduce(self.basis.dot(root), axis=1, initial=0.0)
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
    p = exog.shape[1]
    centers, spreads, discrete = centers_and_spreads(exog, y)
    basis, offset = np.zeros((p, p)), np.zeros(p)
    constant, resolution = _settle_frame(centers, spreads, basis, offset)
    typical = 1.0 if var_weights is None else float(np.median(var_weights))
    frame = Frame(centers, spreads, typical)
    columns, response, root_weights = frame.apply(y, exog, var_weights)
    problem = Problem(
        columns, response, discrete[:p], resolution, basis, spreads[p] / spreads[:p], offset,
        float(spreads[p]) * math.sqrt(typical), np.zeros(p, dtype=bool),
        constant if constant < p else None, root_weights, frame, var_weights, y, exog,
    )  # fmt: skip
    sample = np.ascontiguousarray(columns[:, frame_rows(len(y))])
    if is_well_conditioned(sample, bounding_weights(sample)):
        return problem
    offsets = np.abs(centers / spreads)[:p]
    single = SINGLE_ROUNDING * (1 + offsets[_were_singles(exog)]).max(initial=0.0)
    return _conditioned(problem, np.minimum(ALIASED + ROUNDING * offsets + single, 1e-4))


def _were_singles(exog: Array) -> Mask:
    """The columns that float32 has rounded: they fit it exactly, and need its last bits."""
    sample = exog[frame_rows(len(exog))]
    digits = np.frexp(sample)[0]
    rounded = (digits * 2**22 % 1 > 0) & (sample % 1 > 0)
    return (digits * 2**24 % 1 == 0).all(axis=0) & rounded.any(axis=0)


@leaf
def _settle_frame(centers: Array, spreads: Array, basis: Array, offset: Array) -> tuple[int, float]:
    """Centre only if a constant can take up the shift, and fill in the way back.

    Returns the constant's place, or p if there is none, and the resolution.
    """
    p = constant = len(basis)
    rounding = 0.0
    for j in range(p + 1):
        if not spreads[j] > 0:
            constant = j if constant == p and centers[j] != 0 else constant
            spreads[j] = (centers[j] if j < p else abs(centers[j])) + (centers[j] == 0)
        rounding = min(rounding, 1e-8) + ROUNDING * abs(centers[j] / spreads[j])
    for j in range(p):
        basis[j, j] = 1.0
        if constant == p:
            spreads[j] = max(abs(spreads[j]), abs(centers[j]))
        if constant == p or constant == j:  # noqa: SIM109
            centers[j] = 0.0
    if constant == p:
        centers[p] = 0.0
    else:
        for j in range(p):
            basis[constant, j] -= centers[j] / spreads[j]
        offset[constant] = centers[p] / spreads[constant]
    return constant, 1e-12 + rounding


def _conditioned(problem: Problem, tolerances: Array) -> Problem:
    columns, weights = problem.columns, bounding_weights(problem.columns)
    if is_well_conditioned(columns, weights):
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
