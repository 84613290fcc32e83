"""Which rows are outliers: exact tests against least squares on the rows that the fit trusts."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from sm_robust.core.design import ByRow, Column, Design, Rows, WeightedFit
from sm_robust.core.distributions import chi2_quantile, sidak, truncation_factor
from sm_robust.core.problem import Problem
from sm_robust.core.solution import FAR
from sm_robust.core.standardize import LARGEST
from sm_robust.covariance.leverage import regressor_scatter
from sm_robust.covariance.outlier_tests import has_few_rows, readmitted
from sm_robust.inputs.options import check_alpha
from sm_robust.kernels.arrays import Array, Indices, Mask
from sm_robust.kernels.products import residuals, squared_distances

# The trusted rows are those within 3 scales, and then those whose p-value is above its tail.
TRUSTED, TAIL = 3.0, 0.0027

# Refitting stops after so many turns, or once at most this share of the rows change sides.
MOST_REFITS, SETTLED = 10, 1 / 5000

# Adjusted for n tests, a p-value above this over n is 1 to six digits, and is not worked out.
HOPELESS = 14

# A leverage within this of 1 leaves a row no residual to test.
WHOLE = 1e-9

# A row is a leverage point beyond the distance that holds this share of normal rows.
ORDINARY = 0.975

KINDS = ["regular", "vertical outlier", "good leverage", "bad leverage"]

Tests = ByRow[tuple[Array, Array]]


class _Refit(NamedTuple):
    """Least squares of the residuals on the rows that are kept."""

    resid: Column
    kept: Column
    fit: WeightedFit

    def own_resid(self, rows: Rows) -> Array:
        return residuals(rows.columns, self.resid(rows), self.fit.beta)

    def statistics(self, rows: Rows) -> tuple[Array, Array]:
        """Deletion t for the kept rows and prediction t for the rest, with their freedom."""
        resid, kept = self.own_resid(rows), self.kept(rows).astype(float)
        room = 1 + (1 - 2 * kept) * squared_distances(rows.columns, self.fit.root)
        squares = np.where(room > WHOLE, resid * resid / np.maximum(room, WHOLE), 0.0)
        df = np.maximum(self.fit.weight - rows.p - kept, 0.5)
        others = np.maximum(self.fit.squares - kept * squares, rows.resolution**2)
        return np.sqrt(squares * df / others), df


def _within(rows: Rows, resid: Column, size: float) -> Mask:
    return np.abs(resid(rows)) <= size


def _passed(rows: Rows, refit: _Refit, tests: Tests, scale: float) -> Mask:
    df = max(refit.fit.weight - rows.p, 0.5)
    # A row that the fit rejects outright stays out, or it could mask the next.
    limit = FAR * max(scale, np.sqrt(refit.fit.total / df))
    return (tests(rows)[0] < -stdtrit(df, TAIL / 2)) & _within(rows, refit.resid, limit)


def _changes(rows: Rows, kept: Column, passed: Column) -> tuple[np.integer, np.integer]:
    return np.count_nonzero(passed(rows) != kept(rows)), np.count_nonzero(passed(rows))


def _readmitted(rows: Rows, refit: _Refit, size: float) -> Mask:
    return refit.kept(rows) | _within(rows, refit.own_resid, size)


def _pvalues(rows: Rows, tests: Tests, n: int) -> Array:
    t, df = tests(rows)
    # Cutting at 3 has shrunk the scale.
    factor = truncation_factor(1 - TAIL, 1) ** 0.5
    pvalues, large = np.ones(rows.n), t > -factor * stdtrit(n, min(HOPELESS / n, 1) / 2)
    pvalues[large] = sidak(2 * stdtr(df[large], -t[large] / factor), n)
    return pvalues


def _at_own_scales(rows: Rows, resid: Column, shrink: Column) -> Rows:
    """The residuals become the response. Rows that were set aside have failed a test already."""
    factors = shrink(rows)
    y = np.where(factors > 0, resid(rows) * factors, LARGEST)
    return rows.with_columns(rows.columns * factors, rows.discrete, y)


def _response(rows: Rows) -> Array:
    return rows.y


def _composed(rows: Rows, first: ByRow[Rows], then: Column) -> np.ndarray:
    return then(first(rows))


def outlier_pvalues(
    problem: Problem, resid: Column, scale: float, shrink: Column | None
) -> ByRow[np.ndarray]:
    """Each row's p-value, adjusted for all n tests. Off an exact fit it is 0."""
    if shrink is None:
        return _tested(problem, problem.design, resid, scale)
    change = ByRow(_at_own_scales, resid, shrink)
    pvalues = _tested(change(problem), problem.design.mapped(change), _response, scale)
    return ByRow(_composed, change, pvalues)


def _tested(problem: Rows, design: Design, resid: Column, scale: float) -> ByRow[np.ndarray]:
    kept = ByRow(_within, resid, TRUSTED * scale)
    if scale == 0:
        return kept
    for _ in range(MOST_REFITS):
        refit = _Refit(resid, kept, design.solve(kept, resid))
        tests = ByRow(refit.statistics)
        passed = ByRow(_passed, refit, tests, scale)
        changed, count = design.sum(_changes, kept, passed)
        if changed <= SETTLED * design.n or count <= design.p + 1:
            break
        kept = passed
    if has_few_rows(design.n, design.p + 1):
        table, before = np.vstack([problem.columns, resid(problem)]), refit.kept(problem)
        joined = readmitted(table, problem.p, before) & ~before
        size = np.abs(refit.own_resid(problem)[joined]).max(initial=-1.0) * (1 + WHOLE)
        kept = ByRow(_readmitted, refit, size)
        tests = ByRow(_Refit(resid, kept, design.solve(kept, resid)).statistics)
    return ByRow(_pvalues, tests, design.n)


def _distances(rows: Problem, scatter: Any, seen: Indices) -> Array:
    return scatter.distances(rows.exog[:, seen]) if len(seen) else np.zeros(rows.n)


def regressor_distances(problem: Problem) -> tuple[ByRow[Array], float]:
    """Each row's robust distance among the regressors, and the distance of a leverage point."""
    used = np.flatnonzero(~problem.aliased)
    found = regressor_scatter(problem.exog[:, used], "hybrid", np.random.default_rng(0))
    scatter, seen = (None, used[:0]) if found is None else (found[0], used[found[1]])
    limit = float(np.sqrt(chi2_quantile(ORDINARY, len(seen)))) if len(seen) else np.inf
    return ByRow(_distances, scatter, seen), limit


def outlier_frame(
    resid: Array, weights: Array, distances: Array, pvalues: Array,
    index: pd.Index, limit: float | Array, alpha: float,
) -> pd.DataFrame:  # fmt: skip
    """A row for every row, with its kind."""
    check_alpha(alpha)
    kinds = pd.Categorical.from_codes((pvalues < alpha) + 2 * (distances > limit), KINDS)
    columns = {"resid": resid, "weight": weights, "leverage": distances, "pvalue": pvalues * 1.0}
    return pd.DataFrame(columns | {"kind": kinds}, index, copy=False)


def listed_rows(
    table: pd.DataFrame, good_leverage: bool, positions: Indices | None
) -> pd.DataFrame:
    """The outliers of a table. `positions` are given where the index does not tell rows apart."""
    codes = table["kind"].array.codes
    table = table if positions is None else table.assign(position=positions)
    return table[codes > 0 if good_leverage else codes % 2 == 1]
