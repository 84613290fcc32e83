"""From finite data to a regression in standard form."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sm_robust.core.absorbed import Absorbed
from sm_robust.core.factors import Factor
from sm_robust.core.problem import Problem, Standardizer
from sm_robust.core.rank import (
    ALIASED,
    independent_columns,
    is_well_conditioned,
    qr_factor,
    whitening_root,
)
from sm_robust.core.standardize import (
    FRAME_ROWS,
    bounding_weights,
    centers_and_spreads,
    frame_rows,
    sorted_sample,
)
from sm_robust.kernels.arrays import Array, Mask
from sm_robust.kernels.compiled import leaf
from sm_robust.kernels.select import counted_quantiles

# What a few operations on a double may lose, as a share of its size.
ROUNDING = 16 * float(np.finfo(float).eps)
SINGLE_ROUNDING = 2 * float(np.finfo(np.float32).eps)

# No residual below the first is resolved, and no column's offset costs more than the second.
FINEST, COARSEST = 1e-12, 1e-8

# No offset or float32 rounding lets a column count as aliased with more than this share left.
MOST_ALIASED = 1e-4

# Columns are whitened once the earlier ones leave less than this share of one's length.
ILL_CONDITIONED = 0.01


def prepare(
    y: Array, exog: Array, var_weights: Array | None = None,
    names: Sequence[Any] = (), coded: tuple[Factor, ...] = (), *,
    counts: Array | None = None, sampled: bool = False, absorbed: Absorbed | None = None,
) -> Problem:  # fmt: skip
    """Standardise finite data, leave out aliased columns, and whiten if that is needed."""
    p = exog.shape[1]
    rows: Any = slice(None)
    if counts is not None and not sampled and counts.sum() <= FRAME_ROWS:
        # The standard form is then that of the repeated rows, and so is their settled order.
        rows = np.arange(len(y)).repeat(counts.astype(np.intp))
    ordered = sorted_sample(exog[rows], y[rows])
    centers, spreads, discrete = centers_and_spreads(exog, y, ordered)
    basis, offset = np.zeros((p, p)), np.zeros(p)
    constant, resolution = _settle_units(centers, spreads, basis, offset, absorbed is not None)
    typical = 1.0 if var_weights is None else float(_median(var_weights, counts))
    standardizer = Standardizer(centers, spreads, discrete[:p], typical)
    columns, response, root_weights = standardizer.apply(y, exog, var_weights)
    problem = Problem(
        columns, response, discrete[:p], resolution, basis, spreads[p] / spreads[:p], offset,
        float(spreads[p]) * math.sqrt(typical), np.zeros(p, dtype=bool),
        constant if constant < p else None, root_weights, standardizer, var_weights, y, exog,
        names or range(p), coded, ordered=ordered, absorbed=absorbed,
        counts=counts, sampled=sampled,
    )  # fmt: skip
    sample = np.ascontiguousarray(columns[:, frame_rows(len(y))])
    if not absorbed and is_well_conditioned(sample, bounding_weights(sample)):
        return problem
    offsets = np.abs(centers / spreads)[:p]
    single = SINGLE_ROUNDING * (1 + offsets[_were_singles(exog)]).max(initial=0.0)
    tolerances = np.minimum(ALIASED + ROUNDING * offsets + single, MOST_ALIASED)
    return _conditioned(
        problem, _beyond_effects(problem, tolerances) if absorbed else columns, tolerances
    )


def prepared_for(rows: Problem, y: Array, exog: Array) -> Problem:
    """Another regression on these rows."""
    return prepare(
        y, exog, rows.var_weights, counts=rows.counts, sampled=rows.sampled, absorbed=rows.absorbed
    )


def _median(values: Array, counts: Array | None) -> float:
    return np.median(values) if counts is None else counted_quantiles(values, counts, [0.5])[0]


def _beyond_effects(problem: Problem, tolerances: Array) -> Array:
    """What the absorbed effects leave of each column, which is 0 if they determine it."""
    within, weights = problem.within[0][:-1], bounding_weights(problem.columns)
    left, whole = (
        np.einsum("ji,ji,i->j", x, x, weights)
        for x in (within, problem.unweighted(problem.columns))
    )
    if not (kept := left > tolerances**2 * whole).any():
        raise ValueError("No regressor varies beyond the absorbed effects.")
    return within if kept.all() else within * kept[:, None]


def _were_singles(exog: Array) -> Mask:
    """The columns that float32 has rounded: they fit it exactly, and need its last bits."""
    sample = exog[frame_rows(len(exog))]
    digits = np.frexp(sample)[0]
    rounded = (digits * 2**22 % 1 > 0) & (sample % 1 > 0)
    return (digits * 2**24 % 1 == 0).all(axis=0) & rounded.any(axis=0)


@leaf
def _settle_units(
    centers: Array, spreads: Array, basis: Array, offset: Array, absorbs: bool
) -> tuple[int, float]:
    """Centre only if a constant or effects can take up the shift, and fill in the way back.

    Returns the constant's place, or p if there is none, and the resolution.
    """
    p = constant = len(basis)
    rounding = 0.0
    for j in range(p + 1):
        if not spreads[j] > 0:
            constant = j if constant == p and centers[j] != 0 else constant
            spreads[j] = (centers[j] if j < p else abs(centers[j])) + (centers[j] == 0)
        rounding = min(rounding, COARSEST) + ROUNDING * abs(centers[j] / spreads[j])
    for j in range(p):
        basis[j, j] = 1.0
    if absorbs:
        return p, FINEST + rounding
    for j in range(p):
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
    return constant, FINEST + rounding


def _conditioned(problem: Problem, columns: Array, tolerances: Array) -> Problem:
    weights = bounding_weights(columns)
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
    if (np.diag(root) * lengths).max() > 1 / ILL_CONDITIONED:
        mixing = np.sqrt(problem.n) * root @ mixing
    standardizer = replace(problem.standardizer, mixing=mixing)
    return replace(
        problem, standardizer=standardizer, columns=standardizer.mixed(problem.columns),
        discrete=problem.discrete[order], basis=problem.basis @ mixing.T, aliased=~kept,
    )  # fmt: skip
