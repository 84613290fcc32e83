"""Where a fit's rejected rows lie, and the coefficients that they leave undetermined."""

from typing import Any

import numpy as np

from sm_robust.core.preparation import prepare
from sm_robust.core.problem import Problem
from sm_robust.core.rank import is_well_conditioned
from sm_robust.core.solution import FAR, Solution

# Rejected rows fall mostly in a level if it has half of them, and this many times its share.
CONCENTRATED = 1.5


def rejection_counts(rows: Problem, solution: Solution) -> tuple[Any, ...]:
    """The number of rows rejected, and by factor and level the rows, the far and the rejected."""
    rejected = solution.weights(rows) == 0
    if not rows.factors:
        return (rows.tally(rejected),)
    far = np.abs(solution.sresid(rows)) > FAR
    copies = np.ones(rows.n) if rows.copies is None else rows.copies
    counts = [
        np.array(
            [np.bincount(f.codes, copies * marks, len(f.labels)) for marks in (1, far, rejected)],
            dtype=int,
        )
        for f in rows.factors
    ]
    return rows.tally(rejected), *counts


def undetermined_levels(problem: Problem, counts: list[np.ndarray]) -> list[str]:
    """The levels with a coefficient of their own, in which at least half of the rows are far."""
    return [
        f"{factor.labels[k]} ({far[k]} of {sizes[k]} rows far from the fit)"
        for factor, (sizes, far, _) in zip(problem.factors, counts, strict=True)
        if factor.columns
        for k in np.flatnonzero((2 * far >= sizes) & (sizes > 0))
    ]


def absorbed_notes(problem: Problem, solution: Solution) -> list[str]:
    """The absorbed factors, and those of their levels that say nothing of the slopes."""
    absorbed = problem.absorbed
    assert absorbed is not None
    names, levels, copies = absorbed.names, absorbed.levels, problem.copies
    factors = ", ".join(f"{names[f]} ({levels[f]:,} levels)" for f in absorbed.places)
    notes, rejected = [f"Absorbed effects: {factors}."], solution.weights(problem) == 0
    sizes = absorbed.sizes if copies is None else absorbed.totals(copies)
    lost = absorbed.totals(rejected * (1.0 if copies is None else copies))
    for f in absorbed.places:
        own, far = sizes[absorbed.part(f)], lost[absorbed.part(f)]
        kinds = {
            "with one row, which says nothing of the slopes": own == 1,
            "that are not determined, since half of their rows are rejected": (2 * far >= own)
            & (own > 0),
        }
        notes += [
            f"Levels of {names[f]} {kind}: {marks.sum():,}."
            for kind, marks in kinds.items()
            if marks.any()
        ]
        if f and (count := absorbed.components[f - 1]) > 1:
            notes.append(
                f"The levels of {names[f]} fall into {count:,} disconnected sets, so their "
                "effects compare only within a set."
            )
    return notes


def without_rows(problem: Problem, solution: Solution) -> list[Any]:
    """The columns that the rows with weight leave open."""
    weights = solution.weights(problem)
    if is_well_conditioned(problem.columns, weights):
        return []
    kept = weights > 0
    aliased = prepare(problem.endog[kept], problem.exog[kept]).aliased if kept.any() else True
    return [problem.names[j] for j in np.flatnonzero(aliased & ~problem.aliased).tolist()]


def _tied_rejections(rows: Problem, solution: Solution, value: float) -> tuple[int]:
    return (rows.tally((solution.weights(rows) == 0) & (rows.endog == value)),)


def set_aside_note(
    problem: Problem, solution: Solution, count: int, counts: list[np.ndarray], tied: bool
) -> str:
    """What many rejected rows have in common. `tied` says whether responses repeat at all."""
    n, shared = problem.design.n, []
    if tied:
        values, sizes = np.unique(problem.endog[solution.weights(problem) == 0], return_counts=True)
        value = values[sizes.argmax()] if len(values) else np.nan
        if (size := problem.design.sum(_tied_rejections, solution, value)[0]) > max(count / 2, 1):
            shared.append(f"{size} have the response {value:g}")
    for factor, (sizes, _, rejected) in zip(problem.factors, counts, strict=True):
        k = int(np.argmax(rejected * (rejected * n > CONCENTRATED * count * sizes)))
        if rejected[k] > max(count / 2, CONCENTRATED * count * sizes[k] / n):
            shared.append(f"{rejected[k]} are in {factor.labels[k]}")
    which = f"; {' and '.join(shared)}" if shared else ", with no response or level in common"
    return (
        f"{count} of {n} rows ({count / n:.0%}) are set aside{which}. The fit describes the "
        "others, and is not an average effect over all rows."
    )
