"""A regression in standard form, and the way back to the user's units."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from sm_robust.core.absorbed import Absorbed
from sm_robust.core.design import Column, Counted, Design, Rows, known, unit_weights
from sm_robust.core.factors import Dummies, Factor, guessed_dummies
from sm_robust.core.standardize import LARGEST, bounding_weights, standardized_columns
from sm_robust.kernels.arrays import Array, Mask
from sm_robust.kernels.levels import subtract_effects
from sm_robust.kernels.products import residuals
from sm_robust.kernels.threads import map_blocks

# A residual this large may come from a value that standardising cut off.
CUT_OFF = math.sqrt(LARGEST)

# The columns span what they can fit to this share of its size.
SPANNED = 1e-7


@dataclass(frozen=True)
class Standardizer:
    """The map from the user's rows to standard form. The response is the last variable."""

    centers: Array
    spreads: Array
    discrete: Mask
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


@dataclass(frozen=True, eq=False)
class Problem(Rows):
    """Rows with the map from their coefficients b to the user's.

    The user's are `offset + units * (basis @ b)`. `units` stands apart so that
    standard errors stay finite where variances would overflow. `endog` and `exog` are
    the user's data. The rows may be a sample of the `whole`, which estimators then finish on.
    `ordered` is `sorted_sample` of the user's data, where that is at hand. `absorbed` factors
    have effects beside the coefficients, and take the place of the constant.
    """

    basis: Array
    units: Array
    offset: Array
    y_unit: float
    aliased: Mask
    constant: int | None
    root_weights: Array | None
    standardizer: Standardizer
    var_weights: Array | None
    endog: Array
    exog: Array
    names: Sequence[Any] = ()
    coded: tuple[Factor, ...] = ()
    fixed_dummies: tuple[Dummies, ...] | None = None
    whole: Design | None = None
    ordered: Array | None = None
    absorbed: Absorbed | None = None

    @property
    def design(self) -> Design:
        return self.whole or (self if self.counts is None else Counted(self))

    @property
    def df_resid(self) -> int:
        return self.design.n - self.p - (self.absorbed.rank if self.absorbed else 0)

    def unweighted(self, lines: Array) -> Array:
        """Lines of the standard form, without the roots of the variance weights."""
        roots = self.root_weights
        return lines if roots is None else lines / np.where(roots > 0, roots, 1.0)

    @cached_property
    def within(self) -> tuple[Array, Array]:
        """The columns and the response, unweighted and less their effects; and those effects.

        It is least squares, except that gross rows count for little.
        """
        assert self.absorbed is not None
        lines = self.unweighted(np.vstack([self.columns, self.y]))
        weights = self.counted(bounding_weights(lines) * self.ones**2)
        effects = self.absorbed.regress(weights, lines * weights)
        subtract_effects(self.absorbed.codes, effects, lines)
        return lines, effects

    @cached_property
    def dummies(self) -> tuple[Dummies, ...]:
        """The factors that are not `coded`, as far as the columns show them."""
        if self.fixed_dummies is not None or np.count_nonzero(self.discrete) <= self.has_ones:
            return self.fixed_dummies or ()
        coded = {name for factor in self.coded for name in factor.columns}
        places = np.flatnonzero(self.standardizer.discrete & ~self.aliased).tolist()
        return guessed_dummies(self.exog, [j for j in places if self.names[j] not in coded])

    @cached_property
    def factors(self) -> tuple[Factor, ...]:
        return self.coded + tuple(run.factor(self.exog, self.names) for run in self.dummies)

    @property
    def varied(self) -> Mask:
        """The columns that are neither constant, aliased nor a part of a factor."""
        varied = ~self.aliased
        if self.constant is not None:
            varied[self.constant] = False
        if self.factors:
            coded = {name for factor in self.factors for name in factor.columns}
            varied &= [name not in coded for name in self.names]
        return varied

    def for_rows(
        self, y: Array, exog: Array, var_weights: Array | None, coded: tuple[Factor, ...]
    ) -> "Problem":
        """Other rows, in the standard form and with the factors of these."""
        columns, response, roots = self.standardizer.apply(y, exog, var_weights)
        return replace(
            self, columns=columns, y=response, root_weights=roots, var_weights=var_weights,
            endog=y, exog=exog, coded=coded, fixed_dummies=self.dummies, whole=None,
            ordered=None, counts=None, absorbed=None,
        )  # fmt: skip

    def rows_at(self, rows: np.ndarray, once: bool = False) -> "Problem":
        """Some of the rows, in the same standard form. `once` leaves out their counts."""
        weights = None if self.var_weights is None else self.var_weights[rows]
        coded = tuple(factor.take(rows) for factor in self.coded)
        part = self.for_rows(self.endog[rows], self.exog[rows], weights, coded)
        counts = None if once or self.counts is None else self.counts[rows]
        return replace(part, counts=counts, absorbed=self.absorbed and self.absorbed.take(rows))

    def subset(self, kept: Column) -> "Problem":
        """The rows that are kept, in the same standard form."""
        part = self.rows_at(kept(self))
        if self.whole is None:
            return part
        whole = self.whole.mapped(partial(Problem.subset, kept=kept), recount=True)
        return replace(part, whole=whole)

    def shrunk(self, factors: Column) -> "Problem":
        """Each row of the standard form multiplied by a factor."""
        own = factors(self)
        whole = self.whole and self.whole.mapped(partial(Problem.shrunk, factors=factors))
        # A level's dummy shrinks with its row.
        roots = self.ones * own if self.absorbed else self.root_weights
        return replace(
            self, columns=self.columns * own, y=self.y * own, whole=whole, root_weights=roots
        )

    @cached_property
    def regressors(self) -> Array:
        """The user's columns, centred and scaled but neither weighted nor mixed."""
        form = self.standardizer
        if form.mixing is None and self.root_weights is None:
            return self.columns
        return standardized_columns(self.exog, form.centers[:-1], form.spreads[:-1])

    @property
    def has_ones(self) -> bool:
        return self.constant is not None

    @property
    def aliased_names(self) -> list[Any]:
        return [self.names[j] for j in self.aliased.nonzero()[0].tolist()]

    def spans(self, values: Array) -> bool:
        """Whether the columns can make these values."""
        misses = residuals(self.columns, values, self.solve(unit_weights, known(values)).beta)
        return bool(np.abs(misses).max() < SPANNED * np.abs(values).max())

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

    def standard_root(self, mapped: Array) -> Array:
        kept = ~self.aliased
        return np.linalg.solve(self.basis[kept], (mapped / self.units[:, None])[kept])

    def standard_errors(self, root: Array) -> Array:
        errors = np.abs(self.units) * np.hypot.reduce(self.basis.dot(root), axis=1, initial=0.0)
        errors[self.aliased] = np.nan
        return errors

    @property
    def resid_units(self) -> Array | float:
        unit = self.y_unit / math.sqrt(self.standardizer.typical_weight)
        return unit if self.root_weights is None else unit / self.root_weights

    def uncut(self, resid: Array, beta: Array) -> Array:
        """Residuals with any that standardising cut off at their true size."""
        if np.abs(resid).max() <= CUT_OFF:
            return resid
        gross = np.flatnonzero(np.abs(resid) > CUT_OFF)
        whole, units = resid.copy(), np.broadcast_to(self.resid_units, self.n)
        with np.errstate(over="ignore"):
            whole[gross] = (self.endog[gross] - self.exog[gross] @ self.params(beta)) / units[gross]
        return whole

    def user_resid(self, resid: Array, beta: Array) -> Array:
        return self.uncut(resid, beta) * self.resid_units

    def standard_resid(self, resid: Array) -> Array:
        return (
            np.clip(resid, -LARGEST * self.resid_units, LARGEST * self.resid_units)
            / self.resid_units
        )


def squared(root: Array) -> Array:
    """A covariance from its root. It is infinite where the units are too large for it."""
    with np.errstate(over="ignore", invalid="ignore"):
        return root @ root.T
