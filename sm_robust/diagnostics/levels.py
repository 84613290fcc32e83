"""Levels and coefficients that the data cannot determine."""

from typing import Any

import numpy as np

from sm_robust.core.problem import Problem, prepare
from sm_robust.core.rank import is_well_conditioned
from sm_robust.core.solution import FAR, Solution


def rejection_counts(rows: Problem, solution: Solution) -> tuple[Any, ...]:
    """The number of rows rejected, and for each factor the rows and far rows of each level."""
    weights = solution.weights(rows)
    far = np.abs(solution.sresid(rows)) > FAR if rows.factors else None
    counts = [
        np.array([np.bincount(f.codes, marks, len(f.labels)) for marks in (None, far)], dtype=int)
        for f in rows.factors
    ]
    return np.count_nonzero(weights == 0), *counts


def undetermined_levels(problem: Problem, counts: list[np.ndarray]) -> list[str]:
    """The levels with a coefficient of their own, in which at least half of the rows are far."""
    return [
        f"{factor.labels[k]} ({far[k]} of {sizes[k]} rows far from the fit)"
        for factor, (sizes, far) in zip(problem.factors, counts, strict=True)
        if factor.columns
        for k in np.flatnonzero((2 * far >= sizes) & (sizes > 0))
    ]


def without_rows(problem: Problem, solution: Solution) -> list[Any]:
    """The columns that the rows with weight leave open."""
    weights = solution.weights(problem)
    if is_well_conditioned(problem.columns, weights):
        return []
    kept = weights > 0
    aliased = prepare(problem.endog[kept], problem.exog[kept]).aliased if kept.any() else True
    return [problem.names[j] for j in np.flatnonzero(aliased & ~problem.aliased).tolist()]
